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
    |net, value| net.op(Op::Identity, &[value]),
    |net, value| net.op(Unary::Tanh, &[value]),
];

fn padded_conv(net: &mut Net, value: ValueId) -> ValueId {
    let mode = net.random.choice([PadMode::Constant, PadMode::Constant, PadMode::Edge]).unwrap();
    let (top, left) = (net.random.i64(0..=2), net.random.i64(-1..=2));
    let padded = net.with_ints(Op::Pad { mode }, value, &[&[0, 0, top, left, 0, 0, 2 - top, 2 - left]]);
    net.conv(padded)
}

fn scaled(net: &mut Net, value: ValueId) -> ValueId {
    let shape = net.random.choice([&[][..], &[4], &[4, 1, 1], &[1, 4, 1, 1]]).unwrap();
    let op = net.random.choice([Binary::Add, Binary::Sub, Binary::Mul, Binary::Div]).unwrap();
    let weight = net.weight(shape);
    let operand = net.op(Unary::Sqrt, &[weight]);
    net.op(op, &[value, operand])
}

fn linear(net: &mut Net, value: ValueId) -> ValueId {
    let (rows, weight, bias) = (net.view(value, &[-1, 4]), net.weight(&[4, 4]), net.weight(&[4]));
    let product = net.op(Op::MatMul, &[rows, weight]);
    let sum = net.op(Binary::Add, &[product, bias]);
    net.view(sum, &[-1, 4, 4, 4])
}

fn transposed(net: &mut Net, value: ValueId) -> ValueId {
    let mut perm = [0, 1, 2, 3];
    net.random.shuffle(&mut perm[1..]);
    net.transpose(value, &perm)
}

fn shuffled(net: &mut Net, value: ValueId) -> ValueId {
    let target =
        net.random.choice([&[0, 2, 2, 16][..], &[0, 16, 4], &[0, 4, 1, 8, 2], &[0, 4, 4, 2, 2]]).unwrap();
    let mut perm: Vec<_> = (0..target.len()).collect();
    net.random.shuffle(&mut perm[1..]);
    let reshaped = net.view(value, target);
    let moved = net.transpose(reshaped, &perm);
    net.view(moved, &[0, 4, 4, 4])
}

fn measured(net: &mut Net, value: ValueId) -> ValueId {
    let (shape, flat) = (net.op(Op::Shape { start: 0, end: None }, &[value]), net.view(value, &[0, -1]));
    net.op(Op::Reshape { allow_zero: false }, &[flat, shape])
}

fn cut_and_joined(net: &mut Net, value: ValueId) -> ValueId {
    let (axis, seam) = (net.random.usize(1..4), net.random.usize(1..4));
    let mut parts = [0..1, 1..seam, seam..4].map(|range| {
        let rest = net.slice(value, axis, range.start..4).unwrap();
        net.slice(rest, axis, 0..range.len()).unwrap()
    });
    parts.rotate_left(net.random.usize(0..2));
    let pair = net.concat(&parts[..2], axis).unwrap();
    net.concat(&[pair, parts[2]], axis).unwrap()
}

fn cast(net: &mut Net, value: ValueId) -> ValueId {
    let wide = net.op(Op::Cast { to: DType::F64 }, &[value]);
    net.op(Op::Cast { to: DType::F32 }, &[wide])
}

fn random_model(seed: u64) -> Model {
    let mut random = fastrand::Rng::with_seed(seed);
    let shape = [random.choice([2, N]).unwrap(), 4, 4, 4];
    let mut net = Net::new(random.choice([7, 9, 11, 13, 18, 21]).unwrap(), &shape);
    net.random = random.fork();
    let mut values = vec![net.x];
    for _ in 0..random.usize(2..10) {
        let value =
            if random.u8(..4) > 0 { values[values.len() - 1] } else { values[random.usize(..values.len())] };
        values.push(random.choice(STEPS).unwrap()(&mut net, value));
    }
    let last = values.pop().unwrap();
    values.retain(|_| random.u8(..5) == 0);
    values.push(last);
    net.giving(&values)
}

#[test]
fn random_graphs_keep_their_results_and_settle() {
    let (pipeline, mut fired) = (super::simplify(), BTreeSet::new());
    for seed in 0..120 {
        let model = random_model(seed);
        let (mut result, outcome) = verified(&pipeline, &model);
        assert!(result.graph().nodes().len() <= model.graph().nodes().len(), "seed {seed}");
        assert!(result.to_bytes().len() <= model.to_bytes().len() + 256, "seed {seed}");
        assert_eq!(pipeline.apply(&mut result).unwrap().changes, [], "seed {seed}");
        fired.extend(outcome.changes.into_iter().map(|change| change.recipe));
    }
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
