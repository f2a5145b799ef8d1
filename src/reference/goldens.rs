//! Holds the operators to onnxruntime's results in `tests/goldens`, so that they are not their own oracle.

use std::fs;

use super::evaluate;
use crate::graph::{Graph, ValueId};
use crate::onnx::Model;
use crate::ops::{Op, Operands};
use crate::tensor::{DType, Fact, Tensor};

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
    (!agrees && expected != found)
        .then(|| format!("opset {}: {name} is {found:?}, not {expected:?}", graph.opset()))
}

#[test]
fn the_reference_gives_onnxruntimes_results() {
    let (mut faults, mut nodes) = (Vec::new(), 0);
    for model in models() {
        let graph = model.graph();
        for node in graph.nodes().map(|node| &graph[node]).filter(|node| node.op != Op::If) {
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

/// A tensor like `tensor` but for one thing: an axis, its type or its elements. Or none at all.
fn damaged(tensor: &Tensor, random: &mut fastrand::Rng) -> Option<Tensor> {
    let (mut dtype, mut shape) = (tensor.dtype(), tensor.shape().to_vec());
    match random.usize(..8) {
        0 => return None,
        1 => {
            dtype = random.choice([DType::Bool, DType::I8, DType::U64, DType::I64, DType::F16, DType::F64])?
        }
        2 => shape.insert(random.usize(..=shape.len()), random.usize(..3)),
        3 => drop(shape.pop()),
        4 | 5 => random.choice(&mut shape).into_iter().for_each(|size| *size = random.usize(..3)),
        _ => {}
    }
    let extremes = [f64::NAN, f64::NEG_INFINITY, -1e19, -2.0, -1.0, 0.0, 0.0, 0.5, 1.0, 1.0, 2.0, 3.0, 1e19];
    let mut values = super::number::load::<f64>(tensor);
    values.resize(shape.iter().product(), 1.0);
    random
        .choice(&mut values)
        .into_iter()
        .for_each(|value| *value = extremes[random.usize(..extremes.len())]);
    super::number::store(dtype, &shape, &values).ok()
}

#[test]
fn unsuitable_operands_give_errors_and_results_are_as_inferred() {
    let (mut random, mut refusals) = (fastrand::Rng::with_seed(0), 0);
    for model in models() {
        let graph = model.graph();
        for node in graph.nodes().map(|node| &graph[node]).flat_map(|node| std::iter::repeat_n(node, 40)) {
            let operand = |input: &Option<ValueId>| {
                let tensor = golden(graph, (*input)?);
                if random.usize(..node.inputs.len()) == 0 {
                    damaged(tensor, &mut random)
                } else {
                    Some(tensor.clone())
                }
            };
            let inputs: Vec<_> = node.inputs.iter().map(operand).collect();
            let facts: Vec<_> = inputs.iter().map(|input| input.clone().map(Fact::from)).collect();
            let Ok(results) =
                evaluate(&node.op, &Vec::from_iter(inputs.iter().map(Option::as_ref)), node.outputs.len())
            else {
                refusals += 1;
                continue;
            };
            let inferred =
                node.op.infer(&Operands(facts.iter().map(Option::as_ref).collect()), results.len());
            for (fact, result) in inferred.unwrap().iter().zip(results) {
                assert!(
                    fact.unify(&result.clone().into()).is_some(),
                    "{:?} of {inputs:?} gives {result:?}",
                    node.op
                );
            }
        }
    }
    assert!(refusals > 1000, "{refusals}");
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
