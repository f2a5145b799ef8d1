//! 8-bit convolutions and pools.

use super::share::Share;
use super::window::{by_tap, is_channelwise, pool_layer, window};
use crate::codegen::assembly::{Emitter, Kernel};
use crate::codegen::syntax::{float, record};
use crate::lower::epilogue::{Quantization, Requantization};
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
    let (output, [image, weights, bias]) = (&step.outputs[0], [0, 1, 2].map(|port| &step.inputs[port]));
    let Requantization { multipliers, zero_point, min, max } = &scaling.requantization;
    let is_symmetric = scaling.weight_zero_points.iter().all(|&zero_point| zero_point == 0);
    for share in Share::split(geometry, emitter.arrays_for(weights)) {
        let (channels, taps) = (&share.channels, geometry.taps());
        // Channels last is the order of both kernels; to the first, all channels are one filter.
        let (file, filter_channels) = match is_channelwise(geometry) && is_symmetric {
            true => ("quantized_depthwise.c", geometry.groups),
            false => ("quantized_conv.c", geometry.group_inputs()),
        };
        let pack = |tensor: &Tensor| packed(&share.part_of(tensor), filter_channels, taps);
        let offsets = scaling.weight_zero_points[channels.clone()].iter().map(|zero_point| -zero_point);
        let layer = record! {
            window: window(&share.geometry),
            weights: emitter.prepare(weights, format!("filters {:?}", (channels, filter_channels, taps)), &pack),
            offsets: emitter.constant(Tensor::vector(Vec::from_iter(offsets.filter(|_| !is_symmetric)))),
            bias: emitter.element(bias, channels.start),
            multipliers: emitter.constant(Tensor::vector(&multipliers[channels.clone()])),
            input: decoder(scaling.input),
            output: encoder(*zero_point, (*min, *max)),
        };
        let operands = [emitter.element(output, channels.start), emitter.address(image)];
        emitter.call(Kernel::of(file, "quantized_filter"), layer, &operands);
    }
}

/// From `[filter][channel][tap]` to `[filter][tap][channel]`, with the padding that the inner loop reads.
fn packed(weights: &[i8], channels: usize, taps: usize) -> Tensor {
    let filters = weights.chunks(channels * taps).flat_map(|filter| by_tap(filter, taps));
    Tensor::vector(Vec::from_iter(filters.chain([0; STRIDE - 1])))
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
        is_average: pooling != Pooling::Max,
        input: decoder(input),
        scale_ratio: float(input.scale / output.scale),
        output: encoder(output.zero_point, output.limits()),
    };
    emitter.call_on(Kernel::of("quantized_pool.c", "quantized_pool"), layer, step);
}
