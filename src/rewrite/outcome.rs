//! What a pipeline did, and what it left alone.

use crate::tensor::Tensor;

/// The record of one run of a [`Pipeline`](super::Pipeline).
///
/// ```
/// use aidge_rs::rewrite::{Pipeline, Stop};
/// let mut model = aidge_rs::Model::new(aidge_rs::Graph::new(17));
/// let outcome = Pipeline::new().apply(&mut model)?;
/// assert!(outcome.changes.is_empty() && outcome.stop == Stop::Done);
/// # Ok::<(), aidge_rs::rewrite::RewriteError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The patches, in the order in which they were applied.
    pub changes: Vec<Change>,
    /// The places where a recipe matched but declined, and that were still there in the end.
    pub refusals: Vec<Refusal>,
    /// Why the run ended.
    pub stop: Stop,
    /// The inputs that became constants. The result equals the original only for these values.
    pub bound_inputs: Vec<(String, Tensor)>,
}

/// One applied patch. See [`Outcome`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The recipe that made it.
    pub recipe: String,
    /// The node where the recipe matched.
    pub node: String,
    /// The tensors that it computes anew.
    pub tensors: Vec<String>,
}

/// A place that a recipe left alone. See [`Outcome`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// The recipe that declined.
    pub recipe: String,
    /// The node where it matched.
    pub node: String,
    /// The condition that failed.
    pub reason: String,
}

/// Why a pipeline ended. See [`Outcome`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// No recipe found anything more.
    #[default]
    Done,
    /// It made as many changes as [`Pipeline::apply_first`](super::Pipeline::apply_first) asked for.
    Asked,
    /// The recipe of this name was still making changes at the limit; it may be undoing another's work.
    Endless(String),
}

impl Outcome {
    /// How many patches the recipe of this name made.
    pub fn count(&self, recipe: &str) -> usize {
        self.changes.iter().filter(|change| change.recipe == recipe).count()
    }
}
