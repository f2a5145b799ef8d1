//! What each opset offers, and which inputs older opsets take as attributes.

use super::{Binary, BlockOrder, Op, Operands, PadMode, Reduce, Reduction, ScatterReduction, Unary};

/// How an attribute of an older opset holds what is now an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Held {
    Int,
    Ints,
    Floats,
    /// One float, which has the first input's type when it is an input.
    Element,
}

/// An input's port, and the name and form of the attribute that stands for it.
pub(crate) type HeldInput = (usize, &'static str, Held);

impl Op {
    /// The inputs that `opset` takes as attributes.
    pub(crate) fn held_inputs(&self, opset: u32) -> &'static [HeldInput] {
        use Held::*;
        match (self, opset) {
            (Self::Clip, ..11) => &[(1, "min", Element), (2, "max", Element)],
            (Self::Pad { .. }, ..11) => &[(1, "pads", Ints), (2, "value", Element)],
            (Self::Dropout, ..12) => &[(1, "ratio", Element)],
            (Self::Slice, ..10) => &[(1, "starts", Ints), (2, "ends", Ints), (3, "axes", Ints)],
            (Self::Split { .. }, ..13) => &[(1, "split", Ints)],
            (Self::TopK { .. }, ..10) => &[(1, "k", Int)],
            (Self::Resize(_), ..9) => &[(2, "scales", Floats)],
            (Self::Reduce(Reduce { kind: Reduction::Sum, .. }), 13..) => &[],
            (Self::Squeeze | Self::Unsqueeze, ..13) | (Self::Reduce(_), ..18) => &[(1, "axes", Ints)],
            (Self::Quantized(inner), _) if matches!(**inner, Self::Reduce(_)) => &[(5, "axes", Ints)],
            _ => &[],
        }
    }

    /// Whether `opset` can express this operator on these inputs.
    pub(crate) fn is_in_opset(&self, opset: u32, inputs: &Operands) -> bool {
        let has = |port| inputs.get(port).is_some();
        let rank = inputs.get(0).and_then(|fact| fact.rank());
        let is_holdable =
            |&(port, ..): &HeldInput| inputs.get(port).is_none_or(|fact| fact.constant().is_some());
        let suits = match self {
            Self::Slice => opset >= 10 || !has(4),
            Self::Pad { .. } => opset >= 18 || !has(3),
            Self::Resize(_) => opset >= 11 || !has(3),
            Self::Gemm(_) => (opset >= 11 || has(2)) && (opset >= 29 || rank.is_none_or(|rank| rank == 2)),
            &Self::Softmax { axis, flatten } | &Self::LogSoftmax { axis, flatten } => {
                flatten == (opset < 13) || axis == -1 || rank.is_some_and(|rank| axis + 1 == rank as i64)
            }
            _ => true,
        };
        suits && self.first_opset() <= opset && self.held_inputs(opset).iter().all(is_holdable)
    }

    /// The first standard opset that has this operator with these attributes; 7 is the oldest that we read.
    pub(crate) fn first_opset(&self) -> u32 {
        use ScatterReduction as Scatter;
        match self {
            _ if !self.domain().is_empty() => 7,
            Self::Unary(op) => match op {
                Unary::Erf | Unary::IsNaN | Unary::Sign => 9,
                Unary::IsInf { .. } => 10,
                Unary::Round => 11,
                Unary::Celu { .. } => 12,
                Unary::HardSwish => 14,
                Unary::Mish => 18,
                Unary::Gelu { .. } => 20,
                Unary::Swish { .. } => 24,
                _ => 7,
            },
            Self::Binary(Binary::Mod { .. }) => 10,
            Self::Binary(Binary::LessOrEqual | Binary::GreaterOrEqual) => 12,
            Self::AveragePool(pool) if pool.window.is_dilated() => 19,
            Self::AveragePool(pool) | Self::MaxPool(pool) if pool.ceil_mode || pool.window.is_dilated() => 10,
            Self::Resize(resize) => resize.first_opset(),
            Self::ScatterElements { reduction, .. } | Self::ScatterND { reduction } => match reduction {
                Scatter::None => 11,
                Scatter::Add | Scatter::Mul => 16,
                Scatter::Max | Scatter::Min => 18,
                Scatter::Mean => 29,
            },
            Self::Reduce(Reduce { noop_with_empty_axes: true, kind: Reduction::Sum, .. }) => 13,
            Self::Reduce(Reduce { noop_with_empty_axes: true, .. }) => 18,
            Self::Expand => 8,
            Self::Where | Self::NonZero | Self::ConstantOfShape { .. } => 9,
            Self::QuantizeLinear(op) | Self::DequantizeLinear(op) => op.first_opset(),
            Self::ConvInteger(_) | Self::MatMulInteger | Self::Quantized(_) => 10,
            Self::MaxPool(pool) if pool.column_major => 8,
            Self::ArgMax(op) | Self::ArgMin(op) if op.select_last => 12,
            Self::TopK { largest, sorted, .. } if !(*largest && *sorted) => 11,
            Self::GatherND { batch_dims: 1.. } => 12,
            Self::CumSum { .. } | Self::GatherElements { .. } | Self::GatherND { .. } | Self::Range => 11,
            Self::DynamicQuantizeLinear | Self::DepthToSpace { order: BlockOrder::Crd, .. } => 11,
            Self::Trilu { .. } | Self::Reshape { allow_zero: true } => 14,
            Self::Shape { start, end } if *start != 0 || end.is_some() => 15,
            Self::CastLike => 15,
            Self::LayerNormalization { .. } => 17,
            Self::GroupNormalization { .. } => 18,
            Self::Pad { mode: PadMode::Wrap } => 19,
            Self::RMSNormalization { .. } => 23,
            Self::SpaceToDepth { order: BlockOrder::Crd, .. } => 28,
            _ => 7,
        }
    }
}
