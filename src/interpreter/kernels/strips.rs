//! The fast path of `sliding` for small windows: neighbouring outputs share the inputs that they load.

use fearless_simd::{f32x8, prelude::*};

use super::simd::{LANES, vectorized};
use super::sliding::{Fold, Windows};
use super::views::{Grid, GridMut, MAX_PADDED_CHANNELS, Pixels, channel_blocks};
use crate::lower::geometry::Geometry;

/// Outputs along the width that are computed together.
const STRIP: usize = 8;

/// Repeats the body for each pixel of a strip. Left to itself, the compiler keeps a loop this large, and
/// with it the results in memory.
macro_rules! for_strip {
    (|$pixel:ident| $body:block) => {
        for_strip!($pixel, $body, 0 1 2 3 4 5 6 7)
    };
    ($pixel:ident, $body:block, $($index:literal)*) => {
        $({ let $pixel: usize = $index; $body })*
    };
}

/// The input pixels under a strip.
pub const fn strip_span(kernel: usize, stride: usize) -> usize {
    (STRIP - 1) * stride + kernel
}

/// Computes a row of at least a vector of channels, from windows `KERNEL` wide and at most as high.
pub fn fold_strips<F: Fold, const KERNEL: usize, const STRIDE: usize, const SPAN: usize>(
    windows: &Windows<F>,
    output: &mut [F::Element],
) {
    let Windows { geometry, input, row, sources, .. } = *windows;
    let Geometry { axes: [.., width], out_channels, in_pitch, out_pitch, .. } = *geometry;
    vectorized!(|simd| {
        let fold = *windows.fold;
        let padding = [fold.padding(); MAX_PADDED_CHANNELS];
        for block in channel_blocks(out_channels) {
            let mut pixels = Pixels::<_, KERNEL, SPAN>::new(&padding[..block.len()]);
            for x in (0..width.output).step_by(STRIP) {
                for (index, start) in sources.first_plane().enumerate() {
                    let source = Grid::new(&input[start + block.start..], width.input, in_pitch, block.len());
                    pixels.place(index, source, (x * STRIDE).wrapping_sub(width.pad_before));
                }
                let count = STRIP.min(width.output - x);
                let mut output =
                    GridMut::new(&mut output[x * out_pitch + block.start..], count, out_pitch, block.len());
                for offset in (0..block.len()).step_by(LANES) {
                    // The last vector overlaps the one before it rather than overhang.
                    let offset = offset.min(block.len() - LANES);
                    let channel = block.start + offset;
                    let mut results = [f32x8::splat(simd, F::NEUTRAL); STRIP];
                    for index in 0..sources.count() {
                        let mut weights = [results[0]; KERNEL];
                        for (tap, weight) in weights.iter_mut().enumerate() {
                            *weight = fold.weight(simd, sources.first_tap + index * KERNEL + tap, channel);
                        }
                        fold_row::<_, F, KERNEL, STRIDE>(
                            &mut results,
                            weights,
                            #[inline(always)]
                            |column| fold.decode(simd, pixels.get(index, column, offset)),
                        );
                    }
                    for_strip!(|pixel| {
                        if pixel < count {
                            output.set(pixel, offset, fold.finish(results[pixel], row, x + pixel, channel));
                        }
                    });
                }
            }
        }
    });
}

/// Folds one row of taps into a strip's results, asking for each column of the input once.
#[inline(always)]
fn fold_row<S: Simd, F: Fold, const KERNEL: usize, const STRIDE: usize>(
    results: &mut [f32x8<S>; STRIP],
    weights: [f32x8<S>; KERNEL],
    column: impl Fn(usize) -> f32x8<S>,
) {
    let mut values = weights;
    for_strip!(|pixel| {
        for tap in 0..KERNEL {
            let loaded = pixel > 0 && tap + STRIDE < KERNEL;
            values[tap] = if loaded { values[tap + STRIDE] } else { column(pixel * STRIDE + tap) };
            results[pixel] = F::step(results[pixel], values[tap], weights[tap]);
        }
    });
}
