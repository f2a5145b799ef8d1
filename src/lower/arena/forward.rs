//! Drops the copies of Slice and Concat where their readers can go to the source.
//!
//! A block that holds nothing but copies of adjacent bytes is a list of pieces of other memory. Any step can read
//! one piece in its stead. A convolution or pool can read several, if they are whole rows.

use crate::lower::program::{Operand, Place, Step, join_adjacent};

/// The steps that write and read one block.
#[derive(Clone, Default)]
struct Uses {
    writers: Vec<usize>,
    /// With the port.
    readers: Vec<(usize, usize)>,
}

/// For each block that is no longer needed, the pieces that it consists of.
struct Forwarded(Vec<Option<Vec<Operand>>>);

pub(super) fn forward_copies(steps: &mut Vec<Step>, block_bytes: &[usize]) {
    let uses = uses(steps, block_bytes.len());
    let mut forwarded = Forwarded(vec![None; block_bytes.len()]);
    // A block is decided at its last write. Its sources have been by then, so copies of copies go too.
    for (time, step) in steps.iter().enumerate() {
        if let Some(block) = step.outputs.first().and_then(Operand::block)
            && uses[block].writers.last() == Some(&time)
            && let Some(pieces) = forwarded.contents(steps, &uses[block], block_bytes[block])
            && suits_readers(&pieces, steps, &uses[block])
        {
            forwarded.0[block] = Some(pieces);
        }
    }
    // The steps that wrote those blocks are dropped.
    for step in std::mem::take(steps) {
        if !step.outputs.iter().filter_map(Operand::block).any(|block| forwarded.0[block].is_some()) {
            forwarded.redirect(step, steps);
        }
    }
}

fn uses(steps: &[Step], blocks: usize) -> Vec<Uses> {
    let mut uses = vec![Uses::default(); blocks];
    for (time, step) in steps.iter().enumerate() {
        for block in step.outputs.iter().filter_map(Operand::block) {
            uses[block].writers.push(time);
        }
        for (port, input) in step.inputs.iter().enumerate() {
            if let Some(block) = input.block() {
                uses[block].readers.push((time, port));
            }
        }
    }
    uses
}

/// Whether all the readers of a block can take these `pieces` for it.
fn suits_readers(pieces: &[Operand], steps: &[Step], uses: &Uses) -> bool {
    if pieces.len() == 1 {
        return true;
    }
    // The C finds one piece from another by their distance, which only means something within the arena.
    if pieces.iter().any(|piece| piece.block().is_none()) {
        return false;
    }
    let len: usize = pieces.iter().map(|piece| piece.len).sum();
    let mut has_window = false;
    for &(time, port) in &uses.readers {
        let reader = &steps[time];
        if port == 0 && reader.inputs[0].len == len && reader.can_read_image_in(pieces) {
            has_window = true;
        } else if !reader.is_plain_copy() {
            return false;
        }
    }
    // A Concat that no window reads had better exist: its pieces may be parts of rows, which no later one could read.
    has_window || uses.writers.len() == 1
}

impl Forwarded {
    /// The pieces of a block of `bytes`, if plain copies write all of it.
    fn contents(&self, steps: &[Step], uses: &Uses, bytes: usize) -> Option<Vec<Operand>> {
        let mut pieces = Vec::new();
        let mut filled = 0;
        for copy in uses.writers.iter().map(|&time| &steps[time]) {
            // An output is copied to a block only on its way to another part of itself.
            if !copy.is_plain_copy()
                || copy.outputs[0].offset != filled
                || matches!(copy.inputs[0].place, Place::Output(_))
            {
                return None;
            }
            pieces.extend(self.pieces(&copy.inputs[0]));
            filled += copy.outputs[0].bytes();
        }
        (filled == bytes).then(|| join_adjacent(pieces))
    }

    /// Where the elements of `operand` lie.
    fn pieces(&self, operand: &Operand) -> Vec<Operand> {
        let all = operand.block().and_then(|block| self.0[block].as_ref());
        let Some(all) = all else { return vec![*operand] };
        let first = operand.offset / operand.dtype.bytes_for(1);
        let wanted = first..first + operand.len;
        let mut pieces = Vec::new();
        let mut start = 0;
        for piece in all {
            let common = wanted.start.max(start)..wanted.end.min(start + piece.len);
            if !common.is_empty() {
                pieces.push(piece.part(common.start - start..common.end - start));
            }
            start += piece.len;
        }
        pieces
    }

    /// Adds `step` to `steps`, with its inputs where they lie.
    fn redirect(&self, mut step: Step, steps: &mut Vec<Step>) {
        if step.is_plain_copy() {
            let mut start = 0;
            for piece in self.pieces(&step.inputs[0]) {
                steps.push(Step::copy(piece, step.outputs[0].part(start..start + piece.len), step.node));
                start += piece.len;
            }
            return;
        }
        // Only a window's image can have several pieces. All but its last become the step's carried rows.
        for input in &mut step.inputs {
            if let Some((last, earlier)) = self.pieces(input).split_last() {
                *input = *last;
                step.carried.extend(earlier);
            }
        }
        steps.push(step);
    }
}
