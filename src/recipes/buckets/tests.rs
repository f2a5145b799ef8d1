use std::collections::BTreeSet;

use super::*;
use crate::graph::{Build, NodeId};
use crate::model::Model;
use crate::ops::{Binary, Op, Reduction, ScatterReduction, Unary, Variadic};
use crate::rewrite::{Outcome, Pipeline};
use crate::tensor::{DType, Dim};
use crate::testing::give;
use crate::testing::messages::{EDGES, NODES, Network, edges};
use crate::testing::net::{Choices, for_any};
use crate::{VerifyOptions, verify};

fn applied(recipe: BucketByDegree, graph: &Graph) -> Result<(Model, Outcome), RewriteError> {
    let mut model = Model::new(graph.clone());
    let outcome = Pipeline::new().then(recipe).apply(&mut model)?;
    Ok((Model::from_bytes(model.to_bytes()).unwrap(), outcome))
}

/// The result, once it is seen to have no scatter and to compute what `original` does.
#[track_caller]
fn bucketed(recipe: BucketByDegree, graph: &Graph, original: &Graph) -> Graph {
    let (model, outcome) = applied(recipe, graph).unwrap();
    let result = model.graph();
    assert!(!result.nodes().any(|node| result.is_scatter(node)), "{:?}", outcome.refusals);
    let verification = verify(&Model::new(original.clone()), &model, &VerifyOptions::default()).unwrap();
    assert!(verification.is_verified(), "{verification}\n{original}\n{result}");
    result.clone()
}

fn capped(most_buckets: Option<usize>) -> BucketByDegree {
    BucketByDegree { most_buckets, edges: None }
}

#[test]
fn random_layers_lose_their_scatter() {
    for_any(150, |choices| {
        let mut network = Network::new(choices, true);
        network.add_random_layer();
        let most = network.random.bool().then(|| network.random.usize(1..4));
        let result = bucketed(capped(most), &network.graph, &network.graph);
        let is_extreme = |node: &NodeId| matches!(result[*node].op(), Op::Reduce(op) if matches!(op.kind, Reduction::Max | Reduction::Min));
        assert!(result.nodes().filter(is_extreme).count() <= most.unwrap_or(NODES));
    });
}

#[test]
fn attention_with_several_heads_has_no_wide_tensor_for_all_edges() {
    let mut net = Network::new(Choices::seeded(0), true);
    let sources = net.sources;
    let destinations = net.destinations;
    let x = net.features(NODES, &[2, 8]);
    let pair = [net.gather(x, sources), net.gather(x, destinations)];
    let scores = net.dot(pair, true);
    let largest = net.scatter(scores, ScatterReduction::Max, None);
    let largest = net.gather(largest, destinations);
    let shifted = net.add(Binary::Sub, &[scores, largest]);
    let powers = net.add(Unary::Exp, &[shifted]);
    let totals = net.scatter(powers, ScatterReduction::Add, None);
    let totals = net.gather(totals, destinations);
    let weights = net.add(Binary::Div, &[powers, totals]);
    let messages = net.add(Binary::Mul, &[pair[0], weights]);
    let sums = net.scatter(messages, ScatterReduction::Add, None);
    give(&mut net.graph, &[sums]);
    let result = bucketed(capped(None), &net.graph, &net.graph);
    assert!(result.values().all(|value| result[value].fact().element_count() < Some(EDGES * 16)), "{result}");
}

#[test]
fn the_nodes_that_prepare_the_edges_go() {
    let mut net = Network::new(Choices::seeded(0), true);
    let x = net.features(NODES, &[8]);
    let scores = net.features(NODES, &[1]);
    let pair = [net.gather(scores, net.sources), net.gather(scores, net.destinations)];
    let operands = [net.gather(x, net.sources), net.add(Binary::Add, &pair)];
    let messages = net.add(Binary::Mul, &operands);
    let sums = net.scatter(messages, ScatterReduction::Add, None);
    give(&mut net.graph, &[sums]);
    let result = bucketed(capped(None), &net.graph, &net.graph);
    assert_eq!(
        [net.sources, net.destinations].map(|ends| result.find_value(net.graph[ends].name())),
        [None; 2]
    );
}

#[test]
fn long_rows_of_low_degree_are_combined_as_whole_tensors() {
    for (reduction, whole) in [(ScatterReduction::Add, Variadic::Sum), (ScatterReduction::Min, Variadic::Min)]
    {
        let mut net = Network::new(Choices::seeded(0), true);
        let x = net.features(NODES, &[1024]);
        let messages = net.gather(x, net.sources);
        let result = net.scatter(messages, reduction, None);
        give(&mut net.graph, &[result]);
        bucketed(capped(Some(3)), &net.graph, &net.graph);
        let result = bucketed(capped(None), &net.graph, &net.graph);
        assert!(
            result.nodes().any(|node| *result[node].op() == whole.into() && result[node].inputs.len() > 2)
        );
    }
}

#[test]
fn given_edges_replace_their_input() {
    let mut network = Network::new(Choices::seeded(2), false);
    network.add_random_layer();
    let given = |edges| BucketByDegree { edges: Some(edges), most_buckets: None };
    let edges = edges(&mut network.random);
    let mut bound = network.graph.clone();
    let (name, typed) = edge_input(&bound, &edges).unwrap();
    bound.bind_input(&name, typed).unwrap();
    assert_eq!(
        bucketed(given(edges), &network.graph, &bound).inputs().len(),
        network.graph.inputs().len() - 1
    );

    let error = |edges| applied(given(edges), &network.graph).unwrap_err().to_string();
    assert!(error(Tensor::vector([1i64, 2])).contains("must suit one input, but they suit 0 of `edges`"));
    assert!(error(Tensor::vector([1f32])).contains("the edges are float32, not integers"));
}

/// Why a scatter of `messages` into `nodes` rows stays, if `indices` are constant or else an input.
fn refusal(messages: Fact, nodes: Dim, indices: Option<Tensor>) -> String {
    let mut graph = Graph::new(18);
    let mut shape = messages.shape().unwrap().to_vec();
    let indices = match indices {
        Some(indices) => graph.constant(indices),
        None => graph.add_input("indices", Fact::new(DType::I64, shape.clone())).unwrap(),
    };
    shape[0] = nodes;
    let initial = graph.add_input("initial", Fact::new(messages.dtype, shape)).unwrap();
    let inputs = [initial, indices, graph.add_input("messages", messages).unwrap()];
    let result =
        graph.add(Op::ScatterElements { axis: 0, reduction: ScatterReduction::Add }, &inputs).unwrap();
    give(&mut graph, &[result]);
    let (_, outcome) = applied(capped(Some(1)), &graph).unwrap();
    assert_eq!(outcome.changes, []);
    outcome.refusals[0].reason.clone()
}

#[test]
fn it_says_why_it_leaves_a_scatter() {
    let two = Fact::new(DType::F32, [2]);
    let list = |indices: &[i64]| Some(Tensor::vector(indices));
    let star: Vec<_> = (-9000..9000).map(|node| node.max(0)).collect();
    let cases = [
        (two.clone(), 3.into(), None, "its edges are not constant"),
        (two.clone(), Dim::named("N"), list(&[0, 1]), "its shapes are open"),
        (two.clone(), Dim::named("N"), None, "its shapes are open"),
        (two, 3.into(), list(&[0, 3]), "index 3 is out of range"),
        (Fact::new(DType::F32, [1, 2]), 3.into(), Tensor::new([1, 2], vec![0i64, 1]).ok(), "whole rows"),
        (Fact::new(DType::I16, [2]), 3.into(), list(&[0, 0]), "no reductions of int16"),
        (Fact::new(DType::F32, [star.len()]), 9000.into(), list(&star), "too much padding"),
    ];
    for (messages, nodes, indices, expected) in cases {
        let reason = refusal(messages, nodes, indices);
        assert!(reason.contains(expected), "{reason}");
    }
}

#[test]
fn a_schedule_lists_each_node_and_message_once_and_in_step() {
    for_any(60, |mut random| {
        let nodes = random.usize(1..60);
        let destinations: Vec<_> = (0..random.usize(..3 * nodes)).map(|_| random.usize(..nodes)).collect();
        let schedule = DegreeSchedule::new(&destinations, nodes).unwrap();
        assert!(schedule.degrees.is_sorted_by(|a, b| a.wrapping_sub(1) < b.wrapping_sub(1)));
        assert_eq!(BTreeSet::from_iter(&schedule.node_ids).len(), nodes);
        let sections = schedule.degrees.iter().zip(&schedule.node_sections);
        let degrees = sections.flat_map(|(&degree, &count)| vec![degree; count]);
        let mut messages = &schedule.message_ids[..];
        for (&node, degree) in schedule.node_ids.iter().zip(degrees) {
            let own = (0..destinations.len()).filter(|&message| destinations[message] == node);
            assert!(own.eq(messages.split_off(..degree).unwrap().iter().copied()));
        }
        assert_eq!((messages.len(), schedule.message_sections.iter().sum()), (0, destinations.len()));
    });
}
