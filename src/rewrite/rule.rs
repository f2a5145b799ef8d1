//! Recipes made of a pattern and its replacement.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::pattern::Template;
use super::{Match, Pattern, PatternError, Recipe, Skip};
use crate::graph::{NodeId, PatchBuilder, ValueId};
use crate::ops::Op;

type Replacement = dyn Fn(&mut PatchBuilder, &Match) -> Result<ValueId, Skip> + Send + Sync;

/// A recipe that replaces the result of each match of a [`Pattern`].
///
/// The matched nodes must go, but for those that compute what the replacement reads. So a match is declined if
/// a tensor inside it has another reader, is a graph output or is read by a subgraph. So it is if a shared weight
/// would be copied, the replacement has another type or shape, or the model's opset lacks an operator.
///
/// ```
/// use aidge_rs::ops::{Unary, Variadic};
/// use aidge_rs::rewrite::{Recipe, Rule};
/// use aidge_rs::{Build, Model, Tensor};
///
/// let rule = Rule::new("split-relu6", "Clip(x, 0, 6)".parse()?, |patch, found| {
///     let operands = [patch.add(Unary::Relu, &[found["x"]])?, patch.constant(Tensor::scalar(6f32))];
///     Ok(patch.add(Variadic::Min, &operands)?)
/// });
/// let mut model = Model::load("models/mobilenet.onnx")?;
/// assert_eq!(rule.apply(&mut model)?.changes.len(), 27);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Rule {
    name: String,
    pattern: Pattern,
    replacement: Arc<Replacement>,
    repeats: bool,
}

/// Which half of a [`Rule`] cannot be read, and why.
///
/// ```
/// let error = aidge_rs::rewrite::Rule::parse("own", "Relu(x)", "Abs(y)").unwrap_err();
/// assert!(error.to_string().starts_with("the replacement: the pattern captures no `y`"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RuleError {
    /// The pattern.
    #[error("the pattern: {0}")]
    Pattern(#[from] PatternError),
    /// The replacement.
    #[error("the replacement: {0}")]
    Replacement(String),
}

impl Rule {
    /// A rule whose `replacement` adds nodes to the patch, and returns the tensor that stands for the match's
    /// result. It sees each node once, unless it is [`repeated`](Self::repeated).
    pub fn new(
        name: &str,
        pattern: Pattern,
        replacement: impl Fn(&mut PatchBuilder, &Match) -> Result<ValueId, Skip> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), pattern, replacement: Arc::new(replacement), repeats: false }
    }

    /// A rule as recipe files write it. It repeats if the replacement has fewer operators than any match.
    ///
    /// ```
    /// use aidge_rs::rewrite::{Recipe, Rule};
    /// assert!(Rule::parse("merge-relus", "Relu(Relu(x))", "Relu(x)")?.repeats());
    /// assert!(!Rule::parse("use-accelerator", "Tanh(x)", "my.FastTanh[steps=3](x)")?.repeats());
    /// # Ok::<(), aidge_rs::rewrite::RuleError>(())
    /// ```
    ///
    /// # Errors
    /// If either text has a syntax error, or the replacement names what the pattern does not capture.
    pub fn parse(name: &str, pattern: &str, replacement: &str) -> Result<Self, RuleError> {
        let pattern = pattern.parse()?;
        let template = Template::parse(replacement, &pattern).map_err(RuleError::Replacement)?;
        let repeats = template.is_smaller_than(&pattern);
        Ok(Self { repeats, ..Self::new(name, pattern, move |patch, found| template.build(patch, found)) })
    }

    /// Has the rule rewrite its own results too, until it finds nothing more.
    ///
    /// ```
    /// use aidge_rs::rewrite::{Recipe, Rule};
    /// assert!(Rule::new("cancel", "Neg(Neg(x))".parse()?, |_, found| Ok(found["x"])).repeated().repeats());
    /// # Ok::<(), aidge_rs::rewrite::PatternError>(())
    /// ```
    #[must_use]
    pub fn repeated(self) -> Self {
        Self { repeats: true, ..self }
    }
}

impl Recipe for Rule {
    fn name(&self) -> &str {
        &self.name
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let found = self.pattern.match_at(graph, node).ok_or(Skip::NoMatch)?;
        Skip::unless(!matches!(graph[node].op(), Op::ZipMap { .. }), "its result is no tensor")?;
        let new = (self.replacement)(patch, &found)?;
        patch.replace(found.result(), new)?;
        let mut kept: HashSet<_> = patch.draft().reads().filter_map(|read| graph[read].producer()).collect();
        for &node in found.nodes().iter().rev() {
            if kept.contains(&node) { kept.extend(graph.predecessors(node)) } else { patch.consume(node) }
        }
        Ok(())
    }

    fn repeats(&self) -> bool {
        self.repeats
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rule").field("name", &self.name).finish_non_exhaustive()
    }
}
