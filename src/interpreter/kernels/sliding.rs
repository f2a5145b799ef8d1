//! Slides a window over each channel on its own: the loops of depthwise convolution and pooling.

use std::mem;

use bytemuck::Pod;
use fearless_simd::{Level, prelude::*};

use super::image::Image;
use super::parallel::Job;
use super::patches::{Row, Sources};
use super::simd::{lanes, lanes_at, level_for, splat, vectorized};
use super::strips::strip_kernel;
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
    /// The widest window to compile strip kernels for, which are fast but large.
    const WIDEST_STRIP_KERNEL: usize;

    /// The same, with what it can work out once for all windows of a `row`.
    fn for_row(&self, _row: &Row) -> Self {
        *self
    }

    /// An input that leaves the result as it is.
    fn padding(&self) -> Self::Element;

    /// The first vector of `values`, which may have too few.
    fn decode<S: Simd>(&self, simd: S, values: &[Self::Element]) -> S::f32s;

    #[inline(always)]
    fn weight<S: Simd>(&self, simd: S, _tap: usize, _channel: usize) -> S::f32s {
        splat(simd, 1.0)
    }

    fn step<S: Simd>(simd: S, result: S::f32s, value: S::f32s, weight: S::f32s) -> S::f32s;

    /// Stores as many outputs as there is room for.
    fn finish<S: Simd>(&self, simd: S, result: S::f32s, at: Position, output: &mut [Self::Element]);
}

/// Where a vector of outputs starts.
#[derive(Clone, Copy)]
pub struct Position {
    pub x: usize,
    pub channel: usize,
}

/// Called with each finished row, and the number of outputs before it.
pub type AfterRow<'a, T> = &'a (dyn Fn(usize, &mut [T]) + Sync);

/// Computes one row of outputs.
pub type RowKernel<F> = fn(&Windows<F>, &mut [<F as Fold>::Element]);

/// Folds every window of `geometry`, whose input and output have the same channels.
pub fn slide<F: Fold>(
    geometry: &Geometry,
    fold: &F,
    input: Image<F::Element>,
    output: &mut [F::Element],
    after_row: AfterRow<F::Element>,
) {
    let level = level_for(geometry.out_channels);
    let (width, fills_a_vector) = (&geometry.axes[2], geometry.out_channels >= lanes_at(level));
    // The pieces of a signal cut through its one row.
    let has_whole_rows = input.is_whole() || !geometry.is_signal();
    let has_strips = fills_a_vector
        && has_whole_rows
        && width.input.min(width.output) > 1
        && geometry.taps() <= LONGEST_CHAIN;
    let fold_row = if has_strips { strip_kernel(geometry) } else { fold_pixels };
    let row_len = width.output * geometry.out_channels;
    let job = Job::new(geometry.out_rows(), row_len * geometry.taps() * TAP_WORK);
    job.run(output, row_len, &mut [], &|rows, output, _| {
        let mut row = Row::new(geometry, rows.start);
        for (index, output) in rows.zip(output.chunks_mut(row_len)) {
            let fold = &fold.for_row(&row);
            fold_row(&Windows { level, geometry, fold, input, sources: row.sources() }, output);
            after_row(index * row_len, output);
            row.advance();
        }
    });
}

/// The windows of one output row.
pub struct Windows<'a, F: Fold> {
    pub level: Level,
    pub geometry: &'a Geometry,
    pub fold: &'a F,
    pub input: Image<'a, F::Element>,
    pub sources: Sources,
}

fn fold_pixels<F: Fold>(windows: &Windows<F>, output: &mut [F::Element]) {
    let channels = windows.geometry.out_channels;
    vectorized!(windows.level, |simd| for (x, output) in output.chunks_mut(channels).enumerate() {
        let mut channel = 0;
        while channel + 4 * lanes(simd) <= channels {
            windows.fold_pixel::<_, 4>(simd, x, channel, output);
            channel += 4 * lanes(simd);
        }
        while channel < channels {
            windows.fold_pixel::<_, 1>(simd, x, channel, output);
            channel += lanes(simd);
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
        let (Self { geometry, fold, input, .. }, lanes) = (self, lanes(simd));
        let width = &geometry.axes[2];
        let taps = width.taps(x);
        let neutral = [splat(simd, F::NEUTRAL); VECTORS];
        let (mut results, mut chains, mut chained) = (neutral, neutral, 0);
        self.sources.for_each(
            #[inline(always)]
            |row, first_tap| {
                for tap in taps.clone() {
                    let values = input.at(row + width.source(x, tap) * geometry.in_channels + channel);
                    // Only a lone vector can overhang the input.
                    let values = if VECTORS > 1 { &values[..VECTORS * lanes] } else { values };
                    for (vector, chain) in chains.iter_mut().enumerate() {
                        let value = fold.decode(simd, &values[vector * lanes..]);
                        let weight = fold.weight(simd, first_tap + tap, channel + vector * lanes);
                        *chain = F::step(simd, *chain, value, weight);
                    }
                    chained += 1;
                    if chained % LONGEST_CHAIN == 0 {
                        for (result, chain) in results.iter_mut().zip(mem::replace(&mut chains, neutral)) {
                            *result = F::step(simd, *result, chain, splat(simd, 1.0));
                        }
                    }
                }
            },
        );
        let output =
            if VECTORS > 1 { &mut output[channel..][..VECTORS * lanes] } else { &mut output[channel..] };
        for (vector, result) in results.into_iter().enumerate() {
            let at = Position { x, channel: channel + vector * lanes };
            let result = F::step(simd, result, chains[vector], splat(simd, 1.0));
            fold.finish(simd, result, at, &mut output[vector * lanes..]);
        }
    }
}
