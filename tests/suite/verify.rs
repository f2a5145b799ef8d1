//! `verify` accepts what is equal, and catches and locates what is not.

use std::sync::{Arc, Mutex};

use aidge_rs::ops::{Binary, Conv, Op, Quantization, Unary, Window};
use aidge_rs::{Build, DType, Difference, Dim, Fact, Graph, Method, Model, Tensor, ValueId};
use aidge_rs::{Verification, VerifyError, VerifyOptions, verify};
use onnx_protobuf::{ModelProto, NodeProto};
use protobuf::Message;

const SIZE: usize = 12;

/// How the middle Conv of [`network`] is computed.
#[derive(Clone, Copy, PartialEq)]
enum Middle {
    Whole,
    Tiled,
    /// Each band pads its seam with zeros, where it should read its neighbour's row.
    WithoutHalo,
    /// The second band reads one row too early.
    Shifted,
    /// The weights are one part in a thousand too large.
    Scaled,
}

fn conv(graph: &mut Graph, x: ValueId, [top, bottom]: [usize; 2], factor: f32) -> ValueId {
    let weights = (0..36).map(|k| factor * ((k * 7 % 11) as f32 - 5.0) / 12.0).collect();
    let weight = graph.constant(Tensor::new([2, 2, 3, 3], weights).unwrap());
    graph.add(Conv::new(Window::default().with_pads([top, 1, bottom, 1])), &[x, weight]).unwrap()
}

/// Rounds `x` to 8 bits and back, if `is_8_bit`; the tensor in between is the output `name`.
fn checkpoint(graph: &mut Graph, name: &str, x: ValueId, is_8_bit: bool) -> ValueId {
    if !is_8_bit {
        graph.add_output(name, x).unwrap();
        return x;
    }
    let parameters = [graph.constant(Tensor::scalar(0.05f32)), graph.constant(Tensor::scalar(0i8))];
    let bytes =
        graph.add(Op::QuantizeLinear(Quantization::default()), &[x, parameters[0], parameters[1]]).unwrap();
    graph.add_output(name, bytes).unwrap();
    graph.add(Op::DequantizeLinear(Quantization::default()), &[bytes, parameters[0], parameters[1]]).unwrap()
}

/// Three Convs with the results `first`, `middle` and `last`, of which only `last` is an output.
fn network(middle: Middle, is_8_bit: bool) -> ModelProto {
    let mut graph = Graph::new(17);
    let shape = [Dim::named("N"), 2.into(), SIZE.into(), SIZE.into()];
    let x = graph.add_input("x", Fact::new(DType::F32, shape)).unwrap();
    let x = conv(&mut graph, x, [1, 1], 1.0);
    let x = checkpoint(&mut graph, "first", x, is_8_bit);
    let bands = match middle {
        Middle::Whole | Middle::Scaled => vec![(0..SIZE, [1, 1])],
        Middle::Tiled => vec![(0..7, [1, 0]), (5..SIZE, [0, 1])],
        Middle::WithoutHalo => vec![(0..6, [1, 1]), (6..SIZE, [1, 1])],
        Middle::Shifted => vec![(0..7, [1, 0]), (4..SIZE, [0, 0])],
    };
    let band = |(rows, pads)| {
        let rows = graph.slice(x, 2, rows).unwrap();
        conv(&mut graph, rows, pads, if middle == Middle::Scaled { 1.001 } else { 1.0 })
    };
    let bands: Vec<_> = bands.into_iter().map(band).collect();
    let x = graph.concat(&bands, 2).unwrap();
    let x = checkpoint(&mut graph, "middle", x, is_8_bit);
    let x = conv(&mut graph, x, [1, 1], 1.0);
    checkpoint(&mut graph, "last", x, is_8_bit);

    let mut proto = ModelProto::parse_from_bytes(&Model::new(graph).to_bytes()).unwrap();
    let graph = proto.graph.as_mut().unwrap();
    graph.output.drain(..2);
    graph.value_info.clear();
    // The builder gives the same names to unrelated tensors of two graphs.
    let inner = graph.node.iter_mut().flat_map(|node| node.input.iter_mut().chain(&mut node.output));
    for name in inner.filter(|name| ["conv", "slice", "concat"].iter().any(|kind| name.starts_with(kind))) {
        *name = format!("{name}/{}", middle as u8);
    }
    proto
}

/// Passes `tensor` through an operator that nobody knows, whose result is `result`.
fn with_unknown(mut proto: ModelProto, tensor: &str, result: &str) -> ModelProto {
    let nodes = &mut proto.graph.as_mut().unwrap().node;
    nodes
        .iter_mut()
        .flat_map(|node| &mut node.input)
        .filter(|name| *name == tensor)
        .for_each(|name| *name = result.into());
    let (input, output) = (vec![tensor.into()], vec![result.into()]);
    nodes.push(NodeProto {
        op_type: "Mystery".into(),
        domain: "example".into(),
        input,
        output,
        ..NodeProto::default()
    });
    proto
}

fn load(proto: &ModelProto) -> Model {
    Model::from_bytes(proto.write_to_bytes().unwrap()).unwrap()
}

fn check(original: &ModelProto, other: &ModelProto) -> Verification {
    verify(&load(original), &load(other), &VerifyOptions::default()).unwrap()
}

/// A model of one float input `x`, with the output `y`.
fn model_of(shape: &[Dim], build: impl Fn(&mut Graph, ValueId) -> ValueId) -> Model {
    let mut graph = Graph::new(17);
    let x = graph.add_input("x", Fact::new(DType::F32, shape.to_vec())).unwrap();
    let y = build(&mut graph, x);
    graph.add_output("y", y).unwrap();
    Model::new(graph)
}

fn times(factor: f32) -> Model {
    model_of(&[64.into()], |graph, x| {
        let factor = graph.constant(Tensor::scalar(factor));
        graph.add(Binary::Mul, &[x, factor]).unwrap()
    })
}

#[test]
fn a_right_tiling_is_verified() {
    for (is_8_bit, method) in [(false, Method::Whole), (true, Method::Stretches)] {
        let verification = check(&network(Middle::Whole, is_8_bit), &network(Middle::Tiled, is_8_bit));
        assert!(verification.is_verified() && verification.constant_tensors.is_empty(), "{verification:?}");
        assert_eq!((verification.method, verification.runs), (method, 2));
        assert!(verification.tensors >= 3);
    }
}

#[test]
fn wrong_tilings_are_caught_at_their_rows() {
    for is_8_bit in [false, true] {
        for (middle, rows) in [(Middle::WithoutHalo, 5..7), (Middle::Shifted, 6..SIZE)] {
            let difference = check(&network(Middle::Whole, is_8_bit), &network(middle, is_8_bit)).difference;
            let Some(Difference::Elements { tensor, region, .. }) = difference else {
                panic!("{difference:?}")
            };
            assert_eq!((&*tensor, &region[2]), ("middle", &rows));
        }
    }
}

#[test]
fn slightly_wrong_weights_are_caught_unless_tolerated() {
    let (original, scaled) = (load(&network(Middle::Whole, false)), load(&network(Middle::Scaled, false)));
    let mut options = VerifyOptions::default();
    assert_eq!(verify(&original, &scaled, &options).unwrap().difference.unwrap().tensor(), Some("middle"));
    options.tolerance = Some(1e-2);
    let verification = verify(&original, &scaled, &options).unwrap();
    assert!(verification.is_verified() && verification.largest_error > 9e-4, "{verification}");
}

#[test]
fn regions_behind_an_unknown_operator_are_verified_alone() {
    let original = with_unknown(network(Middle::Whole, false), "first", "unknown");
    for name in ["unknown", "renamed"] {
        let right = check(&original, &with_unknown(network(Middle::Tiled, false), "first", name));
        assert!(right.is_verified() && right.method == Method::Regions, "{right}");
        let wrong = check(&original, &with_unknown(network(Middle::WithoutHalo, false), "first", name));
        assert_eq!(wrong.difference.unwrap().tensor(), Some("middle"));
    }
}

#[test]
fn a_changed_unknown_operator_is_not_called_verified() {
    let original = with_unknown(network(Middle::Whole, false), "first", "unknown");
    let mut other = original.clone();
    other.graph.as_mut().unwrap().node.last_mut().unwrap().op_type = "Enigma".into();
    let verification = check(&original, &other);
    assert_eq!(verification.unverified.iter().map(|gap| &*gap.tensor).collect::<Vec<_>>(), ["unknown"]);
    assert!(!verification.is_verified() && !verification.to_string().contains("verified"), "{verification}");
}

#[test]
fn an_unknown_operator_must_keep_its_operands() {
    let original = with_unknown(network(Middle::Whole, false), "first", "unknown");
    let mut other = original.clone();
    other.graph.as_mut().unwrap().node.last_mut().unwrap().input = vec!["x".into()];
    assert_eq!(check(&original, &other).difference.unwrap().tensor(), Some("first"));
}

#[test]
fn a_batch_taken_for_one_is_caught() {
    let shape = [Dim::named("N"), 4.into()];
    let kept = model_of(&shape, |graph, x| graph.reshape(x, &[-1, 4]).unwrap());
    let pinned = model_of(&shape, |graph, x| graph.reshape(x, &[1, -1]).unwrap());
    let verification = verify(&kept, &pinned, &VerifyOptions::default()).unwrap();
    assert!(matches!(verification.difference, Some(Difference::Tensor { .. })) && verification.runs == 2);
}

#[test]
fn random_indices_are_in_range() {
    let mut graph = Graph::new(17);
    let edges = graph.add_input("edges", Fact::new(DType::I64, [2, 50])).unwrap();
    let (table, row) =
        (graph.constant(Tensor::vector([1f32, 2.0, 3.0])), graph.constant(Tensor::scalar(0i64)));
    let sources = graph.add(Op::Gather { axis: 0 }, &[edges, row]).unwrap();
    let y = graph.add(Op::Gather { axis: 0 }, &[table, sources]).unwrap();
    graph.add_output("y", y).unwrap();
    let model = Model::new(graph);
    let verification = verify(&model, &model, &VerifyOptions::default()).unwrap();
    assert!(verification.is_verified() && verification.constant_tensors.is_empty());
}

#[test]
fn given_inputs_are_used_and_checked() {
    let of = |op: Unary| model_of(&[Dim::named("N")], |graph, x| graph.add(op, &[x]).unwrap());
    let with = |name: &str, tensor: Tensor| {
        let mut options = VerifyOptions::default();
        options.inputs.push((name.into(), tensor));
        verify(&of(Unary::Relu), &of(Unary::Abs), &options)
    };
    assert!(with("x", Tensor::vector([1f32, 2.0])).unwrap().is_verified());
    assert!(!with("x", Tensor::vector([1f32, -2.0])).unwrap().is_verified());
    assert!(matches!(with("x", Tensor::vector([1u8])), Err(VerifyError::Input(_))));
    assert!(matches!(with("z", Tensor::vector([1f32])), Err(VerifyError::Input(_))));
}

#[test]
fn an_output_that_ignores_the_input_is_pointed_out() {
    let model = model_of(&[4.into()], |graph, x| {
        let (zero, bias) =
            (graph.constant(Tensor::scalar(0f32)), graph.constant(Tensor::vector([1f32, 2.0, 3.0, 4.0])));
        let dead = graph.add(Binary::Mul, &[x, zero]).unwrap();
        graph.add(Binary::Add, &[dead, bias]).unwrap()
    });
    for (model, names) in [(model, &["y"][..]), (times(f32::NAN), &["y"]), (times(2.0), &[])] {
        assert_eq!(verify(&model, &model, &VerifyOptions::default()).unwrap().constant_tensors, names);
    }
}

#[test]
fn another_input_shape_is_a_difference() {
    let other = model_of(&[65.into()], |graph, x| graph.add(Unary::Neg, &[x]).unwrap());
    let difference = verify(&times(-1.0), &other, &VerifyOptions::default()).unwrap().difference.unwrap();
    assert_eq!(difference.to_string(), "the models differ: input `x` is float32 65, not float32 64");
}

#[test]
fn progress_rises_to_one() {
    let (shares, mut options) = (Arc::new(Mutex::new(Vec::new())), VerifyOptions::default());
    let seen = shares.clone();
    options.progress = Some(Arc::new(move |share| seen.lock().unwrap().push(share)));
    verify(&times(2.0), &times(2.0), &options).unwrap();
    assert_eq!(*shares.lock().unwrap(), [0.5, 1.0]);
}

#[test]
fn an_original_that_is_too_large_is_refused_before_it_runs() {
    let huge = model_of(&[(1 << 39).into()], |graph, x| graph.add(Unary::Neg, &[x]).unwrap());
    assert!(matches!(verify(&huge, &huge, &VerifyOptions::default()), Err(VerifyError::TooLarge { .. })));
}

#[test]
fn inner_names_can_be_ignored() {
    let of = |first: Unary, second: Unary| {
        model_of(&[8.into()], |graph, x| {
            let x = graph.add(first, &[x]).unwrap();
            let x = graph.add(Op::Identity, &[x]).unwrap();
            graph.add(second, &[x]).unwrap()
        })
    };
    let (a, b, mut options) =
        (of(Unary::Neg, Unary::Tanh), of(Unary::Tanh, Unary::Neg), VerifyOptions::default());
    assert_eq!(verify(&a, &b, &options).unwrap().difference.unwrap().tensor(), Some("identity"));
    options.outputs_only = true;
    assert!(verify(&a, &b, &options).unwrap().is_verified());
}

#[test]
fn an_original_may_refuse_random_inputs_but_not_given_ones() {
    let mut graph = Graph::new(17);
    let x = graph.add_input("x", Fact::new(DType::I32, [4096])).unwrap();
    let y = graph.add(Binary::Div, &[x, x]).unwrap();
    graph.add_output("y", y).unwrap();
    let (model, mut options) = (Model::new(graph), VerifyOptions::default());
    assert_eq!(verify(&model, &model, &options).unwrap().method, Method::Regions);
    options.inputs.push(("x".into(), Tensor::vector([0; 4096])));
    assert!(matches!(verify(&model, &model, &options), Err(VerifyError::Original { .. })));
}
