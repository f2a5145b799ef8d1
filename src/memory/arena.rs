//! Offsets in one arena for blocks with known lifetimes.
//!
//! Think of time running to the right and addresses up. A block is a rectangle that can only move up and down, and a
//! shape is several that move together. Shapes drop, one by one, to the lowest offset at which they are free. With
//! A (4 bytes, steps 0 to 1), B (2 bytes, steps 1 to 2) and C (3 bytes, steps 2 to 3), A and C land at 0 and B at 4.
//!
//! How tight that is depends on the order. The search starts with the largest first and then, try after try, moves
//! those that ended up too high towards the front. [`super::repair`] then takes what it can of the rest.

use std::collections::{HashMap, HashSet};

use super::occupancy::{Claim, Occupancy};
use super::repair::lower_the_top;

/// The search stops once it wastes less than one part in this many.
const GOOD_ENOUGH: usize = 100;
/// A shape that ends too high is ordered, in the next try, as if it were this many times as tall, or up to one more.
const LEAST_PUSH: f64 = 1.2;
const FEWEST_TRIES: usize = 3;
const MOST_TRIES: usize = 1000;

/// A part of the arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub offset: usize,
    pub bytes: usize,
    /// The first and the last step at which it is in use.
    pub first: usize,
    pub last: usize,
}

/// How long to search for a smaller arena.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Quick,
    Thorough,
}

impl Effort {
    /// The most blocks to place over all tries, which keeps the time near-linear.
    fn placements(self) -> usize {
        match self {
            Self::Quick => 20_000,
            Self::Thorough => 200_000,
        }
    }
}

pub(crate) struct Placement {
    /// Of each shape.
    pub offsets: Vec<usize>,
    /// The size of the arena.
    pub bytes: usize,
    /// The most bytes in use at once, below which no arena can be.
    pub peak: usize,
}

/// Sets the offsets, each a multiple of `alignment`, and returns the size of the arena.
pub(crate) fn place_blocks(blocks: &mut [Block], alignment: usize) -> usize {
    let shapes: Vec<_> = blocks.iter().map(|&block| vec![Block { offset: 0, ..block }]).collect();
    let placement = place_shapes(&shapes, alignment, Effort::Thorough);
    for (block, offset) in blocks.iter_mut().zip(placement.offsets) {
        block.offset = offset;
    }
    placement.bytes
}

/// Finds an offset for each shape, which is a multiple of `alignment`. Those of its blocks count from there.
pub(crate) fn place_shapes(shapes: &[Vec<Block>], alignment: usize, effort: Effort) -> Placement {
    let Problem { claims, epochs, peak } = Problem::new(shapes, alignment);
    let heights: Vec<_> = claims
        .iter()
        .map(|claims| claims.iter().map(|claim| claim.addresses.end).max().unwrap_or(0))
        .collect();
    let target = peak.saturating_add(peak / GOOD_ENOUGH);
    let tries = effort.placements() / claims.iter().map(Vec::len).sum::<usize>().max(1);

    // Logarithms, so that a thousand pushes cannot overflow.
    let mut priorities: Vec<_> = heights.iter().map(|&height| (height as f64).ln()).collect();
    let mut order: Vec<_> = (0..shapes.len()).collect();
    let mut random = fastrand::Rng::with_seed(0);
    let mut best = Placement { offsets: vec![0; shapes.len()], bytes: usize::MAX, peak };
    for _ in 0..tries.clamp(FEWEST_TRIES, MOST_TRIES) {
        order.sort_by(|&a, &b| priorities[b].total_cmp(&priorities[a]));
        let mut taken = Occupancy::new(epochs);
        let mut placement = Placement { offsets: vec![0; shapes.len()], bytes: 0, peak };
        for &shape in &order {
            placement.offsets[shape] = taken.take_lowest(&claims[shape]);
            let top = placement.offsets[shape].saturating_add(heights[shape]);
            placement.bytes = placement.bytes.max(top);
            if top > target {
                // An uneven push keeps the same few shapes from trading places for ever.
                priorities[shape] += (LEAST_PUSH + random.f64()).ln();
            }
        }
        if placement.bytes < best.bytes {
            best = placement;
        }
        if best.bytes <= target {
            break;
        }
    }
    if effort == Effort::Thorough {
        lower_the_top(&claims, &heights, &mut best.offsets, target, alignment);
        let tops = best.offsets.iter().zip(&heights).map(|(offset, height)| offset.saturating_add(*height));
        best.bytes = tops.max().unwrap_or(0);
    }
    best
}

/// The shapes on a coarser clock.
///
/// An epoch is a moment at which a block is about to end, and another has started since the last one ended. At any
/// other moment, the blocks in use are only some of those of an epoch. A moment at which the same blocks of the same
/// shapes are in use as at an earlier one is left out too: it can show no other overlap. So a thousand equal rounds of
/// a tiled graph take as long to place as one.
struct Problem {
    /// Of each shape, padded to the alignment.
    claims: Vec<Vec<Claim>>,
    epochs: usize,
    /// The most bytes in use at once.
    peak: usize,
}

impl Problem {
    fn new(shapes: &[Vec<Block>], alignment: usize) -> Self {
        let mut events = Vec::new();
        for (shape, blocks) in shapes.iter().enumerate() {
            for block in blocks.iter().filter(|block| block.bytes > 0) {
                // Blocks that take turns at the same addresses of a shape count as one.
                let spot = (shape, block.offset, block.bytes);
                events.extend([(block.first, Event::Start, spot), (block.last, Event::End, spot)]);
            }
        }
        events.sort_unstable();

        let mut problem = Self { claims: vec![Vec::new(); shapes.len()], epochs: 0, peak: 0 };
        // Each spot has a random key, and a set of spots the sum of theirs. With 128 bits, no two sets share one.
        let mut random = fastrand::Rng::with_seed(0);
        let mut keys = HashMap::new();
        let mut seen = HashSet::new();
        let mut key_in_use = 0u128;
        let mut bytes_in_use = 0u128;
        // For each spot in use, the epoch from which on it has been.
        let mut first_epochs = HashMap::new();
        let mut is_growing = false;
        for (_, event, spot @ (shape, offset, bytes)) in events {
            let key = *keys.entry(spot).or_insert_with(|| random.u128(..));
            let end = (offset + bytes).next_multiple_of(alignment);
            // Neighbouring blocks of a shape must not count the same padding twice.
            let padded = (end - offset.next_multiple_of(alignment)) as u128;
            if event == Event::Start {
                first_epochs.insert(spot, problem.epochs);
                key_in_use = key_in_use.wrapping_add(key);
                bytes_in_use += padded;
                is_growing = true;
                continue;
            }
            if is_growing && seen.insert(key_in_use) {
                problem.epochs += 1;
                problem.peak = problem.peak.max(bytes_in_use.try_into().unwrap_or(usize::MAX));
            }
            is_growing = false;
            key_in_use = key_in_use.wrapping_sub(key);
            bytes_in_use -= padded;
            let epochs = first_epochs[&spot]..problem.epochs;
            // A block that lives in no epoch only repeats what an earlier one has claimed.
            if !epochs.is_empty() {
                problem.claims[shape].push(Claim { epochs, addresses: offset / alignment * alignment..end });
            }
        }
        problem
    }
}

/// At one step, all blocks start before any ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Start,
    End,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::net::for_any;

    /// The size of the arena, and the peak.
    fn place_and_check(mut blocks: Vec<Block>, alignment: usize) -> (usize, usize) {
        let size = place_blocks(&mut blocks, alignment);
        (size, checked_peak(blocks, alignment, size))
    }

    /// The peak, once no two blocks are seen to overlap.
    fn checked_peak(mut blocks: Vec<Block>, alignment: usize, size: usize) -> usize {
        blocks.sort_by_key(|block| block.first);
        let (mut live, mut peak) = (Vec::<Block>::new(), 0);
        for block in blocks {
            live.retain(|other| other.last >= block.first);
            let end = block.offset + block.bytes;
            assert!(block.offset.is_multiple_of(alignment) && end <= size, "{block:?} in {size}");
            for other in live.iter().filter(|other| other.bytes > 0 && block.bytes > 0) {
                assert!(
                    end <= other.offset || other.offset + other.bytes <= block.offset,
                    "{block:?} {other:?}"
                );
            }
            live.push(block);
            peak = peak.max(live.iter().map(|block| block.bytes).sum());
        }
        peak
    }

    fn block(bytes: usize, first: usize, steps: usize) -> Block {
        Block { offset: 0, bytes, first, last: first + steps }
    }

    #[test]
    fn arbitrary_blocks_never_overlap() {
        for_any(40, |mut random| {
            let alignment = random.pick(&[1, 2, 4, 8]);
            let count = random.usize(..25);
            let any = |_| block(random.usize(..300), random.usize(..30), random.usize(..12));
            place_and_check((0..count).map(any).collect(), alignment);
        });
    }

    #[test]
    fn networks_with_skips_stay_within_five_percent_of_the_peak() {
        for_any(40, |mut random| {
            let layer = |step| {
                let life = if random.usize(..4) == 0 { random.usize(2..12) } else { 1 };
                block(64 * random.usize(1..100), step, life)
            };
            let (size, peak) = place_and_check((0..60).map(layer).collect(), 64);
            assert!(size * 100 <= peak * 105, "{size} for a peak of {peak}");
        });
    }

    #[test]
    fn a_shape_that_grows_takes_the_room_of_one_that_shrinks() {
        let row = |row: usize, first, last| Block { offset: 10 * row, bytes: 10, first, last };
        let shrinking = (0..8).map(|k| row(k, 0, k)).collect();
        let growing = (0..8).map(|k| row(k, k, 8)).collect();
        let placement = place_shapes(&[shrinking, growing], 1, Effort::Thorough);
        assert_eq!((placement.offsets, placement.bytes), (vec![10, 0], 90));
    }

    #[test]
    fn equal_rounds_count_once() {
        let in_each_round = |step: usize| (0..1000).map(|round| block(8, 3 * round + step, 1)).collect();
        let problem = Problem::new(&[in_each_round(0), in_each_round(1), vec![block(5, 0, 3000)]], 1);
        assert_eq!((problem.epochs, problem.peak), (1, 21));
    }
}
