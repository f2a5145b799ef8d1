//! Reductions along axes.

use super::operands::axis_indices;
use super::{Inferred, Operands, axis_index, ensure};
use crate::tensor::Dim;

/// How a [`Reduce`] combines elements.
///
/// ```
/// use aidge_rs::ops::{Op, Reduce, Reduction};
/// assert_eq!(Op::from(Reduce::new(Reduction::Mean)).name(), "ReduceMean");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumIter)]
#[non_exhaustive]
#[expect(missing_docs, reason = "ONNX documents the operators")]
pub enum Reduction {
    #[strum(serialize = "ReduceL1")]
    L1,
    #[strum(serialize = "ReduceL2")]
    L2,
    #[strum(serialize = "ReduceLogSum")]
    LogSum,
    #[strum(serialize = "ReduceLogSumExp")]
    LogSumExp,
    #[strum(serialize = "ReduceMax")]
    Max,
    #[strum(serialize = "ReduceMean")]
    Mean,
    #[strum(serialize = "ReduceMin")]
    Min,
    #[strum(serialize = "ReduceProd")]
    Prod,
    #[strum(serialize = "ReduceSum")]
    Sum,
    #[strum(serialize = "ReduceSumSquare")]
    SumSquare,
}

/// A reduction of the first input along the axes that the second lists.
///
/// ```
/// use aidge_rs::ops::{Reduce, Reduction};
/// assert!(Reduce::new(Reduction::Sum).keep_dims);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Reduce {
    /// How elements combine.
    pub kind: Reduction,
    /// Whether reduced axes stay, with size one.
    pub keep_dims: bool,
    /// Whether listing no axes reduces none, rather than all.
    pub noop_with_empty_axes: bool,
}

/// The attributes of ArgMax and ArgMin.
///
/// ```
/// use aidge_rs::ops::{ArgReduce, Op};
/// let mut label = ArgReduce::default();
/// label.axis = 1;
/// assert_eq!(Op::ArgMax(label).name(), "ArgMax");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ArgReduce {
    /// The axis to search along.
    pub axis: i64,
    /// Whether that axis stays, with size one.
    pub keep_dims: bool,
    /// Whether the last of equal elements wins, rather than the first.
    pub select_last: bool,
}

impl Default for ArgReduce {
    fn default() -> Self {
        Self { axis: 0, keep_dims: true, select_last: false }
    }
}

impl Reduce {
    /// A reduction that keeps its axes.
    pub fn new(kind: Reduction) -> Self {
        Self { kind, keep_dims: true, noop_with_empty_axes: false }
    }

    /// The reduced axes, in ascending order.
    pub(crate) fn axes(&self, inputs: &Operands) -> Inferred<Vec<usize>> {
        let rank = inputs.shape(0)?.len();
        let listed = inputs.optional_ints(1)?.unwrap_or_default();
        if listed.is_empty() && !self.noop_with_empty_axes {
            return Ok((0..rank).collect());
        }
        let mut axes = axis_indices(&listed, rank)?;
        axes.sort_unstable();
        Ok(axes)
    }

    pub(super) fn shape(&self, inputs: &Operands) -> Inferred<Vec<Dim>> {
        Ok(reduced(inputs.shape(0)?, &self.axes(inputs)?, self.keep_dims))
    }
}

impl ArgReduce {
    pub(super) fn shape(&self, inputs: &Operands) -> Inferred<Vec<Dim>> {
        let shape = inputs.shape(0)?;
        let axis = axis_index(self.axis, shape.len())?;
        ensure!(shape[axis] != Dim::Fixed(0), "axis {axis} is empty");
        Ok(reduced(shape, &[axis], self.keep_dims))
    }
}

fn reduced(shape: &[Dim], axes: &[usize], keep_dims: bool) -> Vec<Dim> {
    let after = |(axis, dim): (usize, &Dim)| {
        if !axes.contains(&axis) {
            Some(dim.clone())
        } else if keep_dims {
            Some(Dim::Fixed(1))
        } else {
            None
        }
    };
    shape.iter().enumerate().filter_map(after).collect()
}

pub(super) fn cumulative(inputs: &Operands) -> Inferred<Vec<Dim>> {
    let shape = inputs.shape(0)?;
    inputs.expect_count(1, &[&1.into()], "axis")?;
    if inputs.fact(1)?.constant().is_some() {
        axis_indices(&inputs.ints(1)?, shape.len())?;
    }
    Ok(shape.to_vec())
}

pub(super) fn top_k(inputs: &Operands, axis: i64) -> Inferred<Vec<Dim>> {
    let mut shape = inputs.shape(0)?.to_vec();
    let axis = axis_index(axis, shape.len())?;
    inputs.expect_count(1, &[&1.into()], "k")?;
    let k = inputs.dims(1)?.remove(0);
    ensure!(
        k.fixed() <= shape[axis].fixed().or(k.fixed()),
        "k is {k}, but the axis has {} elements",
        shape[axis]
    );
    shape[axis] = k;
    Ok(shape)
}
