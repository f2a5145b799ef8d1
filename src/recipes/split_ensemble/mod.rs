//! `ensemble(x) = transform(part_1(x) + ... + part_n(x) + base)`, each part with the next share of the trees.
//!
//! Parts are regressors, whose sums onnxruntime leaves as they are. Its rules for classifiers depend on all
//! the weights together, so they are settled once and spelt out in standard operators.

mod parts;
mod tail;
#[cfg(test)]
mod tests;

use super::{Entry, Kind, Parameter};
use crate::graph::{Build, NodeId, PatchBuilder};
use crate::ops::ensemble::Turnout;
use crate::ops::{Ensemble, Op};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::DType;
use parts::Parts;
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
/// use aidge_rs::{Model, ops::Op, recipes::SplitEnsemble, rewrite::Pipeline};
///
/// let mut model = Model::load("models/boosted_trees.onnx")?;
/// Pipeline::new().then(SplitEnsemble::new(4)).apply(&mut model)?;
/// let is_part = |op: &Op| matches!(op, Op::Ensemble(part) if part.trees() == 15);
/// assert_eq!(model.graph().nodes().filter(|&node| is_part(model.graph()[node].op())).count(), 4);
/// # Ok::<(), Box<dyn std::error::Error>>(())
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
        let (Op::Ensemble(ensemble), Some(mut features), 1..) = (node.op(), node.input(0), self.units) else {
            return Err(Skip::NoMatch);
        };
        Skip::unless(ensemble.trees() > 0, "it has no trees")?;
        let turnouts = ensemble.forest.turnouts(ensemble.targets());
        Skip::unless(
            !turnouts.contains(&Turnout::Sometimes) || ignores_turnout(ensemble, &turnouts),
            UNEVEN,
        )?;
        if patch.fact(features).dtype.is_integer() {
            features = patch.add(Op::Cast { to: DType::F32 }, &[features])?;
        }
        let tallies = Parts { patch, ensemble, features, units: self.units }.tallies()?;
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
