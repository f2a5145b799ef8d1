//! How many operands an operator takes, and of which types. Inference checks neither, since files are taken at
//! their word; a node that a user's rule makes must be valid ONNX.

use super::{Binary, Op, Unary, Variadic};
use crate::tensor::DType;

impl Op {
    /// The most inputs that ONNX gives it, if there is a most.
    pub(crate) fn most_inputs(&self) -> Option<usize> {
        use Op::*;
        Some(match self {
            Constant(_) => 0,
            Unary(_) | Cast { .. } | Identity | Flatten { .. } | Transpose { .. } | Shape { .. } | Size => 1,
            MaxPool(_) | AveragePool(_) | GlobalMaxPool | GlobalAveragePool | ArgMax(_) | ArgMin(_) => 1,
            Softmax { .. } | LogSoftmax { .. } | LRN { .. } | LpNormalization { .. } | NonZero | If => 1,
            DepthToSpace { .. } | SpaceToDepth { .. } | ConstantOfShape { .. } | DynamicQuantizeLinear => 1,
            Binary(_)
            | CastLike
            | MatMul
            | Reduce(_)
            | CumSum { .. }
            | TopK { .. }
            | RMSNormalization { .. } => 2,
            Reshape { .. } | Squeeze | Unsqueeze | Expand | Tile | Split { .. } | Trilu { .. } => 2,
            Gather { .. } | GatherElements { .. } | GatherND { .. } => 2,
            Clip | Where | Dropout | Conv(_) | ConvTranspose(_) | Gemm(_) | Range => 3,
            InstanceNormalization { .. } | GroupNormalization { .. } | LayerNormalization { .. } => 3,
            ScatterElements { .. } | ScatterND { .. } | QuantizeLinear(_) | DequantizeLinear(_) => 3,
            ConvInteger(_) | MatMulInteger | Pad { .. } | Resize(_) => 4,
            BatchNormalization { .. } | Slice => 5,
            _ => return None,
        })
    }

    /// Whether `opset` lets its first input have this type. Operators that only move elements take any.
    pub(crate) fn takes(&self, dtype: DType, opset: u32) -> bool {
        use Binary::{Add, And, Div, Equal, Mul, Or, PRelu, Pow, Sub, Xor};
        let (is_wide, is_index) = (dtype.bits() >= 32, matches!(dtype, DType::I32 | DType::I64));
        let integers_since = |first: u32| dtype.is_float() || dtype.is_integer() && opset >= first;
        match self {
            _ if !dtype.is_computable() => true,
            Self::Unary(Unary::Not) | Self::Binary(And | Or | Xor) | Self::Where => dtype == DType::Bool,
            Self::Unary(Unary::Abs | Unary::Sign) | Self::ArgMax(_) | Self::ArgMin(_) => integers_since(7),
            Self::Unary(Unary::Neg) => dtype.is_signed(),
            Self::Unary(Unary::Relu) => dtype.is_signed() && integers_since(14),
            Self::Binary(Add | Sub | Mul | Div) => integers_since(if is_wide { 7 } else { 14 }),
            Self::Binary(Equal) => is_index || dtype == DType::Bool || opset >= 11,
            Self::Binary(Pow) => dtype.is_float() || is_index && opset >= 12,
            Self::Binary(PRelu) | Self::MatMul | Self::Gemm(_) => dtype.is_float() || is_wide && opset >= 9,
            Self::Binary(_) => integers_since(9),
            Self::Variadic(Variadic::Max | Variadic::Min) | Self::Clip => integers_since(12),
            Self::MaxPool(_) => dtype.is_float() || dtype.is_8_bit() && opset >= 12,
            Self::Reduce(_) | Self::CumSum { .. } => dtype.is_float() || is_wide,
            Self::Unary(_) | Self::Variadic(_) | Self::Conv(_) | Self::ConvTranspose(_) => dtype.is_float(),
            Self::AveragePool(_) | Self::GlobalAveragePool | Self::GlobalMaxPool => dtype.is_float(),
            Self::Softmax { .. } | Self::LogSoftmax { .. } | Self::BatchNormalization { .. } => {
                dtype.is_float()
            }
            _ => true,
        }
    }
}
