use super::{Build, Graph, GraphError, PatchBuilder, ValueId};
use crate::ops::{Binary, Op, Unary};
use crate::tensor::{DType, Dim, Fact, Tensor};

/// `y = Tanh(Relu(Abs(x)))`, and those four values from the input on.
fn chain() -> (Graph, [ValueId; 4]) {
    let mut graph = Graph::new(17);
    let mut values = [graph.add_input("x", Fact::new(DType::F32, [2, 4])).unwrap(); 4];
    for (index, op) in [Unary::Abs, Unary::Relu, Unary::Tanh].into_iter().enumerate() {
        values[index + 1] = graph.add(op, &[values[index]]).unwrap();
    }
    graph.add_output("y", values[3]).unwrap();
    (graph, values)
}

fn operators(graph: &Graph) -> Vec<&str> {
    graph.nodes().map(|node| graph[node].op.name()).collect()
}

#[test]
fn a_replaced_tensor_keeps_its_name_and_what_only_it_read_goes() {
    let (mut graph, [x, abs, relu, _]) = chain();
    let [gone, kept] = [abs, relu].map(|value| graph[value].name().to_owned());
    let mut patch = PatchBuilder::new(&graph, "test");
    let square = patch.add(Binary::Mul, &[x, x]).unwrap();
    let root = patch.add(Unary::Sqrt, &[square]).unwrap();
    patch.add(Unary::Neg, &[x]).unwrap();
    patch.replace(relu, root).unwrap();
    graph.apply(patch.finish().unwrap()).unwrap();

    assert_eq!(operators(&graph), ["Mul", "Sqrt", "Tanh"]);
    assert_eq!(graph.producer(graph.find_value(&kept).unwrap()).unwrap().1.name(), "Sqrt");
    assert!(graph.find_value(&gone).is_none() && graph.name_maker()(&gone) != *gone);
}

#[test]
fn an_output_that_equals_an_input_is_copied_to_keep_both_names() {
    let (mut graph, [x, .., y]) = chain();
    let mut patch = PatchBuilder::new(&graph, "test");
    patch.replace(y, x).unwrap();
    graph.apply(patch.finish().unwrap()).unwrap();
    assert_eq!(graph.to_string(), "y = Identity(x)\n");
}

#[test]
fn a_replacement_of_another_shape_or_type_is_refused() {
    let (graph, [x, abs, ..]) = chain();
    let mut patch = PatchBuilder::new(&graph, "test");
    for wrong in [patch.slice(x, 1, 0..2), patch.add(Op::Cast { to: DType::F64 }, &[x])] {
        assert!(matches!(patch.replace(abs, wrong.unwrap()), Err(GraphError::Mismatch { .. })));
    }
    assert_eq!(patch.replace(x, abs), Err(GraphError::NotReplaceable("x".into())));
}

#[test]
fn a_patch_that_would_make_a_cycle_is_refused() {
    let (graph, [_, abs, _, y]) = chain();
    let mut patch = PatchBuilder::new(&graph, "test");
    let later = patch.add(Unary::Neg, &[y]).unwrap();
    patch.replace(abs, later).unwrap();
    assert_eq!(patch.finish().unwrap_err(), GraphError::OutOfOrder("y".into()));
}

#[test]
fn a_node_that_is_still_needed_cannot_be_consumed() {
    let refusal = |share: fn(&mut Graph, ValueId)| {
        let (mut graph, [x, abs, relu, _]) = chain();
        share(&mut graph, abs);
        let mut patch = PatchBuilder::new(&graph, "test");
        let fused = patch.add(Unary::Abs, &[x]).unwrap();
        patch.replace(relu, fused).unwrap();
        patch.consume(graph[abs].producer().unwrap());
        patch.finish().err()
    };
    assert_eq!(refusal(|_, _| ()), None);
    let exported = refusal(|graph, abs| graph.add_output("z", abs).unwrap());
    assert_eq!(exported, Some(GraphError::IsOutput("z".into())));
    let read = refusal(|graph, abs| drop(graph.add(Unary::Neg, &[abs])));
    assert!(matches!(read, Some(GraphError::HasOtherReader(_))));
}

#[test]
fn a_patch_does_not_apply_once_the_graph_has_changed() {
    let (mut graph, [_, abs, relu, _]) = chain();
    let mut patch = PatchBuilder::new(&graph, "test");
    patch.replace(relu, abs).unwrap();
    let patch = patch.finish().unwrap();
    graph.apply(patch.clone()).unwrap();
    assert_eq!(graph.apply(patch).err(), Some(GraphError::Stale));
    assert_eq!(operators(&graph), ["Abs", "Tanh"]);
}

#[test]
fn a_symbolic_batch_is_followed_through_shape_arithmetic() {
    let mut graph = Graph::new(17);
    let x = graph.add_input("x", Fact::new(DType::F32, [Dim::named("N"), 3.into(), 4.into()])).unwrap();
    let shape = graph.add(Op::Shape { start: 0, end: None }, &[x]).unwrap();
    let first = graph.constant(Tensor::vector([0i64]));
    let rest = graph.ints(&[-1]);
    let batch = graph.add(Op::Gather { axis: 0 }, &[shape, first]).unwrap();
    let target = graph.concat(&[batch, rest], 0).unwrap();
    let rows = graph.add(Op::Reshape { allow_zero: false }, &[x, target]).unwrap();
    assert_eq!(graph[rows].fact().shape(), Some(&[Dim::named("N"), 12.into()][..]));
}

#[test]
fn shapes_that_a_node_cannot_take_leave_the_graph_as_it_was() {
    let (mut graph, [x, .., y]) = chain();
    let bias = graph.constant(Tensor::vector([1f32; 4]));
    graph.add(Binary::Add, &[y, bias]).unwrap();
    let refusal = graph.set_input_shapes([("x", [2, 5])]);
    assert!(matches!(refusal, Err(GraphError::InvalidNode { .. })));
    assert!([x, y].iter().all(|value| graph[value].fact().fixed_shape() == Some(vec![2, 4])));
}
