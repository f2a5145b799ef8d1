//! A user's own rewrite: a pattern and its replacement.

use toml::Spanned;

use super::format::{self, Fault};
use crate::graph::{NodeId, PatchBuilder};
use crate::recipes::built_in_names;
use crate::rewrite::{Pattern, Recipe, Skip, Template};

#[derive(Clone, Debug)]
pub(super) struct Rule {
    name: String,
    pattern: Pattern,
    replacement: Template,
}

impl Rule {
    pub fn read(written: &format::Rule, earlier: &[Self]) -> Result<Self, Fault> {
        let format::Rule { name, pattern, replacement } = written;
        let fault = |place: &Spanned<String>, part: &str, why: String| {
            Fault::at(place, format!("the {part} of `{}`: {why}", name.get_ref()))
        };
        if built_in_names().chain(earlier.iter().map(Self::name)).any(|taken| taken == name.get_ref()) {
            return Err(Fault::at(
                name,
                format!("there is a recipe `{}` already; choose another name", name.get_ref()),
            ));
        }
        let parsed =
            pattern.get_ref().parse::<Pattern>().map_err(|why| fault(pattern, "pattern", why.to_string()))?;
        let template = Template::parse(replacement.get_ref(), &parsed)
            .map_err(|why| fault(replacement, "replacement", why))?;
        Ok(Self { name: name.get_ref().clone(), pattern: parsed, replacement: template })
    }
}

impl Recipe for Rule {
    fn name(&self) -> &str {
        &self.name
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let found = self.pattern.match_at(patch.graph(), node).ok_or(Skip::NoMatch)?;
        self.replacement.replace(patch, &found)
    }

    fn repeats(&self) -> bool {
        self.replacement.is_smaller_than(&self.pattern)
    }
}
