//! A graph as fused, channels-last steps over one arena: the one program behind the interpreter and the C.
//!
//! Take `y = Relu(Conv(x)) + 1`, followed by a Softmax over the channels. The caller's `x` and the result are
//! channels-first, as in ONNX, while kernels want the channels innermost. The four nodes become:
//!
//! | Step | Reads | Writes | Why |
//! |---|---|---|---|
//! | Copy | the input | block 0 | It moves the channels to the inside |
//! | Conv | block 0 | block 1 | The Relu is part of it |
//! | Binary | block 1 | block 1 | Nothing else reads the sums, so it works in place |
//! | Softmax | block 1 | block 2 | Block 0 is dead by now, so block 2 may lie at the same offset |
//! | Copy | block 2 | the output | It moves the channels back |
//!
//! That takes three passes:
//!
//! 1. [`hints`] walks from the outputs back, and notes the layout and the destination wanted of each tensor.
//! 2. [`pass`] turns the nodes into steps that each write fresh blocks. Each family of operators has a file,
//!    which adds methods to [`lowering::Lowering`]. A form that no kernel covers is [`error::Declined`] with a
//!    reason, and the node then falls back on the reference.
//! 3. [`arena`] drops needless copies, lets steps work in place, and gives each block its offset.

mod arena;
mod bodies;
mod call;
pub(crate) mod cortex;
mod draft;
mod elementwise;
mod emitter;
pub(crate) mod epilogue;
mod error;
mod fallback;
mod filter;
mod fusion;
mod gates;
pub(crate) mod geometry;
mod headroom;
mod hints;
pub(crate) mod integer;
mod io_layout;
mod lanes;
mod lowering;
pub(crate) mod messages;
mod movement;
mod options;
mod pad;
mod pass;
mod product;
pub(crate) mod program;
mod quantized;
mod quantized_filter;
mod quantized_filter_cache;
mod quantized_weights;
mod resample;
pub(crate) mod rows;
mod spelled_norms;
mod state;
mod statistics;
pub(crate) mod step;
mod tabular;
#[cfg(test)]
mod tests;
pub(crate) mod trees;
pub(crate) mod tuned;
mod view;
pub(crate) mod walk;
mod windows;

pub(crate) use error::Unsupported;
pub(crate) use options::{Backend, Options};
pub(crate) use pass::lower;
