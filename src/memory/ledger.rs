//! The one account of memory in use. A graph, an order of its branches and a schedule of bands are all
//! entered here, step by step, so their figures cannot drift apart.
//!
//! ```text
//! step                            in use
//! hold x (100 bytes)
//! a = Conv(x), 400 bytes         500     x and a; nothing reads x again
//! b = Relu(a), in place          400     b takes over the memory of a
//! y = Conv(b), 50 bytes, kept    450
//! ```

use std::ops::Range;

/// A tensor, or a part of one, numbered within a ledger.
pub(crate) type Item = usize;

/// Where a step puts its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reuse {
    /// In memory of its own.
    #[default]
    None,
    /// It overwrites an operand of equal size that nothing reads later, if there is one.
    InPlace,
    /// It is a part of its operand, whose other parts are freed if this is the last step to read it.
    Shrink,
    /// Nowhere: whoever reads the result reads the operands.
    View,
}

#[derive(Clone, Debug)]
struct Record {
    reads: Range<usize>,
    writes: Range<Item>,
    reuse: Reuse,
    /// Bytes in use only during the step.
    temporary: usize,
}

/// Steps, with the items that each reads and writes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    records: Vec<Record>,
    reads: Vec<Item>,
    lives: Vec<Life>,
}

/// When an item takes memory.
#[derive(Clone, Debug)]
pub(crate) struct Life {
    pub bytes: usize,
    /// The step that writes it, or zero.
    pub first: usize,
    /// The last step that reads it; past the end if it is kept.
    pub last: usize,
    /// The item whose memory it takes over.
    pub successor_of: Option<Item>,
}

impl Ledger {
    /// Adds an item that is there before the first step.
    pub fn hold(&mut self, bytes: usize) -> Item {
        self.lives.push(Life { bytes, first: 0, last: 0, successor_of: None });
        self.lives.len() - 1
    }

    /// Has `item` stay past the last step.
    pub fn keep(&mut self, item: Item) {
        self.lives[item].last = usize::MAX;
    }

    /// Adds a step that writes items of the sizes in `writes`, and returns the first of them.
    pub fn record(&mut self, reads: &[Item], writes: &[usize], reuse: Reuse, temporary: usize) -> Item {
        let step = self.records.len();
        let first_read = self.reads.len();
        for &item in reads {
            self.reads.push(item);
            self.lives[item].last = self.lives[item].last.max(step);
        }
        let first_item = self.lives.len();
        for &bytes in writes {
            self.lives.push(Life { bytes, first: step, last: step, successor_of: None });
        }
        let reads = first_read..self.reads.len();
        self.records.push(Record { reads, writes: first_item..self.lives.len(), reuse, temporary });
        first_item
    }

    pub fn bytes(&self, item: Item) -> usize {
        self.lives[item].bytes
    }

    pub fn reads(&self, step: usize) -> &[Item] {
        &self.reads[self.records[step].reads.clone()]
    }

    pub fn writes(&self, step: usize) -> Range<Item> {
        self.records[step].writes.clone()
    }

    pub fn item_count(&self) -> usize {
        self.lives.len()
    }

    /// The life of each item, now that all steps are known.
    pub fn lives(&self) -> Vec<Life> {
        let mut lives = self.lives.clone();
        // Backwards, so that a view of a view reaches the memory beneath both.
        for record in self.records.iter().rev().filter(|record| record.reuse == Reuse::View) {
            let view = &mut lives[record.writes.start];
            view.bytes = 0;
            let last = view.last;
            for &item in &self.reads[record.reads.clone()] {
                lives[item].last = lives[item].last.max(last);
            }
        }
        // Only now is it known which operands die at a step, and so can give their memory to its result.
        for (step, record) in self.records.iter().enumerate().filter(|(_, record)| record.writes.len() == 1) {
            let needed = lives[record.writes.start].bytes;
            let makes_room = |&item: &Item| match record.reuse {
                Reuse::InPlace => lives[item].last == step && lives[item].bytes == needed,
                Reuse::Shrink => lives[item].last == step && lives[item].bytes >= needed,
                Reuse::None | Reuse::View => false,
            };
            let freed = self.reads[record.reads.clone()].iter().copied().find(makes_room);
            lives[record.writes.start].successor_of = freed;
        }
        lives
    }

    /// The bytes in use during each step; one figure even if there are no steps.
    pub fn usage(&self) -> Vec<usize> {
        let steps = self.records.len().max(1);
        let spans = self.lives().into_iter().map(|life| {
            // During the step of a takeover, the memory still counts as the operand's.
            let first = life.first + usize::from(life.successor_of.is_some());
            (first..life.last.min(steps - 1) + 1, life.bytes)
        });
        let mut usage = usage(spans, steps);
        for (bytes, record) in usage.iter_mut().zip(&self.records) {
            *bytes = bytes.saturating_add(record.temporary);
        }
        usage
    }

    pub fn peak(&self) -> usize {
        self.usage().into_iter().max().unwrap_or(0)
    }
}

/// The bytes in use at each step, given the steps and the size of each buffer.
pub(crate) fn usage(lives: impl Iterator<Item = (Range<usize>, usize)>, steps: usize) -> Vec<usize> {
    let mut changes = vec![0i128; steps + 1];
    for (life, bytes) in lives {
        changes[life.start] += bytes as i128;
        changes[life.end] -= bytes as i128;
    }
    let mut total = 0;
    let mut usage = Vec::with_capacity(steps);
    for change in &changes[..steps] {
        total += change;
        usage.push(usize::try_from(total).unwrap_or(usize::MAX));
    }
    usage
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_adds_up() {
        let mut ledger = Ledger::default();
        let x = ledger.hold(100);
        let a = ledger.record(&[x], &[400], Reuse::None, 0);
        let b = ledger.record(&[a], &[400], Reuse::InPlace, 0);
        let y = ledger.record(&[b], &[50], Reuse::None, 0);
        ledger.keep(y);
        assert_eq!(ledger.usage(), [500, 400, 450]);
    }

    #[test]
    fn a_view_keeps_its_operands_and_a_shrunk_item_only_its_part() {
        let mut ledger = Ledger::default();
        let carried = ledger.hold(20);
        let band = ledger.hold(30);
        let window = ledger.record(&[carried, band], &[50], Reuse::View, 0);
        ledger.record(&[window], &[5], Reuse::None, 1);
        let halo = ledger.record(&[band], &[20], Reuse::Shrink, 0);
        ledger.record(&[halo], &[], Reuse::None, 0);
        assert_eq!(ledger.usage(), [50, 56, 30, 20]);
    }
}
