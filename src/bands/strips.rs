//! Bands that share nothing: each computes its share of a region's results, and all that those need.
//!
//! That is how a region is cut into strips, and into bands whose halos are recomputed.

use std::ops::Range;

use super::{Cut, Span, Turns};

/// What one independent band has to do with a turn.
#[derive(Clone, Debug, Default)]
pub(super) struct Share {
    /// The rows that it answers for, if the tensor is a result of the region.
    pub own: Range<usize>,
    /// The rows that it computes: those, and what its later turns need.
    pub computed: Range<usize>,
}

/// The share of band number `index`, of `bands`, in each turn of `region`.
pub(super) fn shares(
    turns: &Turns,
    region: Range<usize>,
    direction: usize,
    index: usize,
    bands: usize,
) -> Vec<Share> {
    let mut shares = vec![Share::default(); region.len()];
    // Backwards, so that a turn's readers have entered their needs before it is looked at.
    for turn in region.clone().rev() {
        let Some(access) = turns.access(turn, direction) else { continue };
        let share = &mut shares[turn - region.start];
        if turns.outlives(turn, region.end) || turns.list[turn].readers.is_empty() {
            share.own = access.cuts.band(index, bands);
        }
        let wanted = hull(&share.computed, &share.own);
        if wanted.is_empty() {
            continue;
        }
        let computed = access.cuts.down(wanted.start)..access.cuts.up(wanted.end);
        share.computed = computed.clone();
        for (operand, &source) in turns.layer(turn).operands.iter().zip(&turns.list[turn].sources) {
            let (Some(port), Some(source)) = (operand.port, source.checked_sub(region.start)) else {
                continue;
            };
            for read in access.reads_of(port) {
                shares[source].computed = hull(&shares[source].computed, &read.reach.need(computed.clone()));
            }
        }
    }
    shares
}

/// One strip of a region: for each direction that strips are cut in, its share in each turn.
pub(super) struct Strip {
    first_turn: usize,
    /// Each direction, with the share of each turn from `first_turn` on.
    sides: Vec<(usize, Vec<Share>)>,
}

impl Strip {
    /// Strip number `index` of `cut`. The last direction counts fastest.
    pub fn new(turns: &Turns, region: Range<usize>, cut: &Cut, index: usize) -> Self {
        let mut sides = Vec::new();
        // How many strips pass before the index along a direction changes.
        let mut stride = cut.strip_count();
        for strips in cut.strips() {
            stride /= strips.count;
            let own_index = index / stride % strips.count;
            let shares = shares(turns, region.clone(), strips.direction, own_index, strips.count);
            sides.push((strips.direction, shares));
        }
        Self { first_turn: region.start, sides }
    }

    /// What the strip computes of `turn`; `None` if nothing.
    pub fn computed<'a>(&self, turns: &Turns<'a>, turn: usize) -> Option<Vec<Span<'a>>> {
        self.spans(turns, turn, |share| &share.computed)
    }

    /// What the strip hands to later stages of `turn`; `None` if nothing.
    pub fn own<'a>(&self, turns: &Turns<'a>, turn: usize) -> Option<Vec<Span<'a>>> {
        self.spans(turns, turn, |share| &share.own)
    }

    fn spans<'a>(
        &self,
        turns: &Turns<'a>,
        turn: usize,
        rows_of: impl Fn(&Share) -> &Range<usize>,
    ) -> Option<Vec<Span<'a>>> {
        let mut spans = Vec::new();
        for (direction, shares) in &self.sides {
            let rows = rows_of(&shares[turn - self.first_turn]).clone();
            if rows.is_empty() {
                return None;
            }
            spans.push(Span { access: turns.access(turn, *direction)?, rows });
        }
        Some(spans)
    }
}

/// The least range that holds both; an empty one adds nothing.
fn hull(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    match (a.is_empty(), b.is_empty()) {
        (true, _) => b.clone(),
        (_, true) => a.clone(),
        _ => a.start.min(b.start)..a.end.max(b.end),
    }
}
