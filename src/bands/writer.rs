//! Writes schedules into a patch.

use std::collections::HashMap;

use super::schedule::{Action, Holding};
use super::{BandWriter, Schedule};
use crate::graph::{Build, GraphError, PatchBuilder, ValueId};

/// Writes the stages of a plan, one after the other.
///
/// The nodes of a band are named `TENSOR/bandK`, after the tensor that they compute or cut.
pub(crate) struct Writer<'p, 'g> {
    bands: BandWriter<'p, 'g>,
    /// The bands of the tensors that earlier stages left in bands.
    pieces: HashMap<ValueId, Vec<ValueId>>,
    /// How many bands of each tensor have been computed.
    counts: HashMap<ValueId, usize>,
}

impl<'p, 'g> Writer<'p, 'g> {
    pub fn new(patch: &'p mut PatchBuilder<'g>) -> Self {
        Self { bands: BandWriter::new(patch), pieces: HashMap::new(), counts: HashMap::new() }
    }

    pub fn write(&mut self, schedule: &Schedule) -> Result<(), GraphError> {
        // Joins for a group that stays go before it. A region goes after the constants that its nodes read.
        let stage = &schedule.stage;
        let boundary = if stage.banding.is_some() { stage.groups.end } else { stage.groups.start };
        if let Some(group) = schedule.layers.groups.list[..boundary].last() {
            self.bands.patch.place_after(group.last());
        }
        let mut values = HashMap::new();
        for (tensor, pieces) in &schedule.inherited {
            let bands = self.pieces.remove(tensor).unwrap_or_else(|| vec![self.bands.whole(*tensor)]);
            values.extend(pieces.clone().zip(bands));
        }
        for step in &schedule.steps {
            let reads = &schedule.reads[step.reads.clone()];
            let reads: Vec<_> = reads.iter().filter_map(|piece| values.get(piece).copied()).collect();
            values
                .extend(self.step(&step.action, &reads, schedule)?.map(|result| (step.writes.start, result)));
        }
        for (&tensor, holding) in schedule.tensors.iter().filter(|&(&tensor, _)| schedule.outlives(tensor)) {
            if let Holding::Bands { bands, .. } = holding {
                self.pieces.insert(tensor, bands.iter().map(|band| values[&band.1]).collect());
            }
        }
        Ok(())
    }

    fn step(
        &mut self,
        action: &Action,
        reads: &[ValueId],
        schedule: &Schedule,
    ) -> Result<Option<ValueId>, GraphError> {
        let result = match action {
            Action::Slice { tensor, axis, rows } => {
                self.named(*tensor).slice(reads[0], *axis, rows.clone())?
            }
            Action::Concat { tensor, axis } => self.named(*tensor).concat(reads, *axis)?,
            Action::Compute { layer, rows } => {
                *self.counts.entry(layer.output).or_default() += 1;
                self.named(layer.output);
                let mut supplied = reads.iter().copied();
                let is_scheduled = |value| schedule.layers.groups.is_dynamic(value);
                self.bands
                    .band(layer, rows.clone(), |value| is_scheduled(value).then(|| supplied.next())?)?
            }
            Action::Replace(tensor) => return self.bands.replace(*tensor, reads[0]).map(|()| None),
            Action::Keep => return Ok(None),
        };
        Ok(Some(result))
    }

    /// The patch, set to name what comes next after the latest band of `tensor`.
    fn named(&mut self, tensor: ValueId) -> &mut PatchBuilder<'g> {
        self.bands.name_band(tensor, self.counts.get(&tensor).map_or(0, |count| count - 1));
        self.bands.patch
    }
}
