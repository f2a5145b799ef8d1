//! Resize, one axis at a time.

use super::copy::{Walk, copy};
use super::number::{Number, load, store};
use super::{Call, Evaluated};
use crate::ops::{Interpolation, Resize, Tap};
use crate::tensor::Tensor;

/// An axis that changes, and what each of its positions samples.
type Sampling = (usize, Vec<Vec<Tap>>);

pub(super) fn resize(call: &Call, op: &Resize) -> Evaluated {
    let input = call.input(0)?;
    let mut samplings = Vec::new();
    for axis in 0..call.shape().len() {
        let geometry = op.axis(&call.operands, axis)?;
        let taps: Vec<_> = (0..geometry.output).map(|index| op.taps(&geometry, index)).collect();
        let keeps = |(index, taps): (usize, &Vec<Tap>)| *taps == [Tap { index, weight: 1.0 }];
        if geometry.input != geometry.output || !taps.iter().enumerate().all(keeps) {
            samplings.push((axis, taps));
        }
    }
    // What is left after interpolating is to pick the nearest elements and to fill what lies outside.
    let is_nearest = op.mode == Interpolation::Nearest;
    let source = if is_nearest { input.clone() } else { interpolated(input, &samplings)? };
    let mut walks = Walk::whole(source.shape());
    for (axis, taps) in &samplings {
        let position = |(index, taps): (usize, &Vec<Tap>)| {
            taps.first().map(|nearest| if is_nearest { nearest.index } else { index })
        };
        walks[*axis] = Walk::listed(source.shape(), *axis, taps.iter().enumerate().map(position));
    }
    copy(&source, &walks, Some(&store(call.dtype(), &[], &[f64::from(op.extrapolation)])?), call.shape())
}

fn interpolated(input: &Tensor, samplings: &[Sampling]) -> Evaluated {
    let mut values = load::<f64>(input);
    let mut shape = input.shape().to_vec();
    // Shrinking comes first, so that nothing in between is larger than both ends.
    let mut samplings = Vec::from_iter(samplings);
    samplings.sort_by_key(|(axis, taps)| taps.len() > shape[*axis]);
    for (axis, taps) in samplings {
        let inner: usize = shape[axis + 1..].iter().product();
        let blocks = values.chunks_exact(shape[*axis] * inner);
        let mut sums = vec![0.0; blocks.len() * taps.len() * inner];
        let samples = blocks.flat_map(|block| taps.iter().map(move |taps| (block, taps)));
        for (row, (block, taps)) in sums.chunks_exact_mut(inner).zip(samples) {
            for tap in taps {
                let terms = block[tap.index * inner..].iter().map(|x| x * f64::from(tap.weight));
                for (sum, term) in row.iter_mut().zip(terms) {
                    *sum += term;
                }
            }
        }
        (values, shape[*axis]) = (sums, taps.len());
    }
    if !input.dtype().is_float() {
        let (least, greatest) = f64::limits(input.dtype());
        for x in values.iter_mut() {
            *x = x.round_ties_even().clamp(least, greatest);
        }
    }
    store(input.dtype(), &shape, &values)
}
