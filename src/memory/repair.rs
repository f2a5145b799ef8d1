//! Lowers the top of an arena whose shapes are placed already, by moving only those that are in the way.
//!
//! Where several stretches of a program all come close to the peak, no order of the shapes suits them all at once.
//! This search leaves what works alone. It pushes the shapes that stick out below a lower ceiling, and then moves each
//! shape that overlaps others to where it overlaps least. An overlap that keeps coming back weighs more each time, so
//! that the shapes in the end try something else.

use std::collections::BTreeSet;

use super::occupancy::Claim;

/// The looks at an obstacle that a search may take, which is about a tenth of a second.
const WORK: usize = 2_000_000;
/// Each ceiling takes away one part in this many of the waste.
const STEP: usize = 8;
/// Chance adds up to this share to the weight of a place, to break ties.
const JITTER: f64 = 0.1;
/// What a free place weighs, so that chance also decides between those.
const WEIGHT_OF_FREE_PLACE: f64 = 0.001;

/// A shape overlaps `other` if its offset, less that of `other`, lies strictly between `low` and `high`.
struct Obstacle {
    other: usize,
    low: i64,
    high: i64,
    weight: f64,
}

impl Obstacle {
    fn blocks(&self, offset: i64, offsets: &[i64]) -> bool {
        let distance = offset - offsets[self.other];
        self.low < distance && distance < self.high
    }
}

struct Search {
    /// Of each shape.
    obstacles: Vec<Vec<Obstacle>>,
    heights: Vec<i64>,
    offsets: Vec<i64>,
    work_left: usize,
    random: fastrand::Rng,
}

/// Moves the shapes with these `claims` and `heights` down from their `offsets`, to end as near `target` as it can.
pub(super) fn lower_the_top(
    claims: &[Vec<Claim>],
    heights: &[usize],
    offsets: &mut [usize],
    target: usize,
    alignment: usize,
) {
    let top = |offsets: &[usize]| {
        offsets.iter().zip(heights).map(|(offset, height)| offset.saturating_add(*height)).max()
    };
    // No machine has this much memory, and the differences of offsets then cannot overflow.
    if top(offsets).is_none_or(|top| top <= target || top as u64 > 1 << 60) {
        return;
    }
    let Some(obstacles) = obstacles(claims) else { return };
    let signed = |sizes: &[usize]| sizes.iter().map(|&size| size as i64).collect();
    let random = fastrand::Rng::with_seed(0);
    let mut search =
        Search { obstacles, heights: signed(heights), offsets: signed(offsets), work_left: WORK, random };
    while let Some(top) = top(offsets).filter(|&top| top > target) {
        let ceiling = (top - (top - target).div_ceil(STEP)) / alignment * alignment;
        if !search.fit_under(ceiling as i64) {
            return;
        }
        for (offset, &found) in offsets.iter_mut().zip(&search.offsets) {
            *offset = found as usize;
        }
    }
}

/// The obstacles of each shape, unless there are too many to search among.
fn obstacles(claims: &[Vec<Claim>]) -> Option<Vec<Vec<Obstacle>>> {
    let mut by_start: Vec<_> = claims
        .iter()
        .enumerate()
        .flat_map(|(shape, own)| own.iter().map(move |claim| (shape, claim)))
        .collect();
    by_start.sort_by_key(|(_, claim)| claim.epochs.start);
    let mut pairs = BTreeSet::new();
    let mut work_left = WORK;
    for (index, &(shape, claim)) in by_start.iter().enumerate() {
        for &(other, later) in
            by_start[index + 1..].iter().take_while(|(_, later)| later.epochs.start < claim.epochs.end)
        {
            work_left = work_left.checked_sub(1)?;
            let low = later.addresses.start as i64 - claim.addresses.end as i64;
            let high = later.addresses.end as i64 - claim.addresses.start as i64;
            if other != shape {
                pairs.extend([(shape, other, low, high), (other, shape, -high, -low)]);
            }
        }
    }
    let mut obstacles: Vec<Vec<Obstacle>> = claims.iter().map(|_| Vec::new()).collect();
    // The pairs are sorted, so ranges that overlap follow each other, and merge into one obstacle.
    for (shape, other, low, high) in pairs {
        match obstacles[shape].last_mut() {
            Some(last) if last.other == other && low < last.high => last.high = last.high.max(high),
            _ => obstacles[shape].push(Obstacle { other, low, high, weight: 1.0 }),
        }
    }
    Some(obstacles)
}

impl Search {
    /// Whether it finds offsets without overlaps below `ceiling` before its work is used up.
    fn fit_under(&mut self, ceiling: i64) -> bool {
        if self.heights.iter().any(|&height| height > ceiling) {
            return false;
        }
        // The shapes that may overlap another.
        let mut suspects = Vec::new();
        for (shape, (offset, height)) in self.offsets.iter_mut().zip(&self.heights).enumerate() {
            if *offset + height > ceiling {
                *offset = ceiling - height;
                suspects.push(shape);
            }
        }
        while !suspects.is_empty() {
            let shape = suspects.swap_remove(self.random.usize(..suspects.len()));
            let Some(left) = self.work_left.checked_sub(1 + self.obstacles[shape].len()) else {
                return false;
            };
            self.work_left = left;
            let offset = self.offsets[shape];
            let is_blocked =
                self.obstacles[shape].iter().any(|obstacle| obstacle.blocks(offset, &self.offsets));
            if !is_blocked {
                continue;
            }
            self.offsets[shape] = self.least_blocked(shape, ceiling - self.heights[shape]);
            for obstacle in &mut self.obstacles[shape] {
                if obstacle.blocks(self.offsets[shape], &self.offsets) {
                    obstacle.weight += 1.0;
                    if !suspects.contains(&obstacle.other) {
                        suspects.push(obstacle.other);
                    }
                }
            }
        }
        true
    }

    /// The offset from zero to `highest` at which the obstacles that block `shape` weigh least.
    fn least_blocked(&mut self, shape: usize, highest: i64) -> i64 {
        // Where the weight changes. Only there, or at an end, does the shape touch something and so waste nothing.
        let mut changes = vec![(0, 0.0), (highest, 0.0)];
        for obstacle in &self.obstacles[shape] {
            let base = self.offsets[obstacle.other];
            changes
                .extend([(base + obstacle.low, obstacle.weight), (base + obstacle.high, -obstacle.weight)]);
        }
        changes.sort_unstable_by_key(|&(offset, _)| offset);
        let mut least_cost = f64::INFINITY;
        let mut best_offset = 0;
        let mut weight = 0.0;
        for here in changes.chunk_by(|a, b| a.0 == b.0) {
            let offset = here[0].0;
            // Touching is no overlap: obstacles that end here are gone, and those that start here count only after.
            weight += here.iter().map(|&(_, change)| change.min(0.0)).sum::<f64>();
            let cost = (weight + WEIGHT_OF_FREE_PLACE) * (1.0 + JITTER * self.random.f64());
            if (0..=highest).contains(&offset) && cost < least_cost {
                least_cost = cost;
                best_offset = offset;
            }
            weight += here.iter().map(|&(_, change)| change.max(0.0)).sum::<f64>();
        }
        best_offset
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_that_sticks_out_pushes_another_aside() {
        // The middle one would fit beside the others, if they lay at the same end.
        let claims = [(0..1, 6), (0..2, 4), (1..2, 6)]
            .map(|(epochs, bytes)| vec![Claim { epochs, addresses: 0..bytes }]);
        let mut offsets = [0, 10, 4];
        lower_the_top(&claims, &[6, 4, 6], &mut offsets, 10, 2);
        assert!(offsets == [0, 6, 0] || offsets == [4, 0, 4], "{offsets:?}");
    }
}
