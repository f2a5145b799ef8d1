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
        let (mut copy, mut copies) = (Self::new(self.opset()), HashMap::new());
        self.values().for_each(|value| copy.reserve_name(self[value].name()));
        for &input in self.inputs() {
            copies.insert(input, stand_in(&mut copy, input)?);
        }
        for value in self.values().filter(|&value| self[value].producer().is_none()) {
            copies.extend(self[value].constant().map(|tensor| (value, copy.constant(tensor.clone()))));
        }
        for id in self.nodes() {
            let mut node = Node { outputs: Vec::new(), source: None, ..self[id].clone() };
            if bypassed.contains(&id) {
                node.op = Op::Identity;
                node.inputs.truncate(1);
            }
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
