//! Convolution and pooling, on channels-last images.

use std::collections::HashMap;
use std::ops::Range;

use super::call::Call;
use super::epilogue::Quantization;
use super::filter::Filtering;
use super::geometry::{Geometry, WindowAxis};
use super::lowering::Lowering;
use super::program::Operand;
use super::step::{Kind, Pooling};
use super::view::{View, channels_last};
use crate::graph::{Graph, NodeId, Origin, ValueId};
use crate::memory::{Io, Timeline, storage};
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

/// The bytes that each node may use, beyond its tensors, without raising the peak to speak of.
pub(super) struct Headroom(HashMap<NodeId, usize>);

impl Headroom {
    /// For a graph whose tensors are all inputs and outputs.
    const WITHOUT_PEAK: usize = 1 << 20;

    fn of(graph: &Graph) -> Self {
        let timeline = Timeline::of(graph, Io::Excluded);
        let limit = match timeline.peak() {
            0 => Self::WITHOUT_PEAK,
            peak => peak.saturating_add(peak / 50),
        };
        Self(timeline.steps.iter().zip(&timeline.usage).map(|(&node, used)| (node, limit - used)).collect())
    }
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

    fn apply_into(&mut self, layer: &Layer, result: &View, order: &[usize]) {
        let image = match layer.quantization {
            Some(_) => self.emitter.arranged(&layer.image, order),
            None => self.emitter.floats(&layer.image, order),
        };
        let residual = layer.residual.iter().map(|residual| self.emitter.floats(residual, order).operand());
        let inputs =
            [image.operand()].into_iter().chain(layer.parameters.iter().copied()).chain(residual).collect();
        self.emitter.push(layer.kind.clone(), inputs, vec![result.operand()]);
    }

    /// The caller's tensors are channels-first, and no plan counts a channels-last copy of them. Where a whole
    /// copy would raise the peak, this is the number of output rows to convert and compute at a time.
    fn band_height(&self, call: &Call, layer: &Layer) -> Option<usize> {
        let (graph, order) = (self.graph, channels_last(call.rank()));
        let source = &graph[storage(graph, call.value(0)?)];
        let image = Some(&layer.image).filter(|_| source.origin == Origin::Input || source.is_output());
        let home = self.hints.homes.get(&call.result).filter(|_| graph[call.result].is_output());
        let converted = image.into_iter().chain(home).filter(|view| !view.is_dense(&order));
        let bytes = Some(converted.map(View::bytes).sum::<usize>()).filter(|&bytes| bytes > 0)?;
        let room = *self.headroom.get_or_init(|| Headroom::of(graph)).0.get(&call.id)?;
        // Half the room leaves enough for the rows that neighbouring bands share.
        let (rows, bands) = (call.shape[2], (2 * bytes).div_ceil(room.max(1)).min(MOST_BANDS));
        let axis = layer.kind.geometry()?.axes[5 - call.rank()];
        let reads_the_image = axis.pad_before.max(axis.pad_after) < axis.span();
        (bytes > room && reads_the_image).then(|| (rows / bands).max(rows.div_ceil(MOST_BANDS)))
    }

    fn apply_in_bands(&mut self, layer: &Layer, shape: &[usize], height: usize) -> Option<View> {
        let order = channels_last(shape.len());
        let home = self.hints.homes.get(&layer.result).filter(|_| layer.quantization.is_none()).cloned();
        let whole = home.unwrap_or_else(|| self.emitter.allocate_real(layer.quantization, shape, &order));
        for rows in (0..shape[2]).step_by(height).map(|start| start..shape[2].min(start + height)) {
            let mut kind = layer.kind.clone();
            let transposed = matches!(&kind, Kind::Conv(conv) if conv.transposed);
            let axis = &mut kind.geometry_mut()?.axes[5 - shape.len()];
            let inputs = if transposed { narrow_transposed(axis, &rows) } else { narrow(axis, &rows) };
            let residual = layer.residual.as_ref().map(|residual| residual.narrowed(2, rows.clone()));
            let image = layer.image.narrowed(2, inputs);
            let band = Layer { kind, image, residual, parameters: layer.parameters.clone(), ..*layer };
            let target = whole.narrowed(2, rows);
            if target.is_dense(&order) && target.dtype != DType::F16 {
                self.apply_into(&band, &target, &order);
            } else {
                let result = self.apply(&band, &target.shape, &order);
                self.emitter.transfer(&result, &target);
            }
        }
        Some(whole)
    }
}

const MOST_BANDS: usize = 256;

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

/// Makes `axis` that of the band that computes `outputs`, and returns the inputs of that band.
fn narrow(axis: &mut WindowAxis, outputs: &Range<usize>) -> Range<usize> {
    let padded = outputs.start * axis.stride..(outputs.end - 1) * axis.stride + axis.span();
    let inside = |position: usize| position.saturating_sub(axis.pad_before).min(axis.input);
    let inputs = inside(padded.start)..inside(padded.end);
    axis.pad_after = axis.pad_after.min(padded.end.saturating_sub(axis.pad_before + axis.input));
    axis.pad_before = axis.pad_before.saturating_sub(padded.start);
    (axis.input, axis.output) = (inputs.len(), outputs.len());
    inputs
}

/// As [`narrow`], for a transposed convolution.
fn narrow_transposed(axis: &mut WindowAxis, outputs: &Range<usize>) -> Range<usize> {
    let uncropped = outputs.start + axis.pad_before..outputs.end + axis.pad_before;
    let input_at = |position: usize| (position / axis.stride).min(axis.input - 1);
    let inputs = input_at((uncropped.start + 1).saturating_sub(axis.span()))..input_at(uncropped.end - 1) + 1;
    axis.pad_before = uncropped.start - inputs.start * axis.stride;
    (axis.input, axis.output) = (inputs.len(), outputs.len());
    inputs
}
