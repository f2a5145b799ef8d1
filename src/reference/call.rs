//! One evaluation of an operator: its validated inputs, and the types and shapes of its results.

use super::{EvalError, Evaluated};
use crate::ops::{Halt, Op, Operands, axis_index};
use crate::system::shortfall;
use crate::tensor::{DType, Fact, Tensor};

pub(super) struct Call<'a> {
    pub inputs: &'a [Option<&'a Tensor>],
    pub operands: Operands<'a>,
    pub results: Vec<(DType, Vec<usize>)>,
}

impl<'a> Call<'a> {
    pub fn new(inputs: &'a [Option<&'a Tensor>], operands: Operands<'a>, facts: &[Fact]) -> Evaluated<Self> {
        let result = |fact: &Fact| Ok((fact.dtype, fact.fixed_shape().ok_or(Halt::Undetermined)?));
        Ok(Self { inputs, operands, results: facts.iter().map(result).collect::<Evaluated<_>>()? })
    }

    pub fn optional(&self, port: usize) -> Option<&'a Tensor> {
        self.inputs.get(port).copied().flatten()
    }

    pub fn input(&self, port: usize) -> Evaluated<&'a Tensor> {
        required(self.inputs, port)
    }

    /// Resolves an axis of the first input.
    pub fn axis(&self, axis: i64) -> Evaluated<usize> {
        Ok(axis_index(axis, self.input(0)?.shape().len())?)
    }

    /// The first result's element type.
    pub fn dtype(&self) -> DType {
        self.results[0].0
    }

    /// The first result's shape.
    pub fn shape(&self) -> &[usize] {
        &self.results[0].1
    }

    /// The number of elements in the first result.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    pub fn result_from_bytes(&self, bytes: Vec<u8>) -> Evaluated {
        Ok(Tensor::from_bytes(self.dtype(), self.shape().to_vec(), bytes.into())?)
    }

    /// Tiny operands can ask for a vast result, and running out of memory would end the process.
    pub fn ensure_room(&self, op: &Op) -> Evaluated<()> {
        let needed = self.len() * (self.dtype().bytes_for(1) + working_bytes(op))
            + self.shape().iter().sum::<usize>() * bytes_per_position(op);
        match shortfall(needed) {
            Some(available) => Err(EvalError::TooLarge { needed, available }),
            None => Ok(()),
        }
    }

    /// The results, if all are empty; so no operator with one result has to think of that case.
    pub fn empty_results(&self) -> Option<Evaluated<Vec<Tensor>>> {
        let empty = |(dtype, shape): &(DType, Vec<usize>)| match dtype {
            DType::String => Ok(Tensor::from_strings(shape.clone(), Vec::new())?),
            _ => Ok(Tensor::from_bytes(*dtype, shape.clone(), Vec::new().into())?),
        };
        let are_empty = self.results.iter().all(|(_, shape)| shape.contains(&0));
        if !are_empty {
            return None;
        }
        Some(self.results.iter().map(empty).collect())
    }
}

pub(super) fn required<'a>(inputs: &[Option<&'a Tensor>], port: usize) -> Evaluated<&'a Tensor> {
    inputs.get(port).copied().flatten().ok_or_else(|| EvalError::Invalid(format!("input {port} is missing")))
}

/// The bytes that `op` needs beside each element of its result, which it computes all at once in a wider type.
fn working_bytes(op: &Op) -> usize {
    match op {
        Op::MaxPool(_) => 24,
        Op::Range | Op::Resize(_) | Op::AveragePool(_) => 16,
        Op::DFT(_) => 48,
        Op::Conv(_) | Op::ConvTranspose(_) | Op::DeformConv(_) | Op::STFT(_) | Op::MelWeightMatrix(_) => 8,
        Op::GridSample(_) | Op::RoiAlign(_) | Op::MaxRoiPool(_) | Op::Random(_) | Op::TfIdfVectorizer(_) => 8,
        _ => 0,
    }
}

/// The bytes that `op` needs for each position along each axis of its result, to note where that position reads.
fn bytes_per_position(op: &Op) -> usize {
    match op {
        Op::Resize(_) => 128,
        Op::Pad { .. } => 16,
        _ => 0,
    }
}
