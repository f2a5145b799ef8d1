//! A float16 model as one that computes in float32.
//!
//! The kernels work on floats, so a float16 tensor between two of them would be narrowed and widened again, and all
//! three copies would take room. Only the inputs and outputs stay float16. The weights become floats here, and the C
//! stores them in 16 bits again.

use std::collections::HashMap;

use crate::graph::{Build, Graph, GraphError, Origin, ValueId};
use crate::ops::Op;
use crate::tensor::{DType, Fact, Tensor};

/// Leaves a graph without float16 as it is.
pub(super) fn widen(graph: &mut Graph) -> Result<(), GraphError> {
    if has_halves(graph) {
        *graph = widened(graph, DType::F16)?;
    }
    Ok(())
}

fn is_half(graph: &Graph, value: ValueId) -> bool {
    graph[value].fact().dtype() == DType::F16
}

fn has_halves(graph: &Graph) -> bool {
    graph.values().any(|value| is_half(graph, value))
        || graph.nodes().flat_map(|node| graph[node].subgraphs()).any(has_halves)
}

/// A copy that computes in float32, and whose float16 inputs and outputs have the type `outer`.
fn widened(graph: &Graph, outer: DType) -> Result<Graph, GraphError> {
    let mut copy = Graph::new(graph.opset());
    copy.set_rounding(graph.rounding());
    for value in graph.values() {
        copy.reserve_name(graph[value].name());
    }
    let mut copies = HashMap::new();
    for &input in graph.inputs() {
        let fact = graph[input].fact();
        let dtype = if is_half(graph, input) { outer } else { fact.dtype() };
        let given = copy.add_input(graph[input].name(), Fact::of(dtype, fact.shape.clone()))?;
        copies.insert(input, as_float(&mut copy, given)?);
    }
    for value in graph.values().filter(|value| graph[value].origin == Origin::Constant) {
        if let Some(tensor) = graph[value].constant() {
            copies.insert(value, copy.constant(widened_tensor(tensor)));
        }
    }

    let mut fresh_name = copy.name_maker();
    for id in graph.nodes() {
        let mut node = graph[id].rewired(|value| copies[&value]);
        node.name = graph.label(id).into();
        for subgraph in &mut node.subgraphs {
            subgraph.graph = widened(&subgraph.graph, DType::F32)?.into();
        }
        // A float16 output keeps its name for the Cast that gives it.
        let name_of = |output: &Option<ValueId>| match *output {
            Some(value) if is_half(graph, value) => fresh_name(&format!("{}/float", graph[value].name())),
            Some(value) => graph[value].name().to_owned(),
            None => String::new(),
        };
        let names: Vec<_> = graph[id].outputs.iter().map(name_of).collect();
        let outputs: Vec<_> = names.iter().map(|name| (name.as_str(), Fact::default())).collect();
        let added = copy.add_named(node, &outputs)?;
        let results: Vec<_> = copy[added].outputs().collect();
        // A node that names float16 itself, as a Cast may, still rounds to it.
        for (old, new) in graph[id].outputs().zip(results) {
            copies.insert(old, as_float(&mut copy, new)?);
        }
    }

    for &output in graph.outputs() {
        let mut result = copies[&output];
        if is_half(graph, output) && outer == DType::F16 {
            result = copy.add(Op::Cast { to: outer }, &[result])?;
        }
        // The name is taken if the tensor is also an input, or an output twice.
        let result = copy.find_value(graph[output].name()).unwrap_or(result);
        copy.add_output(graph[output].name(), result)?;
    }
    Ok(copy)
}

fn as_float(graph: &mut Graph, value: ValueId) -> Result<ValueId, GraphError> {
    if is_half(graph, value) { graph.add(Op::Cast { to: DType::F32 }, &[value]) } else { Ok(value) }
}

fn widened_tensor(tensor: &Tensor) -> Tensor {
    if tensor.dtype() != DType::F16 {
        return tensor.clone();
    }
    Tensor::from_f64s(DType::F32, tensor.shape().into(), tensor.to_f64s().unwrap_or_default())
        .unwrap_or_default()
}
