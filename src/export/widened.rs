//! Finds the layers whose 8-bit weights the C holds as floats, at four times the flash.

use crate::graph::{Graph, ValueId};
use crate::lower::program::{Place, Program, Step};
use crate::ops::Op;
use crate::tensor::DType;

/// Exporters put a Transpose or a Reshape between weights and their reader, but no more than a few.
const MOST_MOVES: usize = 4;

/// The labels of those layers, in running order.
pub(super) fn layers(graph: &Graph, program: &Program) -> Vec<String> {
    let mut labels: Vec<String> = Vec::new();
    for step in &program.steps {
        let Some(node) = step.node else { continue };
        let mut weights = graph[node].inputs().filter_map(|input| narrow_weight_count(graph, input));
        if weights.any(|count| reads_floats(step, count)) {
            labels.push(graph.label(node).into());
        }
    }
    labels.dedup();
    labels
}

/// How many elements `value` has, if it is a dequantised constant of 8 bits or fewer with two axes or more.
fn narrow_weight_count(graph: &Graph, mut value: ValueId) -> Option<usize> {
    for _ in 0..=MOST_MOVES {
        let (node, op) = graph.producer(value)?;
        value = graph[node].input(0)?;
        if matches!(op, Op::DequantizeLinear(_)) {
            let stored = graph[value].constant()?;
            let is_weights = stored.dtype().bits() <= 8 && stored.shape().len() >= 2;
            return is_weights.then_some(stored.len());
        }
        if !op.is_reshape() && !matches!(op, Op::Transpose { .. }) {
            break;
        }
    }
    None
}

/// Whether `step` reads a constant of `count` floats.
fn reads_floats(step: &Step, count: usize) -> bool {
    step.inputs.iter().any(|input| {
        matches!(input.place, Place::Constant(_)) && input.dtype == DType::F32 && input.len == count
    })
}
