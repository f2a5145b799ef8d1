//! What the pass over the nodes knows of each tensor: where it lies, or which constant it is.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::emitter::Emitter;
use super::error::Unsupported;
use super::headroom::Headroom;
use super::hints::Hints;
use super::options::Options;
use super::program::Place;
use super::quantized::Scaled;
use super::quantized_filter_cache::QuantizedFilters;
use super::step::Kind;
use super::view::{Order, View, row_major, with_innermost};
use crate::graph::{Folding, Graph, NodeId, ValueId, ValueSet};
use crate::ops::Op;
use crate::reference;
use crate::tensor::{DType, Tensor};

pub(super) struct Lowering<'g> {
    pub graph: &'g Graph,
    pub hints: Hints,
    pub emitter: Emitter,
    pub filters: Filters,
    pub headroom: OnceCell<Headroom>,
    pub options: &'g Options,
    observed: ValueSet,
    views: Vec<Option<View>>,
    /// Constants that the graph leaves unfolded because they stem from a DequantizeLinear. The result of
    /// that node itself is `None` until it is asked for: most stay 8-bit.
    derived: HashMap<ValueId, Option<Tensor>>,
    /// The nodes that the step of another node covers.
    absorbed: Vec<bool>,
}

/// What has been derived from the graph's weights so far, for all the steps that share them.
#[derive(Default)]
pub(super) struct Filters {
    /// By the weights, the factor on each output channel, and the groups of a transposed convolution.
    pub scaled: HashMap<(Place, Place, Option<usize>), View>,
    pub quantized: QuantizedFilters,
}

impl<'g> Lowering<'g> {
    pub fn new(graph: &'g Graph, options: &'g Options) -> Self {
        let mut observed = ValueSet::new(graph);
        observed.extend(options.observed.iter().copied());
        Self {
            graph,
            hints: Hints::new(graph, options),
            emitter: Emitter::default(),
            filters: Filters::default(),
            headroom: OnceCell::new(),
            options,
            observed,
            views: vec![None; graph.value_bound()],
            derived: HashMap::new(),
            absorbed: vec![false; graph.node_bound()],
        }
    }

    /// Takes the results of a node for constants if its inputs are, and says whether it did.
    pub fn fold(&mut self, id: NodeId) -> bool {
        let graph = self.graph;
        let node = &graph[id];
        let is_small =
            |value: ValueId| graph[value].fact().element_count() <= Some(Folding::All.most_elements());
        if !node.reads().all(|value| self.is_constant(value)) || !node.outputs().all(is_small) {
            return false;
        }
        if !matches!(node.op, Op::DequantizeLinear(_)) {
            return self.evaluate(id);
        }
        let is_supported = reference::supports(&node.op, &graph.operands(id)).is_ok();
        if is_supported {
            self.derived.extend(node.outputs().map(|value| (value, None)));
        }
        is_supported
    }

    /// Computes the results of a node whose inputs are constant, and says whether that worked.
    fn evaluate(&mut self, id: NodeId) -> bool {
        let node = &self.graph[id];
        let inputs: Vec<_> = node.inputs.iter().map(|input| self.constant((*input)?)).collect();
        let inputs: Vec<_> = inputs.iter().map(Option::as_ref).collect();
        let Ok(results) = reference::evaluate(&node.op, &inputs, node.outputs.len()) else { return false };
        for (output, tensor) in node.outputs.iter().zip(results) {
            if let Some(value) = output {
                self.derived.insert(*value, Some(tensor));
            }
        }
        true
    }

    pub fn is_constant(&self, value: ValueId) -> bool {
        self.graph[value].constant().is_some() || self.derived.contains_key(&value)
    }

    pub fn constant(&mut self, value: ValueId) -> Option<Tensor> {
        if let Some(tensor) = self.graph[value].constant() {
            return Some(tensor.clone());
        }
        if self.derived.get(&value)?.is_none() {
            self.evaluate(self.graph[value].producer()?);
        }
        self.derived[&value].clone()
    }

    pub fn scalar(&mut self, value: ValueId) -> Option<f64> {
        self.constant(value)?.to_scalar()
    }

    pub fn is_defined(&self, value: ValueId) -> bool {
        self.views[value.index()].is_some()
    }

    /// Where `value` is, if it is a constant or has been computed.
    pub fn view(&mut self, value: ValueId) -> Option<View> {
        if let Some(view) = &self.views[value.index()] {
            return Some(view.clone());
        }
        let graph = self.graph;
        if let Some(scaled) = Scaled::behind(graph, value)
            && let Some(bytes) = graph[scaled.data].constant()
            && let Some(quantization) = scaled.per_tensor(graph)
        {
            return Some(self.emitter.constant(bytes).with_quantization(Some(quantization)));
        }
        match self.constant(value) {
            Some(tensor) => Some(self.emitter.constant(&tensor)),
            None => self.dequantize_wide(value),
        }
    }

    pub fn required_view(&mut self, value: ValueId) -> Result<View, Unsupported> {
        self.view(value).ok_or_else(|| Unsupported {
            node: self.graph[value].name().into(),
            op: self.graph.producer(value).map_or("Constant", |(_, op)| op.name()).into(),
            why: "its result cannot be computed".into(),
        })
    }

    /// Records where `value` is, and delivers it to whoever waits for it.
    pub fn define(&mut self, value: ValueId, mut view: View) {
        if self.graph[value].fact().dtype == DType::F16 && view.dtype != DType::F16 {
            let halves = self.emitter.allocate(DType::F16, &view.shape, &view.order());
            self.emitter.transfer(&view, &halves);
            view = halves;
        }
        if let Some(home) = self.hints.homes.get(&value)
            && *home != view
        {
            self.emitter.transfer(&view, home);
        }
        if self.observed.contains(value) {
            let plain = self.emitter.plain(&view);
            let kind = Kind::Observe(self.graph[value].name().into(), view.shape.clone());
            self.emitter.push(kind, vec![plain.operand()], Vec::new());
        }
        self.views[value.index()] = Some(view);
    }

    /// Copies `value`, which lies at `view`, to `target`, unless that is its home and so has it already.
    pub fn deliver(&mut self, value: ValueId, view: &View, target: &View) {
        if !self.is_defined(value) || self.hints.homes.get(&value) != Some(target) {
            self.emitter.transfer(view, target);
        }
    }

    /// Whether nothing but its readers needs `value`, so that fusing them may leave it out.
    pub fn is_private(&self, value: ValueId) -> bool {
        let must_be_rounded = self.options.is_reproducible && self.graph[value].fact().dtype == DType::F16;
        !self.graph[value].is_output() && !self.observed.contains(value) && !must_be_rounded
    }

    /// The one node that needs `value`.
    pub fn sole_reader(&self, value: ValueId) -> Option<NodeId> {
        if self.is_private(value) { self.graph.sole_reader(value) } else { None }
    }

    /// Leaves out `node`, whose result the caller will define.
    pub fn absorb(&mut self, node: NodeId) {
        self.absorbed[node.index()] = true;
    }

    pub fn is_absorbed(&self, node: NodeId) -> bool {
        self.absorbed[node.index()]
    }

    /// The layout for `result` where it is copied from `source` and any layout costs about the same.
    pub fn wanted_order(&self, result: ValueId, source: &View) -> Order {
        match self.hints.innermost(result) {
            Some(axis) if axis < source.rank() => with_innermost(row_major(source.rank()), &[axis]),
            _ => source.order(),
        }
    }

    /// The layout for `result` where it is computed element by element from `source`: the same, so that it
    /// can take its place, unless the source has to be copied into the arena anyway.
    pub fn kept_order(&self, result: ValueId, source: &View) -> Order {
        let order = source.order();
        if source.is_in_arena() && source.is_dense(&order) {
            order
        } else {
            self.wanted_order(result, source)
        }
    }
}
