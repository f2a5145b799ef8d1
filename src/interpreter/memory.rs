//! The memory of a program during one run, and a step's share of it.

use std::collections::HashMap;

use bytemuck::{Pod, cast_slice};
use bytes::Bytes;

use super::error::Fault;
use super::fallback;
use crate::lower::program::{Operand, Place, Program, Step};
use crate::lower::step::Fallback;
use crate::reference::EvalError;
use crate::tensor::Tensor;

/// The most inputs that a step with a kernel has.
const MOST_INPUTS: usize = 6;

/// The memory of one step with a kernel.
pub(super) struct Operands<'a> {
    /// `None` for an input that is the very memory of the output.
    pub inputs: [Option<&'a [u8]>; MOST_INPUTS],
    pub output: &'a mut [u8],
}

impl<'a> Operands<'a> {
    /// An input of a step that does not run in place.
    pub fn input<T: Pod>(&self, index: usize) -> &'a [T] {
        self.inputs[index].filter(|bytes| !bytes.is_empty()).map_or(&[], cast_slice)
    }
}

/// All places during one run.
pub(super) struct Memory<'a> {
    pub program: &'a Program,
    pub constants: &'a [Bytes],
    /// The inputs as they were given, and their aligned bytes.
    pub tensors: &'a [Tensor],
    pub inputs: Vec<Bytes>,
    /// The arena, then the outputs.
    pub writable: Vec<&'a mut [u8]>,
    pub heap: HashMap<Place, Tensor>,
}

/// The index of `place` in [`Memory::writable`].
fn slot(place: Place) -> Option<usize> {
    match place {
        Place::Arena(_) => Some(0),
        Place::Output(index) => Some(1 + index),
        _ => None,
    }
}

impl Memory<'_> {
    fn bytes(&self, operand: &Operand) -> &[u8] {
        let place: &[u8] = match operand.place {
            Place::Input(index) => &self.inputs[index],
            Place::Constant(index) => &self.constants[index],
            place => slot(place).map_or(&[], |slot| self.writable[slot]),
        };
        &place[self.program.offset(operand)..][..operand.bytes()]
    }

    pub fn with_operands<T>(&mut self, step: &Step, kernel: impl FnOnce(Operands) -> T) -> T {
        let (result, start) = (&step.outputs[0], self.program.offset(&step.outputs[0]));
        let written = slot(result.place).expect("kernels write to the arena or an output");
        let whole = std::mem::take(&mut self.writable[written]);
        let (before, rest) = whole.split_at_mut(start);
        let (output, after) = rest.split_at_mut(result.bytes());
        let mut inputs = [None; MOST_INPUTS];
        for (bytes, input) in inputs.iter_mut().zip(&step.inputs) {
            *bytes = match self.program.offset(input) {
                _ if slot(input.place) != Some(written) => Some(self.bytes(input)),
                at if at < start => Some(&before[at..][..input.bytes()]),
                at if at > start => Some(&after[at - start - output.len()..][..input.bytes()]),
                _ => None,
            };
        }
        let outcome = kernel(Operands { inputs, output });
        self.writable[written] = whole;
        outcome
    }

    pub fn tensor(&self, operand: &Operand, shape: &[usize]) -> Result<Tensor, Fault> {
        let whole = match operand.place {
            Place::Heap(_) => return Ok(self.heap[&operand.place].clone()),
            Place::Input(index) => Some(&self.tensors[index]),
            Place::Constant(index) => Some(&self.program.constants[index]),
            _ => None,
        };
        Ok(match whole.filter(|whole| whole.len() == operand.len) {
            Some(whole) => whole.reshaped(shape.to_vec())?,
            None => Tensor::from_bytes(
                operand.dtype,
                shape.to_vec(),
                Bytes::copy_from_slice(self.bytes(operand)),
            )?,
        })
    }

    pub fn evaluate(&mut self, step: &Step, node: &Fallback) -> Result<(), Fault> {
        let mut operands = step.inputs.iter();
        let tensor = |shape: &Option<Vec<usize>>| {
            shape.as_ref().and_then(|shape| Some(self.tensor(operands.next()?, shape))).transpose()
        };
        let results =
            fallback::evaluate(node, &node.inputs.iter().map(tensor).collect::<Result<Vec<_>, _>>()?)?;
        let results: Vec<_> =
            results.into_iter().zip(&node.outputs).filter(|(_, is_used)| **is_used).collect();
        if results.len() != step.outputs.len() {
            return Err(EvalError::Invalid("it gives too few results".into()).into());
        }
        for ((tensor, _), operand) in results.into_iter().zip(&step.outputs) {
            match slot(operand.place) {
                None => drop(self.heap.insert(operand.place, tensor)),
                Some(slot) if (tensor.dtype(), tensor.len()) == (operand.dtype, operand.len) => {
                    let start = self.program.offset(operand);
                    self.writable[slot][start..][..operand.bytes()].copy_from_slice(tensor.bytes());
                }
                Some(_) => {
                    return Err(EvalError::Invalid(format!("its result is an unexpected {tensor:?}")).into());
                }
            }
        }
        Ok(())
    }
}
