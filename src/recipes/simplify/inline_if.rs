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
        let condition = graph[input(graph, node, 0)?].constant().and_then(|tensor| tensor.to_scalar());
        let branch = condition.and_then(|value| graph[node].branch(value != 0.0)).ok_or(Skip::NoMatch)?;
        let is_sparse = |value: ValueId| matches!(branch[value].stored.as_deref(), Some(Stored::Sparse(_)));
        Skip::unless(!branch.values().any(is_sparse), "a sparse weight would make the file larger")?;

        let results = copy_branch(patch, branch, &graph[node].captures)?;
        for (old, new) in graph[node].outputs.iter().zip(results) {
            if let Some(old) = old {
                patch.replace(*old, new)?;
            }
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

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    use crate::onnx::tensor_to_proto;
    use crate::schema::{AttributeProto, GraphProto, NodeProto, SparseTensorProto, ValueInfoProto};

    const NAME: &str = "inline-if";

    fn node(op: &str, inputs: &[&str], output: &str) -> NodeProto {
        let input = inputs.iter().map(|&name| name.into()).collect();
        NodeProto { op_type: Some(op.into()), input, output: vec![output.into()], ..NodeProto::default() }
    }

    /// An If whose branches give the result of their last node.
    fn choice(condition: &str, output: &str, then: Vec<NodeProto>, otherwise: Vec<NodeProto>) -> NodeProto {
        let branch = |name: &str, node: Vec<NodeProto>| {
            let result =
                ValueInfoProto { name: Some(node[node.len() - 1].output[0].clone()), ..Default::default() };
            let graph = GraphProto { node, output: vec![result], ..GraphProto::default() };
            AttributeProto { name: Some(name.into()), g: Some(graph.into()), ..AttributeProto::default() }
        };
        let attribute = vec![branch("then_branch", then), branch("else_branch", otherwise)];
        NodeProto { attribute, ..node("If", &[condition], output) }
    }

    /// `nodes`, from `x` to `y0`. They may read the constants `yes` and `no`, and `maybe`.
    fn model(nodes: Vec<NodeProto>) -> Model {
        let net = Net::with_input(17, &[1]);
        edited(&net.giving(&[net.x()]), |graph| {
            let flag = |(name, value): (&str, bool)| tensor_to_proto(Some(name), &Tensor::scalar(value));
            graph.initializer.extend([("yes", true), ("no", false)].map(flag));
            graph.node = [node("Sin", &["x"], "sine"), node("Less", &["sine", "x"], "maybe")]
                .into_iter()
                .chain(nodes)
                .collect();
        })
    }

    fn relu_or_neg(condition: &str, inner: &str, output: &str) -> NodeProto {
        choice(condition, output, vec![node("Relu", &["x"], inner)], vec![node("Neg", &["x"], inner)])
    }

    #[test]
    fn takes_the_branch_that_the_condition_names() {
        rewrites(NAME, &model(vec![relu_or_neg("yes", "t", "y0")]), "Sin Less Relu");
        rewrites(NAME, &model(vec![relu_or_neg("no", "y0", "y0")]), "Sin Less Neg");
        ignores(NAME, &model(vec![relu_or_neg("maybe", "t", "y0")]));
    }

    #[test]
    fn nested_branches_read_the_renamed_tensors() {
        let inner = choice("maybe", "u", vec![node("Exp", &["t"], "v")], vec![node("Add", &["t", "x"], "v")]);
        let outer = choice("yes", "w", vec![node("Cos", &["x"], "t"), inner], vec![node("Neg", &["x"], "t")]);
        let later = choice("maybe", "y0", vec![node("Abs", &["w"], "t")], vec![node("Neg", &["w"], "t")]);
        let result = rewrites(NAME, &model(vec![outer, later]), "Sin Less Cos If If");
        assert_eq!(result.graph().find_value("t"), None);
    }

    #[test]
    fn no_name_is_defined_before_a_subgraph_that_has_it_too() {
        let then = vec![relu_or_neg("maybe", "y0", "t")];
        declines(
            NAME,
            &model(vec![choice("yes", "y0", then, vec![node("Neg", &["x"], "t")])]),
            "its own `y0`",
        );
        let nodes = vec![relu_or_neg("maybe", "y0", "w"), node("Identity", &["sine"], "y0")];
        declines("remove-noops", &model(nodes), "its own `y0`");
    }

    #[test]
    fn keeps_a_sparse_weight_sparse() {
        let mut choice =
            choice("yes", "y0", vec![node("Add", &["x", "k"], "t")], vec![node("Neg", &["x"], "t")]);
        choice.attribute[0].g.as_mut().unwrap().sparse_initializer.push(SparseTensorProto {
            values: Some(tensor_to_proto(Some("k"), &Tensor::vector([2f32]))),
            indices: Some(tensor_to_proto(None, &Tensor::vector([0i64]))),
            dims: vec![1],
        });
        declines(NAME, &model(vec![choice]), "sparse");
    }
}
