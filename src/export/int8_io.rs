//! The 8-bit tensors at the ends of a quantised model, and how they become its inputs and outputs.

use std::collections::HashMap;

use super::{ExportError, Quantization};
use crate::graph::{Graph, Node, NodeId, ValueId};
use crate::ops::Op;
use crate::tensor::{DType, Fact};

/// An 8-bit type, and what its elements stand for.
type Coding = (DType, Quantization);

/// Returns the quantisation of each 8-bit input and output, by name. With `drop_outer`, those that
/// are only quantised or dequantised at the model's edge become 8-bit first.
pub(super) fn convert(
    graph: &mut Graph,
    drop_outer: bool,
) -> Result<HashMap<String, Quantization>, ExportError> {
    let (mut found, mut dropped, mut retyped) = (HashMap::new(), Vec::new(), HashMap::new());
    let inputs = graph.inputs().iter().map(|&input| (input, first_readers(graph, input), true));
    let outputs = graph.outputs().iter().map(|&output| (output, last_writer(graph, output), false));
    for (value, nodes, is_input) in inputs.chain(outputs) {
        let codings: Option<Vec<_>> = nodes.iter().map(|&node| coding(graph, node)).collect();
        let Some([first, others @ ..]) = codings.as_deref() else { continue };
        let is_8_bit = graph[value].fact().dtype().is_8_bit();
        if others.iter().any(|other| other != first) || !(is_8_bit || drop_outer) {
            continue;
        }
        found.insert(graph[value].name().to_owned(), first.1);
        if !is_8_bit {
            dropped.extend(nodes);
            retyped.extend(is_input.then_some((value, first.0)));
        }
    }
    let has_8_bit_port =
        graph.inputs().iter().chain(graph.outputs()).any(|end| graph[end].fact().dtype().is_8_bit());
    if !dropped.is_empty() {
        *graph = graph.with_other_inputs(&dropped, |copy, input| {
            let (name, fact) = (graph[input].name(), graph[input].fact());
            let dtype = retyped.get(&input).copied().unwrap_or(fact.dtype());
            copy.add_input(name, Fact::of(dtype, fact.shape.clone()))
        })?;
    } else if drop_outer && !has_8_bit_port {
        return Err(ExportError::NotQuantized);
    }
    Ok(found)
}

/// Whether the node does the same to elements of any type.
fn only_rearranges(node: &Node) -> bool {
    node.op().is_reshape() || matches!(node.op(), Op::Transpose { .. })
}

/// The nodes that compute with `input`; none if it also leaves the graph.
fn first_readers(graph: &Graph, input: ValueId) -> Vec<NodeId> {
    let (mut open, mut found) = (vec![input], Vec::new());
    while let Some(value) = open.pop() {
        if graph.is_pinned(value) || graph[value].readers().any(|node| graph[node].input(0) != Some(value)) {
            return Vec::new();
        }
        for node in graph[value].readers() {
            if only_rearranges(&graph[node]) { open.extend(graph[node].outputs()) } else { found.push(node) }
        }
    }
    found
}

/// The node that computes `output`; none if others read its result.
fn last_writer(graph: &Graph, output: ValueId) -> Vec<NodeId> {
    let mut value = Some(output).filter(|&output| graph[output].readers().len() == 0);
    while let Some(node) = value.and_then(|value| graph[value].producer()) {
        if !only_rearranges(&graph[node]) {
            return vec![node];
        }
        value = graph[node].input(0).filter(|&source| graph.sole_reader(source).is_some());
    }
    Vec::new()
}

/// Of a QuantizeLinear or DequantizeLinear between float32 and 8 bits, with one constant scale.
fn coding(graph: &Graph, node: NodeId) -> Option<Coding> {
    let node = &graph[node];
    let (real, quantized) = match node.op() {
        Op::QuantizeLinear(_) => (node.input(0)?, node.output(0)?),
        Op::DequantizeLinear(_) => (node.output(0)?, node.input(0)?),
        _ => return None,
    };
    let scalar = |value: ValueId| graph[value].constant()?.to_scalar();
    let (scale, zero_point) = (scalar(node.input(1)?)?, node.input(2).map_or(Some(0.0), scalar)?);
    let dtype = graph[quantized].fact().dtype();
    let quantization = Quantization { scale: scale as f32, zero_point: zero_point as i32 };
    (dtype.is_8_bit() && graph[real].fact().dtype() == DType::F32).then_some((dtype, quantization))
}
