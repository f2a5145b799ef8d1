//! The TOML form of a recipe file.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;

use crate::recipes::Entry;
use crate::words::suggestion;

/// The version of the format that we read and document.
const VERSION: i64 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document {
    version: Option<i64>,
    #[serde(default)]
    pub description: String,
    #[serde(default, rename = "step")]
    pub steps: Vec<Spanned<StepTable>>,
    #[serde(default, rename = "rule")]
    pub rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub name: Spanned<String>,
    pub pattern: Spanned<String>,
    pub replacement: Spanned<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StepTable {
    pub recipe: Option<Spanned<String>>,
    #[serde(default)]
    pub recipes: Vec<Spanned<String>>,
    #[serde(default)]
    pub set: BTreeMap<Spanned<String>, toml::Value>,
}

/// What is wrong, and at which bytes of the file.
pub(super) struct Fault {
    pub span: Option<Range<usize>>,
    pub why: String,
}

impl Fault {
    pub fn at<T>(place: &Spanned<T>, why: impl ToString) -> Self {
        Self { span: Some(place.span()), why: why.to_string() }
    }

    pub fn whole(why: impl ToString) -> Self {
        Self { span: None, why: why.to_string() }
    }
}

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Self {
        // serde words it as "unknown field `a`, expected one of `b`, `c`".
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        let is_unknown_key = error.message().starts_with("unknown field");
        let unknown_key = if is_unknown_key { quoted.next() } else { None };
        let why = match unknown_key {
            Some(key) if error.message().ends_with("`set`") && is_parameter(key) => {
                format!("there is no key `{key}` here; parameters go in `set = {{ {key} = ... }}`")
            }
            Some(key) => format!("there is no key `{key}` here{}", suggestion(key, quoted)),
            None if error.message().ends_with("expected a sequence") => {
                "this must be a list: write [[step]], [[rule]] or recipes = [...]".into()
            }
            None => error.message().into(),
        };
        Self { span: error.span(), why }
    }
}

impl Document {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        // A newer format may have keys that this one would call misspelt.
        let version = text.parse::<toml::Table>()?.get("version").and_then(toml::Value::as_integer);
        if let Some(other) = version.filter(|&version| version != VERSION) {
            return Err(Fault::whole(format!(
                "it has format version {other}, and this program reads {VERSION}"
            )));
        }
        let document: Self = toml::from_str(text)?;
        document.version.ok_or_else(|| Fault::whole(format!("it must start with `version = {VERSION}`")))?;
        Ok(document)
    }
}

fn is_parameter(key: &str) -> bool {
    Entry::all().flat_map(|entry| entry.parameters).any(|parameter| parameter.name == key)
}

/// A value, or each one of a list, as it would be typed after `--set`.
pub(super) fn spellings(value: &toml::Value) -> Vec<String> {
    match value {
        toml::Value::Array(values) => values.iter().flat_map(spellings).collect(),
        toml::Value::String(text) => vec![text.clone()],
        other => vec![other.to_string()],
    }
}
