//! A graph as text, one node to a line.

use std::fmt;

use super::{Graph, ValueId};

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |ports: &[Option<ValueId>]| -> String {
            ports
                .iter()
                .map(|port| port.map_or("_", |value| self[value].name()))
                .collect::<Vec<_>>()
                .join(", ")
        };
        for node in self.nodes() {
            let node = &self[node];
            writeln!(f, "{} = {}({})", list(&node.outputs), node.op.name(), list(&node.inputs))?;
        }
        Ok(())
    }
}
