//! Copies a graph with other inputs. No patch can do that, since patches keep the type and shape of every tensor.

use std::collections::HashMap;

use crate::graph::{Build, Graph, GraphError, Node, NodeId, ValueId};
use crate::ops::Op;

impl Graph {
    /// A copy in which `stand_in` adds what takes the place of each input, and the `bypassed` nodes hand on their
    /// first operand. The graph must have no overridable initializers.
    pub(super) fn with_other_inputs(
        &self,
        bypassed: &[NodeId],
        stand_in: impl Fn(&mut Self, ValueId) -> Result<ValueId, GraphError>,
    ) -> Result<Self, GraphError> {
        let source = |copy: &mut Self, value: ValueId| match self[value].constant() {
            Some(tensor) => Ok(copy.constant(tensor.clone())),
            None => stand_in(copy, value),
        };
        self.rebuilt(source, |id, node| {
            if bypassed.contains(&id) {
                node.op = Op::Identity;
                node.inputs.truncate(1);
            }
        })
    }

    /// A copy in which `source` adds what takes the place of each input and constant, and each node has had its `edit`.
    pub(super) fn rebuilt(
        &self,
        mut source: impl FnMut(&mut Self, ValueId) -> Result<ValueId, GraphError>,
        mut edit: impl FnMut(NodeId, &mut Node),
    ) -> Result<Self, GraphError> {
        let (mut copy, mut copies) = (Self::new(self.opset()), HashMap::new());
        self.values().for_each(|value| copy.reserve_name(self[value].name()));
        let is_constant =
            |&value: &ValueId| self[value].producer().is_none() && self[value].constant().is_some();
        for value in self.inputs().iter().copied().chain(self.values().filter(is_constant)) {
            copies.insert(value, source(&mut copy, value)?);
        }
        for id in self.nodes() {
            let mut node = Node { outputs: Vec::new(), source: None, ..self[id].clone() };
            edit(id, &mut node);
            node.inputs
                .iter_mut()
                .flatten()
                .chain(&mut node.captures)
                .for_each(|value| *value = copies[value]);
            let declared = |output: &Option<ValueId>| {
                output.map_or_else(Default::default, |value| (self[value].name(), self[value].fact().clone()))
            };
            let added = copy.add_named(node, &Vec::from_iter(self[id].outputs.iter().map(declared)))?;
            copies.extend(self[id].outputs().zip(copy[added].outputs()));
        }
        self.outputs().iter().try_for_each(|output| copy.add_output(self[output].name(), copies[output]))?;
        Ok(copy)
    }
}
