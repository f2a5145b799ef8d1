use prost::Message;

use crate::ops::{Binary, Op, Unary};
use crate::recipes::testing::{operators, reloaded};
use crate::recipes::{RecipeFile, named};
use crate::rewrite::{Outcome, RewriteError};
use crate::schema::{
    AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, ValueInfoProto, attribute_kind,
};
use crate::{Build, DType, Fact, Graph, GraphError, Model, VerifyOptions, verify};

/// Four times `Neg(Elu(x))`. The third has another alpha, and the last Elu is also read elsewhere.
fn chain(opset: u32) -> Result<Model, GraphError> {
    let mut graph = Graph::new(opset);
    let mut x = graph.add_input("x", Fact::new(DType::F32, [8]))?;
    let mut inner = x;
    for alpha in [1.0, 1.0, 0.5, 1.0] {
        inner = graph.add(Unary::Elu { alpha }, &[x])?;
        x = graph.add(Unary::Neg, &[inner])?;
    }
    let y = graph.add(Binary::Mul, &[x, inner])?;
    graph.add_output("y", y)?;
    Ok(Model::new(graph))
}

fn wrap(model: &mut Model, settings: &[(&str, &str)]) -> Result<Outcome, RewriteError> {
    let mut file = RecipeFile::built_in("wrap").unwrap();
    for (key, value) in settings.iter() {
        file.set(key, value).unwrap();
    }
    let outcome = file.pipeline().unwrap().apply(model)?;
    *model = reloaded(model);
    Ok(outcome)
}

#[test]
fn equal_matches_share_a_function_and_nest_and_inline_again() {
    let original = chain(17).unwrap();
    let mut model = original.clone();
    let outcome = wrap(&mut model, &[("pattern", "Neg(Elu)")]).unwrap();
    assert_eq!(operators(&model), "EluNeg_1 EluNeg_1 EluNeg Elu Neg Mul");
    assert!(outcome.refusals[0].reason.contains("another reader"));

    wrap(&mut model, &[("pattern", "local.EluNeg(local.EluNeg_1)"), ("name", "Pair")]).unwrap();
    assert_eq!((&*operators(&model), model.functions().len()), ("EluNeg_1 Pair Elu Neg Mul", 3));
    assert!(verify(&original, &model, &VerifyOptions::default()).unwrap().is_verified());

    assert_eq!(named("inline").unwrap().apply(&mut model).unwrap().count("inline"), 2);
    assert_eq!((operators(&model), model.functions().len()), (operators(&original), 0));
}

#[test]
fn an_old_ir_version_is_raised_only_on_request() {
    let mut model = chain(11).unwrap();
    assert!(wrap(&mut model, &[("pattern", "Elu")]).unwrap_err().to_string().contains("raise-ir=true"));
    wrap(&mut model, &[("pattern", "Elu"), ("raise-ir", "true")]).unwrap();
    assert_eq!((model.ir_version(), model.functions().len()), (8, 2));
}

fn node(op: &str, inputs: &[&str], output: &str, attribute: Vec<AttributeProto>) -> NodeProto {
    let domain = op.starts_with(char::is_lowercase).then(|| "local".into());
    let input = inputs.iter().map(|&name| name.into()).collect();
    let output = vec![output.into()];
    NodeProto { op_type: Some(op.into()), domain, input, output, attribute, ..NodeProto::default() }
}

fn float(name: &str, value: Result<f32, &str>) -> Vec<AttributeProto> {
    let f = value.ok();
    let ref_attr_name = value.err().map(Into::into);
    vec![AttributeProto {
        name: Some(name.into()),
        kind: Some(attribute_kind::FLOAT),
        f,
        ref_attr_name,
        ..Default::default()
    }]
}

fn function(name: &str, node: Vec<NodeProto>) -> FunctionProto {
    let (input, output) = (vec!["a".into(), "b".into()], vec!["out".into()]);
    FunctionProto {
        name: Some(name.into()),
        domain: Some("local".into()),
        input,
        output,
        node,
        ..Default::default()
    }
}

/// A model of `nodes`, from `x` to `y`.
fn calling(nodes: Vec<NodeProto>, functions: Vec<FunctionProto>) -> Model {
    let mut proto = ModelProto::decode(&chain(17).unwrap().to_bytes()[..]).unwrap();
    (proto.graph.as_mut().unwrap().node, proto.functions) = (nodes, functions);
    Model::from_bytes(proto.encode_to_vec()).unwrap()
}

#[test]
fn attributes_come_from_the_call_or_the_function_or_the_operator() {
    let inner = function(
        "inner",
        vec![node("Clip", &["a", "b"], "x", vec![]), node("Elu", &["x"], "out", float("alpha", Err("k")))],
    );
    let outer = function("outer", vec![node("inner", &["a"], "out", float("k", Err("slope")))]);
    let outer = FunctionProto { attribute_proto: float("slope", Ok(0.25)), ..outer };
    let calls = [
        ("outer", "x", "p", float("slope", Ok(0.5))),
        ("outer", "p", "q", vec![]),
        ("inner", "q", "y", vec![]),
    ];
    let model = calling(calls.map(|(op, x, y, with)| node(op, &[x], y, with)).into(), vec![inner, outer]);
    let inlined = model.inlined().unwrap();
    let graph = inlined.graph();
    for (tensor, alpha) in [("p", 0.5), ("q", 0.25), ("y", 1.0)] {
        assert_eq!(*graph[graph.find_node(tensor).unwrap()].op(), Op::Unary(Unary::Elu { alpha }));
    }
    assert_eq!(operators(&inlined), "Clip Elu Clip Elu Clip Elu");
}

#[test]
fn subgraphs_follow_the_names_of_the_call() {
    let branch = |name: &str, op| {
        let output = vec![ValueInfoProto { name: Some("x".into()), ..Default::default() }];
        let graph = GraphProto { node: vec![node(op, &["a"], "x", vec![])], output, ..Default::default() };
        AttributeProto { name: Some(name.into()), g: Some(graph.into()), ..Default::default() }
    };
    let choice =
        node("If", &["b"], "out", vec![branch("then_branch", "negate"), branch("else_branch", "Abs")]);
    let functions =
        vec![function("choose", vec![choice]), function("negate", vec![node("Neg", &["a"], "out", vec![])])];
    let model = calling(
        vec![node("IsNaN", &["x"], "c", vec![]), node("choose", &["x", "c"], "y", vec![])],
        functions,
    );
    let inlined = model.inlined().unwrap();
    let choice = &inlined.graph()[inlined.graph().find_node("y").unwrap()];
    assert_eq!(choice.branch(true).unwrap().to_string(), "choose/x = Neg(x)\n");
}

#[test]
fn recursion_and_explosion_are_refused_at_once() {
    let refusal = |functions| {
        calling(vec![node("f0", &["x"], "y", vec![])], functions).inlined().unwrap_err().to_string()
    };
    assert!(refusal(vec![function("f0", vec![node("f0", &["a"], "out", vec![])])]).contains("nest deeper"));
    let level =
        |k: usize| function(&format!("f{k}"), vec![node(&format!("f{}", k + 1), &["a"], "out", vec![]); 10]);
    assert!(refusal((0..12).map(level).collect()).contains("limit of 4000000 nodes"));
}
