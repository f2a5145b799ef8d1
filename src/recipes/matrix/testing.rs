//! What the tests of these recipes share.

use crate::recipes::testing::verified;
use crate::rewrite::{Outcome, Recipe};
use crate::{Cost, Graph, Io, Model, Tensor};

pub(super) fn random(shape: &[usize]) -> Tensor {
    let mut random = fastrand::Rng::with_seed(shape.len() as u64);
    ndarray::ArrayD::from_shape_simple_fn(shape, || random.f32() - 0.5).into()
}

/// The graph as it is written after `recipe`, once it is seen to give the same results for the same arithmetic.
pub(super) fn rewritten(graph: Graph, recipe: impl Recipe + 'static) -> (Graph, Outcome) {
    let original = Model::new(graph);
    let (model, outcome) = verified(&recipe.into(), &original);
    let cost = |model: &Model| Cost::of(model.graph(), Io::Counted).multiply_adds;
    assert_eq!(cost(&model), cost(&original));
    (model.graph().clone(), outcome)
}
