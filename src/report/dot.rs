//! The graph in Graphviz's DOT language. Weights and what follows from them alone are left out.

use std::fmt::{self, Display};

use super::bands::computed_band;
use super::{Inspection, printable};
use crate::graph::{Graph, ValueId};

const BAND_TINTS: [&str; 4] = ["#b5d4f8", "#fbd9a5", "#ace3d5", "#e0c6ee"];

pub(crate) struct Dot<'a>(pub &'a Inspection<'a>);

impl Display for Dot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graph = &*self.0.graph;
        let peak = self.0.peak_node();
        let varying = graph.varying();
        writeln!(f, "digraph model {{")?;
        writeln!(
            f,
            r#"  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica, fontsize=11]"#
        )?;
        writeln!(f, "  edge [fontname=Helvetica, fontsize=9]")?;
        for input in graph.inputs() {
            writeln!(
                f,
                r#"  in{} [shape=ellipse, label="{}"]"#,
                input.index(),
                escaped(graph[input].name())
            )?;
        }
        for &node in &self.0.timeline.steps {
            let id = node.index();
            let op = escaped(graph[node].op().name());
            let name = escaped(graph.label(node));
            write!(f, r#"  n{id} [label="{op}\n{name}""#)?;
            if let Some((_, band)) = computed_band(graph, node) {
                write!(f, r#", fillcolor="{}""#, BAND_TINTS[band % BAND_TINTS.len()])?;
            }
            writeln!(f, "{}]", if Some(node) == peak { ", color=red, penwidth=2, xlabel=peak" } else { "" })?;
            for value in graph[node].reads().filter(|&value| varying.contains(value)) {
                edge(f, graph, value, &format!("n{id}"))?;
            }
        }
        for (k, &output) in graph.outputs().iter().enumerate() {
            writeln!(f, r#"  out{k} [shape=ellipse, label="{}"]"#, escaped(graph[output].name()))?;
            if varying.contains(output) {
                edge(f, graph, output, &format!("out{k}"))?;
            }
        }
        writeln!(f, "}}")
    }
}

fn edge(f: &mut fmt::Formatter<'_>, graph: &Graph, value: ValueId, target: &str) -> fmt::Result {
    let source =
        graph[value].producer().map_or(format!("in{}", value.index()), |node| format!("n{}", node.index()));
    writeln!(f, r#"  {source} -> {target} [label=" {}"]"#, escaped(&graph[value].fact().to_string()))
}

/// Graphviz reads both backslash escapes and HTML entities in a label.
fn escaped(text: &str) -> String {
    printable(text).replace('\\', r"\\").replace('"', r#"\""#).replace('&', "&amp;")
}
