//! The layers whose sizes depend on the data, as where a voice first decides how long it will speak.
//!
//! Only steps of known size have kernels. So the graph is cut before the first such layer that has real work to do.
//! The rest of it, the *tail*, is compiled once the nodes before it have run, and again when its sizes change.

use std::collections::BTreeSet;

use super::{Interpreter, Packings, RunError};
use crate::graph::{Folding, Graph, GraphError, NodeId};
use crate::limits;
use crate::lower::Options;
use crate::tensor::{Fact, Tensor};

pub(super) struct Tail {
    graph: Graph,
    /// For the inputs that it last had.
    compiled: Option<(Vec<Fact>, Box<Interpreter>)>,
}

impl Tail {
    /// Cuts the tail off `graph`, if it has one. The outputs of `graph` are then the inputs of the tail.
    pub fn cut_off(graph: &mut Graph) -> Result<Option<Self>, GraphError> {
        let is_open = |node: NodeId| has_open_operand(graph, node);
        let Some(first) = graph.nodes().find(|&node| graph[node].op.multiplies() && is_open(node)) else {
            return Ok(None);
        };
        let is_in_tail = |node: NodeId| graph.position(node) >= graph.position(first);
        let read = graph.nodes().filter(|&node| is_in_tail(node)).flat_map(|node| graph[node].reads());
        // What follows from weights alone stays with its readers, so that they still find it constant.
        let computed = graph.nodes().filter(|&node| is_open(node)).flat_map(|node| graph[node].outputs());
        let varying = graph.varying_with(computed.filter(|&value| graph[value].constant().is_none()));
        let mut crossing = BTreeSet::new();
        for value in read.chain(graph.outputs().iter().copied()) {
            let is_earlier = graph[value].producer().is_some_and(|node| !is_in_tail(node));
            if is_earlier && varying.contains(value) {
                crossing.insert(value);
            }
        }

        let mut tail = graph.clone();
        tail.cut(&Vec::from_iter(crossing), graph.outputs())?;
        let inputs = graph.inputs().to_vec();
        graph.cut(&inputs, tail.inputs())?;
        Ok(Some(Self { graph: tail, compiled: None }))
    }

    /// The interpreter for these `inputs`.
    pub fn for_inputs(
        &mut self,
        inputs: &[Tensor],
        packings: &Packings,
    ) -> Result<&mut Interpreter, RunError> {
        let facts: Vec<_> = inputs.iter().map(fact_for_shapes).collect();
        let compiled = match self.compiled.take() {
            Some((compiled_for, interpreter)) if compiled_for == facts => interpreter,
            // The earlier one lives until the new one has found its packed weights.
            _earlier => {
                let graph = self.graph.with_input_facts(&facts, Folding::All)?;
                Box::new(Interpreter::compile(&graph, &Options::default(), packings)?)
            }
        };
        Ok(&mut self.compiled.insert((facts, compiled)).1)
    }

    pub fn compiled(&mut self) -> Option<&mut Interpreter> {
        Some(&mut self.compiled.as_mut()?.1)
    }
}

pub(super) fn has_open_operand(graph: &Graph, node: NodeId) -> bool {
    graph[node].inputs().any(|input| graph[input].fact().fixed_shape().is_none())
}

/// The type and shape of `tensor`, and its elements too if it is small enough to be a list of sizes.
pub(super) fn fact_for_shapes(tensor: &Tensor) -> Fact {
    let fact = Fact::from(tensor.clone());
    if tensor.len() <= 2 * limits::RANK { fact } else { fact.without_content() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Build;
    use crate::ops::{Op, Unary};
    use crate::tensor::DType;

    /// The rows of `x` that `keep` names, times a matrix; and `x` negated.
    fn network() -> Result<Graph, GraphError> {
        let mut graph = Graph::new(18);
        let x = graph.add_input("x", Fact::new(DType::F32, [90, 2]))?;
        let keep = graph.add_input("keep", Fact::new(DType::Bool, [90]))?;
        let negated = graph.add(Unary::Neg, &[x])?;
        let places = graph.add(Op::NonZero, &[keep])?;
        let rows = graph.add(Op::Gather { axis: 0 }, &[x, places])?;
        let weights = graph.constant(Tensor::new([2, 1], vec![1f32, 10.0]).unwrap());
        let product = graph.add(Op::MatMul, &[rows, weights])?;
        graph.add_output("product", product)?;
        graph.add_output("negated", negated)?;
        Ok(graph)
    }

    #[test]
    fn a_product_whose_size_depends_on_the_data_gets_a_kernel_at_each_size() {
        let inputs = |kept: usize| {
            let keep = Vec::from_iter((0..90).map(|row| row < kept));
            [("x", Tensor::new([90, 2], vec![2f32; 180]).unwrap()), ("keep", Tensor::vector(keep))]
        };
        let mut interpreter = Interpreter::new(&network().unwrap(), &inputs(1)).unwrap();
        for kept in [80, 3, 3, 0, 90] {
            let outputs = interpreter.run(&inputs(kept)).unwrap();
            assert_eq!(outputs[0], ("product".into(), Tensor::new([1, kept, 1], vec![22f32; kept]).unwrap()));
            assert_eq!(outputs[1], ("negated".into(), Tensor::new([90, 2], vec![-2f32; 180]).unwrap()));
        }
        // Only steps with a kernel count their multiply-adds.
        let profile = interpreter.profile(&inputs(80)).unwrap();
        assert_eq!(profile.iter().map(|step| step.multiply_adds).sum::<u64>(), 80 * 2);
    }
}
