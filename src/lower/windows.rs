//! Convolution and pooling, on channels-last images.

use super::call::{Call, NOT_COMPUTED};
use super::draft::Draft;
use super::epilogue::Quantization;
use super::error::{Lowered, OrDecline, require};
use super::filter::Filtering;
use super::geometry::Geometry;
use super::lowering::Lowering;
use super::step::{Kind, Pooling};
use super::view::{View, channels_last};
use crate::ops::Sweep;
use crate::tensor::DType;

/// Declines a node whose types or axes the kernels of convolution and pooling do not cover.
pub(super) fn check_window_kernel(call: &Call) -> Lowered {
    let is_float = matches!(call.operands.dtype(0)?, DType::F32 | DType::F16);
    require(is_float || call.quantized.is_some(), "its image is neither float32, float16 nor quantised")?;
    check_spatial_axes(call)
}

fn check_spatial_axes(call: &Call) -> Lowered {
    require((3..=5).contains(&call.rank()), "its image does not have one to three spatial axes")
}

impl Lowering<'_> {
    pub fn conv(&mut self, call: &Call, mut sweeps: Vec<Sweep>, groups: usize) -> Lowered {
        check_window_kernel(call)?;
        let image = match self.fused_pad(call.required(0)?) {
            Some((unpadded, amounts)) => {
                for (sweep, (before, after)) in sweeps.iter_mut().zip(amounts) {
                    sweep.before += before;
                    sweep.after += after;
                }
                self.view(unpadded).or_decline(NOT_COMPUTED)?
            }
            None => self.input(call, 0)?,
        };
        let geometry = Geometry::of_sweeps(&image.shape, &call.shape, &sweeps, groups);
        let draft = self.filter(call, &Filtering { image, geometry, channel_axis: 1, is_swapped: false })?;
        self.slide(call, &draft);
        Ok(())
    }

    pub fn pool(&mut self, call: &Call, pooling: Pooling, sweeps: &[Sweep]) -> Lowered {
        let image = self.input(call, 0)?;
        if pooling == Pooling::Max && image.dtype.is_8_bit() && image.quantization.is_none() {
            return self.pool_integers(call, image, sweeps);
        }
        check_window_kernel(call)?;
        let mut output = self.result_quantization(call);
        if pooling == Pooling::Max {
            // A maximum is one of the input's bytes, so the result can keep the input's quantisation.
            output = output.or(image.quantization);
        }
        let quantizations = image.quantization.zip(output).map(Into::into);
        self.slide(call, &pool_draft(call, pooling, image, sweeps, quantizations));
        Ok(())
    }

    /// A MaxPool of bytes that stand for themselves.
    fn pool_integers(&mut self, call: &Call, image: View, sweeps: &[Sweep]) -> Lowered {
        check_spatial_axes(call)?;
        let unscaled = Quantization::of_integers(image.dtype);
        let draft = pool_draft(call, Pooling::Max, image, sweeps, Some([unscaled; 2]));
        let result = self.apply(&draft, &call.shape, &channels_last(call.rank()));
        self.finish(call, result.with_quantization(None));
        Ok(())
    }

    fn slide(&mut self, call: &Call, draft: &Draft) {
        let result = match self.chunk_height(call, draft) {
            Some(height) => self.apply_in_chunks(draft, &call.shape, height),
            None => self.apply(draft, &call.shape, &channels_last(call.rank())),
        };
        self.finish_draft(call, draft, result);
    }
}

/// The windows from an image of shape `input` to one of shape `output`, both in ONNX's order of axes.
fn pool_draft(
    call: &Call,
    pooling: Pooling,
    image: View,
    sweeps: &[Sweep],
    bytes: Option<[Quantization; 2]>,
) -> Draft {
    let kind =
        Kind::Pool(pooling, Box::new(Geometry::of_sweeps(&image.shape, &call.shape, sweeps, 1)), bytes);
    let quantization = bytes.map(|[_, output]| output);
    Draft { kind, image, parameters: Vec::new(), residual: None, quantization, result: call.result }
}
