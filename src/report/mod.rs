//! Models and rewrites as text, JSON, DOT and HTML.

mod inspection;
mod layers;
mod overview;
mod rewrite;
mod text;

pub(crate) use inspection::Inspection;
pub(crate) use layers::{Layer, layer_table};
pub(crate) use overview::Overview;
pub(crate) use rewrite::{Figures, RewriteSummary, Verdict};
pub(crate) use text::{Table, counted, exact_bytes, grouped, printable, rounded_bytes, sentence, some_of};
