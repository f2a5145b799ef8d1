//! Inputs for tree ensembles. A split can only go wrong at its threshold, right beside it, or where there is no number.

use std::collections::HashMap;

use crate::graph::{Graph, ValueId};
use crate::ops::Op;
use crate::tensor::{DType, Tensor};

/// One element in this many is NaN or infinite.
const NOT_FINITE: usize = 16;

/// Rows for `value`, if only ensembles read it. A feature that no split reads is zero.
pub(super) fn draw(graph: &Graph, value: ValueId, random: &mut fastrand::Rng) -> Option<Tensor> {
    let (dtype, shape) = (graph[value].fact().dtype, graph[value].fact().fixed_shape()?);
    let (thresholds, features) = (thresholds(graph, value)?, *shape.last()?);
    let element = |place: usize| {
        let threshold = thresholds.get(&(place % features)).and_then(|own| random.choice(own));
        match threshold {
            Some(_) if dtype.is_float() && random.usize(..NOT_FINITE) == 0 => {
                [f64::NAN, f64::NAN, f64::INFINITY, f64::NEG_INFINITY][random.usize(..4)]
            }
            Some(&threshold) => around(threshold, dtype)[random.usize(..3)],
            None => 0.0,
        }
    };
    let elements: Vec<_> = (0..shape.iter().product()).map(element).collect();
    match dtype.is_float() {
        true => Tensor::from_f64s(dtype, shape, elements).ok(),
        false => {
            Tensor::from_i64s(dtype, shape, elements.into_iter().map(|element| element as i64).collect()).ok()
        }
    }
}

/// The thresholds of each feature, as often as they occur. Converters put Casts and Identities before ensembles.
fn thresholds(graph: &Graph, value: ValueId) -> Option<HashMap<usize, Vec<f64>>> {
    let (mut thresholds, mut pending) = (HashMap::<_, Vec<_>>::new(), vec![value]);
    while let Some(value) = pending.pop() {
        for node in graph[value].readers().map(|node| &graph[node]) {
            match node.op() {
                Op::Identity | Op::Cast { .. } => pending.extend(node.outputs()),
                Op::Ensemble(ensemble) => ensemble.forest.splits().for_each(|split| {
                    thresholds.entry(split.feature).or_default().extend(split.test.thresholds());
                }),
                _ => return None,
            }
        }
    }
    (!thresholds.is_empty()).then_some(thresholds)
}

/// `threshold` and its neighbours in `dtype`.
fn around(threshold: f64, dtype: DType) -> [f64; 3] {
    let single = threshold as f32;
    match dtype {
        DType::F64 => [threshold.next_down(), threshold, threshold.next_up()],
        DType::F32 => [single.next_down(), single, single.next_up()].map(f64::from),
        DType::F16 => [1.0 - 1e-3, 1.0, 1.0 + 1e-3].map(|factor| threshold * factor),
        _ => [-1.0, 0.0, 1.0].map(|step| threshold.floor() + step),
    }
}
