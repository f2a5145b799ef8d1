//! The interpreter's tuned kernels: pure functions over slices of channels-last tensors.
//!
//! A kernel with weights packs them once, in `new`, which reads only the channels, groups and kernel sizes
//! of its geometry. It then serves any image size and padding, so the bands of a tiled layer share it.
//! `run` allocates nothing: `scratch_len` says how many `f32`s it needs on rayon's current pool.
//!
//! Tensors and scratch that start on a 64-byte boundary are fastest. Results do not depend on the number
//! of threads.

mod activation;
mod attention;
mod binary;
mod broadcast;
mod conv;
mod conv_transpose;
mod convert;
mod copy;
mod depthwise;
mod epilogue;
mod gather;
mod gemm;
mod image;
mod integer;
mod math;
mod matmul;
mod normalize;
mod panels;
mod parallel;
mod patches;
mod pool;
mod quantized;
mod recurrent;
mod reduce;
mod resample;
mod rows;
mod simd;
mod sliding;
mod softmax;
mod sparse_conv;
mod strips;
#[cfg(test)]
mod tests;
mod transpose;
mod views;
mod winograd;

pub(super) use activation::{activate, unary};
pub(super) use attention::{attention, attention_scratch_len};
pub(super) use binary::{binary, choose};
pub(super) use conv::Conv;
pub(super) use conv_transpose::ConvTranspose;
pub(super) use convert::convert;
pub(super) use copy::copy;
pub(super) use epilogue::Epilogue;
pub(super) use gather::gather;
pub(super) use image::Image;
pub(super) use integer::{Integers, run_integer_step};
pub(super) use matmul::{matmul, matmul_scratch_len};
pub(super) use normalize::{normalize, normalize_scratch_len};
pub(super) use pool::pool;
pub(super) use quantized::{DynamicWeights, Rescaling, quantize_dynamically};
pub(super) use quantized::{QuantizedConv, quantized_binary, quantized_pool};
pub(super) use recurrent::{Recurrent, Sequences};
pub(super) use reduce::{arg_reduce, reduce};
pub(super) use resample::{interpolate, interpolate_scratch_len, nearest};
pub(super) use softmax::softmax;
