//! The stages that a plan may be made of, each with what is known of its cost.

use std::collections::BTreeSet;
use std::ops::Range;

use super::menu::Menu;
use super::outline::Outliner;
use crate::bands::{Layout, Schedule, Stage, Turns};

/// Regions up to this long may start and end anywhere.
const SHORT_REGION: usize = 12;
/// So may any region in a graph of up to this many boundaries.
const SMALL_GRAPH: usize = 80;

/// A longer region needs ends that are the narrowest within 1/N of its length. So there are about
/// `n log n` candidates for `n` turns.
const NARROWEST_WITHIN: usize = 8;

/// Longer regions gain nothing, as bands pass from one region to the next without a join.
const LONGEST_REGION: usize = 512;

/// How the main tensor crosses a boundary: in bands of this direction, or whole.
///
/// Several tensors may cross, each in a form of its own. A route follows only one, which [`main_tensors`] picks.
pub(super) type Form = Option<usize>;

/// The form of the main tensor before a stage, as that stage sees it. It is an index into [`Candidate::least_peak`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrival {
    Whole,
    InOwnDirection,
    InOtherDirection,
}

/// What a stage does to the form of the main tensor after it.
#[derive(Clone, Copy, Debug)]
pub(super) enum Leaves {
    /// It does not touch that tensor.
    AsFound,
    As(Form),
}

/// A stage, for any number of bands in a range.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    /// In its most bands.
    pub stage: Stage,
    pub fewest_bands: usize,
    /// In its most bands, for each [`Arrival`]. An estimate at first, and raised when a schedule shows more.
    pub least_peak: [usize; 3],
    /// How many bytes of that peak are the band being computed.
    pub thinnest_band: usize,
    /// What those bytes would be in a single band. In `n` bands they are taken to be 1/n of this.
    pub single_band: usize,
    /// Multiply-adds beyond those of its turns, in any number of bands.
    pub extra_multiply_adds: u64,
    /// What each cut between two bands adds to them.
    pub multiply_adds_per_cut: u64,
    /// What each round adds to the time. Time is counted in multiply-adds.
    pub round_time: u64,
    /// What all rounds add at most, as a layer has no more bands than rows.
    pub most_time: u64,
    pub leaves: Leaves,
}

impl Candidate {
    /// Its peak in its most bands, if its operands come in the form that suits it best.
    pub fn lowest_peak(&self) -> usize {
        self.least_peak.into_iter().min().unwrap_or(0)
    }

    pub fn most_bands(&self) -> usize {
        self.stage.cut.map_or(1, |cut| cut.bands)
    }

    pub fn in_bands(&self, bands: usize) -> Stage {
        let mut stage = self.stage.clone();
        if let Some(cut) = &mut stage.cut {
            cut.bands = bands;
        }
        stage
    }

    pub fn arrival(&self, form: Form) -> Arrival {
        match (form, self.stage.cut) {
            (None, _) => Arrival::Whole,
            (Some(direction), Some(cut)) if direction == cut.direction => Arrival::InOwnDirection,
            (Some(_), _) => Arrival::InOtherDirection,
        }
    }

    /// The fewest bands in which it is expected to stay within `ceiling`, which its least peak must do.
    pub fn bands_within(&self, arrival: Arrival, ceiling: usize) -> usize {
        let room_for_band = (ceiling - self.least_peak[arrival as usize]).saturating_add(self.thinnest_band);
        self.single_band.div_ceil(room_for_band.max(1)).max(self.fewest_bands).min(self.most_bands())
    }

    pub fn extra_multiply_adds(&self, bands: usize) -> u64 {
        self.extra_multiply_adds.saturating_add(self.multiply_adds_per_cut.saturating_mul(bands as u64 - 1))
    }

    /// The time that it takes beyond the multiply-adds of its turns.
    pub fn extra_time(&self, bands: usize) -> u64 {
        let rounds = self.round_time.saturating_mul(bands as u64).min(self.most_time);
        rounds.saturating_add(self.extra_multiply_adds(bands))
    }
}

/// All that `menu` offers for `turns`, in the order of their ends. Also tells how many outlines that took.
pub(super) fn candidates(turns: &Turns, menu: &dyn Menu) -> (Vec<Candidate>, usize) {
    let directions = 0..turns.layers.directions.len();
    let mut outliners: Vec<_> = directions.map(|direction| Outliner::new(turns, direction)).collect();
    let longest = longest_regions(turns);
    let mains = main_tensors(turns);
    let mut candidates = Vec::new();
    let mut outlines = 0;
    for end in turns.first() + 1..=turns.len() {
        let group_start = end.saturating_sub(turns.layer(end - 1).siblings.len());
        if let Some(group) = turns.whole_group(group_start)
            && group.end == end
            && menu.keeps(&group)
        {
            candidates.push(whole(turns, group, &mains));
        }
        // Then the regions that end here, from the shortest on.
        for outliner in &mut outliners {
            outliner.end_at(end);
        }
        for start in (turns.first()..end).rev().take(longest[end]) {
            for outliner in &mut outliners {
                outliner.grow();
            }
            if outliners.iter().all(|outliner| outliner.outline.is_none()) {
                break;
            }
            outlines += outliners.len();
            if end - start <= longest[start] {
                let first_new = candidates.len();
                menu.offer(&outliners, mains[start], &mut candidates);
                for candidate in &mut candidates[first_new..] {
                    candidate.leaves = form_after(turns, &candidate.stage, mains[end]);
                }
            }
        }
    }
    (candidates, outlines)
}

/// A group that stays as it is. Its cost is exact if its operands are whole.
fn whole(turns: &Turns, group: Range<usize>, mains: &[Option<usize>]) -> Candidate {
    let stage = Stage { turns: group.clone(), cut: None };
    let peak = Schedule::new(turns, stage.clone(), &Layout::new()).peak();
    // If it reads the main tensor and that comes in bands, the bands and the whole exist at once.
    let joined = mains[group.start].filter(|main| stage.sources(turns).contains(main));
    let joining = turns.crossing[group.start] + joined.map_or(0, |main| turns.layer(main).counted_bytes);
    Candidate {
        leaves: form_after(turns, &stage, mains[group.end]),
        stage,
        fewest_bands: 1,
        least_peak: [peak, peak.max(joining), peak.max(joining)],
        thinnest_band: 0,
        single_band: 0,
        extra_multiply_adds: 0,
        multiply_adds_per_cut: 0,
        round_time: 0,
        most_time: 0,
    }
}

/// What `stage` does to `main`, the main tensor of the boundary after it.
fn form_after(turns: &Turns, stage: &Stage, main: Option<usize>) -> Leaves {
    let Some(main) = main else { return Leaves::As(None) };
    match stage.cut {
        Some(cut) if stage.turns.contains(&main) => {
            let gives_bands = turns.access(main, cut.direction).is_some_and(|access| access.gives_bands());
            Leaves::As((gives_bands && !cut.joins_results).then_some(cut.direction))
        }
        None if stage.turns.contains(&main) || stage.sources(turns).contains(&main) => Leaves::As(None),
        _ => Leaves::AsFound,
    }
}

/// For each boundary, the tensor whose form matters most to the next stage: the latest of the large ones.
fn main_tensors(turns: &Turns) -> Vec<Option<usize>> {
    /// Only so many of the latest live tensors are looked at.
    const LATEST: usize = 16;
    /// A tensor is large if it has 1/N of the bytes of the largest among those.
    const LARGE_SHARE: usize = 8;
    let bytes = |turn: usize| turns.layer(turn).counted_bytes;
    let mut mains = vec![None; turns.len() + 1];
    let mut live = BTreeSet::new();
    for turn in turns.first()..turns.len() {
        live.insert(turn);
        for done in turns.list[turn].sources.iter().chain([&turn]) {
            if !turns.outlives(*done, turn + 1) {
                live.remove(done);
            }
        }
        let latest = || live.iter().rev().take(LATEST).copied();
        let largest = latest().map(bytes).max().unwrap_or(0);
        mains[turn + 1] = latest().find(|&live| bytes(live) * LARGE_SHARE >= largest);
    }
    mains
}

/// For each boundary, the length of the longest region that may start or end there.
fn longest_regions(turns: &Turns) -> Vec<usize> {
    let boundaries = turns.len() + 1;
    let mut longest = vec![LONGEST_REGION; boundaries];
    if boundaries <= SMALL_GRAPH {
        return longest;
    }
    for (boundary, distance) in distances_to_narrower(turns).into_iter().enumerate() {
        if !turns.is_barrier(boundary) {
            longest[boundary] = (distance * NARROWEST_WITHIN).clamp(SHORT_REGION, LONGEST_REGION);
        }
    }
    longest
}

/// For each boundary, how far off the nearest one is that fewer bytes cross; at most [`LONGEST_REGION`].
fn distances_to_narrower(turns: &Turns) -> Vec<usize> {
    let boundaries = turns.len() + 1;
    // Ties go to the boundary whose index is divisible by the higher power of two. That spreads the ends of long
    // regions evenly over layers that are all alike.
    let width = |boundary: usize| (turns.crossing[boundary], usize::BITS - boundary.trailing_zeros());
    let mut distances = vec![LONGEST_REGION; boundaries];
    let forwards: Vec<_> = (0..boundaries).collect();
    let backwards: Vec<_> = (0..boundaries).rev().collect();
    for sweep in [forwards, backwards] {
        // The boundaries passed that are narrower than all since. The nearest is on top.
        let mut narrower: Vec<usize> = Vec::new();
        for boundary in sweep {
            while narrower.last().is_some_and(|&last| width(last) >= width(boundary)) {
                narrower.pop();
            }
            if let Some(nearest) = narrower.last() {
                distances[boundary] = distances[boundary].min(nearest.abs_diff(boundary));
            }
            narrower.push(boundary);
        }
    }
    distances
}
