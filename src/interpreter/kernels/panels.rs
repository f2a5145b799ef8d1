//! The right operand of a matrix product, laid out in the order in which `gemm` reads it.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::Level;

use super::simd::{MOST_LANES, lanes_at, level_for};
use crate::interpreter::buffer::Buffer;

/// How a matrix is cut into panels, each as wide as the vectors of a tile; the last may have fewer vectors.
/// A panel holds a line of biases, then `depth` lines of weights.
#[derive(Clone, Copy)]
pub struct Cut {
    pub level: Level,
    pub depth: usize,
    pub columns: usize,
    pub lanes: usize,
    /// The columns in a whole panel.
    pub panel: usize,
}

impl Cut {
    pub fn new(depth: usize, columns: usize) -> Self {
        Self::at(level_for(columns.next_multiple_of(MOST_LANES / 2)), depth, columns)
    }

    pub fn at(level: Level, depth: usize, columns: usize) -> Self {
        /// A wide panel any deeper would not stay in the second-level cache beside the next.
        const DEEPEST_WIDE_PANEL: usize = 1024;
        let lanes = lanes_at(level);
        let has_32_registers = lanes == MOST_LANES || cfg!(target_arch = "aarch64");
        let vectors = if has_32_registers && depth <= DEEPEST_WIDE_PANEL { 4 } else { 2 };
        Self { level, depth, columns, lanes, panel: vectors * lanes }
    }

    /// The columns, with those that fill the last vector.
    pub fn padded_columns(&self) -> usize {
        (self.columns + self.lanes - 1) & !(self.lanes - 1)
    }

    /// The elements in all panels.
    pub fn len(&self) -> usize {
        (1 + self.depth) * self.padded_columns()
    }

    /// The padded columns of each panel, and its elements.
    pub fn panels(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> + use<> {
        let (cut, end) = (*self, self.padded_columns());
        (0..end).step_by(cut.panel).map(move |start| {
            let columns = start..end.min(start + cut.panel);
            (columns.clone(), cut.elements(&columns))
        })
    }

    /// The elements of the panels that hold `columns`.
    #[inline]
    pub fn elements(&self, columns: &Range<usize>) -> Range<usize> {
        columns.start * (1 + self.depth)..columns.end * (1 + self.depth)
    }
}

/// One matrix.
#[derive(Clone, Copy)]
pub struct Panels<'a, L> {
    pub data: &'a [L],
    pub cut: Cut,
}

/// Several matrices of one size.
pub struct Packed<L> {
    data: Buffer<L>,
    pub cut: Cut,
}

impl<L: Pod> Packed<L> {
    pub fn zeroed(matrices: usize, cut: Cut) -> Self {
        Self { data: Buffer::zeroed(matrices * cut.len()), cut }
    }

    /// `column(matrix, column)` yields that column's bias, then its weights.
    pub fn new<I: Iterator<Item = L>>(matrices: usize, cut: Cut, column: impl Fn(usize, usize) -> I) -> Self {
        let mut packed = Self::zeroed(matrices, cut);
        for matrix in 0..matrices {
            for (columns, elements) in cut.panels() {
                let panel = &mut packed.matrix_mut(matrix)[elements];
                for (lane, index) in (columns.start..columns.end.min(cut.columns)).enumerate() {
                    let values = column(matrix, index).enumerate();
                    values.for_each(|(line, value)| panel[line * columns.len() + lane] = value);
                }
            }
        }
        packed
    }

    pub fn matrix(&self, index: usize) -> Panels<'_, L> {
        let len = self.cut.len();
        Panels { data: &self.data[index * len..][..len], cut: self.cut }
    }

    pub fn matrix_mut(&mut self, index: usize) -> &mut [L] {
        let len = self.cut.len();
        &mut self.data[index * len..][..len]
    }
}

/// One filter's weights, stored channel by channel as in ONNX, in the order of a patch: tap by tap.
pub fn taps_first<T: Copy>(filter: &[T], taps: usize) -> impl Iterator<Item = T> {
    (0..taps).flat_map(move |tap| filter.iter().skip(tap).step_by(taps).copied())
}
