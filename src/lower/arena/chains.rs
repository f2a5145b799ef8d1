//! Finds the bands that follow each other in one tensor, and how much of them is needed at each step.

use std::collections::HashMap;
use std::ops::Range;

use super::lives::{Life, Touch, lives, touches};
use super::roles::{Role, roles};
use crate::lower::program::Step;

/// Successive bands of a tensor, each of which is still needed when the next is written.
///
/// A position counts bytes from the start of the first band, as if they all lay in a row.
pub(super) struct Chain {
    pub links: Vec<Link>,
    /// The bytes of a row, if a window reads across the bands.
    pub row_bytes: Option<usize>,
    /// For each touch in the order of time: its step, and the lowest position that it or a later one touches.
    horizon: Vec<(usize, usize)>,
}

/// One band of a chain.
pub(super) struct Link {
    pub block: usize,
    pub positions: Range<usize>,
    pub life: Life,
}

impl Chain {
    fn new(links: Vec<Link>, row_bytes: Option<usize>, touches: &[Vec<Touch>]) -> Self {
        // A row stays in one piece, so it is needed for as long as any of it is.
        let grain = row_bytes.unwrap_or(1);
        let mut horizon = Vec::new();
        for link in &links {
            for touch in &touches[link.block] {
                let position = link.positions.start + touch.bytes.start;
                horizon.push((touch.time, position / grain * grain));
            }
        }
        horizon.sort_unstable();
        let mut lowest = usize::MAX;
        for (_, position) in horizon.iter_mut().rev() {
            lowest = lowest.min(*position);
            *position = lowest;
        }
        Self { links, row_bytes, horizon }
    }

    pub fn bytes(&self) -> usize {
        self.links.last().map_or(0, |link| link.positions.end)
    }

    /// The lowest position that step `time` or a later one touches.
    pub fn needed_from(&self, time: usize) -> usize {
        let next = self.horizon.partition_point(|&(own, _)| own < time);
        self.horizon.get(next).map_or(self.bytes(), |&(_, position)| position)
    }

    /// The first step from which on nothing below `position` is touched.
    pub fn free_below(&self, position: usize) -> usize {
        let touching = self.horizon.partition_point(|&(_, lowest)| lowest < position);
        self.horizon[..touching].last().map_or(0, |&(time, _)| time + 1)
    }
}

/// Which block follows which.
struct Succession {
    lives: Vec<Life>,
    next: Vec<Option<usize>>,
    follows_another: Vec<bool>,
}

impl Succession {
    /// Lets `later` follow `earlier`, unless either is taken or they are written at the same time.
    fn link(&mut self, earlier: usize, later: usize) {
        let is_in_order = self.lives[earlier].last_write < self.lives[later].first;
        if is_in_order && self.next[earlier].is_none() && !self.follows_another[later] {
            self.next[earlier] = Some(later);
            self.follows_another[later] = true;
        }
    }

    /// A window that reads from the end of one block on into the start of another shows that they are neighbours.
    /// Returns the bytes of a row for each such block.
    fn link_by_windows(&mut self, steps: &[Step], block_bytes: &[usize]) -> Vec<Option<usize>> {
        let mut row_bytes = vec![None; block_bytes.len()];
        for step in steps {
            for (before, after) in step.image().zip(step.image().skip(1)) {
                if let (Some(earlier), Some(later)) = (before.block(), after.block())
                    && before.offset + before.bytes() == block_bytes[earlier]
                    && after.offset == 0
                {
                    self.link(earlier, later);
                    let bytes = step.carried_row_len().map(|len| before.dtype.bytes_for(len));
                    row_bytes[earlier] = bytes;
                    row_bytes[later] = bytes;
                }
            }
        }
        row_bytes
    }

    /// Bands that wait for a later round, such as those of a skip connection, show it by their role. Links each of
    /// `blocks` to the next of its role, if it is still in use then.
    fn link_by_roles(&mut self, mut blocks: Vec<usize>, roles: &[Role]) {
        blocks.sort_by_key(|&block| self.lives[block].first);
        let mut latest = HashMap::new();
        for block in blocks {
            if let Some(earlier) = latest.insert(roles[block], block)
                && self.lives[earlier].last > self.lives[block].first
            {
                self.link(earlier, block);
            }
        }
    }
}

pub(super) fn chains(steps: &[Step], block_bytes: &[usize]) -> Vec<Chain> {
    let blocks = block_bytes.len();
    let mut succession = Succession {
        lives: lives(steps, blocks),
        next: vec![None; blocks],
        follows_another: vec![false; blocks],
    };
    let row_bytes = succession.link_by_windows(steps, block_bytes);
    let touches = touches(steps, blocks);
    let unjoined = (0..blocks).filter(|&block| row_bytes[block].is_none() && !touches[block].is_empty());
    succession.link_by_roles(unjoined.collect(), &roles(steps, blocks));

    let mut chains = Vec::new();
    for first in
        (0..blocks).filter(|&block| succession.next[block].is_some() && !succession.follows_another[block])
    {
        let mut links = Vec::new();
        let mut start = 0;
        for block in std::iter::successors(Some(first), |&block| succession.next[block]) {
            links.push(Link {
                block,
                positions: start..start + block_bytes[block],
                life: succession.lives[block],
            });
            start += block_bytes[block];
        }
        chains.push(Chain::new(links, row_bytes[first], &touches));
    }
    chains
}
