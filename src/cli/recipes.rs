//! `recipes`

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};

use super::{Console, Result, apply};
use crate::recipes::{Entry, Parameter, RecipeFile, built_in_names};
use crate::report::Table;

/// List the recipes, or describe one
#[derive(Args)]
#[command(after_help = "\
Examples:
  aidge-rs recipes
  aidge-rs recipes tile-matmul
  aidge-rs recipes rules.toml")]
pub(super) struct Recipes {
    /// A recipe to describe, or a recipe file to check and describe
    #[arg(value_name = "RECIPE|FILE.toml")]
    recipe: Option<PathBuf>,
}

impl Recipes {
    pub fn run(self, console: &Console) -> Result {
        let Some(recipe) = self.recipe else { return list(console) };
        let (name, file) = (recipe.to_string_lossy(), apply::open(&recipe)?);
        let mut text = format!("{name}: {}\n", file.description());
        match Entry::find(&name) {
            Some(entry) if entry.parameters.is_empty() => text += "\nIt has no parameters.",
            Some(entry) => {
                text += &format!("\nParameters, for --set KEY=VALUE:\n{}", parameters(entry.parameters))
            }
            None => text += &steps(&file),
        }
        console.result(text, &to_json(&name, &file))
    }
}

fn list(console: &Console) -> Result {
    let (mut table, mut recipes) = (Table::new("<<").indented(), Vec::new());
    for name in built_in_names() {
        let file = RecipeFile::built_in(name)?;
        table.row([name, file.description()]);
        recipes.push(to_json(name, &file));
    }
    let text = format!("Recipes, for `aidge-rs apply`:\n{table}\n`aidge-rs recipes NAME` describes one.");
    console.result(text, &json!({ "recipes": recipes }))
}

fn parameters(parameters: &[Parameter]) -> Table {
    let mut table = Table::new("<<").indented();
    for Parameter { name, kind, help, default } in parameters {
        let default = default.map(|value| format!("; default {value}")).unwrap_or_default();
        table.row([name.to_string(), format!("{help} [{kind}{default}]")]);
    }
    table
}

fn steps(file: &RecipeFile) -> String {
    let step = |(number, names): (usize, Vec<&str>)| {
        let mut table = Table::new("<<").indented();
        for name in names {
            table.row([name, Entry::find(name).map_or("A rule of this file", |entry| entry.summary)]);
        }
        format!("\nStep {number}:\n{table}")
    };
    (1..).zip(file.steps()).map(step).collect()
}

fn to_json(name: &str, file: &RecipeFile) -> Value {
    let parameter = |it: &Parameter| json!({ "name": it.name, "takes": it.kind.to_string(), "default": it.default, "description": it.help });
    let parameters: Vec<_> =
        Entry::find(name).iter().flat_map(|entry| entry.parameters).map(parameter).collect();
    json!({ "name": name, "description": file.description(), "parameters": parameters, "steps": file.steps() })
}
