//! What the readers of each tensor want of it, found in one pass from the outputs back.

use std::collections::HashMap;

use super::messages::Fused;
use super::options::Options;
use super::program::Place;
use super::tuned::SpelledAttention;
use super::view::View;
use crate::graph::{Graph, Node, NodeId, ValueId, ValueSet};
use crate::ops::{Layout, Op, axis_index, permutation};

pub(super) struct Hints {
    /// The tensors that an output or an observed tensor depends on.
    pub needed: ValueSet,
    /// For each tensor, the axis that had best be innermost.
    innermost: Vec<Option<u8>>,
    /// The part of the caller's output buffers that a tensor ends up in. A band goes there as soon as it is
    /// computed, rather than wait in the arena for its Concat.
    pub homes: HashMap<ValueId, View>,
    /// The scatters that compute their own messages, which are then not needed.
    pub messages: HashMap<NodeId, Fused>,
    /// Likewise the products that end an attention.
    pub attentions: HashMap<NodeId, SpelledAttention>,
}

impl Hints {
    pub fn new(graph: &Graph, options: &Options) -> Self {
        let mut hints = Self {
            needed: ValueSet::new(graph),
            innermost: vec![None; graph.value_bound()],
            homes: HashMap::new(),
            messages: HashMap::new(),
            attentions: HashMap::new(),
        };
        hints.needed.extend(graph.outputs().iter().chain(&options.observed).copied());
        for (index, &output) in graph.outputs().iter().enumerate() {
            if let Some(home) = stored_view(graph, output, Place::Output(index), options) {
                let order = options.order_in(home.place, home.rank());
                hints.innermost[output.index()] = order.last().map(|&axis| axis as u8);
                hints.homes.entry(output).or_insert(home);
            }
        }
        // One step rounds differently from several, and a tiled attention may not be recognised as the whole one is.
        let fuses_attention = !options.is_for_c() && !options.is_reproducible;
        for (id, node) in graph.nodes().rev().map(|id| (id, &graph[id])) {
            if hints.is_needed(graph, node) {
                if let Some(fused) = Fused::find(graph, id) {
                    hints.needed.extend(fused.reads());
                    hints.messages.insert(id, fused);
                    continue;
                }
                if fuses_attention && let Some(attention) = SpelledAttention::find(graph, id, &hints.needed) {
                    hints.needed.extend(attention.reads());
                    hints.attentions.insert(id, attention);
                    continue;
                }
                hints.needed.extend(node.reads());
                hints.pass_layout_back(graph, node);
                hints.pass_home_back(graph, node);
            }
        }
        hints
    }

    pub fn is_needed(&self, graph: &Graph, node: &Node) -> bool {
        node.outputs().any(|value| self.needed.contains(value) && graph[value].constant().is_none())
    }

    /// Result number `port` of `node`, if anything needs it.
    pub fn needed_result(&self, node: &Node, port: usize) -> Option<ValueId> {
        node.output(port).filter(|&value| self.needed.contains(value))
    }

    pub fn innermost(&self, value: ValueId) -> Option<usize> {
        self.innermost[value.index()].map(usize::from)
    }

    fn pass_layout_back(&mut self, graph: &Graph, node: &Node) -> Option<()> {
        let first = node.inputs().next()?;
        let rank = graph[node.output(0)?].fact().rank()?;
        let wanted = node.outputs().find_map(|value| self.innermost(value));
        let op = node.op.unquantized();
        let axis = match (op, op.properties().layout) {
            (Op::Transpose { perm }, _) => permutation(perm, rank)[wanted?],
            // One conversion of the result costs less than one of each operand.
            (Op::Binary(_) | Op::Variadic(_), _) => wanted.filter(|&axis| axis + 1 != rank)?,
            (_, Layout::Channels) => {
                self.innermost[first.index()] = Some(1);
                return None;
            }
            (_, Layout::LastAxis) => rank.checked_sub(1)?,
            (_, Layout::OfResult) => wanted?,
            (_, Layout::Unstated) => return None,
        };
        for input in node.inputs().filter(|&input| graph[input].fact().rank() == Some(rank)) {
            self.innermost[input.index()].get_or_insert(axis as u8);
        }
        Some(())
    }

    fn pass_home_back(&mut self, graph: &Graph, node: &Node) -> Option<()> {
        let Op::Concat { axis } = node.op else { return None };
        let whole = self.homes.get(&node.output(0)?)?.clone();
        let axis = axis_index(axis, whole.rank()).ok()?;
        let mut start = 0;
        for part in node.inputs() {
            let size = graph[part].fact().fixed_shape()?[axis];
            self.homes.entry(part).or_insert_with(|| whole.narrowed(axis, start..start + size));
            start += size;
        }
        Some(())
    }
}

/// `value` as all of `place`, unless it belongs on the heap.
pub(super) fn stored_view(graph: &Graph, value: ValueId, place: Place, options: &Options) -> Option<View> {
    let fact = graph[value].fact();
    if !fact.dtype.is_computable() {
        return None;
    }
    let shape = fact.fixed_shape()?;
    Some(View::dense(place, fact.dtype, &shape, &options.order_in(place, shape.len())))
}
