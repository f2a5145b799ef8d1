//! The guard against a larger file: new constants must fit into the room that the old ones leave.

use std::collections::HashMap;

use prost::Message;

use crate::graph::{Graph, NodeId, Origin, Stored, ValueId};
use crate::rewrite::Skip;

/// About what a small node takes in a file, with the names that it reads and writes.
const NODE_BYTES: usize = 64;

/// Declines unless constants of `added` bytes take no more room than the nodes `removed` and the constants
/// that only they read. Those in `kept` are read again by the patch.
pub(super) fn forbid_growth(
    graph: &Graph,
    removed: &[NodeId],
    kept: &[ValueId],
    added: usize,
) -> Result<(), Skip> {
    let reads = || removed.iter().flat_map(|&node| graph[node].inputs());
    let constants =
        || reads().filter(|value| graph[value].origin == Origin::Constant && !kept.contains(value));
    let mut counts: HashMap<ValueId, usize> = HashMap::new();
    constants().for_each(|value| *counts.entry(value).or_default() += 1);
    let is_freed =
        |value: &ValueId| !graph[value].is_output() && graph[value].readers().len() == counts[value];
    let freed: usize =
        counts.keys().filter(|value| is_freed(value)).map(|&value| file_bytes(graph, value)).sum();
    let room = freed + removed.iter().map(|&node| node_bytes(graph, node)).sum::<usize>();
    let Some(excess) = added.checked_sub(room).filter(|&excess| excess > 0) else { return Ok(()) };
    let shared = constants().filter(|value| !is_freed(value)).max_by_key(|&value| file_bytes(graph, value));
    Err(match shared.filter(|&value| file_bytes(graph, value) >= excess) {
        Some(value) => Skip::shared(graph[value].name()),
        None => Skip::declined("the result would make the file larger"),
    })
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
