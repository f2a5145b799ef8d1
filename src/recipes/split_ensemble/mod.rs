//! `ensemble(x) = transform(part_1(x) + ... + part_n(x) + base)`, each part with the next share of the trees.
//!
//! Parts are regressors, whose sums onnxruntime leaves as they are. Its rules for classifiers depend on all
//! the weights together, so they are settled once and spelt out in standard operators.

mod tail;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use super::{Entry, Kind, Parameter};
use crate::graph::{Build, NodeId, PatchBuilder, ValueId};
use crate::ops::ensemble::{Aggregate, Forest, Form, Scoring, Turnout};
use crate::ops::{Binary, Ensemble, Op, Variadic};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{DType, Tensor};
use tail::Tail;

const NAME: &str = "split-ensemble";

pub(super) const RECIPES: &[Entry] =
    &[Entry::new(NAME, "Split each tree ensemble into parts whose scores are summed", |settings| {
        Ok(Box::new(SplitEnsemble::new(settings.get("units")?)))
    })
    .with(&[Parameter::new("units", Kind::Index, "The number of parts; 0 leaves the model alone")])];

/// Splits each tree ensemble into parts of `ceil(trees / units)` trees, which can run side by side.
///
/// ```
/// use aidge_rs::{recipes::SplitEnsemble, rewrite::Recipe};
/// assert_eq!(SplitEnsemble::new(4).name(), "split-ensemble");
/// ```
#[derive(Clone, Debug)]
pub struct SplitEnsemble {
    units: usize,
}

impl SplitEnsemble {
    /// Into at most `units` parts; zero leaves the model alone.
    pub fn new(units: usize) -> Self {
        Self { units }
    }
}

impl Recipe for SplitEnsemble {
    fn name(&self) -> &str {
        NAME
    }

    fn repeats(&self) -> bool {
        false
    }

    fn rewrite(&self, patch: &mut PatchBuilder, id: NodeId) -> Result<(), Skip> {
        let node = &patch.graph()[id];
        let (Op::Ensemble(ensemble), Some(mut input), 1..) = (node.op(), node.input(0), self.units) else {
            return Err(Skip::NoMatch);
        };
        Skip::unless(ensemble.trees() > 0, "it has no trees")?;
        let turnouts = ensemble.forest.turnouts(ensemble.targets());
        Skip::unless(
            !turnouts.contains(&Turnout::Sometimes) || ignores_turnout(ensemble, &turnouts),
            UNEVEN,
        )?;
        if patch.fact(input).dtype.is_integer() {
            input = patch.add(Op::Cast { to: DType::F32 }, &[input])?;
        }
        let tallies = match equal_weight(ensemble) {
            Some(weight) => self.count_votes(patch, ensemble, input, weight)?,
            None => self.combine_parts(patch, ensemble, &ensemble.forest, input)?,
        };
        let results = Tail::new(patch, tallies).results(ensemble, &turnouts, tallies)?;
        for (old, new) in node.outputs.iter().zip(results) {
            old.map(|old| patch.replace(old, new)).transpose()?;
        }
        patch.consume(id);
        Ok(())
    }
}

const UNEVEN: &str =
    "some rows get no vote for a class or target, which a part cannot tell from a vote of zero";

impl SplitEnsemble {
    fn combine_parts(
        &self,
        patch: &mut PatchBuilder,
        ensemble: &Ensemble,
        forest: &Forest,
        input: ValueId,
    ) -> Result<ValueId, Skip> {
        let (aggregate, combine, neutral) = match ensemble.scoring.aggregate {
            Aggregate::Average | Aggregate::Sum => (Aggregate::Sum, Variadic::Sum, 0.0),
            Aggregate::Min => (Aggregate::Min, Variadic::Min, f64::INFINITY),
            Aggregate::Max => (Aggregate::Max, Variadic::Max, f64::NEG_INFINITY),
        };
        let form = if ensemble.form == Form::Unified { Form::Unified } else { Form::Regressor };
        let voted: HashSet<_> = forest.votes().map(|vote| vote.target).collect();
        let mut parts = Vec::new();
        for trees in forest.parts(self.units) {
            let scoring = Scoring::plain(&trees, ensemble.targets(), aggregate);
            let turnouts = if neutral == 0.0 { Vec::new() } else { trees.turnouts(ensemble.targets()) };
            Skip::unless(!turnouts.contains(&Turnout::Sometimes), UNEVEN)?;
            let part = Op::Ensemble(Ensemble::new(trees, scoring, form.clone(), ensemble.stored));
            let part = patch.add(part, &[input])?;
            // The zero that a part gives where it has no vote must not win a minimum or maximum.
            let is_left_to_others = |target| turnouts[target] == Turnout::Never && voted.contains(&target);
            let offsets =
                (0..turnouts.len()).map(|target| if is_left_to_others(target) { neutral } else { 0.0 });
            parts.push(Tail::new(patch, part).shifted(part, offsets.collect())?);
        }
        Ok(patch.add(combine, &parts)?)
    }

    /// Where all votes weigh the same, as in a fully grown random forest, classes often tie, and a sum in another
    /// order would break the tie by its rounding. So the parts count votes, and a table has the original's sums.
    fn count_votes(
        &self,
        patch: &mut PatchBuilder,
        ensemble: &Ensemble,
        input: ValueId,
        weight: f64,
    ) -> Result<ValueId, Skip> {
        let mut forest = Forest::clone(&ensemble.forest);
        forest.map_weights(|own| own / weight);
        let counts = self.combine_parts(patch, ensemble, &forest, input)?;
        let counts = patch.add(Op::Cast { to: DType::I64 }, &[counts])?;
        let round = Ensemble::rounding(patch.fact(input).dtype);
        let sums =
            std::iter::successors(Some(0.0), |sum| Some(round(sum + weight))).take(1 + ensemble.trees());
        let sums = patch.constant(Tensor::vector(sums.map(|sum| sum as f32).collect::<Vec<_>>()));
        Ok(patch.add(Op::Gather { axis: 0 }, &[sums, counts])?)
    }
}

/// The one weight of a classifier each of whose leaves votes for at most one class.
fn equal_weight(ensemble: &Ensemble) -> Option<f64> {
    let mut common = None;
    for node in ensemble.forest.nodes() {
        let mut weights = node.votes().iter().map(|vote| vote.weight).filter(|&weight| weight != 0.0);
        if weights.next().is_some_and(|own| own != *common.get_or_insert(own)) || weights.next().is_some() {
            return None;
        }
    }
    common.filter(|weight| ensemble.scoring.is_classifier && weight.is_finite())
}

/// Whether it makes no difference if a target gets no vote or a vote of zero.
fn ignores_turnout(ensemble: &Ensemble, turnouts: &[Turnout]) -> bool {
    let scoring = &ensemble.scoring;
    match scoring {
        _ if scoring.has_base_without_votes() => true,
        _ if !scoring.base.is_empty() => false,
        _ if scoring.has_two_classes() => turnouts[1] != Turnout::Sometimes,
        _ => !scoring.is_classifier || ensemble.forest.votes().all(|vote| vote.weight > 0.0),
    }
}
