//! Transforms one square of the input, of the products or of the weights, along both axes.

use fearless_simd::{f32x8, prelude::*};

use super::transforms::Transforms;
use crate::interpreter::kernels::gemm::{FloatProduct, Product};
use crate::interpreter::kernels::panels::{PANEL, Packed, Panels};
use crate::interpreter::kernels::simd::{LANES, load, vectorized};
use crate::interpreter::kernels::views::{Grid, GridMut, MAX_PADDED_CHANNELS, Pixels, channel_blocks};
use crate::lower::geometry::Geometry;

static ZEROS: [f32; MAX_PADDED_CHANNELS] = [0.0; MAX_PADDED_CHANNELS];

/// Where a square of outputs starts.
#[derive(Clone, Copy)]
pub struct Corner {
    pub image: usize,
    pub y: usize,
    pub x: usize,
}

/// Writes the factors of the input under a square: one vector of channels each `pitch`.
pub fn transform_input<T: Transforms<N>, const N: usize>(
    geometry: &Geometry,
    input: &[f32],
    corner: Corner,
    factors: &mut [f32],
    pitch: usize,
) {
    let Geometry { axes: [_, height, width], in_channels: channels, in_pitch, .. } = *geometry;
    vectorized!(|simd| for block in channel_blocks(channels) {
        let mut pixels = Pixels::<_, N, N>::new(&ZEROS[..block.len()]);
        for row in 0..N {
            if let Some(y) = (corner.y + row).checked_sub(height.pad_before).filter(|y| *y < height.input) {
                let start = (corner.image * height.input + y) * width.input * in_pitch + block.start;
                let source = Grid::new(&input[start..], width.input, in_pitch, block.len());
                pixels.place(row, source, corner.x.wrapping_sub(width.pad_before));
            }
        }
        let mut square = [[f32x8::splat(simd, 0.0); N]; N];
        for channel in (0..block.len()).step_by(LANES) {
            // The last vector overlaps the one before it rather than overhang.
            let channel = channel.min(block.len() - LANES);
            for (y, transformed) in square.iter_mut().enumerate() {
                let mut values = [f32x8::splat(simd, 0.0); N];
                for (x, value) in values.iter_mut().enumerate() {
                    *value = pixels.get(y, x, channel).simd_into(simd);
                }
                *transformed = T::input(values);
            }
            let mut factors = GridMut::new(&mut factors[block.start + channel..], N * N, pitch, LANES);
            for x in 0..N {
                for (y, factor) in T::input(column(&square, x)).into_iter().enumerate() {
                    factors.set(x * N + y, 0, *factor);
                }
            }
        }
    });
}

/// Turns a square's products, one vector of channels each `pitch`, into the outputs that start `output`.
pub fn transform_output<T: Transforms<N>, const N: usize>(
    geometry: &Geometry,
    (products, pitch): (&[f32], usize),
    (bias, product): (&[f32], FloatProduct),
    corner: Corner,
    output: &mut [f32],
) {
    let Geometry { axes: [_, height, width], out_channels: channels, out_pitch, .. } = *geometry;
    let (rows, columns) = ((N - 2).min(height.output - corner.y), (N - 2).min(width.output - corner.x));
    vectorized!(|simd| {
        let mut square = [[f32x8::splat(simd, 0.0); N]; N];
        for channel in (0..channels).step_by(LANES) {
            let channel = channel.min(channels - LANES);
            let products = Grid::new(&products[channel..], N * N, pitch, LANES);
            for (x, transformed) in square.iter_mut().enumerate() {
                let mut values = [f32x8::splat(simd, 0.0); N];
                for (y, value) in values.iter_mut().enumerate() {
                    *value = products.get(x * N + y, 0).simd_into(simd);
                }
                transformed[..N - 2].copy_from_slice(&T::output(values)[..N - 2]);
            }
            let bias = load(simd, &bias[channel..]);
            for y in 0..rows {
                let output = &mut output[y * width.output * out_pitch + channel..];
                let mut output = GridMut::new(output, columns, out_pitch, LANES);
                for (x, sum) in T::output(column(&square, y))[..N - 2].iter().enumerate() {
                    if x < columns {
                        output.set(x, 0, product.finish(*sum + bias, channel));
                    }
                }
            }
        }
    });
}

#[inline(always)]
fn column<T: Copy, const N: usize>(square: &[[T; N]; N], index: usize) -> [T; N] {
    let mut column = square[0];
    for (value, row) in column.iter_mut().zip(square) {
        *value = row[index];
    }
    column
}

/// From the panels of a direct convolution, a matrix of factors for each position in a square.
pub fn transform_weights<T: Transforms<N>, const N: usize>(direct: Panels<f32>) -> Packed<f32> {
    let channels = direct.depth / 9;
    let mut packed = Packed::zeroed(N * N, channels, direct.columns.next_multiple_of(LANES));
    let mix = |shares: [f32; 3], [a, b, c]: [&[f32; PANEL]; 3]| -> [f32; PANEL] {
        std::array::from_fn(|lane| shares[0] * a[lane] + shares[1] * b[lane] + shares[2] * c[lane])
    };
    for (index, panel) in direct.lines.chunks(1 + direct.depth).enumerate() {
        for channel in 0..channels {
            let tap = |y: usize, x: usize| &panel[1 + (y * 3 + x) * channels + channel];
            for (x, x_shares) in T::WEIGHTS.into_iter().enumerate() {
                let rows = [0, 1, 2].map(|y| mix(x_shares, [tap(y, 0), tap(y, 1), tap(y, 2)]));
                for (y, y_shares) in T::WEIGHTS.into_iter().enumerate() {
                    packed.lines_mut(x * N + y)[index * (1 + channels) + 1 + channel] =
                        mix(y_shares, rows.each_ref());
                }
            }
        }
    }
    packed
}
