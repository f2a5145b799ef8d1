//! Lets each state of a step model be held once: its next value takes the place of the one that the step was given.
//!
//! A state is an input and an output, which a back end puts at the same address. That is sound if the input is read
//! for the last time before the output is first written, as in a carried halo:
//!
//! ```text
//! joined = Concat(state, rows)     the last read
//! next   = Slice(joined)           the first write
//! ```
//!
//! Where it is not, as in `next = Tanh(state)` followed by `y = state + next`, the next value waits in the arena and
//! is copied after the last read.

use std::collections::HashMap;
use std::ops::Range;

use super::options::Options;
use super::program::{Operand, Place, Program, Step};
use crate::graph::Graph;
use crate::memory::Block;

impl Program {
    /// Makes it sound for each of the last `count` outputs of `graph` to share the memory of the input that is as
    /// far from the last.
    pub fn update_states_in_place(&mut self, graph: &Graph, count: usize, options: &Options) {
        let uses = self.uses();
        let mut stand_ins = HashMap::new();
        let mut copies = Vec::new();
        for from_end in 1..=count {
            let input = graph.inputs().len() - from_end;
            let state = Place::Input(input);
            let next = Place::Output(graph.outputs().len() - from_end);
            let (Some(reads), Some(writes)) = (uses.get(&state), uses.get(&next)) else { continue };
            let last_read = reads.end - 1;
            if last_read < writes.start
                || (last_read == writes.start && works_in_place(&self.steps[last_read], state))
            {
                continue;
            }
            let fact = graph[graph.inputs()[input]].fact();
            let target =
                Operand { place: next, offset: 0, len: fact.element_count().unwrap_or(0), dtype: fact.dtype };
            let waiting = Operand { place: Place::Arena(self.blocks.len()), ..target };
            self.blocks.push(Block { offset: 0, bytes: waiting.bytes(), first: 0, last: 0 });
            stand_ins.insert(next, waiting.place);
            let copy = Step::copy(waiting, target, None);
            copies.push((reads.end.max(writes.end), copy));
        }
        if copies.is_empty() {
            return;
        }
        for operand in self.steps.iter_mut().flat_map(Step::operands_mut) {
            if let Some(&stand_in) = stand_ins.get(&operand.place) {
                operand.place = stand_in;
            }
        }
        // The copies are inserted from the back, so that none shifts the position of one still to come.
        copies.sort_by_key(|&(position, _)| position);
        for (position, copy) in copies.into_iter().rev() {
            self.steps.insert(position, copy);
        }
        self.place(options);
    }

    /// For each input and output, the steps from the first that touches it to the last.
    fn uses(&self) -> HashMap<Place, Range<usize>> {
        let mut uses = HashMap::new();
        for (time, step) in self.steps.iter().enumerate() {
            for operand in step.operands() {
                if matches!(operand.place, Place::Input(_) | Place::Output(_)) {
                    uses.entry(operand.place).or_insert(time..time).end = time + 1;
                }
            }
        }
        uses
    }
}

/// Whether `step` reads each element of `state` just before it writes the same element of its result.
fn works_in_place(step: &Step, state: Place) -> bool {
    let result = &step.outputs[0];
    let mut reads = step.inputs.iter().filter(|input| input.place == state);
    step.kind.may_run_in_place() && reads.all(|read| (read.offset, read.len) == (result.offset, result.len))
}
