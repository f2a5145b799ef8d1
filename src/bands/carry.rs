//! Schedules a strip so that each row is computed once, and kept only while a later band needs it.
//!
//! The last layers advance by one band in each round, which sets a target for every layer before them.
//! No layer computes more than its own band height at once, and the deepest layer that can go on goes first.
//! So the first round, which has to fill the halos of all layers, takes no more memory than the others.

use std::ops::Range;

use super::Pace;
use super::members::Members;

/// Lets a product of ratios such as 3 times 1/3 round up to 1, and not to 2.
const ROUNDING_ERROR: f64 = 1e-6;

impl Members<'_, '_> {
    pub(super) fn carry(&mut self) {
        let advances = self.even_advances();
        let heights = self.heights(advances.as_deref());
        for round in 0..self.cut.bands {
            let targets = self.targets(round, advances.as_deref());
            self.run_round(&targets, &heights);
        }
    }

    /// Goes through the members from the last to the first, and back to a member's readers when it has new rows.
    fn run_round(&mut self, targets: &[usize], heights: &[usize]) {
        let mut may_advance = vec![true; self.list.len()];
        // The members from this one on can do nothing until an earlier one gives them rows.
        let mut first_waiting = self.list.len();
        while first_waiting > 0 {
            let member = first_waiting - 1;
            if may_advance[member] && self.advance(member, targets[member], heights[member]) {
                for &(reader, _) in &self.lines[self.list[member].line].readers {
                    may_advance[reader] = true;
                    first_waiting = first_waiting.max(reader + 1);
                }
            } else {
                may_advance[member] = false;
                first_waiting = member;
            }
        }
    }

    /// The rows that each member advances by in a round, if that is to be the same in all rounds but the last.
    fn even_advances(&self) -> Option<Vec<usize>> {
        let can_be_cut = self.list.iter().filter(|member| member.cuts.most_bands() > 1);
        let fewest_rows = can_be_cut.map(|member| member.cuts.size).min()?;
        if self.cut.pace != Pace::Even || fewest_rows < self.cut.bands {
            return None;
        }
        // The shortest member advances by whole rows, and the others in proportion, to the nearest row.
        let mut advance = fewest_rows.div_ceil(self.cut.bands);
        let multiple = self.schedule.turns.layers.profile.row_multiple;
        if advance > multiple {
            advance = advance.next_multiple_of(multiple);
        }
        let in_proportion = |rows: usize| ((rows * advance + fewest_rows / 2) / fewest_rows).max(1);
        Some(self.list.iter().map(|member| in_proportion(member.cuts.size)).collect())
    }

    /// The most rows that each member computes at once: as many as its readers use up in one band.
    fn heights(&self, advances: Option<&[usize]>) -> Vec<usize> {
        let bands = self.cut.bands;
        let mut rows_per_round = vec![0f64; self.list.len()];
        for (index, member) in self.list.iter().enumerate().rev() {
            if self.is_sink(index) {
                let size = member.cuts.size;
                rows_per_round[index] = match advances {
                    Some(advances) => advances[index] as f64,
                    None if bands <= size => size.div_ceil(bands) as f64,
                    // With more rounds than rows, it computes a row only every few rounds.
                    None => 1.0 / bands.div_ceil(size) as f64,
                };
            }
            for feed in &member.feeds {
                if let Some(producer) = self.lines[feed.line].producer {
                    let used = rows_per_round[index] * feed.reach.pace();
                    rows_per_round[producer] = rows_per_round[producer].max(used);
                }
            }
        }
        // The extra height lets the first band take in the halos, so that they add no band to the count.
        let allowance = if self.cut.pace == Pace::Exact { 2 } else { 1 };
        let height = |rows: f64| ((rows - ROUNDING_ERROR).ceil() as usize).clamp(1, crate::limits::ELEMENTS);
        rows_per_round.into_iter().map(|rows| height(rows) * allowance).collect()
    }

    /// How many rows each member must have by the end of `round`.
    fn targets(&self, round: usize, advances: Option<&[usize]>) -> Vec<usize> {
        let is_last_round = round + 1 == self.cut.bands;
        let mut targets = vec![0; self.list.len()];
        for (index, member) in self.list.iter().enumerate().rev() {
            let cuts = member.cuts;
            // In the last round a result must be finished, even if its readers in the region need less of it.
            let sets_the_pace = self.is_sink(index) || (is_last_round && member.result.is_some());
            if !sets_the_pace {
                // Its readers come later in the list, so they have entered their needs by now.
                targets[index] = cuts.up(targets[index]);
            } else if !is_last_round && let Some(advances) = advances {
                targets[index] = cuts.up((round + 1) * advances[index]);
            } else {
                targets[index] = cuts.band(round, self.cut.bands).end;
            }
            let due = self.done(index)..targets[index];
            if due.is_empty() {
                continue;
            }
            for feed in &member.feeds {
                if let Some(producer) = self.lines[feed.line].producer {
                    targets[producer] = targets[producer].max(feed.reach.need(due.clone()).end);
                }
            }
        }
        targets
    }

    /// Computes one more band of a member, if it is behind its target and its operands are far enough.
    fn advance(&mut self, member: usize, target: usize, height: usize) -> bool {
        let Some(rows) = self.next_band(member, target, height) else { return false };
        let operands = self.operands(member, rows.clone());
        // Set ahead of `compute`, as trimming looks at the rows that are left to do.
        self.lines[self.list[member].line].done = rows.end;
        // Operands that were copied have no more use for their bands. Those read in place do, until the end.
        if self.shares_rows() {
            self.compute(member, rows.clone(), operands);
            self.trim_operands(member);
        } else {
            self.trim_operands(member);
            self.compute(member, rows.clone(), operands);
        }
        self.hand_over(member, rows);
        true
    }

    /// The rows that a member can compute now: up to `height` of them, and none past `target`.
    fn next_band(&self, member: usize, target: usize, height: usize) -> Option<Range<usize>> {
        let done = self.done(member);
        if done >= target {
            return None;
        }
        let cuts = self.list[member].cuts;
        let thinnest_end = cuts.up(done + 1);
        let tallest_end = cuts.down(done + height);
        let limit = tallest_end.max(thinnest_end).min(target);
        let is_ready = |end: usize| {
            let mut feeds = self.list[member].feeds.iter();
            feeds.all(|feed| feed.reach.need(done..end).end <= self.lines[feed.line].done)
        };
        if is_ready(limit) {
            return Some(done..limit);
        }
        // If one band can reach the target, wait for its operands. Otherwise compute the ready rows, to free memory.
        if limit == target {
            return None;
        }
        let (mut ready, mut not_ready) = (done, limit);
        while ready + 1 < not_ready {
            let middle = ready.midpoint(not_ready);
            if is_ready(middle) {
                ready = middle;
            } else {
                not_ready = middle;
            }
        }
        let end = cuts.down(ready);
        (end > done).then_some(done..end)
    }

    /// Lets go of the rows of a member's operands that no reader will need again.
    ///
    /// A band that nobody reads again is free in any case. Only one that is needed in part has to be cut.
    fn trim_operands(&mut self, member: usize) {
        for feed in 0..self.list[member].feeds.len() {
            let line = self.list[member].feeds[feed].line;
            let Some(producer) = self.lines[line].producer else { continue };
            // Bands that are handed to later stages as they are stay in memory, so a cut would only add a copy.
            let is_kept = self.list[producer].result.as_ref().is_some_and(|(_, width)| width.is_all());
            if !is_kept && let Some((band, first_row)) = self.band_to_trim(member, feed) {
                self.lines[line].track.trim(self.schedule, band, first_row);
            }
        }
    }

    /// The number of the band that a feed has got to, and the first row of it that any reader still needs. `None`
    /// if all of that band is needed, or none of it.
    fn band_to_trim(&self, member: usize, feed: usize) -> Option<(usize, usize)> {
        let line = &self.lines[self.list[member].feeds[feed].line];
        let needs = || line.readers.iter().filter_map(|&(reader, feed)| self.still_needed(reader, feed));
        // After a cyclic shift, another reader needs the first rows last. So trim where this reader is.
        let next_row = match self.still_needed(member, feed) {
            Some(need) => need.start,
            None => needs().map(|need| need.start).min()?,
        };
        let band = line.track.bands.partition_point(|band| band.rows.end <= next_row);
        let band_start = line.track.bands.get(band)?.rows.start;
        let first_row = needs().filter(|need| need.end > band_start).map(|need| need.start).min()?;
        (first_row > band_start).then_some((band, first_row))
    }

    /// The rows of a feed that the remaining bands of its member need.
    fn still_needed(&self, member: usize, feed: usize) -> Option<Range<usize>> {
        let rest = self.done(member)..self.list[member].cuts.size;
        if rest.is_empty() {
            return None;
        }
        Some(self.list[member].feeds[feed].reach.need(rest)).filter(|need| !need.is_empty())
    }
}
