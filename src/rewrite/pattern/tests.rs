use std::cmp::Ordering::Greater;

use super::*;
use crate::ops::{Binary, Conv, Op, Unary, Window};
use crate::{Build, DType, Fact, GraphError, Tensor};

/// `y = Relu(x + Conv(x, w, b))`, `z = Concat(0.5 * y, Conv(y, w))` and `h = Cast(z)`.
fn block() -> Result<Graph, GraphError> {
    let mut graph = Graph::new(17);
    let x = graph.add_input("x", Fact::new(DType::F32, [1, 2, 8, 8]))?;
    let w = graph.constant(ndarray::Array4::<f32>::ones((2, 1, 3, 3)));
    let b = graph.constant(Tensor::vector([1f32, 2.0]));
    let half = graph.constant(Tensor::scalar(0.5f32));
    let conv = Conv::new(Window::default().with_pads([1; 4])).with_groups(2);
    let first = graph.add(conv.clone(), &[x, w, b])?;
    let sum = graph.add(Binary::Add, &[x, first])?;
    let y = graph.add(Unary::Relu, &[sum])?;
    let halves = [graph.add(Binary::Mul, &[half, y])?, graph.add(conv, &[y, w])?];
    let z = graph.add(Op::Concat { axis: -3 }, &halves)?;
    graph.add(Op::Cast { to: DType::F16 }, &[z])?;
    Ok(graph)
}

fn roots(text: &str, graph: &Graph) -> String {
    let all = text.parse::<Pattern>().unwrap_or_else(|error| panic!("{error}")).find_all(graph);
    all.iter().map(|found| graph.label(found.root())).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_construct_finds_what_it_should() {
    let graph = block().unwrap();
    let cases = [
        ("Relu(Add(Conv(x, w, b), skip))", "relu"),
        ("Add(Conv(x, ...), x)", "add"),
        ("Add(Conv(x, w, b), w)", ""),
        ("Conv", "conv conv_1"),
        ("Conv(X, W)", "conv_1"),
        ("Conv(_, _, _)", "conv"),
        ("Conv(x, const, b?)", "conv conv_1"),
        ("Conv(const, ...)", ""),
        ("Conv(_, 1, [1, 2.0])", "conv"),
        ("Conv(_, _, 1)", ""),
        ("Mul(_, 0.5)", "mul"),
        ("Mul(_, 0.501)", ""),
        ("Concat(Conv, Mul)", ""),
        ("Concat(Mul(y:Relu, _), Conv(y, _))", "concat"),
        ("Relu | Clip(x, 0, 6) | Mul", "relu mul"),
        ("Relu?(Add)", "relu"),
        ("Tanh?(Add)", "add"),
        ("Conv[group>1, kernel_shape=3, strides=[1, 1], auto_pad=NOTSET]", "conv conv_1"),
        ("Conv[group<=1] | Conv[pads=0] | Conv[dilations!=1] | Conv[strides=[1]]", ""),
        ("Conv[kernel_shape != [3, 5]](_, _)", "conv_1"),
        ("Concat[axis=1]", "concat"),
        ("Cast[to=float16]", "cast"),
        ("Cast[to=1] | my.Relu | LSTM", ""),
    ];
    for (text, expected) in cases {
        assert_eq!(roots(text, &graph), expected, "{text}");
    }
}

#[test]
fn a_match_has_its_nodes_in_order_and_its_captures() {
    let graph = block().unwrap();
    let found = &"Relu(Add(c:Conv(x, ...), skip))".parse::<Pattern>().unwrap().find_all(&graph)[0];
    assert!(found.nodes().iter().map(|&node| graph.label(node)).eq(["conv", "add", "relu"]));
    let captures = found.captures().map(|(name, value)| (name, graph[value].name()));
    assert!(captures.eq([("c", "conv"), ("x", "x"), ("skip", "x")]));
}

#[test]
fn rust_and_text_give_the_same_pattern() {
    let conv =
        Pattern::op("Conv", [Pattern::capture("x"), Pattern::constant(), Pattern::capture("b").or_omitted()]);
    let inner = conv.comparing("group", &[Greater], 1).named("c").or(Pattern::op("Gemm", []).and_more());
    let built = Pattern::op("Clip", [inner, Pattern::value(0)]).and_more().optional();
    assert_eq!(Ok(built), " Clip?(c:Conv[group > 1](x, const, b?) | Gemm,\r\n0, ...)\n".parse());
}

#[test]
fn errors_point_at_their_column() {
    let deep = "Relu(".repeat(100_000);
    let cases = [
        ("Relu(Add(x, y)", 15, "expected `,` or `)`, but the text ends"),
        ("Relu(é,, y)", 8, "not `,`"),
        ("Relu(x))", 8, "the end of the pattern"),
        ("Add(x,\n  relu(y))", 3, "did you mean `Relu`?"),
        ("conv", 1, "did you mean `Conv`?"),
        ("Frobnicate(x)", 1, "with its domain"),
        ("Conv[groups=2]", 6, "did you mean `group`?"),
        ("Conv[group=two]", 6, "takes numbers"),
        ("Squeeze[axes=0]", 9, "as operand 2"),
        ("Concat(..., x)", 13, "after `...`"),
        ("Relu(x)?", 1, "not optional"),
        ("", 1, "the text ends"),
        (&deep, 321, "limit of 64"),
    ];
    for (text, column, words) in cases {
        let error = text.parse::<Pattern>().unwrap_err();
        assert!(error.column == column && error.why.contains(words), "{error}");
    }
    let shown = "Relu(x y)".parse::<Pattern>().unwrap_err().to_string();
    assert_eq!(shown, "column 8: expected `,` or `)`, not `y`\n  Relu(x y)\n         ^");
}

#[test]
fn no_text_panics() {
    let graph = block().unwrap();
    let pieces = [
        "Add", "Conv", "x", "(", ")", "[", "]", ",", "|", "?", ":", "...", "1", "group=", "'", "é", "\n",
        "-", ".",
    ];
    let mut random = fastrand::Rng::with_seed(0);
    let mut parsed = 0;
    for _ in 0..5000 {
        let text: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        match text.parse::<Pattern>() {
            Ok(pattern) => parsed += pattern.find_all(&graph).len(),
            Err(error) => assert!(error.to_string().ends_with('^')),
        }
    }
    assert!(parsed > 0);
}

#[test]
fn commutative_operands_do_not_multiply_the_work() -> Result<(), GraphError> {
    let mut graph = Graph::new(17);
    let x = graph.add_input("x", Fact::new(DType::F32, [1]))?;
    (0..70).try_fold(x, |sum, _| graph.add(Binary::Add, &[sum, sum]))?;
    // Backtracking would try 2^60 orders before it gave up on the innermost operand.
    let nested =
        |innermost: &str| (0..60).fold(innermost.to_owned(), |inner, k| format!("Add({inner}, v{k})"));
    assert_eq!(roots(&nested("Relu"), &graph), "");
    assert_eq!(roots(&nested("_"), &graph).split(' ').count(), 11);
    Ok(())
}
