//! Runs a layer band by band where it reads an input or writes an output, to change their layout in little room.

use std::collections::HashMap;
use std::ops::Range;

use super::call::Call;
use super::geometry::WindowAxis;
use super::lowering::Lowering;
use super::step::Kind;
use super::view::{View, channels_last};
use super::windows::Layer;
use crate::graph::{Graph, NodeId, Origin};
use crate::memory::{Io, Timeline, storage};
use crate::tensor::DType;

const MOST_BANDS: usize = 256;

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
    /// The caller's tensors are channels-first, and no plan counts a channels-last copy of them. Where a whole
    /// copy would raise the peak, this is the number of output rows to convert and compute at a time.
    pub fn band_height(&self, call: &Call, layer: &Layer) -> Option<usize> {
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

    pub fn apply_in_bands(&mut self, layer: &Layer, shape: &[usize], height: usize) -> Option<View> {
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
