//! Expansions: runs of layers whose channels, or heads, can be computed a part at a time.
//!
//! In `project(depthwise(expand(x)))` the expanded tensor is the largest. Each of its channels feeds one channel of
//! the depthwise result, so half of the filters of `expand` and then of `depthwise` can run before the other
//! half. The heads of attention are alike, from the scores to the product with the values. No arithmetic is added.

use std::ops::Range;

use super::groups::Group;
use super::{Access, Groups, Turns};
use crate::ops::{Cuts, Op, Reach};

/// Channels come after the batch in a convolution, and so do heads in attention.
const AXIS: usize = 1;

/// Kernels take channels in vectors of this many, so parts do too where they can.
const CHANNELS_PER_VECTOR: usize = 8;

/// Longer expansions are not looked for, which keeps the search linear.
const LONGEST_EXPANSION: usize = 12;

/// How `group` is cut along its channels or heads, if anywhere along them.
pub(super) fn access(groups: &Groups, group: &Group) -> Option<Access> {
    let op = &groups.graph[group.main()].op;
    let may_be_in_an_expansion =
        mixes(op) || op.unquantized().is_elementwise() || matches!(op, Op::Softmax { .. });
    if !may_be_in_an_expansion
        || group.outputs.len() != 1
        || groups.graph[group.outputs[0]].fact().rank()? < 3
    {
        return None;
    }
    let access = Access::local(groups.graph, &group.nodes, 0, AXIS).ok()?;
    (access.cuts.size > 1 && access.cuts.most_bands() == access.cuts.size).then_some(access)
}

/// The channels of part number `index`. Some parts are empty if there are too few.
pub(super) fn channels(size: usize, index: usize, parts: usize) -> Range<usize> {
    let grain = if size >= CHANNELS_PER_VECTOR * parts { CHANNELS_PER_VECTOR } else { 1 };
    Cuts::every(grain, 0, size).band(index, parts)
}

/// Whether `op` may start or end an expansion. Elementwise layers gain nothing there, as they work in place.
fn mixes(op: &Op) -> bool {
    op.is_windowed() || matches!(op.unquantized(), Op::MatMul)
}

impl Turns<'_> {
    /// The expansion that starts at turn `start`, for bands in `direction`. Only its last tensor is read outside it.
    pub fn expansion_from(&self, start: usize, direction: usize) -> Option<Range<usize>> {
        let mixes_at = |turn: usize| mixes(&self.layers.graph()[self.layer(turn).main()].op);
        let size = self.part_access(start, direction)?.cuts.size;
        if !mixes_at(start) {
            return None;
        }
        let mut expansion = None;
        // The last turn that reads any tensor of the run so far. The run can end only at that turn.
        let mut last_read = self.list[start].last_read;
        for turn in (start + 1..self.len()).take(LONGEST_EXPANSION) {
            let Some(access) = self.part_access(turn, direction) else { break };
            if turn > last_read || access.cuts.size != size || !self.reads_own_part(turn, access, start) {
                break;
            }
            if last_read == turn && mixes_at(turn) {
                expansion = Some(start..turn + 1);
            }
            last_read = last_read.max(self.list[turn].last_read);
        }
        expansion
    }

    /// How `turn` is cut into parts, if it can be so within bands of `direction`.
    fn part_access(&self, turn: usize, direction: usize) -> Option<&Access> {
        let in_parts = self.layer(turn).part_access.as_ref()?;
        self.access(turn, direction)?.crosses(in_parts).then_some(in_parts)
    }

    /// Whether a part of `turn` needs just the same part of the turns from `start` on.
    fn reads_own_part(&self, turn: usize, access: &Access, start: usize) -> bool {
        for (operand, &source) in self.layer(turn).operands.iter().zip(&self.list[turn].sources) {
            let read = operand.port.and_then(|port| access.reads_of(port).next());
            let is_own_part = read.is_some_and(|read| {
                read.axis == AXIS
                    && matches!(read.reach, Reach::Same | Reach::Ratio { inputs: 1, outputs: 1 })
            });
            if source >= start && !is_own_part {
                return false;
            }
        }
        true
    }
}
