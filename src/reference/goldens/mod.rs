//! Holds the operators to onnxruntime's results in `tests/goldens`, so that they are not their own oracle.

mod damage;
mod forms;

use std::fs;

use super::evaluate;
use crate::graph::{Graph, ValueId};
use crate::model::Model;
use crate::tensor::{DType, Tensor};

fn models() -> impl Iterator<Item = Model> {
    let paths = fs::read_dir("tests/goldens").unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|kind| kind == "onnx"))
        .map(|path| Model::load(path).unwrap())
}

fn golden(graph: &Graph, value: ValueId) -> &Tensor {
    let stored = graph.find_value(&format!("{}:golden", graph[value].name())).unwrap_or(value);
    graph[stored].constant().unwrap()
}

/// What is wrong with `found` as the value of `output`, if anything is.
fn fault(graph: &Graph, output: ValueId, found: &Tensor) -> Option<String> {
    let expected = golden(graph, output);
    let tolerance = match expected.dtype() {
        DType::F16 => 2e-3,
        DType::F32 | DType::F64 => 1e-5,
        _ => 0.0,
    };
    let is_close = |(a, b): (f64, f64)| {
        a == b || (a - b).abs() <= tolerance * a.abs().max(1.0) || a.is_nan() && b.is_nan()
    };
    let agrees = (expected.dtype(), expected.shape()) == (found.dtype(), found.shape())
        && tolerance > 0.0
        && expected.to_f64s()?.into_iter().zip(found.to_f64s()?).all(is_close);
    let name = graph[output].name();
    if agrees || expected == found {
        return None;
    }
    Some(format!("opset {}: {name} is {found:?}, not {expected:?}", graph.opset()))
}

#[test]
fn the_reference_gives_onnxruntimes_results() {
    let mut faults = Vec::new();
    let mut nodes = 0;
    for model in models() {
        let graph = model.graph();
        for node in graph.nodes().map(|node| &graph[node]).filter(|node| node.subgraphs.is_empty()) {
            let inputs: Vec<_> =
                node.inputs.iter().map(|input| input.map(|value| golden(graph, value))).collect();
            match evaluate(&node.op, &inputs, node.outputs.len()) {
                Ok(results) => faults
                    .extend(node.outputs().zip(&results).filter_map(|(at, found)| fault(graph, at, found))),
                Err(error) => faults.push(format!("opset {}: {error}", graph.opset())),
            }
            nodes += 1;
        }
    }
    assert!(faults.is_empty() && nodes > 300, "of {nodes} nodes:\n{}", faults.join("\n"));
}

#[test]
fn the_interpreter_gives_onnxruntimes_results() {
    let mut faults = Vec::new();
    for model in models() {
        let graph = model.graph();
        let inputs: Vec<_> =
            graph.inputs().iter().map(|&input| (graph[input].name(), golden(graph, input).clone())).collect();
        let results = graph.run(&inputs).unwrap_or_else(|error| panic!("opset {}: {error}", graph.opset()));
        faults.extend(
            graph.outputs().iter().zip(&results).filter_map(|(&at, (_, found))| fault(graph, at, found)),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
