//! Winograd's minimal filtering for 3 by 3 convolutions: up to four times fewer multiplications.
//!
//! The image is cut into tiles. Each is transformed into factors, the factors at each position of all
//! tiles are multiplied by that position's weights as one matrix, and the products are transformed back.
//! An input that is not finite turns its whole tile into NaN.

mod tiles;
mod transforms;

use std::{ops::Range, sync::OnceLock};

use self::tiles::{Corner, TILES, Tile};
use super::epilogue::{Epilogue, Limits};
use super::gemm::{BLOCK_ROWS, Rows, TILE_ROWS, multiply};
use super::image::Image;
use super::panels::{Packed, Panels};
use super::parallel::{Job, blocks};
use super::simd::MOST_LANES;
use crate::lower::geometry::{Geometry, WindowAxis};

/// The transforms need a whole vector of channels, and AVX2's serve on AVX-512 too.
const FEWEST_CHANNELS: usize = 8;

/// The transformed weights of a convolution, for each of [`TILES`] that it has been asked for.
#[derive(Default)]
pub struct Winograd([OnceLock<Weights>; 3]);

struct Weights {
    /// A matrix for each product of a tile.
    factors: Packed<f32>,
    bias: Vec<f32>,
}

impl Weights {
    fn new(tile: &Tile, direct: Panels<f32>) -> Self {
        let lines = direct.cut.panels().map(|(columns, elements)| &direct.data[elements][..columns.len()]);
        Self { factors: (tile.transform_weights)(direct), bias: lines.flatten().copied().collect() }
    }
}

impl Winograd {
    /// How to compute `geometry`, unless the `direct` weights do it faster.
    pub fn plan<'a>(&'a self, geometry: &'a Geometry, direct: Panels<f32>) -> Option<Plan<'a>> {
        let best = best_tile(geometry)?;
        let weights = self.0[best].get_or_init(|| Weights::new(&TILES[best], direct));
        Some(Plan::new(geometry, weights, &TILES[best]))
    }
}

/// Which of [`TILES`] is fastest, by an estimate in multiply-adds.
pub(super) fn best_tile(geometry: &Geometry) -> Option<usize> {
    /// Fetching a weight from memory.
    const FETCH: usize = 6;
    /// Transforming a channel at one position, and starting or finishing its product.
    const TRANSFORM: usize = 8;

    let [depth, height, width] = geometry.axes;
    let fits = |axis: WindowAxis| (axis.kernel, axis.stride, axis.dilation) == (3, 1, 1);
    let inputs = geometry.in_channels;
    let wide_enough = inputs.min(geometry.out_channels) >= FEWEST_CHANNELS && width.input > 0;
    if !(fits(height) && fits(width) && depth.is_pointwise() && geometry.groups == 1 && wide_enough) {
        return None;
    }
    let outputs = geometry.out_channels.next_multiple_of(FEWEST_CHANNELS);
    let weights = inputs * outputs;
    let cost = |&index: &usize| {
        let tile = &TILES[index];
        let down = geometry.batch * depth.output * height.output.div_ceil(tile.height);
        let tiles = down * width.output.div_ceil(tile.width);
        let transformed = tile.factors() * inputs + tile.products() * outputs;
        tile.factors() * (tiles.max(4) + FETCH) * weights + tiles * transformed * TRANSFORM
    };
    let direct = 9 * (geometry.out_pixels() + FETCH) * weights;
    (0..TILES.len()).min_by_key(cost).filter(|index| cost(index) < direct)
}

/// A convolution cut into tiles, which are counted row by row through the whole batch.
pub struct Plan<'a> {
    geometry: &'a Geometry,
    weights: &'a Weights,
    tile: &'a Tile,
    positions: usize,
    /// Tiles along the height and the width of an image.
    down: usize,
    across: usize,
    rows: usize,
    /// The most tiles that pass over the weights together.
    block: usize,
    /// Elements from one position's factors to the next, in `[tiles, positions, channels]`.
    factor_pitch: usize,
    /// Elements from one tile's products to the next, in `[positions, tiles, channels]`.
    product_pitch: usize,
}

impl<'a> Plan<'a> {
    fn new(geometry: &'a Geometry, weights: &'a Weights, tile: &'a Tile) -> Self {
        /// Factors and products that stay in the second-level cache together.
        const CACHED: usize = 32 * 1024;

        let [depth, height, width] = geometry.axes;
        let down = height.output.div_ceil(tile.height);
        let across = width.output.div_ceil(tile.width);
        let rows = geometry.batch * depth.output * down;
        let positions = tile.factors();
        let factor_pitch = skewed(geometry.in_channels);
        let product_pitch = weights.bias.len();
        // Weights that leave the cache anyway had better be fetched rarely.
        let weight_count = positions * geometry.in_channels * product_pitch;
        let block = CACHED.max(weight_count / 2) / (positions * (factor_pitch + product_pitch));
        let block = block.next_multiple_of(TILE_ROWS).clamp(4 * TILE_ROWS, BLOCK_ROWS).min(rows * across);
        Self { geometry, weights, tile, positions, down, across, rows, block, factor_pitch, product_pitch }
    }

    pub fn scratch_len(&self) -> usize {
        self.job().scratch_len()
    }

    fn work(&self) -> usize {
        self.rows * self.across * self.positions * self.geometry.in_channels * self.product_pitch
    }

    /// With a single block, threads share each of its stages instead, so that each reads only some weights.
    fn is_one_block(&self) -> bool {
        self.block == self.rows * self.across
    }

    fn job(&self) -> Job {
        let factors = self.block * self.positions * self.factor_pitch;
        let scratch = factors + self.tile.products() * skewed(self.block * self.product_pitch);
        let work = if self.is_one_block() { 0 } else { self.work() };
        Job { items: self.rows, grain: self.block.div_ceil(self.across), work, scratch }
    }

    fn corner(&self, tile: usize) -> Corner {
        let row = tile / self.across;
        Corner {
            image: row / self.down,
            y: row % self.down * self.tile.height,
            x: tile % self.across * self.tile.width,
        }
    }

    /// The first output pixel of a row of tiles.
    fn first_pixel(&self, row: usize) -> usize {
        let [_, height, width] = &self.geometry.axes;
        (row / self.down * height.output + row % self.down * self.tile.height) * width.output
    }

    pub fn run(&self, input: Image<f32>, epilogue: &Epilogue, output: &mut [f32], scratch: &mut [f32]) {
        let start_of = |row| self.first_pixel(row) * self.geometry.out_channels;
        self.job().run_uneven(output, &start_of, scratch, &|rows, output, scratch| {
            let (factors, products) = scratch.split_at_mut(self.block * self.positions * self.factor_pitch);
            for tiles in blocks(rows.start * self.across..rows.end * self.across, self.block, TILE_ROWS) {
                self.transform_inputs(tiles.clone(), input, factors);
                self.multiply(tiles.len(), factors, products);
                let output = &mut output[start_of(tiles.start / self.across) - start_of(rows.start)..];
                self.transform_outputs(tiles, products, epilogue, output);
            }
        });
    }

    fn stage(&self, items: usize) -> Job {
        Job { work: if self.is_one_block() { self.work() } else { 0 }, ..Job::new(items, 0) }
    }

    fn transform_inputs(&self, tiles: Range<usize>, input: Image<f32>, factors: &mut [f32]) {
        let pitch = self.positions * self.factor_pitch;
        self.stage(tiles.len()).run(factors, pitch, &mut [], &|part, factors, _| {
            for (index, factors) in part.zip(factors.chunks_mut(pitch)) {
                (self.tile.transform_input)(
                    self.geometry,
                    input,
                    self.corner(tiles.start + index),
                    factors,
                    self.factor_pitch,
                );
            }
        });
    }

    fn multiply(&self, tiles: usize, factors: &[f32], products: &mut [f32]) {
        let pitch = skewed(tiles * self.product_pitch);
        let tile_pitch = self.positions * self.factor_pitch;
        let summed = self.tile.summed;
        let offsets = &[0, self.factor_pitch, 2 * self.factor_pitch][..summed];
        self.stage(self.tile.products()).run(products, pitch, &mut [], &|numbers, products, _| {
            for (number, products) in numbers.zip(products.chunks_mut(pitch)) {
                let factors = &factors[number * summed * self.factor_pitch..];
                let rows =
                    Rows { offsets, ..Rows::new(factors, tiles, tile_pitch, self.geometry.in_channels) };
                multiply(
                    rows,
                    self.weights.factors.matrix(number),
                    Limits::NONE,
                    products,
                    self.product_pitch,
                );
            }
        });
    }

    /// `output` starts with the row of the first tile.
    fn transform_outputs(
        &self,
        tiles: Range<usize>,
        products: &[f32],
        epilogue: &Epilogue,
        output: &mut [f32],
    ) {
        let (limits, epilogue) = epilogue.split_limits();
        let finish = (&self.weights.bias[..], limits);
        let pitch = skewed(tiles.len() * self.product_pitch);
        let out_pitch = self.geometry.out_channels;
        let rows = tiles.start / self.across..tiles.end.div_ceil(self.across);
        let start_of = |index| self.first_pixel(rows.start + index) * out_pitch;
        self.stage(rows.len()).run_uneven(output, &start_of, &mut [], &|part, output, _| {
            for index in part.clone() {
                let row = rows.start + index;
                let output = &mut output[start_of(index) - start_of(part.start)..];
                let (start, end) = (row * self.across, (row + 1) * self.across);
                for tile in start.max(tiles.start)..end.min(tiles.end) {
                    let corner = self.corner(tile);
                    let products = &products[(tile - tiles.start) * self.product_pitch..];
                    (self.tile.transform_output)(
                        self.geometry,
                        (products, pitch),
                        finish,
                        corner,
                        &mut output[corner.x * out_pitch..],
                    );
                }
                if end <= tiles.end {
                    epilogue.apply(start_of(index), &mut output[..start_of(index + 1) - start_of(index)]);
                }
            }
        });
    }
}

/// Room for `len` elements in an odd number of cache lines, so that a walk in such steps uses every set.
fn skewed(len: usize) -> usize {
    (len.div_ceil(MOST_LANES) | 1) * MOST_LANES
}
