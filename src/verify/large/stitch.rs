//! Puts a model's whole outputs together from runs on overlapping crops.

use std::ops::Range;

use super::field::{self, Field};
use crate::crops::boxes::{self, Canvas};
use crate::crops::{Compiled, Cropper, SHORTEST_CROP, bytes_to_run};
use crate::graph::Graph;
use crate::progress::Cancelled;
use crate::tensor::Tensor;
use crate::verify::options::Report;

/// Crops that take more than this run slower for each pixel, as they miss the caches.
const FAST_CROP_BYTES: usize = 256 << 20;
/// A crop is made faster only while it stays this many times as long as its overlap with the next.
const LENGTH_OVER_OVERLAP: usize = 8;

pub(super) struct Stitcher<'a> {
    cropper: Cropper<'a>,
    /// For each axis that is cut.
    fields: Vec<Field>,
    /// The memory that a run on one crop may take.
    room: usize,
}

/// The crops along one axis, in grains.
struct AxisCrops<'a> {
    field: &'a Field,
    /// The margins of the crops are this many times the measured field.
    factor: usize,
    /// How much shorter a crop is than the whole axis.
    grains_left_out: usize,
}

impl<'a> Stitcher<'a> {
    /// Finds the axes along which `graph` is local. `None` if there are none.
    pub fn measure(graph: &'a Graph, room: usize, tolerance: f64) -> Option<Self> {
        let cropper = Cropper::new(graph)?;
        let small = cropper.shrunk(SHORTEST_CROP);
        let mut fields: Vec<Field> = Vec::new();
        for axis in (0..small.len()).filter(|&axis| small[axis] < cropper.shape[axis]) {
            let Some(field) = field::measure(&cropper, &small, axis, room, tolerance) else { continue };
            // Where an output has rows and columns on one axis, a box of the input is no box of the output.
            let shares_an_axis =
                |other: &Field| other.outputs.iter().zip(&field.outputs).any(|(a, b)| a.axis == b.axis);
            if fields.iter().any(shares_an_axis) {
                return None;
            }
            fields.push(field);
        }
        if fields.is_empty() { None } else { Some(Self { cropper, fields, room }) }
    }

    /// The outputs for `inputs`, from crops that lose `factor` times the measured field at each cut. `None` if no
    /// such crop fits, or the model cannot be run.
    pub fn outputs(
        &self,
        inputs: &[Tensor],
        factor: usize,
        report: Report,
    ) -> Result<Option<Vec<Tensor>>, Cancelled> {
        let Some((axes, crop_graph)) = self.choose_crops(factor) else { return Ok(None) };
        let Some(mut canvases) = self.canvases(&axes, &crop_graph) else { return Ok(None) };
        let mut compiled = Compiled::new(&crop_graph);
        let starts: Vec<_> = axes.iter().map(|along| along.starts(&self.cropper.shape)).collect();
        let counts: Vec<_> = starts.iter().map(Vec::len).collect();
        let total: usize = counts.iter().product();
        for (done, index) in ndarray::indices(counts).into_iter().enumerate() {
            let start: Vec<_> = (0..axes.len()).map(|k| starts[k][index[k]]).collect();
            if self.add_crop(&mut canvases, &mut compiled, inputs, &axes, &start).is_none() {
                return Ok(None);
            }
            report((done + 1) as f64 / total as f64)?;
        }
        Ok(canvases.into_iter().map(Canvas::finish).collect())
    }

    /// Shortens the crops, longest axis first, until they fit and are fast. Returns the graph for them too.
    fn choose_crops(&self, factor: usize) -> Option<(Vec<AxisCrops<'_>>, Graph)> {
        let whole = &self.cropper.shape;
        let mut axes: Vec<_> =
            self.fields.iter().map(|field| AxisCrops { field, factor, grains_left_out: 0 }).collect();
        loop {
            let mut shape = whole.clone();
            for along in &axes {
                shape[along.field.axis] = along.length(whole);
            }
            let graph = self.cropper.graph_for(&shape)?;
            let bytes = bytes_to_run(&graph);
            let fits = bytes <= self.room;
            if fits && bytes <= FAST_CROP_BYTES && shape != *whole {
                return Some((axes, graph));
            }
            // To fit, a crop may overlap its neighbour by half. To be fast, it may overlap by little.
            let times_overlap = if fits { LENGTH_OVER_OVERLAP } else { 2 };
            let can_shrink =
                |along: &&mut AxisCrops| along.grains(whole) > along.fewest_grains(times_overlap);
            match axes.iter_mut().filter(can_shrink).max_by_key(|along| along.length(whole)) {
                Some(longest) => {
                    let grains = longest.grains(whole);
                    let halved = (grains / 2).max(longest.fewest_grains(times_overlap));
                    longest.grains_left_out += grains - halved;
                }
                None if fits => return Some((axes, graph)),
                None => return None,
            }
        }
    }

    /// An empty tensor for each output. `None` unless the crops' outputs, moved by whole grains, fill it exactly.
    fn canvases(&self, axes: &[AxisCrops], crop_graph: &Graph) -> Option<Vec<Canvas>> {
        let graph = self.cropper.graph;
        let mut canvases = Vec::new();
        for (number, (whole, part)) in graph.outputs().iter().zip(crop_graph.outputs()).enumerate() {
            let mut shape = crop_graph[part].fact().fixed_shape()?;
            for along in axes {
                let output = along.field.outputs[number];
                shape[output.axis] += along.grains_left_out * output.rows_per_grain;
            }
            if graph[whole].fact().fixed_shape()? != shape {
                return None;
            }
            canvases.push(Canvas::new(graph[whole].fact().dtype, shape));
        }
        Some(canvases)
    }

    /// Runs the crop that starts at grain `start[k]` along each `axes[k]`, and keeps the rows that no cut reaches.
    fn add_crop(
        &self,
        canvases: &mut [Canvas],
        compiled: &mut Compiled,
        inputs: &[Tensor],
        axes: &[AxisCrops],
        start: &[usize],
    ) -> Option<()> {
        let mut crop = boxes::whole(&self.cropper.shape);
        for (along, start) in axes.iter().zip(start) {
            let first_row = start * along.field.size.grain;
            crop[along.field.axis] = first_row..first_row + along.length(&self.cropper.shape);
        }
        let outputs = compiled.run(&self.cropper.cut(inputs, &crop)?)?;
        for (number, (canvas, output)) in canvases.iter_mut().zip(&outputs).enumerate() {
            let mut from = boxes::whole(output.shape());
            let mut to = from.clone();
            for (along, &start) in axes.iter().zip(start) {
                let field = along.field.outputs[number];
                let kept = along.kept_rows(number, start, output.shape()[field.axis]);
                let offset = start * field.rows_per_grain;
                to[field.axis] = offset + kept.start..offset + kept.end;
                from[field.axis] = kept;
            }
            canvas.paste(&to, output, &from)?;
        }
        Some(())
    }
}

impl AxisCrops<'_> {
    /// The rows of a crop, where the input has the shape `whole`.
    fn length(&self, whole: &[usize]) -> usize {
        whole[self.field.axis] - self.grains_left_out * self.field.size.grain
    }

    fn grains(&self, whole: &[usize]) -> usize {
        self.length(whole) / self.field.size.grain
    }

    /// The grains that neighbouring crops share: the margins of both, and what valid convolutions use up.
    fn overlap(&self) -> usize {
        let grains_for = |output: &field::OutputField| {
            let margins = self.factor * (output.wrong_at_start + output.wrong_at_end);
            margins.div_ceil(output.rows_per_grain) + output.grains_used_up
        };
        self.field.outputs.iter().map(grains_for).max().unwrap_or(0)
    }

    /// A crop is no shorter than the one that was measured, nor than so many times its overlap.
    fn fewest_grains(&self, times_overlap: usize) -> usize {
        let measured = self.field.size.length / self.field.size.grain;
        measured.max(times_overlap * self.overlap())
    }

    /// The grain at which each crop starts. The last one ends at the border.
    fn starts(&self, whole: &[usize]) -> Vec<usize> {
        let advance = self.grains(whole).saturating_sub(self.overlap()).max(1);
        let mut starts: Vec<_> = (0..self.grains_left_out).step_by(advance).collect();
        starts.push(self.grains_left_out);
        starts
    }

    /// Which of the `rows` of output number `output` are right in the crop at `start`. A true border has no margin.
    fn kept_rows(&self, output: usize, start: usize, rows: usize) -> Range<usize> {
        let field = self.field.outputs[output];
        let first = if start == 0 { 0 } else { self.factor * field.wrong_at_start };
        let end = if start == self.grains_left_out { rows } else { rows - self.factor * field.wrong_at_end };
        first..end
    }
}
