//! Operators that make a tensor from a shape or a few numbers.

use super::copy::expanded;
use super::number::{Number, load, store};
use super::{Call, Evaluated};
use crate::ops::Op;
use crate::tensor::{Dim, Tensor};

pub(super) fn range<T: Number>(call: &Call) -> Evaluated {
    let start = load::<T>(call.input(0)?)[0];
    let delta = load::<T>(call.input(2)?)[0];
    let values: Vec<_> = (0..call.len()).map(|index| start.plus(delta.times(T::of(index)))).collect();
    store(call.dtype(), call.shape(), &values)
}

pub(super) fn shape(call: &Call, op: &Op) -> Evaluated {
    let sizes = op.measured_dims(&call.operands)?.iter().filter_map(Dim::fixed);
    Ok(Tensor::vector(sizes.map(|size| size as i64).collect::<Vec<_>>()))
}

/// Outside training nothing is dropped.
pub(super) fn dropout(call: &Call) -> Evaluated<Vec<Tensor>> {
    let mask = call.results[1..].iter().map(|(_, shape)| expanded(&Tensor::scalar(true), shape));
    [call.input(0).cloned()].into_iter().chain(mask).collect()
}
