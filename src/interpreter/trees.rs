//! Runs the flat layout of a tree ensemble.

use bytemuck::Pod;
use rayon::prelude::*;

use super::memory::Operands;
use crate::lower::trees::{FlatNode, GROUP, Group, Layout, NO_VOTE, Stage};
use crate::ops::ensemble::{Scoring, Tally};
use crate::tensor::DType;

/// The rows that go through a group of trees while it is in the cache, and the least that a thread takes.
const BLOCK: usize = 128;

/// Float32 or float64.
trait Real: Pod + Into<f64> + Send + Sync {
    fn of(value: f64) -> Self;

    fn tally(self) -> Tally {
        Some(self.into()).filter(|value: &f64| value.to_bits() != NO_VOTE.to_bits())
    }
}

impl Real for f32 {
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    fn of(value: f64) -> Self {
        value
    }
}

/// `dtype` is that of the output.
pub(super) fn run(stage: Stage, layout: &Layout, dtype: DType, operands: Operands) {
    let run_in = if layout.is_double() { run_in::<f64> } else { run_in::<f32> };
    run_in(stage, layout, dtype, operands);
}

fn run_in<T: Real>(stage: Stage, layout: &Layout, dtype: DType, mut operands: Operands) {
    let scoring = &layout.scoring;
    match stage {
        Stage::Keys { features } => {
            let rows = operands.input::<T>(0).chunks(features);
            let keys = operands.output(0).chunks_mut(layout.key_words());
            for (row, keys) in rows.zip(keys) {
                find_keys(layout, row, keys);
            }
        }
        Stage::Margins => {
            let keys = operands.input::<u32>(0).par_chunks(BLOCK * layout.key_words());
            let blocks = operands.output::<T>(0).par_chunks_mut(BLOCK * scoring.targets);
            blocks.zip(keys).for_each(|(block, keys)| margins(layout, keys, block));
        }
        Stage::Scores if dtype == DType::F64 => {
            scores::<T, f64>(scoring, operands.input(0), operands.output(0))
        }
        Stage::Scores => scores::<T, f32>(scoring, operands.input(0), operands.output(0)),
        Stage::Class => classes::<T>(scoring, operands.input(0), operands.output(0)),
    }
}

fn find_keys<T: Real>(layout: &Layout, row: &[T], keys: &mut [u32]) {
    let slots = layout.slots.iter().map(|slot| slot.read(&layout.scale, row[slot.feature].into()));
    let slots = std::iter::once([0, 0]).chain(slots);
    if layout.has_masks {
        let (pairs, _) = keys.as_chunks_mut();
        for (out, key_and_mask) in pairs.iter_mut().zip(slots) {
            *out = key_and_mask;
        }
    } else {
        for (out, [key, _]) in keys.iter_mut().zip(slots) {
            *out = key;
        }
    }
}

fn margins<T: Real>(layout: &Layout, keys: &[u32], block: &mut [T]) {
    let scoring = &layout.scoring;
    let leaves = if layout.has_masks { leaves::<true> } else { leaves::<false> };
    block.fill(T::of(NO_VOTE));
    for group in &layout.groups {
        let nodes = &layout.nodes[group.nodes.clone()];
        for (keys, row) in keys.chunks(layout.key_words()).zip(block.chunks_mut(scoring.targets)) {
            add_votes(layout, group, leaves(nodes, group.depth, keys), &mut row[group.targets.clone()]);
        }
    }
    let mut tallies = Vec::new();
    for row in block.chunks_mut(scoring.targets) {
        scoring.add_base(tallied(row, &mut tallies), |value| T::of(value).into());
        for (out, margin) in row.iter_mut().zip(&tallies) {
            *out = T::of(margin.map_or(NO_VOTE, |margin| margin + 0.0));
        }
    }
}

/// What the leaves hold that `keys` reach in a group.
#[inline(never)]
fn leaves<const HAS_MASKS: bool>(nodes: &[FlatNode], depth: usize, keys: &[u32]) -> [u32; GROUP] {
    let mut places: [usize; GROUP] = std::array::from_fn(|root| root);
    for _ in 0..depth {
        for place in &mut places {
            let FlatNode { cut, slot, child } = nodes[*place];
            let slot = slot as usize;
            let [key, mask] = if HAS_MASKS { keys.as_chunks().0[slot] } else { [keys[slot], u32::MAX] };
            *place = child as usize + usize::from(key > cut & mask);
        }
    }
    places.map(|place| nodes[place].cut)
}

fn add_votes<T: Real>(layout: &Layout, group: &Group, leaves: [u32; GROUP], tallies: &mut [T]) {
    for (target, tally) in tallies.iter_mut().enumerate() {
        let weight = |leaf: u32| layout.weights[leaf as usize + target];
        let so_far = (*tally).into() as f32;
        *tally = T::of(if layout.is_inline(&group.targets) {
            leaves.into_iter().fold(so_far, |sum, leaf| sum + f32::from_bits(leaf)).into()
        } else if layout.is_float_sum() {
            leaves.into_iter().fold(so_far, |sum, leaf| sum + weight(leaf) as f32).into()
        } else {
            let add = |tally, vote| layout.scoring.aggregate.add(tally, vote, |sum| sum);
            leaves
                .into_iter()
                .filter_map(|leaf| weight(leaf).tally())
                .fold(tally.tally(), add)
                .unwrap_or(NO_VOTE)
        });
    }
}

fn scores<T: Real, Score: Real>(scoring: &Scoring, margins: &[T], output: &mut [Score]) {
    let mut tallies = Vec::new();
    let mut scores = vec![0.0; scoring.targets];
    for (row, output) in margins.chunks(scoring.targets).zip(output.chunks_mut(scoring.targets)) {
        scoring.scores(tallied(row, &mut tallies), &mut scores);
        for (out, &score) in output.iter_mut().zip(&scores) {
            *out = Score::of(score);
        }
    }
}

fn classes<T: Real>(scoring: &Scoring, margins: &[T], output: &mut [i32]) {
    let mut tallies = Vec::new();
    for (row, class) in margins.chunks(scoring.targets).zip(output) {
        *class = scoring.class(tallied(row, &mut tallies)) as i32;
    }
}

/// `row` as tallies, in `buffer`.
fn tallied<'a, T: Real>(row: &[T], buffer: &'a mut Vec<Tally>) -> &'a mut [Tally] {
    buffer.clear();
    buffer.extend(row.iter().map(|real| real.tally()));
    buffer
}
