//! The right operand of a matrix product, laid out in the order in which `gemm` reads it.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

/// Columns in a panel: two vectors, and one cache line.
pub const PANEL: usize = 16;

/// A matrix cut into panels of `PANEL` columns. Each holds a line of biases, then `depth` lines of weights.
#[derive(Clone, Copy)]
pub struct Panels<'a, L> {
    pub lines: &'a [[L; PANEL]],
    pub depth: usize,
    pub columns: usize,
}

/// The number of lines in the panels of a matrix.
pub fn line_count(depth: usize, columns: usize) -> usize {
    columns.div_ceil(PANEL) * (1 + depth)
}

/// Writes the bias and the weights of one column into the panels of a matrix.
pub fn pack_column<L>(
    lines: &mut [[L; PANEL]],
    depth: usize,
    column: usize,
    values: impl Iterator<Item = L>,
) {
    let panel = &mut lines[column / PANEL * (1 + depth)..][..1 + depth];
    values.enumerate().for_each(|(line, value)| panel[line][column % PANEL] = value);
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u32; PANEL]);

/// The panels of several matrices of one size.
pub struct Packed<L> {
    lines: Vec<CacheLine>,
    depth: usize,
    columns: usize,
    lane: PhantomData<L>,
}

impl<L: Pod> Packed<L> {
    pub fn zeroed(matrices: usize, depth: usize, columns: usize) -> Self {
        let lines = bytemuck::zeroed_vec(matrices * line_count(depth, columns));
        Self { lines, depth, columns, lane: PhantomData }
    }

    /// `column(matrix, column)` yields that column's bias, then its weights.
    pub fn new<I: Iterator<Item = L>>(
        matrices: usize,
        depth: usize,
        columns: usize,
        column: impl Fn(usize, usize) -> I,
    ) -> Self {
        let mut packed = Self::zeroed(matrices, depth, columns);
        for matrix in 0..matrices {
            let lines = packed.lines_mut(matrix);
            (0..columns).for_each(|index| pack_column(lines, depth, index, column(matrix, index)));
        }
        packed
    }

    pub fn matrix(&self, index: usize) -> Panels<'_, L> {
        let len = line_count(self.depth, self.columns);
        let lines = bytemuck::cast_slice(&self.lines[index * len..][..len]);
        Panels { lines, depth: self.depth, columns: self.columns }
    }

    pub fn lines_mut(&mut self, matrix: usize) -> &mut [[L; PANEL]] {
        let len = line_count(self.depth, self.columns);
        bytemuck::cast_slice_mut(&mut self.lines[matrix * len..][..len])
    }
}

/// One filter's weights, stored channel by channel as in ONNX, in the order of a patch: tap by tap.
pub fn taps_first<T: Copy>(filter: &[T], taps: usize) -> impl Iterator<Item = T> {
    (0..taps).flat_map(move |tap| filter.iter().skip(tap).step_by(taps).copied())
}
