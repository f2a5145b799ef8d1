//! A recipe of your own: grouped convolutions become dense ones, for an accelerator that has no groups.
//!
//!     cargo run --release --example custom_recipe

use aidge_rs::ndarray::{Array4, s};
use aidge_rs::ops::Op;
use aidge_rs::rewrite::{Match, Pipeline, Rule, Skip};
use aidge_rs::{Build, Model, PatchBuilder, ValueId, VerifyOptions};

const MOST_GROUPS: usize = 64;

/// `Conv(x, w)` in groups = `Conv(x, w along the diagonal of a dense weight)`
fn ungroup(patch: &mut PatchBuilder, found: &Match) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let Op::Conv(conv) = graph[found.root()].op() else { return Err(Skip::NoMatch) };
    Skip::unless(conv.groups <= MOST_GROUPS, "the dense weight would be too large")?;

    let grouped: Array4<f32> = graph[found["w"]].constant().ok_or(Skip::NoMatch)?.try_into()?;
    let (filters, channels, height, width) = grouped.dim();
    let mut dense = Array4::zeros((filters, channels * conv.groups, height, width));
    for (filter, taps) in grouped.outer_iter().enumerate() {
        let first = filter / (filters / conv.groups) * channels;
        dense.slice_mut(s![filter, first..first + channels, .., ..]).assign(&taps);
    }

    let mut inputs = vec![found["x"], patch.constant(dense)];
    inputs.extend(found.get("b"));
    Ok(patch.add(conv.clone().with_groups(1), &inputs)?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut model = Model::load("models/mobilenet.onnx")?;
    let rule = Rule::new("ungroup", "Conv[group>1](x, w:const, b?)".parse()?, ungroup);
    let (outcome, verification) =
        Pipeline::from(rule).apply_verified(&mut model, &VerifyOptions::default())?;

    println!("Made {} convolutions dense", outcome.changes.len());
    for refusal in &outcome.refusals {
        println!("Left {} alone: {}", refusal.node, refusal.reason);
    }
    println!("{verification}");
    Ok(())
}
