//! The numbers, lists and words in a pattern.

use std::cmp::Ordering;

use half::f16;

use crate::tensor::{DType, Tensor, TensorError};

/// Exporters round constants such as the root of two in their own ways.
const FLOAT_SLACK: f64 = 1e-6;

/// The value of a constant or an attribute in a [`Pattern`](super::Pattern).
///
/// ```
/// use aidge_rs::rewrite::Pattern;
/// let halved = Pattern::op("Mul", [Pattern::any(), Pattern::value(0.5)]);
/// let pool = Pattern::op("MaxPool", [halved]).with("strides", [2, 2]).with("auto_pad", "VALID");
/// assert_eq!(pool, "MaxPool[strides=[2, 2], auto_pad=VALID](Mul(_, 0.5))".parse()?);
/// # Ok::<(), aidge_rs::rewrite::PatternError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Literal(pub(super) Form);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Numbers(Numbers),
    Text(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Numbers {
    pub values: Vec<f64>,
    /// If not, the one value stands for every element.
    pub is_list: bool,
    /// Whether all were written without a point or an exponent.
    pub is_integer: bool,
}

impl Numbers {
    /// Whether comparing each of `found`, of type `dtype`, with its counterpart here gives one of `accepted`.
    pub fn admit(&self, found: &[f64], dtype: DType, accepted: &[Ordering]) -> bool {
        let compare = |(&found, &own): (&f64, &f64)| match dtype {
            DType::F16 => found.partial_cmp(&f16::from_f64(own).to_f64()),
            DType::F32 | DType::F64 if own.is_finite() && (found - own).abs() <= FLOAT_SLACK * own.abs() => {
                Some(Ordering::Equal)
            }
            _ => found.partial_cmp(&own),
        };
        let fits = if self.is_list { found.len() == self.values.len() } else { !found.is_empty() };
        let mut orderings = found.iter().zip(self.values.iter().cycle()).map(compare);
        fits && orderings.all(|ordering| ordering.is_some_and(|ordering| accepted.contains(&ordering)))
    }

    pub fn to_integers(&self) -> Option<Vec<i64>> {
        self.values.iter().map(|&value| (value.fract() == 0.0).then_some(value as i64)).collect()
    }

    pub fn to_tensor(&self, dtype: DType) -> Result<Tensor, TensorError> {
        let shape = if self.is_list { vec![self.values.len()] } else { Vec::new() };
        if !dtype.is_float()
            && let Some(integers) = self.to_integers()
        {
            return Tensor::from_i64s(dtype, shape, integers);
        }
        Tensor::from_f64s(dtype, shape, self.values.clone())
    }
}

impl Literal {
    pub(super) fn is_all_of(&self, tensor: &Tensor) -> bool {
        match &self.0 {
            Form::Numbers(own) => {
                tensor.to_f64s().is_some_and(|found| own.admit(&found, tensor.dtype(), &[Ordering::Equal]))
            }
            Form::Text(own) => tensor.strings() == Some(std::slice::from_ref(own)),
        }
    }
}

macro_rules! from_numbers {
    ($($number:ty: $is_integer:literal),*) => {$(
        impl From<$number> for Literal {
            fn from(value: $number) -> Self {
                Self(Form::Numbers(Numbers { values: vec![value as f64], is_list: false, is_integer: $is_integer }))
            }
        }

        impl<const N: usize> From<[$number; N]> for Literal {
            fn from(values: [$number; N]) -> Self {
                let values = values.map(|value| value as f64).into();
                Self(Form::Numbers(Numbers { values, is_list: true, is_integer: $is_integer }))
            }
        }
    )*};
}

from_numbers!(i64: true, f64: false);

impl From<&str> for Literal {
    fn from(text: &str) -> Self {
        Self(Form::Text(text.into()))
    }
}
