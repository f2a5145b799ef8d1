//! Any text is either refused with a message, or is a pattern that can be searched for.
#![no_main]

use std::sync::LazyLock;

use aidge_rs::ops::{Binary, Conv, Op, Unary, Window};
use aidge_rs::rewrite::Pattern;
use aidge_rs::{Build, DType, Fact, Graph, GraphError, Tensor};

static GRAPH: LazyLock<Graph> = LazyLock::new(|| residual_block().unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| match text.parse::<Pattern>() {
    Ok(pattern) => drop(pattern.find_all(&GRAPH)),
    Err(error) => assert!(!error.to_string().is_empty()),
});

fn residual_block() -> Result<Graph, GraphError> {
    let mut graph = Graph::new(17);
    let x = graph.add_input("x", Fact::new(DType::F32, [1, 1, 4, 4]))?;
    let w = graph.constant(Tensor::new([1, 1, 3, 3], vec![1f32; 9]).unwrap());
    let bounds = [0f32, 6.0].map(|bound| graph.constant(Tensor::scalar(bound)));
    let conv = graph.add(Conv::new(Window::default().with_pads([1; 4])), &[x, w])?;
    let clipped = graph.add(Op::Clip, &[conv, bounds[0], bounds[1]])?;
    let sum = graph.add(Binary::Add, &[clipped, x])?;
    let y = graph.add(Unary::Relu, &[sum])?;
    graph.add_output("y", y)?;
    Ok(graph)
}
