//! The weights of convolutions and of products by a constant matrix, prepared once for all bands.

use std::collections::HashMap;

use super::call::Call;
use super::fusion::{Affine, Channels};
use super::geometry::Geometry;
use super::lowering::Lowering;
use super::program::Place;
use super::quantized_filter::QuantizedFilters;
use super::step::{Convolution, Kind};
use super::view::{View, channels_last, row_major};
use super::windows::Layer;
use crate::graph::ValueId;
use crate::ops::Op;
use crate::tensor::Tensor;

/// What has been derived from the graph's weights so far.
#[derive(Default)]
pub(super) struct Filters {
    /// By the weights, the factor on each output channel, and the groups of a transposed convolution.
    scaled: HashMap<(Place, Place, Option<usize>), View>,
    pub quantized: QuantizedFilters,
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
    pub fn by_channel(&self, weights: View) -> View {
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
        let weights = filtering.by_channel(self.parameter(call.value(1)?)?);
        let bias = match call.value(2) {
            Some(bias) => self.parameter(bias)?,
            None => self.emitter.zeros(&[filtering.geometry.out_channels]),
        };
        let parameters = [weights, bias].map(|view| self.emitter.floats(&view, &row_major(view.rank())));
        self.float_layer(call, call.result, filtering, parameters)
    }

    /// The step that computes `sums` with these weights and this bias, and what it takes over.
    pub fn float_layer(
        &mut self,
        call: &Call,
        sums: ValueId,
        filtering: &Filtering,
        mut parameters: [View; 2],
    ) -> Option<Layer> {
        let (geometry, transposed) = (filtering.geometry, matches!(call.op, Op::ConvTranspose(_)));
        let are_constant = parameters.iter().all(|view| self.emitter.constant_at(view).is_some());
        let fused =
            self.fuse(sums, Channels { shape: &call.shape, axis: filtering.channel_axis }, are_constant);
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

    /// An affine map of a channels-last `image` as a depthwise convolution, which takes over what follows it.
    pub fn scale_channels(&mut self, call: &Call, image: View, affine: Affine) -> Option<()> {
        let (channels, pixels) = (call.shape[1], image.count() / call.shape[1]);
        let geometry = Geometry { groups: channels, ..Geometry::matrix(pixels, channels, channels) };
        let parameters =
            [affine.scale, affine.shift].map(|terms| self.emitter.constant(&Tensor::vector(terms)));
        let filtering = Filtering { image, geometry, channel_axis: 1, is_swapped: false };
        let layer = self.float_layer(call, call.result, &filtering, parameters)?;
        let result = self.apply(&layer, &call.shape, &channels_last(call.rank()));
        self.finish_layer(call, &layer, result)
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
}
