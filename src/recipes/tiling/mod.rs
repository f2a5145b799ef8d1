//! The policy of tiling: which layers to compute in bands, and how. `bands` is the mechanism.
//!
//! # How a plan is found
//!
//! A plan is a path over the boundaries between layers. Each edge is a stage: a layer left whole, or a region with
//! its cut. For `conv1 conv2 pool dense`, two of the paths are:
//!
//! ```text
//! | conv1 | conv2 | pool | dense |        all whole: 900 KiB
//! | conv1   conv2   pool | dense |        one region in 8 bands: 140 KiB
//! ```
//!
//! 1. [`outline`] estimates the memory of every region that is worth a look, in a few operations each.
//! 2. [`menu`] turns each outline into candidates: by halo, strips and parts.
//! 3. [`route`] finds the best path over the candidates: that of the lowest peak, or the fastest within a ceiling.
//! 4. [`search`] schedules that path for its exact cost. Where an estimate was too low it corrects it, and routes again.
//! 5. [`repeats`] proposes orders in which large tensors are computed again in place of being kept, and [`planner`]
//!    searches each.
//!
//! Only the plan that wins is written as nodes, by [`solution`].
//!
//! Three files ask for plans: [`fit`] for the peak of an ONNX file, [`arena`] for the arena of a lowered program, and
//! [`tile`] for a given number of slices. The last has a menu of its own, [`every_conv`], and no repeats.

mod advice;
mod arena;
mod budget;
mod candidate;
mod conv;
mod error;
mod every_conv;
mod fit;
mod key_blocks;
mod menu;
mod obstacle;
mod outline;
mod planner;
mod repeats;
mod replay;
mod route;
mod search;
mod solution;
#[cfg(test)]
mod tests;
mod tile;

pub use advice::Tradeoff;
pub(crate) use advice::tradeoff;
pub(crate) use arena::{ArenaRequest, arithmetic_for_arena, bytes_beside_arena, fit_arena};
pub use budget::{Arithmetic, Budget};
pub use conv::tile_conv;
pub use error::TileError;
pub use fit::Fit;
pub use obstacle::Obstacle;
pub use tile::{Depth, Tile};

use super::Entry;
pub use crate::bands::{Halo, Plan, Region, Strips};

pub(super) const RECIPES: &[Entry] = &[tile::ENTRY, fit::ENTRY];
