//! Operators that read or write at indices.

use super::copy::{Walk, copy};
use super::number::{Number, load, store, widened};
use super::{Call, EvalError, Evaluated};
use crate::ops::ScatterReduction;
use crate::tensor::{Tensor, strides};

/// Resolves an index that may count from the end.
#[inline]
pub(crate) fn position(index: i64, size: usize) -> Evaluated<usize> {
    let position = usize::try_from(if index < 0 { index + size as i64 } else { index }).ok();
    position
        .filter(|&position| position < size)
        .ok_or_else(|| EvalError::Invalid(format!("index {index} is out of range for an axis of {size}")))
}

pub(super) fn gather(call: &Call, axis: i64) -> Evaluated {
    let data = call.input(0)?;
    let axis = call.axis(axis)?;
    let positions = call.operands.ints(1)?.into_iter().map(|index| position(index, data.shape()[axis]));
    let positions = positions.collect::<Evaluated<Vec<_>>>()?;
    let mut walks = Walk::whole(data.shape());
    walks[axis] = Walk::listed(data.shape(), axis, positions.into_iter().map(Some));
    copy(data, &walks, None, call.shape())
}

/// The runs of elements in the data, the first input, that the indices point at.
pub(super) struct Targets {
    offsets: Vec<usize>,
    run: usize,
}

impl Targets {
    /// For GatherElements and ScatterElements, where an index replaces its own position along `axis`.
    pub fn of_elements(call: &Call, axis: i64) -> Evaluated<Self> {
        let data = call.input(0)?.shape();
        let own = call.input(1)?.shape();
        let axis = call.axis(axis)?;
        let steps = strides(data);
        let offset = |(mut place, index): (usize, i64)| {
            let mut offset = position(index, data[axis])? * steps[axis];
            for k in (0..own.len()).rev() {
                offset += if k == axis { 0 } else { place % own[k] * steps[k] };
                place /= own[k];
            }
            Ok(offset)
        };
        let offsets = call.operands.ints(1)?.into_iter().enumerate().map(offset).collect::<Evaluated<_>>()?;
        Ok(Self { offsets, run: 1 })
    }

    /// For GatherND and ScatterND, where the last axis of the indices holds one position per axis.
    pub fn of_tuples(call: &Call, batch_axes: usize) -> Evaluated<Self> {
        let data = &call.input(0)?.shape()[batch_axes..];
        let indices = call.operands.ints(1)?;
        let Some((&depth, outer)) = call.input(1)?.shape().split_last() else {
            unreachable!("inference demands an axis")
        };
        let per_batch = outer[batch_axes..].iter().product::<usize>();
        let run = data[depth..].iter().product();
        let offset = |tuple: usize| {
            let mut axes = indices[tuple * depth..][..depth].iter().zip(data);
            let step = |outer, (&index, &size)| Ok::<_, EvalError>(outer * size + position(index, size)?);
            Ok(axes.try_fold(tuple / per_batch, step)? * run)
        };
        Ok(Self { offsets: (0..outer.iter().product()).map(offset).collect::<Evaluated<_>>()?, run })
    }

    pub fn gather(self, call: &Call) -> Evaluated {
        let walks = [Walk::Listed(self.offsets.into_iter().map(Some).collect()), Walk::steps(1, self.run)];
        copy(call.input(0)?, &walks, None, call.shape())
    }

    pub fn scatter(&self, call: &Call, reduction: ScatterReduction) -> Evaluated {
        widened!(call.dtype(), scatter(self, call, reduction))
    }
}

fn scatter<T: Number>(targets: &Targets, call: &Call, reduction: ScatterReduction) -> Evaluated {
    let combine: fn(T, T) -> T = match reduction {
        ScatterReduction::None => |_, update| update,
        ScatterReduction::Add | ScatterReduction::Mean => T::plus,
        ScatterReduction::Mul => T::times,
        ScatterReduction::Max => T::larger,
        ScatterReduction::Min => T::smaller,
    };
    let mut data = load::<T>(call.input(0)?);
    let updates = load::<T>(call.input(2)?);
    for (&offset, updates) in targets.offsets.iter().zip(updates.chunks_exact(targets.run)) {
        for (element, &update) in data[offset..].iter_mut().zip(updates) {
            *element = combine(*element, update);
        }
    }
    if reduction == ScatterReduction::Mean {
        let mut offsets = targets.offsets.clone();
        offsets.sort_unstable();
        for same in offsets.chunk_by(usize::eq) {
            let count = T::of(same.len() + 1);
            for sum in data[same[0]..][..targets.run].iter_mut() {
                *sum = sum.over_floored(count);
            }
        }
    }
    store(call.dtype(), call.shape(), &data)
}

pub(super) fn non_zero(data: &Tensor) -> Evaluated {
    let values = load::<f64>(data);
    let places: Vec<_> = (0..values.len()).filter(|&place| values[place] != 0.0).collect();
    let along =
        |(stride, &size): (usize, &usize)| places.iter().map(move |place| (place / stride % size) as i64);
    let positions = strides(data.shape()).into_iter().zip(data.shape()).flat_map(along).collect();
    Ok(Tensor::new::<i64>([data.shape().len(), places.len()], positions)?)
}
