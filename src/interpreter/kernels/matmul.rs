//! The product of two matrices that are both known only at run time.

use std::iter;

use super::gemm::{BLOCK_ROWS, FloatProduct, Rows, multiply};
use super::panels::{PANEL, Panels, line_count, pack_column};
use super::parallel::Job;
use super::simd::padded;

/// `[rows, depth]` times `[depth, columns]`, all dense and row-major.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MatMul {
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    /// Whether the right operand is stored as `[columns, depth]`.
    pub transpose_b: bool,
}

impl MatMul {
    pub fn scratch_len(&self) -> usize {
        line_count(self.depth, self.columns) * PANEL
    }

    pub fn run(&self, a: &[f32], b: &[f32], output: &mut [f32], scratch: &mut [f32]) {
        let Self { rows, depth, columns, .. } = *self;
        let (lines, _) = scratch[..self.scratch_len()].as_chunks_mut();
        self.pack(b, lines);
        let panels = Panels { lines, depth, columns };
        let job = Job { grain: BLOCK_ROWS, ..Job::new(rows, depth * columns) };
        job.run(output, columns, &mut [], &|rows, output, _| {
            let rows = Rows::new(&a[rows.start * depth..], rows.len(), depth, depth);
            multiply(rows, panels, FloatProduct(None), output, columns);
        });
    }

    fn pack(&self, b: &[f32], lines: &mut [[f32; PANEL]]) {
        let Self { depth, columns, .. } = *self;
        if self.transpose_b {
            // Stale scratch in the spare columns could be subnormal, which is slow to multiply.
            lines[columns / PANEL * (1 + depth)..].fill([0.0; PANEL]);
            for column in 0..columns {
                pack_column(
                    lines,
                    depth,
                    column,
                    iter::once(&0.0).chain(&b[column * depth..][..depth]).copied(),
                );
            }
        } else {
            for (index, panel) in lines.chunks_mut(1 + depth).enumerate() {
                panel[0] = [0.0; PANEL];
                for (line, row) in panel[1..].iter_mut().zip(b.chunks(columns)) {
                    *line = padded(&row[index * PANEL..]);
                }
            }
        }
    }
}
