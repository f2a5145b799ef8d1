//! Convolution and pooling, on channels-last images.

use super::call::Call;
use super::epilogue::Quantization;
use super::filter::Filtering;
use super::geometry::{Geometry, WindowAxis};
use super::lowering::Lowering;
use super::program::Operand;
use super::step::{Kind, Pooling};
use super::view::{View, channels_last};
use crate::graph::ValueId;
use crate::ops::Sweep;
use crate::tensor::DType;

/// A step of a convolution or pool, before its operands are laid out.
pub(super) struct Layer {
    pub kind: Kind,
    pub image: View,
    pub parameters: Vec<Operand>,
    pub residual: Option<View>,
    /// Of the result, if the step works on bytes.
    pub quantization: Option<Quantization>,
    pub result: ValueId,
}

impl Lowering<'_> {
    pub fn has_window_kernel(&self, call: &Call) -> bool {
        let is_real =
            call.quantized.is_some() || matches!(call.operands.dtype(0), Ok(DType::F32 | DType::F16));
        is_real && (3..=5).contains(&call.rank())
    }

    pub fn conv(&mut self, call: &Call, sweeps: &[Sweep], groups: usize) -> Option<()> {
        let mut sweeps = self.has_window_kernel(call).then(|| sweeps.to_vec())?;
        let image = match self.fused_pad(call.value(0)?) {
            Some((image, amounts)) => {
                for (sweep, (before, after)) in sweeps.iter_mut().zip(amounts) {
                    (sweep.before, sweep.after) = (sweep.before + before, sweep.after + after);
                }
                self.view(image)?
            }
            None => self.input(call, 0)?,
        };
        let geometry = geometry(&image.shape, &call.shape, &sweeps, groups);
        let layer = self.filter(call, &Filtering { image, geometry, channel_axis: 1, is_swapped: false })?;
        self.slide(call, layer)
    }

    pub fn pool(&mut self, call: &Call, pooling: Pooling, sweeps: &[Sweep]) -> Option<()> {
        let image = self.input(call, 0)?;
        if let (Pooling::Max, true, None) = (pooling, image.dtype.is_8_bit(), image.quantization) {
            return self.pool_integers(call, image, sweeps);
        }
        // The largest of some bytes needs no other scale than theirs.
        let own = image.quantization.filter(|_| pooling == Pooling::Max);
        let quantizations = image.quantization.zip(self.result_quantization(call).or(own)).map(Into::into);
        let layer =
            self.has_window_kernel(call).then(|| pool_layer(call, pooling, image, sweeps, quantizations))?;
        self.slide(call, layer)
    }

    fn pool_integers(&mut self, call: &Call, image: View, sweeps: &[Sweep]) -> Option<()> {
        let whole = Quantization::of_integers(image.dtype);
        let layer =
            (call.rank() <= 5).then(|| pool_layer(call, Pooling::Max, image, sweeps, Some([whole; 2])))?;
        let result = self.apply(&layer, &call.shape, &channels_last(call.rank()));
        self.finish(call, result.with_quantization(None))
    }

    fn slide(&mut self, call: &Call, layer: Layer) -> Option<()> {
        let result = match self.band_height(call, &layer) {
            Some(height) => self.apply_in_bands(&layer, &call.shape, height)?,
            None => self.apply(&layer, &call.shape, &channels_last(call.rank())),
        };
        self.finish_layer(call, &layer, result)
    }

    pub fn finish_layer(&mut self, call: &Call, layer: &Layer, result: View) -> Option<()> {
        if layer.result == call.result {
            return self.finish(call, result);
        }
        self.define(layer.result, result);
        Some(())
    }

    /// Adds the step, with its tensors in `order`, and returns its result.
    pub fn apply(&mut self, layer: &Layer, shape: &[usize], order: &[usize]) -> View {
        let result = self.emitter.allocate_real(layer.quantization, shape, order);
        self.apply_into(layer, &result, order);
        result
    }

    pub fn apply_into(&mut self, layer: &Layer, result: &View, order: &[usize]) {
        let image = match layer.quantization {
            Some(_) => self.emitter.arranged(&layer.image, order),
            None => self.emitter.floats(&layer.image, order),
        };
        let residual = layer.residual.iter().map(|residual| self.emitter.floats(residual, order).operand());
        let inputs =
            [image.operand()].into_iter().chain(layer.parameters.iter().copied()).chain(residual).collect();
        self.emitter.push(layer.kind.clone(), inputs, vec![result.operand()]);
    }
}

fn geometry(input: &[usize], output: &[usize], sweeps: &[Sweep], groups: usize) -> Geometry {
    let axis = |(axis, sweep): (usize, &Sweep)| WindowAxis {
        input: input[2 + axis],
        output: output[2 + axis],
        kernel: sweep.kernel,
        stride: sweep.stride,
        dilation: sweep.dilation,
        pad_before: sweep.before,
        pad_after: sweep.after,
    };
    let axes: Vec<_> = sweeps.iter().enumerate().map(axis).collect();
    Geometry::new(input[0], &axes, input[1], output[1], groups)
}

fn pool_layer(
    call: &Call,
    pooling: Pooling,
    image: View,
    sweeps: &[Sweep],
    bytes: Option<[Quantization; 2]>,
) -> Layer {
    let kind = Kind::Pool(pooling, Box::new(geometry(&image.shape, &call.shape, sweeps, 1)), bytes);
    let quantization = bytes.map(|[_, output]| output);
    Layer { kind, image, parameters: Vec::new(), residual: None, quantization, result: call.result }
}
