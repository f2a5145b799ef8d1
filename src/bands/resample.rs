//! A band of a Resize.
//!
//! Resizing a band as if it were an image would move the sampling points. So along the banded axis, rows are
//! gathered and weighted as the original weighs them, and a Resize does only the other axes.

use super::BandWriter;
use super::band::Job;
use super::layer::Flow;
use crate::graph::{Build, GraphError, ValueId};
use crate::ops::{AspectPolicy, Binary, Op, Reach, Resize, Tap};
use crate::tensor::{Dim, Tensor};

impl BandWriter<'_, '_> {
    pub(super) fn resampled(&mut self, op: &Resize, job: &Job) -> Result<ValueId, GraphError> {
        let (axis, mut band) = (job.layer.axis, job.parts[0]);
        let geometry = job.resolved(op.axis(&job.original, axis))?;
        let mut scales = job.resolved(op.scales(&job.original))?;
        if matches!((job.layer.flow, job.layer.reach()), (Flow::Direct, Some(Reach::Table(_)))) {
            let taps: Vec<_> = job.rows.clone().map(|row| op.taps(&geometry, row)).collect();
            (band, scales[axis]) = (self.weighted_rows(job, &taps, scales.len())?, 1.0);
        }
        if scales.iter().all(|&scale| scale == 1.0) {
            return Ok(band);
        }
        let resize = Op::Resize(Resize { axes: Vec::new(), aspect: AspectPolicy::Stretch, ..op.clone() });
        // Opsets 11 and 12 want every input before the last, if only as an empty tensor.
        let absent =
            (11..13).contains(&self.graph.opset()).then(|| self.patch.constant(Tensor::vector([0f32; 0])));
        match self.sizes_if_needed(job, band, &scales) {
            Some(sizes) => {
                let sizes = self.patch.ints(&sizes);
                self.add(resize, &[Some(band), absent, absent, Some(sizes)])
            }
            None => {
                let scales = self.patch.constant(Tensor::vector(scales));
                self.add(resize, &[Some(band), absent, Some(scales)])
            }
        }
    }

    /// The band's sizes, if a scale that was worked out from the original's sizes rounds down to another.
    fn sizes_if_needed(&self, job: &Job, band: ValueId, scales: &[f32]) -> Option<Vec<i64>> {
        let (input, mut output) =
            (self.patch.fact(band), self.graph[job.node.output(0)?].fact().shape()?.to_vec());
        let scaled = |axis: usize| Some((input.size(axis)? as f32 * scales[axis]) as usize);
        output[job.layer.axis] = Dim::Fixed(scaled(job.layer.axis)?);
        let is_needed =
            (0..scales.len()).any(|axis| scaled(axis).is_some_and(|size| Some(size) != output[axis].fixed()));
        is_needed.then(|| output.iter().map(|dim| Some(dim.fixed()? as i64)).collect())?
    }

    /// For each row the sum of its `taps`, as one Gather for the first taps, one for the second, and so on.
    fn weighted_rows(&mut self, job: &Job, taps: &[Vec<Tap>], rank: usize) -> Result<ValueId, GraphError> {
        let (axis, first_row) = (job.layer.axis, job.need().start);
        let mut sum = None;
        for k in 0..taps.iter().map(Vec::len).max().unwrap_or(0) {
            let kth =
                || taps.iter().map(|taps| taps.get(k).copied().unwrap_or(Tap { weight: 0.0, ..taps[0] }));
            let indices =
                self.patch.ints(&kth().map(|tap| (tap.index - first_row) as i64).collect::<Vec<_>>());
            let mut term = self.patch.add(Op::Gather { axis: axis as i64 }, &[job.parts[0], indices])?;
            if kth().any(|tap| tap.weight != 1.0) {
                let shape = [vec![taps.len()], vec![1; rank - axis - 1]].concat();
                let weights =
                    job.resolved(self.floats(term, shape, kth().map(|tap| tap.weight.into()).collect()))?;
                term = self.patch.add(Binary::Mul, &[term, weights])?;
            }
            sum = Some(sum.map_or(Ok(term), |sum| self.patch.add(Binary::Add, &[sum, term]))?);
        }
        Ok(sum.unwrap_or(job.parts[0]))
    }
}
