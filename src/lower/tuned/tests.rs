//! Each of the interpreter's own steps is chosen where it should be, and gives what the reference gives.

use crate::graph::{Build, ValueId};
use crate::lower::step::Kind;
use crate::lower::{Options, lower};
use crate::ops::{Binary, Cell, Direction, Op, Recurrent, Unary};
use crate::tensor::{DType, Tensor};
use crate::testing::assert_runs_as_reference;
use crate::testing::net::{Net, for_any};

/// Asserts that `net` runs right, in so many of the interpreter's own steps and otherwise only `others` and copies.
#[track_caller]
fn assert_tuned(net: &Net, tuned: usize, others: usize) {
    let program = lower(&net.graph, &Options::default()).unwrap();
    let computing = program.steps.iter().filter(|step| !matches!(step.kind, Kind::Copy(_)));
    let (own, rest): (Vec<_>, Vec<_>) = computing.partition(|step| matches!(step.kind, Kind::Tuned(_)));
    assert_eq!([own.len(), rest.len()], [tuned, others], "{}", net.graph);
    assert_runs_as_reference(&net.graph);
}

/// `[batch, rows, heads, depth]`, seen with the axes `perm`.
fn heads(net: &mut Net, shape: [usize; 4], perm: &[usize]) -> ValueId {
    let x = net.input(&shape);
    net.transpose(x, perm)
}

#[test]
fn attention_is_one_step() {
    for_any(25, |choices| {
        let mut net = Net::choosing(choices);
        let [queries, keys, depth, value_depth] = [30, 70, 20, 40].map(|end| net.random.usize(1..end));
        let key_heads = net.pick(&[1, 3]);
        let q = heads(&mut net, [2, queries, 3, depth], &[0, 2, 1, 3]);
        let k = if net.random.bool() {
            heads(&mut net, [2, keys, key_heads, depth], &[0, 2, 3, 1])
        } else {
            net.input(&[key_heads, depth, keys])
        };
        let v = heads(&mut net, [2, keys, key_heads, value_depth], &[0, 2, 1, 3]);
        let mut scores = net.add(Op::MatMul, &[q, k]);
        if net.random.bool() {
            scores = net.with_number(Binary::Div, scores, 0.3);
        }
        if let Some(shape) = net.pick(&[None, Some(vec![2, 1, 1, keys]), Some(vec![queries, keys])]) {
            let mask = net.input(&shape);
            scores = net.add(Binary::Add, &[mask, scores]);
        }
        let weights = net.add(Op::Softmax { axis: -1, flatten: false }, &[scores]);
        net.check(Op::MatMul, &[weights, v]);
        assert_tuned(&net, 1, 0);
    });
}

#[test]
fn attention_whose_weights_are_an_output_stays_apart() {
    let mut net = Net::new();
    let x = net.input(&[4, 4]);
    let scores = net.add(Op::MatMul, &[x, x]);
    let weights = net.add(Op::Softmax { axis: 1, flatten: false }, &[scores]);
    net.check(Op::MatMul, &[weights, x]);
    net.output(weights);
    assert_tuned(&net, 0, 3);
}

#[test]
fn a_dynamically_quantised_layer_is_two_steps_and_a_product_of_scales() {
    for_any(20, |choices| {
        let mut net = Net::choosing(choices);
        let [rows, depth, columns] = [9, 70, 70].map(|end| net.random.usize(1..end));
        let x = net.input(&[2, rows, depth]);
        let parts = net.graph.add_node(Op::DynamicQuantizeLinear, &[Some(x)], 3).unwrap();
        let zero_count = net.pick(&[1, columns]);
        let dtype = net.pick(&[DType::I8, DType::U8]);
        let [weights, zeros] = [vec![depth, columns], vec![zero_count]].map(|shape| {
            let bytes: Vec<_> = (0..shape.iter().product()).map(|k: usize| (k * 89 + depth) as u8).collect();
            net.graph.constant(Tensor::from_bytes(dtype, shape, bytes.into()).unwrap())
        });
        let weight_scales = net.filled(&[zero_count], 0.01);
        let scale = net.add(Binary::Mul, &[parts[1], weight_scales]);
        let sums = net.add(Op::MatMulInteger, &[parts[0], weights, parts[2], zeros]);
        let y = net.add(Op::Cast { to: DType::F32 }, &[sums]);
        let y = net.add(Binary::Mul, &[y, scale]);
        let bias = net.weights(&[columns]);
        let y = net.add(Binary::Add, &[bias, y]);
        net.check(Unary::Relu, &[y]);
        assert_tuned(&net, 2, 1);
    });
}

#[test]
fn a_recurrent_layer_is_one_step() {
    for_any(40, |choices| {
        let mut net = Net::choosing(choices);
        let [steps, batch, features, hidden] = [6, 40, 9, 22].map(|end| net.random.usize(1..end));
        let op = Recurrent {
            direction: net.pick(&[Direction::Forward, Direction::Reverse, Direction::Bidirectional]),
            batch_first: net.random.bool(),
            linear_before_reset: net.random.bool(),
            ..Recurrent::new(net.pick(&[Cell::Rnn, Cell::Gru, Cell::Lstm]), hidden)
        };
        let [passes, sums] = [op.passes(), op.cell.gates() * hidden];
        let shape = |first, last| if op.batch_first { [batch, first, last] } else { [first, batch, last] };
        let mut inputs = vec![Some(net.input(&shape(steps, features)))];
        inputs.extend([features, hidden].map(|depth| Some(net.weights(&[passes, sums, depth]))));
        inputs.extend([net.random.bool().then(|| net.weights(&[passes, 2 * sums])), None]);
        for _ in 0..op.cell.states() {
            inputs.push(net.random.bool().then(|| net.input(&shape(passes, hidden))));
        }
        let count = 1 + op.cell.states();
        let results = net.graph.add_node(Op::Recurrent(op), &inputs, count).unwrap();
        for &result in &results[net.random.usize(0..2)..] {
            net.output(result);
        }
        assert_tuned(&net, 1, 0);
    });
}
