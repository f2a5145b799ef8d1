//! The operators around tree ensembles.

use std::collections::HashMap;

use super::number::{load, store};
use super::{Call, Evaluated, apply};
use crate::ops::{Ensemble, Op, Tabular};
use crate::tensor::Tensor;

pub(super) fn evaluate(call: &Call, op: &Tabular) -> Evaluated {
    let input = call.input(0)?;
    let for_each = |list: &[f32], place: usize| f64::from(list[place % list.len()]);
    let map = |change: &dyn Fn(usize, f64) -> f64| {
        let values = load::<f64>(input).into_iter().enumerate().map(|(place, value)| change(place, value));
        store(call.dtype(), call.shape(), &values.collect::<Vec<_>>())
    };
    match op {
        Tabular::Scaler { offset, scale } => {
            let round = Ensemble::rounding(input.dtype());
            map(&|place, value| round(round(value) - for_each(offset, place)) * for_each(scale, place))
        }
        Tabular::Imputer { fill, missing } => map(&|place, value| {
            let is_missing = value == f64::from(*missing) || value.is_nan() && missing.is_nan();
            if is_missing { for_each(fill, place) } else { value }
        }),
        Tabular::ArrayFeatureExtractor => {
            let columns = apply(&Op::Gather { axis: -1 }, &[Some(input), Some(call.input(1)?)])?;
            Ok(columns.reshaped(call.shape().to_vec())?)
        }
        Tabular::LabelEncoder { keys, values } => {
            let places: HashMap<_, _> =
                keys.iter().enumerate().rev().map(|(place, &key)| (key, place)).collect();
            let place = |key| *places.get(&key).unwrap_or(&keys.len()) as i64;
            let found =
                Tensor::new(call.shape(), input.to_i64s().into_iter().flatten().map(place).collect())?;
            apply(&Op::Gather { axis: 0 }, &[Some(values), Some(&found)])
        }
    }
}
