//! The weights of one step, in the form that its kernel reads.

use std::borrow::Cow;

use bytemuck::{Pod, cast_slice};

use super::kernels::{self, Epilogue};
use super::memory::Operands;
use crate::lower::step::Kind;
use crate::lower::tuned::Tuned;

pub(super) enum Packed {
    Conv(kernels::Conv),
    Transposed(kernels::ConvTranspose),
    Quantized(kernels::QuantizedConv),
    Dynamic(kernels::DynamicWeights),
    Recurrent(kernels::Recurrent),
}

fn values<T: Pod>(bytes: &[u8]) -> Cow<'_, [T]> {
    bytemuck::try_cast_slice(bytes)
        .map_or_else(|_| Cow::Owned(bytemuck::pod_collect_to_vec(bytes)), Cow::Borrowed)
}

impl Packed {
    /// `None` unless `kind` has weights. `bias` is the input after them, whatever it is to that kind.
    pub fn new(kind: &Kind, weights: &[u8], bias: &[u8]) -> Option<Self> {
        Some(match kind {
            Kind::Conv(conv) if conv.transposed => {
                Self::Transposed(kernels::ConvTranspose::new(&conv.geometry, &values(weights), &values(bias)))
            }
            Kind::Conv(conv) => Self::Conv(kernels::Conv::new(
                &conv.geometry,
                &values(weights),
                &values(bias),
                conv.is_reproducible,
            )),
            Kind::QuantizedConv(geometry, scaling) => Self::Quantized(kernels::QuantizedConv::new(
                geometry,
                cast_slice(weights),
                &values(bias),
                scaling,
            )),
            Kind::Tuned(tuned) => match &**tuned {
                Tuned::DynamicProduct(how) => {
                    Self::Dynamic(kernels::DynamicWeights::new(how, cast_slice(weights), &values(bias)))
                }
                Tuned::Recurrent(how) => {
                    Self::Recurrent(kernels::Recurrent::new(how, &values(weights), &values(bias)))
                }
                Tuned::Attention(_) | Tuned::DynamicQuantize => return None,
            },
            _ => return None,
        })
    }

    /// The floats of scratch that it needs for a step of `kind`.
    pub fn scratch_len(&self, kind: &Kind) -> usize {
        kind.geometry().map_or(0, |geometry| match self {
            Self::Conv(kernel) => kernel.scratch_len(geometry),
            Self::Transposed(kernel) => kernel.scratch_len(geometry),
            Self::Quantized(kernel) => kernel.scratch_len(geometry),
            Self::Dynamic(_) | Self::Recurrent(_) => unreachable!("their steps have no windows"),
        })
    }

    /// Runs a step of a `kind` that it was packed for.
    pub fn run(&self, kind: &Kind, mut operands: Operands, scratch: &mut [f32]) {
        match (self, kind) {
            (Self::Quantized(kernel), Kind::QuantizedConv(geometry, _)) => {
                kernel.run(geometry, operands.image(), operands.output(0), scratch)
            }
            (_, Kind::Conv(conv)) => {
                let residual = conv.residual.map(|order| (operands.input(3), order));
                let epilogue = Epilogue { activation: &conv.activation, residual };
                let output = operands.output(0);
                match self {
                    Self::Conv(kernel) => {
                        kernel.run(&conv.geometry, operands.image(), &epilogue, output, scratch)
                    }
                    Self::Transposed(kernel) => {
                        kernel.run(&conv.geometry, operands.input(0), &epilogue, output, scratch)
                    }
                    _ => unreachable!("a float convolution has float weights"),
                }
            }
            _ => unreachable!("weights are packed for convolutions"),
        }
    }
}
