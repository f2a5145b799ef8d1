//! A graph as the groups of nodes that run as one.

use std::collections::HashSet;
use std::rc::Rc;

use super::normalization::Normalization;
use crate::graph::{Graph, NodeId, Origin, ValueId, ValueSet, storage, stored_bits};
use crate::memory::Io;
use crate::ops::Op;

/// A node with the elementwise nodes that only finish its result, such as an activation or QuantizeLinear.
/// A DequantizeLinear belongs to no group: its readers read the 8-bit tensor.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// The main node, then its finishers.
    pub nodes: Vec<NodeId>,
    /// What the main node computes, if it normalises. It may then stand for several nodes.
    pub normalization: Option<Rc<Normalization>>,
    /// The distinct tensors that it reads, among those that depend on the graph's inputs.
    pub reads: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// The node that gives the outputs.
    pub last: NodeId,
}

/// The groups that depend on the graph's inputs, in running order.
#[derive(Debug)]
pub(crate) struct Groups<'g> {
    pub graph: &'g Graph,
    pub list: Vec<Group>,
    pub io: Io,
    /// For each value. An open batch counts as one, and what follows from shapes as nothing.
    elements: Vec<usize>,
    /// For each node.
    multiply_adds: Vec<u64>,
    /// What depends on the inputs' elements or shapes.
    dynamic: ValueSet,
}

impl Group {
    pub fn main(&self) -> NodeId {
        self.nodes[0]
    }
}

impl<'g> Groups<'g> {
    pub fn of(graph: &'g Graph, io: Io) -> Self {
        let sized = graph.at_largest();
        let mut groups = Self {
            graph,
            list: Vec::new(),
            io,
            elements: element_counts(&sized),
            multiply_adds: vec![0; graph.node_bound()],
            dynamic: dynamic_values(graph),
        };
        let mut absorbed = HashSet::new();
        for main in graph.nodes() {
            let is_stored = |value| groups.is_dynamic(value) && storage(graph, value) == value;
            if !absorbed.contains(&main) && graph[main].outputs().any(is_stored) {
                let group = groups.group_from(main);
                absorbed.extend(group.nodes.iter().copied());
                absorbed.extend(group.normalization.iter().flat_map(|spelled| spelled.nodes.iter().copied()));
                groups.multiply_adds[main.index()] = sized.multiply_adds(main);
                groups.list.push(group);
            }
        }
        groups.list.sort_by_key(|group| graph.position(group.last));
        groups
    }

    pub fn is_dynamic(&self, value: ValueId) -> bool {
        self.dynamic.contains(value)
    }

    pub fn elements(&self, value: ValueId) -> usize {
        self.elements[value.index()]
    }

    /// The bytes of all the elements of `value`, wherever they are.
    pub fn bytes(&self, value: ValueId) -> usize {
        if self.is_narrowed(value) {
            return self.elements(value) * stored_bits(self.graph, value) / 8;
        }
        self.elements(value) * self.graph[value].fact().dtype().bits().div_ceil(8)
    }

    /// Whether `value` is a float input that counts as 8-bit, because it is quantised at once.
    pub fn is_narrowed(&self, value: ValueId) -> bool {
        let is_input = self.graph[value].origin == Origin::Input;
        is_input && stored_bits(self.graph, value) < self.graph[value].fact().dtype().bits()
    }

    /// The bytes that `value` counts for as a whole tensor: none if it is an input or output that is left out.
    pub fn counted_bytes(&self, value: ValueId) -> usize {
        if self.io.counts(self.graph, value) { self.bytes(value) } else { 0 }
    }

    pub fn multiply_adds(&self, group: &Group) -> u64 {
        self.multiply_adds[group.main().index()]
    }

    pub fn is_in_place(&self, group: &Group) -> bool {
        let is_one_node = group.normalization.is_none();
        is_one_node && self.graph[group.main()].op.properties().is_in_place && group.outputs.len() == 1
    }

    fn group_from(&self, main: NodeId) -> Group {
        let normalization = Normalization::starting_at(self.graph, main)
            .filter(|found| found.parameters().all(|parameter| !self.is_dynamic(parameter)));
        // The nodes before the finishers: several only for a normalisation that is spelled out.
        let head = normalization.as_ref().map_or(vec![main], |found| found.nodes.clone());
        let mut nodes = vec![main];
        let mut last = head[head.len() - 1];
        while let Some(finisher) = self.finisher(last) {
            nodes.push(finisher);
            last = finisher;
        }
        let outputs = self.graph[last].outputs().collect();
        Group {
            nodes,
            normalization: normalization.map(Rc::new),
            reads: self.stored_reads(&head),
            outputs,
            last,
        }
    }

    /// What the nodes of `head` read from outside it.
    fn stored_reads(&self, head: &[NodeId]) -> Vec<ValueId> {
        let graph = self.graph;
        let mut reads = Vec::new();
        for value in head.iter().flat_map(|&node| graph[node].reads()) {
            match graph[value].producer() {
                Some(producer) if head.contains(&producer) => {}
                // Through a DequantizeLinear, it reads the 8-bit tensor and the scale.
                Some(view) if storage(graph, value) != value => reads.extend(graph[view].reads()),
                _ => reads.push(value),
            }
        }
        reads.retain(|&read| self.is_dynamic(read));
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    /// The only reader of the only result of `node`, if it changes that in place with the help of constants.
    fn finisher(&self, node: NodeId) -> Option<NodeId> {
        let graph = self.graph;
        let &[Some(value)] = &graph[node].outputs[..] else { return None };
        let id = graph.sole_reader(value)?;
        let reader = &graph[id];
        let &[Some(result)] = &reader.outputs[..] else { return None };

        let is_in_place = reader.op.properties().is_in_place;
        let finishes = is_in_place && !reader.op.is_reshape() && !matches!(reader.op, Op::Quantized(_));
        let keeps_size = graph[value].fact().shape() == graph[result].fact().shape()
            && stored_bits(graph, value) == stored_bits(graph, result);
        let reads_only_constants = reader.reads().all(|read| read == value || !self.is_dynamic(read));
        (finishes && keeps_size && reads_only_constants).then_some(id)
    }
}

fn dynamic_values(graph: &Graph) -> ValueSet {
    let mut dynamic = ValueSet::new(graph);
    dynamic.extend(graph.inputs().iter().copied());
    for node in graph.nodes().map(|node| &graph[node]) {
        if node.reads().any(|value| dynamic.contains(value)) {
            dynamic.extend(node.outputs());
        }
    }
    dynamic
}

fn element_counts(graph: &Graph) -> Vec<usize> {
    let varying = graph.varying();
    let mut counts = vec![0; graph.value_bound()];
    for value in graph.values().filter(|&value| varying.contains(value)) {
        if let Some(shape) = graph[value].fact().shape() {
            counts[value.index()] = shape.iter().map(|dim| dim.fixed().unwrap_or(1)).product();
        }
    }
    counts
}
