//! Operators' ONNX names and domains.

use super::ensemble::ML_DOMAIN;
use super::{Op, Quantization, Reduce};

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
            Self::Tabular(op) => op.into(),
            Self::Reduce(op) => op.kind.into(),
            Self::Quantized(inner) => inner.quantized_form().map_or("Quantized", |(_, name)| name),
            Self::ChannelsLast(inner) => inner.name(),
            Self::Ensemble(op) => op.name(),
            Self::Opaque(op) => op.name(),
            other => other.into(),
        }
    }

    /// The operator's domain in ONNX; empty for the standard one.
    pub fn domain(&self) -> &str {
        match self {
            Self::Quantized(inner) => inner.quantized_form().map_or("", |(domain, _)| domain),
            Self::QuantizeLinear(op) | Self::DequantizeLinear(op) if op.is_microsoft => MICROSOFT,
            Self::ChannelsLast(_) => MICROSOFT,
            Self::Ensemble(_) | Self::ZipMap { .. } | Self::Tabular(_) => ML_DOMAIN,
            Self::Opaque(op) => op.domain(),
            _ => "",
        }
    }

    /// The operator of this name, with its attributes still blank.
    pub(crate) fn blank(domain: &str, name: &str) -> Option<Self> {
        if let Some((inner, ..)) = QUANTIZED.iter().find(|form| (form.1, form.2) == (domain, name)) {
            return Some(Self::Quantized(Box::new(Self::blank("", inner)?)));
        }
        let microsoft = Quantization { is_microsoft: true, ..Quantization::default() };
        match (domain, name) {
            (MICROSOFT, "QuantizeLinear") => return Some(Self::QuantizeLinear(microsoft)),
            (MICROSOFT, "DequantizeLinear") => return Some(Self::DequantizeLinear(microsoft)),
            _ => {}
        }
        let op = (name.parse().map(Self::Unary))
            .or_else(|_| name.parse().map(Self::Binary))
            .or_else(|_| name.parse().map(Self::Variadic))
            .or_else(|_| name.parse().map(Self::Tabular))
            .or_else(|_| name.parse().map(|kind| Self::Reduce(Reduce::new(kind))))
            .or_else(|_| name.parse());
        op.ok().filter(|op| op.domain() == domain)
    }

    /// As [`blank`](Self::blank), for a node that has its channels last.
    pub(crate) fn blank_channels_last(domain: &str, name: &str) -> Option<Self> {
        let inner = Self::blank(domain, name).or_else(|| Self::blank("", name))?;
        (domain == MICROSOFT && inner.has_channels_last_form()).then(|| Self::ChannelsLast(Box::new(inner)))
    }

    pub(super) fn has_channels_last_form(&self) -> bool {
        matches!(self, Self::Quantized(_))
            && matches!(self.unquantized(), Self::Conv(_) | Self::AveragePool(_) | Self::GlobalAveragePool)
    }

    pub(super) fn quantized_form(&self) -> Option<(&'static str, &'static str)> {
        QUANTIZED.iter().find(|form| form.0 == self.name()).map(|form| (form.1, form.2))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use strum::VariantNames;

    use super::*;
    use crate::ops::{Binary, Reduction, Tabular, Unary, Variadic};

    #[test]
    fn the_manual_lists_every_typed_operator_and_no_other() {
        let manual = include_str!("../../docs/operators.md");
        let section = manual.split("\n## ").find(|section| section.starts_with("Typed operators")).unwrap();
        let listed: BTreeSet<_> = section.split('`').skip(1).step_by(2).collect();
        let families = [
            Op::VARIANTS,
            Unary::VARIANTS,
            Binary::VARIANTS,
            Variadic::VARIANTS,
            Reduction::VARIANTS,
            Tabular::VARIANTS,
        ];
        let is_typed =
            |name: &&str| ["", "ai.onnx.ml"].iter().any(|domain| Op::blank(domain, name).is_some());
        let plain = families.concat().into_iter().filter(is_typed);
        let forms = ["Upsample", "TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"];
        let typed: BTreeSet<_> = plain.chain(QUANTIZED.map(|form| form.2)).chain(forms).collect();
        assert_eq!(Vec::from_iter(listed.symmetric_difference(&typed)), [&""; 0]);
    }
}
