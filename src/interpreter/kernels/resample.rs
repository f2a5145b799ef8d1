//! Resizes along two axes, by tables of the inputs that each output samples.

use bytemuck::Pod;

use super::gather::copy_row;
use super::parallel::{ELEMENT_WORK, Job};
use super::simd::{lanes, level_for, load_floats, splat, store, vectorized};
use crate::lower::step::Resampling;

/// An item is a row of the output.
fn job(how: &Resampling) -> Job {
    Job::new(how.outer * how.output[0], how.output[1] * how.inner * ELEMENT_WORK)
}

/// The input row that `tap` names, for row `index` of the output.
fn source_row<'a, T>(how: &Resampling, input: &'a [T], index: usize, tap: i32) -> &'a [T] {
    let len = how.input[1] * how.inner;
    &input[(index / how.output[0] * how.input[0] + tap as usize) * len..][..len]
}

pub(crate) fn nearest<T: Pod + Send + Sync>(
    how: &Resampling,
    input: &[T],
    [rows, columns]: [&[i32]; 2],
    output: &mut [T],
) {
    let len = how.output[1] * how.inner;
    job(how).run(output, len, &mut [], &|indices, output, _| {
        for (done, index) in indices.enumerate() {
            let y = index % how.output[0];
            if done > 0 && y > 0 && rows[y] == rows[y - 1] {
                output.copy_within((done - 1) * len..done * len, done * len);
                continue;
            }
            let row = source_row(how, input, index, rows[y]);
            for (&column, pixel) in columns.iter().zip(output[done * len..].chunks_mut(how.inner)) {
                copy_row(&row[column as usize * how.inner..], pixel);
            }
        }
    });
}

/// The scratch holds a row that has been interpolated along the first axis only.
fn interpolation_job(how: &Resampling) -> Job {
    Job { scratch: how.input[1] * how.inner, ..job(how) }
}

pub(crate) fn interpolate_scratch_len(how: &Resampling) -> usize {
    interpolation_job(how).scratch_len()
}

/// Taps without weight are left out, so that an infinite neighbour does no harm.
pub(crate) fn interpolate(
    how: &Resampling,
    input: &[f32],
    [rows, columns]: [(&[i32], &[f32]); 2],
    output: &mut [f32],
    scratch: &mut [f32],
) {
    let len = how.output[1] * how.inner;
    interpolation_job(how).run(output, len, scratch, &|indices, output, scratch| {
        let blend = &mut scratch[..how.input[1] * how.inner];
        for (index, output) in indices.zip(output.chunks_mut(len)) {
            let first = index % how.output[0] * how.taps[0];
            blend.fill(0.0);
            for tap in (first..first + how.taps[0]).filter(|&tap| rows.1[tap] != 0.0) {
                let (row, weight) = (source_row(how, input, index, rows.0[tap]), rows.1[tap]);
                let terms = blend.iter_mut().zip(row);
                vectorized!(|_simd| for (sum, x) in terms {
                    *sum += weight * x;
                });
            }
            along_row(how, blend, columns, output);
        }
    });
}

fn along_row(how: &Resampling, row: &[f32], (columns, weights): (&[i32], &[f32]), output: &mut [f32]) {
    let (inner, samples) = (how.inner, columns.chunks(how.taps[1]).zip(weights.chunks(how.taps[1])));
    if inner == 1 {
        for (y, (columns, weights)) in output.iter_mut().zip(samples) {
            let taps = columns.iter().zip(weights).filter(|&(_, &weight)| weight != 0.0);
            *y = taps.fold(0.0, |sum, (&column, weight)| sum + weight * row[column as usize]);
        }
        return;
    }
    vectorized!(level_for(inner), |simd| for (pixel, (columns, weights)) in
        output.chunks_mut(inner).zip(samples)
    {
        for (index, output) in pixel.chunks_mut(lanes(simd)).enumerate() {
            let mut sum = splat(simd, 0.0);
            for (&column, &weight) in columns.iter().zip(weights) {
                if weight != 0.0 {
                    sum += load_floats(simd, &row[column as usize * inner + index * lanes(simd)..]) * weight;
                }
            }
            store(sum, output);
        }
    });
}
