//! The goldens' nodes in other forms: written anew, and with open sizes.

use super::{golden, models};
use crate::graph::ValueId;
use crate::onnx::{read_op, write_op};
use crate::ops::{Op, Operands};
use crate::tensor::{Dim, Fact};

#[test]
fn each_operator_reads_back_as_it_is_written() {
    for model in models() {
        let graph = model.graph();
        let opset = model.graph().opset();
        for id in graph
            .nodes()
            .filter(|&id| !matches!(graph[id].op, Op::If | Op::Loop | Op::Scan(_) | Op::Ensemble(_)))
        {
            let node = &graph[id];
            let dtype = graph.operands(id).dtype(0).unwrap_or_default();
            let constant = |port| graph[node.input(port)?].constant();
            let written =
                write_op(&node.op, opset, node.outputs.len(), constant, |port| node.input(port).is_some());
            assert!(node.op.is_in_opset(opset, &graph.operands(id)), "opset {opset}: {:?}", node.op);

            // onnxruntime accepted the attributes that were read. Only tensors are written in another form.
            let read = node.source.as_ref().unwrap();
            let is_known = |name| read.attribute.iter().any(|known| known.name() == name);
            let holds_tensor = matches!(node.op, Op::Constant(_) | Op::Tabular(_));
            assert!(holds_tensor || written.attribute.iter().all(|it| is_known(it.name())), "{written:?}");
            assert_eq!((written.op_type(), written.domain()), (read.op_type(), read.domain()));

            let (op, held) = read_op(&written.into(), opset, dtype);
            // As text, since NaN does not equal itself.
            assert_eq!(format!("{op:?}"), format!("{:?}", node.op), "opset {opset}");
            let ports = node.op.held_inputs(opset).iter().map(|held| held.0);
            assert_eq!(held, Vec::from_iter(ports.filter_map(|port| Some((port, constant(port)?.clone())))));
        }
    }
}

#[test]
fn what_is_inferred_from_open_sizes_holds_for_the_real_ones() {
    let mut random = fastrand::Rng::with_seed(0);
    let mut symbolic = 0;
    for model in models() {
        let graph = model.graph();
        for node in graph.nodes().map(|node| &graph[node]).flat_map(|node| std::iter::repeat_n(node, 10)) {
            // Each open size is named after its value.
            let mut open = |&size: &usize| match random.usize(..4) {
                0 => Dim::Unknown,
                1 => size.into(),
                _ => Dim::named(&size.to_string()),
            };
            let mut opened = |value: ValueId| match (graph[value].constant(), golden(graph, value)) {
                (Some(constant), _) => constant.clone().into(),
                (None, tensor) => Fact::new(tensor.dtype(), tensor.shape().iter().map(&mut open)),
            };
            let facts: Vec<_> = node.inputs.iter().map(|input| input.map(&mut opened)).collect();
            let inferred =
                node.op.infer(&Operands(facts.iter().map(Option::as_ref).collect()), node.outputs.len());
            let inferred = inferred.unwrap_or_else(|why| panic!("{:?} of {facts:?}: {why}", node.op));
            for (fact, output) in inferred.iter().zip(node.outputs()) {
                let real = |dim: &Dim| dim.substitute(|name| Dim::Fixed(name.parse().unwrap()));
                let closed = Fact::of(fact.dtype, fact.shape().map(|dims| dims.iter().map(real).collect()));
                let holds = closed.unify(&golden(graph, output).clone().into()).is_some();
                assert!(holds, "{:?} of {facts:?} gives {fact}", node.op);
                symbolic += usize::from(closed.shape != fact.shape);
            }
        }
    }
    assert!(symbolic > 1000, "{symbolic}");
}
