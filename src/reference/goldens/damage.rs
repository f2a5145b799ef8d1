//! The goldens' operators on operands that do not suit them.

use super::{golden, models};
use crate::graph::ValueId;
use crate::ops::Operands;
use crate::reference::evaluate;
use crate::reference::number::{load, store};
use crate::tensor::{DType, Fact, Tensor};

/// A tensor like `tensor` but for one thing: an axis, its type or its elements. Or none at all.
fn damaged(tensor: &Tensor, random: &mut fastrand::Rng) -> Option<Tensor> {
    let mut dtype = tensor.dtype();
    let mut shape = tensor.shape().to_vec();
    match random.usize(..8) {
        0 => return None,
        1 => {
            dtype = random.choice([DType::Bool, DType::I8, DType::U64, DType::I64, DType::F16, DType::F64])?
        }
        2 => shape.insert(random.usize(..=shape.len()), random.usize(..3)),
        3 => drop(shape.pop()),
        4 | 5 => {
            if let Some(size) = random.choice(&mut shape) {
                *size = random.usize(..3);
            }
        }
        _ => {}
    }
    let extremes = [f64::NAN, f64::NEG_INFINITY, -1e19, -2.0, -1.0, 0.0, 0.0, 0.5, 1.0, 1.0, 2.0, 3.0, 1e19];
    let mut values = load::<f64>(tensor);
    values.resize(shape.iter().product(), 1.0);
    if let Some(value) = random.choice(&mut values) {
        *value = extremes[random.usize(..extremes.len())];
    }
    store(dtype, &shape, &values).ok()
}

#[test]
fn unsuitable_operands_give_errors_and_results_are_as_inferred() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut refusals = 0;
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
