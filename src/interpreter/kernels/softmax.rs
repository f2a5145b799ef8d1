//! Softmax and its logarithm.

use fearless_simd::{f32x16, prelude::*};

use super::activation::{map, unary_serial};
use super::math::{exp, ln};
use super::parallel::{ELEMENT_WORK, Job};
use super::rows::{largest, sum};
use super::simd::{MOST_LANES, at_least, load, store, vectorized};
use crate::lower::step::Lanes;
use crate::ops::Unary;

pub(crate) fn softmax(lanes: &Lanes, log: bool, input: &[f32], output: &mut [f32]) {
    /// Short rows are taken together, up to this many elements, so that their exponentials fill vectors.
    const BATCH: usize = 1024;
    let size = lanes.len * lanes.inner;
    Job::new(lanes.outer, 4 * size * ELEMENT_WORK).run(output, size, &mut [], &|blocks, output, _| {
        let step = if lanes.inner == 1 { size * BATCH.div_ceil(size) } else { size };
        for (input, output) in input[blocks.start * size..].chunks(step).zip(output.chunks_mut(step)) {
            match lanes.inner {
                1 => along_rows(lanes.len, log, input, output),
                inner => along_columns(inner, log, input, output),
            }
        }
    });
}

fn along_rows(len: usize, log: bool, input: &[f32], output: &mut [f32]) {
    let rows = input.chunks(len).zip(output.chunks_mut(len));
    vectorized!(|simd| for (input, output) in rows {
        let largest = largest(simd, input);
        map(
            simd,
            Some(input),
            output,
            #[inline(always)]
            |x, _| x - largest,
        );
    });
    unary_serial(Unary::Exp, None, output);
    let rows = input.chunks(len).zip(output.chunks_mut(len));
    vectorized!(|simd| for (input, output) in rows {
        let total = sum(
            simd,
            output,
            #[inline(always)]
            |x| x,
        );
        if log {
            let (largest, logarithm) = (largest(simd, input), total.ln());
            map(
                simd,
                Some(input),
                output,
                #[inline(always)]
                |x, _| x - largest - logarithm,
            );
        } else {
            // A masked vector would wait for the store of the row before, which it overlaps.
            let scale = total.recip();
            output.iter_mut().for_each(|x| *x *= scale);
        }
    });
}

fn along_columns(width: usize, log: bool, input: &[f32], output: &mut [f32]) {
    vectorized!(|simd| for first in (0..width).step_by(MOST_LANES) {
        let mut largest = f32x16::splat(simd, f32::NEG_INFINITY);
        for row in input.chunks(width) {
            largest = at_least(largest, load(simd, &row[first..]));
        }
        let mut total = f32x16::splat(simd, 0.0);
        for (row, output) in input.chunks(width).zip(output.chunks_mut(width)) {
            let shifted = load::<_, f32x16<_>>(simd, &row[first..]) - largest;
            let power = exp(shifted);
            total += power;
            store(if log { shifted } else { power }, &mut output[first..]);
        }
        let (scale, shift) = if log {
            (f32x16::splat(simd, 1.0), -ln(total))
        } else {
            (1.0 / total, f32x16::splat(simd, 0.0))
        };
        for row in output.chunks_mut(width) {
            store(load::<_, f32x16<_>>(simd, &row[first..]).mul_add(scale, shift), &mut row[first..]);
        }
    });
}
