//! One of the two models, as it advances from step to step.

use std::collections::{HashMap, HashSet};

use super::schedule::{Piece, Schedule};
use super::steps::{obstacle, stored};
use crate::graph::{Build, Graph, GraphError, Node, ValueId, ValueSet};
use crate::interpreter::{Interpreter, RunError};
use crate::tensor::{Fact, Tensor};

/// Why a tensor has no value.
#[derive(Clone, Debug)]
pub(super) enum Lack {
    /// The interpreter cannot compute it, or something that it follows from.
    Unsupported(String),
    /// The model failed on these inputs.
    Failed(String),
}

impl Lack {
    pub fn why(self) -> String {
        let (Self::Unsupported(why) | Self::Failed(why)) = self;
        why
    }
}

impl From<GraphError> for Lack {
    fn from(error: GraphError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<RunError> for Lack {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Unsupported { .. } | RunError::TooLarge { .. } => Self::Unsupported(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }
}

pub(super) struct Side<'a> {
    graph: &'a Graph,
    steps: &'a [Vec<Piece>],
    varying: &'a ValueSet,
    /// How often each value is still needed; it is freed at zero.
    uses: Vec<u32>,
    live: HashMap<ValueId, Result<Tensor, Lack>>,
}

impl<'a> Side<'a> {
    pub fn new(graph: &'a Graph, schedule: &'a Schedule, varying: &'a ValueSet) -> Self {
        Self { graph, steps: &schedule.steps, varying, uses: schedule.uses.clone(), live: HashMap::new() }
    }

    pub fn get(&self, value: ValueId) -> Result<Tensor, Lack> {
        let missing = || Lack::Unsupported(format!("there is no value for `{}`", self.graph[value].name()));
        self.live
            .get(&value)
            .cloned()
            .unwrap_or_else(|| stored(self.graph, value).cloned().ok_or_else(missing))
    }

    pub fn set(&mut self, value: ValueId, tensor: Result<Tensor, Lack>) {
        if self.is_needed(value) {
            self.live.insert(value, tensor);
        }
    }

    pub fn release(&mut self, value: ValueId) {
        self.uses[value.index()] -= 1;
        if !self.is_needed(value) {
            self.live.remove(&value);
        }
    }

    /// Computes what `step` wants, unless that is all `provided` in another way.
    pub fn advance(&mut self, step: usize, provided: &HashSet<ValueId>) {
        for piece in &self.steps[step] {
            let results = piece.nodes.iter().flat_map(|&node| self.graph[node].outputs());
            let exports: Vec<_> =
                results.filter(|&value| self.is_needed(value) && !provided.contains(&value)).collect();
            let tensors = if exports.is_empty() { Ok(Vec::new()) } else { self.run(piece, &exports) };
            for (place, &value) in exports.iter().enumerate() {
                self.set(value, tensors.as_ref().map(|tensors| tensors[place].clone()).map_err(Lack::clone));
            }
            piece.imports.iter().for_each(|&value| self.release(value));
        }
    }

    fn is_needed(&self, value: ValueId) -> bool {
        self.uses[value.index()] > 0
    }

    fn run(&self, piece: &Piece, exports: &[ValueId]) -> Result<Vec<Tensor>, Lack> {
        let whole = self.graph;
        if let Some(why) = obstacle(whole, piece.nodes[0]) {
            return Err(Lack::Unsupported(why));
        }
        let (mut part, mut ids, mut inputs) = (Graph::new(whole.opset()), HashMap::new(), Vec::new());
        let results = piece.nodes.iter().flat_map(|&node| whole[node].outputs());
        results.chain(piece.imports.iter().copied()).for_each(|value| part.reserve_name(whole[value].name()));
        for &value in &piece.imports {
            let tensor = self.get(value)?;
            if self.varying.contains(value) {
                ids.insert(value, part.add_input(whole[value].name(), Fact::from(tensor.clone()))?);
                inputs.push((whole[value].name(), tensor));
            } else {
                ids.insert(value, part.constant(tensor));
            }
        }
        for node in piece.nodes.iter().map(|&node| &whole[node]) {
            let name =
                |output: &Option<ValueId>| (output.map_or("", |value| whole[value].name()), Fact::default());
            let copy =
                part.add_named(rewired(node, &ids), &node.outputs.iter().map(name).collect::<Vec<_>>())?;
            ids.extend(node.outputs().zip(part[copy].outputs()));
        }
        exports.iter().try_for_each(|value| part.add_output(whole[value].name(), ids[value]))?;
        Ok(Interpreter::reproducible(&part, &inputs)?
            .run(&inputs)?
            .into_iter()
            .map(|(_, tensor)| tensor)
            .collect())
    }
}

/// A copy of `node` without outputs, which reads the values that `ids` gives for its own.
fn rewired(node: &Node, ids: &HashMap<ValueId, ValueId>) -> Node {
    Node {
        inputs: node.inputs.iter().map(|input| input.map(|value| ids[&value])).collect(),
        captures: node.captures.iter().map(|value| ids[value]).collect(),
        outputs: Vec::new(),
        ..node.clone()
    }
}
