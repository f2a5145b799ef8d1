//! Operators that cut or join along axes.

use std::ops::Range;

use super::operands::{axis_indices, same_size};
use super::{Halt, Inferred, Operands, axis_index, ensure};
use crate::tensor::Dim;

/// A Slice along one axis, as the model states it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bounds {
    pub axis: usize,
    pub start: i64,
    pub end: i64,
    pub step: i64,
}

/// The `count` positions `start`, `start + step` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: usize,
    pub step: i64,
    pub count: usize,
}

impl Span {
    pub fn at(&self, index: usize) -> usize {
        (self.start as i64 + index as i64 * self.step) as usize
    }

    /// The positions, if they are adjacent and ascending.
    pub fn range(&self) -> Option<Range<usize>> {
        (self.step == 1).then_some(self.start..self.start + self.count)
    }
}

impl Bounds {
    /// The positions taken from an axis of `size`.
    pub fn span(&self, size: usize) -> Span {
        let size = size as i64;
        let resolve = |bound: i64, least: i64, most: i64| {
            (if bound < 0 { bound + size } else { bound }).min(most).max(least)
        };
        let (start, distance) = if self.step > 0 {
            let start = resolve(self.start, 0, size);
            (start, resolve(self.end, 0, size) - start)
        } else {
            let start = resolve(self.start, 0, size - 1);
            (start, (start - resolve(self.end, -1, size - 1)).min(size))
        };
        let count = (distance.max(0) as u64).div_ceil(self.step.unsigned_abs()) as usize;
        Span { start: start as usize, step: if count > 1 { self.step } else { 1 }, count }
    }

    /// Whether it takes all of an axis of any size.
    pub fn takes_all(&self) -> bool {
        self.start == 0 && self.step == 1 && self.end >= i32::MAX.into()
    }
}

/// The bounds of a Slice, for the axes that it names.
pub(crate) fn slice_bounds(inputs: &Operands) -> Inferred<Vec<Bounds>> {
    let axes = sliced_axes(inputs)?;
    let starts = inputs.ints(1)?;
    let ends = inputs.ints(2)?;
    let steps = inputs.optional_ints(4)?.unwrap_or_else(|| vec![1; axes.len()]);
    let agree = [&starts, &ends, &steps].iter().all(|list| list.len() == axes.len());
    ensure!(agree, "its starts, ends, axes and steps differ in length");
    ensure!(!steps.contains(&0), "a step is zero");
    Ok((0..axes.len())
        .map(|k| Bounds { axis: axes[k], start: starts[k], end: ends[k], step: steps[k] })
        .collect())
}

fn sliced_axes(inputs: &Operands) -> Inferred<Vec<usize>> {
    let axes = match inputs.optional_ints(3)? {
        Some(axes) => axes,
        None => (0..inputs.entries(1)?.len() as i64).collect(),
    };
    axis_indices(&axes, inputs.shape(0)?.len())
}

pub(super) fn slice(inputs: &Operands) -> Inferred<Vec<Dim>> {
    let mut shape = inputs.shape(0)?.to_vec();
    match slice_bounds(inputs) {
        Ok(bounds) => {
            for bounds in bounds {
                shape[bounds.axis] = match shape[bounds.axis].fixed() {
                    Some(size) => bounds.span(size).count.into(),
                    None if bounds.takes_all() => continue,
                    None => Dim::Unknown,
                };
            }
        }
        Err(Halt::Undetermined) => {
            let axes = sliced_axes(inputs).unwrap_or_else(|_| (0..shape.len()).collect());
            for axis in axes {
                shape[axis] = Dim::Unknown;
            }
        }
        Err(invalid) => return Err(invalid),
    }
    Ok(shape)
}

pub(super) fn concat(inputs: &Operands, axis: i64) -> Inferred<Vec<Dim>> {
    let mut shape = inputs.shape(0)?.to_vec();
    let axis = axis_index(axis, shape.len())?;
    for port in 1..inputs.count() {
        let part = inputs.shape(port)?;
        ensure!(part.len() == shape.len(), "it joins {} axes with {}", shape.len(), part.len());
        for (k, (total, size)) in shape.iter_mut().zip(part).enumerate() {
            if k == axis {
                *total = total.plus(size);
            } else {
                let both = total.unify(size);
                *total = both.ok_or_else(|| {
                    Halt::Invalid(format!(
                        "the sizes of its inputs differ: {total} and {size} along axis {k}"
                    ))
                })?;
            }
        }
    }
    Ok(shape)
}

pub(super) fn split(inputs: &Operands, axis: i64, parts: usize) -> Inferred<Vec<Vec<Dim>>> {
    let shape = inputs.shape(0)?;
    let axis = axis_index(axis, shape.len())?;
    let sizes: Vec<Dim> = match (inputs.optional_ints(1), shape[axis].fixed()) {
        (Err(Halt::Undetermined), _) => vec![Dim::Unknown; parts],
        (Err(invalid), _) => return Err(invalid),
        (Ok(Some(sizes)), _) => {
            ensure!(
                sizes.len() == parts && sizes.iter().all(|&size| size >= 0),
                "{sizes:?} are not {parts} sizes"
            );
            sizes.iter().map(|&size| Dim::Fixed(size as usize)).collect()
        }
        (Ok(None), Some(size)) => {
            let each = size.div_ceil(parts);
            (0..parts).map(|part| size.saturating_sub(part * each).min(each).into()).collect()
        }
        (Ok(None), None) => vec![shape[axis].over(&parts.into()); parts],
    };
    let total = sizes.iter().fold(Dim::Fixed(0), |total, size| total.plus(size));
    same_size(&total, &shape[axis], "the sum of its parts and the axis")?;
    Ok(sizes.into_iter().map(|size| [&shape[..axis], &[size], &shape[axis + 1..]].concat()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(start: i64, end: i64, step: i64, size: usize) -> Vec<usize> {
        let span = Bounds { axis: 0, start, end, step }.span(size);
        (0..span.count).map(|index| span.at(index)).collect()
    }

    #[test]
    fn bounds_clamp_as_onnx_says() {
        assert_eq!(taken(1, i64::MAX, 2, 6), [1, 3, 5]);
        assert_eq!(taken(-1, i64::MIN, -2, 6), [5, 3, 1]);
        assert_eq!(taken(9, 2, i64::MIN, 6), [5]);
        assert_eq!(taken(4, 2, 1, 6), [0; 0]);
        assert_eq!(taken(-1, i64::MIN, -1, 0), [0; 0]);
    }
}
