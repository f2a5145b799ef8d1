//! Tree ensembles: ONNX's three operators for them as one, and the ZipMap that follows classifiers.

mod forest;
mod scoring;

use std::sync::Arc;

pub(crate) use forest::{Comparison, Cycle, Forest, Split, Test, TreeNode, Turnout, Vote};
pub(crate) use scoring::{Aggregate, Scoring, Tally, Transform};

use super::{Halt, Inferred, Operands, ensure};
use crate::tensor::{DType, Dim, Tensor};

/// The domain of ONNX's operators for classical machine learning.
pub(crate) const ML_DOMAIN: &str = "ai.onnx.ml";

/// A TreeEnsembleRegressor, TreeEnsembleClassifier or TreeEnsemble whose trees are known to be well formed.
///
/// ```
/// use aidge_rs::{Model, ops::Op};
///
/// let model = Model::load("models/boosted_trees.onnx")?;
/// let first = model.graph().nodes().next().unwrap();
/// let Op::Ensemble(ensemble) = model.graph()[first].op() else { panic!("no ensemble") };
/// assert_eq!((ensemble.trees(), ensemble.targets()), (60, 3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Ensemble {
    pub(crate) forest: Arc<Forest>,
    pub(crate) scoring: Arc<Scoring>,
    pub(crate) form: Form,
    /// The type in which the file holds thresholds and weights.
    pub(crate) stored: DType,
    features: usize,
}

/// Which of ONNX's operators an ensemble is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Form {
    Regressor,
    Classifier {
        labels: Box<Tensor>,
    },
    /// TreeEnsemble, which replaces the other two from version 5 of their domain on.
    Unified,
}

impl Ensemble {
    pub(crate) fn new(forest: Forest, scoring: Scoring, form: Form, stored: DType) -> Self {
        let features = forest.splits().map(|split| split.feature + 1).max().unwrap_or(0);
        Self { forest: Arc::new(forest), scoring: Arc::new(scoring), form, stored, features }
    }

    /// The number of trees.
    pub fn trees(&self) -> usize {
        self.scoring.trees
    }

    /// The number of scores for each row: of classes, or of a regressor's targets.
    pub fn targets(&self) -> usize {
        self.scoring.targets
    }

    /// The label that a classifier gives for each result of [`Scoring::class`].
    pub(crate) fn labels(&self) -> Option<&Tensor> {
        match &self.form {
            Form::Classifier { labels } => Some(labels),
            _ => None,
        }
    }

    /// Whether trees give classes shares of a vote, as in a random forest. These often tie, and then the order
    /// in which they are summed decides the label.
    pub(crate) fn is_prone_to_ties(&self) -> bool {
        self.scoring.is_classifier && self.forest.votes().all(|vote| vote.weight >= 0.0)
    }

    /// Rounds to the precision in which features of type `input` are compared and their votes summed.
    pub(crate) fn rounding(input: DType) -> fn(f64) -> f64 {
        if input == DType::F64 { |value| value } else { |value| (value as f32).into() }
    }

    pub(super) fn name(&self) -> &'static str {
        match self.form {
            Form::Regressor => "TreeEnsembleRegressor",
            Form::Classifier { .. } => "TreeEnsembleClassifier",
            Form::Unified => "TreeEnsemble",
        }
    }

    pub(super) fn dtypes(&self, inputs: &Operands) -> Inferred<Vec<DType>> {
        let input = inputs.dtype(0)?;
        let is_numeric = input.is_float() || input.is_integer() || input == DType::Unknown;
        ensure!(is_numeric, "its features are {input}, not numbers");
        Ok(match &self.form {
            Form::Regressor => vec![DType::F32],
            Form::Classifier { labels } => vec![labels.dtype(), DType::F32],
            Form::Unified => vec![input],
        })
    }

    pub(super) fn shapes(&self, inputs: &Operands) -> Inferred<Vec<Vec<Dim>>> {
        let (rows, features) = rows_and_columns(inputs)?;
        ensure!(
            features.fixed().is_none_or(|features| self.features <= features),
            "a tree reads feature {}, which is out of range for rows of {features}",
            self.features - 1
        );
        let labels = self.labels().map(|_| vec![rows.clone()]);
        Ok(labels.into_iter().chain([vec![rows, self.targets().into()]]).collect())
    }
}

/// A ZipMap's result is taken as the rows of scores that it is given.
pub(super) fn zip_map(inputs: &Operands, labels: &Tensor) -> Inferred<Vec<Dim>> {
    let (rows, classes) = rows_and_columns(inputs)?;
    ensure!(
        classes.unify(&labels.len().into()).is_some(),
        "it has {} labels for {classes} scores",
        labels.len()
    );
    Ok(vec![rows, labels.len().into()])
}

/// A vector counts as one row.
fn rows_and_columns(inputs: &Operands) -> Inferred<(Dim, Dim)> {
    match inputs.shape(0)? {
        [columns] => Ok((1.into(), columns.clone())),
        [rows, columns] => Ok((rows.clone(), columns.clone())),
        shape => Err(Halt::Invalid(format!("its input has {} axes, not one or two", shape.len()))),
    }
}
