//! Composite operators that keep their input's shape, and the windows of signal processing.

use super::{Builder, CosineWindow, Term};
use crate::ops::{ArgReduce, Binary, Inferred, Op, Reduction, Unary, axis_index, ensure};
use crate::tensor::{DType, Dim};

pub(super) fn aligned(node: &Builder, op: Binary, axis: i64) -> Inferred<Term<'_>> {
    let whole = node.input(0);
    let part = node.input(1);
    let spare = whole.rank()?.saturating_sub(part.rank()?);
    let leading = if spare == 0 { 0 } else { axis_index(axis, whole.rank()?)?.min(spare) };
    let trailing: Vec<_> = (1..=(spare - leading) as i64).map(|place| -place).collect();
    Ok(whole.binary(op, if trailing.is_empty() { part } else { part.unsqueeze(&trailing) }))
}

/// One for the first largest element along `axis`, and zero for the others.
pub(super) fn hardmax(node: &Builder, axis: i64, flatten: bool) -> Inferred<Term<'_>> {
    let mut scores = node.input(0);
    let shape = scores.shape()?;
    let mut axis = axis_index(axis, shape.len())?;
    if shape.contains(&Dim::Fixed(0)) {
        return Ok(scores);
    }
    if flatten {
        scores = scores.apply(Op::Flatten { axis: axis as i64 }, &[]);
        axis = 1;
    }
    let best = scores.apply(Op::ArgMax(ArgReduce { axis: axis as i64, ..ArgReduce::default() }), &[]);
    let positions = node.positions(&scores.shape()?[axis]).along(axis, scores.rank()?);
    Ok(best.binary(Binary::Equal, positions).reshape(&shape))
}

pub(super) fn standardize<'a>(x: Term<'a>, axes: &[i64], epsilon: f32) -> Term<'a> {
    let centred = x - x.reduce(Reduction::Mean, axes);
    let deviation = (centred * centred).reduce(Reduction::Mean, axes).unary(Unary::Sqrt);
    centred / (deviation + epsilon)
}

/// The sum of `weights[k] * cos(k * angle)`, where the angle goes once round the circle.
pub(super) fn cosine_window<'a>(
    node: &'a Builder,
    window: &CosineWindow,
    weights: &[f32],
) -> Inferred<Term<'a>> {
    let sizes = node.operands().dims(0)?;
    ensure!(sizes.len() == 1, "its size has {} elements, not one", sizes.len());
    let length = node.size(&sizes[0]).cast(DType::F64);
    let period = if window.is_periodic { length } else { length - 1.0 };
    let angles = node.positions(&sizes[0]).cast(DType::F64) * length.number(std::f64::consts::TAU) / period;
    let mut sum = angles.number(weights[0]);
    for (k, &weight) in weights.iter().enumerate().skip(1) {
        sum = sum + (angles * k as f32).unary(Unary::Cos) * weight;
    }
    Ok(sum)
}
