//! Nodes without a kernel, which run on the reference.

use super::bodies::lower_bodies;
use super::error::{Declined, Unsupported};
use super::hints::stored_view;
use super::lowering::Lowering;
use super::options::Backend;
use super::program::Place;
use super::step::{Fallback, Kind};
use super::view::{View, row_major};
use crate::graph::{Graph, NodeId, ValueId};
use crate::ops::Op;
use crate::reference;
use crate::tensor::{DType, Tensor};

impl Lowering<'_> {
    pub fn fall_back(&mut self, id: NodeId, why: Declined) -> Result<(), Unsupported> {
        check_support(self.graph, id)?;
        let node = &self.graph[id];
        let mut shapes = Vec::new();
        let mut inputs = Vec::new();
        for port in node.inputs.iter().copied().chain(node.captures.iter().copied().map(Some)) {
            let view = port.map(|value| self.required_view(value)).transpose()?;
            inputs.extend(view.iter().map(|view| self.emitter.plain(view).operand()));
            shapes.push(view.map(|view| view.shape));
        }
        let is_wanted = |port: &Option<ValueId>| port.is_some_and(|value| self.hints.needed.contains(value));
        let outputs: Vec<_> = node.outputs.iter().map(is_wanted).collect();
        let wanted: Vec<_> = node.outputs.iter().copied().filter(is_wanted).flatten().collect();
        let results: Vec<_> = wanted.iter().map(|&value| self.result_view(value)).collect();
        let bodies =
            if self.options.is_for_c() { lower_bodies(self.graph, id, self.options)? } else { Vec::new() };
        let fallback = Fallback {
            op: node.op.clone(),
            why,
            subgraphs: node.subgraphs.clone(),
            bodies,
            inputs: shapes,
            outputs,
        };
        let mut written: Vec<_> = results.iter().map(View::operand).collect();
        if let Backend::C { scratch_bytes, .. } = self.options.backend
            && let bytes @ 1.. = scratch_bytes(self.graph, id, &fallback)
        {
            written.push(self.emitter.allocate(DType::U8, &[bytes], &[0]).operand());
        }
        self.emitter.push(Kind::Reference(Box::new(fallback)), inputs, written);
        for (value, view) in wanted.into_iter().zip(results) {
            self.define(value, view);
        }
        Ok(())
    }

    pub fn result_view(&mut self, value: ValueId) -> View {
        let heap = Place::Heap(value.index());
        match stored_view(self.graph, value, heap, self.options) {
            Some(view) => self.emitter.allocate(view.dtype, &view.shape, &row_major(view.rank())),
            None => View::row_major(heap, self.graph[value].fact().dtype, &[]),
        }
    }

    /// The place on the heap of `value`, which lies at `view`.
    pub fn on_heap(&mut self, value: ValueId, view: &View) -> Place {
        let heap = View::row_major(Place::Heap(value.index()), view.dtype, &[]);
        if view.place != heap.place {
            let why = Declined::new("its result has no fixed size");
            self.on_reference(Op::Identity, why, &[view], heap.clone());
        }
        heap.place
    }

    /// Adds a step in which the reference computes `result` from row-major `inputs`, and returns that.
    pub fn on_reference(&mut self, op: Op, why: Declined, inputs: &[&View], result: View) -> View {
        let shapes = inputs.iter().map(|input| Some(input.shape.clone())).collect();
        let fallback = Fallback {
            op,
            why,
            subgraphs: Vec::new(),
            bodies: Vec::new(),
            inputs: shapes,
            outputs: vec![true],
        };
        self.emitter.compute(Kind::Reference(Box::new(fallback)), inputs, result)
    }
}

/// Refuses a node that the reference cannot compute, or whose subgraphs may run one.
fn check_support(graph: &Graph, id: NodeId) -> Result<(), Unsupported> {
    let node = &graph[id];
    if node.op == Op::If {
        let condition = node.input(0).and_then(|value| graph[value].constant()).and_then(Tensor::to_scalar);
        for (branch, side) in node.subgraphs().zip([true, false]) {
            let may_run = condition.is_none_or(|value| (value != 0.0) == side);
            if may_run {
                for id in branch.nodes() {
                    check_support(branch, id)?;
                }
            }
        }
        return Ok(());
    }
    if let Some(body) = node.subgraphs().next() {
        for id in body.nodes() {
            check_support(body, id)?;
        }
        return Ok(());
    }
    reference::supports(&node.op, &graph.operands(id)).map_err(|error| {
        let why = match &node.op {
            Op::Opaque(opaque) => opaque.reason.clone().unwrap_or_else(|| error.to_string()),
            _ => error.to_string(),
        };
        Unsupported { node: graph.label(id).into(), op: node.op.name().into(), why }
    })
}
