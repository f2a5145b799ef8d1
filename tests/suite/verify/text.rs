//! Small models, written as `a = Neg x; two = 2; y = Mul a two`.

use onnx_protobuf::attribute_proto::AttributeType;
use onnx_protobuf::{AttributeProto, GraphProto, ModelProto, NodeProto, ValueInfoProto};
use protobuf::Message;

use aidge_rs::{DType, Dim, Fact, Graph, Model};

/// A model of 64 by 64 floats `x`. Its output is the last node's.
pub fn model(text: &str) -> ModelProto {
    model_on(Fact::new(DType::F32, [64, 64].map(Dim::Fixed)), text)
}

pub fn model_on(x: Fact, text: &str) -> ModelProto {
    let mut empty = Graph::new(17);
    empty.add_input("x", x).unwrap();
    let mut proto = ModelProto::parse_from_bytes(&Model::new(empty).to_bytes()).unwrap();
    proto.graph = Some(GraphProto { input: proto.graph.input.clone(), ..graph(text) }).into();
    proto
}

/// A number after `Cast` is the type to cast to, and one in place of an operator is a constant.
pub fn graph(text: &str) -> GraphProto {
    let node: Vec<_> = text.split(';').map(node).collect();
    let name = node.last().unwrap().output[0].clone();
    GraphProto { node, output: vec![ValueInfoProto { name, ..Default::default() }], ..Default::default() }
}

fn node(text: &str) -> NodeProto {
    let words: Vec<_> = text.split_whitespace().collect();
    let (op, inputs, attribute) = match (&words[2..], words[2].parse()) {
        (_, Ok(f)) => {
            ("Constant", &[][..], Some(AttributeProto { f, ..named("value_float", AttributeType::FLOAT) }))
        }
        (["Cast", to, inputs @ ..], _) => (
            "Cast",
            inputs,
            Some(AttributeProto { i: to.parse().unwrap(), ..named("to", AttributeType::INT) }),
        ),
        _ => (words[2], &words[3..], None),
    };
    NodeProto {
        op_type: op.into(),
        input: inputs.iter().map(|&name| name.into()).collect(),
        output: vec![words[0].into()],
        attribute: attribute.into_iter().collect(),
        ..Default::default()
    }
}

/// Gives the last node of `outer` a subgraph.
pub fn nest(outer: &mut GraphProto, name: &str, inner: GraphProto) {
    let attribute = AttributeProto { g: Some(inner).into(), ..named(name, AttributeType::GRAPH) };
    outer.node.last_mut().unwrap().attribute.push(attribute);
}

fn named(name: &str, kind: AttributeType) -> AttributeProto {
    AttributeProto { name: name.into(), type_: kind.into(), ..Default::default() }
}
