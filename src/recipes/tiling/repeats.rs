//! Chooses tensors to compute again, in place of keeping them.
//!
//! Bands cannot lower what crosses a boundary between regions: a skip connection, or the input of a normalisation
//! while its statistics are gathered. But if such a tensor follows from smaller ones, those can be kept instead, and
//! the layers in between run once more for its later readers.
//!
//! The choice is greedy. It takes the widest boundary, and drops the tensor there that saves the most bytes for each
//! multiply-add, until all boundaries are narrower than a target.

use std::collections::BTreeSet;

use crate::bands::{Stage, Task, Turns};

/// Each new order lowers the widest boundary by 1/N.
const STEP: usize = 8;

/// How many of the largest tensors at a boundary are tried, and how many layers back each is followed.
const MOST_TENSORS: usize = 4;
const LONGEST_LINEAGE: usize = 200;

/// There are at most this many turns for each layer.
const MOST_TURNS_PER_LAYER: usize = 8;

/// What building one turn costs, in the search's steps of work.
const WORK_PER_TURN: usize = 40;

/// Turns, with the boundaries that are to be narrow.
struct Marked<'a> {
    turns: Turns<'a>,
    boundaries: Vec<usize>,
}

/// `turns` with repeats that make the widest boundary of `stages` narrower, if there are any within
/// `most_multiply_adds`. It gives up when `work` reaches `end_of_work`.
pub(super) fn narrowed<'a>(
    turns: &Turns<'a>,
    stages: &[Stage],
    most_multiply_adds: u64,
    work: &mut usize,
    end_of_work: usize,
) -> Option<Turns<'a>> {
    let mut marked = Marked { turns: turns.clone(), boundaries: boundaries(turns, stages) };
    let widest = marked.width(marked.widest()?);
    let target = widest - widest / STEP;
    while let Some(boundary) = marked.widest().filter(|&boundary| marked.width(boundary) > target) {
        let mut trials = Vec::new();
        for (lineage, place) in drops(&marked.turns, boundary) {
            *work += marked.turns.len() * WORK_PER_TURN;
            let trial = marked.repeating(&lineage, place);
            let is_allowed = trial.multiply_adds() <= most_multiply_adds
                && trial.turns.len() <= MOST_TURNS_PER_LAYER * turns.layers.list.len();
            let saved = marked.excess(target).saturating_sub(trial.excess(target));
            if is_allowed && saved > 0 {
                // Each turn counts for one more, so that a lineage without arithmetic is not free.
                let cost =
                    trial.multiply_adds().saturating_sub(marked.multiply_adds()) + lineage.len() as u64;
                trials.push((saved as f64 / cost as f64, trial));
            }
        }
        match trials.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, best)) if *work < end_of_work => marked = best,
            _ => break,
        }
    }
    let is_narrower = marked.widest().is_some_and(|boundary| marked.width(boundary) < widest);
    is_narrower.then_some(marked.turns)
}

impl<'a> Marked<'a> {
    fn width(&self, boundary: usize) -> usize {
        self.turns.crossing[boundary]
    }

    fn widest(&self) -> Option<usize> {
        self.boundaries.iter().copied().max_by_key(|&boundary| self.width(boundary))
    }

    /// By how much the boundaries are wider than `target`, all together.
    fn excess(&self, target: usize) -> usize {
        self.boundaries.iter().map(|&boundary| self.width(boundary).saturating_sub(target)).sum()
    }

    fn multiply_adds(&self) -> u64 {
        self.turns.multiply_adds(0..self.turns.len())
    }

    fn repeating(&self, lineage: &[usize], place: usize) -> Self {
        let (turns, moved) = self.turns.repeating(lineage, place);
        Self { turns, boundaries: self.boundaries.iter().map(|&boundary| moved[boundary]).collect() }
    }
}

/// The boundaries that are to be narrow: those that every plan needs, and those of `stages` across which skip
/// connections are held.
fn boundaries(turns: &Turns, stages: &[Stage]) -> Vec<usize> {
    let inner = turns.first() + 1..turns.len();
    let mut boundaries = BTreeSet::new();
    for reader in inner.clone() {
        // Some boundary lies between a tensor and a reader that needs it whole. A plan would take the narrowest.
        let sources = turns.list[reader].sources.iter().copied().filter(|&source| source >= turns.first());
        let Some(source) = sources.filter(|&source| !turns.flows(source, reader, 0)).max() else { continue };
        if boundaries.range(source + 1..=reader).next().is_none() {
            boundaries.extend((source + 1..=reader).rev().min_by_key(|&boundary| turns.crossing[boundary]));
        }
    }
    for stage in stages {
        let Some(cut) = stage.cut else { continue };
        let rows = |turn: usize| turns.access(turn, cut.direction).map_or(0, |access| access.cuts.size);
        // The waist of a region is a layer with fewer rows than either end, as at the bottom of a U-Net.
        let rows_at_ends = rows(stage.turns.start).min(rows(stage.turns.end - 1));
        if let Some(waist) = stage.turns.clone().min_by_key(|&turn| rows(turn))
            && rows(waist) < rows_at_ends
        {
            boundaries.insert(waist + 1);
        }
        // Its end counts if most of what crosses there is not its last tensor.
        let end = stage.turns.end;
        if inner.contains(&end) && turns.crossing[end] > 2 * turns.layer(end - 1).counted_bytes {
            boundaries.insert(end);
        }
    }
    boundaries.into_iter().collect()
}

/// Ways to drop a tensor that crosses `boundary`: the turns to repeat, and the turn to repeat them before.
fn drops(turns: &Turns, boundary: usize) -> Vec<(Vec<usize>, usize)> {
    let mut crossing: Vec<_> =
        (turns.first()..boundary).filter(|&turn| turns.outlives(turn, boundary)).collect();
    crossing.sort_by_key(|&turn| std::cmp::Reverse(turns.layer(turn).counted_bytes));
    let mut drops = Vec::new();
    for tensor in crossing.into_iter().filter(|&turn| can_repeat(turns, turn)).take(MOST_TENSORS) {
        let later: Vec<_> =
            turns.list[tensor].readers.iter().copied().filter(|&reader| reader >= boundary).collect();
        // A reader that stays in the graph as it is would read the first turn.
        if later.iter().all(|&reader| turns.access(reader, 0).is_some()) {
            drops.extend(lineages(turns, tensor, boundary).into_iter().map(|lineage| (lineage, later[0])));
        }
    }
    drops
}

/// The turns to repeat for `tensor`: those that save the most at `boundary` for their arithmetic, and those that save
/// the most at all.
fn lineages(turns: &Turns, tensor: usize, boundary: usize) -> Vec<Vec<usize>> {
    let bytes = |turn: usize| turns.layer(turn).counted_bytes;
    let mut lineage = Vec::new();
    // What would have to cross the boundary for the lineage alone.
    let mut kept = BTreeSet::from([tensor]);
    let mut multiply_adds = 0;
    let mut best_rate = 0.0;
    let mut length_at_best_rate = 0;
    let mut most_saved = 0;
    let mut length_at_most_saved = 0;
    // The lineage grows by the largest tensor that would otherwise be kept.
    while let Some(next) =
        kept.iter().copied().filter(|&turn| can_repeat(turns, turn)).max_by_key(|&turn| bytes(turn))
    {
        kept.remove(&next);
        lineage.push(next);
        multiply_adds += turns.layer(next).multiply_adds + 1;
        let is_new = |source: &usize| !turns.outlives(*source, boundary) && !lineage.contains(source);
        kept.extend(turns.list[next].sources.iter().copied().filter(is_new));

        let saved = bytes(tensor).saturating_sub(kept.iter().map(|&turn| bytes(turn)).sum());
        let rate = saved as f64 / multiply_adds as f64;
        if rate > best_rate {
            best_rate = rate;
            length_at_best_rate = lineage.len();
        }
        if saved > most_saved {
            most_saved = saved;
            length_at_most_saved = lineage.len();
        }
        if lineage.len() == LONGEST_LINEAGE {
            break;
        }
    }
    let lengths = BTreeSet::from([length_at_best_rate, length_at_most_saved]);
    let in_order = |length: usize| BTreeSet::from_iter(&lineage[..length]).into_iter().copied().collect();
    lengths.into_iter().filter(|&length| length > 0).map(in_order).collect()
}

fn can_repeat(turns: &Turns, turn: usize) -> bool {
    let layer = turns.layer(turn);
    let gives_bands = turns.access(turn, 0).is_some_and(|access| access.gives_bands());
    gives_bands && matches!(layer.task, Task::Output(_)) && !layer.is_output(turns.layers.graph())
}
