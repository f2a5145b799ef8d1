//! The rewriting engine: recipes propose patches, and a [`Pipeline`] applies them.

mod engine;
mod outcome;
mod pattern;
mod pipeline;
mod recipe;

pub use engine::Rewriter;
pub use outcome::{Change, Outcome, Refusal, Stop};
pub(crate) use pattern::Template;
pub use pattern::{Literal, Match, Pattern, PatternError};
pub use pipeline::Pipeline;
pub use recipe::{Recipe, RewriteError, Skip};
