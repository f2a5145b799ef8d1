//! Steps that move elements: copies and resampling.

use super::elementwise::map_along;
use super::formulas::Formula;
use super::walk::Loops;
use crate::codegen::constants::Address;
use crate::codegen::emitter::Emitter;
use crate::codegen::syntax::record;
use crate::codegen::tables::Kernel;
use crate::lower::program::{Operand, Step};
use crate::lower::step::{Carry, Resampling};
use crate::lower::walk::Walk;
use crate::tensor::Tensor;

/// From this many adjacent bytes on, a call of the C library is quicker than a loop.
const LONG_RUN: usize = 16;

/// The largest side of a square in `c/transpose.c`.
const SQUARE: usize = 16;

pub(super) fn copy(emitter: &mut Emitter, step: &Step, walk: &Walk) {
    let width = step.outputs[0].dtype.bytes_for(1);
    let run = match walk.axes.last() {
        Some(row) if row.is_contiguous() => row.len * width,
        _ => 0,
    };
    if width == 4
        && let Some(loops) = Loops::of_walk(walk).into_transposition(SQUARE)
    {
        let operands = [emitter.address(&step.outputs[0]), emitter.element(&step.inputs[0], walk.start)];
        let settings = loops.initialiser(emitter);
        return emitter.call(Kernel::of("transpose.c", "walk"), settings, &operands);
    }
    if run < LONG_RUN && !walk.is_contiguous() {
        return map_along(emitter, step, Formula::new("move", "a", &[]), walk);
    }
    let mut rows = Loops::of_walk(walk).scaled(&[width; 2]);
    rows.0.pop();
    rows.0.extend(Loops::flat(run, 2).0);
    let operands = [emitter.address(&step.outputs[0]), emitter.element(&step.inputs[0], walk.start)];
    copy_rows(emitter, &rows, operands);
}

pub(super) fn carry(emitter: &mut Emitter, step: &Step, carry: Carry) {
    let target = &step.outputs[0];
    let source = step.carried.first().unwrap_or(&step.inputs[0]);
    let is_into_ring = carry == Carry::IntoRing;
    let (ring_end, ring_bytes) = emitter.ring_around(if is_into_ring { target } else { source });
    let bytes: usize = step.outputs.iter().map(Operand::bytes).sum();
    let settings = record! { bytes: bytes, ring_bytes: ring_bytes, is_into_ring: is_into_ring };
    let operands = [emitter.address(target), emitter.address(source), ring_end];
    emitter.call(Kernel::of("carry.c", "carry"), settings, &operands);
}

pub(super) fn copy_whole(emitter: &mut Emitter, target: &Operand, source: &Operand) {
    if source.len == 0 {
        return;
    }
    let operands = [target, source].map(|operand| emitter.address(operand));
    copy_rows(emitter, &Loops::flat(source.bytes(), 2), operands);
}

pub(super) fn copy_constant(emitter: &mut Emitter, target: &Operand, constant: Tensor) {
    let operands = [emitter.address(target), emitter.constant(constant)];
    copy_rows(emitter, &Loops::flat(target.bytes(), 2), operands);
}

fn copy_rows(emitter: &mut Emitter, bytes: &Loops, operands: [Address; 2]) {
    let settings = bytes.initialiser(emitter);
    emitter.call(Kernel::of("copy.c", "walk"), settings, &operands);
}

pub(super) fn resample(emitter: &mut Emitter, step: &Step, resampling: &Resampling) {
    let Resampling { outer, input, output, taps, inner } = *resampling;
    let has_weights = step.inputs.len() > 3;
    let (file, inner) = if has_weights {
        ("interpolate.c", inner)
    } else {
        ("nearest.c", step.outputs[0].dtype.bytes_for(inner))
    };
    let [height, width] =
        [0, 1].map(|axis| record! { input: input[axis], output: output[axis], taps: taps[axis] });
    let settings = record! { outer: outer, inner: inner, height: height, width: width };
    emitter.call_on(Kernel::of(file, "resample"), settings, step);
}
