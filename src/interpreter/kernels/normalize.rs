//! Softmax and layer normalisation over the last axis.

use fearless_simd::{f32x16, prelude::*};

use super::activation::map;
use super::math::exp;
use super::parallel::split_elements;
use super::simd::{LANES, fill_vectors, padded, vectorized};

pub(crate) fn softmax(row_len: usize, input: &[f32], output: &mut [f32]) {
    for_each_row(row_len, input, output, &|input, output| {
        let largest = largest(input);
        map!(Some(input), output, |x| exp(x - largest));
        let scale = 1.0 / sum(output, |x| x);
        output.iter_mut().for_each(|x| *x *= scale);
    });
}

/// Normalises rows of `scale.len()` elements.
pub(crate) fn layer_norm(
    scale: &[f32],
    bias: Option<&[f32]>,
    epsilon: f32,
    input: &[f32],
    output: &mut [f32],
) {
    let count = scale.len() as f32;
    for_each_row(scale.len(), input, output, &|input, output| {
        let mean = sum(input, |x| x) / count;
        let factor = (sum(input, |x| (x - mean) * (x - mean)) / count + epsilon).sqrt().recip();
        map!(Some(input), output, |x, at| {
            let bias = if let Some(bias) = bias { padded(&bias[at..]) } else { [0.0; _] };
            ((x - mean) * factor).mul_add(padded::<_, 16>(&scale[at..]), bias)
        });
    });
}

fn for_each_row(len: usize, input: &[f32], output: &mut [f32], row: &(impl Fn(&[f32], &mut [f32]) + Sync)) {
    split_elements(output, len, &|part, output| {
        input[part].chunks(len).zip(output.chunks_mut(len)).for_each(|(input, output)| row(input, output));
    });
}

fn largest(values: &[f32]) -> f32 {
    fold_lanes(values, f32::NEG_INFINITY, |a, x| if x > a { x } else { a })
        .into_iter()
        .fold(f32::NEG_INFINITY, f32::max)
}

/// The sum of `term` over `values`, in blocks that keep the rounding error of a long row small.
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let block_sum = |block| fold_lanes(block, 0.0, |sum, x| sum + term(x)).iter().sum::<f32>();
    values.chunks(4096).map(block_sum).sum()
}

/// Folds every `LANES`th value into a result of its own, which is a loop that the compiler vectorises.
fn fold_lanes(values: &[f32], start: f32, step: impl Fn(f32, f32) -> f32) -> [f32; LANES] {
    let mut results = [start; LANES];
    let mut fold =
        |lanes: &[f32]| results.iter_mut().zip(lanes).for_each(|(result, x)| *result = step(*result, *x));
    let (whole, rest) = values.as_chunks::<LANES>();
    whole.iter().for_each(|lanes| fold(lanes));
    fold(rest);
    results
}
