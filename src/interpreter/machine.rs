//! The memory of a program, and the loop over its steps.

use std::collections::HashMap;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use bytes::Bytes;

use super::buffer::{Buffer, aligned};
use super::error::{Fault, RunError};
use super::packed::{Packed, pack_all};
use super::{arithmetic, fallback, lanes, messages, movement, trees};
use crate::graph::NodeId;
use crate::lower::program::{Operand, Place, Program, Step};
use crate::lower::step::{Fallback, Kind};
use crate::memory::shortfall;
use crate::reference::EvalError;
use crate::tensor::{Fact, Tensor};

/// The most inputs that a step with a kernel has.
const MOST_INPUTS: usize = 6;

pub(super) struct Machine {
    program: Program,
    outputs: Vec<Fact>,
    packed: Vec<Option<Arc<Packed>>>,
    /// Aligned, unless only packed convolutions read them.
    constants: Vec<Bytes>,
    /// The last step that reads each tensor on the heap; outputs have none.
    last_reads: HashMap<Place, usize>,
    arena: Buffer,
    scratch: Buffer,
    /// The bytes of the arena, the outputs and the packed weights.
    needed: usize,
}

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

impl Machine {
    pub fn new(program: Program, outputs: Vec<Fact>) -> Result<Self, RunError> {
        let sizes =
            outputs.iter().filter_map(Fact::bytes).chain(program.constants.iter().map(|c| c.bytes().len()));
        let needed = sizes.fold(program.arena_bytes, usize::saturating_add);
        let refused = || RunError::TooLarge { needed, available: None };
        if let available @ Some(_) = shortfall(needed) {
            return Err(RunError::TooLarge { needed, available });
        }
        let arena = Buffer::zeroed(program.arena_bytes).ok_or_else(refused)?;
        let packed = pack_all(&program);
        let (mut constants, mut last_reads, mut scratch) =
            (vec![None; program.constants.len()], HashMap::new(), 0);
        for (time, (step, packed)) in program.steps.iter().zip(&packed).enumerate() {
            scratch = scratch
                .max(packed.as_ref().map_or_else(|| scratch_len(&step.kind), |p| p.scratch_len(&step.kind)));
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
        program.outputs.iter().for_each(|output| _ = last_reads.remove(output));
        let constants = constants.into_iter().zip(&program.constants);
        let constants =
            constants.map(|(aligned, tensor)| aligned.unwrap_or_else(|| tensor.bytes().clone())).collect();
        let scratch = Buffer::zeroed(scratch * size_of::<f32>()).ok_or_else(refused)?;
        Ok(Self { program, outputs, packed, constants, last_reads, arena, scratch, needed })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The outputs, or the node that failed. Calls `tick` before the first step and after each.
    pub fn run(
        &mut self,
        inputs: &[Tensor],
        observe: &mut dyn FnMut(&str, Tensor),
        tick: &mut dyn FnMut(),
    ) -> Result<Vec<Tensor>, (Option<NodeId>, Fault)> {
        let refused = || (None, RunError::TooLarge { needed: self.needed, available: None }.into());
        let outputs = self.outputs.iter().map(|fact| Buffer::zeroed(fact.bytes().unwrap_or(0)));
        let mut outputs = outputs.collect::<Option<Vec<_>>>().ok_or_else(refused)?;
        let mut memory = Memory {
            program: &self.program,
            constants: &self.constants,
            tensors: inputs,
            inputs: inputs.iter().map(aligned).collect::<Option<_>>().ok_or_else(refused)?,
            writable: [&mut self.arena].into_iter().chain(&mut outputs).map(Buffer::as_mut).collect(),
            heap: HashMap::new(),
        };
        let scratch = cast_slice_mut(self.scratch.as_mut());
        tick();
        for (time, (step, packed)) in self.program.steps.iter().zip(&self.packed).enumerate() {
            let outcome = match &step.kind {
                Kind::Reference(node) => memory.evaluate(step, node),
                Kind::Observe(name, shape) => {
                    memory.tensor(&step.inputs[0], shape).map(|tensor| observe(name, tensor))
                }
                _ => memory
                    .with_operands(step, |operands| run_kernel(step, packed.as_deref(), operands, scratch)),
            };
            outcome.map_err(|fault| (step.node, fault))?;
            if !memory.heap.is_empty() {
                let is_dead = |input: &&Operand| self.last_reads.get(&input.place) == Some(&time);
                step.inputs.iter().filter(is_dead).for_each(|input| drop(memory.heap.remove(&input.place)));
            }
            tick();
        }
        let heap = memory.heap;
        let result = |((buffer, fact), place): ((Buffer, &Fact), &Place)| match heap.get(place) {
            Some(tensor) => Ok(tensor.clone()),
            None => Tensor::from_bytes(
                fact.dtype,
                fact.fixed_shape().unwrap_or_default(),
                Bytes::from_owner(buffer),
            ),
        };
        let results = outputs.into_iter().zip(&self.outputs).zip(&self.program.outputs).map(result);
        results.collect::<Result<_, _>>().map_err(|error| (None, error.into()))
    }
}

/// The floats of scratch that a step without packed weights needs.
fn scratch_len(kind: &Kind) -> usize {
    match kind {
        Kind::MatMul(product) => arithmetic::matrix_kernel(product).scratch_len(),
        Kind::Normalize(normalization) => lanes::normalize_scratch_len(normalization),
        _ => 0,
    }
}

fn run_kernel(
    step: &Step,
    packed: Option<&Packed>,
    operands: Operands,
    scratch: &mut [f32],
) -> Result<(), Fault> {
    let dtypes = [step.inputs[0].dtype, step.outputs[0].dtype];
    let width = dtypes[1].bytes_for(1);
    match (&step.kind, packed) {
        (kind, Some(packed)) => packed.run(kind, operands, scratch),
        (kind @ (Kind::Conv(_) | Kind::QuantizedConv(..)), None) => {
            // The graph computes these weights.
            if let Some(packed) = Packed::new(kind, operands.input(1), operands.input(2)) {
                packed.run(kind, operands, &mut vec![0.0; packed.scratch_len(kind)]);
            }
        }
        (Kind::Copy(walk), _) => movement::copy(walk, width, operands),
        (Kind::Convert(walk, conversion), _) => movement::convert(walk, *conversion, dtypes, operands),
        (Kind::Where(plan), _) => movement::choose(plan, width, operands),
        (Kind::Resample(resampling), _) => movement::resample(resampling, width, operands),
        (Kind::Gather(lanes), _) => movement::gather(lanes, width, step.inputs[1].dtype, operands)?,
        (Kind::MatMul(product), _) => arithmetic::multiply(product, operands, scratch),
        (Kind::Pool(pooling, geometry, bytes), _) => arithmetic::pool(*pooling, geometry, *bytes, operands),
        (Kind::Activation(activation), _) => arithmetic::activate(activation, operands),
        (Kind::Unary(op), _) => arithmetic::unary(*op, operands),
        (Kind::Binary(op, plan, bytes), _) => arithmetic::binary(*op, plan, *bytes, operands),
        (Kind::Reduce(kind, lanes, bytes), _) => lanes::reduce(*kind, lanes, *bytes, operands),
        (Kind::ArgReduce { lanes, largest }, _) => lanes::arg_reduce(lanes, *largest, operands),
        (Kind::Softmax { lanes, log }, _) => lanes::softmax(lanes, *log, operands),
        (Kind::Normalize(normalization), _) => lanes::normalize(normalization, operands, scratch),
        (Kind::Trees(stage, layout), _) => trees::run(*stage, layout, dtypes[1], operands),
        (Kind::Messages(passing), _) => messages::pass(passing, step, operands)?,
        (Kind::Reference(_) | Kind::Observe(..), _) => unreachable!("these steps have no kernel"),
    }
    Ok(())
}

/// All places during one run.
struct Memory<'a> {
    program: &'a Program,
    constants: &'a [Bytes],
    /// The inputs as they were given, and their aligned bytes.
    tensors: &'a [Tensor],
    inputs: Vec<Bytes>,
    /// The arena, then the outputs.
    writable: Vec<&'a mut [u8]>,
    heap: HashMap<Place, Tensor>,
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

    fn with_operands<T>(&mut self, step: &Step, kernel: impl FnOnce(Operands) -> T) -> T {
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

    fn tensor(&self, operand: &Operand, shape: &[usize]) -> Result<Tensor, Fault> {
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

    fn evaluate(&mut self, step: &Step, node: &Fallback) -> Result<(), Fault> {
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
