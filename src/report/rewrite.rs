//! What a rewriting command did.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::groups::groups;
use super::{Figures, bands, sentence, some_of};
use crate::graph::Graph;
use crate::rewrite::{Outcome, Refusal};
use crate::verify::Verification;
use crate::words::grouped;

const MOST_REASONS_SHOWN: usize = 8;

/// A verification with its conclusion.
#[derive(Serialize)]
pub(crate) struct Verdict {
    verified: bool,
    #[serde(flatten)]
    details: Verification,
}

#[derive(Serialize)]
pub(crate) struct RewriteSummary {
    before: Figures,
    after: Figures,
    changes: Vec<Changed>,
    left_alone: Vec<LeftAlone>,
    notes: Vec<String>,
    verification: Option<Verdict>,
    output: String,
}

#[derive(Serialize)]
struct Changed {
    recipe: String,
    count: usize,
}

/// The nodes that one recipe left alone for one kind of reason.
#[derive(Serialize)]
struct LeftAlone {
    recipe: String,
    /// That of the first node.
    reason: String,
    nodes: Vec<String>,
}

impl From<Verification> for Verdict {
    fn from(details: Verification) -> Self {
        Self { verified: details.is_verified(), details }
    }
}

impl RewriteSummary {
    pub fn new(
        [before, after]: [Figures; 2],
        result: &Graph,
        outcome: &Outcome,
        notes: Vec<String>,
        verification: Option<Verification>,
        output: &Path,
    ) -> Self {
        let changes = groups(&outcome.changes, |change| &change.recipe).into_iter();
        let changes = changes.map(|group| Changed { recipe: group[0].recipe.clone(), count: group.len() });
        let left_alone = groups(&outcome.refusals, kind_of).into_iter().map(|group| LeftAlone {
            recipe: group[0].recipe.clone(),
            reason: group[0].reason.clone(),
            nodes: group.iter().map(|refusal| refusal.node.clone()).collect(),
        });
        Self {
            before,
            after,
            changes: changes.collect(),
            left_alone: left_alone.collect(),
            notes: bands::summary(result)
                .map(|bands| format!("Bands: {bands}"))
                .into_iter()
                .chain(notes)
                .collect(),
            verification: verification.map(Verdict::from),
            output: output.display().to_string(),
        }
    }
}

impl fmt::Display for RewriteSummary {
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
            writeln!(f, "  and {more} more; --json lists them all")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        match &self.verification {
            Some(verdict) => writeln!(f, "{}", sentence(&verdict.details))?,
            None if self.changes.is_empty() => {}
            None => writeln!(f, "The results were not checked (--no-verify)")?,
        }
        writeln!(f, "Wrote {}", self.output)
    }
}

/// Reasons that differ only in the names that they quote, or in numbers, are of one kind.
fn kind_of(refusal: &Refusal) -> (&str, String) {
    let words = refusal.reason.split('`').step_by(2).flat_map(str::chars);
    (&refusal.recipe, words.filter(|letter| !letter.is_ascii_digit()).collect())
}
