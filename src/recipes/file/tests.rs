use super::*;
use crate::ops::{Binary, Op, Unary};
use crate::recipes::testing::{operators, verified};
use crate::rewrite::Outcome;
use crate::{Build, DType, Fact, Graph, GraphError, Model, Tensor, ValueId};

type Body = fn(&mut Graph, ValueId) -> Result<ValueId, GraphError>;

/// Applies one rule to a graph of `body`, and returns the operators of the result, once that is verified.
fn rewritten(opset: u32, pattern: &str, replacement: &str, body: Body) -> (String, Outcome) {
    let mut graph = Graph::new(opset);
    let x = graph.add_input("x", Fact::new(DType::F64, [2, 3])).unwrap();
    body(&mut graph, x).and_then(|y| graph.add_output("y", y)).unwrap();
    let text =
        format!("version = 1\n[[rule]]\nname = 'own'\npattern = '{pattern}'\nreplacement = '{replacement}'");
    let (result, outcome) =
        verified(&text.parse::<RecipeFile>().unwrap().pipeline().unwrap(), &Model::new(graph));
    (operators(&result), outcome)
}

fn relus(graph: &mut Graph, x: ValueId) -> Result<ValueId, GraphError> {
    (0..4).try_fold(x, |value, _| graph.add(Unary::Relu, &[value]))
}

#[test]
fn a_shrinking_rule_repeats_and_a_growing_one_runs_once() {
    assert_eq!(rewritten(17, "Relu(Relu(x))", "Relu(x)", relus).0, "Relu");
    assert_eq!(rewritten(17, "Relu(y:Relu)", "y", relus).0, "Relu");
    assert_eq!(rewritten(17, "Relu(x)", "Abs(Relu(x))", relus).1.count("own"), 4);
}

#[test]
fn numbers_take_the_type_and_the_form_that_their_operator_needs() {
    assert_eq!(rewritten(17, "Relu(x)", "Max(x, 0)", relus).0, "Max Max Max Max");
    assert_eq!(rewritten(17, "Relu(x)", "LeakyRelu[alpha=0](x)", relus).1.count("own"), 4);
    for opset in [9, 18] {
        let replacement = "Squeeze(Clip(Unsqueeze(x, [0]), 0), [0])";
        assert!(rewritten(opset, "Relu(x)", replacement, relus).0.starts_with("Unsqueeze Clip Squeeze"));
    }
}

#[test]
fn a_captured_operator_keeps_its_attributes() {
    let body: Body = |graph, x| {
        let turned = graph.add(Op::Transpose { perm: vec![1, 0] }, &[x])?;
        graph.add(Unary::Elu { alpha: 0.3 }, &[turned])
    };
    assert_eq!(rewritten(17, "f:Elu(t:Transpose(x))", "t(f(x))", body).0, "Elu Transpose");
}

#[test]
fn unsafe_places_are_declined_with_a_reason() {
    let reason = |opset, pattern, replacement, body| {
        rewritten(opset, pattern, replacement, body).1.refusals.remove(0).reason
    };
    let shared: Body = |graph, x| {
        let negative = graph.add(Unary::Neg, &[x])?;
        let size = graph.add(Unary::Abs, &[negative])?;
        graph.add(Binary::Add, &[size, negative])
    };
    assert!(reason(17, "Abs(Neg(x))", "Abs(x)", shared).contains("another reader"));
    assert!(reason(13, "Neg(x)", "HardSwish(x)", shared).contains("opset 13"));
    assert!(reason(17, "Neg(x)", "Neg(x, x)", shared).contains("takes at most 1"));
    assert!(reason(17, "Neg(x)", "Not(x)", shared).contains("no Not for float64"));
    let whole = "Cast[to=float64](Relu(Cast[to=int32](x)))";
    assert!(reason(13, "Neg(x)", whole, shared).contains("opset 13 has no Relu for int32"));
    let widening: Body = |graph, x| {
        let ones = graph.constant(Tensor::new([2, 1, 1], vec![1f64; 2]).unwrap());
        graph.add(Binary::Mul, &[x, ones])
    };
    assert!(reason(17, "Mul(x, 1)", "x", widening).contains("its replacement is float64 2x3"));
}

#[test]
fn faults_name_their_line_and_the_way_out() {
    let rule = "[[rule]]\nname = 'own'\npattern = 'Relu(x)'\n";
    let cases = [
        ("[[steps]]".into(), "line 2: there is no key `steps` here; did you mean `step`?"),
        (
            "[[step]]\nrecipe = 'tile-matmull'".into(),
            "line 3: there is no recipe `tile-matmull`; did you mean `tile-matmul`?",
        ),
        (
            "[[step]]\nrecipe = 'tile-matmul'\nset = { slice = 2 }".into(),
            "line 4: there is no parameter `slice`; did you mean `slices`?",
        ),
        (
            "[[step]]\nrecipe = 'tile-matmul'\nset.slices = 0".into(),
            "line 4: `slices` takes a whole number from 1, not `0`",
        ),
        ("[[step]]\nrecipe = 'tile-matmul'\nslices = 2".into(), "parameters go in `set = { slices = ... }`"),
        ("[step]".into(), "line 2: this must be a list: write [[step]], [[rule]] or recipes = [...]"),
        (String::new(), "no [[step]]"),
        (
            format!("{rule}replacement = 'Abs(y)'"),
            "line 5: the replacement of `own`: the pattern captures no `y`",
        ),
        (
            format!("{rule}replacement = 'Abz(x)'"),
            "column 1: there is no operator `Abz`; did you mean `Abs`?",
        ),
        (format!("{rule}replacement = 'Abs(_)'"), "it may hold only"),
        (format!("{rule}replacement = 'x'\n[[step]]\nrecipe = 'inline'"), "line 3: no step applies `own`"),
        (
            format!("{rule}replacement = 'x'\n{rule}replacement = 'x'"),
            "line 7: there is a recipe `own` already",
        ),
    ];
    for (text, words) in cases {
        let error = format!("version = 1\n{text}").parse::<RecipeFile>().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let error = |text: &str| text.parse::<RecipeFile>().unwrap_err().to_string();
    assert!(error("version = 2\nnew = 1").contains("format version 2"));
    assert!(error("[[step]]\nrecipe = 'inline'").contains("`version = 1`"));
}

#[test]
fn a_file_from_windows_is_the_same() {
    let file: RecipeFile =
        "\u{feff}version = 1\r\n[[step]]\r\nrecipes = ['inline', 'conv-to-matmul']\r\n".parse().unwrap();
    assert_eq!(file.steps(), [["inline", "conv-to-matmul"]]);
}

#[test]
fn every_built_in_name_is_that_of_its_recipe_and_of_no_other() {
    for name in built_in_names() {
        assert_eq!(built_in_names().filter(|&other| other == name).count(), 1, "{name}");
        let file = RecipeFile::built_in(name).unwrap();
        if let (Some(_), Ok(pipeline)) = (Entry::find(name), file.pipeline()) {
            assert!(pipeline.recipes().any(|own| own == name), "{name}");
        }
    }
}
