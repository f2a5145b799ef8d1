//! A band of a reduction, and of the two halves of a normalisation.

use super::{Band, BandWriter, Built};
use crate::bands::access::Crop;
use crate::bands::normalization::Normalization;
use crate::bands::partial::{Reducer, accumulator_type, scalar_like};
use crate::bands::reduction::Reduction;
use crate::graph::{NodeId, ValueId};
use crate::ops::Halt;
use crate::tensor::DType;

/// What a reduction has so far.
pub(super) struct Running {
    accumulators: Vec<ValueId>,
    /// How many positions along the axes that are cut its bands have covered.
    seen: usize,
}

/// The bytes for each element of a band of `dtype` that a reduction holds between its nodes. `sums_bytes` is
/// whether the runtime adds up 8-bit elements without widening them first.
pub(super) fn temporary_per_element(reducer: &Reducer, dtype: DType, sums_bytes: bool) -> usize {
    let wide = accumulator_type(dtype);
    let is_widened = wide != dtype && !(sums_bytes && dtype.is_8_bit());
    let copies = usize::from(is_widened) + usize::from(reducer.statistic.copies_its_band());
    wide.bytes_for(copies)
}

/// How many sets of accumulators a reduction holds between its nodes, beside the old and the new.
pub(super) fn temporary_accumulators(reducer: &Reducer) -> usize {
    if reducer.statistic.accumulators() > 1 { 2 } else { 0 }
}

impl BandWriter<'_, '_> {
    pub(super) fn reduce(&mut self, band: &Band, reduction: &Reduction, nodes: &[NodeId]) -> Built {
        let (accumulators, is_complete) = self.accumulate(band, &reduction.reducer)?;
        if !is_complete {
            return Ok(accumulators[0]);
        }
        let result = reduction.result(self.patch, accumulators[0])?;
        self.finish(nodes, &[], result)
    }

    pub(super) fn measure(&mut self, band: &Band, normalization: &Normalization) -> Built {
        let (accumulators, is_complete) = self.accumulate(band, &normalization.reducer)?;
        if is_complete {
            let statistics = normalization.statistics(self.patch, &accumulators)?;
            self.statistics.insert(band.id, statistics);
        }
        Ok(accumulators[0])
    }

    pub(super) fn normalize(&mut self, band: &Band, normalization: &Normalization) -> Built {
        let statistics = *band.resolved(self.statistics.get(&band.id).ok_or(Halt::Undetermined))?;
        let rank = self.result_shape(band)?.len();
        let mut parameters = Vec::new();
        for parameter in normalization.broadcast_parameters() {
            let fact = self.graph[parameter].fact();
            let missing_axes = rank.saturating_sub(fact.rank().unwrap_or(0));
            let mut crop = Crop::new();
            for span in band.spans {
                // Broadcasting aligns the last axes, and an axis of size one serves every band as it is.
                if let Some(axis) = span.access.axis.checked_sub(missing_axes)
                    && fact.size(axis) != Some(1)
                {
                    crop.push((axis, span.rows.clone()));
                }
            }
            parameters.push(self.box_of(parameter, &crop, None)?);
        }
        normalization.apply(self.patch, band.pieces[0], &statistics, &parameters)
    }

    /// Merges one band into the accumulators. Also tells whether that was the last band.
    fn accumulate(&mut self, band: &Band, reducer: &Reducer) -> Built<(Vec<ValueId>, bool)> {
        let own: usize = band.spans.iter().map(|span| span.rows.len()).product();
        let all: usize = band.spans.iter().map(|span| span.access.cuts.size).product();
        let mut running = Running { accumulators: reducer.of_band(self.patch, band.pieces[0])?, seen: own };
        if let Some(so_far) = self.running.remove(&band.id) {
            running.seen += so_far.seen;
            let share = own as f64 / running.seen as f64;
            let like = running.accumulators[0];
            running.accumulators =
                reducer.merge(self.patch, &so_far.accumulators, &running.accumulators, |patch| {
                    scalar_like(patch, like, share)
                })?;
        }
        let outcome = (running.accumulators.clone(), running.seen == all);
        self.running.insert(band.id, running);
        Ok(outcome)
    }
}
