//! Which tensors are live at each step. This defines peak memory:
//!
//! - Nodes run in their order. A tensor lives from its producer to its last reader; an input from
//!   the start, and an output to the end. What follows from constants and shapes costs nothing.
//! - An elementwise or reshaping node takes over the buffer of an equally large input that dies there.
//! - DequantizeLinear, an operator and QuantizeLinear count as one operator between 8-bit tensors.
//! - Everything else copies, Slice and Concat too.
//! - The tensors inside an If or a Loop count while it runs.

use super::{Io, Item, Ledger, Reuse};
use crate::graph::{Graph, NodeId, ValueId, storage, stored_bits};

/// Memory that holds one tensor after another, each computed in place of the last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Buffer {
    pub values: Vec<ValueId>,
    pub bytes: usize,
    /// The first and the last step at which it is in use.
    pub first: usize,
    pub last: usize,
}

/// The use of memory over one run of a graph. Tensors of unknown size count as empty.
#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    /// The nodes that compute on the inputs' elements.
    pub steps: Vec<NodeId>,
    pub buffers: Vec<Buffer>,
    /// The bytes in use at each step; one entry even if there are no steps.
    pub usage: Vec<usize>,
    /// The name of the first tensor whose size is not known.
    pub unknown: Option<String>,
}

impl Timeline {
    pub fn of(graph: &Graph, io: Io) -> Self {
        let varying = graph.varying();
        let is_step = |&node: &NodeId| graph[node].outputs().any(|value| varying.contains(value));
        let steps: Vec<_> = graph.nodes().filter(is_step).collect();

        let mut ledger = Ledger::default();
        let mut item_of: Vec<Option<Item>> = vec![None; graph.value_bound()];
        // The tensor of each item.
        let mut values = graph.inputs().to_vec();
        for &input in graph.inputs() {
            let item = ledger.hold(stored_bytes(graph, input, io));
            item_of[input.index()] = Some(item);
            // An input that nothing reads is never freed.
            if graph[input].readers().len() == 0 {
                ledger.keep(item);
            }
        }
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        let mut unknown_inside = None;
        for &id in &steps {
            let node = &graph[id];
            reads.clear();
            reads.extend(node.reads().filter_map(|value| item_of[storage(graph, value).index()]));
            writes.clear();
            for value in node.outputs().filter(|&value| storage(graph, value) == value) {
                item_of[value.index()] = Some(values.len());
                values.push(value);
                writes.push(stored_bytes(graph, value, io));
            }
            let reuse = if node.op.properties().is_in_place { Reuse::InPlace } else { Reuse::None };
            let (inside, unknown) = inner_peak(graph, id);
            unknown_inside = unknown_inside.or(unknown);
            ledger.record(&reads, &writes, reuse, inside);
        }
        for item in graph.outputs().iter().filter_map(|output| item_of[output.index()]) {
            ledger.keep(item);
        }
        let usage = ledger.usage();
        let unknown = values.iter().find(|&value| graph[value].fact().bytes().is_none());
        let unknown = unknown.map(|value| graph[value].name().into()).or(unknown_inside);
        Self { steps, buffers: buffers(&ledger, &values, usage.len() - 1), usage, unknown }
    }

    pub fn peak(&self) -> usize {
        self.usage[self.peak_step()]
    }

    /// The first step at which the most is in use.
    pub fn peak_step(&self) -> usize {
        // Backwards, as `max_by_key` takes the last of equals.
        (0..self.usage.len()).rev().max_by_key(|&step| self.usage[step]).unwrap_or(0)
    }

    pub fn live_at(&self, step: usize) -> impl Iterator<Item = &Buffer> {
        let is_live = move |buffer: &&Buffer| (buffer.first..=buffer.last).contains(&step);
        self.buffers.iter().filter(|buffer| buffer.bytes > 0).filter(is_live)
    }
}

/// The peak inside the subgraphs of `node`, beside its operands and results; and a tensor there of unknown size.
pub(crate) fn inner_peak(graph: &Graph, node: NodeId) -> (usize, Option<String>) {
    let mut peak = 0;
    let mut unknown = None;
    // A branch that cannot take these shapes never runs on them.
    for subgraph in
        (0..graph[node].subgraphs().count()).filter_map(|k| graph.subgraph_in_context(node, k).ok())
    {
        let timeline = Timeline::of(&subgraph.at_largest(), Io::Excluded);
        peak = peak.max(timeline.peak());
        unknown = unknown.or(timeline.unknown);
    }
    (peak, unknown)
}

/// Gathers the items that take over each other's memory. `values` has the tensor of each item.
fn buffers(ledger: &Ledger, values: &[ValueId], last_step: usize) -> Vec<Buffer> {
    let mut buffers: Vec<Buffer> = Vec::new();
    let mut buffer_of: Vec<usize> = Vec::new();
    for (life, &value) in ledger.lives().iter().zip(values) {
        let last = life.last.min(last_step);
        let index = life.successor_of.map_or(buffers.len(), |item| buffer_of[item]);
        if index == buffers.len() {
            buffers.push(Buffer { values: Vec::new(), bytes: life.bytes, first: life.first, last });
        }
        buffers[index].values.push(value);
        buffers[index].last = last;
        buffer_of.push(index);
    }
    buffers
}

/// The bytes that `value` takes: as few as the quantised tensor, if that is all that becomes of it.
fn stored_bytes(graph: &Graph, value: ValueId, io: Io) -> usize {
    if !io.counts(graph, value) {
        return 0;
    }
    let elements = graph[value].fact().element_count().unwrap_or(0);
    elements.saturating_mul(stored_bits(graph, value)).div_ceil(8)
}
