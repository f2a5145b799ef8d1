//! The graph's invariants:
//!
//! 1. The order lists every node once, after the producers of all that it reads.
//! 2. A value's origin and its producer's output port name each other; so do its readers and their ports.
//! 3. There is one edge for each read of a node's result.
//! 4. A value is found under its name, and a constant has its elements.

use super::{Graph, Origin};

impl Graph {
    /// The first broken invariant, with the node or value that breaks it.
    pub(crate) fn check(&self) -> Result<(), String> {
        let require = |holds: bool, name: &str, what: &str| {
            if holds { Ok(()) } else { Err(format!("`{name}` {what}")) }
        };
        require(self.nodes().len() == self.nodes.node_count(), "the order", "does not list every node")?;
        for id in self.nodes() {
            let node = &self[id];
            let name = self.label(id);
            for (port, value) in node.ports() {
                require(self[value].origin != Origin::Removed, name, "reads a removed value")?;
                require(self[value].readers.contains(&(id, port as u32)), name, "is not listed as a reader")?;
            }
            let mut producers: Vec<_> = node.reads().filter_map(|value| self[value].producer()).collect();
            let mut edges: Vec<_> = self.predecessors(id).collect();
            producers.sort_unstable();
            edges.sort_unstable();
            require(producers == edges, name, "has edges that differ from its reads")?;
            require(
                edges.iter().all(|&node| self.position(node) < self.position(id)),
                name,
                "runs too early",
            )?;
            for (port, value) in
                node.outputs.iter().enumerate().filter_map(|(port, value)| Some((port, (*value)?)))
            {
                require(
                    self[value].origin == Origin::Node(id, port),
                    name,
                    "writes a value of another origin",
                )?;
            }
        }
        for id in self.values() {
            let value = &self[id];
            let name = self[id].name();
            require(self.find_value(name) == Some(id), name, "is not found under its name")?;
            require(value.origin != Origin::Constant || value.constant().is_some(), name, "has no elements")?;
            require(
                value.readers().chain(value.producer()).all(|node| self.contains(node)),
                name,
                "has a lost node",
            )?;
        }
        require(
            self.outputs.iter().all(|value| self[value].origin != Origin::Removed),
            "an output",
            "was removed",
        )
    }
}
