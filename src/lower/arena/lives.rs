//! When blocks, and the parts of blocks, are in use.

use std::ops::Range;

use crate::lower::program::{Operand, Step};
use crate::memory::Block;

/// A block is cut into at most this many parts. More would slow the placement down, to gain under 2% of it.
const MOST_PARTS: usize = 64;

/// The steps at which a block is used.
#[derive(Clone, Copy)]
pub(super) struct Life {
    pub first: usize,
    pub last_write: usize,
    pub last: usize,
}

/// The life of each of so many `blocks`. One that is never used starts after it ends.
pub(super) fn lives(steps: &[Step], blocks: usize) -> Vec<Life> {
    let mut lives = vec![Life { first: usize::MAX, last_write: 0, last: 0 }; blocks];
    for (time, step) in steps.iter().enumerate() {
        for block in step.operands().filter_map(Operand::block) {
            lives[block].first = lives[block].first.min(time);
            lives[block].last = time;
        }
        for block in step.outputs.iter().filter_map(Operand::block) {
            lives[block].last_write = time;
        }
    }
    lives
}

/// A step's use of some bytes of a block.
#[derive(Clone)]
pub(super) struct Touch {
    pub time: usize,
    pub bytes: Range<usize>,
}

/// The touches of each of so many `blocks`, in the order of time.
pub(super) fn touches(steps: &[Step], blocks: usize) -> Vec<Vec<Touch>> {
    let mut touches = vec![Vec::new(); blocks];
    for (time, step) in steps.iter().enumerate() {
        for operand in step.operands().filter(|operand| operand.len > 0) {
            if let Some(block) = operand.block() {
                touches[block].push(Touch { time, bytes: operand.offset..operand.offset + operand.bytes() });
            }
        }
    }
    touches
}

/// The parts of a block that differ in their first or last use, with offsets from the start of the block.
///
/// An image that is read band by band has a part for each band, and so frees its rows from the top down.
pub(super) fn parts(touches: &[Touch]) -> Vec<Block> {
    let mut cuts: Vec<_> = touches.iter().flat_map(|touch| [touch.bytes.start, touch.bytes.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    // Keep evenly spaced cuts, the first and the last among them.
    if cuts.len() > MOST_PARTS + 1 {
        cuts = (0..=MOST_PARTS).map(|cut| cuts[cut * (cuts.len() - 1) / MOST_PARTS]).collect();
    }
    let mut parts: Vec<Block> = Vec::new();
    for &[start, end] in cuts.array_windows() {
        let overlaps = |touch: &&Touch| touch.bytes.start < end && start < touch.bytes.end;
        let (Some(first), Some(last)) = (touches.iter().find(overlaps), touches.iter().rfind(overlaps))
        else {
            continue;
        };
        let part = Block { offset: start, bytes: end - start, first: first.time, last: last.time };
        match parts.last_mut() {
            Some(before) if (before.first, before.last) == (part.first, part.last) => {
                before.bytes = end - before.offset;
            }
            _ => parts.push(part),
        }
    }
    parts
}
