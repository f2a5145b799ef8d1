//! The fast paths of `sliding`, in which neighbouring outputs share the weights that they load, and for
//! common windows the inputs too.

use fearless_simd::prelude::*;

use super::simd::{lanes, splat, unrolled, vectorized};
use super::sliding::{Fold, Position, RowKernel, Windows};
use super::views::{Grid, GridMut, MAX_PADDED_CHANNELS, Pixels, channel_blocks};
use crate::lower::geometry::Geometry;

/// Outputs along the width that are computed together.
const STRIP: usize = 8;

/// The kernel for the windows of `geometry`, which must have at least a vector of channels.
pub fn strip_kernel<F: Fold>(geometry: &Geometry) -> RowKernel<F> {
    let [depth, height, width] = &geometry.axes;
    if depth.kernel > 1 || height.kernel > width.kernel || width.dilation > 1 {
        return fold_any_strips;
    }
    macro_rules! kernels {
        ($(($kernel:literal, $stride:literal)),*) => {$(
            if const { $kernel <= F::WIDEST_STRIP_KERNEL } && (width.kernel, width.stride) == ($kernel, $stride) {
                return fold_strips::<F, $kernel, $stride, { (STRIP - 1) * $stride + $kernel }>;
            }
        )*};
    }
    kernels!((1, 1), (2, 2), (3, 1), (3, 2), (5, 1), (5, 2), (7, 1), (9, 1));
    fold_any_strips
}

/// Computes a row from windows of any shape.
fn fold_any_strips<F: Fold>(windows: &Windows<F>, output: &mut [F::Element]) {
    let Windows { geometry, input, sources, .. } = *windows;
    let Geometry { axes: [.., width], out_channels: channels, .. } = *geometry;
    vectorized!(windows.level, |simd| for x in (0..width.output).step_by(STRIP) {
        let (fold, lanes, count) = (*windows.fold, lanes(simd), STRIP.min(width.output - x));
        let mut output = GridMut::new(&mut output[x * channels..], count, channels, channels);
        for channel in (0..channels).step_by(lanes).map(|channel| channel.min(channels - lanes)) {
            let mut results = [splat(simd, F::NEUTRAL); STRIP];
            sources.for_each(
                #[inline(always)]
                |start, first_tap| {
                    let row = Grid::new(input.at(start + channel), width.input, channels, lanes);
                    // This wraps around if it is left of the image.
                    let mut first = (x * width.stride).wrapping_sub(width.pad_before);
                    for tap in first_tap..first_tap + width.kernel {
                        let weight = fold.weight(simd, tap, channel);
                        if let Some(inside) = row.every(first, width.stride, STRIP) {
                            unrolled!(pixel in [0 1 2 3 4 5 6 7] < STRIP, {
                                let value = fold.decode(simd, inside.run(pixel, 0, lanes));
                                results[pixel] = F::step(simd, results[pixel], value, weight);
                            });
                        } else {
                            unrolled!(pixel in [0 1 2 3 4 5 6 7] < STRIP, {
                                let column = first.wrapping_add(pixel * width.stride);
                                if column < width.input {
                                    let value = fold.decode(simd, row.run(column, 0, lanes));
                                    results[pixel] = F::step(simd, results[pixel], value, weight);
                                }
                            });
                        }
                        first = first.wrapping_add(width.dilation);
                    }
                },
            );
            unrolled!(pixel in [0 1 2 3 4 5 6 7] < count, {
                let at = Position { x: x + pixel, channel };
                fold.finish(simd, results[pixel], at, output.run(pixel, channel, lanes));
            });
        }
    });
}

/// Computes a row from windows `KERNEL` wide and at most as high. A strip reads `SPAN` pixels of each row.
fn fold_strips<F: Fold, const KERNEL: usize, const STRIDE: usize, const SPAN: usize>(
    windows: &Windows<F>,
    output: &mut [F::Element],
) {
    let Windows { geometry, input, sources, .. } = *windows;
    let Geometry { axes: [.., width], out_channels: channels, .. } = *geometry;
    vectorized!(windows.level, |simd| {
        let (fold, lanes) = (*windows.fold, lanes(simd));
        let padding = [fold.padding(); MAX_PADDED_CHANNELS];
        for block in channel_blocks(channels, lanes) {
            let mut pixels = Pixels::<_, KERNEL, SPAN>::new(&padding[..block.len()]);
            for x in (0..width.output).step_by(STRIP) {
                for (index, start) in sources.first_plane().enumerate() {
                    let source = Grid::new(input.at(start + block.start), width.input, channels, block.len());
                    pixels.place(index, source, (x * STRIDE).wrapping_sub(width.pad_before));
                }
                let count = STRIP.min(width.output - x);
                let mut output =
                    GridMut::new(&mut output[x * channels + block.start..], count, channels, block.len());
                for offset in (0..block.len()).step_by(lanes) {
                    // The last vector overlaps the one before it rather than overhang.
                    let offset = offset.min(block.len() - lanes);
                    let channel = block.start + offset;
                    let mut results = [splat(simd, F::NEUTRAL); STRIP];
                    for index in 0..sources.count() {
                        let mut weights = [results[0]; KERNEL];
                        for (tap, weight) in weights.iter_mut().enumerate() {
                            *weight = fold.weight(simd, sources.first_tap + index * KERNEL + tap, channel);
                        }
                        fold_row::<_, F, KERNEL, STRIDE>(
                            simd,
                            &mut results,
                            weights,
                            #[inline(always)]
                            |column| fold.decode(simd, pixels.run(index, column, offset, lanes)),
                        );
                    }
                    unrolled!(pixel in [0 1 2 3 4 5 6 7] < count, {
                        let at = Position { x: x + pixel, channel };
                        fold.finish(simd, results[pixel], at, output.run(pixel, offset, lanes));
                    });
                }
            }
        }
    });
}

/// Folds one row of taps into a strip's results, asking for each column of the input once.
#[inline(always)]
fn fold_row<S: Simd, F: Fold, const KERNEL: usize, const STRIDE: usize>(
    simd: S,
    results: &mut [S::f32s; STRIP],
    weights: [S::f32s; KERNEL],
    column: impl Fn(usize) -> S::f32s,
) {
    let mut values = weights;
    unrolled!(pixel in [0 1 2 3 4 5 6 7] < STRIP, {
        for tap in 0..KERNEL {
            let loaded = pixel > 0 && tap + STRIDE < KERNEL;
            values[tap] = if loaded { values[tap + STRIDE] } else { column(pixel * STRIDE + tap) };
            results[pixel] = F::step(simd, results[pixel], values[tap], weights[tap]);
        }
    });
}
