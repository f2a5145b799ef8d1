//! The flat layout gives what the reference does, in the interpreter and in C.

use super::*;
use crate::graph::Graph;
use crate::lower::step::Kind;
use crate::lower::{Options, lower};
use crate::ops::Ensemble;
use crate::ops::ensemble::{Aggregate, Comparison};
use crate::tensor::DType;
use crate::testing::ensembles::{self, alone, leaf, regressor, split};
use crate::testing::net::{Choices, for_any};
use crate::testing::{assert_c_agrees, assert_runs_as_reference};

fn is_flat(graph: &Graph) -> bool {
    let program = lower(graph, &Options::default()).unwrap();
    program.steps.iter().any(|step| matches!(step.kind, Kind::Trees(Stage::Margins, _)))
}

/// One tree, a chain of `count` splits with a leaf at each.
fn chain(comparison: Comparison, count: usize) -> Ensemble {
    let link = |k: usize| [split(comparison, k as f64, [2 * k + 1, 2 * k + 2]), leaf(0, k as f64)];
    regressor(&Vec::from_iter((0..count).flat_map(link).chain([leaf(0, -1.0)])), &[0], 1, Aggregate::Sum)
}

#[test]
fn random_ensembles_run_as_the_reference_does() {
    for_any(300, |mut random| {
        let mut graph = Graph::new(18);
        let (ensemble, dtype) = ensembles::random(&mut random);
        ensembles::add(&mut graph, ensemble, dtype, if random.one_in(50) { 300 } else { 30 });
        assert!(is_flat(&graph));
        assert_runs_as_reference(&graph);
    });
}

#[test]
fn the_c_of_random_ensembles_agrees() {
    let mut graph = Graph::new(18);
    let mut random = Choices::seeded(0);
    for _ in 0..80 {
        let (ensemble, dtype) = ensembles::random(&mut random);
        ensembles::add(&mut graph, ensemble, dtype, 30);
    }
    ensembles::add(&mut graph, regressor(&[], &[], 2, Aggregate::Sum), DType::F32, 2);
    assert_c_agrees(graph);
}

#[test]
fn a_group_of_more_nodes_than_16_bits_count_has_wide_ones() {
    let graph = alone(chain(Comparison::Equal, 17_000));
    assert_runs_as_reference(&graph);
    assert!(assert_c_agrees(graph).contains("DEFINE_TREE_WALK(tree_walk, true,"));
}

fn depth(ensemble: &Ensemble) -> usize {
    flatten::flatten(ensemble, false).unwrap().groups[0].depth
}

#[test]
fn a_chain_of_equality_tests_becomes_a_binary_search() {
    assert_eq!([Comparison::Equal, Comparison::Less].map(|test| depth(&chain(test, 100))), [8, 100]);
}

#[test]
fn a_set_takes_a_step_for_each_32_categories() {
    for (count, steps) in [(2, 1), (31, 1), (32, 2), (70, 3), (1000, 11)] {
        let link = |k: usize| split(Comparison::Equal, 2.0 * k as f64, [count + 1, k + 1]);
        let nodes = Vec::from_iter((0..count).map(link).chain([leaf(0, 1.0), leaf(0, 2.0)]));
        let ensemble = regressor(&nodes, &[0], 1, Aggregate::Sum);
        assert_eq!(depth(&ensemble), steps);
        assert_runs_as_reference(&alone(ensemble));
    }
}

#[test]
fn thresholds_that_are_no_float32_are_left_to_the_reference() {
    let nodes = [split(Comparison::Less, 0.1, [1, 2]), leaf(0, 1.0), leaf(0, 2.0)];
    assert!(!is_flat(&alone(regressor(&nodes, &[0], 1, Aggregate::Sum))));
}
