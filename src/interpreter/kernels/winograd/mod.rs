//! Winograd's minimal filtering for 3 by 3 convolutions: up to four times fewer multiplications.
//!
//! The image is cut into squares. Each is transformed into factors, the factors at each position of all
//! squares are multiplied by that position's weights as one matrix, and the products are transformed back.
//! An input that is not finite turns its whole square into NaN.

mod squares;
mod transforms;

use std::{ops::Range, sync::OnceLock};

use self::squares::{Corner, transform_input, transform_output, transform_weights};
use self::transforms::{Large, Small};
use super::epilogue::{Epilogue, Limits};
use super::gemm::{BLOCK_ROWS, Rows, TILE_ROWS, multiply};
use super::image::Image;
use super::panels::{Packed, Panels};
use super::parallel::{Job, blocks};
use super::simd::MOST_LANES;
use crate::lower::geometry::{Geometry, WindowAxis};

/// The transforms need a whole vector of channels, and AVX2's serve on AVX-512 too.
const FEWEST_CHANNELS: usize = 8;

/// The transformed weights of a convolution, for each size of square that it has been asked for.
#[derive(Default)]
pub struct Winograd {
    small: OnceLock<Weights>,
    large: OnceLock<Weights>,
}

struct Weights {
    /// A matrix for each position in a square.
    factors: Packed<f32>,
    bias: Vec<f32>,
}

impl Weights {
    fn new(direct: Panels<f32>, factors: Packed<f32>) -> Self {
        let lines = direct.cut.panels().map(|(columns, elements)| &direct.data[elements][..columns.len()]);
        Self { factors, bias: lines.flatten().copied().collect() }
    }
}

impl Winograd {
    /// How to compute `geometry`, unless the `direct` weights do it faster.
    pub fn plan<'a>(&'a self, geometry: &'a Geometry, direct: Panels<f32>) -> Option<Plan<'a>> {
        let side = best_side(geometry)?;
        let weights = match side {
            2 => self.small.get_or_init(|| Weights::new(direct, transform_weights::<Small, 4>(direct))),
            _ => self.large.get_or_init(|| Weights::new(direct, transform_weights::<Large, 6>(direct))),
        };
        Some(Plan::new(geometry, weights, side))
    }
}

/// The side of the fastest square of outputs, by an estimate in multiply-adds.
pub(super) fn best_side(geometry: &Geometry) -> Option<usize> {
    /// Fetching a weight from memory.
    const FETCH: usize = 6;
    /// Transforming a channel at one position, and starting or finishing its product.
    const TRANSFORM: usize = 8;

    let Geometry { axes: [depth, height, width], in_channels: inputs, .. } = *geometry;
    let fits = |axis: WindowAxis| (axis.kernel, axis.stride, axis.dilation) == (3, 1, 1);
    let wide_enough = inputs.min(geometry.out_channels) >= FEWEST_CHANNELS && width.input > 0;
    if !(fits(height) && fits(width) && depth.is_pointwise() && geometry.groups == 1 && wide_enough) {
        return None;
    }
    let outputs = geometry.out_channels.next_multiple_of(FEWEST_CHANNELS);
    let cost = |side: usize| {
        let squares =
            geometry.batch * depth.output * height.output.div_ceil(side) * width.output.div_ceil(side);
        let products = (squares.max(4) + FETCH) * inputs * outputs;
        (side + 2).pow(2) * (products + squares * (inputs + outputs) * TRANSFORM)
    };
    let direct = 9 * (geometry.out_pixels() + FETCH) * inputs * outputs;
    [2, 4].into_iter().min_by_key(|side| cost(*side)).filter(|side| cost(*side) < direct)
}

/// A convolution cut into squares, which are counted row by row through the whole batch.
pub struct Plan<'a> {
    geometry: &'a Geometry,
    weights: &'a Weights,
    side: usize,
    positions: usize,
    /// Squares along the height and the width of an image.
    down: usize,
    across: usize,
    rows: usize,
    /// The most squares that pass over the weights together.
    block: usize,
    /// Elements from one position's factors to the next, in `[squares, positions, channels]`.
    factor_pitch: usize,
    /// Elements from one square's products to the next, in `[positions, squares, channels]`.
    product_pitch: usize,
}

impl<'a> Plan<'a> {
    fn new(geometry: &'a Geometry, weights: &'a Weights, side: usize) -> Self {
        /// Factors and products that stay in the second-level cache together.
        const CACHED: usize = 32 * 1024;

        let [depth, height, width] = geometry.axes;
        let down = height.output.div_ceil(side);
        let across = width.output.div_ceil(side);
        let rows = geometry.batch * depth.output * down;
        let positions = (side + 2).pow(2);
        let factor_pitch = skewed(geometry.in_channels);
        let product_pitch = weights.bias.len();
        // Weights that leave the cache anyway had better be fetched rarely.
        let weight_count = positions * geometry.in_channels * product_pitch;
        let block = CACHED.max(weight_count / 2) / (positions * (factor_pitch + product_pitch));
        let block = block.next_multiple_of(TILE_ROWS).clamp(4 * TILE_ROWS, BLOCK_ROWS).min(rows * across);
        Self { geometry, weights, side, positions, down, across, rows, block, factor_pitch, product_pitch }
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
        let scratch = factors + self.positions * skewed(self.block * self.product_pitch);
        let work = if self.is_one_block() { 0 } else { self.work() };
        Job { items: self.rows, grain: self.block.div_ceil(self.across), work, scratch }
    }

    fn corner(&self, square: usize) -> Corner {
        let row = square / self.across;
        Corner { image: row / self.down, y: row % self.down * self.side, x: square % self.across * self.side }
    }

    /// The first output pixel of a row of squares.
    fn first_pixel(&self, row: usize) -> usize {
        let [_, height, width] = &self.geometry.axes;
        (row / self.down * height.output + row % self.down * self.side) * width.output
    }

    pub fn run(&self, input: Image<f32>, epilogue: &Epilogue, output: &mut [f32], scratch: &mut [f32]) {
        let start_of = |row| self.first_pixel(row) * self.geometry.out_channels;
        self.job().run_uneven(output, &start_of, scratch, &|rows, output, scratch| {
            let (factors, products) = scratch.split_at_mut(self.block * self.positions * self.factor_pitch);
            for squares in blocks(rows.start * self.across..rows.end * self.across, self.block, TILE_ROWS) {
                self.transform_inputs(squares.clone(), input, factors);
                self.multiply(squares.len(), factors, products);
                let output = &mut output[start_of(squares.start / self.across) - start_of(rows.start)..];
                self.transform_outputs(squares, products, epilogue, output);
            }
        });
    }

    fn stage(&self, items: usize) -> Job {
        Job { work: if self.is_one_block() { self.work() } else { 0 }, ..Job::new(items, 0) }
    }

    fn transform_inputs(&self, squares: Range<usize>, input: Image<f32>, factors: &mut [f32]) {
        let transform =
            if self.side == 2 { transform_input::<Small, 4> } else { transform_input::<Large, 6> };
        let pitch = self.positions * self.factor_pitch;
        self.stage(squares.len()).run(factors, pitch, &mut [], &|part, factors, _| {
            for (index, factors) in part.zip(factors.chunks_mut(pitch)) {
                transform(
                    self.geometry,
                    input,
                    self.corner(squares.start + index),
                    factors,
                    self.factor_pitch,
                );
            }
        });
    }

    fn multiply(&self, squares: usize, factors: &[f32], products: &mut [f32]) {
        let (pitch, square_pitch) =
            (skewed(squares * self.product_pitch), self.positions * self.factor_pitch);
        self.stage(self.positions).run(products, pitch, &mut [], &|positions, products, _| {
            for (position, products) in positions.zip(products.chunks_mut(pitch)) {
                let (factors, panels) =
                    (&factors[position * self.factor_pitch..], self.weights.factors.matrix(position));
                let rows = Rows::new(factors, squares, square_pitch, panels.cut.depth);
                multiply(rows, panels, Limits::NONE, products, self.product_pitch);
            }
        });
    }

    /// `output` starts with the row of the first square.
    fn transform_outputs(
        &self,
        squares: Range<usize>,
        products: &[f32],
        epilogue: &Epilogue,
        output: &mut [f32],
    ) {
        let transform =
            if self.side == 2 { transform_output::<Small, 4> } else { transform_output::<Large, 6> };
        let (limits, epilogue) = epilogue.split_limits();
        let finish = (&self.weights.bias[..], limits);
        let (pitch, out_pitch) = (skewed(squares.len() * self.product_pitch), self.geometry.out_channels);
        let rows = squares.start / self.across..squares.end.div_ceil(self.across);
        let start_of = |index| self.first_pixel(rows.start + index) * out_pitch;
        self.stage(rows.len()).run_uneven(output, &start_of, &mut [], &|part, output, _| {
            for index in part.clone() {
                let (row, output) =
                    (rows.start + index, &mut output[start_of(index) - start_of(part.start)..]);
                let (start, end) = (row * self.across, (row + 1) * self.across);
                for square in start.max(squares.start)..end.min(squares.end) {
                    let corner = self.corner(square);
                    let products = &products[(square - squares.start) * self.product_pitch..];
                    transform(
                        self.geometry,
                        (products, pitch),
                        finish,
                        corner,
                        &mut output[corner.x * out_pitch..],
                    );
                }
                if end <= squares.end {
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
