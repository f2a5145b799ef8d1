//! Graph networks that add or drop self loops have sizes that depend on the values of their edges. Only
//! steps of known size have kernels, so these are compiled for the edges at hand, and again when those change.

use super::tail::has_open_operand;
use super::{Interpreter, RunError};
use crate::graph::{Folding, Graph, NodeId};
use crate::lower::Options;
use crate::tensor::{DType, Fact, Tensor};

/// What it takes to compile again.
pub(super) struct Source {
    graph: Graph,
    options: Options,
    /// Of the inputs that the program is for, with the elements of those that may be edges.
    facts: Vec<Fact>,
}

impl Source {
    /// `None` unless `graph`, whose inputs have fixed shapes, has a scatter that their values may give a size.
    pub fn if_needed(graph: &Graph, options: &Options) -> Option<Self> {
        let (edges, features): (Vec<_>, Vec<_>) =
            graph.inputs().iter().copied().partition(|input| may_be_edges(graph[input].fact()));
        if edges.is_empty() {
            return None;
        }
        // Indices that come from features, or from what a layer made of tokens, are no edges.
        let layers = graph.nodes().filter(|&node| graph[node].op.multiplies());
        let learned = graph.following_from(layers.flat_map(|node| graph[node].outputs()).chain(features));
        let from_edges = graph.following_from(edges);
        let follows_edges = |node: NodeId| {
            graph[node]
                .input(1)
                .is_some_and(|indices| from_edges.contains(indices) && !learned.contains(indices))
        };
        if !graph
            .nodes()
            .any(|node| graph.is_scatter(node) && has_open_operand(graph, node) && follows_edges(node))
        {
            return None;
        }
        Some(Self { graph: graph.clone(), options: options.clone(), facts: Vec::new() })
    }
}

impl Interpreter {
    /// Compiles again if the program is for other edges than `inputs` have.
    pub(super) fn follow_edges(&mut self, inputs: &[Tensor]) -> Result<(), RunError> {
        let Some(source) = &mut self.source else { return Ok(()) };
        let known = |fact: Fact| if may_be_edges(&fact) { fact } else { fact.without_content() };
        let facts: Vec<_> = inputs.iter().cloned().map(Fact::from).map(known).collect();
        if facts != source.facts {
            let graph = source.graph.with_input_facts(&facts, Folding::All)?;
            let compiled = Self::compile(&graph, &source.options, &self.packings)?;
            self.labels = compiled.labels;
            self.machine = compiled.machine;
            source.facts = facts;
        }
        Ok(())
    }
}

fn may_be_edges(fact: &Fact) -> bool {
    matches!(fact.dtype, DType::I32 | DType::I64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Build;
    use crate::ops::{Binary, Op, ScatterReduction, Unary};
    use crate::testing::give;

    /// Sums each node's neighbours, along the edges that are no self loops.
    fn network() -> Result<Graph, crate::GraphError> {
        let mut graph = Graph::new(18);
        let x = graph.add_input("x", Fact::new(DType::F32, [3]))?;
        let ends = ["from", "to"].map(|name| graph.add_input(name, Fact::new(DType::I64, [3])).unwrap());
        let is_loop = graph.add(Binary::Equal, &ends)?;
        let is_kept = graph.add(Unary::Not, &[is_loop])?;
        let kept = graph.add(Op::NonZero, &[is_kept])?;
        let kept = graph.reshape(kept, &[-1])?;
        let [from, to] = ends.map(|all| graph.add(Op::Gather { axis: 0 }, &[all, kept]).unwrap());
        let (zeros, messages) =
            (graph.constant(Tensor::vector([0f32; 3])), graph.add(Op::Gather { axis: 0 }, &[x, from])?);
        let scatter = Op::ScatterElements { axis: 0, reduction: ScatterReduction::Add };
        let sums = graph.add(scatter, &[zeros, to, messages])?;
        give(&mut graph, &[sums]);
        Ok(graph)
    }

    #[test]
    fn each_set_of_edges_gets_one_fused_step() {
        let inputs = |to: [i64; 3]| {
            [
                ("x", Tensor::vector([1f32, 2.0, 4.0])),
                ("from", Tensor::vector([0i64, 1, 2])),
                ("to", Tensor::vector(to)),
            ]
        };
        let mut interpreter = Interpreter::new(&network().unwrap(), &inputs([0, 0, 0])).unwrap();
        for (to, sums) in [([0, 0, 0], [6f32, 0.0, 0.0]), ([1, 2, 0], [4.0, 1.0, 2.0]), ([0, 1, 2], [0.0; 3])]
        {
            assert!(interpreter.run(&inputs([3, 0, 0])).is_err());
            assert_eq!(interpreter.run(&inputs(to)).unwrap()[0].1, Tensor::vector(sums));
        }
        let steps = interpreter.profile(&inputs([1, 1, 0])).unwrap();
        assert_eq!(Vec::from_iter(steps.iter().map(|step| &step.op)), ["ScatterElements"]);
    }
}
