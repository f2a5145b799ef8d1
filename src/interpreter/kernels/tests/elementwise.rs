//! Maps, arithmetic, normalisation and transposition.

use super::*;
use crate::interpreter::kernels::{Binary, Unary, activate, binary, layer_norm, softmax, transpose, unary};
use crate::lower::epilogue::Activation;

const SPECIAL: [f32; 9] = [0.0, -0.0, 1e-30, -1e-30, 1e30, -1e30, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

/// Checks each result on its own: within a few units in the last place, or else within `slack`.
fn check_map(op: ops::Unary, slack: f32, map: impl Fn(Option<&[f32]>, &mut [f32]) + Sync) {
    for_cases(3, |rng| {
        let spread = (0..600).map(|_| (rng.f32() * 2.0 - 1.0) * pick(rng, &[0.01, 1.0, 6.0, 110.0]));
        let input: Vec<_> = spread.chain(SPECIAL).collect();
        let wanted = values::<f32>(&expected(Op::Unary(op), &[&Tensor::vector(input.clone())]));
        let (mut copied, mut in_place) = (vec![0.0; input.len()], input.clone());
        map(Some(&input), &mut copied);
        map(None, &mut in_place);
        assert_close(&in_place, &copied, 0.0, op);
        for ((x, actual), wanted) in input.iter().zip(copied).zip(wanted) {
            if !(0.0..=slack).contains(&(actual - wanted).abs()) {
                assert_close(&[actual], &[wanted], 1e-6, (op, x));
            }
        }
    });
}

#[test]
fn activations_match() {
    for (activation, op, slack) in [
        (Activation::RELU, ops::Unary::Relu, 0.0),
        (Activation::LeakyRelu { alpha: 0.1 }, ops::Unary::LeakyRelu { alpha: 0.1 }, 0.0),
        (Activation::HardSwish, ops::Unary::HardSwish, 2e-7),
        (
            Activation::HardSigmoid { alpha: 0.2, beta: 0.5 },
            ops::Unary::HardSigmoid { alpha: 0.2, beta: 0.5 },
            1e-7,
        ),
        (Activation::Sigmoid, ops::Unary::Sigmoid, 1e-37),
        (Activation::Silu, ops::Unary::Swish { alpha: 1.0 }, 1e-35),
        (Activation::Tanh, ops::Unary::Tanh, 0.0),
        (Activation::Gelu, ops::Unary::Gelu { tanh: false }, 4e-7),
        (Activation::GeluTanh, ops::Unary::Gelu { tanh: true }, 2e-7),
    ] {
        check_map(op, slack, |input, output| activate(&activation, input, output));
    }
}

#[test]
fn unary_functions_match() {
    for (function, op, slack) in [
        (Unary::Abs, ops::Unary::Abs, 0.0),
        (Unary::Neg, ops::Unary::Neg, 0.0),
        (Unary::Sqrt, ops::Unary::Sqrt, 0.0),
        (Unary::Reciprocal, ops::Unary::Reciprocal, 0.0),
        (Unary::Exp, ops::Unary::Exp, 1e-44),
        (Unary::Erf, ops::Unary::Erf, 0.0),
    ] {
        check_map(op, slack, |input, output| unary(function, input, output));
    }
}

#[test]
fn prelu_takes_a_slope_for_each_channel() {
    for_cases(9, |rng| {
        let (rows, channels) = (rng.usize(1..200), rng.usize(1..40));
        let (input, slopes) = (floats(rng, &[rows, channels]), floats(rng, &[channels]));
        let mut output = vec![0.0; input.len()];
        activate(&Activation::PRelu(values(&slopes).into()), Some(&values(&input)), &mut output);
        assert_eq!(output, values::<f32>(&expected(Op::Binary(ops::Binary::PRelu), &[&input, &slopes])));
    });
}

#[test]
fn arithmetic_matches() {
    let operators = [
        (Binary::Add, Op::Binary(ops::Binary::Add)),
        (Binary::Sub, Op::Binary(ops::Binary::Sub)),
        (Binary::Mul, Op::Binary(ops::Binary::Mul)),
        (Binary::Div, Op::Binary(ops::Binary::Div)),
        (Binary::Min, Op::Variadic(ops::Variadic::Min)),
        (Binary::Max, Op::Variadic(ops::Variadic::Max)),
    ];
    for_cases(60, |rng| {
        let (rows, channels) = (rng.usize(1..100), rng.usize(1..30));
        let mut shapes = [[rows, channels], pick(rng, &[[rows, channels], [1, channels], [1, 1]])];
        rng.shuffle(&mut shapes);
        let mut value = || if rng.u8(..8) == 0 { pick(rng, &SPECIAL) } else { rng.f32() - 0.5 };
        let [left, right] = shapes.map(|shape| random(&shape, &mut value));
        let (operator, op) = pick(rng, &operators);
        let wanted = values::<f32>(&expected(op, &[&left, &right]));
        let (left, in_place) = (values(&left), left.len() == wanted.len() && rng.bool());
        let mut output = if in_place { left.clone() } else { vec![0.0; wanted.len()] };
        binary(operator, (!in_place).then_some(&left), &values(&right), &mut output);
        assert_close(&output, &wanted, 0.0, (operator, shapes));
    });
}

#[test]
fn normalisations_match() {
    for_cases(12, |rng| {
        let (rows, len) = (rng.usize(1..60), rng.usize(1..50));
        let input = random(&[rows, len], || rng.f32() * 300.0);
        let (scale, bias) = (floats(rng, &[len]), floats(rng, &[len]));
        let mut output = vec![0.0; input.len()];
        softmax(len, &values(&input), &mut output);
        assert_close(
            &output,
            &values(&expected(Op::Softmax { axis: -1, flatten: false }, &[&input])),
            1e-6,
            len,
        );
        layer_norm(&values(&scale), Some(&values(&bias)), 1e-5, &values(&input), &mut output);
        let wanted = expected(Op::LayerNormalization { axis: -1, epsilon: 1e-5 }, &[&input, &scale, &bias]);
        assert_close(&output, &values(&wanted), 1e-5, len);
    });
}

#[test]
fn transposes_match() {
    fn check<T: Element + bytemuck::Pod + Send + Sync + PartialEq + std::fmt::Debug>(input: Tensor) {
        let mut output = vec![T::zeroed(); input.len()];
        transpose(input.shape()[0], input.shape()[1], &values::<T>(&input), &mut output);
        assert_eq!(output, values::<T>(&expected(Op::Transpose { perm: vec![1, 0] }, &[&input])));
    }
    for_cases(45, |rng| {
        let shape = [(); 2].map(|()| pick(rng, &[1, 2, 3, 4, 7, 33, 70]));
        check::<f32>(floats(rng, &shape));
        check::<u8>(random(&shape, || rng.u8(..)));
    });
}
