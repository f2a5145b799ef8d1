//! The arithmetic that an operator takes.

use super::{Op, Operands, QuantizedPorts};
use crate::tensor::Fact;

impl Op {
    /// Multiply-adds of convolutions and matrix products; zero for other operators and open shapes.
    pub(crate) fn multiply_adds(&self, inputs: &Operands, output: &Fact) -> u64 {
        let count = |port| inputs.get(port)?.element_count();
        let per_filter = || count(1)?.checked_div(inputs.get(1)?.size(0)?);
        let (results, each) = match self {
            Self::Conv(_) | Self::ConvInteger(_) => (output.element_count(), per_filter()),
            Self::ConvTranspose(_) => (count(0), per_filter()),
            Self::Gemm(_) => (count(0), output.shape().and_then(|shape| shape.last()?.fixed())),
            Self::MatMul | Self::MatMulInteger => {
                (output.element_count(), inputs.get(0).and_then(|a| a.shape()?.last()?.fixed()))
            }
            Self::Quantized(inner) => {
                return inner.multiply_adds(
                    &QuantizedPorts::of(inner, inputs.count()).inner_operands(inputs),
                    output,
                );
            }
            Self::ChannelsLast(inner) => return inner.multiply_adds(inputs, output),
            _ => return 0,
        };
        (results.unwrap_or(0) as u64).saturating_mul(each.unwrap_or(0) as u64)
    }
}
