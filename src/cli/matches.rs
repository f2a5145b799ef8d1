//! `match`

use std::path::PathBuf;

use clap::Args;
use serde_json::{Map, json};

use super::{Console, Result, load};
use crate::report::Table;
use crate::rewrite::Pattern;

/// List the places where a pattern matches
#[derive(Args)]
#[command(after_help = "\
Patterns:
  Relu(Conv)                  an operator, with any operands if it has no brackets
  Add(x, x)    _              a name captures a tensor, the same one each time; _ is any tensor
  y:Conv(x, w, b?)            a name for a result, and an optional operand
  Concat(x, ...)              any further operands
  Relu(x) | Clip(x, 0, 6)     alternatives, and constants with these values; const is any constant
  Relu?(Conv)                 an optional node
  Conv[group>1, strides=2]    conditions on attributes

Examples:
  aidge-rs match 'Relu(Add(Conv(x, w, b), skip))' model.onnx
  aidge-rs match 'Conv[kernel_shape=3, group>1]' model.onnx --json")]
pub(super) struct Match {
    /// What to look for
    pattern: String,

    /// The ONNX model to search
    model: PathBuf,

    #[command(flatten)]
    load: load::Options,
}

impl Match {
    pub fn run(self, console: &Console) -> Result {
        let pattern: Pattern = self.pattern.parse()?;
        let model = self.load.load(&self.model, console)?;
        let graph = model.graph();
        let (mut table, mut matches) = (Table::new("<<"), Vec::new());
        for found in pattern.find_all(graph) {
            let nodes: Vec<_> = found.nodes().iter().map(|&node| graph.label(node)).collect();
            let captures = || found.captures().map(|(name, value)| (name, graph[value].name()));
            let shown: Vec<_> = captures().map(|(name, tensor)| format!("{name}={tensor}")).collect();
            table.row([nodes.join(", "), shown.join(" ")]);
            let captures: Map<_, _> = captures().map(|(name, tensor)| (name.into(), tensor.into())).collect();
            matches.push(json!({ "node": graph.label(found.root()), "nodes": nodes, "captures": captures }));
        }
        let count = matches.len();
        let text = format!("{table}{count} {}", if count == 1 { "match" } else { "matches" });
        console.result(text, &json!({ "count": count, "matches": matches }))
    }
}
