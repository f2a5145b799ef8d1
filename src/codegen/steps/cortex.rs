//! Int8 convolutions for a chosen Cortex-M core. Layers that these kernels do not cover keep the portable ones.

use super::integer::bounds_record;
use super::quantized::multiplier_table;
use super::share::Share;
use super::window::{by_tap, window};
use crate::codegen::constants::Address;
use crate::codegen::emitter::Emitter;
use crate::codegen::syntax::record;
use crate::codegen::tables::Kernel;
use crate::cpu::{Cpu, Family};
use crate::lower::cortex::QUAD;
use crate::lower::epilogue::{Multipliers, Requantization};
use crate::lower::geometry::Geometry;
use crate::lower::integer::step::Bounds;
use crate::lower::program::Step;
use crate::lower::step::Scaling;
use crate::tensor::Tensor;

pub(super) fn convolve(emitter: &mut Emitter, cpu: Cpu, step: &Step, geometry: &Geometry, scaling: &Scaling) {
    let [image, weights, bias] = [0, 1, 2].map(|port| &step.inputs[port]);
    let Requantization { multipliers, zero_point, min, max } = &scaling.requantization;
    let input_zero = scaling.input.zero_point;
    let is_depthwise = geometry.groups > 1;
    for share in Share::split(geometry, emitter.arrays_for(weights)) {
        let own = &share.geometry;
        let form = format!("cortex {:?}", (&share.channels, own.groups, own.group_inputs(), own.taps()));
        let pack = |all: &Tensor| {
            let filters = share.part_of(all);
            let bytes =
                if is_depthwise { tap_quads(&filters, own) } else { panels(&filters, own, &cpu.family()) };
            // The bytes are stored as 32-bit words, so that the C aligns them.
            Tensor::vector(bytemuck::pod_collect_to_vec::<_, i32>(&bytes))
        };
        let (Some(all_weights), Some(all_biases)) =
            (emitter.whole_constant(weights), emitter.whole_constant(bias))
        else {
            unreachable!("an 8-bit convolution has whole constants")
        };
        let bias = folded_bias(&share.part_of(all_biases), &share.part_of(all_weights), input_zero);
        let padding = vec![input_zero as i8; if is_depthwise { own.groups } else { 0 }];
        let settings = record! {
            window: window(own, geometry.out_channels),
            weights: emitter.prepare(weights, form, &pack),
            bias: emitter.constant(Tensor::vector(bias)),
            multipliers: emitter.constant(multiplier_table(multipliers, share.channels.clone(), QUAD)),
            padding: emitter.constant(Tensor::vector(padding)),
            input_zero: input_zero,
            output: bounds_record(Bounds { zero: *zero_point, min: *min, max: *max }),
            is_usual: is_usual(&scaling.requantization),
        };
        let mut operands =
            vec![emitter.element(&step.outputs[0], share.channels.start), emitter.address(image)];
        if is_depthwise {
            emitter.call(Kernel::of("cortex_depthwise.c", "cortex_filter"), settings, &operands);
        } else {
            operands.push(step.outputs.get(1).map_or(Address::NOWHERE, |scratch| emitter.address(scratch)));
            emitter.call(Kernel::of("cortex_conv.c", "cortex_filter"), settings, &operands);
        }
    }
}

/// Whether the quickest way from sums to bytes will do.
fn is_usual(requantization: &Requantization) -> bool {
    let Multipliers::Fixed(multipliers) = &requantization.multipliers else { return false };
    let spans_int8 = [requantization.min, requantization.max] == [i8::MIN, i8::MAX].map(i32::from);
    spans_int8 && multipliers.iter().all(|multiplier| multiplier.shift < 0 && multiplier.fraction >= 1 << 30)
}

/// The bias for sums of the input's bytes as they are, zero point and all.
fn folded_bias(bias: &[i32], weights: &[i8], input_zero: i32) -> Vec<i32> {
    let mut folded = Vec::new();
    for (bias, filter) in bias.iter().zip(weights.chunks(weights.len() / bias.len())) {
        let total = filter.iter().fold(0i32, |total, &weight| total.wrapping_add(weight.into()));
        folded.push(bias.wrapping_sub(total.wrapping_mul(input_zero)));
    }
    folded.resize(bias.len().next_multiple_of(QUAD), 0);
    folded
}

/// From `[channel][tap]` to `[four channels][tap][channel]`.
fn tap_quads(weights: &[i8], geometry: &Geometry) -> Vec<i8> {
    weights.chunks(QUAD * geometry.taps()).flat_map(|quad| by_tap(quad, geometry.taps())).collect()
}

/// From ONNX's order to `[panel][grain][filter][weight]`, with zeros for the filters and the depth that are missing.
fn panels(weights: &[i8], geometry: &Geometry, family: &Family) -> Vec<i8> {
    let depth = geometry.patch_len().next_multiple_of(family.step);
    let mut filters: Vec<_> =
        weights.chunks(geometry.patch_len()).map(|filter| by_tap(filter, geometry.taps())).collect();
    filters.resize(filters.len().next_multiple_of(family.panel), Vec::new());
    for filter in &mut filters {
        filter.resize(depth, 0);
    }
    let mut packed = Vec::new();
    for panel in filters.chunks(family.panel) {
        for first in (0..depth).step_by(family.grain) {
            for filter in panel {
                let grain = &filter[first..first + family.grain];
                packed.extend(grain.iter().map(|weight| weight.wrapping_add_unsigned(family.weight_offset)));
            }
        }
    }
    packed
}
