//! One model, as it advances from checkpoint to checkpoint.

use std::collections::HashMap;

use super::branches::force;
use super::itinerary::{Itinerary, Stretch};
use super::probe::Forced;
use super::runnable::{stored, why_unrunnable};
use crate::graph::{Build, Graph, GraphError, ValueId, ValueSet};
use crate::interpreter::{Interpreter, RunError};
use crate::tensor::{Fact, Tensor};

/// Why a tensor has no value.
#[derive(Clone, Debug)]
pub(super) enum Missing {
    /// The interpreter cannot compute it, or something that it follows from.
    Unsupported(String),
    /// The model failed on these inputs.
    Failed(String),
}

impl From<GraphError> for Missing {
    fn from(error: GraphError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<RunError> for Missing {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Unsupported { .. } | RunError::TooLarge { .. } => Self::Unsupported(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

pub(super) struct Runner<'a> {
    graph: &'a Graph,
    itinerary: &'a Itinerary,
    varying: &'a ValueSet,
    forced: Option<&'a Forced>,
    /// How often each value is still needed. It is freed at zero.
    uses: Vec<u32>,
    live: HashMap<ValueId, Result<Tensor, Missing>>,
}

impl<'a> Runner<'a> {
    pub fn new(
        graph: &'a Graph,
        itinerary: &'a Itinerary,
        varying: &'a ValueSet,
        forced: Option<&'a Forced>,
    ) -> Self {
        Self { graph, itinerary, varying, forced, uses: itinerary.uses.clone(), live: HashMap::new() }
    }

    pub fn get(&self, value: ValueId) -> Result<Tensor, Missing> {
        if let Some(tensor) = self.live.get(&value) {
            return tensor.clone();
        }
        match stored(self.graph, value) {
            Some(tensor) => Ok(tensor.clone()),
            None => {
                Err(Missing::Unsupported(format!("there is no value for `{}`", self.graph[value].name())))
            }
        }
    }

    /// Lets the model go on from `tensor`, whatever it has computed for `value` itself.
    pub fn set(&mut self, value: ValueId, tensor: Tensor) {
        if self.is_needed(value) {
            self.live.insert(value, Ok(tensor));
        }
    }

    /// Ends one use of `value`.
    pub fn release(&mut self, value: ValueId) {
        self.uses[value.index()] -= 1;
        if !self.is_needed(value) {
            self.live.remove(&value);
        }
    }

    /// Runs the stretches that lead to checkpoint number `checkpoint`. The caller will [`set`](Self::set) the
    /// `provided` values, so a stretch that gives nothing else is skipped.
    pub fn advance(&mut self, checkpoint: usize, provided: &[ValueId]) {
        for stretch in &self.itinerary.stretches[checkpoint] {
            let results = stretch.nodes.iter().flat_map(|&node| self.graph[node].outputs());
            let wanted: Vec<_> =
                results.filter(|&value| self.is_needed(value) && !provided.contains(&value)).collect();
            if !wanted.is_empty() {
                match self.run(stretch, &wanted) {
                    Ok(tensors) => self.live.extend(wanted.into_iter().zip(tensors.into_iter().map(Ok))),
                    Err(missing) => {
                        self.live.extend(wanted.into_iter().map(|value| (value, Err(missing.clone()))))
                    }
                }
            }
            for &value in &stretch.imports {
                self.release(value);
            }
        }
    }

    fn is_needed(&self, value: ValueId) -> bool {
        self.uses[value.index()] > 0
    }

    /// Copies `stretch` into a graph of its own, with the `wanted` values as outputs, and runs that.
    fn run(&self, stretch: &Stretch, wanted: &[ValueId]) -> Result<Vec<Tensor>, Missing> {
        let whole = self.graph;
        if let Some(why) = why_unrunnable(whole, stretch.nodes[0]) {
            return Err(Missing::Unsupported(why));
        }
        let mut part = Graph::new(whole.opset());
        let results = stretch.nodes.iter().flat_map(|&node| whole[node].outputs());
        for value in results.chain(stretch.imports.iter().copied()) {
            part.reserve_name(whole[value].name());
        }

        let mut copies = HashMap::new();
        let mut inputs = Vec::new();
        for &value in &stretch.imports {
            let tensor = self.get(value)?;
            if self.varying.contains(value) {
                copies.insert(value, part.add_input(whole[value].name(), Fact::from(tensor.clone()))?);
                inputs.push((whole[value].name(), tensor));
            } else {
                copies.insert(value, part.constant(tensor));
            }
        }
        for &id in &stretch.nodes {
            let mut node = whole[id].clone();
            if let Some(forced) = self.forced {
                force(whole, &mut node, forced)?;
            }
            let name = |output: &Option<ValueId>| output.map_or("", |value| whole[value].name());
            let outputs: Vec<_> = node.outputs.iter().map(|output| (name(output), Fact::default())).collect();
            let copy = part.add_named(node.rewired(|value| copies[&value]), &outputs)?;
            copies.extend(node.outputs().zip(part[copy].outputs()));
        }
        for value in wanted {
            part.add_output(whole[value].name(), copies[value])?;
        }

        let outputs = Interpreter::reproducible(&part, &inputs)?.run(&inputs)?;
        Ok(outputs.into_iter().map(|(_, tensor)| tensor).collect())
    }
}
