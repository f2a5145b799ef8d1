use super::*;
use crate::ops::{Op, Unary};
use crate::recipes::testing::{Net, operators, verified};
use crate::{Build, Model, ValueId};

fn relus(count: usize) -> Model {
    let mut net = Net::with_input(17, &[3]);
    let y = (0..count).fold(net.x(), |last, _| net.add(Unary::Relu, &[last]));
    net.giving(&[y])
}

fn rule(name: &str, pattern: &str, replacement: &str) -> Rule {
    Rule::parse(name, pattern, replacement).unwrap()
}

#[test]
fn recipes_that_undo_each_other_are_stopped_and_named() {
    let pipeline = Pipeline::from(rule("there", "Relu(x)", "Max(x, 0)").repeated())
        .with(rule("back", "Max(x, 0)", "Relu(x)").repeated());
    let outcome = pipeline.apply(&mut relus(1)).unwrap();
    assert!(matches!(&outcome.stop, Stop::Endless(name) if name == "there" || name == "back"));
}

#[test]
fn a_run_stops_after_the_changes_asked_for() {
    let pipeline =
        Pipeline::from(rule("merge", "Relu(Relu(x))", "Relu(x)")).then(rule("swap", "Relu(x)", "Max(x, 0)"));
    for (changes, expected, stop) in
        [(1, "Relu Relu", Stop::Asked), (2, "Relu", Stop::Asked), (3, "Max", Stop::Done)]
    {
        let mut model = relus(3);
        assert_eq!(pipeline.apply_first(changes, &mut model).unwrap().stop, stop);
        assert_eq!(operators(&model), expected);
    }
}

#[test]
fn the_visits_grow_with_the_graph_and_no_faster() {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    static VISITS: AtomicUsize = AtomicUsize::new(0);
    let counter = Rule::new("count", "Relu".parse().unwrap(), |_, _| {
        VISITS.fetch_add(1, Relaxed);
        Err(Skip::NoMatch)
    });
    let pipeline = Pipeline::from(counter.repeated()).with(rule("merge", "Relu(Relu(x))", "Relu(x)"));
    assert_eq!(pipeline.apply(&mut relus(500)).unwrap().changes.len(), 499);
    assert!((500..1500).contains(&VISITS.load(Relaxed)), "{VISITS:?}");
}

#[test]
fn a_refusal_is_listed_once() {
    let late = || rule("late", "Relu(x)", "Swish(x)").repeated();
    let pipeline = Pipeline::from(late()).with(rule("merge", "Relu(Relu(x))", "Relu(x)")).then(late());
    assert_eq!(pipeline.apply(&mut relus(4)).unwrap().refusals.len(), 1);
}

#[test]
fn a_rule_never_copies_a_shared_weight() {
    let negate = Rule::new("negate", "Neg(MatMul(x, w:const))".parse().unwrap(), |patch, found| {
        let weight = patch.graph()[found["w"]].constant().ok_or(Skip::NoMatch)?.to_array::<f32>()?;
        let weight = patch.constant(-weight);
        Ok(patch.add(Op::MatMul, &[found["x"], weight])?)
    });
    let mut net = Net::with_input(17, &[2, 8]);
    let x = net.x();
    let own = net.positive_weights(&[8, 8]);
    let shared = net.positive_weights(&[8, 8]);
    let layer = |last: ValueId, weight| {
        let product = net.add(Op::MatMul, &[last, weight]);
        net.add(Unary::Neg, &[product])
    };
    let y = [own, shared, shared].into_iter().fold(x, layer);
    let (result, outcome) = verified(&negate.into(), &net.giving(&[y]));
    assert_eq!(operators(&result), "MatMul MatMul Neg MatMul Neg");
    assert!(outcome.refusals.len() == 2 && outcome.refusals[0].reason.contains("is shared"));
}
