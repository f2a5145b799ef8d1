//! Which addresses of an arena are taken when.

use std::ops::Range;

/// Some addresses, during some epochs.
#[derive(Clone)]
pub(super) struct Claim {
    pub epochs: Range<usize>,
    pub addresses: Range<usize>,
}

/// The addresses in use over time, as a segment tree: node `n` has the children `2n` and `2n + 1`, and leaf
/// `epochs + k` is epoch `k`.
pub(super) struct Occupancy {
    epochs: usize,
    /// Of the claims that last through all of a node's epochs, but not all of its parent's.
    throughout: Vec<Addresses>,
    /// Of the claims that start in one of a node's epochs.
    starting: Vec<Addresses>,
}

impl Occupancy {
    pub fn new(epochs: usize) -> Self {
        let nodes = vec![Addresses::default(); 2 * epochs];
        Self { epochs, throughout: nodes.clone(), starting: nodes }
    }

    /// Takes all `claims`, moved up together by the least offset at which they are free, and returns that.
    pub fn take_lowest(&mut self, claims: &[Claim]) -> usize {
        let offset = self.lowest_offset(claims);
        for Claim { epochs, addresses } in claims {
            let addresses = offset.saturating_add(addresses.start)..offset.saturating_add(addresses.end);
            for node in cover(self.leaves(epochs)) {
                self.throughout[node].insert(addresses.clone());
            }
            for node in path_to_root(self.leaves(epochs).start) {
                // Each ancestor holds all that its descendants do.
                if self.starting[node].contains(&addresses) {
                    break;
                }
                self.starting[node].insert(addresses.clone());
            }
        }
        offset
    }

    fn lowest_offset(&self, claims: &[Claim]) -> usize {
        let mut obstacles = Vec::new();
        for Claim { epochs, addresses } in claims {
            // A claim that overlaps these epochs either starts within them, or holds at their start.
            let starting = cover(self.leaves(epochs)).map(|node| &self.starting[node]);
            let holding = path_to_root(self.leaves(epochs).start).map(|node| &self.throughout[node]);
            obstacles.extend(
                starting.chain(holding).filter(|taken| !taken.0.is_empty()).map(|taken| (addresses, taken)),
            );
        }
        // Rising past one obstacle can run into another, so go on until none of them moves the offset.
        let mut offset = 0usize;
        loop {
            let before = offset;
            for (addresses, taken) in &obstacles {
                offset = taken.first_gap(offset.saturating_add(addresses.start), addresses.len())
                    - addresses.start;
            }
            if offset <= before {
                return before;
            }
        }
    }

    fn leaves(&self, epochs: &Range<usize>) -> Range<usize> {
        self.epochs + epochs.start..self.epochs + epochs.end
    }
}

fn path_to_root(leaf: usize) -> impl Iterator<Item = usize> {
    (0..=leaf.ilog2()).map(move |level| leaf >> level)
}

/// The fewest nodes whose leaves make up `nodes`.
fn cover(mut nodes: Range<usize>) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        while !nodes.is_empty() {
            // A right child at the start, or a left child at the end, has no sibling in the range.
            if nodes.start % 2 == 1 {
                return nodes.next();
            }
            if nodes.end % 2 == 1 {
                return nodes.next_back();
            }
            nodes = nodes.start / 2..nodes.end / 2;
        }
        None
    })
}

/// Ascending ranges with gaps between them.
#[derive(Clone, Default)]
struct Addresses(Vec<Range<usize>>);

impl Addresses {
    fn ending_after(&self, address: usize) -> &[Range<usize>] {
        &self.0[self.0.partition_point(|range| range.end <= address)..]
    }

    /// The lowest address from `start` on where `size` bytes are free.
    fn first_gap(&self, mut start: usize, size: usize) -> usize {
        for range in self.ending_after(start) {
            if range.start >= start.saturating_add(size) {
                break;
            }
            start = range.end;
        }
        start
    }

    fn contains(&self, part: &Range<usize>) -> bool {
        self.ending_after(part.start)
            .first()
            .is_some_and(|own| own.start <= part.start && part.end <= own.end)
    }

    fn insert(&mut self, new: Range<usize>) {
        let first = self.0.partition_point(|range| range.end < new.start);
        let touched = first..self.0.partition_point(|range| range.start <= new.end);
        let join = |all: Range<usize>, part: &Range<usize>| all.start.min(part.start)..all.end.max(part.end);
        let joined = self.0[touched.clone()].iter().fold(new, join);
        self.0.splice(touched, [joined]);
    }
}
