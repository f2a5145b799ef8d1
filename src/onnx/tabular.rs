//! The attributes of the operators around tree ensembles.

use super::attributes::{Attributes, Field};
use crate::ops::Tabular;
use crate::tensor::{DType, Tensor};

pub(super) fn describe(op: &mut Tabular, a: &mut Attributes) {
    match op {
        Tabular::Scaler { offset, scale } => {
            a.required("offset", offset);
            a.required("scale", scale);
        }
        Tabular::Imputer { fill, missing } => {
            a.required("imputed_value_floats", fill);
            a.plain("replaced_value_float", missing);
        }
        Tabular::ArrayFeatureExtractor => {}
        Tabular::LabelEncoder { keys, values } => {
            a.required("keys_int64s", keys);
            encoded_values(values, a);
        }
    }
}

/// A LabelEncoder's values, and then its default.
fn encoded_values(values: &mut Tensor, a: &mut Attributes) {
    let floats = values.values::<f32>().ok().map(Vec::from);
    let integers = if values.dtype() == DType::I64 { values.to_i64s() } else { None };
    let floats = with_default(a, "float", floats, -0.0).map(Tensor::vector);
    let integers = with_default(a, "int64", integers, -1).map(Tensor::vector);
    let strings = with_default(a, "string", values.strings().map(Vec::from), "_Unused".into());
    match floats.or(integers).or_else(|| Tensor::from_strings(vec![strings.as_ref()?.len()], strings?).ok()) {
        Some(found) => *values = found,
        None => a.refuse("its values are missing".into()),
    }
}

/// Reads the values of one type, or writes them if they are `own`.
fn with_default<T: Field>(a: &mut Attributes, kind: &str, own: Option<Vec<T>>, default: T) -> Option<Vec<T>>
where
    Vec<T>: Field,
{
    let list = format!("values_{kind}s");
    let last = format!("default_{kind}");
    if !a.is_reading()
        && let Some(mut own) = own
    {
        a.put(&last, &own.pop()?);
        a.put(&list, &own);
        return None;
    }
    let last = a.take(&last).unwrap_or(default);
    Some(a.take::<Vec<T>>(&list)?.into_iter().chain([last]).collect())
}
