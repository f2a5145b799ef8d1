//! The regions and bands of a tiled model, recovered from the names `<original tensor>/band<K>`.

use super::groups::groups_in_order;
use crate::graph::{Graph, NodeId};
use crate::ops::Op;
use crate::words::counted;

/// Layers that take turns, band by band.
pub(super) struct Region<'a> {
    /// The tensors of the original that it computes, in the order in which they are first reached.
    pub layers: Vec<&'a str>,
    /// The most that any of them has.
    pub bands: usize,
    /// The first and the last step that computes a band.
    pub first: usize,
    pub last: usize,
}

/// The original's name and the band's number in the name of a node or tensor.
fn parts(name: &str) -> Option<(&str, usize)> {
    let (layer, number) = name.rsplit_once("/band")?;
    Some((layer, number.split('_').next()?.parse().ok()?))
}

/// The name of the layer that a node or tensor is a band of; its own name if it is none.
pub(super) fn layer_of(name: &str) -> &str {
    parts(name).map_or(name, |(layer, _)| layer)
}

/// The original tensor of which `node` computes a band, and the band's number.
pub(super) fn band_of(graph: &Graph, node: NodeId) -> Option<(&str, usize)> {
    parts(graph[graph[node].outputs().next()?].name())
}

/// As [`band_of`], but not for the nodes that only cut, join or dequantise another layer's result.
pub(super) fn computed_band(graph: &Graph, node: NodeId) -> Option<(&str, usize)> {
    let only_moves = matches!(graph[node].op(), Op::Slice | Op::Concat { .. } | Op::DequantizeLinear(_));
    band_of(graph, node).filter(|_| !only_moves)
}

/// The regions among `steps`, in running order. Layers whose steps interleave are in one region.
pub(super) fn regions<'a>(graph: &'a Graph, steps: &[NodeId]) -> Vec<Region<'a>> {
    let computed =
        steps.iter().enumerate().filter_map(|(step, &node)| Some((step, computed_band(graph, node)?)));
    let mut regions = Vec::<Region>::new();
    for own in groups_in_order(computed, |(_, (layer, _))| layer) {
        let ((first, (layer, _)), (last, _)) = (own[0], own[own.len() - 1]);
        let bands = own.chunk_by(|a, b| a.1 == b.1).count();
        match regions.last_mut().filter(|region| region.last > first) {
            Some(region) => {
                region.layers.push(layer);
                (region.bands, region.last) = (region.bands.max(bands), region.last.max(last));
            }
            None => regions.push(Region { layers: vec![layer], bands, first, last }),
        }
    }
    regions
}

/// `23 layers in 6 regions, with up to 33 bands`, if `graph` has bands.
pub(super) fn summary(graph: &Graph) -> Option<String> {
    let regions = regions(graph, &Vec::from_iter(graph.nodes()));
    let bands = regions.iter().map(|region| region.bands).max()?;
    let layers = regions.iter().map(|region| region.layers.len()).sum();
    let [layers, regions, bands] = [(layers, "layer"), (regions.len(), "region"), (bands, "band")]
        .map(|(count, noun)| counted(count, noun));
    Some(format!("{layers} in {regions}, with up to {bands}"))
}
