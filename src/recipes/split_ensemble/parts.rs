//! The parts of an ensemble, and the nodes that combine their votes.
//!
//! In a random forest classes often tie, and the rounding of their sums then picks the label. So its parts
//! must add up to the very bits that the whole gives.

use std::collections::HashSet;

use super::UNEVEN;
use super::tail::Tail;
use crate::graph::{Build, PatchBuilder, ValueId};
use crate::limits;
use crate::ops::ensemble::{Aggregate, Forest, Form, Scoring, Turnout, Vote};
use crate::ops::{Ensemble, Op, Variadic};
use crate::rewrite::Skip;
use crate::tensor::{DType, Tensor};

pub(super) struct Parts<'a, 'g> {
    pub patch: &'a mut PatchBuilder<'g>,
    pub ensemble: &'a Ensemble,
    pub features: ValueId,
    pub units: usize,
}

impl Parts<'_, '_> {
    /// The combined votes of all trees, as rows by targets.
    pub fn tallies(&mut self) -> Result<ValueId, Skip> {
        let ensemble = self.ensemble;
        let has_room = ensemble.trees().saturating_mul(ensemble.targets()) <= limits::TARGETS;
        match equal_weight(&ensemble.forest) {
            Some(weight) if ensemble.is_prone_to_ties() => self.counted(weight),
            _ if ensemble.is_prone_to_ties() && has_room => self.tree_by_tree(),
            _ => self.combined(&ensemble.forest),
        }
    }

    fn combined(&mut self, forest: &Forest) -> Result<ValueId, Skip> {
        let (aggregate, combine, neutral) = match self.ensemble.scoring.aggregate {
            Aggregate::Average | Aggregate::Sum => (Aggregate::Sum, Variadic::Sum, 0.0),
            Aggregate::Min => (Aggregate::Min, Variadic::Min, f64::INFINITY),
            Aggregate::Max => (Aggregate::Max, Variadic::Max, f64::NEG_INFINITY),
        };
        let voted: HashSet<_> = forest.votes().map(|vote| vote.target).collect();
        let targets = self.ensemble.targets();
        let mut parts = Vec::new();
        for trees in forest.parts(self.units) {
            let turnouts = if aggregate == Aggregate::Sum { Vec::new() } else { trees.turnouts(targets) };
            Skip::unless(!turnouts.contains(&Turnout::Sometimes), UNEVEN)?;
            let part = self.part(trees, targets, aggregate)?;
            // The zero that a part gives where it has no vote must not win a minimum or maximum.
            let is_left_to_others = |target| turnouts[target] == Turnout::Never && voted.contains(&target);
            let offset = |target| if is_left_to_others(target) { neutral } else { 0.0 };
            parts.push(Tail::new(self.patch, part).shifted(part, (0..turnouts.len()).map(offset).collect())?);
        }
        Ok(self.patch.add(combine, &parts)?)
    }

    /// Where all votes weigh the same, as in fully grown trees, parts count them and a table has their sums.
    fn counted(&mut self, weight: f64) -> Result<ValueId, Skip> {
        let mut forest = Forest::clone(&self.ensemble.forest);
        forest.map_votes(|_, vote| Vote { weight: vote.weight / weight, ..vote });
        let counts = self.combined(&forest)?;
        let counts = self.patch.add(Op::Cast { to: DType::I64 }, &[counts])?;
        let round = Ensemble::rounding(self.patch.fact(self.features).dtype);
        let sums = std::iter::successors(Some(0.0), |sum| Some(round(sum + weight))).map(|sum| sum as f32);
        let sums = self.patch.constant(Tensor::vector(Vec::from_iter(sums.take(1 + self.ensemble.trees()))));
        Ok(self.patch.add(Op::Gather { axis: 0 }, &[sums, counts])?)
    }

    /// All parts but the first give each tree columns of its own, which are then added in the original order.
    fn tree_by_tree(&mut self) -> Result<ValueId, Skip> {
        let ensemble = self.ensemble;
        let targets = self.ensemble.targets();
        let mut parts = ensemble.forest.parts(self.units);
        let mut total = self.part(parts.next().unwrap_or_default(), targets, Aggregate::Sum)?;
        for mut trees in parts {
            let count = trees.roots().len();
            trees.map_votes(|tree, vote| Vote { target: tree * targets + vote.target, ..vote });
            let part = self.part(trees, count * targets, Aggregate::Sum)?;
            let sizes = self.patch.ints(&vec![targets as i64; count]);
            let votes = self.patch.add_node(Op::Split { axis: 1 }, &[Some(part), Some(sizes)], count)?;
            total = self.patch.add(Variadic::Sum, &[vec![total], votes].concat())?;
        }
        Ok(total)
    }

    fn part(&mut self, trees: Forest, targets: usize, aggregate: Aggregate) -> Result<ValueId, Skip> {
        let form = if self.ensemble.form == Form::Unified { Form::Unified } else { Form::Regressor };
        let scoring = Scoring::plain(&trees, targets, aggregate);
        let part = Ensemble::new(trees, scoring, form, self.ensemble.stored);
        Ok(self.patch.add(Op::Ensemble(part), &[self.features])?)
    }
}

/// The one weight of trees each of whose leaves votes for at most one target.
fn equal_weight(forest: &Forest) -> Option<f64> {
    let mut common = None;
    for node in forest.nodes() {
        let mut weights = node.votes().iter().map(|vote| vote.weight).filter(|&weight| weight != 0.0);
        if weights.next().is_some_and(|own| own != *common.get_or_insert(own)) || weights.next().is_some() {
            return None;
        }
    }
    common.filter(|weight| weight.is_finite())
}
