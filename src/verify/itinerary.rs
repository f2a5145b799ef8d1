//! Cuts one model into the stretches that take it from checkpoint to checkpoint.

use std::collections::HashSet;

use super::runnable::{is_runnable, stored_weight};
use crate::graph::{Graph, NodeId, ValueId};
use crate::ops::Op;

/// A stretch ends once its weights pass this size, since the interpreter holds a packed copy of them all.
const MOST_WEIGHT_BYTES: usize = 128 << 20;

/// Nodes that run as a graph of their own.
pub(super) struct Stretch {
    /// In running order.
    pub nodes: Vec<NodeId>,
    /// What they read and do not compute.
    pub imports: Vec<ValueId>,
}

/// One model's way through all checkpoints.
pub(super) struct Itinerary {
    /// For each checkpoint, the stretches that lead to it. Mostly there is one.
    pub stretches: Vec<Vec<Stretch>>,
    /// For each value, how many stretches import it and how many checkpoints compare it.
    pub uses: Vec<u32>,
}

impl Itinerary {
    /// `checkpoints` has this model's tensors of each checkpoint.
    pub fn new(graph: &Graph, checkpoints: impl Iterator<Item = Vec<ValueId>>) -> Self {
        let mut itinerary = Self { stretches: Vec::new(), uses: vec![0; graph.value_bound()] };
        let mut has_run = HashSet::new();
        for compared in checkpoints {
            let nodes = nodes_for(graph, &compared, &mut has_run);
            let stretches = cut(graph, nodes);
            let imports = stretches.iter().flat_map(|stretch| &stretch.imports);
            for value in imports.chain(&compared) {
                itinerary.uses[value.index()] += 1;
            }
            itinerary.stretches.push(stretches);
        }
        itinerary
    }
}

/// The nodes that `compared` needs and that have not run yet, in running order. They then count as run.
fn nodes_for(graph: &Graph, compared: &[ValueId], has_run: &mut HashSet<NodeId>) -> Vec<NodeId> {
    let mut nodes: Vec<_> = compared.iter().filter_map(|&value| dequantizer(graph, value)).collect();
    let mut pending = compared.to_vec();
    while let Some(value) = pending.pop() {
        let Some(node) = producer_to_run(graph, value) else { continue };
        if dequantizer(graph, value).is_some() {
            pending.extend(graph[node].reads());
        } else if has_run.insert(node) {
            nodes.push(node);
            pending.extend(graph[node].reads());
        }
    }
    nodes.sort_unstable_by_key(|&node| graph.position(node));
    nodes
}

/// The node that has to run for `value`. There is none for an input, or where the elements are known.
fn producer_to_run(graph: &Graph, value: ValueId) -> Option<NodeId> {
    if graph[value].constant().is_some() { None } else { graph[value].producer() }
}

/// The DequantizeLinear that computes `value`, if one does. It runs again in every stretch that reads `value`, so
/// that the interpreter finds the same 8-bit arithmetic there as in the whole model.
fn dequantizer(graph: &Graph, value: ValueId) -> Option<NodeId> {
    let node = producer_to_run(graph, value)?;
    let dequantizes = matches!(graph[node].op, Op::DequantizeLinear(_)) && is_runnable(graph, node);
    dequantizes.then_some(node)
}

/// Gives each node that cannot be run a stretch of its own, and keeps the weights of the others within bounds.
fn cut(graph: &Graph, nodes: Vec<NodeId>) -> Vec<Stretch> {
    let mut stretches = Vec::new();
    let mut start = 0;
    let mut weights = HashSet::new();
    let mut weight_bytes = 0;
    for (place, &node) in nodes.iter().enumerate() {
        for weight in graph[node].reads().filter_map(|value| stored_weight(graph, value)) {
            // Bands read one weight many times, each through a DequantizeLinear of its own.
            if weights.insert(weight.bytes().as_ptr()) {
                weight_bytes += weight.bytes().len();
            }
        }
        let ends_here = nodes.get(place + 1).is_none_or(|&next| {
            // An 8-bit layer must keep its QuantizeLinear.
            let is_full =
                weight_bytes > MOST_WEIGHT_BYTES && !matches!(graph[next].op, Op::QuantizeLinear(_));
            is_full || !is_runnable(graph, node) || !is_runnable(graph, next)
        });
        if ends_here {
            stretches.push(Stretch::new(graph, &nodes[start..=place]));
            start = place + 1;
            weights.clear();
            weight_bytes = 0;
        }
    }
    stretches
}

impl Stretch {
    /// The `own` nodes, with the dequantizers that they read.
    fn new(graph: &Graph, own: &[NodeId]) -> Self {
        let mut nodes = own.to_vec();
        let mut imports = Vec::new();
        let mut seen: HashSet<_> = own.iter().flat_map(|&node| graph[node].outputs()).collect();
        let mut pending: Vec<_> = own.iter().flat_map(|&node| graph[node].reads()).collect();
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            match dequantizer(graph, value) {
                Some(node) => {
                    nodes.push(node);
                    pending.extend(graph[node].reads());
                }
                None => imports.push(value),
            }
        }
        nodes.sort_unstable_by_key(|&node| graph.position(node));
        nodes.dedup();
        Self { nodes, imports }
    }
}
