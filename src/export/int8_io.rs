//! The 8-bit tensors at the ends of a quantised model, and how they become its inputs and outputs.

use std::collections::HashMap;

use super::{ExportError, Quantization};
use crate::graph::{Graph, GraphError, Node, NodeId, Scaled, ValueId};
use crate::ops::Op;
use crate::tensor::{DType, Fact};

/// An 8-bit type, and what its elements stand for.
type Coding = (DType, Quantization);

/// An input or an output, and the QuantizeLinear or DequantizeLinear nodes that alone connect it to the rest.
struct Edge {
    port: ValueId,
    nodes: Vec<NodeId>,
    coding: Coding,
}

impl Edge {
    fn new(graph: &Graph, port: ValueId, nodes: Vec<NodeId>) -> Option<Self> {
        let first = coding(graph, *nodes.first()?)?;
        let all_agree = nodes.iter().all(|&node| coding(graph, node) == Some(first));
        all_agree.then_some(Self { port, nodes, coding: first })
    }
}

/// Returns the quantisation of each 8-bit input and output, by name. With `drop_outer`, a float input that is only
/// quantised becomes 8-bit first, and so does an output that is only dequantised. The ports named in `kept` are
/// left alone.
pub(super) fn convert(
    graph: &mut Graph,
    drop_outer: bool,
    kept: &[&str],
) -> Result<HashMap<String, Quantization>, ExportError> {
    let is_8_bit = |port: ValueId| graph[port].fact().dtype().is_8_bit();
    let inputs = graph.inputs().iter().filter_map(|&port| Edge::new(graph, port, first_readers(graph, port)));
    let outputs = graph.outputs().iter().filter_map(|&port| Edge::new(graph, port, last_writer(graph, port)));
    let mut edges = Vec::from_iter(inputs.chain(outputs).filter(|edge| drop_outer || is_8_bit(edge.port)));
    edges.retain(|edge| !kept.contains(&graph[edge.port].name()));
    let found = edges.iter().map(|edge| (graph[edge.port].name().to_owned(), edge.coding.1)).collect();

    // The float ports are left, which lose their nodes.
    edges.retain(|edge| !is_8_bit(edge.port));
    if !edges.is_empty() {
        *graph = without(graph, &edges)?;
    } else if drop_outer && !graph.inputs().iter().chain(graph.outputs()).copied().any(is_8_bit) {
        return Err(ExportError::NotQuantized);
    }
    Ok(found)
}

/// A copy of `graph` without the nodes of `edges`, whose ports are 8-bit instead.
fn without(graph: &Graph, edges: &[Edge]) -> Result<Graph, GraphError> {
    let nodes = Vec::from_iter(edges.iter().flat_map(|edge| &edge.nodes).copied());
    graph.with_other_inputs(&nodes, |copy, input| {
        let name = graph[input].name();
        let fact = graph[input].fact();
        let dtype = edges.iter().find(|edge| edge.port == input).map_or(fact.dtype(), |edge| edge.coding.0);
        copy.add_input(name, Fact::of(dtype, fact.shape.clone()))
    })
}

/// Whether the node does the same to elements of any type.
fn only_rearranges(node: &Node) -> bool {
    node.op().is_reshape() || matches!(node.op(), Op::Transpose { .. })
}

/// The nodes that compute with `input`, after any that only rearrange it. There are none if it also leaves the graph,
/// or is read on another port than the first.
fn first_readers(graph: &Graph, input: ValueId) -> Vec<NodeId> {
    let mut open = vec![input];
    let mut found = Vec::new();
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

/// The node that computes `output`, before any that only rearrange it; none if others read its result.
fn last_writer(graph: &Graph, output: ValueId) -> Vec<NodeId> {
    if graph[output].readers().len() > 0 {
        return Vec::new();
    }
    let mut value = output;
    while let Some(node) = graph[value].producer() {
        if !only_rearranges(&graph[node]) {
            return vec![node];
        }
        match graph[node].input(0) {
            Some(source) if graph.sole_reader(source).is_some() => value = source,
            _ => break,
        }
    }
    Vec::new()
}

/// Of a QuantizeLinear or DequantizeLinear between float32 and 8 bits, with one constant scale.
fn coding(graph: &Graph, node: NodeId) -> Option<Coding> {
    let found = Scaled::of(graph, node)?.per_tensor(graph)?;
    Some((found.dtype(), Quantization { scale: found.scale, zero_point: found.zero_point }))
}
