//! Closes the gaps that `arena` leaves between the bands of a tightly fitted graph.
//!
//! There, memory is nearly full at hundreds of steps, and no order of the blocks suits them all at once. This
//! search goes through time instead, within a fixed size. It keeps a few promising layouts, and where a
//! block fits none of them, goes back a little and tries others.

use std::iter;

use super::Block;
use super::arena::peak;

/// The sizes to search in, in thousandths of the peak. Only a search that fails takes long.
const ROOMS: [usize; 3] = [1100, 1070, 1045];
/// The layouts kept at each block.
const BEAM: usize = 8;
/// A layout is judged by its gaps now, and by those after so many steps.
const HORIZONS: [usize; 4] = [0, 4, 16, 64];
/// The looks at a live block that a search may take: for each block, and in all, which is half a second.
const WORK: [usize; 2] = [20_000, 20_000_000];
/// More blocks than this would use up that work without a single step back.
const MOST_BLOCKS: usize = 10_000;

/// The blocks in use just after one is placed.
struct Layout {
    /// By offset.
    live: Vec<Block>,
    /// Of the block that was placed.
    offset: usize,
    /// The layout of the block before that this one extends.
    parent: usize,
}

/// Moves `blocks`, which take `size` bytes, into the least of the rooms that it finds a way to. Returns the size.
pub(crate) fn close_gaps(blocks: &mut [Block], alignment: usize, mut size: usize) -> usize {
    if blocks.len() > MOST_BLOCKS {
        return size;
    }
    let units = peak(blocks, alignment) / alignment;
    for room in ROOMS.map(|share| units.saturating_mul(share) / 1000 * alignment) {
        if room < size {
            let Some(smaller) = place_within(blocks, alignment, room) else { break };
            size = smaller;
        }
    }
    size
}

fn place_within(blocks: &mut [Block], alignment: usize, room: usize) -> Option<usize> {
    let mut blocks: Vec<_> = blocks.iter_mut().filter(|block| block.bytes > 0).collect();
    blocks.sort_by_key(|block| block.first);
    let padded = |block: &&mut Block| Block { bytes: block.bytes.next_multiple_of(alignment), ..**block };
    let history = search(&Vec::from_iter(blocks.iter().map(padded)), room)?;
    let mut chosen = 0;
    for (block, layouts) in blocks.iter_mut().rev().zip(history.iter().rev()) {
        (block.offset, chosen) = (layouts[chosen].offset, layouts[chosen].parent);
    }
    blocks.iter().map(|block| block.offset + padded(block).bytes).max()
}

/// An empty layout, then the best layouts at each of `blocks`.
fn search(blocks: &[Block], room: usize) -> Option<Vec<Vec<Layout>>> {
    let mut history = vec![vec![Layout { live: Vec::new(), offset: 0, parent: 0 }]];
    let (mut random, mut work) = (fastrand::Rng::with_seed(0), WORK[1].min(blocks.len() * WORK[0]));
    let (mut furthest, mut failures) = (0, 0u32);
    while let Some(block) = blocks.get(history.len() - 1) {
        let (mut layouts, mut seen) = (Vec::new(), Vec::new());
        for (parent, layout) in history.last()?.iter().enumerate() {
            let live: Vec<_> =
                layout.live.iter().copied().filter(|other| other.last >= block.first).collect();
            if seen.contains(&live) {
                continue;
            }
            work = work.checked_sub(1 + live.len())?;
            for (index, offset) in places(&live, block.bytes, room) {
                work = work.checked_sub(live.len())?;
                let live = [&live[..index], &[Block { offset, ..*block }], &live[index..]].concat();
                // Chance makes the next try differ from this one.
                let promise = promise(&live, block.first, room) * (1.0 + 0.3 * random.f64());
                layouts.push((promise, Layout { live, offset, parent }));
            }
            seen.push(live);
        }
        if layouts.is_empty() {
            failures = if history.len() > furthest { 1 } else { failures + 1 };
            furthest = furthest.max(history.len());
            // Mostly a short way back, and twice as far half as often.
            let back = random.usize(1..=32 << failures.trailing_zeros().min(8));
            history.truncate(history.len().saturating_sub(back).max(1));
        } else {
            layouts.sort_by(|a, b| b.0.total_cmp(&a.0));
            history.push(layouts.into_iter().take(BEAM).map(|(_, layout)| layout).collect());
        }
    }
    Some(history)
}

/// The start and the end of the free memory before each of `live`, and after the last.
fn gaps<'a>(live: impl Iterator<Item = &'a Block>, room: usize) -> impl Iterator<Item = (usize, usize)> {
    let taken = live.map(|block| (block.offset, block.offset + block.bytes)).chain([(room, room)]);
    taken.scan(0, |free, (start, end)| Some((std::mem::replace(free, end), start)))
}

/// Both ends of each gap that holds `bytes`, with the number of blocks below it.
fn places(live: &[Block], bytes: usize, room: usize) -> impl Iterator<Item = (usize, usize)> {
    let wide = gaps(live.iter(), room).enumerate().filter(move |(_, (start, end))| end - start >= bytes);
    wide.flat_map(move |(index, (start, end))| {
        let high = Some(end - bytes).filter(|&high| high > start);
        iter::once(start).chain(high).map(move |offset| (index, offset))
    })
}

/// Higher the more the free memory lies in one piece, from step `now` on.
fn promise(live: &[Block], now: usize, room: usize) -> f64 {
    let gaps = |horizon| gaps(live.iter().filter(move |block| block.last >= now + horizon), room);
    HORIZONS.into_iter().flat_map(gaps).map(|(start, end)| ((end - start) as f64).powi(2)).sum()
}
