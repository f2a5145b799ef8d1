//! The whole pipeline on random graphs.

use std::collections::BTreeSet;

use crate::recipes::testing::*;

/// Adds a few nodes after a tensor of shape Nx4x4x4, and returns another of that shape.
type Step = fn(&mut Net, ValueId) -> ValueId;

const STEPS: [Step; 11] = [
    shuffled,
    padded_conv,
    scaled,
    Net::batchnorm,
    linear,
    transposed,
    measured,
    cut_and_joined,
    cast,
    |net, value| net.add(Op::Identity, &[value]),
    |net, value| net.add(Unary::Tanh, &[value]),
];

fn padded_conv(net: &mut Net, value: ValueId) -> ValueId {
    let mode = net.random.pick(&[PadMode::Constant, PadMode::Constant, PadMode::Edge]);
    let (top, left) = (net.random.i64(0..=2), net.random.i64(-1..=2));
    let padded = net.add_with(Op::Pad { mode }, value, &[&[0, 0, top, left, 0, 0, 2 - top, 2 - left]]);
    net.plain_conv(padded)
}

fn scaled(net: &mut Net, value: ValueId) -> ValueId {
    let shape = net.random.pick(&[&[][..], &[4], &[4, 1, 1], &[1, 4, 1, 1]]);
    let op = net.random.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::Div]);
    let weight = net.positive_weights(shape);
    let operand = net.add(Unary::Sqrt, &[weight]);
    net.add(op, &[value, operand])
}

fn linear(net: &mut Net, value: ValueId) -> ValueId {
    let rows = net.view(value, &[-1, 4]);
    let weight = net.positive_weights(&[4, 4]);
    let bias = net.positive_weights(&[4]);
    let product = net.add(Op::MatMul, &[rows, weight]);
    let sum = net.add(Binary::Add, &[product, bias]);
    net.view(sum, &[-1, 4, 4, 4])
}

fn transposed(net: &mut Net, value: ValueId) -> ValueId {
    let mut perm = [0, 1, 2, 3];
    net.random.shuffle(&mut perm[1..]);
    net.transpose(value, &perm)
}

fn shuffled(net: &mut Net, value: ValueId) -> ValueId {
    let target = net.random.pick(&[&[0, 2, 2, 16][..], &[0, 16, 4], &[0, 4, 1, 8, 2], &[0, 4, 4, 2, 2]]);
    let mut perm: Vec<_> = (0..target.len()).collect();
    net.random.shuffle(&mut perm[1..]);
    let reshaped = net.view(value, target);
    let moved = net.transpose(reshaped, &perm);
    net.view(moved, &[0, 4, 4, 4])
}

fn measured(net: &mut Net, value: ValueId) -> ValueId {
    let shape = net.add(Op::Shape { start: 0, end: None }, &[value]);
    let flat = net.view(value, &[0, -1]);
    net.add(Op::Reshape { allow_zero: false }, &[flat, shape])
}

fn cut_and_joined(net: &mut Net, value: ValueId) -> ValueId {
    let axis = net.random.usize(1..4);
    let seam = net.random.usize(1..4);
    let mut parts = [0..1, 1..seam, seam..4].map(|range| {
        let rest = net.slice(value, axis, range.start..4).unwrap();
        net.slice(rest, axis, 0..range.len()).unwrap()
    });
    parts.rotate_left(net.random.usize(0..2));
    let pair = net.concat(&parts[..2], axis).unwrap();
    net.concat(&[pair, parts[2]], axis).unwrap()
}

fn cast(net: &mut Net, value: ValueId) -> ValueId {
    let wide = net.add(Op::Cast { to: DType::F64 }, &[value]);
    net.add(Op::Cast { to: DType::F32 }, &[wide])
}

fn random_model(mut random: Choices) -> Model {
    let opset = random.pick(&[21, 18, 13, 11, 9, 7]);
    let mut net = Net::choosing(random).in_opset(opset);
    let batch = net.pick(&[2, N]);
    let mut values = vec![net.input(&[batch, 4, 4, 4])];
    for _ in 0..net.random.usize(2..10) {
        let value = if net.random.one_in(4) { net.pick(&values) } else { values[values.len() - 1] };
        values.push(net.pick(&STEPS)(&mut net, value));
    }
    let last = values.pop().unwrap();
    values.retain(|_| net.random.one_in(5));
    values.push(last);
    net.giving(&values)
}

#[test]
fn random_graphs_keep_their_results_and_settle() {
    let pipeline = super::simplify();
    let mut fired = BTreeSet::new();
    for_any(120, |choices| {
        let model = random_model(choices);
        let (mut result, outcome) = verified(&pipeline, &model);
        assert!(result.graph().nodes().len() <= model.graph().nodes().len());
        assert!(result.to_bytes().len() <= model.to_bytes().len() + 256);
        assert_eq!(pipeline.apply(&mut result).unwrap().changes, []);
        fired.extend(outcome.changes.into_iter().map(|change| change.recipe));
    });
    assert!(fired.len() >= 15, "{fired:?}");
}

#[test]
fn the_pipeline_has_every_recipe() {
    let pipeline = super::simplify();
    assert_eq!(
        pipeline.recipes().collect::<BTreeSet<_>>(),
        super::RECIPES.iter().map(|entry| entry.name).collect()
    );
}
