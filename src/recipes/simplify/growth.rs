//! The guard against a larger file: new constants must fit into the room that the old ones leave.

use std::collections::BTreeMap;

use prost::Message;

use crate::graph::{Graph, NodeId, Origin, Stored, ValueId};
use crate::rewrite::Skip;
use crate::tensor::Tensor;

pub(super) const TOO_LARGE: &str = "the result would make the file larger";

/// About what a small node takes in a file, with the names that it reads and writes.
const NODE_BYTES: usize = 64;

/// Declines unless constants of `added` bytes fit into the [`room`] that `removed` leave.
pub(super) fn forbid_growth(
    graph: &Graph,
    removed: &[NodeId],
    kept: &[ValueId],
    added: usize,
) -> Result<(), Skip> {
    let Some(excess) = added.checked_sub(room(graph, removed, kept)).filter(|&excess| excess > 0) else {
        return Ok(());
    };
    let shared = constants(graph, removed, kept).filter(|&(_, is_freed)| !is_freed).map(|(value, _)| value);
    let largest = shared.max_by_key(|&value| file_bytes(graph, value));
    Err(match largest.filter(|&value| file_bytes(graph, value) >= excess) {
        Some(value) => Skip::shared(graph[value].name()),
        None => Skip::declined(TOO_LARGE),
    })
}

/// The bytes of the nodes `removed`, and of the constants that only they read. Those in `kept` are read again.
pub(super) fn room(graph: &Graph, removed: &[NodeId], kept: &[ValueId]) -> usize {
    let freed = constants(graph, removed, kept).filter(|&(_, is_freed)| is_freed);
    let nodes = removed.iter().map(|&node| node_bytes(graph, node));
    freed.map(|(value, _)| file_bytes(graph, value)).chain(nodes).sum()
}

/// What the elements of a new constant take in the file.
pub(super) fn stored_bytes(tensor: &Tensor) -> usize {
    tensor.bytes().len() + tensor.strings().into_iter().flatten().map(String::len).sum::<usize>()
}

/// Each initializer that `nodes` read, but for those `kept`, and whether nothing else reads it.
fn constants(graph: &Graph, nodes: &[NodeId], kept: &[ValueId]) -> impl Iterator<Item = (ValueId, bool)> {
    let mut reads: BTreeMap<ValueId, usize> = BTreeMap::new();
    let all = nodes.iter().flat_map(|&node| graph[node].inputs());
    for value in all.filter(|value| graph[value].origin == Origin::Constant && !kept.contains(value)) {
        *reads.entry(value).or_default() += 1;
    }
    reads
        .into_iter()
        .map(|(value, count)| (value, !graph[value].is_output() && graph[value].readers().len() == count))
}

/// What goes from the file with a node. The name of its result may stay.
fn node_bytes(graph: &Graph, node: NodeId) -> usize {
    let read = graph[node].source.as_deref().map_or(0, Message::encoded_len);
    let names: usize = graph[node].outputs().map(|value| graph[value].name().len()).sum();
    read.saturating_sub(names).max(NODE_BYTES)
}

/// What the elements of a constant take in the file, where sparse tensors and small integers are shorter.
fn file_bytes(graph: &Graph, value: ValueId) -> usize {
    let dense = graph[value].fact().bytes().unwrap_or(0);
    match graph[value].stored.as_deref() {
        Some(Stored::Dense(stored)) => dense.min(stored.encoded_len()),
        Some(Stored::Sparse(stored)) => dense.min(stored.encoded_len()),
        None => dense,
    }
}
