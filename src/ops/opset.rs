//! What each opset offers, and which inputs older opsets take as attributes.

use super::{Binary, Op, Operands, Reduce, Reduction};
use crate::tensor::Dim;

/// Older opsets are read, but get no new nodes: their operators lack integers and shape inference, and no
/// current runtime runs them.
const OLDEST_WRITTEN_OPSET: u32 = 6;

/// How an attribute of an older opset holds what is now an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Held {
    Int,
    Ints,
    Floats,
    /// One float, which has the first input's type when it is an input.
    Element,
}

/// An input's port, and the name and form of the attribute that stands for it.
pub(crate) type HeldInput = (usize, &'static str, Held);

impl Op {
    /// The inputs that `opset` takes as attributes.
    pub(crate) fn held_inputs(&self, opset: u32) -> &'static [HeldInput] {
        use Held::*;
        match (self, opset) {
            (Self::Clip, ..11) => &[(1, "min", Element), (2, "max", Element)],
            (Self::Pad { .. }, ..11) => &[(1, "pads", Ints), (2, "value", Element)],
            (Self::Dropout, ..12) => &[(1, "ratio", Element)],
            (Self::Slice, ..10) => &[(1, "starts", Ints), (2, "ends", Ints), (3, "axes", Ints)],
            (Self::Split { .. }, ..13) => &[(1, "split", Ints)],
            (Self::TopK { .. }, ..10) => &[(1, "k", Int)],
            (Self::Reshape { .. }, ..5) => &[(1, "shape", Ints)],
            (Self::Resize(_), ..9) => &[(2, "scales", Floats)],
            (Self::Reduce(Reduce { kind: Reduction::Sum, .. }), 13..) => &[],
            (Self::Squeeze | Self::Unsqueeze, ..13) | (Self::Reduce(_), ..18) => &[(1, "axes", Ints)],
            (Self::Quantized(inner), _) if matches!(**inner, Self::Reduce(_)) => &[(5, "axes", Ints)],
            _ => &[],
        }
    }

    /// Whether `opset` can express this operator on these inputs.
    pub(crate) fn is_in_opset(&self, opset: u32, inputs: &Operands) -> bool {
        let has = |port| inputs.get(port).is_some();
        let rank = inputs.get(0).and_then(|fact| fact.rank());
        let is_holdable =
            |&(port, ..): &HeldInput| inputs.get(port).is_none_or(|fact| fact.constant().is_some());
        let suits = match self {
            Self::Slice => opset >= 10 || !has(4),
            Self::Pad { .. } => opset >= 18 || !has(3),
            Self::DFT(op) if opset < 20 => op.axis.is_some() && !has(2),
            Self::DFT(op) => op.axis.is_none(),
            Self::Resize(_) => opset >= 11 || !has(3),
            Self::Gemm(_) => (opset >= 11 || has(2)) && (opset >= 29 || rank.is_none_or(|rank| rank == 2)),
            &Self::Softmax { axis, flatten } | &Self::LogSoftmax { axis, flatten } => {
                flatten == (opset < 13) || axis == -1 || rank.is_some_and(|rank| axis + 1 == rank as i64)
            }
            _ => true,
        };
        suits
            && self.first_opset().max(OLDEST_WRITTEN_OPSET) <= opset
            && self.can_broadcast(opset, inputs)
            && self.held_inputs(opset).iter().all(is_holdable)
    }

    /// Whether `opset` broadcasts these inputs as NumPy does, which all opsets do from 8 on.
    fn can_broadcast(&self, opset: u32, inputs: &Operands) -> bool {
        let shape = |port| inputs.shape(port).ok();
        match (self, opset) {
            (Self::Variadic(_), ..8) => (1..inputs.count()).all(|port| {
                shape(0).zip(shape(port)).is_some_and(|(a, b)| a.len() == b.len() && ends_with(a, b))
            }),
            // Before opset 7, PRelu has one slope for each channel, and does not broadcast.
            (Self::Binary(Binary::PRelu), ..7) => false,
            (Self::Binary(_), ..7) => shape(0).zip(shape(1)).is_some_and(|(a, b)| repeats_over(a, b)),
            (Self::Gemm(gemm), ..7) => match (gemm.shape(inputs), shape(2)) {
                (Ok(result), Some(bias)) => repeats_over(&result, bias),
                _ => false,
            },
            _ => true,
        }
    }
}

/// The only broadcasts before opset 7: `part` is one element, or has the last axes of `whole`.
fn repeats_over(whole: &[Dim], part: &[Dim]) -> bool {
    ends_with(whole, part) || part.len() <= whole.len() && part.iter().all(|size| *size == Dim::Fixed(1))
}

fn ends_with(whole: &[Dim], part: &[Dim]) -> bool {
    part.len() <= whole.len() && whole.iter().rev().zip(part.iter().rev()).all(|(a, b)| a.is_same(b))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::{Pool, Unary, Variadic};
    use crate::tensor::{DType, Fact};

    fn first_with(op: impl Into<Op>, shapes: &[&[usize]]) -> Option<u32> {
        let op = op.into();
        let facts: Vec<_> = shapes.iter().map(|shape| Fact::new(DType::F32, shape.to_vec())).collect();
        (1..=8).find(|&opset| op.is_in_opset(opset, &facts.iter().map(Some).collect()))
    }

    #[test]
    fn an_old_opset_gets_only_the_nodes_that_it_has() {
        assert_eq!(first_with(Unary::Relu, &[&[2]]), Some(6));
        assert_eq!(first_with(Unary::Sin, &[&[2]]), Some(7));
        let counting = Pool { count_include_pad: true, ..Pool::default() };
        assert_eq!(first_with(Op::AveragePool(counting), &[&[1, 1, 4]]), Some(7));
        assert_eq!(first_with(Binary::Add, &[&[2, 3], &[3]]), Some(6));
        assert_eq!(first_with(Binary::Add, &[&[2, 3], &[1]]), Some(6));
        assert_eq!(first_with(Binary::Add, &[&[2, 3], &[2, 1]]), Some(7));
        assert_eq!(first_with(Binary::Add, &[&[3], &[2, 3]]), Some(7));
        assert_eq!(first_with(Variadic::Sum, &[&[2, 3], &[2, 3]]), Some(6));
        assert_eq!(first_with(Variadic::Sum, &[&[2, 3], &[3]]), Some(8));
    }
}
