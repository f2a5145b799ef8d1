//! Composite operators that compare or move by position.

use super::{Builder, Term};
use crate::ops::{Binary, Inferred, Op, ScatterReduction, axis_index, ensure};
use crate::tensor::{DType, Dim, Tensor};

pub(super) fn eye(node: &Builder, diagonal: i64) -> Inferred<Term<'_>> {
    let [rows, columns] = node.input(0).dims()?;
    let distance = node.positions(&columns) - node.positions(&rows).unsqueeze(&[1]);
    Ok(distance.binary(Binary::Equal, node.ints(&[diagonal])))
}

pub(super) fn one_hot(node: &Builder, axis: i64) -> Inferred<Term<'_>> {
    let operands = node.operands();
    operands.expect_count(1, &[&1.into()], "depth")?;
    operands.expect_count(2, &[&2.into()], "pair of values")?;
    let depth = match operands.fact(1)?.constant().and_then(Tensor::to_scalar) {
        Some(depth) => Dim::Fixed(depth as usize),
        None => operands.dims(1).map_or(Dim::Unknown, |sizes| Dim::product(&sizes)),
    };
    let indices = node.input(0).cast(DType::I64);
    let rank = indices.rank()? + 1;
    let axis = axis_index(axis, rank)?;
    let from_start =
        indices.binary(Binary::Less, indices.number(0)).select(indices + node.size(&depth), indices);
    let is_hot =
        from_start.unsqueeze(&[axis as i64]).binary(Binary::Equal, node.positions(&depth).along(axis, rank));
    let [off, on] = [0, 1].map(|place| node.input(2).gather(0, node.size(&place.into())));
    Ok(is_hot.select(on, off))
}

/// Reverses the start of each sequence, up to its length.
pub(super) fn reverse_sequences(node: &Builder, batch_axis: usize, time_axis: usize) -> Inferred<Term<'_>> {
    let shape = node.operands().image(0, 0)?.to_vec();
    ensure!(matches!((batch_axis, time_axis), (0, 1) | (1, 0)), "its batch and time must be axes 0 and 1");
    node.operands().expect_count(1, &[&shape[batch_axis]], "list of lengths")?;
    let times = node.positions(&shape[time_axis]).along(time_axis, shape.len());
    let lengths = node.input(1).along(batch_axis, shape.len());
    let sources = times.binary(Binary::Less, lengths).select(lengths - 1.0 - times, times);
    Ok(node.input(0).apply(Op::GatherElements { axis: time_axis as i64 }, &[sources.expand(&shape)]))
}

/// Writes an update into a cache along `axis`, from a position of its own for each item of the batch.
pub(super) fn update_cache(node: &Builder, axis: i64, is_circular: bool) -> Inferred<Term<'_>> {
    let cache = node.input(0);
    let update = node.input(1);
    let shape = update.shape()?;
    ensure!(
        cache.rank()? == shape.len(),
        "its cache has {} axes and its update {}",
        cache.rank()?,
        shape.len()
    );
    let axis = axis_index(axis, shape.len())?;
    let starts = node.optional(2).map(|starts| starts.along(0, shape.len()));
    let mut places = node.positions(&shape[axis]).along(axis, shape.len()).plus(starts);
    if is_circular {
        places = places.binary(Binary::Mod { fmod: false }, node.size(&cache.shape()?[axis]));
    }
    Ok(scatter(cache, axis as i64, places.expand(&shape), update))
}

pub(super) fn scatter<'a>(data: Term<'a>, axis: i64, indices: Term<'a>, updates: Term<'a>) -> Term<'a> {
    data.apply(Op::ScatterElements { axis, reduction: ScatterReduction::None }, &[indices, updates])
}
