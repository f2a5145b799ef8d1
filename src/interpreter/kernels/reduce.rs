//! Reductions along one axis. Long sums are kept in `f64`.

use bytemuck::cast_slice;

use super::parallel::{ELEMENT_WORK, Job};
use super::quantized::dequantize;
use super::rows::sum;
use super::simd::vectorized;
use crate::lower::epilogue::Quantization;
use crate::lower::step::Lanes;
use crate::ops::Reduction;

/// How many running totals are kept side by side.
const WIDTH: usize = 512;

/// `input` holds floats, or bytes if it has a `quantization`.
pub(crate) fn reduce(
    kind: Reduction,
    lanes: &Lanes,
    input: &[u8],
    quantization: Option<Quantization>,
    output: &mut [f32],
) {
    let Lanes { outer, len, inner } = *lanes;
    // Several short rows are added at a time, to as many rows of totals.
    let stacked = 1 << (WIDTH / inner).min(len / 4).max(1).ilog2();
    Job::new(outer, len * inner * ELEMENT_WORK).run(output, inner, &mut [], &|blocks, output, _| {
        if let (Reduction::Sum | Reduction::Mean, 1, None) = (kind, inner, quantization) {
            return sum_rows(kind, len, &cast_slice(input)[blocks.start * len..], output);
        }
        let (mut totals, mut floats) = ([0.0; WIDTH], [0.0; WIDTH]);
        for (block, results) in blocks.zip(output.chunks_mut(inner)) {
            for (first, results) in (0..).step_by(WIDTH).zip(results.chunks_mut(WIDTH)) {
                let totals = &mut totals[..stacked * results.len()];
                totals.fill(neutral(kind));
                for row in (0..len).step_by(stacked) {
                    let (start, count) =
                        ((block * len + row) * inner + first, stacked.min(len - row) * results.len());
                    let terms = match quantization {
                        Some(quantization) => {
                            dequantize(&input[start..][..count], quantization, &mut floats[..count]);
                            &floats[..count]
                        }
                        None => &cast_slice(input)[start..][..count],
                    };
                    accumulate(kind, totals, terms);
                }
                let (totals, others) = totals.split_at_mut(results.len());
                for others in others.chunks(results.len()) {
                    totals
                        .iter_mut()
                        .zip(others)
                        .for_each(|(total, &other)| *total = merge(kind, *total, other));
                }
                results
                    .iter_mut()
                    .zip(totals)
                    .for_each(|(result, total)| *result = finish(kind, *total, len));
            }
        }
    });
}

fn sum_rows(kind: Reduction, len: usize, input: &[f32], output: &mut [f32]) {
    vectorized!(|simd| for (result, row) in output.iter_mut().zip(input.chunks(len)) {
        *result = finish(
            kind,
            sum(
                simd,
                row,
                #[inline(always)]
                |x| x,
            )
            .into(),
            len,
        );
    });
}

fn neutral(kind: Reduction) -> f64 {
    match kind {
        Reduction::Max => f64::NEG_INFINITY,
        Reduction::Min => f64::INFINITY,
        Reduction::Prod => 1.0,
        _ => 0.0,
    }
}

#[inline(always)]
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
    fn each(totals: &mut [f64], terms: &[f32], step: impl Fn(f64, f64) -> f64) {
        vectorized!(|_simd| for (total, &term) in totals.iter_mut().zip(terms) {
            *total = step(*total, term.into());
        });
    }
    match kind {
        Reduction::Max => each(totals, terms, |total, x| merge(Reduction::Max, total, x)),
        Reduction::Min => each(totals, terms, |total, x| merge(Reduction::Min, total, x)),
        Reduction::Prod => each(totals, terms, |total, x| total * x),
        Reduction::L1 => each(totals, terms, |total, x| total + x.abs()),
        Reduction::L2 | Reduction::SumSquare => each(totals, terms, |total, x| total + x * x),
        _ => each(totals, terms, |total, x| total + x),
    }
}

#[inline]
fn finish(kind: Reduction, total: f64, count: usize) -> f32 {
    let result = match kind {
        Reduction::Mean => total / count as f64,
        Reduction::L2 => total.sqrt(),
        Reduction::LogSum => total.ln(),
        _ => total,
    };
    result as f32
}

/// The position of each lane's first largest, or else smallest, element.
pub(crate) fn arg_reduce(lanes: &Lanes, largest: bool, input: &[f32], output: &mut [i64]) {
    let (Lanes { len, inner, .. }, sign) = (*lanes, if largest { 1.0 } else { -1.0 });
    for (block, results) in input.chunks(len * inner).zip(output.chunks_mut(inner)) {
        for (first, result) in results.iter_mut().enumerate() {
            let lane = block[first..].iter().step_by(inner).map(|x| sign * x);
            let better = |best: (i64, f32), next: (i64, f32)| if next.1 > best.1 { next } else { best };
            *result = (0..).zip(lane).reduce(better).map_or(0, |best| best.0);
        }
    }
}
