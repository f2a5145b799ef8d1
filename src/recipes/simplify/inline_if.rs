//! `If(true, then, else) = then`, and `If(false, then, else) = else`
//!
//! - The condition is constant, or follows from fixed shapes.
//! - The branch has no sparse weight, which would be written out in full.
//!
//! The branch's tensors get new names, so that none meets a name of the graph or of another subgraph.

use std::collections::HashMap;

use super::query::input;
use crate::graph::{Build, Graph, Node, NodeId, Origin, PatchBuilder, Stored, ValueId};
use crate::rewrite::{Recipe, Skip};

pub(super) struct InlineIf;

impl Recipe for InlineIf {
    fn name(&self) -> &str {
        "inline-if"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let branches = graph[node].branches.as_ref().ok_or(Skip::NoMatch)?;
        let condition = graph[input(graph, node, 0)?].constant().and_then(|tensor| tensor.to_scalar());
        let branch = &branches[usize::from(condition.ok_or(Skip::NoMatch)? == 0.0)];
        let is_sparse = |value: ValueId| matches!(branch[value].stored.as_deref(), Some(Stored::Sparse(_)));
        Skip::unless(!branch.values().any(is_sparse), "a sparse weight would make the file larger")?;

        let results = copy_branch(patch, branch, &graph[node].captures)?;
        for (old, new) in graph[node].outputs.iter().zip(results) {
            old.map_or(Ok(()), |old| patch.replace(old, new))?;
        }
        patch.consume(node);
        Ok(())
    }
}

/// Adds the nodes of `branch`, whose inputs stand for `captures`, and returns its results.
fn copy_branch(patch: &mut PatchBuilder, branch: &Graph, captures: &[ValueId]) -> Result<Vec<ValueId>, Skip> {
    let mut copies: HashMap<_, _> = branch.inputs().iter().copied().zip(captures.iter().copied()).collect();
    for value in branch.values().filter(|value| branch[value].origin == Origin::Constant) {
        patch.name_next(branch[value].name());
        copies.extend(branch[value].constant().map(|tensor| (value, patch.constant(tensor.clone()))));
    }
    for id in branch.nodes() {
        let node = &branch[id];
        let copy = Node {
            inputs: node.inputs.iter().map(|input| input.map(|value| copies[&value])).collect(),
            captures: node.captures.iter().map(|value| copies[value]).collect(),
            ..node.clone()
        };
        let declared =
            |port: &Option<ValueId>| port.map(|value| branch[value].fact().clone()).unwrap_or_default();
        patch.name_next(node.outputs().next().map_or(node.op.name(), |value| branch[value].name()));
        let results = patch.add_declared(copy, &node.outputs.iter().map(declared).collect::<Vec<_>>())?;
        copies.extend(node.outputs.iter().zip(results).filter_map(|(port, copy)| Some(((*port)?, copy))));
    }
    Ok(branch.outputs().iter().map(|value| copies[value]).collect())
}
