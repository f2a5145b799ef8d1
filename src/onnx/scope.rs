//! Names across the borders of subgraphs.

use std::collections::{HashMap, HashSet};

use crate::schema::{GraphProto, NodeProto};

/// The names that `graph` itself defines.
pub(super) fn defined(graph: &GraphProto) -> impl Iterator<Item = &str> {
    let sparse = graph.sparse_initializer.iter().filter_map(|sparse| sparse.values.as_ref());
    let inputs = graph.input.iter().map(|input| input.name());
    let constants = graph.initializer.iter().chain(sparse).map(|tensor| tensor.name());
    let results = graph.node.iter().flat_map(|node| &node.output).map(String::as_str);
    inputs.chain(constants).chain(results)
}

/// The names from enclosing graphs that the subgraphs of `node` read, in the order of their first use.
pub(super) fn captured(node: &NodeProto) -> Vec<&str> {
    let mut captures = Vec::new();
    let mut seen = HashSet::new();
    for graph in node.subgraphs() {
        let own: HashSet<_> = defined(graph).collect();
        let outputs = graph.output.iter().map(|output| output.name());
        let names = graph.node.iter().flat_map(reads).chain(outputs);
        captures.extend(names.filter(|name| !own.contains(name) && seen.insert(*name)));
    }
    captures
}

/// Whether two nodes have the same attributes, whatever the tensors that their subgraphs capture are called.
pub(crate) fn has_same_attributes(a: &NodeProto, b: &NodeProto) -> bool {
    let anonymous = |node: &NodeProto| {
        // Captures are renamed to their numbers. A NUL byte in front keeps these apart from any real name.
        let renames = captured(node).into_iter().enumerate().map(|(k, name)| (name.into(), format!("\0{k}")));
        let mut copy = node.clone();
        rename_captured(&mut copy, &renames.collect());
        copy.attribute
    };
    anonymous(a) == anonymous(b)
}

/// The names that `node` reads, directly or in its subgraphs.
pub(super) fn reads(node: &NodeProto) -> impl Iterator<Item = &str> {
    node.input.iter().map(String::as_str).filter(|name| !name.is_empty()).chain(captured(node))
}

/// Calls `visit` with every name of a tensor or node in `graph`, at any depth.
pub(super) fn for_each_name(graph: &GraphProto, visit: &mut impl FnMut(&str)) {
    for name in defined(graph).chain(graph.node.iter().map(|node| node.name())) {
        visit(name);
    }
    for subgraph in graph.node.iter().flat_map(NodeProto::subgraphs) {
        for_each_name(subgraph, visit);
    }
}

/// Calls `visit` with the name of every tensor that the subgraphs of `graph` define, at any depth.
pub(super) fn for_each_nested_name(graph: &GraphProto, visit: &mut impl FnMut(&str)) {
    for subgraph in graph.node.iter().flat_map(NodeProto::subgraphs) {
        for name in defined(subgraph) {
            visit(name);
        }
        for_each_nested_name(subgraph, visit);
    }
}

/// How deep subgraphs nest in `graph`. prost's own limit bounds the recursion.
pub(super) fn nesting(graph: &GraphProto) -> usize {
    graph.node.iter().flat_map(NodeProto::subgraphs).map(|subgraph| 1 + nesting(subgraph)).max().unwrap_or(0)
}

/// Has the subgraphs of `node` read other names in place of those that they capture.
pub(super) fn rename_captured(node: &mut NodeProto, renames: &HashMap<String, String>) {
    for graph in node.subgraphs_mut() {
        let mut renames = renames.clone();
        for name in defined(graph) {
            renames.remove(name);
        }
        for node in &mut graph.node {
            rename_captured(node, &renames);
        }
        let outputs = graph.output.iter_mut().filter_map(|output| output.name.as_mut());
        for name in graph.node.iter_mut().flat_map(|node| &mut node.input).chain(outputs) {
            if let Some(new) = renames.get(name) {
                name.clone_from(new);
            }
        }
    }
}

/// Renames tensors wherever `graph` or a subgraph of it defines, declares or reads them.
pub(super) fn rename_everywhere(graph: &mut GraphProto, renames: &HashMap<String, String>) {
    let infos = graph.input.iter_mut().chain(&mut graph.output).chain(&mut graph.value_info);
    let sparse = graph.sparse_initializer.iter_mut().filter_map(|sparse| sparse.values.as_mut());
    let stored = graph.initializer.iter_mut().chain(sparse).filter_map(|tensor| tensor.name.as_mut());
    let ports = graph.node.iter_mut().flat_map(|node| node.input.iter_mut().chain(&mut node.output));
    for name in infos.filter_map(|info| info.name.as_mut()).chain(stored).chain(ports) {
        if let Some(new) = renames.get(name) {
            name.clone_from(new);
        }
    }
    for subgraph in graph.node.iter_mut().flat_map(NodeProto::subgraphs_mut) {
        rename_everywhere(subgraph, renames);
    }
}
