//! The models' interfaces, the inputs that are tried, and the options.

use std::sync::{Arc, Mutex};

use aidge_rs::ops::{Binary, Op, Unary};
use aidge_rs::{
    Build, DType, Difference, Dim, Fact, Graph, Method, Model, Tensor, VerifyError, VerifyOptions, verify,
};

use super::text::model_on;
use super::{check, model_of, times};
use crate::net::for_any;

#[test]
fn a_size_taken_for_even_is_caught() {
    let shape = [1.into(), 1.into(), Dim::named("width")];
    let flat = model_of(&shape, |graph, x| graph.reshape(x, &[-1]).unwrap());
    let in_pairs = model_of(&shape, |graph, x| {
        let pairs = graph.reshape(x, &[-1, 2]).unwrap();
        graph.reshape(pairs, &[-1]).unwrap()
    });
    let options = VerifyOptions::default();
    let verification = verify(&flat, &in_pairs, &options).unwrap();
    assert!(verification.difference.is_some() && verification.runs == 2, "{verification}");
}

#[test]
fn an_open_size_that_a_weight_forces_is_found() {
    let of = |op: Unary| {
        model_of(&["rows", "length", "features"].map(Dim::named), |graph, x| {
            let weight = graph.constant(Tensor::new([10, 3], (0..30).map(|k| k as f32).collect()).unwrap());
            let product = graph.add(Op::MatMul, &[x, weight]).unwrap();
            graph.add(op, &[product]).unwrap()
        })
    };
    let against = |op| verify(&of(Unary::Relu), &of(op), &VerifyOptions::default()).unwrap();
    let same = against(Unary::LeakyRelu { alpha: 0.0 });
    assert!(same.is_verified() && same.runs == 2, "{same}");
    assert!(against(Unary::Abs).difference.is_some());
}

#[test]
fn a_few_float_settings_do_not_make_tokens_a_table() {
    let of = |target: [i64; 2]| {
        let mut graph = Graph::new(17);
        let tokens = Fact::new(DType::I64, [Dim::named("N"), 4.into()]);
        let tokens = graph.add_input("tokens", tokens).unwrap();
        graph.add_input("speed", Fact::new(DType::F32, [3])).unwrap();
        let y = graph.reshape(tokens, &target).unwrap();
        graph.add_output("y", y).unwrap();
        Model::new(graph)
    };
    let verification = verify(&of([-1, 4]), &of([1, -1]), &VerifyOptions::default()).unwrap();
    assert!(verification.to_string().ends_with("not int64 3x4"), "{verification}");
}

#[test]
fn strings_are_drawn_too() {
    let of = |op: &str| model_on(Fact::new(DType::String, [8, 8]), &format!("y = {op} x"));
    assert_eq!(check(&of("Identity"), &of("Transpose")).difference.unwrap().tensor(), Some("y"));
}

#[test]
fn other_labels_are_a_difference() {
    let of = |labels: [i64; 2]| {
        let op = Op::ZipMap { labels: Tensor::vector(labels) };
        model_of(&[4.into(), 2.into()], |graph, x| graph.add(op.clone(), &[x]).unwrap())
    };
    let agree = |a, b| verify(&of(a), &of(b), &VerifyOptions::default()).unwrap().is_verified();
    assert!(agree([0, 1], [0, 1]) && !agree([0, 1], [1, 0]));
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
fn an_open_size_that_became_fixed_gets_a_warning() {
    let of = |batch: Dim| model_of(&[batch, 4.into()], |graph, x| graph.add(Unary::Neg, &[x]).unwrap());
    let warnings =
        |original, other| verify(&of(original), &of(other), &VerifyOptions::default()).unwrap().warnings();
    assert!(warnings(Dim::named("N"), 1.into())[0].starts_with("input `x` has an open size in the original"));
    assert!(warnings(1.into(), Dim::named("N")).is_empty());
}

#[test]
fn a_mask_is_zeros_and_ones() {
    let of = |last: &str| {
        let text = format!("m = Cast 1 x; one = 1; off = Sub one m; low = -3.4e38; s = Mul off low; {last}");
        model_on(Fact::new(DType::I64, [2, 16]), &text)
    };
    let verification = check(&of("y = Softmax s"), &of("t = Identity s; y = Softmax t"));
    assert!(verification.is_verified() && verification.runs == 2, "{verification}");
}

#[test]
fn a_masked_image_is_no_mask() {
    let of = |op: Unary| {
        let mut graph = Graph::new(17);
        let x = graph.add_input("masked_image", Fact::new(DType::F32, [3, 8])).unwrap();
        let y = graph.add(op, &[x]).unwrap();
        graph.add_output("y", y).unwrap();
        Model::new(graph)
    };
    assert!(
        verify(&of(Unary::Relu), &of(Unary::Abs), &VerifyOptions::default()).unwrap().difference.is_some()
    );
}

/// A model that counts to `factor` times its input, as a voice lays out its sound.
fn counting(factor: &str, last: &str) -> onnx_protobuf::ModelProto {
    let text = format!("k = {factor}; end = Mul x k; zero = 0; one = 1; steps = Range zero end one; {last}");
    model_on(Fact::new(DType::F32, [0usize; 0]), &text)
}

#[test]
fn an_input_that_sets_a_size_is_positive() {
    for_any(8, |mut choices| {
        let mut options = VerifyOptions::default();
        options.seed = choices.noise.u32(..).into();
        let models = ["y = Neg steps", "y = Abs steps"].map(|last| super::load(&counting("9", last)));
        let verification = verify(&models[0], &models[1], &options).unwrap();
        assert!(verification.difference.is_some() && verification.runs == 1, "{verification}");
    });
}

#[test]
fn the_shape_of_an_unknown_result_is_guessed_from_what_reads_it() {
    let of = |op: Unary| {
        let model = model_of(&[2.into(), 5.into()], |graph, x| {
            let weights =
                [[5, 3], [3, 4]].map(|shape| Tensor::new(shape, vec![0.5f32; shape[0] * shape[1]]).unwrap());
            let [first, second] = weights.map(|weight| graph.constant(weight));
            let hidden = graph.add(Op::MatMul, &[x, first]).unwrap();
            let product = graph.add(Op::MatMul, &[hidden, second]).unwrap();
            graph.add(op, &[product]).unwrap()
        });
        let mut proto =
            <onnx_protobuf::ModelProto as protobuf::Message>::parse_from_bytes(&model.to_bytes()).unwrap();
        let graph = proto.graph.as_mut().unwrap();
        graph.value_info.clear();
        graph.node[0].domain = "example".into();
        proto
    };
    let right = check(&of(Unary::Relu), &of(Unary::LeakyRelu { alpha: 0.0 }));
    assert!(right.is_verified() && right.method == Method::Regions, "{right}");
    assert_eq!(check(&of(Unary::Relu), &of(Unary::Neg)).difference.unwrap().tensor(), Some("y"));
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
fn an_original_that_is_too_large_never_runs_at_its_own_size() {
    let huge = model_of(&[(1 << 39).into()], |graph, x| graph.add(Unary::Neg, &[x]).unwrap());
    let mut options = VerifyOptions::default();
    options.memory_limit = Some(1 << 16);
    assert_eq!(verify(&huge, &huge, &options).unwrap().smaller_shape, Some(vec![4096]));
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
