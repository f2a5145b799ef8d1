//! Takes both models through every branch of the Ifs that have changed, whichever random inputs would take.
//!
//! ```text
//! y = If(a) { then: If(b) { then: .., else: .. }, else: .. }
//! ```
//!
//! gets three further runs: with `a` and `b` true, with `a` true and `b` false, and with `a` false. Conditions are
//! known by their names, so the models may nest their Ifs in different ways.

use std::collections::HashSet;
use std::sync::Arc;

use super::both::Both;
use super::comparison::Comparison;
use super::outcome::Unverified;
use super::probe::Forced;
use super::runnable::condition;
use crate::graph::{Build, Graph, GraphError, Node, NodeId, ValueId, ValueSet};

/// Each run takes the whole model's time, so their number is bounded.
const MOST_RUNS: usize = 64;

#[derive(Default)]
pub(super) struct Branches {
    /// What to force in each further run.
    pub runs: Vec<Forced>,
    /// A result of each changed If with a branch that these runs do not take.
    pub unreached: Vec<Unverified>,
}

/// One branch of an If, at any depth.
struct Branch {
    /// The choices that lead into it, from the outermost If to its own.
    path: Vec<Choice>,
    /// A result of the outermost node, which messages name.
    result: String,
}

#[derive(Clone)]
struct Choice {
    condition: String,
    value: bool,
    /// Whether the condition follows from the inputs' elements, and not from their shapes alone.
    varies: bool,
}

impl Branches {
    pub fn of(comparison: &Comparison) -> Self {
        let nodes = comparison.changed_nodes();
        let models = comparison.graphs.zip(comparison.varying.as_ref()).zip(nodes);
        let all = models.map(|((graph, varying), nodes)| list_branches(graph, varying, &nodes));
        let forcible = forcible_conditions(comparison, &all);

        let mut branches = Self::default();
        for branch in all.original.iter().chain(&all.other) {
            if !branches.reach(branch, &forcible) {
                let why = "its If has a branch that no run takes".into();
                branches.unreached.push(Unverified { tensor: branch.result.clone(), why });
            }
        }
        branches
    }

    /// Sees to it that some run takes `branch`. Returns false if that cannot be done.
    fn reach(&mut self, branch: &Branch, forcible: &HashSet<&str>) -> bool {
        let mut wanted = Forced::default();
        for choice in &branch.path {
            if forcible.contains(choice.condition.as_str()) {
                wanted.conditions.insert(choice.condition.clone(), choice.value);
                wanted.defies_shapes |= !choice.varies;
            } else if choice.varies {
                return false;
            }
            // Otherwise the shapes decide, and one model has kept only the branch that they take.
        }
        if wanted.conditions.is_empty() || self.runs.iter_mut().any(|run| join(run, &wanted)) {
            return true;
        }
        if self.runs.len() == MOST_RUNS {
            return false;
        }
        self.runs.push(wanted);
        true
    }
}

/// Lets `run` force `wanted` as well, if it can do both at once.
fn join(run: &mut Forced, wanted: &Forced) -> bool {
    // A branch that does not suit the shapes ends its run early, so such a run serves no other.
    if run.defies_shapes || wanted.defies_shapes {
        return run == wanted;
    }
    let conflicts = |(name, value)| run.conditions.get(name).is_some_and(|forced| forced != value);
    if wanted.conditions.iter().any(conflicts) {
        return false;
    }
    run.conditions.extend(wanted.conditions.clone());
    true
}

/// The conditions that can be given one value in both models: those that are compared, and those that both give
/// to an If.
fn forcible_conditions<'a>(comparison: &Comparison<'a>, branches: &'a Both<Vec<Branch>>) -> HashSet<&'a str> {
    let conditions = branches.as_ref().map(|branches| -> HashSet<_> {
        branches.iter().flat_map(|branch| &branch.path).map(|choice| choice.condition.as_str()).collect()
    });
    let mut forcible: HashSet<_> = conditions.original.intersection(&conditions.other).copied().collect();
    let original = comparison.graphs.original;
    let pairs = comparison.checkpoints.iter().flat_map(|checkpoint| &checkpoint.pairs);
    let compared = pairs.map(|pair| &pair.original).chain(original.inputs());
    forcible.extend(compared.map(|value| original[value].name()));
    forcible
}

/// Every branch within `nodes` that some input could take.
fn list_branches(graph: &Graph, varying: &ValueSet, nodes: &[NodeId]) -> Vec<Branch> {
    let mut branches = Vec::new();
    for &node in nodes {
        if let Some(result) = graph[node].outputs().find(|&result| varying.contains(result)) {
            let mut paths = Vec::new();
            list_paths(graph, varying, node, &[], &mut paths);
            branches
                .extend(paths.into_iter().map(|path| Branch { path, result: graph[result].name().into() }));
        }
    }
    branches
}

/// Adds the path into each branch within `id`, a node at the end of `path`. It recurses only as deep as subgraphs
/// nest, which the importer limits.
fn list_paths(graph: &Graph, varying: &ValueSet, id: NodeId, path: &[Choice], paths: &mut Vec<Vec<Choice>>) {
    let node = &graph[id];
    for index in 0..node.subgraphs.len() {
        let mut path = path.to_vec();
        if let Some(condition) = condition(node) {
            let name = graph[condition].name();
            // The `then` branch is the first subgraph.
            let value = index == 0;
            let constant = graph[condition].constant().and_then(|tensor| tensor.to_scalar());
            let chosen_outside = path.iter().find(|choice| choice.condition == name);
            // A constant condition, or one that an enclosing If has tested already, leaves no choice.
            let settled = constant.map(|number| number != 0.0).or(chosen_outside.map(|choice| choice.value));
            match settled {
                Some(settled) if settled != value => continue,
                Some(_) => {}
                None => {
                    path.push(Choice { condition: name.into(), value, varies: varying.contains(condition) })
                }
            }
        }
        // No input takes a branch whose nodes refuse the shapes that they would get.
        let Ok(subgraph) = graph.subgraph_in_context(id, index) else { continue };
        let inner_varying = varying_within(&subgraph, node, varying);
        for inner in subgraph.nodes() {
            list_paths(&subgraph, &inner_varying, inner, &path, paths);
        }
        paths.push(path);
    }
}

/// The tensors of a `subgraph` of `node` that follow from elements, given those of the enclosing graph.
fn varying_within(subgraph: &Graph, node: &Node, outer_varying: &ValueSet) -> ValueSet {
    let (own_inputs, captured) = subgraph.inputs().split_at(subgraph.inputs().len() - node.captures.len());
    let mut varying = ValueSet::new(subgraph);
    varying.extend(own_inputs.iter().copied());
    for (&input, &outer) in captured.iter().zip(&node.captures) {
        if outer_varying.contains(outer) {
            varying.extend([input]);
        }
    }
    for inner in subgraph.nodes().map(|inner| &subgraph[inner]) {
        if !inner.op.reads_only_shape() && inner.reads().any(|value| varying.contains(value)) {
            varying.extend(inner.outputs());
        }
    }
    varying
}

/// Edits a copy of a node of `graph`, so that each forced If within it has the chosen branch as both of its own.
pub(super) fn force(graph: &Graph, node: &mut Node, forced: &Forced) -> Result<(), GraphError> {
    if let Some(&value) = condition(node).and_then(|value| forced.conditions.get(graph[value].name())) {
        let chosen = node.subgraphs[if value { 0 } else { 1 }].clone();
        node.subgraphs.fill(chosen);
    }
    for subgraph in &mut node.subgraphs {
        let inner = &*subgraph.graph;
        if inner.nodes().all(|node| inner[node].subgraphs.is_empty()) {
            continue;
        }
        let copy_source = |copy: &mut Graph, value: ValueId| match inner[value].constant() {
            Some(tensor) if !inner.inputs().contains(&value) => Ok(copy.constant(tensor.clone())),
            _ => copy.add_input(inner[value].name(), inner[value].fact().clone()),
        };
        // `rebuilt` takes an edit that cannot fail, so the first error is kept here.
        let mut outcome = Ok(());
        let edited = inner.rebuilt(copy_source, |_, node| {
            if outcome.is_ok() {
                outcome = force(inner, node, forced);
            }
        })?;
        outcome?;
        subgraph.graph = Arc::new(edited);
    }
    Ok(())
}
