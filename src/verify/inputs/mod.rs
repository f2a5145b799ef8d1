//! The shapes and the random values that a run is given.

mod open_sizes;
mod purposes;
mod sampler;
mod sizes;
mod thresholds;

pub(crate) use sampler::Sampler;
pub(crate) use sizes::known_facts;
pub(super) use sizes::{Limit, bytes_to_compare, every_sized_graph, sized_beyond, sized_graphs};
