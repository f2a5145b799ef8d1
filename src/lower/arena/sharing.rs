//! Lets tensors share memory: a result takes the place of an operand that dies, and where a Concat would copy
//! adjacent bytes, the part is written inside the whole.
//!
//! Neither costs memory, since the bytes of a block only count from their own first use to their last.

use std::collections::HashSet;

use super::lives::{Life, lives};
use crate::lower::program::{Operand, Place, Step};
use crate::lower::step::Kind;

/// Moves the operands of `steps` to shared blocks, and drops the copies that this makes needless.
pub(super) fn share_memory(steps: &mut Vec<Step>, block_bytes: &[usize], writes_inside_wholes: bool) {
    let mut sharing = Sharing::new(steps, block_bytes);
    for (time, step) in steps.iter().enumerate() {
        if step.kind.may_run_in_place() {
            sharing.try_in_place(time, step);
        }
    }
    for (time, step) in std::mem::take(steps).into_iter().enumerate() {
        if !(writes_inside_wholes && step.is_plain_copy() && sharing.try_inside_whole(time, &step)) {
            steps.push(step);
        }
    }
    for operand in steps.iter_mut().flat_map(Step::operands_mut) {
        *operand = sharing.resolve(operand);
    }
}

struct Sharing {
    blocks: Vec<Tenant>,
    /// The places that some copy writes with gaps, and the outputs that one reads with gaps. Nothing moves into
    /// them: the other side of that copy might land in a gap, within the range that the copy spans.
    scattered: HashSet<Place>,
}

/// A block, together with those that have moved into it.
struct Tenant {
    bytes: usize,
    life: Life,
    /// The last step that works in place on it, or zero.
    overwritten: usize,
    /// Whether a window reads it together with other blocks. It then has to stay whole, to go into their ring.
    is_carried: bool,
    /// The place that it has moved into, and the offset there.
    host: Option<(Place, usize)>,
}

impl Sharing {
    fn new(steps: &[Step], block_bytes: &[usize]) -> Self {
        let tenant = |(&bytes, life)| Tenant { bytes, life, overwritten: 0, is_carried: false, host: None };
        let mut blocks: Vec<_> =
            block_bytes.iter().zip(lives(steps, block_bytes.len())).map(tenant).collect();
        let mut scattered = HashSet::new();
        for step in steps {
            if !step.carried.is_empty() {
                for block in step.image().filter_map(Operand::block) {
                    blocks[block].is_carried = true;
                }
            }
            if let Kind::Copy(walk) | Kind::Convert(walk, _) = &step.kind {
                let source = &step.inputs[0];
                let target = &step.outputs[0];
                if target.len != walk.count() {
                    scattered.insert(target.place);
                }
                if source.len != walk.count() && matches!(source.place, Place::Output(_)) {
                    scattered.insert(source.place);
                }
            }
        }
        Self { blocks, scattered }
    }

    /// Where `operand` is now.
    fn resolve(&mut self, operand: &Operand) -> Operand {
        let mut resolved = *operand;
        let mut guests = Vec::new();
        while let Some(block) = resolved.block()
            && let Some((host, offset)) = self.blocks[block].host
        {
            guests.push((block, resolved.offset));
            resolved.place = host;
            resolved.offset += offset;
        }
        // Shorten the way for the next time, or nested Concats would take quadratic time.
        for (block, offset) in guests {
            self.blocks[block].host = Some((resolved.place, resolved.offset - offset));
        }
        resolved
    }

    /// The block that a resolved `operand` is all of.
    fn whole_block(&self, operand: &Operand) -> Option<usize> {
        operand.block().filter(|&block| self.blocks[block].bytes == operand.bytes())
    }

    fn move_into(&mut self, guest: usize, host: &Operand) {
        self.blocks[guest].host = Some((host.place, host.offset));
        let Tenant { life, overwritten, is_carried, .. } = self.blocks[guest];
        if let Some(host) = host.block() {
            let host = &mut self.blocks[host];
            host.life.first = host.life.first.min(life.first);
            host.life.last = host.life.last.max(life.last);
            host.overwritten = host.overwritten.max(overwritten);
            host.is_carried |= is_carried;
        }
    }

    /// Moves the result of `step` onto an operand of its size that dies there, if there is one.
    fn try_in_place(&mut self, time: usize, step: &Step) {
        let output = &step.outputs[0];
        let Some(result) = self.whole_block(output) else { return };
        let inputs: Vec<_> = step.inputs.iter().map(|input| self.resolve(input)).collect();
        let mut free = Vec::new();
        for input in &inputs {
            let Some(block) = self.whole_block(input) else { continue };
            let block = &self.blocks[block];
            let is_alike = input.len == output.len && input.bytes() == output.bytes();
            // Another view of the same block would read elements that the step has overwritten.
            let is_read_one_way = inputs.iter().all(|other| other.place != input.place || other == input);
            if is_alike && is_read_one_way && block.life.last == time && !block.is_carried {
                free.push((block.life.first, input));
            }
        }
        // An older operand may be a band that has waited for some rounds, and belongs in a ring.
        if let Some((_, youngest)) = free.into_iter().max_by_key(|&(first, _)| first) {
            self.blocks[result].overwritten = time;
            self.move_into(result, youngest);
        }
    }

    /// Moves the source of a plain `copy` to its target if that is safe, and says whether it did.
    fn try_inside_whole(&mut self, time: usize, copy: &Step) -> bool {
        let source = self.resolve(&copy.inputs[0]);
        let target = self.resolve(&copy.outputs[0]);
        let Some(block) = self.whole_block(&source) else { return false };
        let part = &self.blocks[block];
        // Once they share memory, work in place on either would change the other too.
        let part_changes_later = part.overwritten > time;
        let whole_changes_later = target.block().is_some_and(|whole| self.blocks[whole].overwritten > time);
        let part_is_read_later = part.life.last != time;
        let is_unsafe = source.place == target.place
            || part_changes_later
            || (whole_changes_later && part_is_read_later)
            || self.scattered.contains(&target.place);
        if is_unsafe || part.is_carried {
            return false;
        }
        self.move_into(block, &target);
        true
    }
}
