//! Meta-operators: groups of nodes as ONNX local functions, and back.

mod inline;
#[cfg(test)]
mod tests;
mod wrap;

use super::{Entry, Kind, Parameter};
pub(crate) use inline::{Inline, InlineToFit};
use wrap::Wrap;

pub(super) const RECIPES: &[Entry] = &[
    Entry::new("wrap", "Replace each match of a pattern with a call of a local function", |set| {
        let pattern = set.get("pattern")?;
        let name = set.optional("name")?;
        let domain = set.get("domain")?;
        Ok(Box::new(Wrap { pattern, name, domain, may_raise_ir: set.get("raise-ir")? }))
    })
    .with(&[
        Parameter::new("pattern", Kind::Text("a pattern"), "The nodes to wrap, such as Relu(Conv)"),
        Parameter::new(
            "name",
            Kind::Text("a name"),
            "The function's name; by default those of its operators",
        ),
        Parameter::new("domain", Kind::Text("a name"), "The function's domain").or("local"),
        Parameter::new("raise-ir", Kind::Flag, "Raise an IR version below 8, which has no functions")
            .or("false"),
    ]),
    Entry::new("inline", "Replace each call of a local function with the function's nodes", |_| {
        Ok(Box::new(Inline))
    }),
];
