//! What counts as the same, which depends on the operator that computes a tensor.

use crate::graph::{Graph, NodeId};
use crate::ops::{Binary, Op, Unary};
use crate::tensor::DType;

/// One in so many results of a comparison, an ArgMax or a Floor may be wrong: less than any image's row.
const ELEMENTS_PER_JUMP: usize = 20_000;
/// One in so many random operands may lie so close to a pole that their last bits decide the result.
const ELEMENTS_PER_POLE: usize = 500;

/// Integers that are not quantised must be equal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leeway {
    pub tolerance: f64,
    /// Whether the elements are integers that were rounded from floats.
    pub is_quantized: bool,
    /// How many elements may be off by any amount.
    pub outliers: usize,
}

pub(super) fn default_tolerance(graph: &Graph) -> f64 {
    let varying = graph.varying();
    let has_float16 =
        graph.values().any(|value| varying.contains(value) && graph[value].fact().dtype == DType::F16);
    if has_float16 { 5e-3 } else { 1e-4 }
}

/// How many of `count` results of `op` rounding alone can throw off. A pole is an excuse only for a node that
/// `is_untouched`: the same in both models, on operands that agree.
pub(super) fn outliers(op: &Op, count: usize, is_untouched: bool) -> usize {
    match op {
        _ if jumps(op) => count / ELEMENTS_PER_JUMP,
        _ if is_untouched && has_pole(op) => count.div_ceil(ELEMENTS_PER_POLE),
        _ => 0,
    }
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

/// Whether `node` can turn an error that is small enough into one that is not, however exactly it is computed.
pub(super) fn is_discontinuous(graph: &Graph, node: NodeId) -> bool {
    let op = &graph[node].op;
    jumps(op)
        || matches!(op, Op::Ensemble(_) | Op::DynamicQuantizeLinear)
        || graph[node].outputs().all(|value| !graph[value].fact().dtype.is_float())
}

/// Whether the slightest change of an operand can change an element of the result by much.
fn jumps(op: &Op) -> bool {
    match op {
        Op::Unary(op) => matches!(op, Unary::Ceil | Unary::Floor | Unary::Round | Unary::Sign),
        Op::Binary(op) => op.is_comparison() || matches!(op, Binary::Mod { .. }),
        op => matches!(op, Op::ArgMax(_) | Op::ArgMin(_) | Op::TopK { .. }),
    }
}

/// Whether the slope has no bound near zero.
fn has_pole(op: &Op) -> bool {
    matches!(
        op,
        Op::Unary(Unary::Log | Unary::Reciprocal | Unary::Sqrt) | Op::Binary(Binary::Div | Binary::Pow)
    )
}
