//! The matrix product behind every dense kernel, float and 8-bit.
//!
//! A tile of up to six rows meets a panel of sixteen columns in twelve vector registers. The left operand
//! is never packed: a row is a few runs of elements, which is what a window on a channels-last image is.

use bytemuck::Pod;
use fearless_simd::{f32x8, prelude::*};

use super::panels::{PANEL, Panels};
use super::parallel::blocks;
use super::simd::{LANES, clamp, store_clipped, vectorized};

/// Rows in a full tile.
pub const TILE_ROWS: usize = 6;
/// Rows in a short tile. Fewer would take as long, waiting for each sum.
const SHORT_TILE_ROWS: usize = 4;
/// The most rows that pass over the weights together.
pub const BLOCK_ROWS: usize = 16 * TILE_ROWS;
/// Lines of weights that stay in the first-level cache beside a tile.
const CACHED_LINES: usize = 256;

/// The arithmetic of a product, and what becomes of its sums.
pub trait Product {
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

/// A few rows of the left operand. Row `r` is the runs `data[starts[r] + offset..][..run_len]`, one for
/// each of `offsets`.
#[derive(Clone, Copy)]
pub struct Tile<'a, L> {
    pub data: &'a [L],
    /// Those past `rows` must be readable too.
    pub starts: [usize; TILE_ROWS],
    pub rows: usize,
    pub offsets: &'a [usize],
    pub run_len: usize,
}

impl<'a, L> Tile<'a, L> {
    /// Rows of `depth` elements that start `pitch` apart.
    #[inline]
    pub fn of_rows(data: &'a [L], rows: usize, depth: usize, pitch: usize) -> Self {
        let starts = std::array::from_fn(|row| if row < rows { row * pitch } else { 0 });
        Self { data, starts, rows, offsets: &[0], run_len: depth }
    }
}

/// Multiplies up to `BLOCK_ROWS` rows by `panels`. `next_tile(n)` supplies the next `n` of them.
#[inline]
pub fn multiply_block<'a, P: Product>(
    rows: usize,
    mut next_tile: impl FnMut(usize) -> Tile<'a, P::Lane>,
    panels: Panels<P::Lane>,
    product: &P,
    output: &mut [P::Output],
    pitch: usize,
) {
    let mut tiles = [None; BLOCK_ROWS / TILE_ROWS];
    let (mut count, mut left) = (0, rows);
    while left > 0 {
        let two_short = left > TILE_ROWS && left <= 2 * SHORT_TILE_ROWS;
        let rows = if two_short { SHORT_TILE_ROWS } else { left.min(TILE_ROWS) };
        tiles[count] = Some(next_tile(rows));
        (count, left) = (count + 1, left - rows);
    }
    vectorized!(|simd| multiply_tiles(simd, &tiles[..count], panels, product, output, pitch));
}

/// Multiplies a matrix whose rows start `input_pitch` apart by `panels`.
pub fn multiply<P: Product>(
    rows: usize,
    input: &[P::Lane],
    input_pitch: usize,
    panels: Panels<P::Lane>,
    product: &P,
    output: &mut [P::Output],
    pitch: usize,
) {
    for block in blocks(0..rows, BLOCK_ROWS, TILE_ROWS) {
        let mut row = block.start;
        let next_tile = |rows| {
            let data = &input[row * input_pitch..];
            row += rows;
            Tile::of_rows(data, rows, panels.depth, input_pitch)
        };
        multiply_block(block.len(), next_tile, panels, product, &mut output[block.start * pitch..], pitch);
    }
}

#[inline(always)]
fn multiply_tiles<S: Simd, P: Product>(
    simd: S,
    tiles: &[Option<Tile<P::Lane>>],
    panels: Panels<P::Lane>,
    product: &P,
    output: &mut [P::Output],
    pitch: usize,
) {
    let panel_len = 1 + panels.depth;
    let cached_columns = (CACHED_LINES / panel_len).max(1) * PANEL;
    for first_column in (0..panels.columns).step_by(cached_columns) {
        let mut row = 0;
        for tile in tiles.iter().flatten() {
            for column in (first_column..panels.columns.min(first_column + cached_columns)).step_by(PANEL) {
                let panel = &panels.lines[column / PANEL * panel_len..][..panel_len];
                let width = PANEL.min(panels.columns - column);
                let place = Place { output: &mut output[row * pitch + column..], pitch, column, width };
                match (tile.rows > SHORT_TILE_ROWS, width > LANES) {
                    (true, true) => multiply_tile::<S, P, TILE_ROWS, 2>(simd, tile, panel, product, place),
                    (false, true) => {
                        multiply_tile::<S, P, SHORT_TILE_ROWS, 2>(simd, tile, panel, product, place)
                    }
                    (_, false) => multiply_tile::<S, P, TILE_ROWS, 1>(simd, tile, panel, product, place),
                }
            }
            row += tile.rows;
        }
    }
}

/// Where the product of a tile and a panel goes.
struct Place<'a, T> {
    output: &'a mut [T],
    pitch: usize,
    column: usize,
    width: usize,
}

#[inline(always)]
fn multiply_tile<S: Simd, P: Product, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    tile: &Tile<P::Lane>,
    panel: &[[P::Lane; PANEL]],
    product: &P,
    place: Place<P::Output>,
) {
    let mut sums = [vectors::<S, P, VECTORS>(simd, &panel[0]); ROWS];
    let mut weights = &panel[1..];
    for offset in tile.offsets {
        let lines;
        (lines, weights) = weights.split_at(tile.run_len);
        let mut runs = [tile.data; ROWS];
        for (run, start) in runs.iter_mut().zip(tile.starts) {
            *run = &tile.data[start + offset..][..lines.len()];
        }
        for (index, line) in lines.iter().enumerate() {
            let line = vectors::<S, P, VECTORS>(simd, line);
            for row in 0..ROWS {
                let value = P::Vector::splat(simd, runs[row][index]);
                for vector in 0..VECTORS {
                    sums[row][vector] = P::multiply_add(value, line[vector], sums[row][vector]);
                }
            }
        }
    }

    let Place { output, pitch, column, width } = place;
    if tile.rows == ROWS && width == VECTORS * LANES {
        for (row, sums) in sums.into_iter().enumerate() {
            let output = &mut output[row * pitch..][..VECTORS * LANES];
            for (vector, sums) in sums.into_iter().enumerate() {
                store_clipped(product.finish(sums, column + vector * LANES), &mut output[vector * LANES..]);
            }
        }
    } else {
        // Indexing a copy lets the sums themselves stay in registers.
        let sums = std::hint::black_box(sums);
        for (row, sums) in sums[..tile.rows].iter().enumerate() {
            let outputs = output[row * pitch..][..width].chunks_mut(LANES);
            for (vector, (sums, output)) in sums.iter().zip(outputs).enumerate() {
                store_clipped(product.finish(*sums, column + vector * LANES), output);
            }
        }
    }
}

#[inline(always)]
fn vectors<S: Simd, P: Product, const N: usize>(simd: S, line: &[P::Lane; PANEL]) -> [P::Vector<S>; N] {
    let mut vectors = [P::Vector::from_slice(simd, &line[..LANES]); N];
    vectors[N - 1] = P::Vector::from_slice(simd, &line[(N - 1) * LANES..][..LANES]);
    vectors
}
