//! Transforms one tile of the input, of the products or of the weights, along both axes.
//!
//! `Y` is the transform along the height, of `M` inputs, and `X` that along the width, of `N`.

use super::transforms::{Large, Plain, Small, Transforms};
use crate::interpreter::kernels::epilogue::Limits;
use crate::interpreter::kernels::image::Image;
use crate::interpreter::kernels::panels::{Cut, Packed, Panels};
use crate::interpreter::kernels::simd::{lanes, level_for, load_floats, splat, store, vectorized};
use crate::interpreter::kernels::views::{Grid, GridMut, MAX_PADDED_CHANNELS, Pixels, channel_blocks};
use crate::lower::geometry::Geometry;

static ZEROS: [f32; MAX_PADDED_CHANNELS] = [0.0; MAX_PADDED_CHANNELS];

/// The outputs that are computed together, with the transforms for that size.
pub struct Tile {
    pub height: usize,
    pub width: usize,
    /// How many neighbouring factors go into one product.
    pub summed: usize,
    pub transform_input: fn(&Geometry, Image<f32>, Corner, &mut [f32], usize),
    pub transform_output: fn(&Geometry, Products, Finish, Corner, &mut [f32]),
    pub transform_weights: fn(Panels<f32>) -> Packed<f32>,
}

/// A tile's products, and the elements from one vector of channels to the next.
type Products<'a> = (&'a [f32], usize);

/// The bias, and the limits of the results.
type Finish<'a> = (&'a [f32], Limits);

/// The first is for bands of a single row, as a tight budget makes them.
pub static TILES: [Tile; 3] =
    [Tile::of::<Plain, 3, Large, 6>(), Tile::of::<Small, 4, Small, 4>(), Tile::of::<Large, 6, Large, 6>()];

impl Tile {
    const fn of<Y: Transforms<M>, const M: usize, X: Transforms<N>, const N: usize>() -> Self {
        Self {
            height: M - 2,
            width: N - 2,
            summed: Y::SUMMED,
            transform_input: transform_input::<Y, M, X, N>,
            transform_output: transform_output::<Y, M, X, N>,
            transform_weights: transform_weights::<Y, M, X, N>,
        }
    }

    /// The factors of each channel.
    pub fn factors(&self) -> usize {
        (self.height + 2) * (self.width + 2)
    }

    /// The products of each channel.
    pub fn products(&self) -> usize {
        self.factors() / self.summed
    }
}

/// Where a tile of outputs starts.
#[derive(Clone, Copy)]
pub struct Corner {
    pub image: usize,
    pub y: usize,
    pub x: usize,
}

/// Writes the factors of the input under a tile: one vector of channels each `pitch`.
fn transform_input<Y: Transforms<M>, const M: usize, X: Transforms<N>, const N: usize>(
    geometry: &Geometry,
    input: Image<f32>,
    corner: Corner,
    factors: &mut [f32],
    pitch: usize,
) {
    let Geometry { axes: [_, height, width], in_channels: channels, .. } = *geometry;
    vectorized!(level_for(channels), |simd| for block in channel_blocks(channels, lanes(simd)) {
        let mut pixels = Pixels::<_, M, N>::new(&ZEROS[..block.len()]);
        for row in 0..M {
            if let Some(y) = (corner.y + row).checked_sub(height.pad_before).filter(|y| *y < height.input) {
                let start = (corner.image * height.input + y) * width.input * channels + block.start;
                let source = Grid::new(input.at(start), width.input, channels, block.len());
                pixels.place(row, source, corner.x.wrapping_sub(width.pad_before));
            }
        }
        let mut tile = [[splat(simd, 0.0); N]; M];
        for channel in (0..block.len()).step_by(lanes(simd)) {
            // The last vector overlaps the one before it rather than overhang.
            let channel = channel.min(block.len() - lanes(simd));
            for (y, transformed) in tile.iter_mut().enumerate() {
                let mut values = [splat(simd, 0.0); N];
                for (x, value) in values.iter_mut().enumerate() {
                    *value = load_floats(simd, pixels.run(y, x, channel, lanes(simd)));
                }
                *transformed = X::input(simd, values);
            }
            let mut factors = GridMut::new(&mut factors[block.start + channel..], M * N, pitch, lanes(simd));
            for x in 0..N {
                for (y, factor) in Y::input(simd, column(&tile, x)).into_iter().enumerate() {
                    store(factor, factors.run(x * M + y, 0, lanes(simd)));
                }
            }
        }
    });
}

/// Turns a tile's products, one vector of channels each `pitch`, into the outputs that start `output`.
fn transform_output<Y: Transforms<M>, const M: usize, X: Transforms<N>, const N: usize>(
    geometry: &Geometry,
    (products, pitch): Products,
    (bias, limits): Finish,
    corner: Corner,
    output: &mut [f32],
) {
    let Geometry { axes: [_, height, width], out_channels: channels, .. } = *geometry;
    let rows = (M - 2).min(height.output - corner.y);
    let columns = (N - 2).min(width.output - corner.x);
    vectorized!(level_for(channels), |simd| {
        let mut tile = [[splat(simd, 0.0); M]; N];
        for channel in (0..channels).step_by(lanes(simd)) {
            let channel = channel.min(channels - lanes(simd));
            let products = Grid::new(&products[channel..], M / Y::SUMMED * N, pitch, lanes(simd));
            for (x, transformed) in tile.iter_mut().enumerate() {
                let mut values = [splat(simd, 0.0); M];
                for (y, value) in values[..M / Y::SUMMED].iter_mut().enumerate() {
                    *value = load_floats(simd, products.run(x * M / Y::SUMMED + y, 0, lanes(simd)));
                }
                transformed[..M - 2].copy_from_slice(&Y::output(simd, values)[..M - 2]);
            }
            let bias = &bias[channel..][..lanes(simd)];
            for y in 0..rows {
                let output = &mut output[y * width.output * channels + channel..];
                let mut output = GridMut::new(output, columns, channels, lanes(simd));
                for (x, sum) in X::output(simd, column(&tile, y))[..N - 2].iter().enumerate() {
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
fn column<T: Copy, const ROWS: usize, const COLUMNS: usize>(
    tile: &[[T; COLUMNS]; ROWS],
    index: usize,
) -> [T; ROWS] {
    let mut column = [tile[0][0]; ROWS];
    for (value, row) in column.iter_mut().zip(tile) {
        *value = row[index];
    }
    column
}

/// From the panels of a direct convolution, a matrix for each product of a tile.
fn transform_weights<Y: Transforms<M>, const M: usize, X: Transforms<N>, const N: usize>(
    direct: Panels<f32>,
) -> Packed<f32> {
    let channels = direct.cut.depth / 9;
    let cut = Cut { depth: Y::SUMMED * channels, ..direct.cut };
    let mut packed = Packed::zeroed(M * N / Y::SUMMED, cut);
    for position in 0..M * N {
        let shares: [f32; 9] =
            std::array::from_fn(|tap| Y::WEIGHTS[position % M][tap / 3] * X::WEIGHTS[position / M][tap % 3]);
        // Each panel starts with a line of biases.
        let first_line = 1 + position % Y::SUMMED * channels;
        for ((columns, from), (_, to)) in direct.cut.panels().zip(cut.panels()) {
            let taps = &direct.data[from][columns.len()..];
            let panel = &mut packed.matrix_mut(position / Y::SUMMED)[to];
            let factors = &mut panel[first_line * columns.len()..][..channels * columns.len()];
            vectorized!(|_simd| for (share, weights) in shares.iter().zip(taps.chunks(factors.len())) {
                if *share != 0.0 {
                    for (factor, weight) in factors.iter_mut().zip(weights) {
                        *factor += share * weight;
                    }
                }
            });
        }
    }
    packed
}
