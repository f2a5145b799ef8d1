//! 8-bit convolutions and pools.

use super::window::{by_tap, is_channelwise, pool_layer, window};
use crate::codegen::assembly::{Emitter, Kernel};
use crate::codegen::syntax::{float, record};
use crate::lower::epilogue::Quantization;
use crate::lower::geometry::Geometry;
use crate::lower::program::Step;
use crate::lower::step::{Pooling, Scaling};
use crate::tensor::Tensor;

/// The largest in `c/quantized_conv.c`.
const STRIDE: usize = 16;

/// A `struct decoder`.
fn decoder(quantization: Quantization) -> String {
    let flip = -quantization.limits().0;
    record! { flip: flip, zero: quantization.zero_point + flip }
}

/// A `struct encoder`.
fn encoder(zero_point: i32, (min, max): (i32, i32)) -> String {
    record! { low: min - zero_point, high: max - zero_point, zero_point: zero_point }
}

pub(super) fn convolve(emitter: &mut Emitter, step: &Step, geometry: &Geometry, scaling: &Scaling) {
    let (output, taps) = (&scaling.requantization, geometry.taps());
    let is_symmetric = scaling.weight_zero_points.iter().all(|&zero_point| zero_point == 0);
    // Channels last is the order of both kernels; to the second, all channels are one filter.
    let (file, filters) = match is_channelwise(geometry) && is_symmetric {
        true => ("quantized_depthwise.c", 1),
        false => ("quantized_conv.c", geometry.out_channels),
    };
    let weights = emitter.prepare(&step.inputs[1], format!("{filters} filters by {taps} taps"), &|tensor| {
        let weights = tensor.values::<i8>().unwrap_or_default();
        let filters = weights.chunks((weights.len() / filters).max(1));
        Tensor::vector(
            filters.flat_map(|filter| by_tap(filter, taps)).chain([0; STRIDE - 1]).collect::<Vec<_>>(),
        )
    });
    let offsets = scaling.weight_zero_points.iter().filter(|_| !is_symmetric).map(|zero_point| -zero_point);
    let layer = record! {
        window: window(geometry),
        weights: weights,
        offsets: emitter.constant(Tensor::vector(offsets.collect::<Vec<_>>())),
        bias: emitter.address(&step.inputs[2]),
        multipliers: emitter.constant(Tensor::vector(&output.multipliers[..])),
        input: decoder(scaling.input),
        output: encoder(output.zero_point, (output.min, output.max)),
    };
    let operands = [&step.outputs[0], &step.inputs[0]].map(|operand| emitter.address(operand));
    emitter.call(Kernel::of(file, "quantized_filter"), layer, &operands);
}

pub(super) fn pool(
    emitter: &mut Emitter,
    step: &Step,
    pooling: Pooling,
    geometry: &Geometry,
    [input, output]: [Quantization; 2],
) {
    let layer = record! {
        pool: pool_layer(pooling, geometry),
        is_average: u8::from(pooling != Pooling::Max),
        input: decoder(input),
        scale_ratio: float(input.scale / output.scale),
        output: encoder(output.zero_point, output.limits()),
    };
    emitter.call_on(Kernel::of("quantized_pool.c", "quantized_pool"), layer, step);
}
