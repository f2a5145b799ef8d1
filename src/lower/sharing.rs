//! Lets tensors share memory: results take the place of operands that die, and where a Slice or Concat
//! would copy adjacent bytes, the part lies inside the whole instead.
//!
//! Working in place always saves memory. A part inside its whole keeps all of that alive for as long as it
//! lives itself, so such a copy is only dropped where there is room.

use std::collections::HashSet;
use std::ops::Range;

use super::program::{Operand, Place, Step};
use super::step::Kind;
use super::usage::Usage;
use crate::memory::{Block, usage};

/// The share of the peak, in percent, up to which dropping copies may fill the arena.
/// Filling it to the brim everywhere would leave the arena's planner no way to avoid gaps.
const FILL: i64 = 80;

/// Moves the operands of `steps` to shared blocks, drops the copies that this makes needless, and returns the
/// blocks. Before, each block of `bytes` holds one tensor, and no step overwrites what another wrote.
pub(super) fn share_memory(steps: &mut Vec<Step>, bytes: &[usize]) -> Vec<Block> {
    let mut sharing = Sharing::new(steps, bytes);
    steps.iter().enumerate().for_each(|(time, step)| sharing.try_in_place(time, step));
    let lives = sharing.blocks.iter().filter(|block| block.host.is_none());
    let mut usage = Usage::new(&usage(lives.map(|block| (block.life.clone(), block.bytes)), steps.len()));
    let (limit, mut time) = (usage.peak() / 100 * FILL, 0..);
    steps.retain(|step| {
        time.next().and_then(|time| sharing.drop_copy(time, step, &mut usage, limit)).is_none()
    });
    sharing.renumber(steps)
}

struct Sharing {
    blocks: Vec<Tenant>,
    /// The places that a copy writes, or outputs that one reads, with gaps: its other side might land in one.
    scattered: HashSet<Place>,
}

/// A block, together with those that have moved into it.
struct Tenant {
    bytes: usize,
    life: Range<usize>,
    /// The last step that works in place on it, or zero.
    overwritten: usize,
    /// The place that it has moved into, and the offset there.
    host: Option<(Place, usize)>,
}

impl Sharing {
    fn new(steps: &[Step], bytes: &[usize]) -> Self {
        let unused = |&bytes: &usize| Tenant { bytes, life: 0..0, overwritten: 0, host: None };
        let mut sharing = Self { blocks: bytes.iter().map(unused).collect(), scattered: HashSet::new() };
        for (time, step) in steps.iter().enumerate() {
            for operand in step.operands() {
                if let Place::Arena(block) = operand.place {
                    let life = &mut sharing.blocks[block].life;
                    *life = if life.end == 0 { time } else { life.start }..time + 1;
                }
            }
            if let Kind::Copy(walk) | Kind::Convert(walk, _) = &step.kind {
                let source = Some(&step.inputs[0]).filter(|source| matches!(source.place, Place::Output(_)));
                let with_gaps =
                    source.into_iter().chain(&step.outputs).filter(|side| side.len != walk.count());
                sharing.scattered.extend(with_gaps.map(|side| side.place));
            }
        }
        sharing
    }

    /// Where `operand` is now.
    fn resolve(&mut self, operand: &Operand) -> Operand {
        let host_of = |blocks: &[Tenant], place| match place {
            Place::Arena(block) => blocks[block].host.map(|host| (block, host)),
            _ => None,
        };
        let (mut root, mut total) = (operand.place, 0);
        while let Some((_, (host, offset))) = host_of(&self.blocks, root) {
            (root, total) = (host, total + offset);
        }
        // Shorten the way for the next time, or nested joins would take quadratic time.
        let (mut place, mut left) = (operand.place, total);
        while let Some((block, (host, offset))) = host_of(&self.blocks, place) {
            self.blocks[block].host = Some((root, left));
            (place, left) = (host, left - offset);
        }
        Operand { place: root, offset: operand.offset + total, ..*operand }
    }

    fn tenant(&self, place: Place) -> Option<&Tenant> {
        if let Place::Arena(block) = place { Some(&self.blocks[block]) } else { None }
    }

    /// The block that a resolved `operand` is all of.
    fn whole_block(&self, operand: &Operand) -> Option<usize> {
        let Place::Arena(block) = operand.place else { return None };
        (self.blocks[block].bytes == operand.bytes()).then_some(block)
    }

    fn move_into(&mut self, guest: usize, host: &Operand) {
        self.blocks[guest].host = Some((host.place, host.offset));
        let Tenant { life: Range { start, end }, overwritten, .. } = self.blocks[guest];
        if let Place::Arena(host) = host.place {
            let host = &mut self.blocks[host];
            host.life = host.life.start.min(start)..host.life.end.max(end);
            host.overwritten = host.overwritten.max(overwritten);
        }
    }

    fn try_in_place(&mut self, time: usize, step: &Step) {
        let Some(result) = step.kind.may_run_in_place().then(|| self.whole_block(&step.outputs[0])).flatten()
        else {
            return;
        };
        let inputs: Vec<_> = step.inputs.iter().map(|input| self.resolve(input)).collect();
        let is_free = |input: &&Operand| {
            (input.len, input.bytes()) == (step.outputs[0].len, step.outputs[0].bytes())
                && self.whole_block(input).is_some_and(|block| self.blocks[block].life.end == time + 1)
                && inputs.iter().all(|other| other.place != input.place || other == *input)
        };
        if let Some(&input) = inputs.iter().find(is_free) {
            self.blocks[result].overwritten = time;
            self.move_into(result, &input);
        }
    }

    /// Moves one side of a copy into the other, if that is safe and there is room.
    fn drop_copy(&mut self, time: usize, step: &Step, usage: &mut Usage, limit: i64) -> Option<()> {
        matches!(&step.kind, Kind::Copy(walk) if walk.is_contiguous()).then_some(())?;
        let (source, target) = (self.resolve(&step.inputs[0]), self.resolve(&step.outputs[0]));
        let changes_later = |place| self.tenant(place).is_some_and(|block| block.overwritten > time);
        let source_dies = self.tenant(source.place).is_some_and(|block| block.life.end == time + 1);
        if source.place == target.place
            || changes_later(source.place)
            || (changes_later(target.place) && !source_dies)
        {
            return None;
        }
        let (guest, host) = match self.whole_block(&target) {
            Some(part) => (part, source),
            None => (self.whole_block(&source).filter(|_| !self.scattered.contains(&target.place))?, target),
        };
        let (life, bytes) = (self.blocks[guest].life.clone(), self.blocks[guest].bytes as i64);
        if let Some(host) = self.tenant(host.place) {
            let longer = [life.start..host.life.start, host.life.end..life.end];
            let needed = longer.iter().map(|steps| usage.most(steps) - bytes + host.bytes as i64);
            // As much as during the copy itself is in use in any case.
            if needed.max()? > limit.max(usage.most(&(time..time + 1))) {
                return None;
            }
            longer.iter().for_each(|steps| usage.add(steps, host.bytes as i64));
        }
        usage.add(&life, -bytes);
        self.move_into(guest, &host);
        Some(())
    }

    /// Resolves all operands, and numbers the blocks that are left in the order of their first use.
    fn renumber(mut self, steps: &mut [Step]) -> Vec<Block> {
        let (mut blocks, mut numbers) = (Vec::new(), vec![None; self.blocks.len()]);
        for (time, step) in steps.iter_mut().enumerate() {
            for operand in step.inputs.iter_mut().chain(&mut step.outputs) {
                *operand = self.resolve(operand);
                if let Place::Arena(block) = &mut operand.place {
                    let bytes = self.blocks[*block].bytes;
                    *block = *numbers[*block].get_or_insert_with(|| {
                        blocks.push(Block { offset: 0, bytes, first: time, last: time });
                        blocks.len() - 1
                    });
                    blocks[*block].last = time;
                }
            }
        }
        blocks
    }
}
