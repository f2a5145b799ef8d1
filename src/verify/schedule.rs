//! Cuts a graph into the pieces that run before each comparison.

use std::collections::HashSet;

use super::steps::{obstacle, stored};
use crate::graph::{Graph, NodeId, ValueId};
use crate::ops::Op;

/// A piece ends once its weights pass this size, since the interpreter holds a packed copy of them all.
const MOST_WEIGHT_BYTES: usize = 128 << 20;

/// Nodes that run as a graph of their own.
pub(super) struct Piece {
    /// In running order.
    pub nodes: Vec<NodeId>,
    /// What they read and do not compute.
    pub imports: Vec<ValueId>,
}

pub(super) struct Schedule {
    /// The pieces of each step.
    pub steps: Vec<Vec<Piece>>,
    /// For each value, how many pieces import it and how many steps want it.
    pub uses: Vec<u32>,
}

impl Schedule {
    /// Each step runs what the tensors that it wants need, and no earlier step has run.
    pub fn new(graph: &Graph, wanted: impl Iterator<Item = Vec<ValueId>>) -> Self {
        let mut schedule = Self { steps: Vec::new(), uses: vec![0; graph.value_bound()] };
        let mut is_scheduled = vec![false; graph.node_bound()];
        for wanted in wanted {
            let mut nodes: Vec<_> = wanted.iter().filter_map(|&value| view(graph, value)).collect();
            let mut pending = wanted.clone();
            while let Some(value) = pending.pop() {
                let Some(node) = computing(graph, value) else { continue };
                if view(graph, value).is_none() {
                    if std::mem::replace(&mut is_scheduled[node.index()], true) {
                        continue;
                    }
                    nodes.push(node);
                }
                pending.extend(graph[node].reads());
            }
            nodes.sort_unstable_by_key(|&node| graph.position(node));
            let pieces: Vec<_> = cut(graph, &nodes).map(|nodes| Piece::new(graph, nodes)).collect();
            let imports = pieces.iter().flat_map(|piece| &piece.imports);
            imports.chain(&wanted).for_each(|value| schedule.uses[value.index()] += 1);
            schedule.steps.push(pieces);
        }
        schedule
    }
}

/// The node that has to run for `value`.
fn computing(graph: &Graph, value: ValueId) -> Option<NodeId> {
    graph[value].producer().filter(|_| graph[value].constant().is_none())
}

/// A DequantizeLinear joins every piece that reads it, so that 8-bit arithmetic is recognised as in the whole.
fn view(graph: &Graph, value: ValueId) -> Option<NodeId> {
    computing(graph, value)
        .filter(|&node| matches!(graph[node].op, Op::DequantizeLinear(_)) && obstacle(graph, node).is_none())
}

/// Keeps nodes that cannot run apart from those that can, and weights within bounds.
fn cut<'a>(graph: &'a Graph, nodes: &'a [NodeId]) -> impl Iterator<Item = &'a [NodeId]> {
    let (mut seen, mut bytes) = (HashSet::new(), 0);
    let is_apart = |node: NodeId| obstacle(graph, node).is_some();
    nodes.chunk_by(move |&node, &next| {
        let sources = graph[node]
            .reads()
            .filter_map(|value| view(graph, value).map_or(Some(value), |view| graph[view].input(0)));
        let weights = sources.filter_map(|value| stored(graph, value).filter(|_| seen.insert(value)));
        bytes += weights.map(|weight| weight.bytes().len()).sum::<usize>();
        let is_full = bytes > MOST_WEIGHT_BYTES && !matches!(graph[next].op, Op::QuantizeLinear(_));
        let ends = is_full || is_apart(node) || is_apart(next);
        if ends {
            (seen, bytes) = (HashSet::new(), 0);
        }
        !ends
    })
}

impl Piece {
    fn new(graph: &Graph, own: &[NodeId]) -> Self {
        let mut known: HashSet<_> = own.iter().flat_map(|&node| graph[node].outputs()).collect();
        let (mut nodes, mut imports) = (own.to_vec(), Vec::new());
        let mut pending: Vec<_> = own.iter().flat_map(|&node| graph[node].reads()).collect();
        while let Some(value) = pending.pop() {
            match view(graph, value) {
                _ if !known.insert(value) => {}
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
