//! One evaluation of an operator: its validated inputs, and the types and shapes of its results.

use super::{EvalError, Evaluated};
use crate::ops::{Halt, Operands, axis_index};
use crate::tensor::{DType, Fact, Tensor};

pub(super) struct Call<'a> {
    pub inputs: &'a [Option<&'a Tensor>],
    pub operands: Operands<'a>,
    pub results: Vec<(DType, Vec<usize>)>,
}

impl<'a> Call<'a> {
    pub fn new(inputs: &'a [Option<&'a Tensor>], operands: Operands<'a>, facts: &[Fact]) -> Evaluated<Self> {
        let result = |fact: &Fact| {
            ensure_room(fact)?;
            Ok((fact.dtype, fact.fixed_shape().ok_or(Halt::Undetermined)?))
        };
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

    /// The results, if all are empty; so no operator with one result has to think of that case.
    pub fn empty_results(&self) -> Option<Evaluated<Vec<Tensor>>> {
        let empty = |(dtype, shape): &(DType, Vec<usize>)| match dtype {
            DType::String => Ok(Tensor::from_strings(shape.clone(), Vec::new())?),
            _ => Ok(Tensor::from_bytes(*dtype, shape.clone(), Vec::new().into())?),
        };
        let are_empty = self.results.iter().all(|(_, shape)| shape.contains(&0));
        are_empty.then(|| self.results.iter().map(empty).collect())
    }
}

pub(super) fn required<'a>(inputs: &[Option<&'a Tensor>], port: usize) -> Evaluated<&'a Tensor> {
    inputs.get(port).copied().flatten().ok_or_else(|| EvalError::Invalid(format!("input {port} is missing")))
}

/// A failed allocation aborts the process, so a large one is first tried in a way that can fail.
fn ensure_room(result: &Fact) -> Evaluated<()> {
    let bytes = result.bytes().unwrap_or(0);
    let mut trial = Vec::<u8>::new();
    if bytes > 1 << 28 && std::hint::black_box(&mut trial).try_reserve_exact(bytes).is_err() {
        return Err(EvalError::Invalid(format!("its result, {result}, does not fit in memory")));
    }
    Ok(())
}
