//! Gathers, and scatters that replace elements.

use super::movement::copy_whole;
use super::walk::{Axis, Loops};
use crate::codegen::emitter::Emitter;
use crate::codegen::syntax::{braces, record};
use crate::codegen::tables::Kernel;
use crate::lower::program::{Operand, Step};
use crate::lower::step::Lanes;
use crate::ops::axis_index;
use crate::tensor::{DType, strides};

/// Where indices point, as in `c/indexed_copy.c` but counted in elements.
pub(super) struct Indexing {
    loops: Loops,
    lengths: Vec<usize>,
    stride: usize,
    run: usize,
}

impl Indexing {
    /// For Gather, where each of `count` indices picks from every lane.
    pub fn of_lanes(&Lanes { outer, len, inner }: &Lanes, count: usize) -> Self {
        let loops =
            Loops(vec![Axis::new(outer, [count * inner, len * inner, 0]), Axis::new(count, [inner, 0, 1])]);
        Self { loops, lengths: vec![len], stride: inner, run: inner }
    }

    /// For GatherElements and ScatterElements, where an index replaces its own position along `axis`.
    pub fn of_elements(data: &[usize], indices: &[usize], axis: i64) -> Option<Self> {
        let axis = axis_index(axis, data.len()).ok()?;
        let mut in_data = strides(data);
        let stride = std::mem::take(&mut in_data[axis]);
        let axes = indices.iter().zip(strides(indices)).zip(in_data);
        let loops = Loops(axes.map(|((&len, own), in_data)| Axis::new(len, [own, in_data, own])).collect());
        Some(Self { loops, lengths: vec![data[axis]], stride, run: 1 })
    }

    /// For GatherND and ScatterND, where the last axis of the indices holds one position for each indexed axis.
    pub fn of_tuples(data: &[usize], indices: &[usize], batch_axes: usize) -> Option<Self> {
        let (&depth, tuples) = indices.split_last().filter(|&(&depth, _)| depth > 0)?;
        let (lengths, inner) = data[batch_axes..].split_at(depth);
        let [batch, count, places, run] =
            [&data[..batch_axes], &tuples[batch_axes..], lengths, inner].map(|sizes| sizes.iter().product());
        let loops = Loops(vec![
            Axis::new(batch, [count * run, places * run, count * depth]),
            Axis::new(count, [run, 0, depth]),
        ]);
        Some(Self { loops, lengths: lengths.into(), stride: run, run })
    }

    pub fn gather(self, emitter: &mut Emitter, step: &Step) {
        self.emit(emitter, [&step.outputs[0], &step.inputs[0], &step.inputs[1]], false);
    }

    pub fn scatter(self, emitter: &mut Emitter, step: &Step) {
        let result = &step.outputs[0];
        let [data, indices, updates] = [0, 1, 2].map(|port| &step.inputs[port]);
        copy_whole(emitter, result, data);
        if updates.len > 0 {
            self.emit(emitter, [updates, result, indices], true);
        }
    }

    /// The operands are the side that is walked in order, the side that is indexed, and the indices.
    pub fn emit(self, emitter: &mut Emitter, operands @ [dense, _, indices]: [&Operand; 3], scatters: bool) {
        let width = dense.dtype.bytes_for(1);
        emitter.note_walk_rank(self.lengths.len());
        let settings = record! {
            walk: self.loops.scaled(&[width; 2]).initialiser(emitter),
            depth: self.lengths.len(),
            lengths: braces(&self.lengths),
            stride: self.stride * width,
            run_bytes: self.run * width,
            has_wide_indices: indices.dtype == DType::I64,
            scatters: scatters,
        };
        let operands = operands.map(|operand| emitter.address(operand));
        emitter.call(Kernel::of("indexed_copy.c", "indexed_copy"), settings, &operands);
    }
}
