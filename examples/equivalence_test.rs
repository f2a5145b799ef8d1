//! Tests of a rewrite, as they would stand in your own crate: it fires, and it changes no result.
//!
//!     cargo test --example equivalence_test
#![cfg(test)]

use aidge_rs::ndarray::Array;
use aidge_rs::ops::{Conv, Unary, Window};
use aidge_rs::rewrite::{Pipeline, Recipe, Rule};
use aidge_rs::{Build, DType, Dim, Fact, Graph, Model, VerifyOptions, recipes::Tile, verify};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// `Tanh(Conv(x))`, with an open batch.
fn layer(window: Window) -> Result<Model> {
    let mut graph = Graph::new(17);
    let x = graph.add_input("x", Fact::new(DType::F32, [Dim::named("N"), 3.into(), 17.into(), 16.into()]))?;
    let w = graph.constant(Array::linspace(-0.2f32, 0.2, 108).into_shape_with_order((4, 3, 3, 3))?);
    let conv = graph.add(Conv::new(window), &[x, w])?;
    let y = graph.add(Unary::Tanh, &[conv])?;
    graph.add_output("y", y)?;
    Ok(Model::new(graph))
}

#[test]
fn tiling_keeps_the_results_for_any_stride_and_padding() -> Result {
    for (stride, pad) in [(1, 0), (1, 1), (2, 1), (3, 2)] {
        let original = layer(Window::default().with_strides([stride; 2]).with_pads([pad; 4]))?;
        let mut tiled = original.clone();
        assert!(Tile::new(3).apply(&mut tiled)?.count("tile") > 0);
        let verification = verify(&original, &tiled, &VerifyOptions::default())?;
        assert!(verification.is_verified(), "{verification}");
    }
    Ok(())
}

#[test]
fn tanh_is_a_stretched_sigmoid() -> Result {
    let rule = Rule::parse("use-sigmoid", "Tanh(x)", "Sub(Mul(Sigmoid(Mul(x, 2)), 2), 1)")?;
    let mut model = layer(Window::default())?;
    let (outcome, _) = Pipeline::from(rule).apply_verified(&mut model, &VerifyOptions::default())?;
    assert_eq!(outcome.count("use-sigmoid"), 1);
    Ok(())
}

#[test]
fn a_wrong_rule_is_named_and_leaves_the_model_alone() -> Result {
    let rule = Rule::parse("use-sigmoid", "Tanh(x)", "Sigmoid(x)")?;
    let mut model = layer(Window::default())?;
    let rejection = Pipeline::from(rule).apply_verified(&mut model, &VerifyOptions::default()).unwrap_err();
    assert!(rejection.to_string().contains("`use-sigmoid` at node `tanh`"), "{rejection}");
    assert!(model.graph().to_string().contains("Tanh"));
    Ok(())
}
