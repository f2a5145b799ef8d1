//! The scales, zero points and bias of a convolution or product with 8-bit weights.

use super::call::Call;
use super::integer::Multiplier;
use super::lowering::Lowering;
use super::quantized_filter_cache::Bias;
use crate::graph::{Grid, Rounding, Scaled, ValueId};
use crate::ops::axis_index;
use crate::tensor::DType;

/// The most that rounding a bias to a whole sum may move a result, in steps of its quantisation.
const BIAS_ERROR: f64 = 1e-3;

/// A scale and a zero point for each output channel.
pub(super) struct WeightScales {
    pub scales: Vec<f32>,
    pub zero_points: Vec<i32>,
}

impl WeightScales {
    pub fn common_zero_point(&self) -> Option<i32> {
        let first = self.zero_points[0];
        self.zero_points.iter().all(|&zero_point| zero_point == first).then_some(first)
    }

    /// What turns each channel's sums into steps of the output under [`Rounding::Tflite`].
    pub fn fixed_multipliers(&self, input: Grid, output: Grid) -> Vec<Multiplier> {
        let multiplier = |&scale: &f32| Multiplier::of_product(input.scale, scale, output.scale);
        self.scales.iter().map(multiplier).collect()
    }
}

impl Bias {
    pub fn of(call: &Call) -> Self {
        match call.value(2) {
            None => Self::None,
            Some(bias) if call.quantized.is_some() => Self::Sums(bias),
            Some(bias) => Self::Floats(bias),
        }
    }
}

impl Lowering<'_> {
    /// The integers behind the second operand of `call`.
    pub fn scaled_weights(&self, call: &Call) -> Option<Scaled> {
        call.scaled_port(1).or_else(|| Scaled::behind(self.graph, call.value(1)?))
    }

    /// `None` unless the scales are constant, and the same for all weights of an output channel.
    pub fn weight_scales(
        &mut self,
        weights: Scaled,
        channel_axis: usize,
        channels: usize,
    ) -> Option<WeightScales> {
        let rank = self.graph[weights.data].fact().rank()?;
        let is_along_channels =
            weights.axis.is_none_or(|axis| axis_index(axis, rank).ok() == Some(channel_axis));
        let mut for_each_channel = |value: ValueId| match self.constant(value)?.to_f64s()? {
            one if one.len() == 1 => Some(vec![one[0]; channels]),
            each if each.len() == channels && is_along_channels => Some(each),
            _ => None,
        };
        let scales = for_each_channel(weights.scale)?;
        let zero_points = match weights.zero {
            Some(zero) => for_each_channel(zero)?,
            None => vec![0.0; channels],
        };
        if !scales.iter().all(|scale| scale.is_finite()) {
            return None;
        }
        Some(WeightScales {
            scales: scales.into_iter().map(|scale| scale as f32).collect(),
            zero_points: zero_points.into_iter().map(|zero_point| zero_point as i32).collect(),
        })
    }

    /// The bias of each channel in units of its sums, if it is as good as a whole number of them.
    pub fn integer_bias(
        &mut self,
        bias: Bias,
        input: Grid,
        weights: &WeightScales,
        output: Grid,
    ) -> Option<Vec<i32>> {
        let units: Vec<f32> = weights.scales.iter().map(|scale| input.scale * scale).collect();
        let sums = match bias {
            Bias::None => vec![0; units.len()],
            Bias::Sums(bias) => self.constant(bias)?.values::<i32>().ok()?.into_owned(),
            Bias::Floats(bias) => {
                self.stored_sums(bias, &units).or_else(|| self.rounded_sums(bias, &units, output))?
            }
        };
        (sums.len() == units.len()).then_some(sums)
    }

    /// The integers behind `bias`, if they count in `units` already. Floats would lose the low bits of a large one.
    fn stored_sums(&mut self, bias: ValueId, units: &[f32]) -> Option<Vec<i32>> {
        let scaled = Scaled::behind(self.graph, bias)?;
        let fact = self.graph[scaled.data].fact();
        let last_axis = fact.rank()?.checked_sub(1)?;
        let own = self.weight_scales(scaled, last_axis, units.len())?;
        if fact.dtype() != DType::I32 || own.scales != units || own.common_zero_point() != Some(0) {
            return None;
        }
        Some(self.constant(scaled.data)?.values::<i32>().ok()?.into_owned())
    }

    fn rounded_sums(&mut self, bias: ValueId, units: &[f32], output: Grid) -> Option<Vec<i32>> {
        // TFLite has no other bias than a whole sum.
        let must_be_close = self.graph.rounding() == Rounding::Onnx;
        let mut sums = Vec::new();
        for (bias, &unit) in self.constant(bias)?.to_f64s()?.into_iter().zip(units) {
            let sum = if bias == 0.0 { 0.0 } else { (bias / f64::from(unit)).round() };
            let is_close = (sum * f64::from(unit) - bias).abs() <= BIAS_ERROR * f64::from(output.scale);
            let fits = sum.abs() <= f64::from(i32::MAX);
            if !fits || (must_be_close && !is_close) {
                return None;
            }
            sums.push(sum as i32);
        }
        Some(sums)
    }
}
