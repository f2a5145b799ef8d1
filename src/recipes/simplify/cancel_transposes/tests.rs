use crate::recipes::simplify;
use crate::recipes::testing::*;

const NAME: &str = "cancel-transposes";
const TO_LAST: &[usize] = &[0, 2, 3, 1];
const TO_FIRST: &[usize] = &[0, 3, 1, 2];

type Layer = fn(&mut Net, ValueId) -> ValueId;

/// A Conv on an image whose channels are last, as converters write it.
fn conv(net: &mut Net, x: ValueId) -> ValueId {
    let first = net.transpose(x, TO_FIRST);
    let sums = net.padded_conv(first, 4);
    net.transpose(sums, TO_LAST)
}

/// `layer`, on a tensor with its channels last, between two Transposes.
fn sandwich(opset: u32, layer: Layer) -> Model {
    let mut net = Net::with_input(opset, &[N, 4, 5, 6]);
    let last = net.transpose(net.x(), TO_LAST);
    let result = layer(&mut net, last);
    let y = net.transpose(result, TO_FIRST);
    net.giving(&[y])
}

fn biased(net: &mut Net, x: ValueId) -> ValueId {
    let bias = net.weights(&[net.fact(x).size(3).unwrap()]);
    net.add(Binary::Add, &[x, bias])
}

fn padded(net: &mut Net, x: ValueId) -> ValueId {
    net.add_with(Op::Pad { mode: PadMode::Edge }, x, &[&[0, 1, 0, 0, 0, 0, 2, 0]])
}

fn joined(net: &mut Net, x: ValueId) -> ValueId {
    let part = net.slice(x, 3, 1..3).unwrap();
    net.add(Op::Concat { axis: -1 }, &[part, x])
}

fn gated(net: &mut Net, x: ValueId) -> ValueId {
    let mean = net.add_with(Reduce::new(Reduction::Mean), x, &[&[1, 2]]);
    net.add(Binary::Mul, &[x, mean])
}

#[test]
fn transposes_cancel_through_each_kind_of_node() {
    for opset in [9, 18] {
        rewrites(NAME, &sandwich(opset, biased), "Add");
        rewrites(NAME, &sandwich(opset, padded), "Pad");
        rewrites(NAME, &sandwich(opset, joined), "Slice Concat");
        rewrites(NAME, &sandwich(opset, gated), "ReduceMean Mul");
    }
    let softmax: Layer = |net, x| net.add(Op::Softmax { axis: -1, flatten: false }, &[x]);
    rewrites(NAME, &sandwich(13, softmax), "Softmax");
    ignores(NAME, &sandwich(11, softmax));
}

#[test]
fn scales_and_quantized_weights_follow_their_axis() {
    let model = sandwich(13, |net, x| {
        let per_channel = |axis| Quantization { axis, ..Quantization::default() };
        let scales = net.constant(Tensor::vector([0.5f32, 0.25, 0.125, 0.0625]));
        let bytes = net.constant(Tensor::vector([1i8, -2, 3, 9]));
        let bias = net.add(Op::DequantizeLinear(per_channel(0)), &[bytes, scales]);
        let sum = net.add(Binary::Add, &[x, bias]);
        let rounded = net.add(Op::QuantizeLinear(per_channel(3)), &[sum, scales]);
        net.add(Op::DequantizeLinear(per_channel(3)), &[rounded, scales])
    });
    rewrites(NAME, &model, "DequantizeLinear Add QuantizeLinear DequantizeLinear");
}

#[test]
fn a_reduction_that_drops_the_moved_axes_swallows_the_transpose() {
    for (axes, expected) in [(&[1, 2][..], "ReduceMax"), (&[1], "ReduceMax Transpose")] {
        let mut net = Net::with_input(17, &[N, 4, 5, 6]);
        let last = net.transpose(net.x(), TO_LAST);
        let y = net.add_with(Reduce { keep_dims: false, ..Reduce::new(Reduction::Max) }, last, &[axes]);
        rewrites(NAME, &net.giving(&[y]), expected);
    }
}

#[test]
fn a_transpose_leaves_an_8_bit_group_for_the_bytes_outside() {
    let mut net = Net::with_input(17, &[1, 5, 6, 3]);
    let x = net.requantized(net.x());
    let sums = conv(&mut net, x);
    let y = net.requantized(sums);
    let expected = "QuantizeLinear Transpose DequantizeLinear Conv QuantizeLinear Transpose DequantizeLinear";
    rewrites(NAME, &net.giving(&[y]), expected);
}

#[test]
fn nothing_moves_that_would_gain_nothing() {
    let mut net = Net::with_input(17, &[4, 4]);
    let turned = net.transpose(net.x(), &[1, 0]);
    let y = net.add(Unary::Tanh, &[turned]);
    ignores(NAME, &net.giving(&[y]));

    let mut net = Net::with_input(17, &[4, 4]);
    let inner = net.add(Unary::Tanh, &[net.x()]);
    let turned = net.transpose(inner, &[1, 0]);
    let y = net.add(Binary::Add, &[inner, turned]);
    ignores(NAME, &net.giving(&[y]));
}

#[test]
fn a_shared_weight_is_not_copied() {
    let mut net = Net::with_input(17, &[1, 4, 5, 6]);
    let last = net.transpose(net.x(), TO_LAST);
    let weight = net.weights(&[5, 6, 4]);
    let sum = net.add(Binary::Add, &[last, weight]);
    let other = net.input(&[4, 2]);
    let outputs = [net.transpose(sum, TO_FIRST), net.add(Op::MatMul, &[weight, other])];
    declines(NAME, &net.giving(&outputs), "shared");
}

#[test]
fn a_converted_network_keeps_only_the_transposes_at_its_ends() {
    let residual: Layer = |net, x| {
        let x = conv(net, x);
        let change = conv(net, x);
        net.add(Binary::Add, &[x, change])
    };
    let layers: [Layer; 7] =
        [conv, biased, padded, joined, gated, residual, |net, x| net.add(Unary::Tanh, &[x])];
    for_any(40, |choices| {
        let mut net = Net::choosing(choices);
        let mut x = net.input(&[1, 3, 4, 2]);
        x = conv(&mut net, x);
        for _ in 0..net.random.usize(1..7) {
            x = net.pick(&layers)(&mut net, x);
        }
        x = conv(&mut net, x);
        let (result, _) = verified(&simplify(), &net.giving(&[x]));
        assert_eq!(operators(&result).matches("Transpose").count(), 2, "{}", result.graph());
    });
}
