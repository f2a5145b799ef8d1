//! The layers of one strip and the tensors between them, while their bands are being scheduled.
//!
//! For `a = Conv(x)` and `y = Add(a, x)`:
//!
//! ```text
//! line of x --feed--> member a --> line of a --feed--> member y --> line of y --> result, for later stages
//!     |                                                    ^
//!     +-----------------------feed-------------------------+
//! ```
//!
//! A [`Member`] computes bands, and its [`Job`] tells the writer which nodes those are. A [`Line`] is the
//! [`Track`] of bands that exist, with how far it has got. A [`Feed`] says which rows of a line a member needs.
//!
//! This file wires them up, and `rounds` and `carry` decide which band comes when.

use std::collections::HashMap;
use std::ops::Range;

use super::access::{Crop, needed};
use super::emit::Footprint;
use super::region::{Handover, Job};
use super::schedule::{Band, Holding};
use super::strips::Strip;
use super::tracks::{Track, Width};
use super::{Cut, Schedule, Span, parts};
use crate::bands::plan::Halo;
use crate::memory::Item;
use crate::ops::{Cuts, Reach};

pub(super) struct Members<'s, 'a> {
    pub schedule: &'s mut Schedule<'a>,
    pub cut: &'s Cut,
    pub handover: &'s mut Handover,
    /// In running order.
    pub list: Vec<Member<'a>>,
    /// Each member's result, and each operand from earlier stages.
    pub lines: Vec<Line>,
}

/// A layer within one strip and part, or a join of parts, while its bands are being scheduled.
pub(super) struct Member<'a> {
    pub turn: usize,
    pub work: Work,
    pub cuts: Cuts,
    /// The line of its result.
    pub line: usize,
    pub feeds: Vec<Feed<'a>>,
    /// The operands that it needs whole.
    pub wholes: Vec<Item>,
    /// What one band hands to the next.
    pub state: Option<Item>,
    /// What it hands to later stages, if they need its tensor, and how that is taken from its line.
    pub result: Option<(Track, Width)>,
}

pub(super) enum Work {
    /// One of [`Schedule::jobs`].
    Job { job: usize, footprint: Footprint },
    /// It joins the parts of an expansion's last tensor along this axis.
    JoinParts { axis: usize },
}

/// An operand that comes in bands.
pub(super) struct Feed<'a> {
    pub line: usize,
    pub reach: &'a Reach,
    pub width: Width,
}

/// A track, with how far it has got and who reads it.
pub(super) struct Line {
    pub track: Track,
    /// The member that computes it; none if an earlier stage did.
    pub producer: Option<usize>,
    /// The rows so far; for a reduction, those of its input.
    pub done: usize,
    /// Members, and which of their feeds this is.
    pub readers: Vec<(usize, usize)>,
}

/// The line that later members read for each turn and axis. Each part of an expansion replaces the one before it.
type Latest = HashMap<(usize, usize), usize>;

impl<'s, 'a> Members<'s, 'a> {
    pub fn new(
        schedule: &'s mut Schedule<'a>,
        cut: &'s Cut,
        strip: &Strip,
        handover: &'s mut Handover,
    ) -> Self {
        let turns = schedule.turns;
        let region = schedule.stage.turns.clone();
        let mut members = Self { schedule, cut, handover, list: Vec::new(), lines: Vec::new() };
        let mut latest = Latest::new();
        let mut turn = region.start;
        while turn < region.end {
            let expansion =
                turns.expansion_from(turn, cut.direction).filter(|expansion| expansion.end <= region.end);
            turn = match expansion {
                Some(expansion) if cut.parts > 1 => members.add_expansion(expansion, strip, &mut latest),
                _ => members.add_turn(turn, strip, &mut latest),
            };
        }
        members
    }

    /// Hands the strip's results over.
    pub fn finish(self) {
        for member in self.list {
            if let Some((track, _)) = member.result {
                self.handover.results.entry(member.turn).or_default().push(track);
            }
        }
    }

    /// Whether no member reads the result of this one.
    pub fn is_sink(&self, member: usize) -> bool {
        self.lines[self.list[member].line].readers.is_empty()
    }

    pub fn done(&self, member: usize) -> usize {
        self.lines[self.list[member].line].done
    }

    /// Adds the member for `turn`, if the strip computes any of it. Returns the next turn.
    fn add_turn(&mut self, turn: usize, strip: &Strip, latest: &mut Latest) -> usize {
        if let Some(across) = strip.computed(self.schedule.turns, turn) {
            self.add_job(turn, across, latest);
            self.offer_result(strip);
        }
        turn + 1
    }

    /// Adds the members of each part, then one that joins the parts. Returns the next turn.
    fn add_expansion(&mut self, expansion: Range<usize>, strip: &Strip, latest: &mut Latest) -> usize {
        let turns = self.schedule.turns;
        let last = expansion.end - 1;
        let Some(last_across) = strip.computed(turns, last) else { return expansion.end };
        let mut part_lines = Vec::new();
        for part in 0..self.cut.parts {
            for turn in expansion.clone() {
                let Some(access) = &turns.layer(turn).part_access else { continue };
                let rows = parts::channels(access.cuts.size, part, self.cut.parts);
                if let Some(mut across) = strip.computed(turns, turn)
                    && !rows.is_empty()
                {
                    across.push(Span { access, rows });
                    self.add_job(turn, across, latest);
                    if turn == last {
                        part_lines.push(self.list[self.list.len() - 1].line);
                    }
                }
            }
        }
        let feed =
            |&line: &usize| Feed { line, reach: &Reach::Same, width: self.lines[line].track.full_width() };
        let feeds = part_lines.iter().map(feed).collect();
        let first_part = &self.lines[part_lines[0]].track;
        // A part's span comes after those of its strip.
        let work = Work::JoinParts { axis: first_part.across[last_across.len()].0 };
        let cuts = Cuts::anywhere(turns.rows(last, first_part.axis));
        let line = self.add_line(last, first_part.axis, crop_of(&last_across), latest);
        self.push(Member {
            turn: last,
            work,
            cuts,
            line,
            feeds,
            wholes: Vec::new(),
            state: None,
            result: None,
        });
        self.offer_result(strip);
        expansion.end
    }

    /// Adds a member that computes the strip and part `across` of `turn`, with a feed for each banded operand.
    fn add_job(&mut self, turn: usize, across: Vec<Span<'a>>, latest: &mut Latest) {
        let turns = self.schedule.turns;
        let Some(mut access) = turns.access(turn, self.cut.direction) else { return };
        if self.cut.halo == Halo::Carry {
            access = access.in_order();
        }
        let mut job = Job { turn, access, across, supplied: Vec::new() };
        let mut feeds = Vec::new();
        let mut wholes = Vec::new();
        for (operand, &source) in turns.layer(turn).operands.iter().zip(&turns.list[turn].sources) {
            let Some(port) = operand.port.filter(|&port| access.reads_of(port).next().is_some()) else {
                wholes.extend(self.schedule.holdings[&source].items());
                continue;
            };
            // A strip may need nothing of an operand, as of a Concat along the strips.
            let Some(wanted) = needed(&job.across, port) else { continue };
            for read in access.reads_of(port) {
                let line = self.line_of(source, read.axis, latest);
                let width = self.lines[line].track.width(self.schedule, &wanted);
                feeds.push(Feed { line, reach: &read.reach, width });
                job.supplied.push((port, &read.reach));
            }
        }
        // The line of a reduction has no bands, and only counts the rows of the input.
        let crop = if access.gives_bands() { crop_of(&job.across) } else { Crop::new() };
        let line = self.add_line(turn, access.axis, crop, latest);
        let work = Work::Job { job: self.schedule.jobs.len(), footprint: Footprint::of(turns, &job) };
        // A reduction goes on from the accumulators of the strip before.
        let state = self.handover.accumulators.get(&turn).copied();
        self.schedule.jobs.push(job);
        self.push(Member { turn, work, cuts: access.cuts, line, feeds, wholes, state, result: None });
    }

    fn push(&mut self, member: Member<'a>) {
        for (index, feed) in member.feeds.iter().enumerate() {
            self.lines[feed.line].readers.push((self.list.len(), index));
        }
        self.list.push(member);
    }

    /// Has the last member hand its share of its tensor to later stages, if they need it.
    fn offer_result(&mut self, strip: &Strip) {
        let turns = self.schedule.turns;
        let Some(member) = self.list.last_mut() else { return };
        let gives_bands =
            turns.access(member.turn, self.cut.direction).is_some_and(|access| access.gives_bands());
        if gives_bands
            && turns.outlives(member.turn, self.schedule.stage.turns.end)
            && let Some(own) = strip.own(turns, member.turn)
        {
            let computed = &self.lines[member.line].track;
            let track = Track::new(self.schedule, member.turn, computed.axis, crop_of(&own), false);
            let width = computed.width(self.schedule, &track.across);
            member.result = Some((track, width));
        }
    }

    /// A line for the next member's result.
    fn add_line(&mut self, turn: usize, axis: usize, across: Crop, latest: &mut Latest) -> usize {
        let track = Track::new(self.schedule, turn, axis, across, self.shares_rows());
        self.lines.push(Line { track, producer: Some(self.list.len()), done: 0, readers: Vec::new() });
        latest.insert((turn, axis), self.lines.len() - 1);
        self.lines.len() - 1
    }

    /// The line of an operand, which is added here if it comes from an earlier stage.
    fn line_of(&mut self, source: usize, axis: usize, latest: &mut Latest) -> usize {
        if let Some(&line) = latest.get(&(source, axis)) {
            return line;
        }
        let turns = self.schedule.turns;
        // The caller's tensors have another layout, so their rows are copied in any case.
        let is_shared = self.shares_rows() && source >= turns.first();
        let mut track = Track::new(self.schedule, source, axis, Crop::new(), is_shared);
        let done = turns.rows(source, axis);
        track.bands = match &self.schedule.holdings[&source] {
            Holding::Whole(item) => [Band { rows: 0..done, item: *item }].into(),
            Holding::Bands { bands, .. } => bands.clone().into(),
        };
        self.lines.push(Line { track, producer: None, done, readers: Vec::new() });
        latest.insert((source, axis), self.lines.len() - 1);
        self.lines.len() - 1
    }

    /// Whether bands are read where they lie. Only the rows of the first direction lie together in memory.
    pub fn shares_rows(&self) -> bool {
        self.schedule.turns.layers.profile.shares_rows && self.cut.direction == 0
    }
}

fn crop_of(spans: &[Span]) -> Crop {
    spans.iter().map(|span| (span.access.axis, span.rows.clone())).collect()
}
