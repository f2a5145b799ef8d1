use super::*;
use crate::graph::Folding;
use crate::lower::step::Kind;
use crate::lower::{Options, lower};
use crate::ops::ScatterReduction;
use crate::tensor::{DType, Tensor};
use crate::testing::messages::{EDGES, NODES, Network};
use crate::testing::net::{Choices, for_any};
use crate::testing::{assert_c_agrees, assert_runs_as_reference, give, random_inputs};

#[test]
fn random_layers_are_one_step_that_runs_as_the_reference_does() {
    let mut seen = Vec::new();
    for_any(300, |mut choices| {
        let has_constant_edges = choices.bool();
        let mut network = Network::new(choices, has_constant_edges);
        network.add_random_layer();
        let graph = &network.graph;
        let folded = graph.with_input_facts(&graph.input_facts_with(|_| 1), Folding::All).unwrap();
        let before = seen.len();
        // All other steps only take the ends out of the edges, or copy the result to the caller.
        for step in lower(&folded, &Options::default()).unwrap().steps {
            match step.kind {
                Kind::Messages(passing) => seen.push(passing.message),
                _ => assert!(
                    step.outputs[0].dtype != DType::F32
                        || step
                            .node
                            .is_none_or(|node| { graph[node].outputs().eq(graph.outputs().iter().copied()) }),
                    "{step:?}"
                ),
            }
        }
        assert!(seen.len() > before);
        assert_runs_as_reference(graph);
    });
    let all = [Message::Copy, Message::Add, Message::Sub, Message::Mul, Message::Div, Message::Dot];
    assert!(all.iter().all(|message| seen.contains(message)));
}

#[test]
fn the_c_of_random_layers_agrees() {
    for has_constant_edges in [true, false] {
        let mut network = Network::new(Choices::seeded(1), has_constant_edges);
        for _ in 0..25 {
            network.add_random_layer();
        }
        assert!(assert_c_agrees(network.net.graph).contains("DEFINE_MESSAGES("));
    }
}

#[test]
fn an_edge_to_no_node_is_an_error() {
    let mut network = Network::new(Choices::seeded(0), false);
    let messages = network.features(EDGES, &[2]);
    let result = network.scatter(messages, ScatterReduction::Add, None);
    give(&mut network.graph, &[result]);
    let mut inputs = random_inputs(&network.graph);
    inputs[0].1 =
        Tensor::from_i64s(inputs[0].1.dtype(), vec![2, EDGES], vec![NODES as i64; 2 * EDGES]).unwrap();
    let error = network.graph.run(&inputs).unwrap_err().to_string();
    assert!(error.contains("index 12 is out of range"), "{error}");
}
