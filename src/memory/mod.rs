//! How much memory a graph needs, and when.

mod arena;
mod cost;
mod liveness;

pub(crate) use arena::{Block, place_blocks};
pub use cost::Cost;
pub use liveness::Io;
pub(crate) use liveness::{Buffer, Timeline, is_in_place, storage, stored_bits, stored_bytes, usage};
