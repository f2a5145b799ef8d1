//! Operators' ONNX names, domains and first opsets.

use super::{Binary, BlockOrder, Op, PadMode, Reduce, Reduction, ScatterReduction, Unary};

/// A name that no operator or attribute value has.
#[derive(Debug, thiserror::Error)]
#[error("unknown name `{0}`")]
pub struct UnknownName(String);

impl UnknownName {
    pub(super) fn new(name: &str) -> Self {
        Self(name.into())
    }
}

const MICROSOFT: &str = "com.microsoft";

/// The domain and name of each operator's 8-bit form.
const QUANTIZED: [(&str, &str, &str); 13] = [
    ("Conv", "", "QLinearConv"),
    ("MatMul", "", "QLinearMatMul"),
    ("Gemm", MICROSOFT, "QGemm"),
    ("Add", MICROSOFT, "QLinearAdd"),
    ("Mul", MICROSOFT, "QLinearMul"),
    ("Sigmoid", MICROSOFT, "QLinearSigmoid"),
    ("LeakyRelu", MICROSOFT, "QLinearLeakyRelu"),
    ("AveragePool", MICROSOFT, "QLinearAveragePool"),
    ("GlobalAveragePool", MICROSOFT, "QLinearGlobalAveragePool"),
    ("ReduceMean", MICROSOFT, "QLinearReduceMean"),
    ("Concat", MICROSOFT, "QLinearConcat"),
    ("Softmax", MICROSOFT, "QLinearSoftmax"),
    ("Where", MICROSOFT, "QLinearWhere"),
];

impl Op {
    /// The operator's name in ONNX.
    pub fn name(&self) -> &str {
        match self {
            Self::Unary(op) => op.into(),
            Self::Binary(op) => op.into(),
            Self::Variadic(op) => op.into(),
            Self::Reduce(op) => op.kind.into(),
            Self::Quantized(inner) => inner.quantized_form().map_or("Quantized", |(_, name)| name),
            Self::Opaque(op) => op.name(),
            other => other.into(),
        }
    }

    /// The operator's domain in ONNX; empty for the standard one.
    pub fn domain(&self) -> &str {
        match self {
            Self::Quantized(inner) => inner.quantized_form().map_or("", |(domain, _)| domain),
            Self::Opaque(op) => op.domain(),
            _ => "",
        }
    }

    /// The operator of this name, with its attributes still blank.
    pub(crate) fn blank(domain: &str, name: &str) -> Option<Self> {
        if let Some((inner, ..)) = QUANTIZED.iter().find(|form| (form.1, form.2) == (domain, name)) {
            return Some(Self::Quantized(Box::new(Self::blank("", inner)?)));
        }
        let op = (name.parse().map(Self::Unary))
            .or_else(|_| name.parse().map(Self::Binary))
            .or_else(|_| name.parse().map(Self::Variadic))
            .or_else(|_| name.parse().map(|kind| Self::Reduce(Reduce::new(kind))))
            .or_else(|_| name.parse());
        op.ok().filter(|op| op.domain() == domain)
    }

    pub(super) fn quantized_form(&self) -> Option<(&'static str, &'static str)> {
        QUANTIZED.iter().find(|form| form.0 == self.name()).map(|form| (form.1, form.2))
    }

    /// The first standard opset that has this operator with these attributes; 7 is the oldest that we read.
    pub(crate) fn first_opset(&self) -> u32 {
        use ScatterReduction as Scatter;
        match self {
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
            },
            Self::Reduce(Reduce { noop_with_empty_axes: true, kind: Reduction::Sum, .. }) => 13,
            Self::Reduce(Reduce { noop_with_empty_axes: true, .. }) => 18,
            Self::Expand => 8,
            Self::Where | Self::NonZero | Self::ConstantOfShape { .. } => 9,
            Self::ConvInteger(_)
            | Self::MatMulInteger
            | Self::QuantizeLinear(_)
            | Self::DequantizeLinear(_) => 10,
            Self::Quantized(_) if self.domain().is_empty() => 10,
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
