//! Runs the flat layout of a tree ensemble.

use bytemuck::{Pod, cast_slice_mut};
use rayon::prelude::*;

use super::machine::Operands;
use crate::lower::trees::{FlatNode, GROUP, Group, Layout, NO_VOTE, Stage};
use crate::ops::Ensemble;
use crate::ops::ensemble::Tally;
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
    if layout.is_double() {
        run_in::<f64>(stage, layout, dtype, operands)
    } else {
        run_in::<f32>(stage, layout, dtype, operands)
    }
}

fn run_in<T: Real>(stage: Stage, layout: &Layout, dtype: DType, operands: Operands) {
    match stage {
        Stage::Keys { features } => {
            keys::<T>(layout, features, operands.input(0), cast_slice_mut(operands.output))
        }
        Stage::Margins => {
            let keys = operands.input::<u32>(0).par_chunks(BLOCK * layout.keys());
            let blocks =
                cast_slice_mut::<_, T>(operands.output).par_chunks_mut(BLOCK * layout.scoring.targets);
            blocks.zip(keys).for_each(|(block, keys)| margins(layout, keys, block));
        }
        Stage::Scores | Stage::Class => {
            let (scoring, margins) = (&layout.scoring, operands.input::<T>(0));
            let outputs =
                operands.output.chunks_mut(operands.output.len() / (margins.len() / scoring.targets));
            let (mut row, mut scores) = (Vec::new(), vec![0.0; scoring.targets]);
            for (margins, output) in margins.chunks(scoring.targets).zip(outputs) {
                row.splice(.., margins.iter().map(|margin| margin.tally()));
                if stage == Stage::Class {
                    output.copy_from_slice(&(scoring.class(&row) as i32).to_ne_bytes());
                } else if dtype == DType::F64 {
                    scoring.scores(&row, cast_slice_mut(output));
                } else {
                    scoring.scores(&row, &mut scores);
                    cast_slice_mut(output)
                        .iter_mut()
                        .zip(&scores)
                        .for_each(|(out, &score)| *out = score as f32);
                }
            }
        }
    }
}

fn keys<T: Real>(layout: &Layout, features: usize, rows: &[T], keys: &mut [u32]) {
    for (row, keys) in rows.chunks(features).zip(keys.chunks_mut(layout.keys())) {
        keys[0] = 0;
        for (key, slot) in keys[1..].iter_mut().zip(&layout.slots) {
            *key = layout.scale.key(row[slot.feature].into()).unwrap_or(if slot.missing_is_high {
                u32::MAX
            } else {
                0
            });
        }
    }
}

fn margins<T: Real>(layout: &Layout, keys: &[u32], block: &mut [T]) {
    let (scoring, round) =
        (&layout.scoring, Ensemble::rounding(if layout.is_double() { DType::F64 } else { DType::F32 }));
    block.fill(T::of(NO_VOTE));
    for group in &layout.groups {
        let nodes = &layout.nodes[group.nodes.clone()];
        for (keys, row) in keys.chunks(layout.keys()).zip(block.chunks_mut(scoring.targets)) {
            add_votes(layout, group, leaves(nodes, group.depth, keys), &mut row[group.targets.clone()]);
        }
    }
    let mut tallies = Vec::new();
    for row in block.chunks_mut(scoring.targets) {
        tallies.splice(.., row.iter().map(|tally| tally.tally()));
        scoring.add_base(&mut tallies, round);
        row.iter_mut()
            .zip(&tallies)
            .for_each(|(out, margin)| *out = T::of(margin.map_or(NO_VOTE, |m| m + 0.0)));
    }
}

/// What the leaves hold that `keys` reach in a group.
#[inline(never)]
fn leaves(nodes: &[FlatNode], depth: usize, keys: &[u32]) -> [u32; GROUP] {
    let mut places: [usize; GROUP] = std::array::from_fn(|root| root);
    for _ in 0..depth {
        for place in &mut places {
            let node = nodes[*place];
            *place = node.child as usize + usize::from(keys[node.slot as usize] > node.cut);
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
