//! Which nodes treat each edge by itself.

use crate::graph::{Graph, NodeId, ValueId};
use crate::ops::{Op, axis_index, slice_bounds};

/// A tensor, and the axis along which it has one slice for each edge.
pub(super) type PerEdge = (ValueId, usize);

/// Which inputs of a node run along the edges, if it treats each slice along `axis` of its result by itself.
pub(super) fn per_edge_inputs(graph: &Graph, id: NodeId, axis: usize) -> Option<Vec<Option<PerEdge>>> {
    let node = &graph[id];
    let operands = graph.operands(id);
    let shape = |value: ValueId| graph[value].fact().fixed_shape();
    let [Some(output)] = node.outputs[..] else { return None };
    let result = shape(output)?;
    let first_input = node.input(0)?;
    let first = shape(first_input)?;
    let is_later = |other: i64| axis_index(other, first.len()).is_ok_and(|other| other > axis);
    let keeps_leading_axes = first.get(..=axis) == Some(&result[..=axis]);
    let treats_first_by_slices = match node.op() {
        op if op.is_elementwise() || *op == Op::Expand => {
            return broadcast_inputs(graph, id, &result, axis);
        }
        Op::Concat { axis: joined } if is_later(*joined) => {
            return node.inputs().map(|part| shape(part).map(|_| Some((part, axis)))).collect();
        }
        Op::Gemm(gemm) => {
            axis == 0
                && first.len() > 1
                && !gemm.trans_a
                && operands.get(2).is_none_or(|bias| bias.rank() < Some(2))
        }
        Op::MatMul => axis + 1 < first.len() && matches!(operands.get(1)?.rank()?, 1 | 2),
        Op::BatchNormalization { .. } => axis == 0,
        Op::Reduce(reduce) => reduce.axes(&operands).ok()?.iter().all(|&reduced| reduced > axis),
        Op::Slice => slice_bounds(&operands).ok()?.iter().all(|bounds| bounds.axis > axis),
        Op::Softmax { axis, .. } | Op::LogSoftmax { axis, .. } | Op::LpNormalization { axis, .. } => {
            is_later(*axis)
        }
        Op::LayerNormalization { axis, .. } => {
            is_later(*axis) && node.inputs().skip(1).all(|input| graph[input].fact().rank() == Some(1))
        }
        op => op.is_reshape(),
    };
    if !treats_first_by_slices || !keeps_leading_axes {
        return None;
    }
    let mut inputs = vec![None; node.inputs.len()];
    inputs[0] = Some((first_input, axis));
    Some(inputs)
}

/// The same for a node that broadcasts its inputs to the shape `result`. `None` if an input's shape is open.
fn broadcast_inputs(
    graph: &Graph,
    id: NodeId,
    result: &[usize],
    axis: usize,
) -> Option<Vec<Option<PerEdge>>> {
    let node = &graph[id];
    let mut inputs = vec![None; node.inputs.len()];
    for (port, &input) in node.inputs.iter().enumerate() {
        let Some(input) = input else { continue };
        let is_target_shape = port > 0 && *node.op() == Op::Expand;
        if is_target_shape {
            continue;
        }
        // Broadcasting aligns the last axes. An input that lacks the axis, or is stretched along it, is the
        // same for all edges.
        let shape = graph[input].fact().fixed_shape()?;
        if let Some(own_axis) = (axis + shape.len()).checked_sub(result.len())
            && shape[own_axis] == result[axis]
        {
            inputs[port] = Some((input, own_axis));
        }
    }
    Some(inputs)
}
