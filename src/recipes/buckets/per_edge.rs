//! Which nodes treat each edge by itself.

use crate::graph::{Graph, NodeId, ValueId};
use crate::ops::{Op, axis_index, slice_bounds};

/// A tensor, and the axis along which it has one slice for each edge.
pub(super) type PerEdge = (ValueId, usize);

/// Which inputs of a node run along the edges, if it treats each slice along `axis` of its result by itself.
pub(super) fn per_edge_inputs(graph: &Graph, id: NodeId, axis: usize) -> Option<Vec<Option<PerEdge>>> {
    let (node, operands) = (&graph[id], graph.operands(id));
    let shape = |value: ValueId| graph[value].fact().fixed_shape();
    let (result, first) =
        (shape(node.output(0).filter(|_| node.outputs.len() == 1)?)?, shape(node.input(0)?)?);
    let is_later = |other: i64| axis_index(other, first.len()).is_ok_and(|other| other > axis);
    let keeps_leading_axes = first.get(..=axis) == Some(&result[..=axis]);
    let treats_first_by_slices = match node.op() {
        op if op.is_elementwise() || *op == Op::Expand => {
            let aligned = |(port, input): (usize, &Option<ValueId>)| match input {
                Some(input) if port == 0 || *op != Op::Expand => {
                    let own = shape(*input)?;
                    let own_axis = (axis + own.len()).checked_sub(result.len());
                    Some(own_axis.filter(|&k| own[k] == result[axis]).map(|k| (*input, k)))
                }
                _ => Some(None),
            };
            return node.inputs.iter().enumerate().map(aligned).collect();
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
    let inputs =
        (0..node.inputs.len()).map(|port| node.input(0).filter(|_| port == 0).map(|first| (first, axis)));
    (treats_first_by_slices && keeps_leading_axes).then(|| inputs.collect())
}
