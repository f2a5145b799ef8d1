//! The mechanism of tiling: computes layers band by band. Which layers and how many bands is for recipes to choose.
//!
//! [`Layers`] says along which axis each group of nodes can be banded. A [`Schedule`] lists the slices, joins and
//! computations of one [`Stage`] and knows their peak memory, without touching the graph, so that a search can try
//! thousands. A [`Writer`] turns the chosen schedules into one patch.

mod band;
mod carry;
mod layer;
mod layers;
mod rearrange;
mod region;
mod resample;
mod schedule;
mod transposed;
mod writer;

pub(crate) use band::BandWriter;
pub use layer::Halo;
pub(crate) use layer::Layer;
pub(crate) use layers::Layers;
pub(crate) use schedule::{Banding, Pieces, Schedule, Stage};
pub(crate) use writer::Writer;
