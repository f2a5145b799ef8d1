//! Steps that sum along an axis. Long sums are kept in `f64`.

use bytemuck::cast_slice_mut;

use super::kernels;
use super::machine::Operands;
use crate::lower::epilogue::Quantization;
use crate::lower::step::{Lanes, Normalization};
use crate::ops::Reduction;

/// How many running totals a reduction keeps side by side.
const WIDTH: usize = 128;

pub(super) fn reduce(kind: Reduction, lanes: &Lanes, quantization: Option<Quantization>, operands: Operands) {
    let Lanes { len, inner, .. } = *lanes;
    let (input, mut floats) = (operands.input::<u8>(0), [0.0; WIDTH]);
    let mut add = |totals: &mut [f64], start: usize| match quantization {
        Some(quantization) => {
            kernels::dequantize(&input[start..][..totals.len()], quantization, &mut floats[..totals.len()]);
            accumulate(kind, totals, &floats);
        }
        None => accumulate(kind, totals, &bytemuck::cast_slice(input)[start..]),
    };
    for (index, results) in cast_slice_mut::<_, f32>(operands.output).chunks_mut(inner).enumerate() {
        for (first, results) in (0..).step_by(WIDTH).zip(results.chunks_mut(WIDTH)) {
            let (start, mut totals) = (index * len * inner + first, [neutral(kind); WIDTH]);
            if inner == 1 {
                (0..len).step_by(WIDTH).for_each(|k| add(&mut totals[..WIDTH.min(len - k)], start + k));
                totals[0] = totals[..WIDTH.min(len)].iter().fold(neutral(kind), |a, &b| merge(kind, a, b));
            } else {
                (0..len).for_each(|k| add(&mut totals[..results.len()], start + k * inner));
            }
            results
                .iter_mut()
                .zip(totals)
                .for_each(|(result, total)| *result = finish(kind, total, len) as f32);
        }
    }
}

fn neutral(kind: Reduction) -> f64 {
    match kind {
        Reduction::Max => f64::NEG_INFINITY,
        Reduction::Min => f64::INFINITY,
        Reduction::Prod => 1.0,
        _ => 0.0,
    }
}

fn merge(kind: Reduction, a: f64, b: f64) -> f64 {
    match kind {
        Reduction::Max if a.is_nan() || a > b => a,
        Reduction::Min if a.is_nan() || a < b => a,
        Reduction::Max | Reduction::Min => b,
        Reduction::Prod => a * b,
        _ => a + b,
    }
}

fn accumulate(kind: Reduction, totals: &mut [f64], terms: &[f32]) {
    let pairs = totals.iter_mut().zip(terms).map(|(total, &term)| (total, f64::from(term)));
    match kind {
        Reduction::Max | Reduction::Min | Reduction::Prod => {
            pairs.for_each(|(total, x)| *total = merge(kind, *total, x))
        }
        Reduction::L1 => pairs.for_each(|(total, x)| *total += x.abs()),
        Reduction::L2 | Reduction::SumSquare => pairs.for_each(|(total, x)| *total += x * x),
        _ => pairs.for_each(|(total, x)| *total += x),
    }
}

fn finish(kind: Reduction, total: f64, count: usize) -> f64 {
    match kind {
        Reduction::Mean => total / count as f64,
        Reduction::L2 => total.sqrt(),
        Reduction::LogSum => total.ln(),
        _ => total,
    }
}

/// The positions of the elements of each lane, in the order of a reduction's results.
fn positions(
    &Lanes { outer, len, inner }: &Lanes,
) -> impl Iterator<Item = impl Iterator<Item = usize> + Clone> {
    let starts = (0..outer).flat_map(move |block| (block * len * inner..).take(inner));
    starts.map(move |start| (0..len).map(move |k| start + k * inner))
}

pub(super) fn arg_reduce(lanes: &Lanes, largest: bool, operands: Operands) {
    let (input, sign) = (operands.input::<f32>(0), if largest { 1.0 } else { -1.0 });
    for (result, lane) in cast_slice_mut::<_, i64>(operands.output).iter_mut().zip(positions(lanes)) {
        let better = |best: (i64, f32), next: (i64, f32)| if next.1 > best.1 { next } else { best };
        *result = (0..).zip(lane.map(|at| sign * input[at])).reduce(better).map_or(0, |best| best.0);
    }
}

pub(super) fn softmax(lanes: &Lanes, log: bool, operands: Operands) {
    let (input, output) = (operands.input::<f32>(0), cast_slice_mut(operands.output));
    if lanes.inner == 1 && !log {
        return kernels::softmax(lanes.len, input, output);
    }
    for lane in positions(lanes) {
        let largest = lane.clone().map(|at| input[at]).fold(f32::NEG_INFINITY, f32::max);
        lane.clone().for_each(|at| output[at] = (input[at] - largest).exp());
        let total: f64 = lane.clone().map(|at| f64::from(output[at])).sum();
        if log {
            let logarithm = total.ln() as f32;
            lane.for_each(|at| output[at] = input[at] - largest - logarithm);
        } else {
            lane.for_each(|at| output[at] /= total as f32);
        }
    }
}

/// Two `f64`s for each channel.
pub(super) fn normalize_scratch_len(how: &Normalization) -> usize {
    4 * how.groups * how.group_channels
}

pub(super) fn normalize(how: &Normalization, operands: Operands, scratch: &mut [f32]) {
    let [input, scale, bias] = [0, 1, 2].map(|index| operands.input::<f32>(index));
    let (output, channels) = (cast_slice_mut::<_, f32>(operands.output), scale.len());
    if (how.pixels, how.groups, how.centered) == (1, 1, true) {
        return kernels::layer_norm(scale, Some(bias), how.epsilon, input, output);
    }
    let (means, factors) =
        cast_slice_mut::<_, f64>(&mut scratch[..normalize_scratch_len(how)]).split_at_mut(channels);
    for (image, output) in input.chunks(how.pixels * channels).zip(output.chunks_mut(how.pixels * channels)) {
        means.fill(0.0);
        if how.centered {
            group_means(how, image, means, |_, x| x);
        }
        group_means(how, image, factors, |channel, x| (x - means[channel]).powi(2));
        factors.iter_mut().for_each(|factor| *factor = (*factor + f64::from(how.epsilon)).sqrt().recip());
        for (pixel, output) in image.chunks(channels).zip(output.chunks_mut(channels)) {
            for (c, (y, &x)) in output.iter_mut().zip(pixel).enumerate() {
                *y = ((f64::from(x) - means[c]) * factors[c]) as f32 * scale[c] + bias[c];
            }
        }
    }
}

/// Sets each channel's entry of `means` to the mean of `term` over its group.
fn group_means(how: &Normalization, image: &[f32], means: &mut [f64], term: impl Fn(usize, f64) -> f64) {
    means.fill(0.0);
    for pixel in image.chunks(means.len()) {
        means
            .iter_mut()
            .zip(pixel)
            .enumerate()
            .for_each(|(channel, (sum, &x))| *sum += term(channel, x.into()));
    }
    for group in means.chunks_mut(how.group_channels) {
        group.fill(group.iter().sum::<f64>() / (how.pixels * how.group_channels) as f64);
    }
}
