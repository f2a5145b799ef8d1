//! The matrix product behind every dense kernel, float and 8-bit.
//!
//! A tile of up to six rows meets a panel of up to four vectors in registers. The left operand is never
//! packed: a row is a few runs of elements, which is what a window on a channels-last image is.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::epilogue::Limits;
use super::panels::Panels;
use super::parallel::blocks;
use super::simd::{MOST_LANES, lanes, store, unrolled, vectorized};
use super::views::{Grid, GridMut, prefetch};

/// Rows in a full tile.
pub const TILE_ROWS: usize = 6;
/// Rows in a short tile. Fewer would take as long, waiting for each sum.
const SHORT_TILE_ROWS: usize = 4;
/// The most rows that pass over the weights together.
pub const BLOCK_ROWS: usize = 16 * TILE_ROWS;
/// Weights that stay in the first-level cache beside a tile.
const CACHED_WEIGHTS: usize = 4096;

/// The arithmetic of a product, and what becomes of its sums.
pub trait Product: Copy {
    /// 32 bits of either operand.
    type Lane: Pod;
    type Vector<S: Simd>: SimdBase<S, Element = Self::Lane>;
    type Output: Pod;

    fn multiply_add<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        sum: Self::Vector<S>,
    ) -> Self::Vector<S>;

    /// Stores as many outputs as there is room for, from sums of which the first belongs to `column`.
    fn finish<S: Simd>(&self, simd: S, sums: Self::Vector<S>, column: usize, output: &mut [Self::Output]);
}

/// A float product is held to its limits.
impl Product for Limits {
    type Lane = f32;
    type Vector<S: Simd> = S::f32s;
    type Output = f32;

    #[inline(always)]
    fn multiply_add<S: Simd>(_: S, a: S::f32s, b: S::f32s, sum: S::f32s) -> S::f32s {
        a.mul_add(b, sum)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, _: S, sums: S::f32s, _column: usize, output: &mut [f32]) {
        store::<S, _>(self.apply::<S, _>(sums), output);
    }
}

/// The left operand. Row `r` is the runs `data[r * pitch + offset..][..run_len]`, for each of `offsets`.
#[derive(Clone, Copy)]
pub struct Rows<'a, L> {
    pub data: &'a [L],
    pub count: usize,
    pub pitch: usize,
    /// In rising order.
    pub offsets: &'a [usize],
    pub run_len: usize,
    /// Whether each run meets the weights at its own offset, so that those between the runs are left out.
    pub skips_weights: bool,
}

impl<'a, L> Rows<'a, L> {
    /// Rows of `depth` adjacent elements.
    pub fn new(data: &'a [L], count: usize, pitch: usize, depth: usize) -> Self {
        Self { data, count, pitch, offsets: &[0], run_len: depth, skips_weights: false }
    }
}

/// Multiplies `left` by `panels`, into rows of `output` that start `pitch` apart.
pub fn multiply<P: Product>(
    left: Rows<P::Lane>,
    panels: Panels<P::Lane>,
    product: P,
    output: &mut [P::Output],
    pitch: usize,
) {
    let (cut, end) = (panels.cut, panels.cut.padded_columns());
    let whole = end / cut.panel * cut.panel;
    let cached = (CACHED_WEIGHTS / ((1 + cut.depth) * cut.panel)).max(1) * cut.panel;
    for block in blocks(0..left.count, BLOCK_ROWS, TILE_ROWS) {
        let left = Rows { data: &left.data[block.start * left.pitch..], count: block.len(), ..left };
        let operands = Operands { left, panels, product, pitch };
        let (output, mut column) = (&mut output[block.start * pitch..], 0);
        while column < end {
            let columns = column..if column < whole { whole.min(column + cached) } else { end };
            column = columns.end;
            match columns.len().min(cut.panel) >> cut.lanes.ilog2() {
                1 => operands.multiply::<1>(columns, output),
                2 => operands.multiply::<2>(columns, output),
                3 => operands.multiply::<3>(columns, output),
                _ => operands.multiply::<4>(columns, output),
            }
        }
    }
}

/// A block of rows, and all that it is multiplied by.
#[derive(Clone, Copy)]
struct Operands<'a, P: Product> {
    left: Rows<'a, P::Lane>,
    panels: Panels<'a, P::Lane>,
    product: P,
    /// Of the output.
    pitch: usize,
}

impl<P: Product> Operands<'_, P> {
    /// Computes `columns`, which are panels of `VECTORS` vectors.
    #[inline]
    fn multiply<const VECTORS: usize>(&self, columns: Range<usize>, output: &mut [P::Output]) {
        let count = self.left.count;
        if count < SHORT_TILE_ROWS {
            return self.multiply_tiles::<1, VECTORS>(0..count, columns, output);
        }
        let short_tiles = match count % TILE_ROWS {
            0 => 0,
            5 if count > TILE_ROWS => 0,
            3 | 4 => 1,
            _ => 2,
        };
        // Where the rows do not divide, the last tile overlaps the one before it.
        let split =
            count.saturating_sub(short_tiles * SHORT_TILE_ROWS).next_multiple_of(TILE_ROWS).min(count);
        if split > 0 {
            self.multiply_tiles::<TILE_ROWS, VECTORS>(0..split, columns.clone(), output);
        }
        if split < count {
            self.multiply_tiles::<SHORT_TILE_ROWS, VECTORS>(split..count, columns, output);
        }
    }

    #[inline(never)]
    fn multiply_tiles<const ROWS: usize, const VECTORS: usize>(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        output: &mut [P::Output],
    ) {
        vectorized!(self.panels.cut.level, |simd| {
            let (Self { left, panels, product, pitch }, lanes) = (*self, lanes(simd));
            assert!(
                VECTORS <= 2 || lanes == MOST_LANES || cfg!(target_arch = "aarch64"),
                "too few registers"
            );
            let (weights, panel_len) =
                (&panels.data[panels.cut.elements(&columns)], (1 + panels.cut.depth) * VECTORS * lanes);
            let extent = left.offsets.last().map_or(0, |offset| offset + left.run_len);
            let width = columns.end.min(panels.cut.columns);
            let mut ahead = Lookahead::new(weights, VECTORS * lanes, rows.start, left.count);
            for row in rows.clone().step_by(ROWS) {
                let row = row.min(rows.end - ROWS);
                let tile = Grid::new(&left.data[row * left.pitch..], ROWS, left.pitch, extent);
                let mut output = GridMut::new(&mut output[row * pitch..], ROWS, pitch, width);
                let (mut weights, mut column) = (weights, columns.start);
                while let Some(panel) = weights.split_off(..panel_len) {
                    let sums = tile_sums::<_, P, ROWS, VECTORS>(simd, tile, left, panel, &mut ahead);
                    unrolled!(vector in [0 1 2 3] < VECTORS, {
                        let len = if vector + 1 < VECTORS { lanes } else { lanes.min(width - column) };
                        unrolled!(row in [0 1 2 3 4 5] < ROWS, {
                            product.finish(simd, sums[row][vector], column, output.run(row, column, len));
                        });
                        column += lanes;
                    });
                }
            }
        });
    }
}

#[inline(always)]
fn tile_sums<S: Simd, P: Product, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    tile: Grid<P::Lane>,
    left: Rows<P::Lane>,
    panel: &[P::Lane],
    ahead: &mut Lookahead,
) -> [[P::Vector<S>; VECTORS]; ROWS] {
    let width = VECTORS * lanes(simd);
    let (bias, weights) = panel.split_at(width);
    let mut sums = [vectors::<S, P, VECTORS>(simd, bias); ROWS];
    for (number, offset) in left.offsets.iter().enumerate() {
        let first_line = if left.skips_weights { *offset } else { number * left.run_len };
        let lines = Grid::new(&weights[first_line * width..], left.run_len, width, width);
        let mut runs = [&[][..]; ROWS];
        for (row, run) in runs.iter_mut().enumerate() {
            *run = tile.run(row, *offset, left.run_len);
        }
        for index in 0..left.run_len {
            ahead.advance(width);
            let line = vectors::<S, P, VECTORS>(simd, lines.run(index, 0, width));
            for (sums, run) in sums.iter_mut().zip(runs) {
                let value = P::Vector::splat(simd, run[index]);
                for vector in 0..VECTORS {
                    sums[vector] = P::multiply_add(simd, value, line[vector], sums[vector]);
                }
            }
        }
    }
    sums
}

#[inline(always)]
fn vectors<S: Simd, P: Product, const N: usize>(simd: S, line: &[P::Lane]) -> [P::Vector<S>; N] {
    let mut vectors = [P::Vector::from_slice(simd, &line[..lanes(simd)]); N];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = P::Vector::from_slice(simd, &line[index * lanes(simd)..][..lanes(simd)]);
    }
    vectors
}

/// Fetches the next panels at an even pace while a block passes over the present ones. Otherwise the
/// first tile would wait for memory, and memory would idle during the others.
struct Lookahead {
    address: *const u8,
    step: usize,
}

impl Lookahead {
    /// For the tiles from `row` on, of a block of `rows`, which read `weights` in lines of `width`.
    #[inline(always)]
    fn new<L>(weights: &[L], width: usize, row: usize, rows: usize) -> Self {
        let bytes = width * size_of::<L>() / Self::fetches(width);
        let step = (bytes as u16).div_ceil(rows.div_ceil(TILE_ROWS) as u16).into();
        let done = row / TILE_ROWS * (size_of_val(weights) / bytes) * step;
        Self { address: weights.as_ptr_range().end.cast::<u8>().wrapping_add(done), step }
    }

    /// One for every two cache lines of a line of weights, which is enough from two tiles on.
    #[inline(always)]
    fn fetches(width: usize) -> usize {
        width.div_ceil(2 * MOST_LANES)
    }

    #[inline(always)]
    fn advance(&mut self, width: usize) {
        for _ in 0..Self::fetches(width) {
            prefetch(self.address);
            self.address = self.address.wrapping_add(self.step);
        }
    }
}
