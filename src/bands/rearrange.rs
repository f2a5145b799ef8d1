//! A band of an operator that only moves elements, and whose parameters speak of the banded axis.

use super::BandWriter;
use super::band::Job;
use crate::graph::{Build, GraphError, ValueId};
use crate::ops::{Halt, Op, PadMode, axis_index, pad_amounts, slice_bounds};
use crate::tensor::Dim;

impl BandWriter<'_, '_> {
    /// One part of a Split along another axis.
    pub(super) fn split(&mut self, axis: i64, job: &Job) -> Result<ValueId, GraphError> {
        let axis = job.resolved(job.original.shape(0).and_then(|shape| axis_index(axis, shape.len())))?;
        let mut sizes = job.node.outputs().map(|part| self.graph[part].fact().size(axis).unwrap_or(0));
        let start = sizes.by_ref().take(job.layer.port).sum();
        self.crop(job.parts[0], axis, start..start + sizes.next().unwrap_or(0))
    }

    pub(super) fn sliced(&mut self, job: &Job) -> Result<ValueId, GraphError> {
        let mut bounds = job.resolved(slice_bounds(&job.original))?;
        for own in bounds.iter_mut().filter(|bounds| bounds.axis == job.layer.axis) {
            (own.start, own.end) = (0, i64::MAX);
        }
        bounds.retain(|bounds| !bounds.takes_all());
        if bounds.is_empty() {
            return Ok(job.parts[0]);
        }
        let columns = bounds.iter().map(|bounds| [bounds.start, bounds.end, bounds.axis as i64, bounds.step]);
        let lists = if bounds.iter().all(|bounds| bounds.step == 1) { 3 } else { 4 };
        let lists =
            (0..lists).map(|k| self.patch.ints(&columns.clone().map(|column| column[k]).collect::<Vec<_>>()));
        let inputs: Vec<_> = [job.parts[0]].into_iter().chain(lists).collect();
        self.patch.add(Op::Slice, &inputs)
    }

    pub(super) fn padded(&mut self, mode: PadMode, job: &Job) -> Result<ValueId, GraphError> {
        let (axis, mut amounts) = (job.layer.axis, job.resolved(pad_amounts(&job.original))?);
        let inside = self.patch.concat(&job.parts, axis)?;
        let missing = (job.rows.len() - self.patch.fact(inside).size(axis).unwrap_or(0)) as i64;
        let before = (amounts[axis].0 - job.rows.start as i64).clamp(0, missing);
        amounts[axis] = (before, missing - before);
        self.pad(inside, mode, &amounts, job.inputs.get(2).copied().flatten())
    }

    /// A Pad, unless it would add nothing.
    pub(super) fn pad(
        &mut self,
        value: ValueId,
        mode: PadMode,
        amounts: &[(i64, i64)],
        fill: Option<ValueId>,
    ) -> Result<ValueId, GraphError> {
        if amounts.iter().all(|&amount| amount == (0, 0)) {
            return Ok(value);
        }
        let (before, after): (Vec<_>, Vec<_>) = amounts.iter().copied().unzip();
        let pads = self.patch.ints(&[before, after].concat());
        self.add(Op::Pad { mode }, &[Some(value), Some(pads), fill])
    }

    pub(super) fn reshaped(&mut self, job: &Job) -> Result<ValueId, GraphError> {
        let result = job.node.output(0).and_then(|output| self.graph[output].fact().shape());
        let size = |dim: &Dim| dim.fixed().map_or(-1, |size| size as i64);
        let mut shape: Vec<_> = job.resolved(result.ok_or(Halt::Undetermined))?.iter().map(size).collect();
        shape[job.layer.axis] = job.rows.len() as i64;
        self.patch.reshape(job.parts[0], &shape)
    }
}
