//! QDQ groups in integer arithmetic alone, as TFLite Micro's reference kernels compute them.
//!
//! Take `y = Q(DQ(a) * DQ(b))`, with scales 0.5, 0.25 and 2. ONNX multiplies floats. Here the lowering turns
//! `0.5 * 0.25 / 2` into a [`Multiplier`], `2^30` with a shift of -3, and the step computes
//!
//! ```text
//! y = clamp(multiplier.apply((a - a_zero) * (b - b_zero)) + y_zero)
//! ```
//!
//! A group whose operator has no such arithmetic is lowered as under ONNX's rounding. Ordinary 8-bit
//! convolutions are in `quantized_filter.rs`, since they differ from ONNX's only in their multipliers.

mod elementwise;
pub(crate) mod fixed_point;
mod group;
mod layers;
pub(crate) mod step;
mod sums;
mod tables;

use super::call::Call;
use super::lowering::Lowering;
use super::step::Pooling;
use crate::graph::Rounding;
use crate::ops::{Op, Reduction};
pub(crate) use fixed_point::Multiplier;
pub(super) use group::Target;

impl Lowering<'_> {
    /// Lowers `call` and the rest of its group in integers.
    ///
    /// `None` means that integer arithmetic does not apply to this operator, these operands or the graph's
    /// rounding, and that the caller must lower the node in the ordinary way. That is the usual case and no
    /// refusal, so it carries no reason. If the ordinary lowering declines too, its reason is reported.
    pub fn integer_operator(&mut self, call: &Call) -> Option<()> {
        let is_tflite = self.graph.rounding() == Rounding::Tflite;
        let operands = &call.operands;
        match call.op {
            // These have no other kernel under either rounding.
            Op::Cast { .. } if self.sum_of_widened(call).is_some() => Some(()),
            Op::DequantizeLinear(_) => self.defer_wide_dequantization(call),
            Op::QuantizeLinear(_) => self.integer_quantize(call),
            _ if !is_tflite => None,

            Op::Cast { .. } => self.average_of_sums(call),
            Op::Unary(_) | Op::Clip => self.integer_function(call),
            Op::Binary(_) | Op::Variadic(_) => self.integer_arithmetic(call),
            Op::Conv(conv) => self.integer_convolution(call, &conv.sweeps(operands).ok()?, conv.groups),
            Op::ConvTranspose(op) => {
                self.integer_convolution(call, &op.sweeps(operands).ok()?, op.conv.groups)
            }
            Op::Gemm(_) | Op::MatMul => self.integer_product(call),
            Op::AveragePool(pool) => {
                let pooling = Pooling::Average { count_padding: pool.count_include_pad };
                self.integer_pool(call, pooling, &pool.sweeps(operands).ok()?)
            }
            Op::GlobalAveragePool => self.integer_reduce(call, Reduction::Mean, None),
            Op::GlobalMaxPool => self.integer_reduce(call, Reduction::Max, None),
            Op::Reduce(op) => self.integer_reduce(call, op.kind, Some(op.axes(operands).ok()?)),
            Op::ArgMax(op) | Op::ArgMin(op) => self.integer_search(call, op),
            Op::Softmax { axis, flatten } => self.integer_softmax(call, *axis, *flatten),
            Op::Resize(resize) => self.integer_bilinear(call, resize),
            _ => None,
        }
    }
}
