//! Models and rewrites as text, JSON, DOT and HTML.

mod arena;
mod bands;
mod clock;
mod dot;
mod field;
mod figures;
mod groups;
mod html;
mod inspection;
mod layers;
mod overview;
mod peak;
mod rewrite;
mod run;
mod tensor;
mod text;

pub(crate) use dot::Dot;
pub(crate) use figures::Figures;
pub(crate) use html::Page;
pub(crate) use inspection::Inspection;
pub(crate) use layers::{Layer, layer_table};
pub(crate) use overview::Overview;
pub(crate) use rewrite::{RewriteSummary, Verdict};
pub(crate) use run::RunSummary;
pub(crate) use text::{Table, exact_bytes, printable, rounded_bytes, sentence, some_of};
