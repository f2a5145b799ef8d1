//! Right and wrong tilings of one network.

use aidge_rs::ops::{Conv, Op, Quantization, Window};
use aidge_rs::{
    Build, DType, Difference, Dim, Fact, Graph, Method, Model, Tensor, ValueId, VerifyOptions, verify,
};
use onnx_protobuf::{ModelProto, NodeProto};
use protobuf::Message;

use super::{check, load};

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
