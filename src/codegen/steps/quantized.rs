//! 8-bit convolutions and pools.

use std::ops::Range;

use super::cortex;
use super::integer::{self, bounds_record};
use super::share::Share;
use super::window::{by_tap, is_channelwise, pool_settings, window};
use crate::codegen::emitter::Emitter;
use crate::codegen::syntax::{float, record};
use crate::codegen::tables::Kernel;
use crate::lower::cortex::covers;
use crate::lower::epilogue::{Multipliers, Quantization, Requantization};
use crate::lower::geometry::Geometry;
use crate::lower::integer::step::Bounds;
use crate::lower::program::Step;
use crate::lower::step::{Pooling, Scaling};
use crate::tensor::Tensor;

/// As in `c/quantized_tile.h`.
const WORD_PANEL: usize = 16;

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
    if let Some(cpu) = emitter.cpu()
        && covers(geometry, scaling)
    {
        return cortex::convolve(emitter, cpu, step, geometry, scaling);
    }
    let output = &step.outputs[0];
    let [image, weights, bias] = [0, 1, 2].map(|port| &step.inputs[port]);
    let Requantization { multipliers, zero_point, min, max } = &scaling.requantization;
    let is_symmetric = scaling.weight_zero_points.iter().all(|&zero_point| zero_point == 0);
    for share in Share::split(geometry, emitter.arrays_for(weights)) {
        let g = &share.geometry;
        let channels = &share.channels;
        let form = format!("bytes {:?}", (g.groups, channels, g.group_inputs(), g.taps()));
        let (file, pack): (_, &dyn Fn(&Tensor) -> Tensor) = if is_channelwise(g) {
            ("quantized_depthwise.c", &|all| Tensor::vector(by_tap::<i8>(&share.part_of(all), g.taps())))
        } else {
            ("quantized_conv.c", &|all| Tensor::vector(word_panels(&share.part_of(all), g)))
        };
        let zero_points = &scaling.weight_zero_points[channels.clone()];
        let offsets = if is_symmetric {
            Vec::new()
        } else {
            zero_points.iter().map(|zero_point| -zero_point).collect()
        };
        let settings = record! {
                    window: window(g, geometry.out_channels),
                    weights: emitter.prepare(weights, form, pack),
        offsets: emitter.constant(Tensor::vector(offsets)),
                    bias: emitter.element(bias, channels.start),
                    multipliers: emitter.constant(multiplier_table(multipliers, channels.clone(), 1)),
                    input: decoder(scaling.input),
                    output: bounds_record(Bounds { zero: *zero_point, min: *min, max: *max }),
                };
        let operands = [emitter.element(output, channels.start), emitter.address(image)];
        emitter.call(Kernel::of(file, "quantized_filter"), settings, &operands);
    }
}

/// A float for each of `channels`, or the two words of a `struct multiplier`, up to a `multiple` of channels.
pub(super) fn multiplier_table(multipliers: &Multipliers, channels: Range<usize>, multiple: usize) -> Tensor {
    fn padded<T: Copy>(own: &[T], multiple: usize) -> Vec<T> {
        own.iter().copied().cycle().take(own.len().next_multiple_of(multiple)).collect()
    }
    match multipliers {
        Multipliers::Float(floats) => Tensor::vector(padded(&floats[channels], multiple)),
        Multipliers::Fixed(fixed) => {
            Tensor::vector(bytemuck::cast_slice::<_, i32>(&padded(&fixed[channels], multiple)))
        }
    }
}

/// From ONNX's order to `[group][panel][quad][filter]`, with the padding that the inner loop reads.
fn word_panels(weights: &[i8], geometry: &Geometry) -> Vec<i32> {
    let taps = geometry.taps();
    let depth = geometry.taps() * geometry.group_inputs();
    let mut words = Vec::with_capacity(weights.len() / 4 + WORD_PANEL);
    let groups = weights.chunks(geometry.group_outputs() * depth);
    for panel in groups.flat_map(|group| group.chunks(WORD_PANEL * depth)) {
        let filters = Vec::from_iter(panel.chunks(depth).map(|filter| by_tap(filter, taps)));
        for first in (0..depth).step_by(4) {
            let quad = |filter: &Vec<i8>| [0, 2, 1, 3].map(|k| *filter.get(first + k).unwrap_or(&0) as u8);
            words.extend(filters.iter().map(quad).map(i32::from_le_bytes));
        }
    }
    words.extend([0; WORD_PANEL - 1]);
    words
}

pub(super) fn pool(
    emitter: &mut Emitter,
    step: &Step,
    pooling: Pooling,
    geometry: &Geometry,
    [input, output]: [Quantization; 2],
) {
    if pooling == Pooling::Max && input == output {
        let (min, max) = output.limits();
        return integer::pool(emitter, step, geometry, false, Bounds { zero: 0, min, max });
    }
    let settings = record! {
        pool: pool_settings(pooling, geometry),
        is_average: pooling != Pooling::Max,
        input: decoder(input),
        scale_ratio: float(input.scale / output.scale),
        output: encoder(output.zero_point, output.limits()),
    };
    emitter.call_on(Kernel::of("quantized_pool.c", "quantized_pool"), settings, step);
}
