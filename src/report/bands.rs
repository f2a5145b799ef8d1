//! The regions and bands of a tiled model, recovered from the names `<original tensor>/band<K>`.

use std::collections::{HashMap, HashSet};

use petgraph::unionfind::UnionFind;

use super::rewrite::groups;
use crate::graph::{Graph, NodeId};
use crate::ops::Op;

/// Layers that run band by band without being joined in between.
pub(super) struct Region<'a> {
    /// The tensors of the original that it computes, in the order in which they are first reached.
    pub layers: Vec<&'a str>,
    pub bands: usize,
    pub nodes: Vec<NodeId>,
}

/// The original tensor of which `node` computes a band, and the band's number.
pub(super) fn band_of(graph: &Graph, node: NodeId) -> Option<(&str, usize)> {
    let (tensor, number) = graph[graph[node].outputs().next()?].name().rsplit_once("/band")?;
    Some((tensor, number.split('_').next()?.parse().ok()?))
}

/// As [`band_of`], but not for the nodes that only cut and join.
pub(super) fn computed_band(graph: &Graph, node: NodeId) -> Option<(&str, usize)> {
    band_of(graph, node).filter(|_| !matches!(graph[node].op(), Op::Slice | Op::Concat { .. }))
}

/// The regions among `steps`, in running order.
pub(super) fn regions<'a>(graph: &'a Graph, steps: &[NodeId]) -> Vec<Region<'a>> {
    let banded: Vec<_> = steps.iter().copied().filter(|&node| band_of(graph, node).is_some()).collect();
    let (mut sets, mut first_of_layer) = (UnionFind::new(graph.node_bound()), HashMap::new());
    let is_banded: HashSet<_> = banded.iter().collect();
    for &node in &banded {
        let sibling =
            computed_band(graph, node).map(|(layer, _)| *first_of_layer.entry(layer).or_insert(node));
        for other in graph.predecessors(node).filter(|other| is_banded.contains(other)).chain(sibling) {
            sets.union(node.index(), other.index());
        }
    }
    let region = |nodes: Vec<NodeId>| {
        let (mut seen, computed) =
            (HashSet::new(), nodes.iter().filter_map(|&node| computed_band(graph, node)));
        let bands = computed.clone().map(|(_, band)| band).collect::<HashSet<_>>().len();
        let layers = computed.map(|(layer, _)| layer).filter(|&layer| seen.insert(layer)).collect();
        Region { layers, bands, nodes }
    };
    let connected = groups(banded.iter().copied(), |node| sets.find(node.index()));
    let mut regions: Vec<_> = connected.into_iter().map(region).filter(|region| region.bands > 0).collect();
    regions.sort_by_key(|region| graph.position(region.nodes[0]));
    regions
}

/// The name of the layer that a node or tensor is a band of; its own name if it is none.
pub(super) fn layer_of(name: &str) -> &str {
    name.rsplit_once("/band").map_or(name, |(layer, _)| layer)
}
