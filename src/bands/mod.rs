//! The mechanism of tiling: it computes layers band by band. Which layers, and in how many bands, is for
//! `recipes::tiling` to choose.
//!
//! # An example
//!
//! Two padded 3 by 3 convolutions, `a = Conv(x)` and `y = Conv(a)`, on 6 rows. A row of `x` or `y` has 10 bytes
//! and one of `a` has 100, so the untiled peak is 660 bytes. In three bands of `y`:
//!
//! ```text
//! round   step                               in use, without x and y
//!   1     a[0..2] = Conv(x[0..3])            200
//!         a[2..3] = Conv(x[1..4])            300    the first round also fills the halo
//!         y[0..2] = Conv(a[0..3])            300
//!         keep a[1..3], the halo             200
//!   2     a[3..5] = Conv(x[2..6])            400
//!         y[2..4] = Conv(a[1..5])            400
//!         keep a[3..5]                       200
//!   3     a[5..6] = Conv(x[4..6])            300
//!         y[4..6] = Conv(a[3..6])            300
//! ```
//!
//! No row is computed twice, and `a` never exists whole. In ONNX each range is a Slice or a Concat, and those
//! copy; the [`Profile`] says whether the runtime does.
//!
//! # From a graph to a patch
//!
//! | Step | Type | What it knows |
//! |---|---|---|
//! | 1 | [`Groups`] | Which nodes run as one, such as a Conv and its Relu |
//! | 2 | [`Layers`] | The results of those groups, and for each direction how each can be cut (its [`Access`]) |
//! | 3 | [`Turns`] | The order in which layers run. A layer that is computed again has several turns |
//! | 4 | [`Stage`] | Some turns that stay whole, or a region of them with its [`Cut`] |
//! | 5 | [`Schedule`] | Every slice, join and band of a stage, and so its exact cost. It touches no graph |
//! | 6 | [`Writer`] | How to turn schedules into one patch, with the nodes from `emit` |
//!
//! Step 5 takes the most files. `region` goes through the strips, `members` wires up the layers of one, and `carry`
//! or `rounds` decides which band comes when. `tracks` cuts the operands of each out of the bands that exist.
//!
//! Directions are numbered by preference. Direction 0, the *first*, is usually the rows of an image.

mod access;
mod carry;
mod directions;
mod emit;
mod groups;
mod layers;
mod members;
mod normalization;
mod order;
mod partial;
mod parts;
mod plan;
mod profile;
mod reduction;
mod region;
mod rounds;
mod schedule;
mod stage;
mod strips;
mod tracks;
mod turns;
mod unrecorded;
mod writer;

pub(crate) use access::{Access, Span};
pub(crate) use emit::BandWriter;
pub(crate) use groups::Groups;
pub(crate) use layers::{Layer, Layers, Task};
pub(crate) use normalization::Normalization;
pub(crate) use order::{reorder, reorder_for};
pub(crate) use partial::{Reducer, Statistic, cast, scalar_like};
pub(crate) use plan::band_in_name;
pub use plan::{Halo, Plan, Region, Strips};
pub(crate) use profile::Profile;
pub(crate) use reduction::reducer_of;
pub(crate) use schedule::{Layout, Schedule};
pub(crate) use stage::{Cut, Pace, Stage, StripCut};
pub(crate) use turns::Turns;
pub(crate) use writer::Writer;
