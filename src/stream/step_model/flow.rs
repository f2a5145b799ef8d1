//! Follows the rows from a model's inputs to its outputs, and refuses what cannot take them in steps.

use std::collections::{HashMap, HashSet};

use crate::graph::{Graph, NodeId, ValueId};
use crate::ops::Halt;
use crate::stream::rule::{Kind, Rule};
use crate::stream::samples::Samples;
use crate::stream::{Length, Signal, StreamError};
use crate::tensor::Tensor;

/// What becomes of each node and tensor in a step model.
pub(super) struct Flow<'a> {
    samples: &'a Samples,
    pub rules: HashMap<NodeId, Rule>,
    /// The axis and the length of each tensor that comes by rows.
    pub streams: HashMap<ValueId, (usize, Length)>,
    /// The tensors that are only right once the input has ended.
    pub late: HashSet<ValueId>,
}

impl<'a> Flow<'a> {
    pub fn of(samples: &'a Samples, signal: &Signal) -> Result<Self, StreamError> {
        let graph = samples.first();
        let streams = signal.inputs.iter().map(|&(input, axis)| (input, (axis, Length::default()))).collect();
        let mut flow = Self { samples, rules: HashMap::new(), streams, late: HashSet::new() };
        for id in graph.nodes().filter(|&id| !graph[id].op.reads_only_shape()) {
            let node = &graph[id];
            if node.reads().any(|value| flow.streams.contains_key(&value)) {
                flow.follow(id, signal).map_err(|why| StreamError::at(graph, id, why))?;
            } else if node.reads().any(|value| flow.late.contains(&value)) {
                flow.late.extend(node.outputs());
            }
        }
        Ok(flow)
    }

    /// Finds the rule of a `node` that reads rows.
    fn follow(&mut self, node: NodeId, signal: &Signal) -> Result<(), Halt> {
        let graph = self.samples.first();
        let refuse = |why: String| Err(Halt::Invalid(why));
        let axis_of = |value| self.streams.get(&value).map(|&(axis, _)| axis);
        let mut ports = graph[node].inputs.iter().enumerate();
        let streamed = ports.find_map(|(port, input)| Some((port, axis_of((*input)?)?)));
        let Some((port, axis)) = streamed.filter(|_| graph[node].captures.is_empty()) else {
            return refuse("a step model has no subgraphs".into());
        };
        let mut rule = Rule::following(self.samples, node, port, axis)?;

        for read in &rule.reads {
            if read.needs_all {
                return refuse("which rows it reads depends on the input's length".into());
            }
            if axis_of(read.value) != Some(read.axis) {
                return refuse(format!(
                    "it needs rows of `{}` that do not come with the input's",
                    graph[read.value].name()
                ));
            }
        }
        for operand in rule.whole_operands(graph) {
            if self.streams.contains_key(&operand) || self.late.contains(&operand) {
                return refuse(format!(
                    "it needs all of `{}`, which is only known at the input's end",
                    graph[operand].name()
                ));
            }
        }

        self.late.extend(graph[node].outputs());
        for result in rule.row_results(graph) {
            let rank = graph[result].fact().rank().ok_or(Halt::Undetermined)?;
            if (0..rank).any(|other| other != rule.axis && self.samples.steady_size(result, other).is_none())
            {
                return refuse("more than one axis of its result grows with the input".into());
            }
            let (input, input_axis) = signal.inputs[0];
            let length = match rule.growth {
                Some(scaling) => self.streams[&rule.reads[0].value].1.then(scaling),
                None if self.samples.sizes(result, rule.axis) == self.samples.sizes(input, input_axis) => {
                    Length::default()
                }
                None => {
                    let why = "it pads or crops by an amount that depends on the input's length";
                    return refuse(format!("{why}; give the input one fixed length"));
                }
            };
            self.late.remove(&result);
            self.streams.insert(result, (rule.axis, length));
        }
        self.spare_cropped_border(&rule);
        rule.see_through(graph, &self.rules);
        self.rules.insert(node, rule);
        Ok(())
    }

    /// Causal networks often pad both ends of a Conv, and then crop what saw the padding at the end. Such a Conv
    /// need not know where the input ends.
    fn spare_cropped_border(&mut self, crop: &Rule) {
        let graph = self.samples.first();
        let input = crop.reads[0].value;
        let (Kind::Slice { .. }, Some(growth), Some(producer)) =
            (&crop.kind, crop.growth, graph[input].producer())
        else {
            return;
        };
        let cropped = crop.footprint.inputs as i64 - 1 + crop.footprint.before - growth.plus;
        if let Some(window) = self.rules.get_mut(&producer)
            && matches!(window.kind, Kind::Window(_))
            && window.footprint.outputs == 1
            && graph.sole_reader(input).is_some()
            && cropped * window.footprint.inputs as i64 >= window.border.after as i64
        {
            window.border.after = 0;
        }
    }

    /// The nodes that the outputs need, in order.
    pub fn needed(&self) -> Result<Vec<NodeId>, StreamError> {
        let graph = self.samples.first();
        let mut wanted: HashSet<_> = graph.outputs().iter().copied().collect();
        let mut needed = Vec::new();
        for id in graph.nodes().rev() {
            let mut results = graph[id].outputs().filter(|result| wanted.contains(result));
            if results.all(|result| self.constant(result).is_some()) {
                continue;
            }
            let operands = match self.rules.get(&id) {
                Some(rule) => {
                    wanted.extend(rule.reads.iter().map(|read| read.value));
                    self.plain_operands(graph, rule)
                }
                None => graph[id].reads().collect(),
            };
            let is_length =
                |value: &ValueId| graph[value].constant().is_some() && self.constant(*value).is_none();
            if graph[id].op.reads_only_shape() || operands.iter().any(is_length) {
                return Err(StreamError::at(graph, id, "it computes with the input's length"));
            }
            wanted.extend(operands);
            needed.push(id);
        }
        needed.reverse();
        Ok(needed)
    }

    /// The whole operands of `rule`, but for lists in which it puts numbers of its own.
    fn plain_operands(&self, graph: &Graph, rule: &Rule) -> Vec<ValueId> {
        let views = rule.reads.iter().flat_map(|read| &read.views).filter_map(|view| self.rules.get(view));
        let mut operands = rule.whole_operands(graph);
        for rule in views.chain([rule]) {
            let edited = (0..graph[rule.node].inputs.len()).filter(|&port| rule.kind.edits(port));
            let lists: Vec<_> = edited.filter_map(|port| graph[rule.node].input(port)).collect();
            operands.retain(|operand| !lists.contains(operand));
        }
        operands
    }

    /// The elements of `value`, if they are known and the same at every length.
    pub fn constant(&self, value: ValueId) -> Option<&'a Tensor> {
        let first = self.samples.first();
        let tensor = first[value].constant()?;
        let is_stored = first[value].producer().is_none();
        let is_steady =
            is_stored || self.samples.all().iter().all(|graph| graph[value].constant() == Some(tensor));
        if is_steady { Some(tensor) } else { None }
    }
}
