//! The interpreter's tuned kernels: pure functions over slices of channels-last tensors.
//!
//! A kernel with weights packs them once, in `new`, which reads only the channels, groups and kernel sizes
//! of its geometry. It then serves any image size and padding, so the bands of a tiled layer share it.
//! `run` allocates nothing: `scratch_len` says how many `f32`s it needs on rayon's current pool.
//!
//! Tensors and scratch that start on a 64-byte boundary are fastest. Results do not depend on the number
//! of threads.

mod activation;
mod binary;
mod conv;
mod conv_transpose;
mod depthwise;
mod epilogue;
mod gemm;
mod math;
mod matmul;
mod normalize;
mod panels;
mod parallel;
mod patches;
mod pool;
mod quantized;
mod simd;
mod sliding;
mod strips;
#[cfg(test)]
mod tests;
mod transpose;
mod views;
mod winograd;

pub(crate) use activation::{Unary, activate, unary};
pub(crate) use binary::{Binary, binary};
pub(crate) use conv::Conv;
pub(crate) use conv_transpose::ConvTranspose;
pub(crate) use epilogue::{Epilogue, Residual};
pub(crate) use matmul::MatMul;
pub(crate) use normalize::{layer_norm, softmax};
pub(crate) use pool::{Pool, pool};
pub(crate) use quantized::{QuantizedConv, dequantize, quantize, quantized_binary, quantized_pool};
pub(crate) use transpose::transpose;
