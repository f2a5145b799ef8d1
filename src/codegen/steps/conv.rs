//! Float convolutions and matrix products.

use super::elementwise::{accumulate, activate};
use super::walk::Loops;
use super::window::{by_tap, is_channelwise, window};
use crate::codegen::assembly::{Emitted, Emitter, Kernel};
use crate::codegen::constants::Address;
use crate::codegen::syntax::{float, record};
use crate::lower::epilogue::{Activation, ResidualOrder};
use crate::lower::geometry::Geometry;
use crate::lower::program::{Operand, Step};
use crate::lower::step::{Convolution, Product};
use crate::tensor::Tensor;

/// As in `c/tile.h`.
const PANEL: usize = 16;

/// The kernels add a residual and then clamp. Whatever else the step does follows in place.
pub(super) fn convolve(emitter: &mut Emitter, step: &Step, convolution: &Convolution) -> Emitted {
    let (output, [image, weights, bias]) = (&step.outputs[0], [0, 1, 2].map(|port| &step.inputs[port]));
    let residual = |order| step.inputs.get(3).filter(|_| convolution.residual == Some(order));
    let (low, high, later) = match &convolution.activation {
        Activation::Identity => (f32::NEG_INFINITY, f32::INFINITY, None),
        Activation::Clamp { min, max } => (*min, *max, None),
        other => (f32::NEG_INFINITY, f32::INFINITY, Some(other)),
    };
    let mut operands = vec![emitter.address(output), emitter.address(image)];
    operands.push(
        residual(ResidualOrder::BeforeActivation).map_or(Address::NOWHERE, |term| emitter.address(term)),
    );
    let (file, [weights, bias, zeros]) =
        match emitter.whole_constant(weights).and(emitter.whole_constant(bias)) {
            Some(_) => packed(emitter, convolution, weights, bias),
            None if convolution.transposed => {
                return Err("the C needs its weights and bias to be constant".into());
            }
            None => {
                operands.extend([weights, bias].map(|operand| emitter.address(operand)));
                ("direct_conv.c", [Address::NOWHERE; 3])
            }
        };
    let layer = record! {
        window: window(&convolution.geometry),
        weights: weights,
        bias: bias,
        zeros: zeros,
        low: float(low),
        high: float(high),
    };
    emitter.call(Kernel::of(file, "filter"), layer, &operands);
    later.inspect(|activation| activate(emitter, output, output, activation));
    residual(ResidualOrder::AfterActivation).inspect(|term| accumulate(emitter, output, term));
    Ok(())
}

/// The kernel's file, and its weights, bias and row of zeros.
fn packed(
    emitter: &mut Emitter,
    convolution: &Convolution,
    weights: &Operand,
    bias: &Operand,
) -> (&'static str, [Address; 3]) {
    let (g, transposed) = (&convolution.geometry, convolution.transposed);
    let floats = |tensor: &Tensor| tensor.values::<f32>().unwrap_or_default().into_owned();
    if is_channelwise(g) && !transposed {
        let pack = |tensor: &Tensor| Tensor::vector(by_tap(&floats(tensor), g.taps()));
        let weights = emitter.prepare(weights, format!("by {} taps", g.taps()), &pack);
        return ("depthwise.c", [weights, emitter.address(bias), Address::NOWHERE]);
    }
    let form = format!("panels {:?}", (g.groups, g.out_channels, g.taps(), transposed));
    let weights = emitter.prepare(weights, form, &|tensor| padded(panels(&floats(tensor), g, transposed), g));
    let bias =
        emitter.prepare(bias, format!("padded {}", g.group_outputs()), &|tensor| padded(floats(tensor), g));
    let run = if g.is_pointwise() && !transposed { 0 } else { g.axes[2].kernel * g.group_inputs() };
    // Rounded up, so that layers share them.
    let zeros =
        emitter.constant(Tensor::vector(vec![0f32; if run == 0 { 0 } else { run.next_power_of_two() }]));
    (if transposed { "conv_transpose.c" } else { "conv.c" }, [weights, bias, zeros])
}

/// Kernels read a whole panel's width, also of a narrower last one.
fn padded(mut values: Vec<f32>, geometry: &Geometry) -> Tensor {
    let outputs = geometry.group_outputs();
    values.resize(values.len() + outputs.next_multiple_of(PANEL) - outputs, 0.0);
    Tensor::vector(values)
}

/// From ONNX's order to `[group][panel][tap][input channel][output channel]`.
fn panels(weights: &[f32], geometry: &Geometry, transposed: bool) -> Vec<f32> {
    let (inputs, outputs, taps) = (geometry.group_inputs(), geometry.group_outputs(), geometry.taps());
    let (output_stride, input_stride) =
        if transposed { (taps, outputs * taps) } else { (inputs * taps, taps) };
    let mut packed = Vec::with_capacity(weights.len() + PANEL);
    for group in weights.chunks((inputs * outputs * taps).max(1)) {
        for first in (0..outputs).step_by(PANEL) {
            for row in (0..taps).flat_map(|tap| (0..inputs).map(move |input| tap + input * input_stride)) {
                packed.extend(
                    (first..outputs.min(first + PANEL)).map(|output| group[row + output * output_stride]),
                );
            }
        }
    }
    packed
}

pub(super) fn multiply(emitter: &mut Emitter, step: &Step, product: &Product) {
    let Product { rows, depth, columns, transpose_b, ref batch } = *product;
    let batch = Loops::of_broadcast(batch).scaled(&[rows * columns, rows * depth, depth * columns]);
    let layer = record! {
        batch: batch.initialiser(emitter),
        rows: rows,
        depth: depth,
        columns: columns,
        is_right_transposed: u8::from(transpose_b),
    };
    emitter.call_on(Kernel::of("matmul.c", "matmul"), layer, step);
}
