//! A graph as the groups of nodes that run as one, and the lifetimes of the tensors between them.

use std::collections::HashSet;
use std::ops::Range;

use super::{Measure, is_in_place, storage, stored_bits};
use crate::graph::{Graph, NodeId, ValueId, ValueSet};
use crate::ops::Op;
use crate::tensor::Dim;

/// A node with the elementwise nodes that only finish its result, such as an activation or QuantizeLinear.
/// A DequantizeLinear belongs to no group: its readers read the 8-bit tensor.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub nodes: Vec<NodeId>,
    /// The distinct tensors that it reads, among those that depend on the graph's inputs.
    pub reads: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
}

/// The groups that depend on the graph's inputs, in running order. Open sizes count as one.
#[derive(Debug)]
pub(crate) struct Groups<'g> {
    pub graph: &'g Graph,
    pub list: Vec<Group>,
    pub measure: Measure,
    data_bytes: Vec<usize>,
    /// What depends on the inputs' elements or shapes.
    dynamic: ValueSet,
}

impl Group {
    pub fn main(&self) -> NodeId {
        self.nodes[0]
    }

    pub fn last(&self) -> NodeId {
        self.nodes[self.nodes.len() - 1]
    }
}

impl<'g> Groups<'g> {
    pub fn of(graph: &'g Graph, measure: impl Into<Measure>) -> Self {
        let (measure, mut dynamic) = (measure.into(), ValueSet::new(graph));
        dynamic.extend(graph.inputs().iter().copied());
        for node in graph.nodes().map(|node| &graph[node]) {
            if node.reads().any(|value| dynamic.contains(value)) {
                dynamic.extend(node.outputs());
            }
        }
        let mut groups =
            Self { graph, list: Vec::new(), measure, data_bytes: data_bytes(&graph.at_batch_one()), dynamic };
        let mut absorbed = HashSet::new();
        for main in graph.nodes() {
            let is_stored =
                graph[main].outputs().any(|value| groups.is_dynamic(value) && storage(graph, value) == value);
            if is_stored && !absorbed.contains(&main) {
                let nodes: Vec<_> =
                    std::iter::successors(Some(main), |&node| groups.finisher(node)).collect();
                absorbed.extend(nodes.iter().copied());
                let outputs = graph[nodes[nodes.len() - 1]].outputs().collect();
                groups.list.push(Group { reads: groups.stored_reads(main), nodes, outputs });
            }
        }
        groups.list.sort_by_key(|group| graph.position(group.last()));
        groups
    }

    pub fn is_dynamic(&self, value: ValueId) -> bool {
        self.dynamic.contains(value)
    }

    /// The bytes of `value` as a whole tensor.
    pub fn bytes(&self, value: ValueId) -> usize {
        if self.measure.counts(self.graph, value) { self.data_bytes(value) } else { 0 }
    }

    /// The bytes of all the elements of `value`, wherever they are.
    pub fn data_bytes(&self, value: ValueId) -> usize {
        self.data_bytes[value.index()]
    }

    pub fn is_in_place(&self, group: &Group) -> bool {
        is_in_place(&self.graph[group.main()].op) && group.outputs.len() == 1
    }

    /// For each value, the boundaries between groups that it lives across; boundary `k` is before group `k`.
    pub fn lifetimes(&self, order: &[usize]) -> Vec<Range<usize>> {
        let mut lifetimes = vec![0..0; self.graph.value_bound()];
        for (step, group) in order.iter().map(|&index| &self.list[index]).enumerate() {
            group.outputs.iter().for_each(|value| lifetimes[value.index()] = step + 1..step + 1);
            group.reads.iter().for_each(|value| lifetimes[value.index()].end = step + 1);
        }
        self.graph.outputs().iter().for_each(|value| lifetimes[value.index()].end = order.len() + 1);
        lifetimes
    }

    /// The bytes that live across each boundary.
    pub fn crossing(&self, lifetimes: &[Range<usize>]) -> Vec<usize> {
        let mut changes = vec![0isize; self.list.len() + 2];
        for value in self.graph.values().filter(|value| !lifetimes[value.index()].is_empty()) {
            changes[lifetimes[value.index()].start] += self.bytes(value) as isize;
            changes[lifetimes[value.index()].end] -= self.bytes(value) as isize;
        }
        let running = changes.into_iter().scan(0, |total, change| {
            *total += change;
            Some(*total as usize)
        });
        running.take(self.list.len() + 1).collect()
    }

    fn stored_reads(&self, node: NodeId) -> Vec<ValueId> {
        let graph = self.graph;
        let through_view =
            |value: ValueId| match graph[value].producer().filter(|_| storage(graph, value) != value) {
                Some(view) => graph[view].reads().collect(),
                None => vec![value],
            };
        let mut reads: Vec<_> =
            graph[node].reads().flat_map(through_view).filter(|&read| self.is_dynamic(read)).collect();
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    /// The only reader of the only result of `node`, if it changes that in place with the help of constants.
    fn finisher(&self, node: NodeId) -> Option<NodeId> {
        let (graph, &[Some(value)]) = (self.graph, &self.graph[node].outputs[..]) else { return None };
        let id = graph.sole_reader(value)?;
        let (reader, &[Some(result)]) = (&graph[id], &graph[id].outputs[..]) else { return None };
        let finishes =
            is_in_place(&reader.op) && !reader.op.is_reshape() && !matches!(reader.op, Op::Quantized(_));
        let keeps_size = graph[value].fact().shape() == graph[result].fact().shape()
            && stored_bits(graph, value) == stored_bits(graph, result);
        (finishes && keeps_size && reader.reads().all(|read| read == value || !self.is_dynamic(read)))
            .then_some(id)
    }
}

fn data_bytes(graph: &Graph) -> Vec<usize> {
    let (varying, mut bytes) = (graph.varying(), vec![0; graph.value_bound()]);
    for value in graph.values().filter(|&value| varying.contains(value)) {
        let size = |dim: &Dim| dim.fixed().unwrap_or(1);
        let elements = graph[value].fact().shape().map_or(0, |shape| shape.iter().map(size).product());
        bytes[value.index()] = (elements * stored_bits(graph, value)).div_ceil(8);
    }
    bytes
}
