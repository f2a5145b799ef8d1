use super::*;
use crate::graph::Graph;
use crate::model::Model;
use crate::ops::ensemble::{Aggregate, Comparison, Forest, Form, Scoring};
use crate::rewrite::{Outcome, Pipeline};
use crate::tensor::Tensor;
use crate::testing::ensembles::{self, alone, leaf, regressor, split};
use crate::testing::net::{Choices, for_any};
use crate::testing::random_inputs;
use crate::{VerifyOptions, verify};

/// The result as it is read from a file, once it is seen to compute the same; or the reason for leaving it.
fn split_into(units: usize, graph: Graph) -> Result<Model, String> {
    let original = Model::new(graph);
    let mut result = original.clone();
    let outcome = Pipeline::new().then(SplitEnsemble::new(units)).apply(&mut result).unwrap();
    if outcome.count(NAME) == 0 {
        return Err(outcome.refusals[0].reason.clone());
    }
    let result = Model::from_bytes(result.to_bytes()).unwrap();
    let verification = verify(&original, &result, &VerifyOptions::default()).unwrap();
    // Scores that are NaN in every row cannot be verified, but they can differ.
    assert!(verification.difference.is_none(), "{verification}\n{:?}\n{}", parts(&original), result.graph());
    Ok(result)
}

fn parts(model: &Model) -> Vec<&Ensemble> {
    let graph = model.graph();
    graph
        .nodes()
        .filter_map(|node| if let Op::Ensemble(part) = graph[node].op() { Some(part) } else { None })
        .collect()
}

/// One split between two leaves.
fn stump(targets: [usize; 2], aggregate: Aggregate) -> Ensemble {
    regressor(
        &[split(Comparison::Less, 1.0, [1, 2]), leaf(targets[0], 1.0), leaf(targets[1], 2.0)],
        &[0],
        2,
        aggregate,
    )
}

#[test]
fn parts_take_the_next_trees_and_give_the_same_scores_and_labels() {
    let mut fired = 0;
    for_any(200, |mut random| {
        let mut graph = Graph::new(random.pick(&[18, 9]));
        let (ensemble, dtype) = ensembles::random(&mut random);
        let units = random.usize(1..8);
        let trees = vec![(); ensemble.trees()];
        ensembles::add(&mut graph, ensemble, dtype, 30);
        match split_into(units, graph) {
            Ok(result) => {
                let shares = trees.chunks(trees.len().div_ceil(units)).map(<[()]>::len);
                assert!(parts(&result).into_iter().map(Ensemble::trees).eq(shares));
                fired += 1;
            }
            Err(reason) => assert_eq!(reason, UNEVEN),
        }
    });
    assert!(fired > 160, "{fired}");
}

/// A classifier of stumps whose leaves each have one of `shares` of their tree's vote.
fn forest(shares: &[f32]) -> Graph {
    let trees = 14;
    let mut random = Choices::seeded(0);
    let tree = |k: usize| {
        let share = |random: &mut Choices| shares[random.usize(..shares.len())] / trees as f32;
        let [low, high] = [(); 2].map(|()| leaf(random.usize(..3), share(&mut random).into()));
        [split(Comparison::Less, k as f64, [3 * k + 1, 3 * k + 2]), low, high]
    };
    let roots = Vec::from_iter((0..trees).map(|k| 3 * k));
    let forest = Forest::new(&Vec::from_iter((0..trees).flat_map(tree)), &roots).unwrap();
    let scoring =
        Scoring { is_classifier: true, base: vec![0.0; 3], ..Scoring::plain(&forest, 3, Aggregate::Sum) };
    let form = Form::Classifier { labels: Box::new(Tensor::vector([4i64, 5, 6])) };
    alone(Ensemble::new(forest, scoring, form, DType::F32))
}

#[test]
fn a_forest_keeps_every_bit_of_its_scores_and_so_the_labels_of_its_ties() {
    for (shares, columns) in [(&[1.0][..], [3, 3, 3, 3]), (&[1.0, 0.5, 1.0 / 3.0], [3, 12, 12, 6])] {
        let graph = forest(shares);
        let result = split_into(4, graph.clone()).unwrap();
        let inputs = random_inputs(&graph);
        assert_eq!(result.run(&inputs).unwrap(), graph.run(&inputs).unwrap());
        assert!(parts(&result).into_iter().map(Ensemble::targets).eq(columns));
    }
}

#[test]
fn zero_units_leave_the_model_alone() {
    let mut model = Model::new(alone(stump([0, 0], Aggregate::Sum)));
    assert_eq!(Pipeline::new().then(SplitEnsemble::new(0)).apply(&mut model).unwrap(), Outcome::default());
}

#[test]
fn it_says_why_it_leaves_an_ensemble() {
    let refusal = |ensemble| split_into(2, alone(ensemble)).err();
    assert_eq!(refusal(regressor(&[], &[], 1, Aggregate::Sum)).unwrap(), "it has no trees");
    assert_eq!(refusal(stump([0, 1], Aggregate::Max)).unwrap(), UNEVEN);
    assert_eq!(refusal(stump([0, 1], Aggregate::Sum)), None);
}
