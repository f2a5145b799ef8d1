//! `Conv(x, w) = Concat(Conv(Slice(x), w), ...)`, for one convolution.
//!
//! Along the batch or a spatial axis, each slice reads its receptive field and keeps the padding at the borders.
//! Along the channels, it reads its share of the filters. A QuantizeLinear after the convolution is part of
//! each slice, and slicing happens before a DequantizeLinear, so 8-bit groups stay whole.

use std::ops::Range;

use crate::bands::{Access, BandWriter, Span};
use crate::graph::{Build, NodeId, PatchBuilder, QdqGroup};
use crate::ops::{Cuts, Op};
use crate::rewrite::Skip;

/// Fills `patch` with `slices` convolutions in place of `node`, each for a slice of its output along `axis`.
/// An output with fewer rows gets one slice per row. The weights are shared.
///
/// ```
/// use aidge_rs::{Build, DType, Fact, Graph, PatchBuilder, ops::Conv, recipes::tile_conv};
///
/// let mut graph = Graph::new(17);
/// let x = graph.add_input("x", Fact::new(DType::F32, [1, 3, 32, 32]))?;
/// let w = graph.constant(ndarray::Array4::<f32>::ones((8, 3, 3, 3)));
/// let y = graph.add(Conv::default(), &[x, w])?;
/// graph.add_output("y", y)?;
///
/// let mut patch = PatchBuilder::new(&graph, "halve");
/// tile_conv(&mut patch, graph[y].producer().unwrap(), 2, 2).unwrap();
/// graph.apply(patch.finish()?)?;
/// let ops: Vec<_> = graph.nodes().map(|node| graph[node].op().name()).collect();
/// assert_eq!(ops, ["Slice", "Conv", "Slice", "Conv", "Concat"]);
/// # Ok::<(), aidge_rs::GraphError>(())
/// ```
///
/// # Errors
/// If `node` is no convolution, or cannot be cut along `axis`.
pub fn tile_conv(patch: &mut PatchBuilder, node: NodeId, axis: usize, slices: usize) -> Result<(), Skip> {
    let graph = patch.graph();
    let (Op::Conv(conv) | Op::ConvInteger(conv)) = graph[node].op.unquantized() else {
        return Err(Skip::NoMatch);
    };
    Skip::unless(slices > 1, "one slice is the whole")?;
    let nodes = QdqGroup::of(graph, node).map_or(vec![node], |group| group.nodes);
    let result = graph[nodes[nodes.len() - 1]].output(0).ok_or(Skip::NoMatch)?;
    let access = Access::local(graph, &nodes, 0, axis)?;
    let ranges = match axis {
        1 => filter_ranges(access.cuts.size, conv.groups, slices),
        _ => ranges(access.cuts, slices),
    };
    Skip::unless(ranges.len() > 1, "its result has one row along the axis")?;

    let mut writer = BandWriter::new(patch);
    let mut pieces = Vec::new();
    for (index, rows) in ranges.into_iter().enumerate() {
        writer.name_band(result, index);
        pieces.push(writer.band(&nodes, 0, &[Span { access: &access, rows }], &[])?);
    }
    let joined = patch.concat(&pieces, axis)?;
    Ok(patch.replace(result, joined)?)
}

fn ranges(cuts: Cuts, slices: usize) -> Vec<Range<usize>> {
    let slices = slices.min(cuts.size);
    (0..slices).map(|slice| cuts.band(slice, slices)).filter(|rows| !rows.is_empty()).collect()
}

/// Each slice is whole groups, or lies within one group.
fn filter_ranges(filters: usize, groups: usize, slices: usize) -> Vec<Range<usize>> {
    let per_group = filters / groups;
    let slices = slices.min(filters);
    if slices <= groups {
        let filters_of = |groups: Range<usize>| groups.start * per_group..groups.end * per_group;
        return ranges(Cuts::anywhere(groups), slices).into_iter().map(filters_of).collect();
    }
    // The slices are dealt out among the groups, and each group is cut into as many as it got.
    let mut all = Vec::new();
    for (group, own_slices) in ranges(Cuts::anywhere(slices), groups).into_iter().enumerate() {
        let first = group * per_group;
        for within in ranges(Cuts::anywhere(per_group), own_slices.len()) {
            all.push(first + within.start..first + within.end);
        }
    }
    all
}
