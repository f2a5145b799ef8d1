//! The losses of classifiers, whose classes are axis 1.

use super::{Builder, Results, Term};
use crate::ops::{Binary, Op, Reduction, Unary};
use crate::tensor::DType;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Loss {
    /// The target that counts for nothing.
    pub ignored: Option<i64>,
    pub reduction: LossReduction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum LossReduction {
    None,
    Sum,
    /// Weighted as the losses are.
    #[default]
    Mean,
}

pub(super) fn cross_entropy<'a>(node: &'a Builder, op: &Loss) -> Results<'a> {
    let log_probabilities = node.input(0).apply(Op::LogSoftmax { axis: 1, flatten: false }, &[]);
    Ok(vec![negative_likelihood(node, log_probabilities, op), log_probabilities])
}

pub(super) fn negative_likelihood<'a>(node: &'a Builder, log_probabilities: Term<'a>, op: &Loss) -> Term<'a> {
    let targets = node.input(1).cast(DType::I64);
    let is_ignored = op.ignored.map(|ignored| targets.binary(Binary::Equal, node.ints(&[ignored])));
    let counted = |term: Term<'a>| match is_ignored {
        Some(is_ignored) => is_ignored.select(term.number(0), term),
        None => term,
    };

    // An ignored target need not be a class, so it looks up the first.
    let classes = counted(targets);
    let picked =
        log_probabilities.apply(Op::GatherElements { axis: 1 }, &[classes.unsqueeze(&[1])]).squeeze(1);
    let weights = match node.optional(2) {
        Some(weights) => weights.gather(0, classes),
        None => classes.binary(Binary::Equal, classes).cast(picked.dtype()),
    };
    let losses = counted(picked.unary(Unary::Neg) * weights);
    let total = |term: Term<'a>| term.reduce(Reduction::Sum, &[]).reshape(&[]);
    match op.reduction {
        LossReduction::None => losses,
        LossReduction::Sum => total(losses),
        LossReduction::Mean => total(losses) / total(counted(weights)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{Build, Graph};
    use crate::model::Model;
    use crate::ops::composite::Kind;
    use crate::tensor::Fact;
    use crate::verify::{Method, VerifyOptions, verify};

    #[test]
    fn verification_draws_targets_that_are_classes() {
        let mut graph = Graph::new(17);
        let scores = graph.add_input("scores", Fact::new(DType::F32, [8, 3])).unwrap();
        let targets = graph.add_input("targets", Fact::new(DType::I64, [8])).unwrap();
        let loss = graph.add(Kind::SoftmaxCrossEntropyLoss(Loss::default()), &[scores, targets]).unwrap();
        graph.add_output("loss", loss).unwrap();
        let model = Model::new(graph);
        assert_ne!(verify(&model, &model, &VerifyOptions::default()).unwrap().method, Method::Regions);
    }
}
