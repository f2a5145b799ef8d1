//! Operators that pick some of their input. Their results are as large as what they pick.

use std::cmp::Ordering;

use super::copy::transposed;
use super::number::{Number, load};
use super::reduce::ranking;
use super::{Call, Evaluated, apply};
use crate::ops::{Compress, Halt, NonMaxSuppression, Op, Unique, sliced};
use crate::tensor::{Tensor, fixed_dims};

/// The first input, as a vector if there is no `axis`, and the axis along which slices are picked.
fn slices(call: &Call, axis: Option<i64>) -> Evaluated<(Tensor, usize)> {
    let (shape, axis) = sliced(&call.operands, axis)?;
    Ok((call.input(0)?.reshaped(fixed_dims(&shape).ok_or(Halt::Undetermined)?)?, axis))
}

fn indices(places: impl IntoIterator<Item = usize>) -> Tensor {
    Tensor::vector(places.into_iter().map(|place| place as i64).collect::<Vec<_>>())
}

pub(super) fn compress(call: &Call, op: &Compress) -> Evaluated {
    let (input, axis) = slices(call, op.axis)?;
    let condition = load::<f64>(call.input(1)?);
    let kept = indices((0..condition.len()).filter(|&place| condition[place] != 0.0));
    apply(&Op::Gather { axis: axis as i64 }, &[Some(&input), Some(&kept)])
}

pub(super) fn unique<T: Number>(call: &Call, op: &Unique) -> Evaluated<Vec<Tensor>> {
    let (input, axis) = slices(call, op.axis)?;
    let count = input.shape()[axis];
    let mut perm: Vec<_> = (0..input.shape().len()).collect();
    perm[..=axis].rotate_right(1);
    let values = load::<T>(&transposed(&input, &perm)?);
    let width = values.len() / count.max(1);
    let compare = |&a: &usize, &b: &usize| {
        let mut pairs = (0..width).map(|k| ranking(values[a * width + k], values[b * width + k], false));
        pairs.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    };

    // The sort is stable, so each group of equal slices starts with the earliest.
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by(compare);
    let mut groups: Vec<_> = order.chunk_by(|a, b| compare(a, b).is_eq()).collect();
    if !op.sorted {
        groups.sort_by_key(|group| group[0]);
    }
    let mut group_of = vec![0; count];
    for (index, group) in groups.iter().enumerate() {
        for &slice in *group {
            group_of[slice] = index;
        }
    }
    let firsts = indices(groups.iter().map(|group| group[0]));
    let distinct = apply(&Op::Gather { axis: axis as i64 }, &[Some(&input), Some(&firsts)])?;
    Ok(vec![distinct, firsts, indices(group_of), indices(groups.iter().map(|group| group.len()))])
}

/// From where to where a box reaches along each axis. In float32, so that an overlap at the threshold counts as in
/// other runtimes.
#[derive(Clone, Copy)]
struct Extent([[f32; 2]; 2]);

impl Extent {
    fn new(numbers: &[f64; 4], op: &NonMaxSuppression) -> Self {
        Self([0, 1].map(|axis| {
            let (first, second) = (numbers[axis] as f32, numbers[axis + 2] as f32);
            if op.center_point_box {
                [first - second / 2.0, first + second / 2.0]
            } else {
                [first.min(second), first.max(second)]
            }
        }))
    }

    fn area(self) -> f32 {
        self.0.iter().map(|[start, end]| (end - start).max(0.0)).product()
    }

    /// The area of the intersection over that of the union.
    fn overlap(self, other: Self) -> f32 {
        let shared =
            |axis: usize| [self.0[axis][0].max(other.0[axis][0]), self.0[axis][1].min(other.0[axis][1])];
        let shared = Self([shared(0), shared(1)]).area();
        if shared > 0.0 { shared / (self.area() + other.area() - shared) } else { 0.0 }
    }
}

pub(super) fn suppress(call: &Call, op: &NonMaxSuppression) -> Evaluated<Vec<Tensor>> {
    let scores = call.input(1)?;
    let classes = scores.shape()[1];
    let count = scores.shape()[2];
    let boxes: Vec<_> =
        load::<f64>(call.input(0)?).as_chunks().0.iter().map(|numbers| Extent::new(numbers, op)).collect();
    let most = NonMaxSuppression::most_per_class(&call.operands).unwrap_or(0);
    let most_overlap = call.optional(3).and_then(Tensor::to_scalar).unwrap_or(0.0) as f32;
    let threshold = call.optional(4).and_then(Tensor::to_scalar);

    let mut rows = Vec::new();
    for (index, scores) in load::<f64>(scores).chunks_exact(count).enumerate() {
        let image = index / classes;
        let class = index % classes;
        let boxes = &boxes[image * count..];
        let mut candidates: Vec<_> =
            (0..count).filter(|&k| threshold.is_none_or(|least| scores[k] > least)).collect();
        candidates.sort_by(|&a, &b| ranking(scores[a], scores[b], true));
        let mut picked: Vec<usize> = Vec::new();
        for candidate in candidates {
            if picked.len() == most {
                break;
            }
            if !picked.iter().any(|&better| boxes[better].overlap(boxes[candidate]) > most_overlap) {
                picked.push(candidate);
                rows.extend([image, class, candidate]);
            }
        }
    }
    let picks = rows.len() / 3;
    let Some(padded_to) = op.padded_to else { return Ok(vec![indices(rows).reshaped(vec![picks, 3])?]) };
    rows.resize(3 * padded_to, 0);
    Ok(vec![indices(rows).reshaped(vec![padded_to, 3])?, Tensor::scalar(picks.min(padded_to) as i64)])
}
