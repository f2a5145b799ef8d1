//! Float convolutions and matrix products.

use half::f16;

use super::elementwise::{accumulate, activate};
use super::share::Share;
use super::walk::Loops;
use super::window::{by_tap, is_channelwise, window};
use crate::codegen::constants::Address;
use crate::codegen::emitter::{Emitted, Emitter};
use crate::codegen::syntax::{float, record};
use crate::codegen::tables::Kernel;
use crate::lower::epilogue::{Activation, ResidualOrder};
use crate::lower::geometry::Geometry;
use crate::lower::program::{Operand, Step};
use crate::lower::step::{Convolution, Product};
use crate::tensor::Tensor;

/// As in `c/tile.h`.
const PANEL: usize = 16;

/// The kernels add a residual and then clamp. Whatever else the step does follows in place.
pub(super) fn convolve(emitter: &mut Emitter, step: &Step, convolution: &Convolution) -> Emitted {
    let output = &step.outputs[0];
    let [image, weights, bias] = [0, 1, 2].map(|port| &step.inputs[port]);
    let residual = |order| if convolution.residual == Some(order) { step.inputs.get(3) } else { None };
    let (low, high, later) = match &convolution.activation {
        Activation::Identity => (f32::NEG_INFINITY, f32::INFINITY, None),
        Activation::Clamp { min, max } => (*min, *max, None),
        other => (f32::NEG_INFINITY, f32::INFINITY, Some(other)),
    };
    let is_constant = emitter.whole_constant(weights).and(emitter.whole_constant(bias)).is_some();
    if convolution.transposed && !is_constant {
        return Err("the C needs its weights and bias to be constant".into());
    }
    let shares = if is_constant && !convolution.transposed { emitter.arrays_for(weights) } else { 1 };
    for share in Share::split(&convolution.geometry, shares) {
        let first = share.channels.start;
        let term = residual(ResidualOrder::BeforeActivation);
        let term = term.map_or(Address::NOWHERE, |term| emitter.element(term, first));
        let mut operands = vec![emitter.element(output, first), emitter.address(image), term];
        let (file, [weights, bias, zeros]) = if is_constant {
            packed(emitter, &share, convolution.transposed, [weights, bias])
        } else {
            operands.extend([weights, bias].map(|operand| emitter.address(operand)));
            ("direct_conv.c", [Address::NOWHERE; 3])
        };
        let settings = record! {
            window: window(&share.geometry, convolution.geometry.out_channels),
            weights: weights,
            bias: bias,
            zeros: zeros,
            low: float(low),
            high: float(high),
        };
        emitter.call(Kernel::of(file, "filter"), settings, &operands);
    }
    if let Some(activation) = later {
        activate(emitter, output, output, activation);
    }
    if let Some(term) = residual(ResidualOrder::AfterActivation) {
        accumulate(emitter, output, term);
    }
    Ok(())
}

/// The kernel's file, and its weights, bias and row of zeros.
fn packed(
    emitter: &mut Emitter,
    share: &Share,
    transposed: bool,
    [weights, bias]: [&Operand; 2],
) -> (&'static str, [Address; 3]) {
    let g = &share.geometry;
    let channels = &share.channels;
    if is_channelwise(g) && !transposed {
        let pack = |tensor: &Tensor| Tensor::vector(by_tap::<f32>(&share.part_of(tensor), g.taps()));
        let weights = emitter.prepare(weights, format!("by {} taps", g.taps()), &pack);
        return ("depthwise.c", [weights, emitter.address(bias), Address::NOWHERE]);
    }
    let form = format!("panels {:?}", (g.groups, channels, g.group_inputs(), g.taps(), transposed));
    let has_halves = !transposed && emitter.holds_halves(weights);
    let pack = |tensor: &Tensor| {
        let floats = padded(panels(&share.part_of(tensor), g, transposed), g);
        if has_halves {
            Tensor::vector(Vec::from_iter(floats.into_iter().map(f16::from_f32)))
        } else {
            Tensor::vector(floats)
        }
    };
    let weights = emitter.prepare(weights, form, &pack);
    let form = format!("padded {:?}", (g.groups, channels));
    let bias = emitter.prepare(bias, form, &|tensor| Tensor::vector(padded(share.part_of(tensor), g)));
    let zeros = if g.is_pointwise() && !transposed {
        Address::NOWHERE
    } else {
        // A run covers a row of taps or, where there are groups, is read at each group's offset. The length is
        // rounded up, so that steps share the zeros.
        let len = if g.groups == 1 { g.axes[2].kernel * g.in_channels } else { g.in_channels };
        emitter.constant(Tensor::vector(vec![0f32; len.next_power_of_two()]))
    };
    let file = if transposed {
        "conv_transpose.c"
    } else if has_halves {
        "half_conv.c"
    } else {
        "conv.c"
    };
    (file, [weights, bias, zeros])
}

/// Kernels read a whole panel's width, also of a narrower last one.
fn padded(mut values: Vec<f32>, geometry: &Geometry) -> Vec<f32> {
    let outputs = geometry.group_outputs();
    values.resize(values.len() + outputs.next_multiple_of(PANEL) - outputs, 0.0);
    values
}

/// From ONNX's order to `[group][panel][tap][input channel][output channel]`.
fn panels(weights: &[f32], geometry: &Geometry, transposed: bool) -> Vec<f32> {
    let inputs = geometry.group_inputs();
    let outputs = geometry.group_outputs();
    let taps = geometry.taps();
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
    let settings = record! {
        batch: batch.initialiser(emitter),
        rows: rows,
        depth: depth,
        columns: columns,
        is_right_transposed: transpose_b,
    };
    emitter.call_on(Kernel::of("matmul.c", "matmul"), settings, step);
}
