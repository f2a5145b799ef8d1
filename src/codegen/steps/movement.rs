//! Steps that move elements: copies, gathers and resampling.

use super::elementwise::{map_along, start};
use super::formulas::Formula;
use super::walk::Loops;
use crate::codegen::assembly::{Emitter, Kernel};
use crate::codegen::syntax::record;
use crate::lower::program::Step;
use crate::lower::step::{Lanes, Resampling};
use crate::lower::walk::Walk;
use crate::tensor::DType;

/// From this many adjacent bytes on, a call of the C library is quicker than a loop.
const LONG_RUN: usize = 16;

pub(super) fn copy(emitter: &mut Emitter, step: &Step, walk: &Walk) {
    let width = step.outputs[0].dtype.bytes_for(1);
    let run = walk.axes.last().filter(|row| row.is_contiguous()).map_or(0, |row| row.len * width);
    if run < LONG_RUN && !walk.is_contiguous() {
        return map_along(emitter, step, Formula::new("move", "a", &[]), walk);
    }
    let mut rows = Loops::of_walk(walk).scaled(&[width; 2]);
    rows.0.pop();
    rows.0.extend(Loops::flat(run, 2).0);
    let layer = rows.initialiser(emitter);
    let operands = [emitter.address(&step.outputs[0]), start(emitter, &step.inputs[0], walk.start).0];
    emitter.call(Kernel::of("copy.c", "walk"), layer, &operands);
}

pub(super) fn gather(emitter: &mut Emitter, step: &Step, lanes: &Lanes) {
    let (row_bytes, indices) = (step.outputs[0].dtype.bytes_for(lanes.inner), &step.inputs[1]);
    let layer = record! {
    outer: lanes.outer, length: lanes.len, row_bytes: row_bytes, count: indices.len, has_wide_indices: u8::from(indices.dtype == DType::I64) };
    emitter.call_on(Kernel::of("gather.c", "gather"), layer, step);
}

pub(super) fn resample(emitter: &mut Emitter, step: &Step, resampling: &Resampling) {
    let Resampling { outer, input, output, taps, inner } = *resampling;
    let has_weights = step.inputs.len() > 3;
    let (file, inner) = match has_weights {
        true => ("interpolate.c", inner),
        false => ("nearest.c", step.outputs[0].dtype.bytes_for(inner)),
    };
    let [height, width] =
        [0, 1].map(|axis| record! { input: input[axis], output: output[axis], taps: taps[axis] });
    let layer = record! { outer: outer, inner: inner, height: height, width: width };
    emitter.call_on(Kernel::of(file, "resample"), layer, step);
}
