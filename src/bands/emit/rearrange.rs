//! A band of an operator that only moves elements, and whose parameters speak of the axes that are cut.

use super::{Band, BandWriter, Built};
use crate::graph::{Build, ValueId};
use crate::ops::{Halt, Op, PadMode, axis_index, pad_amounts, slice_bounds};
use crate::tensor::Dim;

/// Whether a band of `op` may need the size of its result again, between its nodes.
pub(super) fn copies_twice(op: &Op) -> bool {
    matches!(op, Op::Pad { mode: PadMode::Wrap })
}

impl<'g> BandWriter<'_, 'g> {
    pub(super) fn concatenated(&mut self, axis: i64, band: &Band) -> Built {
        let axis = band.resolved(axis_index(axis, self.result_shape(band)?.len()))?;
        self.patch.concat(&band.pieces, axis)
    }

    pub(super) fn split(&mut self, axis: i64, band: &Band) -> Built {
        let axis = band.resolved(axis_index(axis, self.result_shape(band)?.len()))?;
        // Along the axis of the Split, the operand has been cut to just these rows already.
        if band.span_along(axis).is_some() {
            return Ok(band.pieces[0]);
        }
        let sizes: Vec<_> =
            band.node.outputs().map(|part| self.graph[part].fact().size(axis).unwrap_or(0)).collect();
        let start = sizes[..band.port].iter().sum();
        self.crop(band.pieces[0], &vec![(axis, start..start + sizes[band.port])])
    }

    pub(super) fn sliced(&mut self, band: &Band) -> Built {
        let mut bounds = band.resolved(slice_bounds(&band.original))?;
        // Along an axis that is cut, the operand is just what the band needs. Only the step is left to take.
        for own in bounds.iter_mut().filter(|bounds| band.span_along(bounds.axis).is_some()) {
            own.start = 0;
            own.end = i64::MAX;
        }
        bounds.retain(|bounds| !bounds.takes_all());
        if bounds.is_empty() {
            return Ok(band.pieces[0]);
        }
        let mut lists: Vec<Vec<i64>> = vec![
            bounds.iter().map(|bounds| bounds.start).collect(),
            bounds.iter().map(|bounds| bounds.end).collect(),
            bounds.iter().map(|bounds| bounds.axis as i64).collect(),
        ];
        // Old opsets have no steps.
        if bounds.iter().any(|bounds| bounds.step != 1) {
            lists.push(bounds.iter().map(|bounds| bounds.step).collect());
        }
        let mut inputs = vec![band.pieces[0]];
        inputs.extend(lists.iter().map(|list| self.patch.ints(list)));
        self.patch.add(Op::Slice, &inputs)
    }

    pub(super) fn padded(&mut self, mode: PadMode, band: &Band) -> Built {
        let mut amounts = band.resolved(pad_amounts(&band.original))?;
        let inside = self.patch.concat(&band.pieces, band.spans[0].access.axis)?;
        for span in band.spans {
            let axis = span.access.axis;
            // The band pads only the rows that its operand does not supply: first those of the leading border.
            let missing = (span.rows.len() - self.patch.fact(inside).size(axis).unwrap_or(0)) as i64;
            let before = (amounts[axis].0 - span.rows.start as i64).clamp(0, missing);
            amounts[axis] = (before, missing - before);
        }
        self.pad(inside, mode, &amounts, band.inputs.get(2).copied().flatten())
    }

    /// A Pad, unless it would add nothing.
    pub(super) fn pad(
        &mut self,
        value: ValueId,
        mode: PadMode,
        amounts: &[(i64, i64)],
        fill: Option<ValueId>,
    ) -> Built {
        if amounts.iter().all(|&amount| amount == (0, 0)) {
            return Ok(value);
        }
        let (before, after): (Vec<_>, Vec<_>) = amounts.iter().copied().unzip();
        let pads = self.patch.ints(&[before, after].concat());
        self.add(Op::Pad { mode }, &[Some(value), Some(pads), fill])
    }

    pub(super) fn reshaped(&mut self, band: &Band) -> Built {
        let shape = self.band_shape(band, -1)?;
        self.patch.reshape(band.pieces[0], &shape)
    }

    pub(super) fn expanded(&mut self, band: &Band) -> Built {
        // A size of one leaves the operand's own open size as it is.
        let shape = self.band_shape(band, 1)?;
        let shape = self.patch.ints(&shape);
        self.add(Op::Expand, &[band.inputs[0], Some(shape)])
    }

    /// The shape of the band, with `open` for each open size.
    fn band_shape(&self, band: &Band, open: i64) -> Built<Vec<i64>> {
        let mut shape = Vec::new();
        for (axis, dim) in self.result_shape(band)?.iter().enumerate() {
            shape.push(match (dim.fixed(), band.span_along(axis)) {
                (None, _) => open,
                (Some(_), Some(span)) => span.rows.len() as i64,
                (Some(size), None) => size as i64,
            });
        }
        Ok(shape)
    }

    pub(super) fn result_shape(&self, band: &Band) -> Built<&'g [Dim]> {
        let graph = self.graph;
        let shape = band.node.output(band.port).and_then(|output| graph[output].fact().shape());
        band.resolved(shape.ok_or(Halt::Undetermined))
    }
}
