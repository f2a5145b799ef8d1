//! The weights of convolutions and of products by a constant matrix, prepared once for all bands.

use std::collections::HashMap;
use std::sync::Arc;

use super::call::Call;
use super::epilogue::{Activation, Quantization, Requantization};
use super::fusion::{Affine, Channels};
use super::geometry::Geometry;
use super::lowering::Lowering;
use super::program::{Operand, Place};
use super::quantized::Scaled;
use super::step::{Convolution, Kind, Scaling};
use super::view::{View, row_major};
use super::windows::Layer;
use crate::graph::ValueId;
use crate::ops::{Op, axis_index};
use crate::tensor::{DType, Tensor};

/// The most that rounding a bias to a whole sum may move a result, in steps of its quantisation.
const BIAS_ERROR: f64 = 1e-3;

/// What has been derived from the graph's weights so far.
#[derive(Default)]
pub(super) struct Filters {
    /// By the weights, the factor on each output channel, and the groups of a transposed convolution.
    scaled: HashMap<(Place, Place, Option<usize>), View>,
    quantized: HashMap<QuantizedKey, Option<QuantizedFilter>>,
}

#[derive(PartialEq, Eq, Hash)]
struct QuantizedKey {
    weights: Scaled,
    is_swapped: bool,
    bias: Option<Bias>,
    /// The bits of both quantisations and of the clamp.
    numbers: [u32; 8],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Bias {
    /// In units of the product of the input's and the weights' scales.
    Sums(ValueId),
    Floats(ValueId),
}

#[derive(Clone)]
struct QuantizedFilter {
    parameters: [Operand; 2],
    scaling: Arc<Scaling>,
}

/// A convolution or matrix product, whose operands 1 and 2 are the weights and any bias for each channel.
pub(super) struct Filtering {
    pub image: View,
    pub geometry: Geometry,
    /// The axis of the result that holds its channels.
    pub channel_axis: usize,
    /// Whether the weights are a matrix with a column, rather than a row, for each channel.
    pub is_swapped: bool,
}

impl Filtering {
    fn by_channel(&self, weights: View) -> View {
        if self.is_swapped { weights.permuted(&[1, 0]) } else { weights }
    }
}

impl Lowering<'_> {
    /// The step for `call`, with as many of the nodes after it as it can take over.
    pub fn filter(&mut self, call: &Call, filtering: &Filtering) -> Option<Layer> {
        let is_float = call.quantized.is_none();
        self.quantized_filter(call, filtering)
            .or_else(|| is_float.then(|| self.float_filter(call, filtering))?)
    }

    fn float_filter(&mut self, call: &Call, filtering: &Filtering) -> Option<Layer> {
        let (geometry, transposed) = (filtering.geometry, matches!(call.op, Op::ConvTranspose(_)));
        let weights = filtering.by_channel(self.parameter(call.value(1)?)?);
        let bias = match call.value(2) {
            Some(bias) => self.parameter(bias)?,
            None => self.emitter.zeros(&[geometry.out_channels]),
        };
        let mut parameters = [weights, bias].map(|view| self.emitter.floats(&view, &row_major(view.rank())));
        let are_constant = parameters.iter().all(|view| self.emitter.constant_at(view).is_some());
        let fused = self.fuse(
            call.result,
            Channels { shape: &call.shape, axis: filtering.channel_axis },
            are_constant,
        );
        if let Some(affine) = &fused.affine {
            parameters = self.folded(&parameters, affine, transposed.then_some(&geometry))?;
        }
        let (residual, order) = fused.residual.unzip();
        Some(Layer {
            kind: Kind::Conv(Box::new(Convolution {
                is_reproducible: self.options.is_reproducible,
                geometry,
                transposed,
                activation: fused.activation,
                residual: order,
            })),
            image: filtering.image.clone(),
            parameters: parameters.iter().map(View::operand).collect(),
            residual,
            quantization: None,
            result: fused.result,
        })
    }

    /// As `view`, but 8-bit weights are dequantised now rather than on every run.
    fn parameter(&mut self, value: ValueId) -> Option<View> {
        self.constant(value).map(|tensor| self.emitter.constant(&tensor)).or_else(|| self.view(value))
    }

    /// Constant weights and bias that give `affine` of what these give.
    fn folded(
        &mut self,
        [weights, bias]: &[View; 2],
        affine: &Affine,
        transposed: Option<&Geometry>,
    ) -> Option<[View; 2]> {
        let bias = self.emitter.constant_at(bias)?.values::<f32>().ok()?;
        let terms = bias.iter().zip(&affine.scale).zip(&affine.shift);
        let bias: Vec<_> = terms.map(|((bias, scale), shift)| bias * scale + shift).collect();
        let bias = self.emitter.constant(&Tensor::vector(bias));
        if affine.scale.iter().all(|&scale| scale == 1.0) {
            return Some([weights.clone(), bias]);
        }
        let factors = self.emitter.constant(&Tensor::vector(&affine.scale[..])).place;
        let key = (weights.place, factors, transposed.map(|geometry| geometry.groups));
        if !self.filters.scaled.contains_key(&key) {
            let mut values = self.emitter.constant_at(weights)?.values::<f32>().ok()?.into_owned();
            let run = transposed.map_or(values.len() / affine.scale.len(), Geometry::taps);
            for (index, run) in values.chunks_mut(run).enumerate() {
                let channel = transposed.map_or(index, |geometry| {
                    let outputs = geometry.group_outputs();
                    index / (geometry.group_inputs() * outputs) * outputs + index % outputs
                });
                run.iter_mut().for_each(|weight| *weight *= affine.scale[channel]);
            }
            self.filters.scaled.insert(key, self.emitter.constant(&Tensor::vector(values)));
        }
        Some([self.filters.scaled[&key].clone(), bias])
    }

    fn quantized_filter(&mut self, call: &Call, filtering: &Filtering) -> Option<Layer> {
        let input = filtering.image.quantization.filter(|_| !matches!(call.op, Op::ConvTranspose(_)))?;
        let output = self.result_quantization(call)?;
        let weights = call.scaled_port(1).or_else(|| Scaled::behind(self.graph, call.value(1)?))?;
        let bias = call.value(2).map(if call.quantized.is_some() { Bias::Sums } else { Bias::Floats });
        let clamp = self.sole_reader(call.result).filter(|_| call.quantized.is_none()).and_then(|node| {
            let Activation::Clamp { min, max } = self.activation(&self.graph[node])? else { return None };
            Some((node, (output.quantize(min), output.quantize(max))))
        });
        let (min, max) = clamp.map_or(output.limits(), |(_, limits)| limits);
        let [[a, b, c], [d, e, f]] =
            [input, output].map(|q| [q.scale.to_bits(), q.zero_point as u32, q.signed.into()]);
        let numbers = [a, b, c, d, e, f, min as u32, max as u32];
        let key = QuantizedKey { weights, is_swapped: filtering.is_swapped, bias, numbers };
        let filter = match self.filters.quantized.get(&key) {
            Some(filter) => filter.clone(),
            None => {
                let filter = self.integer_filter(&key, filtering, [input, output], (min, max));
                self.filters.quantized.entry(key).or_insert(filter).clone()
            }
        }?;
        clamp.inspect(|&(node, _)| self.absorb(node));
        Some(Layer {
            kind: Kind::QuantizedConv(Box::new(filtering.geometry), filter.scaling),
            image: filtering.image.clone(),
            parameters: filter.parameters.into(),
            residual: None,
            quantization: Some(output),
            result: clamp.map_or(Some(call.result), |(node, _)| self.graph[node].output(0))?,
        })
    }

    fn integer_filter(
        &mut self,
        key: &QuantizedKey,
        filtering: &Filtering,
        [input, output]: [Quantization; 2],
        (min, max): (i32, i32),
    ) -> Option<QuantizedFilter> {
        let (Scaled { data, scale, zero, axis }, channels) = (key.weights, filtering.geometry.out_channels);
        let data = self.constant(data).filter(|data| data.dtype().is_8_bit())?;
        let axis = axis.map(|axis| axis_index(axis, data.shape().len()).ok());
        let is_per_channel = axis.is_none_or(|axis| axis == Some(filtering.is_swapped.into()));
        let mut spread = |value| {
            let values = self.constant(value)?.to_f64s()?;
            let suits = values.len() == 1 || (is_per_channel && values.len() == channels);
            suits.then(|| values.into_iter().cycle().take(channels).collect::<Vec<_>>())
        };
        let scales: Vec<_> = spread(scale)?.into_iter().map(|scale| scale as f32).collect();
        let zeros = zero.map_or_else(|| Some(vec![0.0; channels]), spread)?;
        let requantization =
            Requantization { min, max, ..Requantization::new(input, &scales, channels, output) };
        if !requantization.multipliers.iter().all(|multiplier| multiplier.is_finite()) {
            return None;
        }
        let bias = match key.bias {
            None => vec![0; channels],
            Some(Bias::Sums(bias)) => self.constant(bias)?.values::<i32>().ok()?.into_owned(),
            Some(Bias::Floats(bias)) => self.whole_bias(bias, input, &scales, output)?,
        };
        // Unsigned weights become signed ones, with zero points to match.
        let shift = if data.dtype() == DType::U8 { 128 } else { 0 };
        let signed = || data.bytes().iter().map(|&byte| (byte ^ 0x80) as i8).collect();
        let data = if shift == 0 { data } else { Tensor::new(data.shape(), signed()).ok()? };
        let weights = filtering.by_channel(self.emitter.constant(&data));
        let parameters = [self.emitter.plain(&weights), self.emitter.constant(&Tensor::vector(bias))];
        let weight_zero_points = zeros.into_iter().map(|zero| zero as i32 - shift).collect();
        let scaling = Arc::new(Scaling { input, weight_zero_points, requantization });
        Some(QuantizedFilter { parameters: parameters.each_ref().map(View::operand), scaling })
    }

    /// A float bias in units of the sums, if it is as good as a whole number of them.
    fn whole_bias(
        &mut self,
        bias: ValueId,
        input: Quantization,
        scales: &[f32],
        output: Quantization,
    ) -> Option<Vec<i32>> {
        let whole = |(bias, &scale): (f64, &f32)| {
            let unit = f64::from(input.scale * scale);
            let sums = if bias == 0.0 { 0.0 } else { (bias / unit).round() };
            let is_close = (sums * unit - bias).abs() <= BIAS_ERROR * f64::from(output.scale);
            (is_close && sums.abs() < f64::from(1 << 30)).then_some(sums as i32)
        };
        self.constant(bias)?.to_f64s()?.into_iter().zip(scales).map(whole).collect()
    }
}
