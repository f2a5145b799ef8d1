//! Slides a window over each channel on its own: the loops of depthwise convolution and pooling.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{f32x8, prelude::*};

use super::parallel::Job;
use super::patches::{Row, Sources};
use super::simd::{LANES, padded, store_clipped, vectorized};
use super::strips::{fold_strips, strip_span};
use crate::lower::geometry::Geometry;

/// The longest chain of additions. A global average would otherwise drown its last pixels in the sum.
const LONGEST_CHAIN: usize = 512;
/// The cost of one tap of one channel, in multiply-adds of a matrix product.
const TAP_WORK: usize = 2;

/// Folds the taps of a window into an output, for a vector of channels.
pub trait Fold: Copy + Sync {
    type Element: Pod + Send + Sync;
    /// The result for no taps.
    const NEUTRAL: f32;
    /// Whether to compile the strip kernels, which are faster on small windows but large.
    const STRIPS: bool;

    /// An input that leaves the result as it is.
    fn padding(&self) -> Self::Element;

    fn decode<S: Simd>(&self, simd: S, lanes: [Self::Element; LANES]) -> f32x8<S>;

    #[inline(always)]
    fn weight<S: Simd>(&self, simd: S, _tap: usize, _channel: usize) -> f32x8<S> {
        f32x8::splat(simd, 1.0)
    }

    fn step<S: Simd>(result: f32x8<S>, value: f32x8<S>, weight: f32x8<S>) -> f32x8<S>;

    /// The outputs at position `x` of `row`, from `channel` on.
    fn finish<S: Simd>(
        &self,
        result: f32x8<S>,
        row: &Row,
        x: usize,
        channel: usize,
    ) -> [Self::Element; LANES];
}

/// Called with each finished range of output pixels, and the output from the first of them on.
pub type AfterRow<'a, T> = &'a (dyn Fn(Range<usize>, &mut [T]) + Sync);

/// Folds every window of `geometry`, whose input and output have the same channels.
pub fn slide<F: Fold>(
    geometry: &Geometry,
    fold: &F,
    input: &[F::Element],
    output: &mut [F::Element],
    after_row: AfterRow<F::Element>,
) {
    let [depth, height, width] = &geometry.axes;
    let fold_row = match (width.kernel, width.stride) {
        _ if !F::STRIPS => fold_pixels,
        _ if depth.kernel > 1 || height.kernel > width.kernel => fold_pixels,
        _ if width.dilation > 1 || width.input == 0 || geometry.out_channels < LANES => fold_pixels,
        (2, 2) => fold_strips::<F, 2, 2, { strip_span(2, 2) }>,
        (3, 1) => fold_strips::<F, 3, 1, { strip_span(3, 1) }>,
        (3, 2) => fold_strips::<F, 3, 2, { strip_span(3, 2) }>,
        (5, 1) => fold_strips::<F, 5, 1, { strip_span(5, 1) }>,
        (5, 2) => fold_strips::<F, 5, 2, { strip_span(5, 2) }>,
        (7, 1) => fold_strips::<F, 7, 1, { strip_span(7, 1) }>,
        _ => fold_pixels,
    };
    let row_pitch = width.output * geometry.out_pitch;
    let job =
        Job::new(geometry.out_rows(), width.output * geometry.out_channels * geometry.taps() * TAP_WORK);
    job.run(output, row_pitch, &mut [], &|rows, output, _| {
        let mut row = Row::new(geometry, rows.start);
        for (index, output) in rows.zip(output.chunks_mut(row_pitch)) {
            fold_row(&Windows { geometry, fold, input, row: &row, sources: row.sources() }, output);
            after_row(index * width.output..(index + 1) * width.output, output);
            row.advance();
        }
    });
}

/// The windows of one output row.
pub struct Windows<'a, F: Fold> {
    pub geometry: &'a Geometry,
    pub fold: &'a F,
    pub input: &'a [F::Element],
    pub row: &'a Row<'a>,
    pub sources: Sources,
}

fn fold_pixels<F: Fold>(windows: &Windows<F>, output: &mut [F::Element]) {
    let Geometry { axes: [.., width], out_channels: channels, out_pitch, .. } = *windows.geometry;
    vectorized!(|simd| for x in 0..width.output {
        let output = &mut output[x * out_pitch..][..channels];
        let mut channel = 0;
        while channel + 4 * LANES <= channels {
            windows.fold_pixel::<_, 4>(simd, x, channel, output);
            channel += 4 * LANES;
        }
        while channel < channels {
            windows.fold_pixel::<_, 1>(simd, x, channel, output);
            channel += LANES;
        }
    });
}

impl<F: Fold> Windows<'_, F> {
    /// Computes `VECTORS` vectors of the pixel at `x`, which is all of `output`.
    #[inline(always)]
    fn fold_pixel<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        x: usize,
        channel: usize,
        output: &mut [F::Element],
    ) {
        let Self { geometry, fold, input, .. } = *self;
        let width = &geometry.axes[2];
        let taps = width.taps(x);
        let neutral = [f32x8::splat(simd, F::NEUTRAL); VECTORS];
        let mut results = neutral;
        self.sources.for_each(
            #[inline(always)]
            |row, first_tap| {
                for first in taps.clone().step_by(LONGEST_CHAIN) {
                    let mut chains = neutral;
                    for tap in first..taps.end.min(first + LONGEST_CHAIN) {
                        let values = &input[row + width.source(x, tap) * geometry.in_pitch + channel..];
                        // Only a lone vector can overhang the input.
                        let values = if VECTORS > 1 { &values[..VECTORS * LANES] } else { values };
                        for (vector, chain) in chains.iter_mut().enumerate() {
                            let value = fold.decode(simd, padded(&values[vector * LANES..]));
                            let weight = fold.weight(simd, first_tap + tap, channel + vector * LANES);
                            *chain = F::step(*chain, value, weight);
                        }
                    }
                    for (result, chain) in results.iter_mut().zip(chains) {
                        *result = F::step(*result, chain, f32x8::splat(simd, 1.0));
                    }
                }
            },
        );
        for (vector, result) in results.into_iter().enumerate() {
            let channel = channel + vector * LANES;
            store_clipped(fold.finish(result, self.row, x, channel), &mut output[channel..]);
        }
    }
}
