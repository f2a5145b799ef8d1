//! Schedules a region so that each row is computed once, and kept only while a later band needs it.
//!
//! The last layers advance by one band in each round, which sets a target for every layer before them.
//! No layer computes more than its own band height at once, and the deepest layer that can go on goes first.
//! So the first round, which has to fill the halos of all layers, takes no more memory than the others.

use std::collections::BTreeSet;

use super::region::Region;

impl Region<'_, '_> {
    pub(super) fn carry(&mut self) {
        let strides = self.strides();
        let heights = self.heights(strides.as_deref());
        for round in 0..self.banding.bands {
            let targets = self.targets(round, strides.as_deref());
            let is_behind = |region: &Self, member: usize| region.tracks[member].done < targets[member];
            let mut candidates: BTreeSet<_> =
                (0..self.members.len()).filter(|&member| is_behind(self, member)).collect();
            while let Some(member) = candidates.pop_last() {
                if self.advance(member, targets[member], heights[member]) {
                    let readers = self.tracks[member].readers.iter().map(|&(reader, _)| reader);
                    candidates.extend(readers.chain([member]).filter(|&member| is_behind(self, member)));
                }
            }
        }
    }

    /// The rows that each member advances by in a round, if that can be the same in all rounds but the last.
    ///
    /// onnxruntime keeps a set of buffers for each shape that recurs, so bands of two heights take twice the memory.
    fn strides(&self) -> Option<Vec<usize>> {
        let sizes = || self.members.iter().map(|member| member.layer.cuts().size);
        let coarsest = sizes().min().filter(|&rows| self.banding.is_even && rows >= self.banding.bands)?;
        let stride = coarsest.div_ceil(self.banding.bands);
        Some(sizes().map(|size| (size * stride + coarsest / 2) / coarsest).collect())
    }

    /// The most rows that each member computes at once: as many as its readers use up in one band.
    fn heights(&self, strides: Option<&[usize]>) -> Vec<usize> {
        let bands = self.banding.bands;
        let mut paces = vec![0f64; self.tracks.len()];
        for (index, member) in self.members.iter().enumerate().rev() {
            if self.is_sink(index) {
                let size = member.layer.cuts().size;
                paces[index] = match strides {
                    Some(strides) => strides[index] as f64,
                    None if bands <= size => size.div_ceil(bands) as f64,
                    None => 1.0 / bands.div_ceil(size) as f64,
                };
            }
            for &(track, reach) in &member.operands {
                paces[track] = paces[track].max(paces[index] * reach.pace());
            }
        }
        paces
            .iter()
            .map(|pace| {
                ((pace - 1e-6).ceil() as usize).clamp(1, crate::limits::ELEMENTS) * self.banding.slack
            })
            .collect()
    }

    /// How many rows each member must have by the end of `round`.
    fn targets(&self, round: usize, strides: Option<&[usize]>) -> Vec<usize> {
        let bands = self.banding.bands;
        let mut targets = vec![0; self.tracks.len()];
        for (index, member) in self.members.iter().enumerate().rev() {
            let (cuts, track) = (member.layer.cuts(), &self.tracks[index]);
            let is_due = self.is_sink(index) || (round + 1 == bands && track.exported.is_some());
            targets[index] = match strides {
                _ if !is_due => cuts.up(targets[index]),
                Some(strides) if round + 1 < bands => cuts.up((round + 1) * strides[index]),
                _ => cuts.band(round, bands).end,
            };
            if targets[index] > track.done {
                for &(operand, reach) in &member.operands {
                    targets[operand] = targets[operand].max(reach.need(track.done..targets[index]).end);
                }
            }
        }
        targets
    }

    /// Computes one more band of a member, if its operands are far enough.
    fn advance(&mut self, member: usize, target: usize, height: usize) -> bool {
        let (cuts, done) = (self.members[member].layer.cuts(), self.tracks[member].done);
        let limit = target.min(cuts.down(done + height).max(cuts.up(done + 1)));
        let is_ready = |end: usize| {
            let mut operands = self.members[member].operands.iter();
            operands.all(|&(track, reach)| reach.need(done..end).end <= self.tracks[track].done)
        };
        // A target within one band's reach is worth waiting for; otherwise any rows that are ready make room.
        let shortest = if limit == target { limit } else { done + 1 };
        let ready = is_ready(shortest).then(|| (shortest..=limit).rev().find(|&end| is_ready(end))).flatten();
        let Some(end) = ready.map(|end| cuts.down(end)).filter(|&end| end > done) else { return false };

        let operands = self.operands(member, done..end);
        self.tracks[member].done = end;
        for operand in 0..self.members[member].operands.len() {
            self.trim(self.members[member].operands[operand].0);
        }
        self.compute(member, done..end, operands);
        self.export(member, done..end);
        true
    }

    /// Lets go of the rows of a track that no reader will need again.
    fn trim(&mut self, track: usize) {
        if track >= self.members.len() || self.tracks[track].exported.is_some() {
            return;
        }
        let still_needed = |&(reader, operand): &(usize, usize)| {
            let rest = self.tracks[reader].done..self.members[reader].layer.cuts().size;
            let need = (!rest.is_empty()).then(|| self.members[reader].operands[operand].1.need(rest))?;
            (!need.is_empty()).then_some(need.start)
        };
        let first = self.tracks[track].readers.iter().filter_map(still_needed).min().unwrap_or(usize::MAX);
        let spent = self.tracks[track].bands.partition_point(|band| band.0.end <= first);
        self.tracks[track].bands.drain(..spent);
        if !self.tracks[track].bands.is_empty() {
            self.tracks[track].bands[0] = self.cut(track, 0, first..usize::MAX);
        }
    }
}
