//! Transforms one square of the input, of the products or of the weights, along both axes.

use fearless_simd::{f32x8, prelude::*};

use super::transforms::Transforms;
use crate::interpreter::kernels::gemm::{FloatProduct, Product};
use crate::interpreter::kernels::panels::{PANEL, Packed, Panels};
use crate::interpreter::kernels::simd::{LANES, load, store_clipped, vectorized};
use crate::lower::geometry::Geometry;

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
    // A row in the padding is empty, and offsets in the left padding wrap around: a bounds check finds both.
    let rows: [&[f32]; N] =
        std::array::from_fn(|row| match (corner.y + row).checked_sub(height.pad_before) {
            Some(y) if y < height.input && width.input > 0 => {
                let start = (corner.image * height.input + y) * width.input * in_pitch;
                &input[start..][..(width.input - 1) * in_pitch + channels]
            }
            _ => &[],
        });
    let first = (corner.x * in_pitch).wrapping_sub(width.pad_before * in_pitch);
    vectorized!(|simd| for channel in (0..channels).step_by(LANES) {
        // The last vector overlaps the one before it rather than overhang.
        let channel = channel.min(channels - LANES);
        let mut square = [[f32x8::splat(simd, 0.0); N]; N];
        for (row, transformed) in rows.iter().zip(&mut square) {
            let mut values = [f32x8::splat(simd, 0.0); N];
            for (x, value) in values.iter_mut().enumerate() {
                let offset = first.wrapping_add(x * in_pitch + channel);
                if let Some(lanes) = row.get(offset..).and_then(<[f32]>::first_chunk) {
                    *value = f32x8::load_array_ref(simd, lanes);
                }
            }
            *transformed = T::input(values);
        }
        for x in 0..N {
            for (y, factor) in T::input(column(&square, x)).into_iter().enumerate() {
                factor.store_slice(&mut factors[(x * N + y) * pitch + channel..][..LANES]);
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
    let lanes = LANES.min(channels);
    vectorized!(|simd| for channel in (0..channels).step_by(LANES) {
        let channel = channel.min(channels - lanes);
        let bias = load(simd, &bias[channel..]);
        let mut square = [[bias; N]; N];
        for (x, transformed) in square.iter_mut().enumerate() {
            let mut values = [bias; N];
            for (y, value) in values.iter_mut().enumerate() {
                *value = load(simd, &products[(x * N + y) * pitch + channel..]);
            }
            *transformed = T::output(values);
        }
        for y in 0..rows {
            let sums = T::output(column(&square, y));
            for (x, sum) in sums.into_iter().enumerate().take(N - 2) {
                if x < columns {
                    let output = &mut output[(y * width.output + x) * out_pitch + channel..][..lanes];
                    store_clipped(product.finish(sum + bias, channel), output);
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
