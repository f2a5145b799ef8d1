//! TreeEnsemble: splits and leaves are two lists, and each leaf has one vote.

use super::{AGGREGATES, COMPARISONS, Checked, TRANSFORMS};
use super::{column, index_below, missing_tracks, target_count, with_length};
use crate::limits;
use crate::onnx::attributes::Attributes;
use crate::ops::Ensemble;
use crate::ops::ensemble::{Aggregate, Cycle, Forest, Form, Scoring, Split, Test, TreeNode, Vote};
use crate::tensor::Tensor;

/// The mode of a membership test, which follows those of the comparisons.
const MEMBER: usize = COMPARISONS.len();

pub(super) fn read(a: &mut Attributes) -> Checked<Ensemble> {
    let targets = target_count(a.take("n_targets").unwrap_or(0))?;
    let aggregate = choice(a, "aggregate_function", &AGGREGATES, Aggregate::Sum as i64)?;
    let transform = choice(a, "post_transform", &TRANSFORMS, 0)?;
    let weights = a.take::<Tensor>("leaf_weights").ok_or("`leaf_weights` is missing")?;
    let leaves = read_leaves(a, &weights, targets)?;
    let mut nodes = read_splits(a, leaves.len())?;
    let roots = a.take::<Vec<i64>>("tree_roots").unwrap_or_default();
    let roots =
        roots.iter().map(|&root| index_below(nodes.len(), root, "root")).collect::<Checked<Vec<_>>>()?;
    nodes.extend(leaves);
    let forest = Forest::new(&nodes, &roots).map_err(|Cycle(node)| format!("node {node} is on a cycle"))?;
    let scoring = Scoring { transform, ..Scoring::plain(&forest, targets, aggregate) };
    Ok(Ensemble::new(forest, scoring, Form::Unified, weights.dtype()))
}

fn read_leaves(a: &mut Attributes, weights: &Tensor, targets: usize) -> Checked<Vec<TreeNode>> {
    let leaf =
        |(id, weight)| Ok(TreeNode::Leaf(vec![Vote { target: index_below(targets, id, "target")?, weight }]));
    let weights = weights.to_f64s().unwrap_or_default();
    column::<i64>(a, "leaf_targetids", weights.len())?.into_iter().zip(weights).map(leaf).collect()
}

/// Leaves are numbered on from the splits.
fn read_splits(a: &mut Attributes, leaves: usize) -> Checked<Vec<TreeNode>> {
    let features: Vec<i64> = a.take("nodes_featureids").unwrap_or_default();
    let count = features.len();
    let modes = with_length(numbers(a, "nodes_modes"), "nodes_modes", count)?;
    let thresholds = with_length(numbers(a, "nodes_splits"), "nodes_splits", count)?;
    let missing = missing_tracks(a, count);
    let members = numbers(a, "membership_values");
    let mut sets = members.split_inclusive(|member| member.is_nan());
    let mut side = |side: &str| -> Checked<[Vec<i64>; 2]> {
        Ok([
            column(a, &format!("nodes_{side}nodeids"), count)?,
            column(a, &format!("nodes_{side}leafs"), count)?,
        ])
    };
    let (passing, failing) = (side("true")?, side("false")?);
    let mut split = |k: usize| {
        let child = |[ids, are_leaves]: &[Vec<i64>; 2]| match are_leaves[k] {
            0 => index_below(count, ids[k], "child"),
            _ => Ok(count + index_below(leaves, ids[k], "leaf")?),
        };
        let test = match index_below(MEMBER + 1, modes[k] as i64, "mode")? {
            MEMBER => {
                let set = sets.next().ok_or("`membership_values` has no set left")?;
                Test::Member(set.iter().copied().filter(|member| !member.is_nan()).collect())
            }
            mode => Test::Compare(COMPARISONS[mode].1, thresholds[k]),
        };
        let feature = index_below(limits::ELEMENTS, features[k], "feature")?;
        let children = [child(&passing)?, child(&failing)?];
        Ok(TreeNode::Split(Split { feature, test, passes_missing: missing[k], children }))
    };
    (0..count).map(|k| split(k).map_err(|why: String| format!("at node {k}, {why}"))).collect()
}

fn numbers(a: &mut Attributes, name: &str) -> Vec<f64> {
    a.take::<Tensor>(name).and_then(|tensor| tensor.to_f64s()).unwrap_or_default()
}

fn choice<T: Copy>(a: &mut Attributes, name: &str, table: &[(&str, T)], default: i64) -> Checked<T> {
    Ok(table[index_below(table.len(), a.take(name).unwrap_or(default), name)?].1)
}

/// Writes an ensemble without a transform.
pub(super) fn write(ensemble: &Ensemble, a: &mut Attributes) {
    let forest = &ensemble.forest;
    let nodes = ensemble.forest.nodes();
    let is_leaf = |place: usize| usize::from(nodes[place].split().is_none());
    let mut counts = [0; 2];
    let mut next_id = |place| {
        counts[is_leaf(place)] += 1;
        counts[is_leaf(place)] - 1
    };
    let ids: Vec<usize> = (0..nodes.len()).map(&mut next_id).collect();
    let each_split = |value: &dyn Fn(&Split) -> usize| forest.splits().map(value).collect::<Vec<_>>();
    let stored =
        |values: Vec<f64>| Tensor::from_f64s(ensemble.stored, vec![values.len()], values).unwrap_or_default();

    let mut modes = Vec::new();
    let mut thresholds = Vec::new();
    let mut members = Vec::new();
    for split in forest.splits() {
        let (mode, threshold) = match &split.test {
            Test::Compare(comparison, threshold) => (*comparison as usize, *threshold),
            Test::Member(set) => {
                members.extend(set.iter().chain([&f64::NAN]));
                (MEMBER, 0.0)
            }
        };
        modes.push(mode as u8);
        thresholds.push(threshold);
    }
    a.put("n_targets", &ensemble.targets());
    a.put("aggregate_function", &(ensemble.scoring.aggregate as usize));
    a.put("tree_roots", &forest.roots().iter().map(|&root| ids[root]).collect::<Vec<_>>());
    a.put("nodes_featureids", &each_split(&|split| split.feature));
    a.put("nodes_missing_value_tracks_true", &each_split(&|split| split.passes_missing.into()));
    for (k, side) in ["true", "false"].into_iter().enumerate() {
        a.put(&format!("nodes_{side}nodeids"), &each_split(&|split| ids[split.children[k]]));
        a.put(&format!("nodes_{side}leafs"), &each_split(&|split| is_leaf(split.children[k])));
    }
    a.put("nodes_modes", &Tensor::vector(modes));
    a.put("nodes_splits", &stored(thresholds));
    if !members.is_empty() {
        a.put("membership_values", &stored(members));
    }
    a.put("leaf_targetids", &forest.votes().map(|vote| vote.target).collect::<Vec<_>>());
    a.put("leaf_weights", &stored(forest.votes().map(|vote| vote.weight).collect()));
}
