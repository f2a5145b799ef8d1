//! The guard against copying a weight that several layers share.

use std::collections::HashSet;

use super::Skip;
use crate::graph::{Graph, Patch, ValueId};
use crate::tensor::Tensor;

/// A constant with no more elements than this takes about as much room as the node that a rewrite saves.
const MOST_ELEMENTS_COPIED: usize = 16;

/// Declines a patch that puts a new weight in the place of one that other nodes go on reading.
pub(super) fn forbid_copies(graph: &Graph, patch: &Patch) -> Result<(), Skip> {
    let is_weight = |tensor: &&Tensor| tensor.shape().len() > 1 && tensor.len() > MOST_ELEMENTS_COPIED;
    let form = |tensor: &Tensor| (tensor.dtype(), tensor.len());
    let added: HashSet<_> = patch.constants().filter(is_weight).map(form).collect();
    if added.is_empty() {
        return Ok(());
    }
    let (consumed, kept): (HashSet<_>, HashSet<_>) = (patch.consumed().collect(), patch.reads().collect());
    let is_copied = |value: &ValueId| {
        let weight = graph[value].constant().filter(is_weight);
        weight.is_some_and(|weight| added.contains(&form(weight)))
            && !kept.contains(value)
            && graph[value].readers().any(|reader| !consumed.contains(&reader))
    };
    let copied = patch.consumed().flat_map(|node| graph[node].inputs()).find(is_copied);
    match copied {
        Some(weight) => Err(Skip::shared(graph[weight].name())),
        None => Ok(()),
    }
}
