//! The attributes of tree ensembles. Only regressors and TreeEnsemble are ever written anew.

mod classic;
#[cfg(test)]
mod tests;
mod unified;

use std::sync::Arc;

use super::attributes::{Attributes, Field};
use crate::limits;
use crate::ops::ensemble::{Aggregate, Comparison, Form, ML_DOMAIN, Transform};
use crate::ops::{Ensemble, Op, Opaque};
use crate::schema::NodeProto;
use crate::tensor::Tensor;

// Each choice with its name in the older operators, in the order of its code in TreeEnsemble and in its enum.
const COMPARISONS: [(&str, Comparison); 6] = [
    ("BRANCH_LEQ", Comparison::LessOrEqual),
    ("BRANCH_LT", Comparison::Less),
    ("BRANCH_GTE", Comparison::GreaterOrEqual),
    ("BRANCH_GT", Comparison::Greater),
    ("BRANCH_EQ", Comparison::Equal),
    ("BRANCH_NEQ", Comparison::NotEqual),
];

const AGGREGATES: [(&str, Aggregate); 4] = [
    ("AVERAGE", Aggregate::Average),
    ("SUM", Aggregate::Sum),
    ("MIN", Aggregate::Min),
    ("MAX", Aggregate::Max),
];

// As onnxruntime numbers them. ONNX's text has 1 and 2 the other way round.
const TRANSFORMS: [(&str, Transform); 5] = [
    ("NONE", Transform::None),
    ("LOGISTIC", Transform::Logistic),
    ("SOFTMAX", Transform::Softmax),
    ("SOFTMAX_ZERO", Transform::SoftmaxZero),
    ("PROBIT", Transform::Probit),
];

/// Why trees are malformed.
type Checked<T> = Result<T, String>;

/// The operator of `node` if it is an ensemble, or why its trees are malformed.
pub(super) fn read(node: &Arc<NodeProto>) -> Option<Checked<Op>> {
    let mut attributes = Attributes::reading(&node.attribute);
    attributes.ignore("nodes_hitrates");
    attributes.ignore("nodes_hitrates_as_tensor");
    let ensemble = match (node.domain(), node.op_type()) {
        (ML_DOMAIN, "TreeEnsembleRegressor") => classic::read_regressor(&mut attributes),
        (ML_DOMAIN, "TreeEnsembleClassifier") => classic::read_classifier(&mut attributes),
        (ML_DOMAIN, "TreeEnsemble") => unified::read(&mut attributes),
        _ => return None,
    };
    Some(ensemble.map(|ensemble| match attributes.finish() {
        Ok(_) => Op::Ensemble(ensemble),
        Err(why) => Op::Opaque(Opaque::new(node.clone(), Some(why))),
    }))
}

pub(super) fn write(ensemble: &Ensemble, a: &mut Attributes) {
    match ensemble.form {
        Form::Unified => unified::write(ensemble, a),
        Form::Regressor | Form::Classifier { .. } => classic::write(ensemble, a),
    }
}

/// The class labels of a classifier or ZipMap: integers or strings.
pub(super) fn labels(labels: &mut Tensor, name_of_integers: &str, a: &mut Attributes) {
    let mut strings = labels.strings().unwrap_or_default().to_vec();
    let mut integers = labels.to_i64s().unwrap_or_default();
    a.plain("classlabels_strings", &mut strings);
    a.plain(name_of_integers, &mut integers);
    let named = Tensor::from_strings(vec![strings.len()], strings).ok().filter(|labels| !labels.is_empty());
    *labels = named.unwrap_or_else(|| Tensor::vector(integers));
}

/// An attribute with one entry for each of `count` nodes or votes.
fn column<T>(a: &mut Attributes, name: &str, count: usize) -> Checked<Vec<T>>
where
    Vec<T>: Field,
{
    with_length(a.take(name).unwrap_or_default(), name, count)
}

fn with_length<T>(values: Vec<T>, name: &str, count: usize) -> Checked<Vec<T>> {
    let found = values.len();
    if found != count {
        return Err(format!("`{name}` has {found} entries, not {count}"));
    }
    Ok(values)
}

/// Which of `count` nodes send NaN to their passing child.
fn missing_tracks(a: &mut Attributes, count: usize) -> Vec<bool> {
    let listed: Vec<i64> = a.take("nodes_missing_value_tracks_true").unwrap_or_default();
    (0..count).map(|node| listed.get(node) == Some(&1)).collect()
}

fn index_below(bound: usize, index: i64, what: &str) -> Checked<usize> {
    let valid = usize::try_from(index).ok().filter(|&index| index < bound);
    valid.ok_or_else(|| format!("{what} {index} is out of range"))
}

fn target_count(count: i64) -> Checked<usize> {
    let valid = usize::try_from(count).ok().filter(|count| (1..=limits::TARGETS).contains(count));
    valid.ok_or_else(|| format!("it has {count} targets or classes, not 1 to {}", limits::TARGETS))
}
