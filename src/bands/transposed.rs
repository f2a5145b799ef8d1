//! A band of a transposed convolution.

use std::ops::Range;

use super::BandWriter;
use super::band::Job;
use super::layer::Flow;
use crate::graph::{Build, GraphError, ValueId};
use crate::ops::{Binary, ConvTranspose, Halt, Inferred, Op, PadMode};

impl BandWriter<'_, '_> {
    pub(super) fn transposed(&mut self, op: &ConvTranspose, job: &Job) -> Result<ValueId, GraphError> {
        let (axis, need) = (job.layer.axis, job.need());
        let sweep = job.resolved(op.sweeps(&job.original))?[axis - 2];
        // Positions from here on count from the first that the band's input reaches.
        let origin = need.start * sweep.stride;
        let wanted = job.rows.start + sweep.before - origin..job.rows.end + sweep.before - origin;
        let Flow::Overlapped(overlap) = job.layer.flow else {
            return self.add(job.resolved(self.cropped_to(op, job, wanted))?, &job.inputs);
        };

        let reached = wanted.end.max(need.len() * sweep.stride + overlap);
        let mut sums = self.add(job.resolved(self.cropped_to(op, job, 0..reached))?, &job.inputs[..2])?;
        let rank = job.resolved(job.original.shape(0))?.len();
        if let Some(&unfinished) = self.states.get(&job.layer.output) {
            let mut amounts = vec![(0, 0); rank];
            amounts[axis].1 = (reached - overlap) as i64;
            let unfinished = self.pad(unfinished, PadMode::Constant, &amounts, None)?;
            sums = self.patch.add(Binary::Add, &[sums, unfinished])?;
        }
        if job.rows.end < job.layer.cuts().size {
            let unfinished = self.crop(sums, axis, wanted.end..reached)?;
            self.states.insert(job.layer.output, unfinished);
        }
        let finished = self.crop(sums, axis, wanted)?;
        let Some(&Some(bias)) = job.inputs.get(2) else { return Ok(finished) };
        let per_channel = self.patch.reshape(bias, &[&[-1], &vec![1; rank - 2][..]].concat())?;
        self.patch.add(Binary::Add, &[finished, per_channel])
    }

    /// `op` with explicit padding, such that of all that the band's input reaches it gives `rows`.
    fn cropped_to(&self, op: &ConvTranspose, job: &Job, rows: Range<usize>) -> Inferred<Op> {
        let result = self.graph[job.node.output(0).ok_or(Halt::Undetermined)?].fact();
        let (mut sweeps, mut output_padding) = (op.sweeps(&job.original)?, op.output_padding.clone());
        output_padding.resize(sweeps.len(), 0);
        for (axis, sweep) in (2..).zip(&mut sweeps) {
            let (size, wanted) = match job.original.fact(0)?.size(axis).zip(result.size(axis)) {
                _ if axis == job.layer.axis => (job.need().len(), rows.clone()),
                Some((size, output)) => (size, sweep.before..sweep.before + output),
                None => continue,
            };
            let reached = size.saturating_sub(1) * sweep.stride + sweep.extent();
            (sweep.before, sweep.after) = (wanted.start, reached.saturating_sub(wanted.end));
            output_padding[axis - 2] = wanted.end.saturating_sub(reached);
        }
        let mut band = ConvTranspose::new(op.conv.clone());
        band.conv.window = op.conv.window.padded_as(&sweeps);
        Ok(Op::ConvTranspose(ConvTranspose { output_padding, ..band }))
    }
}
