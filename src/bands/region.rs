//! Schedules a region: strip by strip, and then the joins of the strips.

use std::collections::{BTreeMap, HashMap};

use super::members::Members;
use super::schedule::{Band, Holding};
use super::strips::Strip;
use super::tracks::Track;
use super::{Access, Cut, Schedule, Span};
use crate::bands::plan::Halo;
use crate::memory::{Item, Reuse};
use crate::ops::Reach;

/// What the writer needs to know of a member, to make the nodes of its bands.
#[derive(Clone, Debug)]
pub(super) struct Job<'a> {
    pub turn: usize,
    /// Along the bands.
    pub access: &'a Access,
    /// Its strip and part.
    pub across: Vec<Span<'a>>,
    /// The ports that the schedule supplies bands for, and the rows that each needs. A band reads an item for
    /// each whose need is not empty, in this order.
    pub supplied: Vec<(usize, &'a Reach)>,
}

/// What one strip hands to the next, by turn.
#[derive(Debug, Default)]
pub(super) struct Handover {
    /// The accumulators of each reduction.
    pub accumulators: HashMap<usize, Item>,
    /// The finished strips of each result.
    pub results: BTreeMap<usize, Vec<Track>>,
}

pub(super) fn schedule_region(schedule: &mut Schedule, cut: &Cut) {
    let region = schedule.stage.turns.clone();
    let mut handover = Handover::default();
    for index in 0..cut.strip_count() {
        let strip = Strip::new(schedule.turns, region.clone(), cut, index);
        let mut members = Members::new(schedule, cut, &strip, &mut handover);
        match cut.halo {
            Halo::Carry => members.carry(),
            Halo::Recompute => members.recompute(),
        }
        members.finish();
    }
    for turn in region {
        if let Some(&result) = handover.accumulators.get(&turn) {
            schedule.complete(turn, result);
        }
    }
    // Strips are joined band by band, so that the result is still in bands for the next stage.
    for (turn, strips) in handover.results {
        let mut bands = Vec::new();
        for Band { rows, .. } in &strips[0].bands {
            let pieces: Vec<_> = strips
                .iter()
                .map(|strip| strip.gather(schedule, rows.clone(), &strip.full_width()))
                .collect();
            bands.push(Band { rows: rows.clone(), item: join_strips(schedule, &strips, &pieces, 0) });
        }
        schedule.holdings.insert(turn, Holding::Bands { axis: strips[0].axis, bands });
    }
}

/// Joins one band's piece of each strip, along the strips' directions from number `side` on.
fn join_strips(schedule: &mut Schedule, strips: &[Track], pieces: &[Item], side: usize) -> Item {
    let Some(&(axis, _)) = strips[0].across.get(side) else { return pieces[0] };
    // In a grid, the strips that share their range on this side are first joined along the next.
    let mut joined = Vec::new();
    let mut start = 0;
    for alike in strips.chunk_by(|a, b| a.across[side] == b.across[side]) {
        joined.push(join_strips(schedule, alike, &pieces[start..start + alike.len()], side + 1));
        start += alike.len();
    }
    schedule.concat(strips[0].turn, axis, &joined, schedule.total_bytes(&joined), Reuse::None)
}
