//! From a graph to ONNX messages.

use std::collections::{HashMap, HashSet};

use super::operators::lacks_roi;
use super::types::{declared_fact, input_fact, value_info, with_shape};
use super::{scope, subgraphs, tensor_to_proto, write_op};
use crate::graph::{Graph, NodeId, Origin, Stored, ValueId};
use crate::ops::Op;
use crate::schema::{GraphProto, NodeProto, ValueInfoProto};
use crate::tensor::{DType, Tensor};

/// `read`, the graph as it was read but for its nodes and initializers, filled from `graph`.
/// Before IR 4, every initializer must be listed as an input: `lists_constants`.
pub(crate) fn export_graph(
    graph: &Graph,
    read: &GraphProto,
    lists_constants: bool,
    is_changed: bool,
) -> GraphProto {
    let mut proto =
        GraphProto { node: graph.nodes().map(|node| node_to_proto(graph, node)).collect(), ..read.clone() };
    let constants = add_initializers(graph, &mut proto);
    let is_listed = |value: ValueId| match graph[value].origin {
        Origin::Constant => lists_constants,
        ref origin => matches!(origin, Origin::Input | Origin::Default(_)),
    };
    let mut is_reshaped = false;
    proto.input.clear();
    for (index, info) in read.input.iter().enumerate() {
        if let Some(value) = graph.find_value(info.name()).filter(|&value| is_listed(value)) {
            let fact = graph[value].fact();
            let differs = graph[value].origin == Origin::Input && input_fact(info, index) != *fact;
            proto.input.push(if differs { with_shape(info.clone(), fact) } else { info.clone() });
            is_reshaped |= differs;
        }
    }
    // A graph with further inputs may give other shapes too.
    let known: HashSet<_> = read.input.iter().map(|info| info.name()).collect();
    is_reshaped |=
        !known.is_empty() && graph.inputs().iter().any(|input| !known.contains(graph[input].name()));
    let unlisted =
        graph.inputs().iter().copied().chain(constants.into_iter().filter(|&value| is_listed(value)));
    declare_missing(graph, &mut proto.input, unlisted);

    let declared: HashMap<_, _> = read.output.iter().map(|info| (info.name(), info)).collect();
    let output = |value: &ValueId| match declared.get(graph[value].name()) {
        Some(&info) if is_reshaped => with_shape(info.clone(), graph[value].fact()),
        Some(&info) => info.clone(),
        None => value_info(graph[value].name(), graph[value].fact()),
    };
    proto.output = graph.outputs().iter().map(output).collect();
    if is_changed {
        update_annotations(graph, &mut proto.value_info, is_reshaped);
        super::annotations::drop_stale(graph, &mut proto.quantization_annotation);
    }
    if is_reshaped {
        subgraphs::open_declared_sizes(&mut proto);
    }
    if is_changed && lists_constants {
        subgraphs::initializers_to_nodes(&mut proto);
    }
    proto
}

/// Adds the initializers that the file had or that a node reads, and returns them.
fn add_initializers(graph: &Graph, proto: &mut GraphProto) -> Vec<ValueId> {
    let read: HashSet<_> = proto.node.iter().flat_map(scope::reads).collect();
    let mut added = Vec::new();
    for id in graph.values().filter(|&id| matches!(graph[id].origin, Origin::Constant | Origin::Default(_))) {
        let value = &graph[id];
        match (value.stored.as_deref(), value.constant()) {
            (Some(Stored::Dense(stored)), _) => proto.initializer.push(*stored.clone()),
            (Some(Stored::Sparse(stored)), _) => proto.sparse_initializer.push(*stored.clone()),
            (None, Some(tensor)) if value.is_output() || read.contains(value.name()) => {
                proto.initializer.push(tensor_to_proto(Some(value.name()), tensor));
            }
            (None, _) => continue,
        }
        added.push(id);
    }
    added
}

fn declare_missing(graph: &Graph, infos: &mut Vec<ValueInfoProto>, values: impl Iterator<Item = ValueId>) {
    let present: HashSet<_> = infos.iter().map(|info| info.name().to_owned()).collect();
    let missing = values.map(|value| &graph[value]).filter(|value| !present.contains(value.name()));
    infos.extend(missing.map(|value| value_info(value.name(), value.fact())));
}

/// Drops what is no longer so, and declares the results of opaque nodes, which no reader could infer.
fn update_annotations(graph: &Graph, infos: &mut Vec<ValueInfoProto>, is_reshaped: bool) {
    infos.retain_mut(|info| {
        let Some(value) = graph.find_value(info.name()) else { return false };
        if is_reshaped {
            *info = with_shape(std::mem::take(info), graph[value].fact());
        }
        super::declared::is_current(&declared_fact(info), graph[value].fact())
    });
    let opaque = graph.nodes().map(|node| &graph[node]).filter(|node| matches!(node.op, Op::Opaque(_)));
    let is_declarable =
        |value: &ValueId| !graph[value].is_output() && graph[value].fact().dtype != DType::Unknown;
    declare_missing(graph, infos, opaque.flat_map(|node| node.outputs()).filter(is_declarable));
}

/// A node as it is written: as it was read, if it was, but with today's names.
pub(crate) fn node_to_proto(graph: &Graph, id: NodeId) -> NodeProto {
    let node = &graph[id];
    let opset = graph.opset();
    let mut proto = node.source.as_deref().cloned().unwrap_or_else(|| {
        let constant = |port| -> Option<&Tensor> { graph[node.input(port)?].constant() };
        write_op(&node.op, opset, node.outputs.len(), constant, |port| node.input(port).is_some())
    });
    if proto.name() != node.name {
        proto.name = Some(node.name.clone());
    }
    let mut inputs = node.inputs.clone();
    for &(port, ..) in node.op.held_inputs(opset) {
        inputs.truncate(port);
    }
    if lacks_roi(&node.op, opset) {
        inputs.retain(Option::is_some);
    }
    let (input_count, output_count) =
        node.source.as_ref().map_or((0, 0), |read| (read.input.len(), read.output.len()));
    proto.input = port_names(graph, &inputs, input_count);
    proto.output = port_names(graph, &node.outputs, output_count);

    if proto.subgraphs().next().is_none() {
        proto.attribute.extend(subgraphs::to_attributes(graph, node));
        return proto;
    }
    let names =
        scope::captured(&proto).into_iter().zip(node.captures.iter().map(|value| graph[value].name()));
    let renames: HashMap<_, _> =
        names.filter(|(old, new)| old != new).map(|(a, b)| (a.into(), b.into())).collect();
    if !renames.is_empty() {
        scope::rename_captured(&mut proto, &renames);
    }
    proto
}

/// At least `count` names, and no more empty ones at the end than that takes.
fn port_names(graph: &Graph, ports: &[Option<ValueId>], count: usize) -> Vec<String> {
    let used = ports.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let name = |port: usize| match ports.get(port) {
        Some(&Some(value)) => graph[value].name().to_owned(),
        _ => String::new(),
    };
    (0..used.max(count)).map(name).collect()
}
