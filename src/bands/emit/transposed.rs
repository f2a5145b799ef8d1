//! A band of a transposed convolution.
//!
//! Each input row spreads onto several rows of the result, and neighbouring bands overlap. Either a band reads the
//! input rows that it shares with its neighbour again, or the overlap is handed on unfinished and added.

use std::ops::Range;

use super::{Band, BandWriter, Built};
use crate::bands::Span;
use crate::bands::access::Flow;
use crate::graph::Build;
use crate::ops::{Binary, ConvTranspose, Inferred, Op, PadMode, Sweep};

/// How many rows of sums a band holds beside its result, where `overlap` rows are handed on: the sums with
/// their borders, and the padded rows from the band before. The result is cut once the latter are gone.
pub(super) fn temporary_rows(sweep: &Sweep, span: &Span, overlap: usize) -> usize {
    2 * reached(sweep, span, overlap) - span.rows.len()
}

/// The rows of the span, counted from the first that its input reaches.
fn wanted(sweep: &Sweep, span: &Span) -> Range<usize> {
    let origin = span.need().start * sweep.stride;
    span.rows.start + sweep.before - origin..span.rows.end + sweep.before - origin
}

/// How many rows the span's input reaches.
fn reached(sweep: &Sweep, span: &Span, overlap: usize) -> usize {
    wanted(sweep, span).end.max(span.need().len() * sweep.stride + overlap)
}

impl BandWriter<'_, '_> {
    pub(super) fn transposed(&mut self, op: &ConvTranspose, band: &Band) -> Built {
        let span = &band.spans[0];
        let Flow::Overlapped(overlap) = span.access.flow else {
            return self.add(band.resolved(self.cropped(op, band, None))?, &band.inputs);
        };
        let axis = span.access.axis;
        let sweep = band.resolved(op.sweeps(&band.original))?[axis - 2];
        let wanted = wanted(&sweep, span);
        let reached = reached(&sweep, span, overlap);
        let rank = self.result_shape(band)?.len();

        // The bias comes last, or the overlap would get it twice.
        let uncropped = band.resolved(self.cropped(op, band, Some(0..reached)))?;
        let mut sums = self.add(uncropped, &band.inputs[..2])?;
        // The first band of a strip takes nothing over.
        let handed_on = self.unfinished.remove(&band.id);
        if let Some(unfinished) = handed_on
            && span.rows.start > 0
        {
            let mut amounts = vec![(0, 0); rank];
            amounts[axis].1 = (reached - overlap) as i64;
            let unfinished = self.pad(unfinished, PadMode::Constant, &amounts, None)?;
            sums = self.patch.add(Binary::Add, &[sums, unfinished])?;
        }
        if span.rows.end < span.access.cuts.size {
            let unfinished = self.crop(sums, &vec![(axis, wanted.end..reached)])?;
            self.unfinished.insert(band.id, unfinished);
        }
        let finished = self.crop(sums, &vec![(axis, wanted)])?;
        let Some(&Some(bias)) = band.inputs.get(2) else { return Ok(finished) };
        let mut per_channel = vec![1; rank - 1];
        per_channel[0] = -1;
        let bias = self.patch.reshape(bias, &per_channel)?;
        self.patch.add(Binary::Add, &[finished, bias])
    }

    /// `op` with explicit padding, such that it gives the band. With `uncropped` it gives those rows along the
    /// first span instead, counted from the first that its input reaches.
    fn cropped(&self, op: &ConvTranspose, band: &Band, uncropped: Option<Range<usize>>) -> Inferred<Op> {
        let result = band.node.output(0).map(|result| self.graph[result].fact());
        let mut sweeps = op.sweeps(&band.original)?;
        let mut output_padding = op.output_padding.clone();
        output_padding.resize(sweeps.len(), 0);
        for (axis, sweep) in (2..).zip(&mut sweeps) {
            let sizes = band.original.fact(0)?.size(axis).zip(result.and_then(|result| result.size(axis)));
            let (input_rows, rows) = match (band.span_along(axis), &uncropped, sizes) {
                (Some(span), Some(rows), _) if axis == band.spans[0].access.axis => {
                    (span.need().len(), rows.clone())
                }
                (Some(span), ..) => (span.need().len(), wanted(sweep, span)),
                (None, _, Some((input, output))) => (input, sweep.before..sweep.before + output),
                (None, _, None) => continue,
            };
            let reached = input_rows.saturating_sub(1) * sweep.stride + sweep.extent();
            // The padding of a transposed convolution crops its result, and `output_padding` extends it.
            sweep.before = rows.start;
            sweep.after = reached.saturating_sub(rows.end);
            output_padding[axis - 2] = rows.end.saturating_sub(reached);
        }
        let mut narrowed = ConvTranspose::new(op.conv.clone());
        narrowed.conv.window = op.conv.window.padded_as(&sweeps);
        Ok(Op::ConvTranspose(ConvTranspose { output_padding, ..narrowed }))
    }
}
