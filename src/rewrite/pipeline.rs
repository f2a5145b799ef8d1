//! Recipes in sequence.

use std::fmt;

use super::{Outcome, Recipe, RewriteError, Rewriter};
use crate::onnx::Model;

/// Stages that run one after the other. The recipes of one stage take turns until none finds anything more.
///
/// ```
/// # use aidge_rs::rewrite::{Pipeline, Recipe};
/// # struct Named(&'static str);
/// # impl Recipe for Named { fn name(&self) -> &str { self.0 } }
/// let pipeline = Pipeline::new().then(Named("fold")).with(Named("prune")).then(Named("tile"));
/// assert_eq!(format!("{pipeline:?}"), r#"[["fold", "prune"], ["tile"]]"#);
/// ```
#[derive(Default)]
pub struct Pipeline {
    stages: Vec<Vec<Box<dyn Recipe>>>,
}

impl Pipeline {
    /// A pipeline that does nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `recipe` as a new stage.
    #[must_use]
    pub fn then(self, recipe: impl Recipe + 'static) -> Self {
        self.then_all(vec![Box::new(recipe)])
    }

    /// Adds `recipe` to the last stage.
    #[must_use]
    pub fn with(mut self, recipe: impl Recipe + 'static) -> Self {
        let mut stage = self.stages.pop().unwrap_or_default();
        stage.push(Box::new(recipe));
        self.then_all(stage)
    }

    /// Adds the stages of `other`.
    #[must_use]
    pub fn followed_by(mut self, other: Self) -> Self {
        self.stages.extend(other.stages);
        self
    }

    /// Leaves out the recipes of this name.
    #[must_use]
    pub fn without(mut self, name: &str) -> Self {
        self.stages.iter_mut().for_each(|stage| stage.retain(|recipe| recipe.name() != name));
        self
    }

    /// The names of the recipes, in order.
    pub fn recipes(&self) -> impl Iterator<Item = &str> {
        self.stages.iter().flatten().map(|recipe| recipe.name())
    }

    /// Rewrites `model`.
    ///
    /// # Errors
    /// If a recipe cannot do what it was asked. The model is then valid, with the changes made so far.
    pub fn apply(&self, model: &mut Model) -> Result<Outcome, RewriteError> {
        self.apply_first(usize::MAX, model)
    }

    /// Makes only the first `changes` changes that [`apply`](Self::apply) would, to find a wrong one by bisection.
    ///
    /// # Errors
    /// As [`apply`](Self::apply).
    pub fn apply_first(&self, changes: usize, model: &mut Model) -> Result<Outcome, RewriteError> {
        let mut rewriter = Rewriter::new(model, changes);
        self.stages.iter().try_for_each(|stage| rewriter.run_stage(stage))?;
        Ok(rewriter.finish())
    }

    pub(crate) fn then_all(mut self, stage: Vec<Box<dyn Recipe>>) -> Self {
        self.stages.push(stage);
        self
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stages =
            self.stages.iter().map(|stage| stage.iter().map(|recipe| recipe.name()).collect::<Vec<_>>());
        f.debug_list().entries(stages).finish()
    }
}
