//! `Conv(x, w) = Concat(Conv(Slice(x), w), ...)`, for one convolution.
//!
//! Along the batch or a spatial axis, each slice reads its receptive field and keeps the padding at the borders.
//! Along the channels, it reads its share of the filters. A QuantizeLinear after the convolution is part of
//! each slice, and slicing happens before a DequantizeLinear, so 8-bit groups stay whole.

use std::ops::Range;

use crate::bands::{BandWriter, Halo, Layer};
use crate::graph::{Build, Graph, GraphError, NodeId, PatchBuilder, ValueId};
use crate::ops::{Conv, Cuts, Halt, Locality, Op, Unary};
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
    let nodes = with_requantization(graph, node);
    let layer = if axis == 1 {
        filters_layer(graph, &nodes)
    } else {
        Layer::new(graph, &nodes, 0, axis, Halo::Carry)
    }?;
    let ranges = if axis == 1 {
        filter_ranges(layer.cuts().size, conv.groups, slices)
    } else {
        ranges(layer.cuts(), slices)
    };
    Skip::unless(ranges.len() > 1, "its result has one row along the axis")?;
    let (mut writer, mut parts) = (BandWriter::new(patch), Vec::new());
    for (index, rows) in ranges.into_iter().enumerate() {
        writer.name_band(layer.output, index);
        parts.push(if axis == 1 {
            filters(&mut writer, &layer, conv, rows)
        } else {
            writer.band(&layer, rows, |_| None)
        }?);
    }
    let joined = patch.concat(&parts, axis)?;
    Ok(patch.replace(layer.output, joined)?)
}

/// `node`, and if a QuantizeLinear follows it, directly or after an activation, the nodes up to that.
fn with_requantization(graph: &Graph, node: NodeId) -> Vec<NodeId> {
    let next = |&node: &NodeId| {
        let result = graph[node].output(0)?;
        graph.sole_reader(result).filter(|&reader| graph[reader].input(0) == Some(result))
    };
    let is_activation = |node: &NodeId| matches!(graph[*node].op, Op::Unary(Unary::Relu) | Op::Clip);
    let mut nodes: Vec<_> = std::iter::successors(Some(node), next).take(3).collect();
    let last = if nodes.get(1).is_some_and(is_activation) { 2 } else { 1 };
    let is_requantized = nodes.get(last).is_some_and(|&node| matches!(graph[node].op, Op::QuantizeLinear(_)));
    nodes.truncate(if is_requantized { last + 1 } else { 1 });
    nodes
}

fn ranges(cuts: Cuts, slices: usize) -> Vec<Range<usize>> {
    let slices = slices.min(cuts.size);
    (0..slices).map(|slice| cuts.band(slice, slices)).filter(|rows| !rows.is_empty()).collect()
}

/// Each slice is whole groups, or lies within one group.
fn filter_ranges(filters: usize, groups: usize, slices: usize) -> Vec<Range<usize>> {
    let (per_group, slices) = (filters / groups, slices.min(filters));
    if slices <= groups {
        let filters_of = |range: Range<usize>| range.start * per_group..range.end * per_group;
        return ranges(Cuts::anywhere(groups), slices).into_iter().map(filters_of).collect();
    }
    let within = |(group, share): (usize, Range<usize>)| {
        let parts = ranges(Cuts::anywhere(per_group), share.len()).into_iter();
        parts.map(move |part| group * per_group + part.start..group * per_group + part.end)
    };
    ranges(Cuts::anywhere(slices), groups).into_iter().enumerate().flat_map(within).collect()
}

/// The layer along the channels. Only the nodes after the convolution are local along them.
fn filters_layer(graph: &Graph, nodes: &[NodeId]) -> Result<Layer, Halt> {
    let result = graph[nodes[0]].output(0).ok_or(Halt::Undetermined)?;
    let cuts = Cuts::anywhere(graph[result].fact().size(1).ok_or(Halt::Undetermined)?);
    let mut layer = match &nodes[1..] {
        [] => Layer::direct(Vec::new(), 0, result, 1),
        finishers => Layer::new(graph, finishers, 0, 1, Halo::Carry)?,
    };
    layer.nodes.insert(0, (nodes[0], Locality { reads: Vec::new(), cuts }));
    Ok(layer)
}

/// The convolution for the output channels `range`.
fn filters(
    writer: &mut BandWriter,
    layer: &Layer,
    conv: &Conv,
    range: Range<usize>,
) -> Result<ValueId, GraphError> {
    let (graph, node) = (writer.graph, &writer.graph[layer.main()]);
    let per_group = layer.cuts().size / conv.groups;
    let groups = range.start / per_group..range.end.div_ceil(per_group);
    let share = conv.clone().with_groups(groups.len());
    let (op, per_filter): (_, &[usize]) = match node.op {
        Op::Quantized(_) => (Op::Quantized(Box::new(Op::Conv(share))), &[3, 4, 5, 8]),
        Op::ConvInteger(_) => (Op::ConvInteger(share), &[1, 3]),
        _ => (Op::Conv(share), &[1, 2]),
    };
    let mut inputs = node.inputs.clone();
    for (port, value) in per_filter.iter().filter_map(|&port| Some((port, node.input(port)?))) {
        if graph[value].fact().element_count() != Some(1) {
            inputs[port] = Some(writer.rows_of(value, 0, range.clone(), None)?);
        }
    }
    let channels = node.input(per_filter[0]).and_then(|weight| graph[weight].fact().size(1));
    if let Some((input, channels)) = node.input(0).zip(channels).filter(|_| conv.groups > 1) {
        inputs[0] = Some(writer.rows_of(input, 1, groups.start * channels..groups.end * channels, None)?);
    }
    let result = writer.add(op, &inputs)?;
    writer.finish(layer, range, result)
}
