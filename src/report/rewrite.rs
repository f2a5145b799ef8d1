//! What a rewriting command did.

use std::fmt;

use serde::Serialize;

use super::groups::groups;
use super::{Figures, Report, VerifyReport, some_of, thin_bands};
use crate::graph::Rounding;
use crate::model::Model;
use crate::recipes::Plan;
use crate::rewrite::{Outcome, Refusal, Stop};
use crate::verify::Verification;
use crate::words::grouped;

const MOST_REASONS_SHOWN: usize = 8;

/// What a rewrite changed, what that does to the model's cost, and whether the results are the same.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct RewriteReport {
    /// The cost of the original.
    pub before: Figures,
    /// The cost of the result.
    pub after: Figures,
    changes: Vec<Changed>,
    left_alone: Vec<LeftAlone>,
    /// Which layers the result computes in bands, if any.
    pub plan: Option<Plan>,
    /// Further lines of the summary.
    pub notes: Vec<String>,
    /// `None` if the check was skipped, or nothing changed.
    pub verification: Option<VerifyReport>,
    /// What the user should know, besides the summary.
    pub warnings: Vec<String>,
    /// Each change and each refusal.
    #[serde(skip)]
    pub outcome: Outcome,
}

#[derive(Debug, Serialize)]
struct Changed {
    recipe: String,
    count: usize,
}

/// The nodes that one recipe left alone for one kind of reason.
#[derive(Debug, Serialize)]
struct LeftAlone {
    recipe: String,
    /// That of the first node.
    reason: String,
    nodes: Vec<String>,
}

impl RewriteReport {
    pub(crate) fn new(
        before: Figures,
        after: Figures,
        result: &Model,
        outcome: Outcome,
        verification: Option<Verification>,
    ) -> Self {
        let verification = verification.map(VerifyReport::from);
        let mut warnings = verification.as_ref().map(Report::warnings).unwrap_or_default();
        if let Stop::Endless(recipe) = &outcome.stop {
            warnings.push(format!(
                "stopped while `{recipe}` was still making changes; it may be undoing another's"
            ));
        }
        let changes = groups(&outcome.changes, |change| &change.recipe).into_iter();
        let changes = changes.map(|group| Changed { recipe: group[0].recipe.clone(), count: group.len() });
        let left_alone = groups(&outcome.refusals, kind_of).into_iter().map(|group| LeftAlone {
            recipe: group[0].recipe.clone(),
            reason: group[0].reason.clone(),
            nodes: group.iter().map(|refusal| refusal.node.clone()).collect(),
        });
        let plan = Plan::of(result);
        let mut notes: Vec<String> = plan.iter().map(|plan| format!("Bands: {plan}")).collect();
        notes.extend(outcome.notes.iter().cloned());
        if verification.is_some() && result.graph().rounding() == Rounding::Tflite {
            notes.push("Compared under ONNX's rounding; run and export keep TFLite's".into());
        }
        warnings.extend(plan.as_ref().and_then(|_| thin_bands::warning(result.graph())));
        Self {
            before,
            after,
            changes: changes.collect(),
            left_alone: left_alone.collect(),
            notes,
            plan,
            verification,
            warnings,
            outcome,
        }
    }
}

impl Report for RewriteReport {
    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    #[cfg(feature = "cli")]
    fn covers_open_sizes(&self) -> bool {
        self.after.complete
    }
}

impl fmt::Display for RewriteReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.before.beside(&self.after))?;
        let changes: Vec<_> =
            self.changes.iter().map(|it| format!("{} {}", it.recipe, grouped(it.count))).collect();
        writeln!(f, "Changes: {}", if changes.is_empty() { "none".into() } else { changes.join(", ") })?;
        if !self.left_alone.is_empty() {
            writeln!(f, "Left alone:")?;
        }
        for LeftAlone { recipe, reason, nodes } in self.left_alone.iter().take(MOST_REASONS_SHOWN) {
            writeln!(f, "  {recipe}, at {}: {reason}", some_of(nodes, 1))?;
        }
        if let more @ 1.. = self.left_alone.len().saturating_sub(MOST_REASONS_SHOWN) {
            writeln!(f, "  and {more} more; the JSON summary lists them all")?;
        }
        for note in &self.notes {
            writeln!(f, "{note}")?;
        }
        match &self.verification {
            Some(verification) => writeln!(f, "{verification}"),
            None if self.changes.is_empty() => Ok(()),
            None => writeln!(f, "The results were not checked"),
        }
    }
}

/// Reasons that differ only in the names that they quote, or in numbers, are of one kind.
fn kind_of(refusal: &Refusal) -> (&str, String) {
    let words = refusal.reason.split('`').step_by(2).flat_map(str::chars);
    (&refusal.recipe, words.filter(|letter| !letter.is_ascii_digit()).collect())
}
