//! What counts as the same, which depends on the operator that computes a tensor.

use crate::graph::{Graph, NodeId};
use crate::ops::{Binary, Op, Unary};
use crate::tensor::DType;

/// Integers that are not quantised must be equal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leeway {
    pub tolerance: f64,
    /// Whether the elements are integers that were rounded from floats.
    pub is_quantized: bool,
    /// Whether a near tie can change an element by much.
    pub jumps: bool,
}

pub(super) fn default_tolerance(graph: &Graph) -> f64 {
    let varying = graph.varying();
    let has_float16 =
        graph.values().any(|value| varying.contains(value) && graph[value].fact().dtype == DType::F16);
    if has_float16 { 5e-3 } else { 1e-4 }
}

/// Whether floats can be quantised to this type.
pub(super) fn is_narrow(dtype: DType) -> bool {
    dtype.is_integer() && dtype.bits() <= 16
}

/// Whether `node` rounds floats to narrow integers.
pub(super) fn is_rounding(graph: &Graph, node: NodeId) -> bool {
    match graph[node].op {
        Op::QuantizeLinear(_) | Op::DynamicQuantizeLinear | Op::Quantized(_) | Op::ChannelsLast(_) => true,
        Op::Cast { to } => {
            is_narrow(to) && graph[node].inputs().any(|value| graph[value].fact().dtype.is_float())
        }
        _ => false,
    }
}

/// Whether the slightest change of an operand can change an element of the result by much.
pub(super) fn jumps(op: &Op) -> bool {
    match op {
        Op::Unary(op) => matches!(op, Unary::Ceil | Unary::Floor | Unary::Round | Unary::Sign),
        Op::Binary(op) => op.is_comparison() || matches!(op, Binary::Mod { .. }),
        op => matches!(op, Op::ArgMax(_) | Op::ArgMin(_) | Op::TopK { .. }),
    }
}

/// Whether `node` can turn an error that is small enough into one that is not, however exactly it is computed.
pub(super) fn is_discontinuous(graph: &Graph, node: NodeId) -> bool {
    let op = &graph[node].op;
    jumps(op)
        || matches!(op, Op::Ensemble(_) | Op::DynamicQuantizeLinear)
        || graph[node].outputs().all(|value| !graph[value].fact().dtype.is_float())
}
