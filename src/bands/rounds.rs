//! What it takes to compute one band of a member, and the rounds of bands that recompute their halos.

use std::ops::Range;

use super::members::{Members, Work};
use super::schedule::{Action, Band};
use super::strips::shares;
use crate::memory::{Item, Reuse};

impl Members<'_, '_> {
    /// Each round on its own: its share of every result, and all the rows that those need.
    pub(super) fn recompute(&mut self) {
        let region = self.schedule.stage.turns.clone();
        for round in 0..self.cut.bands {
            let shares =
                shares(self.schedule.turns, region.clone(), self.cut.direction, round, self.cut.bands);
            for member in 0..self.list.len() {
                let share = &shares[self.list[member].turn - region.start];
                if !share.computed.is_empty() {
                    // Nothing of the round before is read again.
                    self.lines[self.list[member].line].track.bands.clear();
                    let operands = self.operands(member, share.computed.clone());
                    self.compute(member, share.computed.clone(), operands);
                    self.hand_over(member, share.own.clone());
                }
            }
        }
    }

    /// What a member reads to compute `rows`, an item for each feed that it needs.
    pub(super) fn operands(&mut self, member: usize, rows: Range<usize>) -> Vec<Item> {
        let mut items = Vec::new();
        for feed in &self.list[member].feeds {
            let need = feed.reach.need(rows.clone());
            if !need.is_empty() {
                items.push(self.lines[feed.line].track.gather(self.schedule, need, &feed.width));
            }
        }
        items
    }

    /// Records the action that computes `rows` of a member from `reads`, which are its banded operands.
    pub(super) fn compute(&mut self, index: usize, rows: Range<usize>, mut reads: Vec<Item>) {
        let member = &mut self.list[index];
        let line = &mut self.lines[member.line];
        line.done = rows.end;
        let (job, footprint) = match &member.work {
            Work::Job { job, footprint } => (*job, footprint),
            Work::JoinParts { axis } => {
                let bytes = rows.len() * line.track.row_bytes;
                let item = self.schedule.concat(member.turn, *axis, &reads, bytes, Reuse::None);
                line.track.bands.push_back(Band { rows, item });
                return;
            }
        };
        reads.extend(member.wholes.iter().chain(&member.state));
        let access = self.schedule.jobs[job].access;
        let cost = footprint.of_band(access, rows.clone());
        self.schedule.multiply_adds = self.schedule.multiply_adds.saturating_add(cost.multiply_adds);
        let action = Action::Compute { job, rows: rows.clone() };
        if !access.gives_bands() {
            let item = self.schedule.record(action, &reads, &[cost.handed_on], Reuse::None, cost.temporary);
            member.state = Some(item);
            self.handover.accumulators.insert(member.turn, item);
            return;
        }
        let writes = [rows.len() * line.track.row_bytes, cost.handed_on];
        let writes = if cost.handed_on == 0 { &writes[..1] } else { &writes[..] };
        let item = self.schedule.record(action, &reads, writes, footprint.reuse, cost.temporary);
        if cost.handed_on > 0 {
            // Items are numbered in the order in which they are written.
            member.state = Some(item + 1);
        }
        line.track.bands.push_back(Band { rows, item });
    }

    /// Hands `rows` of a member's result to later stages, if they need it.
    pub(super) fn hand_over(&mut self, index: usize, rows: Range<usize>) {
        let turns = self.schedule.turns;
        let member = &mut self.list[index];
        let Some((result, width)) = &mut member.result else { return };
        if rows.is_empty() {
            return;
        }
        let mut item = self.lines[member.line].track.gather(self.schedule, rows.clone(), width);
        let is_output = turns.layer(member.turn).is_output(turns.layers.graph());
        // Such a band is written straight into the caller's output, so it takes no bytes from here on.
        if is_output && turns.layers.profile.shares_rows && result.across.is_empty() {
            item = self.schedule.record(Action::Deliver, &[item], &[0], Reuse::None, 0);
        }
        result.bands.push_back(Band { rows, item });
    }
}
