//! Quantisation, and operators between 8-bit tensors.
//!
//! Sums of 8-bit products are exact in `f64`, so the float operators compute them.

use half::f16;

use super::copy::{Walk, copy};
use super::number::{Number, along_axis, load, zip};
use super::{Call, EvalError, Evaluated, apply};
use crate::ops::{Conv, Gemm, Op, Quantization, QuantizedPort, QuantizedPorts};
use crate::tensor::{DType, Tensor, broadcast_shapes, show_shape, to_dims};

/// Rounds as arithmetic in `dtype` does, for where that decides the rounding to an integer.
fn rounded(dtype: DType, value: f64) -> f64 {
    match dtype {
        DType::F16 => f16::from_f64(value).to_f64(),
        DType::F32 => f64::from(value as f32),
        _ => value,
    }
}

/// The scale and the zero point of a QuantizeLinear or DequantizeLinear, shaped to broadcast.
fn parameters(call: &Call, op: &Quantization) -> Evaluated<[Tensor; 2]> {
    let axis = op.varying_axis(&call.operands)?;
    let shape = call.shape();
    let scale = call.input(1)?;
    let spread = |values: &Tensor| match axis {
        None => Ok(values.reshaped(Vec::new())?),
        Some(axis) if op.block_size == 0 => along_axis(values, axis, shape.len()),
        Some(axis) => {
            let mut walks = Walk::whole(scale.shape());
            walks[axis] =
                Walk::listed(scale.shape(), axis, (0..shape[axis]).map(|k| Some(k / op.block_size)));
            copy(values, &walks, None, shape)
        }
    };
    Ok([spread(scale)?, call.optional(2).map_or(Ok(Tensor::scalar(0u8)), spread)?])
}

pub(super) fn quantize(call: &Call, op: &Quantization) -> Evaluated {
    let [scale, zero] = parameters(call, op)?;
    let (least, greatest) = f64::limits(call.dtype());
    let precision = scale.dtype();
    zip([call.input(0)?, &scale, &zero], call.dtype(), call.shape(), &|[x, scale, zero]: [f64; 3]| {
        (rounded(precision, x / scale).round_ties_even() + zero).clamp(least, greatest)
    })
}

pub(super) fn dequantize(call: &Call, op: &Quantization) -> Evaluated {
    let [scale, zero] = parameters(call, op)?;
    zip([call.input(0)?, &scale, &zero], call.dtype(), call.shape(), &|[q, scale, zero]: [f64; 3]| {
        rounded(DType::F32, q - zero) * scale
    })
}

pub(super) fn dynamic(call: &Call) -> Evaluated<Vec<Tensor>> {
    let input = call.input(0)?;
    let widen = |(min, max): (f32, f32), &x: &f32| (min.min(x), max.max(x));
    let (min, max) = input.values::<f32>()?.iter().fold((0.0, 0.0), widen);
    let scale = if max == min { 1.0 } else { (max - min) / f32::from(u8::MAX) };
    let zero = Tensor::scalar((-min / scale).round_ties_even() as u8);
    let scale = Tensor::scalar(scale);
    let op = Op::QuantizeLinear(Quantization::default());
    Ok(vec![apply(&op, &[Some(input), Some(&scale), Some(&zero)])?, scale, zero])
}

/// A scale or zero point for a tensor of `shape`: one value, one for each position along `axis`, or a
/// tensor that broadcasts. An absent one is zero.
fn spread(parameter: Option<&Tensor>, shape: &[usize], axis: usize) -> Evaluated {
    let spread = match parameter {
        None => Tensor::scalar(0u8),
        Some(single) if single.len() == 1 => single.reshaped(Vec::new())?,
        Some(vector) if vector.shape().len() == 1 => along_axis(vector, axis, shape.len())?,
        Some(tensor) => tensor.clone(),
    };
    if broadcast_shapes(&to_dims(spread.shape()), &to_dims(shape)) != Some(to_dims(shape)) {
        let own = show_shape(spread.shape());
        let shape = show_shape(shape);
        return Err(EvalError::Invalid(format!(
            "a scale or zero point of shape {own} does not suit {shape}"
        )));
    }
    Ok(spread)
}

/// The exact sums of a Conv, Gemm or MatMul of two operands, each with its zero point, and a bias.
fn sums(op: &Op, operands: [(&Tensor, Option<&Tensor>); 2], bias: Option<&Tensor>) -> Evaluated {
    let [a_rank, b_rank] = operands.map(|(data, _)| data.shape().len());
    let axes = match op {
        Op::Conv(_) => [1, 0],
        Op::Gemm(gemm) => [usize::from(gemm.trans_a), usize::from(!gemm.trans_b)],
        _ => [a_rank.saturating_sub(2), b_rank - 1],
    };
    let centred = |(data, zero): (&Tensor, Option<&Tensor>), axis| {
        let zero = spread(zero, data.shape(), axis)?;
        zip([data, &zero], DType::F64, data.shape(), &|[q, zero]: [f64; 2]| q - zero)
    };
    let bias = bias.map(|bias| centred((bias, None), 0)).transpose()?;
    let a = centred(operands[0], axes[0])?;
    let b = centred(operands[1], axes[1])?;
    let sums = apply(op, &[Some(&a), Some(&b), bias.as_ref()])?;
    zip([&sums], DType::I32, sums.shape(), &|[sum]: [i128; 1]| sum)
}

fn integer_operands<'a>(call: &Call<'a>) -> Evaluated<[(&'a Tensor, Option<&'a Tensor>); 2]> {
    Ok([(call.input(0)?, call.optional(2)), (call.input(1)?, call.optional(3))])
}

pub(super) fn conv_integer(call: &Call, op: &Conv) -> Evaluated {
    sums(&Op::Conv(op.clone()), integer_operands(call)?, None)
}

pub(super) fn matmul_integer(call: &Call) -> Evaluated {
    sums(&Op::MatMul, integer_operands(call)?, None)
}

pub(super) fn between_bytes(call: &Call, inner: &Op) -> Evaluated {
    let ports = QuantizedPorts::of(inner, call.inputs.len());
    let rank = call.shape().len();
    let (rows, columns) = (rank.saturating_sub(2), rank.saturating_sub(1));
    match inner {
        Op::Conv(_) => requantized(call, &ports, inner, 1.0, [0, 1]),
        Op::MatMul => requantized(call, &ports, inner, 1.0, [rows, columns]),
        Op::Gemm(gemm) => {
            let unscaled = Op::Gemm(Gemm { alpha: 1.0, beta: 1.0, ..*gemm });
            requantized(call, &ports, &unscaled, gemm.alpha, [rows, columns])
        }
        _ => through_floats(call, &ports, inner),
    }
}

/// Exact sums, then one rounding. `axes` are the result's that the operands' scales may vary along.
fn requantized(call: &Call, ports: &QuantizedPorts, op: &Op, alpha: f32, axes: [usize; 2]) -> Evaluated {
    let dtype = call.dtype();
    let shape = call.shape();
    let [a, b] = [0, 1].map(|k| ports.operands[k].data());
    let bias = ports.operands.get(2).and_then(|port| call.optional(port.data()));
    let operands = [(call.input(a)?, call.optional(a + 2)), (call.input(b)?, call.optional(b + 2))];
    let sums = sums(op, operands, bias)?;
    let a_scale = spread(call.optional(a + 1), shape, axes[0])?;
    let b_scale = spread(call.optional(b + 1), shape, axes[1])?;
    let single = |port| {
        call.optional(port).map(|value| Ok::<_, EvalError>(load::<f64>(&value.reshaped(Vec::new())?)[0]))
    };
    let scale = single(ports.output_scale).transpose()?.unwrap_or(1.0) as f32;
    let zero = single(ports.output_scale + 1).transpose()?.unwrap_or(0.0);
    let (least, greatest) = f64::limits(dtype);
    zip([&sums, &a_scale, &b_scale], dtype, shape, &|[sum, a_scale, b_scale]: [f64; 3]| {
        let scaled = f64::from(sum as f32 * (alpha * a_scale as f32 * b_scale as f32 / scale));
        if dtype.is_float() { scaled } else { (scaled.round_ties_even() + zero).clamp(least, greatest) }
    })
}

/// Dequantises, computes in float32, and quantises.
fn through_floats(call: &Call, ports: &QuantizedPorts, inner: &Op) -> Evaluated {
    let dequantize = Op::DequantizeLinear(Quantization::default());
    let operand = |port: &QuantizedPort| match *port {
        QuantizedPort::Plain(port) => Ok(call.optional(port).cloned()),
        QuantizedPort::Scaled(port) => {
            apply(&dequantize, &[0, 1, 2].map(|k| call.optional(port + k))).map(Some)
        }
    };
    let operands = ports.operands.iter().map(operand).collect::<Evaluated<Vec<_>>>()?;
    let result = apply(inner, &operands.iter().map(Option::as_ref).collect::<Vec<_>>())?;
    let quantize =
        Op::QuantizeLinear(Quantization { output_dtype: Some(call.dtype()), ..Quantization::default() });
    let [scale, zero] = [0, 1].map(|k| call.optional(ports.output_scale + k));
    apply(&quantize, &[Some(&result), scale, zero])
}
