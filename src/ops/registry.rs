//! Finds a typed operator by its ONNX name. Its attributes are blank, for the importer to fill in.

use std::collections::HashMap;
use std::sync::LazyLock;

use strum::IntoEnumIterator;

use super::composite::Kind;
use super::name::MICROSOFT;
use super::{
    ArgReduce, Binary, BitCast, BlockOrder, Cell, Compress, Conv, ConvTranspose, CumProd, DeformConv, Det,
    Dft, Gemm, GridSample, Interpolation, LinearAttention, LogCumSumExp, MaxRoiPool, MelWeightMatrix,
    NonMaxSuppression, Op, Outside, Packing, PadMode, Pool, Quantization, Random, Recurrent, Reduce,
    Reduction, Resize, RoiAlign, Scan, ScatterReduction, Stft, Tabular, TfIdfVectorizer, Unary, Unique,
    Variadic,
};
use crate::tensor::{DType, Tensor};

/// One name can be in several domains.
static BY_NAME: LazyLock<HashMap<String, Vec<Op>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for op in families().chain(others()) {
        let quantized = op.quantized_form().map(|_| Op::Quantized(Box::new(op.clone())));
        for form in quantized.into_iter().chain([op]) {
            by_name.entry(form.name().into()).or_default().push(form);
        }
    }
    by_name
});

impl Op {
    pub(crate) fn blank(domain: &str, name: &str) -> Option<Self> {
        BY_NAME.get(name)?.iter().find(|op| op.domain() == domain).cloned()
    }

    /// As [`blank`](Self::blank), for a node that has its channels last.
    pub(crate) fn blank_channels_last(domain: &str, name: &str) -> Option<Self> {
        let inner = Self::blank(domain, name).or_else(|| Self::blank("", name))?;
        if domain != MICROSOFT || !inner.has_channels_last_form() {
            return None;
        }
        Some(Self::ChannelsLast(Box::new(inner)))
    }
}

#[cfg(test)]
pub(super) fn all_blank() -> impl Iterator<Item = &'static Op> {
    BY_NAME.values().flatten()
}

/// The operators whose enums list them.
fn families() -> impl Iterator<Item = Op> {
    Unary::iter()
        .map(Op::from)
        .chain(Binary::iter().map(Op::from))
        .chain(Variadic::iter().map(Op::from))
        .chain(Reduction::iter().map(|kind| Reduce::new(kind).into()))
        .chain(Kind::iter().map(Op::from))
        .chain(Random::all().map(Op::Random))
}

/// Tree ensembles are missing: they are read in one piece.
#[rustfmt::skip]
fn others() -> Vec<Op> {
let axis = 0;
let epsilon = 0.0;
let block = 0;
let flatten = false;
let order = BlockOrder::Dcr;
let reduction = ScatterReduction::None;
    let standard = Quantization::default();
    let microsoft = Quantization { is_microsoft: true, ..standard };
    vec![
        Op::Clip, Op::Where, Op::Cast { to: DType::Unknown }, Op::CastLike, Op::Identity, Op::Dropout,

        Op::Conv(Conv::default()), Op::ConvInteger(Conv::default()), Op::ConvTranspose(ConvTranspose::default()),
        Op::MaxPool(Pool::default()), Op::AveragePool(Pool::default()), Op::GlobalMaxPool, Op::GlobalAveragePool,
        Op::Resize(Resize::default()), Op::Gemm(Gemm::default()), Op::MatMul, Op::MatMulInteger,

        Op::BatchNormalization { epsilon }, Op::InstanceNormalization { epsilon },
        Op::GroupNormalization { groups: 0, epsilon }, Op::LayerNormalization { axis, epsilon },
        Op::RMSNormalization { axis, epsilon }, Op::LpNormalization { axis, p: 0 },
        Op::LRN { size: 0, alpha: 0.0, beta: 0.0, bias: 0.0 },
        Op::Softmax { axis, flatten }, Op::LogSoftmax { axis, flatten },

        Op::ArgMax(ArgReduce::default()), Op::ArgMin(ArgReduce::default()),
        Op::CumSum { exclusive: false, reverse: false }, Op::TopK { axis, largest: false, sorted: false },

        Op::Reshape { allow_zero: false }, Op::Flatten { axis }, Op::Squeeze, Op::Unsqueeze,
        Op::Transpose { perm: Vec::new() }, Op::DepthToSpace { block, order }, Op::SpaceToDepth { block, order },
        Op::Expand, Op::Tile, Op::Slice, Op::Concat { axis }, Op::Split { axis },
        Op::Pad { mode: PadMode::Constant },

        Op::Gather { axis }, Op::GatherElements { axis }, Op::GatherND { batch_dims: 0 },
        Op::ScatterElements { axis, reduction }, Op::ScatterND { reduction }, Op::NonZero,
        Op::Trilu { upper: false },

        Op::Constant(Tensor::default()), Op::ConstantOfShape { value: Tensor::default() }, Op::Range,
        Op::Shape { start: 0, end: None }, Op::Size,

        Op::If, Op::Loop, Op::Scan(Scan::default()), Op::Recurrent(Recurrent::new(Cell::Rnn, 0)),
        Op::Recurrent(Recurrent::new(Cell::Gru, 0)), Op::Recurrent(Recurrent::new(Cell::Lstm, 0)),

        Op::QuantizeLinear(standard), Op::DequantizeLinear(standard), Op::DynamicQuantizeLinear,
        Op::QuantizeLinear(microsoft), Op::DequantizeLinear(microsoft),

        Op::ZipMap { labels: Tensor::default() },
        Op::Tabular(Tabular::Scaler { offset: Vec::new(), scale: Vec::new() }),
        Op::Tabular(Tabular::Imputer { fill: Vec::new(), missing: 0.0 }),
        Op::Tabular(Tabular::ArrayFeatureExtractor),
        Op::Tabular(Tabular::LabelEncoder { keys: Vec::new(), values: Tensor::default() }),

        Op::DFT(Dft::default()), Op::STFT(Stft::default()), Op::MelWeightMatrix(MelWeightMatrix { dtype: DType::F32 }),
        Op::GridSample(GridSample { mode: Interpolation::Linear, outside: Outside::Zeros, align_corners: false }),
        Op::RoiAlign(RoiAlign { size: [0; 2], scale: 0.0, samples: 0, takes_largest: false, is_centred: false }),
        Op::MaxRoiPool(MaxRoiPool { size: Vec::new(), scale: 0.0 }),
        Op::DeformConv(DeformConv { conv: Conv::default(), offset_groups: 0 }),
        Op::NonMaxSuppression(NonMaxSuppression::default()), Op::Compress(Compress { axis: None }),
        Op::Unique(Unique { axis: None, sorted: false }), Op::CumProd(CumProd { exclusive: false, reverse: false }),
        Op::LogCumSumExp(LogCumSumExp { axis }), Op::LinearAttention(LinearAttention::BLANK),
        Op::TfIdfVectorizer(TfIdfVectorizer::BLANK), Op::Det(Det {}), Op::BitCast(BitCast { to: DType::Unknown }),
        Op::Pack(Packing::BLANK), Op::Unpack(Packing::BLANK),
    ]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_manual_lists_every_typed_operator_and_no_other() {
        let manual = include_str!("../../docs/operators.md");
        let section = manual.split("\n## ").find(|section| section.starts_with("Typed operators")).unwrap();
        let listed: BTreeSet<_> = section.split('`').skip(1).step_by(2).collect();
        let forms = ["Upsample", "TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"];
        let typed: BTreeSet<_> = BY_NAME.keys().map(String::as_str).chain(forms).collect();
        assert_eq!(Vec::from_iter(listed.symmetric_difference(&typed)), [&""; 0]);
    }
}
