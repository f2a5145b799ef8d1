//! The tensors that a Loop stores, and how they are read again.

use crate::graph::{Build, Graph, ValueId};
use crate::ops::{Binary, Op};
use crate::stream::numbers::{Built, FIRST_OPSET_OF_RANGE, Numbers};
use crate::stream::timing::Track;
use crate::tensor::Tensor;

/// All the rows of a tensor, as a Loop gave them. They are its first axis, so that no copy is needed to join the bands.
#[derive(Clone, Copy)]
pub(super) struct Stack {
    pub value: ValueId,
    pub rank: usize,
    /// The axis of the rows in the original.
    pub axis: usize,
    /// How many rows come before the first real one.
    pub delay: usize,
}

impl Stack {
    /// What one turn adds to the stack, given its `rows`.
    pub fn slice_of(body: &mut Graph, rows: ValueId, rank: usize, track: Track) -> Built {
        let mut perm: Vec<_> = (0..rank).collect();
        perm[..=track.axis].rotate_right(1);
        body.add(Op::Transpose { perm }, &[rows])
    }

    /// From a Loop's result, which has the turns as one more axis.
    pub fn new(graph: &mut Graph, stacked: ValueId, rank: usize, track: Track) -> Built<Self> {
        let shape = graph.add(Op::Shape { start: 0, end: None }, &[stacked])?;
        let band_shape = graph.slice(shape, 0, 1..rank + 1)?;
        let shape = graph.with_entries(band_shape, rank, &[0], -1.0)?;
        let value = graph.add(Op::Reshape { allow_zero: false }, &[stacked, shape])?;
        Ok(Self { value, rank, axis: track.axis, delay: track.delay })
    }

    /// The original's rows at `positions`.
    pub fn rows(&self, graph: &mut Graph, positions: ValueId) -> Built {
        let positions = graph.with_number(Binary::Add, positions, self.delay as i64)?;
        let rows = graph.add(Op::Gather { axis: 0 }, &[self.value, positions])?;
        self.in_original_layout(graph, rows)
    }

    /// The original, which has `length` rows.
    pub fn whole(&self, graph: &mut Graph, length: ValueId) -> Built {
        let start = graph.ints(&[self.delay as i64]);
        let end = graph.with_number(Binary::Add, length, self.delay as i64)?;
        let has_lines = self.axis > 0 && self.axis + 1 < self.rank;
        if has_lines && graph.opset() >= FIRST_OPSET_OF_RANGE {
            return self.gathered(graph, start, end);
        }
        let real = graph.add(Op::Slice, &[self.value, start, end])?;
        self.in_original_layout(graph, real)
    }

    /// The rows from `start` to `end` in the original's layout, by one Gather. A Slice and a Transpose would make
    /// onnxruntime hold the tensor twice more.
    ///
    /// The stack of an image is `[rows, N, C, W]`, so line `(row * N + n) * C + c` of it goes to `[n, c, row]`.
    fn gathered(&self, graph: &mut Graph, start: ValueId, end: ValueId) -> Built {
        let shape = graph.add(Op::Shape { start: 0, end: None }, &[self.value])?;
        let reshape = Op::Reshape { allow_zero: false };
        let [zero, one, any] = [0, 1, -1].map(|number| graph.ints(&[number]));

        let line_shape = graph.slice(shape, 0, self.axis + 1..self.rank)?;
        let list_shape = graph.concat(&[any, line_shape], 0)?;
        let lines = graph.add(reshape.clone(), &[self.value, list_shape])?;

        let mut lines_per_row = graph.entry(shape, 1)?;
        for place in 2..=self.axis {
            let size = graph.entry(shape, place)?;
            lines_per_row = graph.add(Binary::Mul, &[lines_per_row, size])?;
        }
        let rows = range(graph, start, end)?;
        let first_lines = graph.add(Binary::Mul, &[rows, lines_per_row])?;

        let outer_shape = graph.slice(shape, 0, 1..self.axis + 1)?;
        let column_shape = graph.concat(&[outer_shape, one], 0)?;
        let within_row = range(graph, zero, lines_per_row)?;
        let within_row = graph.add(reshape, &[within_row, column_shape])?;
        let picks = graph.add(Binary::Add, &[within_row, first_lines])?;
        graph.add(Op::Gather { axis: 0 }, &[lines, picks])
    }

    fn in_original_layout(&self, graph: &mut Graph, rows: ValueId) -> Built {
        let mut perm: Vec<_> = (0..self.rank).collect();
        perm[..=self.axis].rotate_left(1);
        graph.add(Op::Transpose { perm }, &[rows])
    }
}

/// The numbers from `start` to `end`, less one. Both are lists of one.
fn range(graph: &mut Graph, start: ValueId, end: ValueId) -> Built {
    let start = graph.reshape(start, &[])?;
    let end = graph.reshape(end, &[])?;
    let step = graph.constant(Tensor::scalar(1i64));
    graph.add(Op::Range, &[start, end, step])
}
