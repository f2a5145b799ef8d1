//! Transforms one square of the input, of the products or of the weights, along both axes.

use super::transforms::Transforms;
use crate::interpreter::kernels::epilogue::Limits;
use crate::interpreter::kernels::image::Image;
use crate::interpreter::kernels::panels::{Cut, Packed, Panels};
use crate::interpreter::kernels::simd::{lanes, level_for, load_floats, splat, store, vectorized};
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
    input: Image<f32>,
    corner: Corner,
    factors: &mut [f32],
    pitch: usize,
) {
    let Geometry { axes: [_, height, width], in_channels: channels, .. } = *geometry;
    vectorized!(level_for(channels), |simd| for block in channel_blocks(channels, lanes(simd)) {
        let mut pixels = Pixels::<_, N, N>::new(&ZEROS[..block.len()]);
        for row in 0..N {
            if let Some(y) = (corner.y + row).checked_sub(height.pad_before).filter(|y| *y < height.input) {
                let start = (corner.image * height.input + y) * width.input * channels + block.start;
                let source = Grid::new(input.at(start), width.input, channels, block.len());
                pixels.place(row, source, corner.x.wrapping_sub(width.pad_before));
            }
        }
        let mut square = [[splat(simd, 0.0); N]; N];
        for channel in (0..block.len()).step_by(lanes(simd)) {
            // The last vector overlaps the one before it rather than overhang.
            let channel = channel.min(block.len() - lanes(simd));
            for (y, transformed) in square.iter_mut().enumerate() {
                let mut values = [splat(simd, 0.0); N];
                for (x, value) in values.iter_mut().enumerate() {
                    *value = load_floats(simd, pixels.run(y, x, channel, lanes(simd)));
                }
                *transformed = T::input(simd, values);
            }
            let mut factors = GridMut::new(&mut factors[block.start + channel..], N * N, pitch, lanes(simd));
            for x in 0..N {
                for (y, factor) in T::input(simd, column(&square, x)).into_iter().enumerate() {
                    store(factor, factors.run(x * N + y, 0, lanes(simd)));
                }
            }
        }
    });
}

/// Turns a square's products, one vector of channels each `pitch`, into the outputs that start `output`.
pub fn transform_output<T: Transforms<N>, const N: usize>(
    geometry: &Geometry,
    (products, pitch): (&[f32], usize),
    (bias, limits): (&[f32], Limits),
    corner: Corner,
    output: &mut [f32],
) {
    let Geometry { axes: [_, height, width], out_channels: channels, .. } = *geometry;
    let (rows, columns) = ((N - 2).min(height.output - corner.y), (N - 2).min(width.output - corner.x));
    vectorized!(level_for(channels), |simd| {
        let mut square = [[splat(simd, 0.0); N]; N];
        for channel in (0..channels).step_by(lanes(simd)) {
            let channel = channel.min(channels - lanes(simd));
            let products = Grid::new(&products[channel..], N * N, pitch, lanes(simd));
            for (x, transformed) in square.iter_mut().enumerate() {
                let mut values = [splat(simd, 0.0); N];
                for (y, value) in values.iter_mut().enumerate() {
                    *value = load_floats(simd, products.run(x * N + y, 0, lanes(simd)));
                }
                transformed[..N - 2].copy_from_slice(&T::output(simd, values)[..N - 2]);
            }
            let bias = &bias[channel..][..lanes(simd)];
            for y in 0..rows {
                let output = &mut output[y * width.output * channels + channel..];
                let mut output = GridMut::new(output, columns, channels, lanes(simd));
                for (x, sum) in T::output(simd, column(&square, y))[..N - 2].iter().enumerate() {
                    if x < columns {
                        let sum = *sum + load_floats(simd, bias);
                        store(limits.apply(sum), output.run(x, 0, lanes(simd)));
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
    let channels = direct.cut.depth / 9;
    let cut = Cut { depth: channels, ..direct.cut };
    let mut packed = Packed::zeroed(N * N, cut);
    for (position, (x_shares, y_shares)) in
        T::WEIGHTS.iter().flat_map(|x| T::WEIGHTS.map(|y| (x, y))).enumerate()
    {
        let shares: [f32; 9] = std::array::from_fn(|tap| y_shares[tap / 3] * x_shares[tap % 3]);
        for ((columns, from), (_, to)) in direct.cut.panels().zip(cut.panels()) {
            let (taps, factors) =
                (&direct.data[from][columns.len()..], &mut packed.matrix_mut(position)[to][columns.len()..]);
            vectorized!(|_simd| for (share, weights) in shares.iter().zip(taps.chunks(factors.len())) {
                if *share != 0.0 {
                    factors.iter_mut().zip(weights).for_each(|(factor, weight)| *factor += share * weight);
                }
            });
        }
    }
    packed
}
