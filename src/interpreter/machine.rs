//! A program with all that it needs to run, and the loop over its steps.

use std::collections::HashMap;
use std::iter;
use std::sync::Arc;

use bytes::Bytes;

use super::buffer::{Buffer, aligned};
use super::dispatch;
use super::error::{Fault, RunError};
use super::memory::Memory;
use super::output::Output;
use super::packed::Packed;
use super::packings::Packings;
use crate::graph::NodeId;
use crate::lower::program::{Place, Program};
use crate::lower::step::Kind;
use crate::progress::Cancelled;
use crate::system::shortfall;
use crate::tensor::{Fact, Tensor};

pub(super) type Tick<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<(), Cancelled>;

pub(super) struct Machine {
    program: Program,
    outputs: Vec<Output>,
    packed: Vec<Option<Arc<Packed>>>,
    /// Aligned, unless only packed convolutions read them.
    constants: Vec<Bytes>,
    /// The last step that reads each tensor on the heap; outputs have none.
    last_reads: HashMap<Place, usize>,
    arena: Buffer,
    scratch: Buffer<f32>,
    /// The bytes of the arena, the outputs and the packed weights.
    needed: usize,
}

impl Machine {
    pub fn new(program: Program, outputs: Vec<Fact>, packings: &Packings) -> Result<Self, RunError> {
        let sizes =
            outputs.iter().filter_map(Fact::bytes).chain(program.constants.iter().map(|c| c.bytes().len()));
        let needed = sizes.fold(program.arena_bytes, usize::saturating_add);
        let refused = || RunError::TooLarge { needed, available: None };
        if let available @ Some(_) = shortfall(needed) {
            return Err(RunError::TooLarge { needed, available });
        }
        let arena = Buffer::try_zeroed(program.arena_bytes).ok_or_else(refused)?;
        let packed = packings.of_steps(&program);
        let mut constants = vec![None; program.constants.len()];
        let mut last_reads = HashMap::new();
        let mut scratch = 0;
        for (time, (step, packed)) in program.steps.iter().zip(&packed).enumerate() {
            scratch = scratch.max(dispatch::scratch_len(step, packed.as_deref()));
            for (port, input) in step.inputs.iter().enumerate() {
                match input.place {
                    Place::Constant(_) if packed.is_some() && matches!(port, 1 | 2) => {}
                    Place::Constant(index) if constants[index].is_none() => {
                        constants[index] = Some(aligned(&program.constants[index]).ok_or_else(refused)?);
                    }
                    Place::Heap(_) => _ = last_reads.insert(input.place, time),
                    _ => {}
                }
            }
        }
        for output in &program.outputs {
            last_reads.remove(output);
        }
        let constants = constants.into_iter().zip(&program.constants);
        let constants =
            constants.map(|(aligned, tensor)| aligned.unwrap_or_else(|| tensor.bytes().clone())).collect();
        let scratch = Buffer::try_zeroed(scratch).ok_or_else(refused)?;
        let outputs = outputs.into_iter().map(Output::new).collect();
        Ok(Self { program, outputs, packed, constants, last_reads, arena, scratch, needed })
    }

    /// Gives the memory of the last run back. The system provides it anew, page by page, when the next one uses it.
    pub fn release_memory(&mut self) {
        self.arena = Buffer::zeroed(self.arena.len());
        for output in &mut self.outputs {
            output.release();
        }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The outputs, or the node that failed. `tick` gets the arena before the first step and after each, and
    /// can stop the run.
    pub fn run(
        &mut self,
        inputs: &[Tensor],
        observe: &mut dyn FnMut(&str, Tensor),
        tick: Tick,
    ) -> Result<Vec<Tensor>, (Option<NodeId>, Fault)> {
        let refused = || (None, RunError::TooLarge { needed: self.needed, available: None }.into());
        let writable =
            iter::once(Some(&mut self.arena[..])).chain(self.outputs.iter_mut().map(Output::writable));
        let mut memory = Memory {
            program: &self.program,
            constants: &self.constants,
            tensors: inputs,
            inputs: inputs.iter().map(aligned).collect::<Option<_>>().ok_or_else(refused)?,
            writable: writable.collect::<Option<_>>().ok_or_else(refused)?,
            heap: HashMap::new(),
        };
        let scratch = &mut self.scratch;
        let stopped = |cancelled: Cancelled| (None, RunError::from(cancelled).into());
        tick(memory.writable[0]).map_err(stopped)?;
        for (time, (step, packed)) in self.program.steps.iter().zip(&self.packed).enumerate() {
            let outcome = match &step.kind {
                Kind::Reference(node) => memory.evaluate(step, node),
                Kind::Observe(name, shape) => {
                    memory.tensor(&step.inputs[0], shape).map(|tensor| observe(name, tensor))
                }
                _ => dispatch::run(step, packed.as_deref(), memory.operands(step), scratch),
            };
            outcome.map_err(|fault| (step.node, fault))?;
            if !memory.heap.is_empty() {
                for input in &step.inputs {
                    if self.last_reads.get(&input.place) == Some(&time) {
                        memory.heap.remove(&input.place);
                    }
                }
            }
            tick(memory.writable[0]).map_err(stopped)?;
        }
        let heap = memory.heap;
        let results = self.outputs.iter().zip(&self.program.outputs);
        let results = results
            .map(|(output, place)| heap.get(place).map_or_else(|| output.tensor(), |it| Ok(it.clone())));
        results.collect::<Result<_, _>>().map_err(|error| (None, error.into()))
    }
}
