//! 8-bit convolutions and products by a constant matrix, whose weights are prepared once for all bands.

use std::sync::Arc;

use super::call::Call;
use super::draft::Draft;
use super::epilogue::{Multipliers, Quantization, Requantization};
use super::filter::Filtering;
use super::integer::Target;
use super::lowering::Lowering;
use super::quantized_filter_cache::{Bias, Key, QuantizedFilter};
use super::step::{Kind, Scaling};
use super::view::View;
use crate::graph::{NodeId, Rounding, Scaled, ValueId};
use crate::ops::{Binary, Op};
use crate::tensor::{DType, Tensor};

impl Lowering<'_> {
    /// The step for `call` in integers, if its operands and its result are 8-bit.
    pub fn quantized_filter(&mut self, call: &Call, filtering: &Filtering) -> Option<Draft> {
        if matches!(call.op, Op::ConvTranspose(_)) {
            return None;
        }
        let input = filtering.image.quantization?;
        let weights = self.scaled_weights(call)?;
        let (bias, target) = match self.bias_after(call, filtering) {
            Some((add, bias)) => {
                let mut target = self.target_of(add)?;
                target.nodes.insert(0, add);
                (bias, target)
            }
            None => (Bias::of(call), self.target(call)?),
        };
        let output = target.grid.of_bytes()?;
        let quantizations = [input, output].map(|it| (it.scale.to_bits(), it.zero_point, it.signed));
        let key =
            Key { weights, is_swapped: filtering.is_swapped, bias, quantizations, bounds: target.bounds };
        let filter = match self.filters.quantized.get(&key) {
            Some(known) => known.clone(),
            None => {
                let filter = self.prepare_filter(&key, filtering, [input, output]);
                self.filters.quantized.insert(key, filter.clone());
                filter
            }
        }?;
        let result = self.absorb_up_to_quantizer(call, &target)?;
        Some(Draft {
            kind: Kind::QuantizedConv(Box::new(filtering.geometry), filter.scaling),
            image: filtering.image.clone(),
            parameters: filter.parameters.into(),
            residual: None,
            quantization: Some(output),
            result,
        })
    }

    /// Leaves out the nodes between `call` and its QuantizeLinear, and returns what that reads.
    fn absorb_up_to_quantizer(&mut self, call: &Call, target: &Target) -> Option<ValueId> {
        let Some((&quantizer, between)) = target.nodes.split_last() else { return Some(call.result) };
        for &node in between {
            self.absorb(node);
        }
        self.graph[quantizer].input(0)
    }

    /// The Add of a constant for each channel that follows a filter without a bias, as tf2onnx writes dense layers.
    fn bias_after(&self, call: &Call, filtering: &Filtering) -> Option<(NodeId, Bias)> {
        let id = self.sole_reader(call.result)?;
        let add = &self.graph[id];
        if add.op != Op::Binary(Binary::Add) || call.value(2).is_some() || call.quantized.is_some() {
            return None;
        }
        let addend = add.inputs().find(|&input| input != call.result)?;
        let shape = self.graph[addend].fact().fixed_shape()?;
        let channel_axis = (filtering.channel_axis + shape.len()).checked_sub(call.rank())?;
        let channels = filtering.geometry.out_channels;
        let is_per_channel = shape.len() <= call.rank()
            && shape[channel_axis] == channels
            && shape.iter().product::<usize>() == channels;
        // The DequantizeLinear of the bias may come later in the graph.
        let stored = Scaled::behind(self.graph, addend).map_or(addend, |scaled| scaled.data);
        (is_per_channel && self.is_constant(stored)).then_some((id, Bias::Floats(addend)))
    }

    fn prepare_filter(
        &mut self,
        key: &Key,
        filtering: &Filtering,
        [input, output]: [Quantization; 2],
    ) -> Option<QuantizedFilter> {
        let channels = filtering.geometry.out_channels;
        let mut data = self.constant(key.weights.data)?;
        let scales = self.weight_scales(key.weights, filtering.is_swapped.into(), channels)?;
        let mut weight_zero_points = scales.zero_points.clone();
        match data.dtype() {
            DType::I8 => {}
            // Unsigned weights become signed ones, with zero points to match.
            DType::U8 => {
                let signed = data.bytes().iter().map(|&byte| (byte ^ 0x80) as i8).collect();
                data = Tensor::new(data.shape(), signed).ok()?;
                for zero_point in &mut weight_zero_points {
                    *zero_point -= 128;
                }
            }
            _ => return None,
        }
        let weights = filtering.by_channel(self.emitter.constant(&data));
        let weights = self.emitter.plain(&weights);
        if let Bias::Floats(bias) = key.bias
            && let Some(dequantizer) = self.graph[bias].producer()
            && !self.is_constant(bias)
        {
            self.fold(dequantizer);
        }
        let bias = self.integer_bias(key.bias, input.into(), &scales, output.into())?;

        let mut requantization = Requantization::new(input, &scales.scales, channels, output);
        requantization.min = key.bounds.min;
        requantization.max = key.bounds.max;
        if self.graph.rounding() == Rounding::Tflite {
            let multipliers = scales.fixed_multipliers(input.into(), output.into());
            requantization.multipliers = Multipliers::Fixed(multipliers.into());
        } else {
            // A QDQ group computes in floats, which neither wrap around nor turn an infinite factor into a
            // number. Where integers might do either, the results would differ, so they are not used.
            let bytes = self.emitter.constant_at(&weights)?.bytes();
            let may_overflow =
                matches!(key.bias, Bias::Floats(_)) && !never_overflows(bytes, &weight_zero_points, &bias);
            let is_finite =
                scales.scales.iter().all(|scale| (input.scale * scale / output.scale).is_finite());
            if may_overflow || !is_finite {
                return None;
            }
        }
        let parameters = [weights, self.emitter.constant(&Tensor::vector(bias))];
        let scaling = Arc::new(Scaling { input, weight_zero_points, requantization });
        Some(QuantizedFilter { parameters: parameters.each_ref().map(View::operand), scaling })
    }
}

/// Whether every sum fits an `i32`. A quantizer gives a channel whose weights have died a bias near that limit.
fn never_overflows(weights: &[u8], zero_points: &[i32], bias: &[i32]) -> bool {
    let filters = weights.chunks(weights.len() / bias.len());
    filters.zip(zero_points).zip(bias).all(|((filter, zero), bias)| {
        let magnitude = |&weight: &u8| u64::from(i32::from(weight as i8).abs_diff(*zero));
        let total_weight: u64 = filter.iter().map(magnitude).sum();
        let largest_sum = u64::from(u8::MAX) * total_weight + u64::from(bias.unsigned_abs());
        largest_sum <= i32::MAX as u64
    })
}
