//! Where a routine's memory lies among the addresses of its table.
//!
//! ```text
//! 0                                                         0x80000000
//! | arena | states, if any | each input | each output |  ...  | constants
//! ```

use super::constants::{Address, FIRST_CONSTANT};
use super::tables::{ARENA_ALIGNMENT, Refusal, Routine, arena_bytes};
use crate::graph::{Graph, ValueId};
use crate::lower::program::Program;

/// Where the memory of a program lies.
pub(super) struct Frame {
    pub arena: Address,
    pub inputs: Vec<Address>,
    pub outputs: Vec<Address>,
}

/// The sizes of what the caller of a routine hands to it.
pub(super) struct Buffers {
    /// Of a step model. They follow the other inputs and the other outputs of its program.
    pub states: Option<StateLayout>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
}

/// Where each state lies in the block that holds them all.
pub(super) struct StateLayout {
    offsets: Vec<usize>,
    bytes: usize,
}

/// The static RAM that the last `count` inputs of `graph` take as states.
pub(crate) fn state_bytes(graph: &Graph, count: usize) -> usize {
    StateLayout::of(graph, count).bytes
}

impl StateLayout {
    fn of(graph: &Graph, count: usize) -> Self {
        let mut offsets = Vec::new();
        let mut end = 0usize;
        for state in &graph.inputs()[graph.inputs().len() - count..] {
            let fact = graph[state].fact();
            let offset = end.next_multiple_of(fact.dtype().bytes_for(1).max(1));
            offsets.push(offset);
            end = offset + fact.bytes().unwrap_or(0);
        }
        // The size is rounded up because the static arena follows the states, and must be aligned.
        Self { offsets, bytes: end.next_multiple_of(ARENA_ALIGNMENT) }
    }
}

impl Buffers {
    /// For the inputs and outputs of `graph`, which is a step model if it has a number of `states`.
    pub fn of(graph: &Graph, states: Option<usize>) -> Self {
        let sizes = |ports: &[ValueId]| {
            let passed = &ports[..ports.len() - states.unwrap_or(0)];
            passed.iter().map(|port| graph[port].fact().bytes().unwrap_or(0)).collect()
        };
        Self {
            states: states.map(|count| StateLayout::of(graph, count)),
            inputs: sizes(graph.inputs()),
            outputs: sizes(graph.outputs()),
        }
    }

    /// A routine with no entries yet, and the addresses that `program` has in it.
    pub fn lay_out(&self, program: &Program) -> Result<(Routine, Frame), Refusal> {
        let mut routine = Routine { arena_bytes: arena_bytes(program), ..Routine::default() };
        let mut end = routine.arena_bytes;
        let mut add = |bytes: usize| {
            let start = Address(end);
            routine.buffers.push((start, bytes));
            end = end.saturating_add(bytes);
            start
        };
        let mut states = Vec::new();
        if let Some(layout) = &self.states {
            let start = add(layout.bytes);
            states.extend(layout.offsets.iter().map(|offset| Address(start.0 + offset)));
        }
        let mut inputs: Vec<_> = self.inputs.iter().copied().map(&mut add).collect();
        let mut outputs: Vec<_> = self.outputs.iter().copied().map(&mut add).collect();
        inputs.extend(&states);
        outputs.extend(&states);
        if end >= FIRST_CONSTANT {
            return Err(Refusal::TooLarge);
        }
        Ok((routine, Frame { arena: Address(0), inputs, outputs }))
    }
}
