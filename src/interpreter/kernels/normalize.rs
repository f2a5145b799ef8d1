//! Layer, root mean square, instance and group normalisation.

use bytemuck::cast_slice_mut;
use fearless_simd::{f32x16, prelude::*};

use super::activation::map;
use super::parallel::{ELEMENT_WORK, Job, split_elements};
use super::rows::sum;
use super::simd::{MOST_LANES, load, vectorized};
use crate::lower::step::Normalization;

/// The channels of whole pixels that are handled side by side, so that few channels still fill vectors.
fn width(how: &Normalization) -> usize {
    let channels = how.groups * how.group_channels;
    channels * (8 * MOST_LANES).div_ceil(channels).next_power_of_two()
}

fn is_along_rows(how: &Normalization) -> bool {
    how.pixels == 1 && how.groups == 1
}

/// Two `f64`s and three `f32`s for each of the channels that lie side by side.
pub(crate) fn normalize_scratch_len(how: &Normalization) -> usize {
    if is_along_rows(how) { 0 } else { 7 * width(how) }
}

pub(crate) fn normalize(
    how: &Normalization,
    [input, scale, bias]: [&[f32]; 3],
    output: &mut [f32],
    scratch: &mut [f32],
) {
    let size = how.pixels * scale.len();
    if is_along_rows(how) {
        return Job::new(how.batch, 2 * size * ELEMENT_WORK).run(
            output,
            size,
            &mut [],
            &|rows, output, _| {
                normalize_rows(how, [&input[rows.start * size..], scale, bias], output);
            },
        );
    }
    let width = width(how);
    let (sums, terms) = scratch[..normalize_scratch_len(how)].split_at_mut(4 * width);
    let (sums, squares) = cast_slice_mut::<_, f64>(sums).split_at_mut(width);
    for (image, output) in input.chunks(size).zip(output.chunks_mut(size)) {
        sum_columns(image, sums, squares);
        for (group, (mean, factor)) in moments(how, sums, squares).enumerate() {
            for channel in group * how.group_channels..(group + 1) * how.group_channels {
                for at in (channel..width).step_by(scale.len()) {
                    (terms[at], terms[width + at], terms[2 * width + at]) =
                        (mean, factor * scale[channel], bias[channel]);
                }
            }
        }
        let [means, factors, shifts] = [0, 1, 2].map(|index| &terms[index * width..][..width]);
        split_elements(output, width, &|part, output| {
            vectorized!(
                |_simd| for (input, output) in image[part].chunks(width).zip(output.chunks_mut(width)) {
                    for ((y, x), ((mean, factor), shift)) in
                        output.iter_mut().zip(input).zip(means.iter().zip(factors).zip(shifts))
                    {
                        *y = (x - mean) * factor + shift;
                    }
                }
            );
        });
    }
}

fn normalize_rows(how: &Normalization, [input, scale, bias]: [&[f32]; 3], output: &mut [f32]) {
    let len = scale.len();
    vectorized!(|simd| for (input, output) in input.chunks(len).zip(output.chunks_mut(len)) {
        let mean = if how.centered {
            sum(
                simd,
                input,
                #[inline(always)]
                |x| x,
            ) / len as f32
        } else {
            0.0
        };
        let variance = sum(
            simd,
            input,
            #[inline(always)]
            |x| (x - mean) * (x - mean),
        ) / len as f32;
        let factor = (variance + how.epsilon).sqrt().recip();
        map(
            simd,
            Some(input),
            output,
            #[inline(always)]
            |x, at| {
                let (scale, bias): (f32x16<_>, f32x16<_>) =
                    (load(simd, &scale[at..]), load(simd, &bias[at..]));
                ((x - mean) * factor).mul_add(scale, bias)
            },
        );
    });
}

/// In `f64`, the variance survives being the difference of two means.
fn sum_columns(image: &[f32], sums: &mut [f64], squares: &mut [f64]) {
    sums.fill(0.0);
    squares.fill(0.0);
    vectorized!(|_simd| for row in image.chunks(sums.len()) {
        for ((sum, square), &x) in sums.iter_mut().zip(squares.iter_mut()).zip(row) {
            *sum += f64::from(x);
            *square += f64::from(x) * f64::from(x);
        }
    });
}

/// For each group, its mean and the reciprocal of its deviation.
fn moments(how: &Normalization, sums: &[f64], squares: &[f64]) -> impl Iterator<Item = (f32, f32)> {
    (0..how.groups).map(move |group| {
        let mean_of = |columns: &[f64]| {
            let own = columns.chunks(how.group_channels).skip(group).step_by(how.groups);
            own.flatten().sum::<f64>() / (how.pixels * how.group_channels) as f64
        };
        let mean = if how.centered { mean_of(sums) } else { 0.0 };
        let variance = (mean_of(squares) - mean * mean).clamp(0.0, f64::INFINITY);
        (mean as f32, (variance + f64::from(how.epsilon)).sqrt().recip() as f32)
    })
}
