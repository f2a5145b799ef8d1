//! The nodes that the interpreter leaves to the reference, but that vision networks have.

use super::elementwise::map_step;
use super::formulas::Formula;
use super::lanes::{NO_KERNEL, initialiser};
use super::walk::{Axis, Loops};
use crate::codegen::assembly::{Emitted, Emitter, Kernel};
use crate::codegen::constants::Address;
use crate::codegen::syntax::{float, record};
use crate::lower::program::Step;
use crate::lower::step::{Fallback, Lanes};
use crate::ops::{Binary, Op, Unary, Variadic, axis_index};
use crate::tensor::{Broadcast, DType, broadcast_shapes, fixed_dims, strides, to_dims};

pub(super) fn emit(emitter: &mut Emitter, step: &Step, fallback: &Fallback) -> Emitted {
    let shapes = Vec::from_iter(fallback.inputs.iter().flatten().map(Vec::as_slice));
    let emitted = match fallback.op {
        _ if shapes.is_empty() => None,
        Op::GatherElements { axis } => gather_elements(emitter, step, &shapes, axis),
        Op::LRN { .. } | Op::LpNormalization { .. } | Op::TopK { .. } => {
            along_lanes(emitter, step, fallback, shapes[0])
        }
        _ => element_by_element(emitter, step, fallback, &shapes),
    };
    emitted.ok_or_else(|| NO_KERNEL.into())
}

fn gather_elements(emitter: &mut Emitter, step: &Step, shapes: &[&[usize]], axis: i64) -> Option<()> {
    let &[data, indices] = shapes else { return None };
    let (axis, mut from) = (axis_index(axis, data.len()).ok()?, strides(data));
    let stride = std::mem::take(&mut from[axis]);
    let axes = indices.iter().zip(strides(indices)).zip(from);
    let loops = Loops(
        axes.map(|((&len, to), from)| Axis { len, strides: vec![to as isize, from as isize] }).collect(),
    );
    let layer = record! {
        walk: loops.initialiser(emitter),
        length: data[axis],
        stride: stride,
        element_bytes: step.outputs[0].dtype.bytes_for(1),
        has_wide_indices: u8::from(step.inputs[1].dtype == DType::I64),
    };
    emitter.call_on(Kernel::of("gather_elements.c", "gather_elements"), layer, step);
    Some(())
}

fn along_lanes(emitter: &mut Emitter, step: &Step, fallback: &Fallback, shape: &[usize]) -> Option<()> {
    let input = Some(&step.inputs[0]).filter(|input| input.dtype == DType::F32)?;
    let along = |axis| {
        let (outer, rest) = shape.split_at(axis_index(axis, shape.len()).ok()?);
        Some(Lanes { outer: outer.iter().product(), len: rest[0], inner: rest[1..].iter().product() })
    };
    match fallback.op {
        Op::LRN { size, alpha, beta, bias } => {
            let lanes = initialiser(&along(1)?, None);
            let layer = record! { lanes: lanes, size: size, alpha: float(alpha), beta: float(beta), bias: float(bias) };
            emitter.call_on(Kernel::of("local_response.c", "local_response"), layer, step);
        }
        Op::LpNormalization { axis, p } => {
            let layer = record! { lanes: initialiser(&along(axis)?, None), is_euclidean: u8::from(p != 1) };
            emitter.call_on(Kernel::of("unit_length.c", "unit_length"), layer, step);
        }
        Op::TopK { axis, largest, .. } => {
            let lanes = along(axis)?;
            let count = step.outputs[0].len / (lanes.outer * lanes.inner);
            let [values, positions] = [DType::F32, DType::I64].map(|dtype| {
                let result = step.outputs.iter().find(|result| result.dtype == dtype);
                result.map_or(Address::NOWHERE, |result| emitter.address(result))
            });
            let operands = [values, positions, emitter.address(input)];
            let layer =
                record! { lanes: initialiser(&lanes, None), count: count, wants_largest: u8::from(largest) };
            emitter.call(Kernel::of("top_k.c", "top_k"), layer, &operands);
        }
        _ => return None,
    }
    Some(())
}

fn element_by_element(
    emitter: &mut Emitter,
    step: &Step,
    fallback: &Fallback,
    shapes: &[&[usize]],
) -> Option<()> {
    let formula =
        formula(fallback, step.inputs[0].dtype, step.outputs[0].dtype).filter(|_| shapes.len() <= 3)?;
    let result =
        shapes.iter().try_fold(Vec::new(), |result, shape| broadcast_shapes(&result, &to_dims(shape)))?;
    let operands = [0, 1, 2].map(|port| shapes.get(port).copied().unwrap_or_default());
    let mut loops = Loops::of_broadcast(&Broadcast::new(&fixed_dims(&result)?, operands));
    loops.0.iter_mut().for_each(|axis| axis.strides.truncate(1 + shapes.len()));
    map_step(emitter, step, formula, loops);
    Some(())
}

/// For a first input of the type `from`, and a result of the type `to`.
fn formula(fallback: &Fallback, from: DType, to: DType) -> Option<Formula> {
    let has = |port| fallback.inputs.get(port).is_some_and(Option::is_some);
    let expression = match fallback.op {
        Op::Cast { .. } => return Some(Formula::of_cast(from, to)),
        Op::Unary(function) if to == DType::Bool => return Some(Formula::of_unary(function)),
        Op::Clip => match (has(1), has(2)) {
            (true, true) => "(a < b ? b : a) > c ? c : a < b ? b : a",
            (true, false) => "a < b ? b : a",
            (false, true) => "a > b ? b : a",
            (false, false) => "a",
        },
        Op::Binary(Binary::Mod { fmod: true }) if from == DType::F32 => "fmodf(a, b)",
        _ if from.is_float() || from == DType::U64 || has(2) => return None,
        ref op => of_integers(op, has(1))?,
    };
    Some(Formula { header: "integers.h", ..Formula::new(fallback.op.name(), expression, &[]) })
}

/// Unsigned arithmetic wraps around, as ONNX's does, where signed arithmetic would be undefined.
fn of_integers(op: &Op, has_two_inputs: bool) -> Option<&'static str> {
    Some(match op {
        Op::Unary(Unary::Abs) => "magnitude(a)",
        Op::Unary(Unary::Neg) => "0 - (uint64_t)a",
        Op::Binary(Binary::Add) => "(uint64_t)a + (uint64_t)b",
        Op::Binary(Binary::Sub) => "(uint64_t)a - (uint64_t)b",
        Op::Binary(Binary::Mul) => "(uint64_t)a * (uint64_t)b",
        Op::Binary(Binary::Div) => "quotient(a, b)",
        Op::Binary(Binary::Mod { fmod: true }) => "truncated_remainder(a, b)",
        Op::Binary(Binary::Mod { fmod: false }) => "floored_remainder(a, b)",
        Op::Binary(Binary::And) => "a && b",
        Op::Binary(Binary::Or) => "a || b",
        Op::Binary(Binary::Xor) => "a != b",
        Op::Binary(Binary::Equal) => "a == b",
        Op::Binary(Binary::Less) => "a < b",
        Op::Binary(Binary::LessOrEqual) => "a <= b",
        Op::Binary(Binary::Greater) => "a > b",
        Op::Binary(Binary::GreaterOrEqual) => "a >= b",
        Op::Variadic(Variadic::Min) if has_two_inputs => "a < b ? a : b",
        Op::Variadic(Variadic::Max) if has_two_inputs => "a > b ? a : b",
        _ => return None,
    })
}
