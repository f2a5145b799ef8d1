//! The operators of `ai.onnx.ml` that converters put around tree ensembles.

use super::{Inferred, Operands, ensure};
use crate::tensor::{DType, Dim, Tensor};

/// An operator on rows of features or scores. A list has one number for all columns, or one for each.
///
/// ```
/// use aidge_rs::ops::{Op, Tabular};
/// let standardize = Op::Tabular(Tabular::Scaler { offset: vec![170.0, 70.0], scale: vec![0.1, 0.07] });
/// assert_eq!((standardize.domain(), standardize.name()), ("ai.onnx.ml", "Scaler"));
/// ```
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants document their fields")]
pub enum Tabular {
    /// `(x - offset) * scale`, as float32.
    Scaler { offset: Vec<f32>, scale: Vec<f32> },
    /// Puts `fill` in place of each `missing` value, which may be NaN.
    Imputer { fill: Vec<f32>, missing: f32 },
    /// Takes the columns that its second input lists. A vector counts as one row.
    ArrayFeatureExtractor,
    /// Maps each of the `keys` to its place in `values`. These have one more, for all other integers.
    LabelEncoder { keys: Vec<i64>, values: Tensor },
}

impl Tabular {
    pub(super) fn dtype(&self, inputs: &Operands) -> Inferred<DType> {
        let input = inputs.dtype(0)?;
        let (suits, result) = match self {
            Self::Scaler { .. } => (input.is_float() || input.is_integer(), DType::F32),
            Self::Imputer { .. } => (input.is_float(), input),
            Self::ArrayFeatureExtractor => (true, input),
            Self::LabelEncoder { values, .. } => (input.is_integer(), values.dtype()),
        };
        ensure!(suits || input == DType::Unknown, "its attributes do not suit an input of {input}");
        Ok(result)
    }

    pub(super) fn shape(&self, inputs: &Operands) -> Inferred<Vec<Dim>> {
        let shape = inputs.shape(0)?;
        let lists = match self {
            Self::Scaler { offset, scale } => vec![offset, scale],
            Self::Imputer { fill, .. } => vec![fill],
            Self::ArrayFeatureExtractor => {
                ensure!(!shape.is_empty(), "its input has no columns");
                let rows = if shape.len() == 1 { &[1.into()] } else { &shape[..shape.len() - 1] };
                return Ok([rows, &[Dim::product(inputs.shape(1)?)]].concat());
            }
            Self::LabelEncoder { keys, values } => {
                let keys = keys.len();
                let values = values.len();
                ensure!(values == keys + 1, "it has {keys} keys and {} values", values.saturating_sub(1));
                Vec::new()
            }
        };
        let columns = shape.get(1).or(shape.first()).cloned().unwrap_or(1.into());
        for count in lists.into_iter().map(Vec::len) {
            let suits = count == 1 || count > 0 && columns.unify(&count.into()).is_some();
            ensure!(suits, "it has {count} numbers for {columns} columns");
        }
        Ok(shape.to_vec())
    }
}
