//! A graph as fused, channels-last steps over one arena: the one program behind the interpreter and the C.
//!
//! [`hints`] looks ahead at the layout and the destination that each tensor is wanted in. [`lowering`] then
//! turns the nodes into steps that each write fresh memory, with a file for each family of operators.
//! Last, [`sharing`] lets steps work in place and drops the copies that save no memory.

mod call;
mod elementwise;
mod emitter;
pub(crate) mod epilogue;
mod fallback;
mod filter;
mod fusion;
mod gates;
pub(crate) mod geometry;
mod hints;
mod lanes;
mod lowering;
pub(crate) mod messages;
mod movement;
mod pad;
mod product;
pub(crate) mod program;
mod quantized;
mod quantized_filter;
mod resample;
mod sharing;
mod staging;
pub(crate) mod step;
mod tabular;
pub(crate) mod trees;
mod usage;
mod view;
pub(crate) mod walk;
mod windows;

use crate::graph::{Graph, ValueId};
use program::Program;

#[derive(Clone, Debug)]
pub(crate) struct Options {
    /// Of the arena's blocks, in bytes. Wider elements raise it.
    pub alignment: usize,
    /// Tensors to hand to the caller as they are computed.
    pub observed: Vec<ValueId>,
    /// Whether a pixel must get the same bits wherever in an image or a band it lies: no Winograd, and no fusion
    /// that skips a rounding to float16.
    pub is_reproducible: bool,
    /// Whether the last few percent of the arena are worth up to half a second of search.
    pub is_tight: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { alignment: 64, observed: Vec::new(), is_reproducible: false, is_tight: true }
    }
}

/// A node that nothing can compute.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("cannot run {op} node `{node}`: {why}")]
pub(crate) struct Unsupported {
    pub node: String,
    pub op: String,
    pub why: String,
}

/// The program for `graph`, whose inputs must have fixed shapes and whose constants must be folded.
pub(crate) fn lower(graph: &Graph, options: &Options) -> Result<Program, Unsupported> {
    lowering::Lowering::new(graph, options).run()
}
