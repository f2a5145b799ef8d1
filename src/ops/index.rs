//! Operators that read or write at indices.

use super::operands::same_size;
use super::{Halt, Inferred, Operands, UnknownName, axis_index, ensure};
use crate::tensor::{DType, Dim};

/// How a scatter combines an update with the element that it lands on.
///
/// ```
/// use aidge_rs::ops::{Op, ScatterReduction};
/// let sum_messages = Op::ScatterElements { axis: 0, reduction: ScatterReduction::Add };
/// assert_eq!(sum_messages.name(), "ScatterElements");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = UnknownName, parse_err_fn = UnknownName::new)]
#[non_exhaustive]
pub enum ScatterReduction {
    /// The update replaces it.
    #[default]
    None,
    /// Their sum.
    Add,
    /// Their product.
    Mul,
    /// The larger.
    Max,
    /// The smaller.
    Min,
    /// The mean of the element and all updates that land on it.
    Mean,
}

/// The shapes of the data and the indices.
fn indexed<'a>(inputs: &Operands<'a>) -> Inferred<(&'a [Dim], &'a [Dim])> {
    let dtype = inputs.dtype(1)?;
    ensure!(dtype.is_integer() || dtype == DType::Unknown, "its indices are {dtype}, not integers");
    Ok((inputs.shape(0)?, inputs.shape(1)?))
}

pub(super) fn gather(inputs: &Operands, axis: i64) -> Inferred<Vec<Dim>> {
    let (data, indices) = indexed(inputs)?;
    let axis = axis_index(axis, data.len())?;
    Ok([&data[..axis], indices, &data[axis + 1..]].concat())
}

/// The shape of the indices of GatherElements or ScatterElements.
pub(super) fn elements(inputs: &Operands, axis: i64) -> Inferred<Vec<Dim>> {
    let (data, indices) = indexed(inputs)?;
    ensure!(
        data.len() == indices.len(),
        "the data has {} axes and the indices {}",
        data.len(),
        indices.len()
    );
    let axis = axis_index(axis, data.len())?;
    let overhangs = |k: usize| data[k].fixed().is_some_and(|size| indices[k].fixed() > Some(size));
    ensure!(!(0..data.len()).any(|k| k != axis && overhangs(k)), "its indices are larger than its data");
    Ok(indices.to_vec())
}

pub(super) fn gather_nd(inputs: &Operands, batch: usize) -> Inferred<Vec<Dim>> {
    let (data, indices) = indexed(inputs)?;
    ensure!(batch < indices.len().min(data.len()), "its inputs have too few axes for {batch} batch axes");
    let (tuples, depth) = indices.split_at(indices.len() - 1);
    let depth = depth[0].fixed().ok_or(Halt::Undetermined)?;
    ensure!(batch + depth <= data.len(), "it indexes {depth} axes of {}", data.len() - batch);
    for (a, b) in data.iter().zip(tuples).take(batch) {
        same_size(a, b, "the batch sizes")?;
    }
    Ok([tuples, &data[batch + depth..]].concat())
}

pub(super) fn scatter_elements(inputs: &Operands, axis: i64) -> Inferred<Vec<Dim>> {
    scattered(inputs, elements(inputs, axis))
}

pub(super) fn scatter_nd(inputs: &Operands) -> Inferred<Vec<Dim>> {
    scattered(inputs, gather_nd(inputs, 0))
}

/// The data's shape, once the updates are seen to have the shape that a gather would give.
fn scattered(inputs: &Operands, gathered: Inferred<Vec<Dim>>) -> Inferred<Vec<Dim>> {
    match (gathered, inputs.fact(2)?.shape()) {
        (Ok(expected), Some(updates)) => {
            ensure!(expected.len() == updates.len(), "its updates need {} axes", expected.len());
            for (a, b) in expected.iter().zip(updates) {
                same_size(a, b, "the sizes of its indices and updates")?;
            }
        }
        (Err(invalid @ Halt::Invalid(_)), _) => return Err(invalid),
        _ => {}
    }
    Ok(inputs.shape(0)?.to_vec())
}
