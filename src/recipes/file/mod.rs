//! Recipe files: pipelines written in TOML.

mod format;
#[cfg(test)]
mod tests;

use std::io;
use std::path::Path;
use std::str::FromStr;

use toml::Spanned;

use super::{Entry, Kind, PIPELINES, Parameter, Settings, built_in_names};
use crate::files::read_within;
use crate::limits::RECIPE_BYTES;
use crate::rewrite::{Pipeline, Recipe, Rule, RuleError};
use crate::words::suggestion;
use format::{Document, Fault, StepTable, spellings};

/// Steps with their parameters and rules, from a TOML file or built in. `docs/recipes.md` describes the format.
///
/// ```
/// use aidge_rs::recipes::RecipeFile;
///
/// let mut file: RecipeFile = r#"
///     version = 1
///
///     [[step]]
///     recipe = "tile-matmul"
///     set = { slices = 2 }
/// "#
/// .parse()?;
/// file.set("slices", "4")?;
/// assert_eq!(file.pipeline()?.recipes().collect::<Vec<_>>(), ["tile-matmul"]);
/// # Ok::<(), aidge_rs::recipes::RecipeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct RecipeFile {
    description: String,
    stages: Vec<Vec<Member>>,
}

/// One recipe of a stage.
#[derive(Clone, Debug)]
enum Member {
    BuiltIn(&'static Entry, Settings),
    Own(Rule),
}

/// A recipe file, name or setting that cannot be used. The message says where and why.
///
/// ```
/// let error = aidge_rs::recipes::named("simplyfy").unwrap_err();
/// assert_eq!(error.to_string(), "there is no recipe `simplyfy`; did you mean `simplify`?");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RecipeError(String);

/// The built-in recipe or pipeline of this name, with its default parameters.
///
/// ```
/// let simplify = aidge_rs::recipes::named("simplify")?;
/// assert!(simplify.recipes().any(|name| name == "fuse-batchnorm"));
/// # Ok::<(), aidge_rs::recipes::RecipeError>(())
/// ```
///
/// # Errors
/// If there is none, or it has a parameter without a default.
pub fn named(name: &str) -> Result<Pipeline, RecipeError> {
    RecipeFile::built_in(name)?.pipeline()
}

impl RecipeFile {
    /// Reads a file.
    ///
    /// ```
    /// let file = aidge_rs::recipes::RecipeFile::load("recipes/simplify.toml")?;
    /// assert!(file.description().starts_with("Fold constants"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If it cannot be read, or is not a valid recipe file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, RecipeError> {
        let path = path.as_ref();
        let text = read_within(path, RECIPE_BYTES)
            .and_then(|bytes| io::read_to_string(&bytes[..]))
            .map_err(|error| RecipeError(error.to_string()));
        text.and_then(|text| text.parse())
            .map_err(|error| RecipeError(format!("cannot load {}: {error}", path.display())))
    }

    /// A built-in pipeline, or one built-in recipe as the only step.
    ///
    /// ```
    /// let mut wrap = aidge_rs::recipes::RecipeFile::built_in("wrap")?;
    /// assert!(wrap.pipeline().is_err());
    /// wrap.set("pattern", "Relu(Conv)")?;
    /// assert!(wrap.pipeline().is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If nothing has that name.
    pub fn built_in(name: &str) -> Result<Self, RecipeError> {
        if let Some((_, text)) = PIPELINES.iter().find(|pipeline| pipeline.0 == name) {
            return text.parse();
        }
        let entry = Entry::find(name).ok_or_else(|| RecipeError(no_such_recipe(name, built_in_names())))?;
        let member = Member::BuiltIn(entry, Settings::defaults(entry.parameters));
        Ok(Self { description: entry.summary.into(), stages: vec![vec![member]] })
    }

    /// What it says that it does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Sets a parameter of every recipe that has it or, if `key` is `RECIPE.KEY`, of that recipe alone.
    ///
    /// # Errors
    /// If no recipe has the parameter, or the value is not of its kind.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), RecipeError> {
        set(&mut self.stages, key, &[value.into()]).map_err(RecipeError)
    }

    /// The steps, ready to apply.
    ///
    /// # Errors
    /// If a parameter lacks a value, or its recipe refuses it.
    pub fn pipeline(&self) -> Result<Pipeline, RecipeError> {
        self.stages.iter().try_fold(Pipeline::new(), |pipeline, stage| {
            Ok(pipeline.then_all(stage.iter().map(Member::build).collect::<Result<_, _>>()?))
        })
    }

    /// The names of the recipes of each step.
    pub(crate) fn steps(&self) -> Vec<Vec<&str>> {
        self.stages.iter().map(|stage| stage.iter().map(Member::name).collect()).collect()
    }

    fn read(text: &str) -> Result<Self, Fault> {
        let document = Document::parse(text)?;
        let mut rules = Vec::new();
        let mut stages = Vec::new();
        for rule in &document.rules {
            rules.push(read_rule(rule, &rules)?);
        }
        for step in &document.steps {
            stages.extend(read_step(step, &rules)?);
        }
        match (stages.is_empty(), rules.is_empty()) {
            (true, true) => return Err(Fault::whole("it has no [[step]] and no [[rule]]")),
            (true, false) => stages.push(rules.into_iter().map(Member::Own).collect()),
            _ => {}
        }
        let is_unused =
            |name: &&Spanned<String>| stages.iter().flatten().all(|member| member.name() != name.get_ref());
        if let Some(name) = document.rules.iter().map(|rule| &rule.name).find(is_unused) {
            return Err(Fault::at(name, format!("no step applies `{}`; name it in one", name.get_ref())));
        }
        Ok(Self { description: document.description, stages })
    }
}

impl FromStr for RecipeFile {
    type Err = RecipeError;

    fn from_str(text: &str) -> Result<Self, RecipeError> {
        Self::read(text).map_err(|Fault { span, why }| match span {
            Some(span) => {
                let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count() + 1;
                RecipeError(format!("line {line}: {why}"))
            }
            None => RecipeError(why),
        })
    }
}

impl Member {
    fn name(&self) -> &str {
        match self {
            Self::BuiltIn(entry, _) => entry.name,
            Self::Own(rule) => rule.name(),
        }
    }

    fn build(&self) -> Result<Box<dyn Recipe>, RecipeError> {
        match self {
            Self::BuiltIn(entry, settings) => {
                (entry.build)(settings).map_err(|why| RecipeError(format!("{}: {why}", entry.name)))
            }
            Self::Own(rule) => Ok(Box::new(rule.clone())),
        }
    }
}

fn read_rule(written: &format::Rule, earlier: &[Rule]) -> Result<Rule, Fault> {
    let name = written.name.get_ref();
    let format::Rule { pattern, replacement, .. } = written;
    if built_in_names().chain(earlier.iter().map(Rule::name)).any(|taken| taken == name) {
        return Err(Fault::at(
            &written.name,
            format!("there is a recipe `{name}` already; choose another name"),
        ));
    }
    Rule::parse(name, pattern.get_ref(), replacement.get_ref()).map_err(|error| match error {
        RuleError::Pattern(why) => Fault::at(pattern, format!("the pattern of `{name}`: {why}")),
        RuleError::Replacement(why) => Fault::at(replacement, format!("the replacement of `{name}`: {why}")),
    })
}

/// The one stage of a step, or all those of the pipeline that it names.
fn read_step(step: &Spanned<StepTable>, rules: &[Rule]) -> Result<Vec<Vec<Member>>, Fault> {
    let StepTable { recipe, recipes, set: settings } = step.get_ref();
    let find = |place: &Spanned<String>| {
        let name = place.get_ref();
        let own_rule = rules.iter().find(|rule| rule.name() == name);
        let own = own_rule.map(|rule| vec![vec![Member::Own(rule.clone())]]);
        own.or_else(|| Some(RecipeFile::built_in(name).ok()?.stages)).ok_or_else(|| {
            Fault::at(place, no_such_recipe(name, built_in_names().chain(rules.iter().map(Rule::name))))
        })
    };
    let mut stages = match &recipe.iter().chain(recipes).collect::<Vec<_>>()[..] {
        [] => return Err(Fault::at(step, "a step needs `recipe` or `recipes`")),
        [name] => find(name)?,
        names => vec![names.iter().copied().map(find).collect::<Result<Vec<_>, _>>()?.concat().concat()],
    };
    for (key, value) in settings {
        set(&mut stages, key.get_ref(), &spellings(value)).map_err(|why| Fault::at(key, why))?;
    }
    Ok(stages)
}

fn set(stages: &mut [Vec<Member>], key: &str, values: &[String]) -> Result<(), String> {
    let (recipe, name) = key.rsplit_once('.').map_or((None, key), |(recipe, name)| (Some(recipe), name));
    let mut known = Vec::new();
    let mut is_set = false;
    for member in stages.iter_mut().flatten().filter(|member| recipe.is_none_or(|name| member.name() == name))
    {
        let Member::BuiltIn(entry, settings) = member else { continue };
        known.extend(entry.parameters.iter().map(|parameter| parameter.name));
        let is_meant = |parameter: &&Parameter| parameter.name == name.replace('_', "-");
        let Some(parameter) = entry.parameters.iter().find(is_meant) else { continue };
        if values.len() != 1 && parameter.kind != Kind::Names {
            return Err(format!("`{name}` takes {}, not a list", parameter.kind));
        }
        for value in values.iter() {
            settings.set(parameter, value)?;
        }
        is_set = true;
    }
    if !is_set {
        return Err(format!("there is no parameter `{key}`{}", suggestion(name, known)));
    }
    Ok(())
}

fn no_such_recipe<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    format!("there is no recipe `{name}`{}", suggestion(name, known))
}
