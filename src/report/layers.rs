//! Each layer's shape, receptive field and cost.

use serde::Serialize;

use super::field::receptive_fields;
use super::{Inspection, Table};
use crate::graph::NodeId;
use crate::words::grouped;

/// A node that computes on the inputs' elements.
#[derive(Debug, Serialize)]
pub(crate) struct Layer {
    pub name: String,
    pub operator: String,
    /// The type and shape of its first result.
    pub output: String,
    /// How much of the input one element of that depends on: `7x7`, `all`, or empty if that is not known.
    pub receptive_field: String,
    pub macs: u64,
    /// The memory in use while it runs.
    pub live_bytes: usize,
}

impl Layer {
    /// One for each step of the timeline.
    pub fn all(inspection: &Inspection) -> Vec<Self> {
        let graph = &*inspection.graph;
        let timeline = &inspection.timeline;
        let layer = |((&node, &live_bytes), receptive_field): ((&NodeId, &usize), String)| Self {
            name: graph.label(node).into(),
            operator: graph[node].op().name().into(),
            output: graph[node].outputs().next().map(|it| graph[it].fact().to_string()).unwrap_or_default(),
            receptive_field,
            macs: graph.multiply_adds(node),
            live_bytes,
        };
        let fields = receptive_fields(graph, &timeline.steps);
        timeline.steps.iter().zip(&timeline.usage).zip(fields).map(layer).collect()
    }
}

pub(crate) fn layer_table(layers: &[Layer]) -> Table {
    let mut table = Table::new("<<>>><");
    table.row(["Operator", "Output", "Field", "Multiply-adds", "Live bytes", "Node"]);
    for Layer { name, operator, output, receptive_field, macs, live_bytes } in layers {
        table.row([operator, output, receptive_field, &grouped(*macs), &live_bytes.to_string(), name]);
    }
    table
}
