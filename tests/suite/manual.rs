//! Keeps the manual's pages on commands and recipes true.

use std::fs;

use crate::cli::Folder;

const COMMANDS: &str = include_str!("../../docs/commands.md");
const RECIPES: &str = include_str!("../../docs/recipes.md");

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
}

fn with_sample() -> Folder {
    let folder = Folder::new();
    fs::create_dir(folder.path("models")).unwrap();
    fs::copy("models/mobilenet.onnx", folder.path("models/mobilenet.onnx")).unwrap();
    folder
}

#[test]
fn the_table_of_recipes_is_that_of_the_program() {
    let row = |recipe: &serde_json::Value| {
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let parameters =
            recipe["parameters"].as_array().unwrap().iter().map(|it| format!("`{}`", text(&it["name"])));
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        format!("| `{}` | {} | {parameters} |\n", text(&recipe["name"]), text(&recipe["description"]))
    };
    let table: String =
        Folder::new().json("recipes")["recipes"].as_array().unwrap().iter().map(row).collect();
    let page = RECIPES.replace('\r', "");
    assert!(page.contains(&format!("|---|\n{table}\n")), "docs/recipes.md should have these rows:\n{table}");
}

#[test]
fn every_command_is_listed() {
    let help = Folder::new().call("--help", 0).stdout;
    let lines =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<_> = lines
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(commands.contains(&"inspect"));
    for command in commands.into_iter().filter(|&command| command != "help") {
        assert!(COMMANDS.contains(&format!("\n| `{command} ")), "{command}");
    }
}

#[test]
fn the_examples_run() {
    let folder = with_sample();
    for line in [COMMANDS, RECIPES]
        .into_iter()
        .flat_map(|page| blocks(page, "sh"))
        .flat_map(|block| block.trim().lines())
    {
        // Unoptimised, the sample is too slow to be timed twenty times.
        folder.call(&line.strip_prefix("aidge-rs").unwrap().replace("--repeat 20", ""), 0);
    }
    folder.write("rules.toml", blocks(RECIPES, "toml").next().unwrap());
    let summary = folder.json("apply rules.toml models/mobilenet.onnx");
    assert_eq!(summary["changes"][0], serde_json::json!({ "recipe": "split-relu6", "count": 27 }));
}
