//! TreeEnsembleRegressor and TreeEnsembleClassifier: nodes go by tree and id, and leaves are nodes too.

use std::collections::{HashMap, HashSet};

use super::{AGGREGATES, COMPARISONS, Checked, TRANSFORMS};
use super::{column, index_below, missing_tracks, target_count, with_length};
use crate::limits;
use crate::onnx::attributes::Attributes;
use crate::ops::Ensemble;
use crate::ops::ensemble::{Aggregate, Cycle, Forest, Form, Scoring, Split, Test, TreeNode, Vote};
use crate::tensor::{DType, Tensor};

const LEAF: &str = "LEAF";

pub(super) fn read_regressor(a: &mut Attributes) -> Checked<Ensemble> {
    let targets = target_count(a.take("n_targets").unwrap_or(0))?;
    let aggregate = choice(a, "aggregate_function", &AGGREGATES, "SUM")?;
    let mut stored = DType::F32;
    let forest = read_forest(a, "target", targets, &mut stored)?;
    let scoring = Scoring { aggregate, ..read_scoring(a, &forest, targets, false, &mut stored)? };
    Ok(Ensemble::new(forest, scoring, Form::Regressor, stored))
}

pub(super) fn read_classifier(a: &mut Attributes) -> Checked<Ensemble> {
    let mut labels = Tensor::default();
    let mut stored = DType::F32;
    super::labels(&mut labels, "classlabels_int64s", a);
    let classes = target_count(labels.len() as i64)?;
    let forest = read_forest(a, "class", classes, &mut stored)?;
    let mut scoring = read_scoring(a, &forest, classes, true, &mut stored)?;
    let is_binary = classes == 2 && forest.votes().map(|vote| vote.target).collect::<HashSet<_>>().len() == 1;
    scoring.is_probability = is_binary && forest.votes().all(|vote| vote.weight >= 0.0);
    // With votes for both of two classes, or with one class, onnxruntime answers 0 or 1 whatever the labels.
    match labels.strings() {
        None if classes <= 2 && !is_binary => labels = Tensor::vector([0i64, 1]),
        Some([only]) => labels = Tensor::from_strings(vec![2], vec![only.clone(); 2]).unwrap_or_default(),
        _ => {}
    }
    Ok(Ensemble::new(forest, scoring, Form::Classifier { labels: Box::new(labels) }, stored))
}

fn read_scoring(
    a: &mut Attributes,
    forest: &Forest,
    targets: usize,
    is_classifier: bool,
    stored: &mut DType,
) -> Checked<Scoring> {
    let mut base = numbers(a, "base_values", stored);
    if !(base.is_empty() || is_classifier && (base.len(), targets) == (1, 2)) {
        base = with_length(base, "base_values", targets)?;
    }
    let transform = choice(a, "post_transform", &TRANSFORMS, "NONE")?;
    Ok(Scoring { base, transform, is_classifier, ..Scoring::plain(forest, targets, Aggregate::Sum) })
}

/// `voter` starts the names of the attributes that hold the votes.
fn read_forest(a: &mut Attributes, voter: &str, targets: usize, stored: &mut DType) -> Checked<Forest> {
    let trees: Vec<i64> = a.take("nodes_treeids").unwrap_or_default();
    let ids: Vec<_> = trees.iter().copied().zip(column(a, "nodes_nodeids", trees.len())?).collect();
    let name = |place: usize| format!("node {} of tree {}", ids[place].1, ids[place].0);
    let mut places = HashMap::with_capacity(ids.len());
    if let Some(twice) = (0..ids.len()).find(|&place| places.insert(ids[place], place).is_some()) {
        return Err(format!("{} is listed twice", name(twice)));
    }
    let mut votes = read_votes(a, voter, targets, &places, stored)?;

    let modes = a.take_raw("nodes_modes").map_or(Vec::new(), |modes| modes.strings.iter().collect());
    let modes = with_length(modes, "nodes_modes", ids.len())?;
    let features: Vec<i64> = column(a, "nodes_featureids", ids.len())?;
    let values = with_length(numbers(a, "nodes_values", stored), "nodes_values", ids.len())?;
    let passing = column(a, "nodes_truenodeids", ids.len())?;
    let failing = column(a, "nodes_falsenodeids", ids.len())?;
    let missing = missing_tracks(a, ids.len());
    let mut node = |k: usize| {
        if modes[k] == LEAF {
            // For a single target, onnxruntime reads the first vote, and failing that the node's value.
            if targets == 1 {
                votes[k].resize(1, Vote { target: 0, weight: values[k] });
            }
            return Ok(TreeNode::Leaf(std::mem::take(&mut votes[k])));
        }
        let child =
            |id| places.get(&(trees[k], id)).copied().ok_or_else(|| format!("child {id} is out of range"));
        Ok(TreeNode::Split(Split {
            feature: index_below(limits::ELEMENTS, features[k], "feature")?,
            test: Test::Compare(named(&COMPARISONS, modes[k], "mode")?, values[k]),
            passes_missing: missing[k],
            children: [child(passing[k])?, child(failing[k])?],
        }))
    };
    let nodes = (0..ids.len()).map(|k| node(k).map_err(|why: String| format!("at {}, {why}", name(k))));
    Forest::new(&nodes.collect::<Checked<Vec<_>>>()?, &roots(&trees)?)
        .map_err(|Cycle(node)| format!("{} is on a cycle", name(node)))
}

/// The first node listed for each tree.
fn roots(trees: &[i64]) -> Checked<Vec<usize>> {
    let roots: Vec<_> = (0..trees.len()).filter(|&k| k == 0 || trees[k] != trees[k - 1]).collect();
    let mut seen = HashSet::new();
    match roots.iter().find(|&&root| !seen.insert(trees[root])) {
        Some(&root) => Err(format!("the nodes of tree {} are not listed together", trees[root])),
        None => Ok(roots),
    }
}

/// The votes of each node. Old converters give some to splits, where they do not count.
fn read_votes(
    a: &mut Attributes,
    voter: &str,
    targets: usize,
    places: &HashMap<(i64, i64), usize>,
    stored: &mut DType,
) -> Checked<Vec<Vec<Vote>>> {
    let trees: Vec<i64> = a.take(&format!("{voter}_treeids")).unwrap_or_default();
    let nodes: Vec<i64> = column(a, &format!("{voter}_nodeids"), trees.len())?;
    let ids: Vec<i64> = column(a, &format!("{voter}_ids"), trees.len())?;
    let weights = format!("{voter}_weights");
    let weights = with_length(numbers(a, &weights, stored), &weights, trees.len())?;
    let mut votes = vec![Vec::new(); places.len()];
    for (k, (&tree, &node)) in trees.iter().zip(&nodes).enumerate() {
        let at = |why| format!("at the weight for node {node} of tree {tree}, {why}");
        let place = places.get(&(tree, node)).ok_or_else(|| at("the node is out of range".into()))?;
        votes[*place]
            .push(Vote { target: index_below(targets, ids[k], voter).map_err(at)?, weight: weights[k] });
    }
    Ok(votes)
}

/// A list of floats, or the tensor that stands for it, whose type is then noted in `stored`.
fn numbers(a: &mut Attributes, name: &str, stored: &mut DType) -> Vec<f64> {
    let listed: Vec<f32> = a.take(name).unwrap_or_default();
    match a.take::<Tensor>(&format!("{name}_as_tensor")).filter(|tensor| !tensor.is_empty()) {
        Some(tensor) => {
            *stored = tensor.dtype();
            tensor.to_f64s().unwrap_or_default()
        }
        None => listed.into_iter().map(f64::from).collect(),
    }
}

fn choice<T: Copy>(a: &mut Attributes, name: &str, table: &[(&str, T)], default: &str) -> Checked<T> {
    named(table, a.take::<String>(name).as_deref().unwrap_or(default).as_bytes(), name)
}

fn named<T: Copy>(table: &[(&str, T)], name: &[u8], what: &str) -> Checked<T> {
    let row = table.iter().find(|row| row.0.as_bytes() == name);
    row.map(|row| row.1).ok_or_else(|| format!("{what} `{}` is unknown", name.escape_ascii()))
}

/// Writes a regressor without base values or transform.
pub(super) fn write(ensemble: &Ensemble, a: &mut Attributes) {
    let nodes = ensemble.forest.nodes();
    let roots = ensemble.forest.roots();
    let tree = |place: usize| ensemble.forest.tree_of(place);
    let id = |place: usize| place - roots[tree(place)];
    let each_node = |value: &dyn Fn(usize) -> usize| (0..nodes.len()).map(value).collect::<Vec<_>>();
    let splits = || nodes.iter().map(TreeNode::split);
    let each_split =
        |value: &dyn Fn(&Split) -> usize| splits().map(|split| split.map_or(0, value)).collect::<Vec<_>>();
    let comparison = |split: Option<&Split>| match split.map(|split| &split.test) {
        Some(&Test::Compare(comparison, threshold)) => (COMPARISONS[comparison as usize].0, threshold),
        _ => (LEAF, 0.0),
    };
    let votes =
        || nodes.iter().enumerate().flat_map(|(k, node)| node.votes().iter().map(move |vote| (k, vote)));

    a.put("n_targets", &ensemble.targets());
    a.put("aggregate_function", &AGGREGATES[ensemble.scoring.aggregate as usize].0.to_owned());
    a.put("nodes_treeids", &each_node(&tree));
    a.put("nodes_nodeids", &each_node(&id));
    a.put("nodes_featureids", &each_split(&|split| split.feature));
    a.put("nodes_truenodeids", &each_split(&|split| id(split.children[0])));
    a.put("nodes_falsenodeids", &each_split(&|split| id(split.children[1])));
    a.put("nodes_missing_value_tracks_true", &each_split(&|split| split.passes_missing.into()));
    a.put("nodes_modes", &splits().map(|split| comparison(split).0.to_owned()).collect::<Vec<_>>());
    put_numbers(a, "nodes_values", splits().map(|split| comparison(split).1).collect(), ensemble.stored);
    a.put("target_treeids", &votes().map(|(k, _)| tree(k)).collect::<Vec<_>>());
    a.put("target_nodeids", &votes().map(|(k, _)| id(k)).collect::<Vec<_>>());
    a.put("target_ids", &votes().map(|(_, vote)| vote.target).collect::<Vec<_>>());
    put_numbers(a, "target_weights", votes().map(|(_, vote)| vote.weight).collect(), ensemble.stored);
}

fn put_numbers(a: &mut Attributes, name: &str, values: Vec<f64>, stored: DType) {
    match stored {
        DType::F64 => a.put(&format!("{name}_as_tensor"), &Tensor::vector(values)),
        _ => a.put(name, &values.iter().map(|&value| value as f32).collect::<Vec<_>>()),
    }
}
