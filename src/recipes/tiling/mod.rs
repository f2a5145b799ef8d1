//! The policy of tiling: which layers to compute in bands, and in how many.

mod arena;
mod conv;
mod error;
mod fit;
mod outline;
mod plan;
mod search;
mod tile;

pub(crate) use arena::fit_arena;
pub use conv::tile_conv;
pub use error::{Obstacle, TileError};
pub use fit::{Budget, Fit};
pub use tile::{Depth, Tile};

use super::Entry;
pub use crate::bands::Halo;

pub(super) const RECIPES: &[Entry] = &[tile::ENTRY, fit::ENTRY];
