//! The matrix product behind every dense kernel, float and 8-bit.
//!
//! A tile of up to six rows meets a panel of sixteen columns in twelve vector registers. The left operand
//! is never packed: a row is a few runs of elements, which is what a window on a channels-last image is.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{f32x8, prelude::*};

use super::panels::{PANEL, Panels};
use super::parallel::blocks;
use super::simd::{LANES, clamp, vectorized};
use super::views::{Grid, GridMut, prefetch};

/// Rows in a full tile.
pub const TILE_ROWS: usize = 6;
/// Rows in a short tile. Fewer would take as long, waiting for each sum.
const SHORT_TILE_ROWS: usize = 4;
/// The most rows that pass over the weights together.
pub const BLOCK_ROWS: usize = 16 * TILE_ROWS;
/// Lines of weights that stay in the first-level cache beside a tile.
const CACHED_LINES: usize = 256;

/// The arithmetic of a product, and what becomes of its sums.
pub trait Product: Copy {
    /// 32 bits of either operand.
    type Lane: Pod;
    type Vector<S: Simd>: SimdBase<S, Element = Self::Lane>;
    type Output: Pod;

    fn multiply_add<S: Simd>(a: Self::Vector<S>, b: Self::Vector<S>, sum: Self::Vector<S>)
    -> Self::Vector<S>;

    /// The outputs for a vector of sums, the first of which belongs to `column`.
    fn finish<S: Simd>(&self, sums: Self::Vector<S>, column: usize) -> [Self::Output; LANES];
}

/// A float product, clamped to a minimum and a maximum if it has them.
#[derive(Clone, Copy)]
pub struct FloatProduct(pub Option<(f32, f32)>);

impl Product for FloatProduct {
    type Lane = f32;
    type Vector<S: Simd> = f32x8<S>;
    type Output = f32;

    #[inline(always)]
    fn multiply_add<S: Simd>(a: f32x8<S>, b: f32x8<S>, sum: f32x8<S>) -> f32x8<S> {
        a.mul_add(b, sum)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, sums: f32x8<S>, _column: usize) -> [f32; LANES] {
        match self.0 {
            Some((min, max)) => *clamp(sums, min, max),
            None => *sums,
        }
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
}

impl<'a, L> Rows<'a, L> {
    /// Rows of `depth` adjacent elements.
    pub fn new(data: &'a [L], count: usize, pitch: usize, depth: usize) -> Self {
        Self { data, count, pitch, offsets: &[0], run_len: depth }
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
    let cached_columns = (CACHED_LINES / (1 + panels.depth)).max(1) * PANEL;
    let whole = panels.columns / PANEL * PANEL;
    for block in blocks(0..left.count, BLOCK_ROWS, TILE_ROWS) {
        let left = Rows { data: &left.data[block.start * left.pitch..], count: block.len(), ..left };
        let operands = Operands { left, panels, product };
        let output = &mut output[block.start * pitch..];
        let mut column = 0;
        while column < whole {
            let end = whole.min(column + cached_columns);
            operands.multiply::<2>(column..end, &mut output[column..], pitch);
            column = end;
        }
        match panels.columns - whole {
            0 => {}
            LANES => operands.multiply::<1>(whole..panels.columns, &mut output[whole..], pitch),
            _ => operands.multiply_ragged(whole, &mut output[whole..], pitch),
        }
    }
}

/// A block of rows, and all that it is multiplied by.
#[derive(Clone, Copy)]
struct Operands<'a, P: Product> {
    left: Rows<'a, P::Lane>,
    panels: Panels<'a, P::Lane>,
    product: P,
}

impl<P: Product> Operands<'_, P> {
    /// Computes the last panel, from `column` on, which ends within a vector.
    #[inline(never)]
    fn multiply_ragged(&self, column: usize, output: &mut [P::Output], pitch: usize) {
        let width = self.panels.columns - column;
        let mut rows = [[<P::Output as bytemuck::Zeroable>::zeroed(); PANEL]; BLOCK_ROWS];
        let multiply = if width > LANES { Self::multiply::<2> } else { Self::multiply::<1> };
        multiply(self, column..self.panels.columns, rows.as_flattened_mut(), PANEL);
        for (row, output) in rows[..self.left.count].iter().zip(output.chunks_mut(pitch)) {
            output[..width].copy_from_slice(&row[..width]);
        }
    }

    /// Computes `VECTORS` vectors of each panel in `columns`, the first of which starts `output`.
    #[inline]
    fn multiply<const VECTORS: usize>(&self, columns: Range<usize>, output: &mut [P::Output], pitch: usize) {
        let count = self.left.count;
        if count < SHORT_TILE_ROWS {
            return self.multiply_tiles::<1, VECTORS>(0..count, columns, output, pitch);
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
            self.multiply_tiles::<TILE_ROWS, VECTORS>(0..split, columns.clone(), output, pitch);
        }
        if split < count {
            self.multiply_tiles::<SHORT_TILE_ROWS, VECTORS>(split..count, columns, output, pitch);
        }
    }

    #[inline(never)]
    fn multiply_tiles<const ROWS: usize, const VECTORS: usize>(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        output: &mut [P::Output],
        pitch: usize,
    ) {
        vectorized!(|simd| {
            let Self { left, panels, product } = *self;
            let (panel_len, panel_count) = (1 + panels.depth, columns.len().div_ceil(PANEL));
            let lines = &panels.lines[columns.start / PANEL * panel_len..][..panel_count * panel_len];
            let extent = left.offsets.last().map_or(0, |offset| offset + left.run_len);
            let mut ahead = Lookahead::new(lines, rows.start, left.count);
            for row in rows.clone().step_by(ROWS) {
                let row = row.min(rows.end - ROWS);
                let tile = Grid::new(&left.data[row * left.pitch..], ROWS, left.pitch, extent);
                let width = (panel_count - 1) * PANEL + VECTORS * LANES;
                let mut output = GridMut::new(&mut output[row * pitch..], ROWS, pitch, width);
                let (mut lines, mut column) = (lines, 0);
                while let Some(panel) = lines.split_off(..panel_len) {
                    let sums = tile_sums::<_, P, ROWS, VECTORS>(simd, tile, &left, panel, &mut ahead);
                    for vector in 0..VECTORS {
                        let column = column + vector * LANES;
                        for (row, sums) in sums.iter().enumerate() {
                            output.set(row, column, product.finish(sums[vector], columns.start + column));
                        }
                    }
                    column += PANEL;
                }
            }
        });
    }
}

#[inline(always)]
fn tile_sums<S: Simd, P: Product, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    tile: Grid<P::Lane>,
    left: &Rows<P::Lane>,
    panel: &[[P::Lane; PANEL]],
    ahead: &mut Lookahead,
) -> [[P::Vector<S>; VECTORS]; ROWS] {
    let mut sums = [vectors::<S, P, VECTORS>(simd, &panel[0]); ROWS];
    let mut weights = &panel[1..];
    for offset in left.offsets {
        let lines;
        (lines, weights) = weights.split_at(left.run_len);
        let mut runs = [&[][..]; ROWS];
        for (row, run) in runs.iter_mut().enumerate() {
            *run = tile.run(row, *offset, lines.len());
        }
        for index in 0..lines.len() {
            ahead.advance();
            let line = vectors::<S, P, VECTORS>(simd, &lines[index]);
            for (sums, run) in sums.iter_mut().zip(runs) {
                let value = P::Vector::splat(simd, run[index]);
                for vector in 0..VECTORS {
                    sums[vector] = P::multiply_add(value, line[vector], sums[vector]);
                }
            }
        }
    }
    sums
}

#[inline(always)]
fn vectors<S: Simd, P: Product, const N: usize>(simd: S, line: &[P::Lane; PANEL]) -> [P::Vector<S>; N] {
    let mut vectors = [P::Vector::from_slice(simd, &line[..LANES]); N];
    vectors[N - 1] = P::Vector::from_slice(simd, &line[(N - 1) * LANES..][..LANES]);
    vectors
}

/// Fetches the next panels at an even pace while a block passes over the present ones. Otherwise the
/// first tile would wait for memory, and memory would idle during the others.
struct Lookahead {
    address: *const u8,
    step: usize,
}

impl Lookahead {
    /// For the tiles from `row` on, of a block of `rows`.
    #[inline(always)]
    fn new<L>(lines: &[[L; PANEL]], row: usize, rows: usize) -> Self {
        let step = (size_of::<[L; PANEL]>() as u8).div_ceil(rows.div_ceil(TILE_ROWS) as u8).into();
        let done = row / TILE_ROWS * lines.len() * step;
        Self { address: lines.as_ptr_range().end.cast::<u8>().wrapping_add(done), step }
    }

    #[inline(always)]
    fn advance(&mut self) {
        prefetch(self.address);
        self.address = self.address.wrapping_add(self.step);
    }
}
