//! The policy of tiling: which layers to compute in bands, and in how many.

mod arena;
mod budget;
mod conv;
mod error;
mod fit;
mod ladder;
mod obstacle;
mod outline;
mod plan;
mod search;
mod tile;

pub(crate) use arena::fit_arena;
pub use budget::Budget;
pub use conv::tile_conv;
pub use error::TileError;
pub use fit::Fit;
pub use obstacle::Obstacle;
pub use tile::{Depth, Tile};

use super::Entry;
pub use crate::bands::Halo;

pub(super) const RECIPES: &[Entry] = &[tile::ENTRY, fit::ENTRY];
