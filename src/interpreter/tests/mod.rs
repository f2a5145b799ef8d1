//! Holds the interpreter, and with it the lowering, to the reference.

mod allocations;
mod api;
mod networks;
mod programs;
mod random;

use std::collections::HashMap;

use super::{Interpreter, by_name, with_inputs};
use crate::graph::{Build, Graph, ValueId};
use crate::lower::program::Program;
use crate::lower::step::Kind;
use crate::ops::{Conv, Op, Quantization, Window};
use crate::reference;
use crate::tensor::{Fact, Tensor};

/// A graph under construction, with seeded values for its inputs and weights.
struct Net {
    graph: Graph,
    inputs: Vec<(String, Tensor)>,
    random: fastrand::Rng,
}

impl Net {
    fn new(seed: u64) -> Self {
        Self { graph: Graph::new(21), inputs: Vec::new(), random: fastrand::Rng::with_seed(seed) }
    }

    fn noise(&mut self, shape: &[usize]) -> Tensor {
        let values = (0..shape.iter().product()).map(|_| self.random.f32() * 2.0 - 1.0);
        Tensor::new(shape, values.collect()).unwrap()
    }

    fn feed(&mut self, tensor: Tensor) -> ValueId {
        let name = format!("input {}", self.inputs.len());
        let input = self.graph.add_input(&name, Fact::from(tensor.clone()).without_content()).unwrap();
        self.inputs.push((name, tensor));
        input
    }

    fn input(&mut self, shape: &[usize]) -> ValueId {
        let tensor = self.noise(shape);
        self.feed(tensor)
    }

    fn weights(&mut self, shape: &[usize]) -> ValueId {
        let tensor = self.noise(shape);
        self.graph.constant(tensor)
    }

    fn output(&mut self, value: ValueId) {
        self.graph.add_output(&format!("output {}", self.graph.outputs().len()), value).unwrap();
    }

    fn add(&mut self, op: impl Into<Op>, inputs: &[ValueId]) -> ValueId {
        self.graph.add(op, inputs).unwrap()
    }

    /// `op` of `x` and lists of integers.
    fn add_with(&mut self, op: impl Into<Op>, x: ValueId, lists: &[&[i64]]) -> ValueId {
        let inputs: Vec<_> = [x].into_iter().chain(lists.iter().map(|list| self.graph.ints(list))).collect();
        self.add(op, &inputs)
    }

    fn shape(&self, value: ValueId) -> Vec<usize> {
        self.graph[value].fact().fixed_shape().unwrap()
    }

    /// A 3 by 3 convolution that keeps the size of the image.
    fn conv(&mut self, x: ValueId, channels: usize) -> ValueId {
        let weights = self.weights(&[channels, self.shape(x)[1], 3, 3]);
        self.add(Conv::new(Window::default().with_pads([1; 4])), &[x, weights])
    }

    /// QuantizeLinear, then DequantizeLinear.
    fn rounded(&mut self, x: ValueId, scale: f32, zero: Tensor) -> ValueId {
        let (scale, zero) = (self.graph.constant(Tensor::scalar(scale)), self.graph.constant(zero));
        let bytes = self.add(Op::QuantizeLinear(Quantization::default()), &[x, scale, zero]);
        self.add(Op::DequantizeLinear(Quantization::default()), &[bytes, scale, zero])
    }

    /// Every tensor, computed node by node.
    fn by_reference(&self) -> HashMap<ValueId, Tensor> {
        let graph = with_inputs(&self.graph, &by_name(&self.inputs)).unwrap();
        let inputs =
            self.inputs.iter().map(|(name, tensor)| (graph.find_value(name).unwrap(), tensor.clone()));
        let constants = graph.values().filter_map(|value| Some((value, graph[value].constant()?.clone())));
        let mut known: HashMap<_, _> = inputs.chain(constants).collect();
        for node in graph.nodes().map(|node| &graph[node]) {
            let inputs: Vec<_> = node.inputs.iter().map(|input| input.map(|value| &known[&value])).collect();
            let results = reference::evaluate(&node.op, &inputs, node.outputs.len()).unwrap();
            known.extend(node.outputs().zip(results));
        }
        known
    }

    /// The graph's program, once two runs of it are seen to give what the reference gives.
    fn checked(&self, tolerance: f64) -> Program {
        let (mut interpreter, expected) =
            (Interpreter::new(&self.graph, &self.inputs).unwrap(), self.by_reference());
        for _ in 0..2 {
            for (output, (name, found)) in
                self.graph.outputs().iter().zip(interpreter.run(&self.inputs).unwrap())
            {
                let error = difference(&expected[output], &found);
                assert!(error <= tolerance, "`{name}` is off by {error} in\n{}", self.graph);
            }
        }
        interpreter.machine.program().clone()
    }
}

/// The largest error, as a share of the largest expected value or of one.
fn difference(expected: &Tensor, found: &Tensor) -> f64 {
    assert_eq!((expected.dtype(), expected.shape()), (found.dtype(), found.shape()));
    let (expected, found) = (expected.to_f64s().unwrap(), found.to_f64s().unwrap());
    let errors = expected.iter().zip(found).map(|(expected, found)| (expected - found).abs());
    errors.max_by(f64::total_cmp).unwrap_or(0.0) / expected.iter().fold(1.0, |most, x| x.abs().max(most))
}

/// The name of each step's kind.
fn kinds(program: &Program) -> Vec<String> {
    let name = |kind: &Kind| format!("{kind:?}").chars().take_while(char::is_ascii_alphabetic).collect();
    program.steps.iter().map(|step| name(&step.kind)).collect()
}
