//! The arithmetic that an operator takes.

use super::{Composite, Op, Operands, QuantizedPorts};
use crate::tensor::Fact;

/// How an operator's multiply-adds are counted.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Work<'a> {
    /// Only convolutions and matrix products count.
    None,
    Conv,
    ConvTranspose,
    Gemm,
    MatMul,
    Recurrent,
    /// As the operator inside an [`Op::Quantized`], whose operands are on other ports.
    Quantized(&'a Op),
    /// As the nodes of its body.
    Composite(&'a Composite),
}

impl Op {
    /// Whether it is a convolution or a matrix product, or has one inside.
    pub(crate) fn multiplies(&self) -> bool {
        match self.properties().work {
            Work::None => false,
            Work::Quantized(inner) => inner.multiplies(),
            _ => true,
        }
    }

    /// Multiply-adds of convolutions and matrix products; zero for other operators and open shapes.
    pub(crate) fn multiply_adds(&self, inputs: &Operands, output: &Fact) -> u64 {
        self.properties().work.count(inputs, output).unwrap_or(0)
    }
}

impl Work<'_> {
    /// `None` where a size is open.
    fn count(self, inputs: &Operands, output: &Fact) -> Option<u64> {
        let elements = |port| inputs.get(port)?.element_count();
        let per_filter = || elements(1)?.checked_div(inputs.get(1)?.size(0)?);
        let last_size = |fact: &Fact| fact.shape()?.last()?.fixed();
        let (repeats, each) = match self {
            Self::None => return Some(0),
            Self::Conv => (output.element_count()?, per_filter()?),
            Self::ConvTranspose => (elements(0)?, per_filter()?),
            Self::Gemm => (elements(0)?, last_size(output)?),
            Self::MatMul => (output.element_count()?, last_size(inputs.get(0)?)?),
            Self::Recurrent => {
                let sequence = inputs.get(0)?;
                (sequence.size(0)? * sequence.size(1)?, elements(1)? + elements(2)?)
            }
            Self::Composite(op) => {
                let body = op.body(inputs, 1).ok()?;
                let each = body.nodes().map(|(op, inputs, output)| op.multiply_adds(&inputs, output));
                return Some(each.fold(0, u64::saturating_add));
            }
            Self::Quantized(inner) => {
                let operands = QuantizedPorts::of(inner, inputs.count()).inner_operands(inputs);
                return Some(inner.multiply_adds(&operands, output));
            }
        };
        Some((repeats as u64).saturating_mul(each as u64))
    }
}
