//! `inspect` as text and JSON: what a model is made of, where its peak is, and what is live there.

use std::fmt;

use serde::Serialize;
use serde_json::{Map, Value};

use super::groups::groups;
use super::peak::{Holder, Peak};
use super::tensor::Described;
use super::{Figures, Inspection, Table, exact_bytes, some_of};
use crate::bands::Plan;
use crate::graph::{Graph, Origin, ValueId};
use crate::ops::Op;
use crate::words::counted;

const SPARK_WIDTH: usize = 72;
const SPARKS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const MOST_OPERATORS_SHOWN: usize = 12;

#[derive(Debug, Serialize)]
pub(crate) struct Overview {
    model: String,
    opset: u32,
    ir_version: i64,
    inputs: Vec<Described>,
    outputs: Vec<Described>,
    #[serde(flatten)]
    pub figures: Figures,
    arena_bytes: usize,
    weight_bytes: usize,
    /// How many nodes each operator has, the commonest first.
    operators: Map<String, Value>,
    /// Operators that are written back as they were read, but neither rewritten nor run.
    opaque_operators: Vec<String>,
    peak: Option<Peak>,
    #[serde(skip)]
    sparkline: String,
    #[serde(skip)]
    bands: Option<String>,
    plan: Option<Plan>,
}

impl Overview {
    pub fn new(inspection: &Inspection) -> Self {
        let graph = inspection.model.graph();
        let describe = |values: &[ValueId]| values.iter().map(|&value| Described::of(graph, value)).collect();
        let operators = groups(graph.nodes().map(|node| graph[node].op()), Op::name);
        let inlined = inspection.graph.nodes().map(|node| inspection.graph[node].op());
        let opaque = groups(inlined.filter(|op| matches!(op, Op::Opaque(_))), Op::name);
        let usage = &inspection.timeline.usage;
        let most = inspection.timeline.peak().max(1);
        let spark =
            |step: usize| SPARKS[((SPARKS.len() - 1) as f64 * usage[step] as f64 / most as f64) as usize];
        Self {
            model: inspection.name.clone(),
            opset: graph.opset(),
            ir_version: inspection.model.ir_version(),
            inputs: describe(graph.inputs()),
            outputs: describe(graph.outputs()),
            figures: inspection.figures,
            arena_bytes: inspection.arena.bytes,
            weight_bytes: weight_bytes(graph),
            operators: operators.iter().map(|ops| (ops[0].name().into(), ops.len().into())).collect(),
            opaque_operators: opaque.iter().map(|ops| ops[0].name().into()).collect(),
            peak: Peak::new(inspection),
            bands: inspection.plan.as_ref().map(Plan::to_string),
            plan: inspection.plan.clone(),
            sparkline: inspection.highest_steps(SPARK_WIDTH).into_iter().map(spark).collect(),
        }
    }

    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let tensor = |role| move |tensor: &Described| (role, tensor.to_string());
        let operators: Vec<_> =
            self.operators.iter().map(|(name, count)| format!("{name} {count}")).collect();
        let mut facts =
            vec![("Model", format!("{} (opset {}, IR {})", self.model, self.opset, self.ir_version))];
        facts.extend(self.inputs.iter().map(tensor("Input")));
        facts.extend(self.outputs.iter().map(tensor("Output")));
        facts.push(("Operators", some_of(&operators, MOST_OPERATORS_SHOWN)));
        if !self.opaque_operators.is_empty() {
            facts.push(("Carried but not run", some_of(&self.opaque_operators, MOST_OPERATORS_SHOWN)));
        }
        facts.extend(self.bands.clone().map(|bands| ("Bands", bands)));
        facts.push(("Weights", exact_bytes(self.weight_bytes)));
        facts
    }
}

impl fmt::Display for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new("<<");
        let arena = ("Arena without I/O", self.figures.bounded(exact_bytes(self.arena_bytes)));
        for (name, value) in self.facts().into_iter().chain(self.figures.rows()).chain([arena]) {
            table.row([name, &value]);
        }
        let Some(peak) = self.peak.as_ref().filter(|peak| !peak.live.is_empty()) else { return table.fmt(f) };
        table.row(["Memory over time", &self.sparkline]);
        let mut live = Table::new("><<").indented();
        for Holder { bytes, what, name } in peak.holders() {
            live.row([&format!("{bytes} bytes"), &what, name]);
        }
        let tensors = counted(peak.live.len(), "tensor");
        write!(f, "{table}\nThe peak is at {} `{}`, with {tensors} live:\n{live}", peak.operator, peak.node)
    }
}

fn weight_bytes(graph: &Graph) -> usize {
    let is_stored = |value: &ValueId| {
        matches!(graph[value].origin, Origin::Constant | Origin::Default(_))
            || matches!(graph.producer(*value), Some((_, Op::Constant(_))))
    };
    graph.values().filter(is_stored).filter_map(|value| graph[value].fact().bytes()).sum()
}
