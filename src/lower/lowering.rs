//! The pass over the nodes, and what it knows of each tensor.
//!
//! The lowering of an operator returns `None` for a form that its kernel does not cover, and the node then
//! falls back on the reference.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::call::Call;
use super::emitter::Emitter;
use super::filter::Filters;
use super::hints::{Hints, stored_view};
use super::program::{Place, Program};
use super::quantized::Scaled;
use super::staging::Headroom;
use super::step::{Kind, Pooling};
use super::view::{Order, View, row_major, with_innermost};
use super::{Options, Unsupported};
use crate::graph::{Folding, Graph, NodeId, ValueId, ValueSet};
use crate::ops::{Op, Reduction};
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

impl<'g> Lowering<'g> {
    pub fn new(graph: &'g Graph, options: &'g Options) -> Self {
        let mut observed = ValueSet::new(graph);
        observed.extend(options.observed.iter().copied());
        Self {
            graph,
            hints: Hints::new(graph, &options.observed),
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

    pub fn run(mut self) -> Result<Program, Unsupported> {
        let graph = self.graph;
        for (index, &input) in graph.inputs().iter().enumerate() {
            let (dtype, shape) = (graph[input].fact().dtype, graph[input].fact().fixed_shape());
            self.define(input, View::row_major(Place::Input(index), dtype, &shape.unwrap_or_default()));
        }
        for node in graph.nodes() {
            if self.hints.is_needed(graph, &graph[node]) && !self.absorbed[node.index()] {
                self.emitter.node = Some(node);
                let lowered = match &graph[node].op {
                    Op::Ensemble(ensemble) => self.ensemble(node, ensemble),
                    _ if self.hints.messages.contains_key(&node) => self.pass_messages(node),
                    _ => self.fold(node).or_else(|| self.operator(&self.call(node)?)),
                };
                if lowered.is_none() {
                    self.fall_back(node)?;
                }
            }
        }
        self.emitter.node = None;
        for &value in &self.options.observed {
            if !self.is_defined(value) {
                let constant = self.required_view(value)?;
                self.define(value, constant);
            }
        }
        let outputs = (0..graph.outputs().len()).map(|index| self.output(index)).collect::<Result<_, _>>()?;
        Ok(self.emitter.finish(outputs, self.options))
    }

    fn operator(&mut self, call: &Call<'g>) -> Option<()> {
        match call.op {
            op if op.is_reshape() => self.reshape(call),
            Op::Dropout if call.value(2).is_none_or(|mode| self.scalar(mode) == Some(0.0)) => {
                self.reshape(call)
            }
            Op::ZipMap { .. } => self.reshape(call),
            Op::Tabular(op) => self.tabular(call, op),
            Op::Transpose { perm } => self.transpose(call, perm),
            Op::DepthToSpace { block, order } => self.depth_to_space(call, *block, *order),
            Op::SpaceToDepth { block, order } => self.space_to_depth(call, *block, *order),
            Op::Expand => self.expand(call),
            Op::Tile => self.tile(call),
            Op::Slice => self.slice(call),
            Op::Split { axis } => self.split(call, *axis),
            Op::Concat { axis } => self.concat(call, *axis),
            Op::Gather { axis } => self.gather(call, *axis),
            Op::Pad { mode } => self.pad(call, *mode),
            Op::Resize(resize) => self.resize(call, resize),

            Op::Unary(_) | Op::Clip => self.gated(call).or_else(|| self.unary(call)),
            Op::Binary(op) => self.gated(call).or_else(|| self.binary(call, *op)),
            Op::Variadic(op) => self.variadic(call, *op).or_else(|| self.sum_of_doubles(call)),
            Op::BatchNormalization { .. } => self.batch_normalization(call),
            Op::Where => self.choose(call),
            Op::Cast { .. } | Op::CastLike => self.cast(call),
            Op::QuantizeLinear(_) => self.quantize(call),
            Op::DequantizeLinear(_) => self.dequantize(call),

            Op::Conv(conv) => self.conv(call, &conv.sweeps(&call.operands).ok()?, conv.groups),
            Op::ConvTranspose(op) => self.conv(call, &op.sweeps(&call.operands).ok()?, op.conv.groups),
            Op::MaxPool(pool) => self.pool(call, Pooling::Max, &pool.sweeps(&call.operands).ok()?),
            Op::AveragePool(pool) => {
                let pooling = Pooling::Average { count_padding: pool.count_include_pad };
                self.pool(call, pooling, &pool.sweeps(&call.operands).ok()?)
            }
            Op::Gemm(gemm) => self.gemm(call, gemm),
            Op::MatMul => self.matmul(call),
            Op::MatMulInteger => self.integer_matmul(call),

            Op::GlobalMaxPool => self.global_pool(call, Reduction::Max),
            Op::GlobalAveragePool => self.global_pool(call, Reduction::Mean),
            Op::Reduce(op) => self.reduce(call, op.kind, &op.axes(&call.operands).ok()?),
            Op::ArgMax(op) => self.arg_reduce(call, op, true),
            Op::ArgMin(op) => self.arg_reduce(call, op, false),
            Op::Softmax { axis, flatten } => self.softmax(call, *axis, *flatten, false),
            Op::LogSoftmax { axis, flatten } => self.softmax(call, *axis, *flatten, true),
            Op::LayerNormalization { axis, epsilon } => self.layer_norm(call, *axis, *epsilon, true),
            Op::RMSNormalization { axis, epsilon } => self.layer_norm(call, *axis, *epsilon, false),
            Op::InstanceNormalization { epsilon } => {
                self.group_norm(call, call.shape.get(1).copied()?, *epsilon)
            }
            Op::GroupNormalization { groups, epsilon } => self.group_norm(call, *groups, *epsilon),
            _ => None,
        }
    }

    /// Takes the results of `node` for constants, if its inputs are.
    fn fold(&mut self, id: NodeId) -> Option<()> {
        let (graph, node) = (self.graph, &self.graph[id]);
        let is_small =
            |value: ValueId| graph[value].fact().element_count() <= Some(Folding::All.most_elements());
        if !node.reads().all(|value| self.is_constant(value)) || !node.outputs().all(is_small) {
            return None;
        }
        if let Op::DequantizeLinear(_) = node.op {
            reference::supports(&node.op, &graph.operands(id)).ok()?;
            self.derived.insert(node.output(0)?, None);
            return Some(());
        }
        self.evaluate(id)
    }

    fn evaluate(&mut self, node: NodeId) -> Option<()> {
        let node = &self.graph[node];
        let inputs: Vec<_> = node.inputs.iter().map(|input| self.constant((*input)?)).collect();
        let inputs: Vec<_> = inputs.iter().map(Option::as_ref).collect();
        let results = reference::evaluate(&node.op, &inputs, node.outputs.len()).ok()?;
        let results = node.outputs.iter().zip(results);
        self.derived.extend(results.filter_map(|(&value, tensor)| Some((value?, Some(tensor)))));
        Some(())
    }

    pub fn is_constant(&self, value: ValueId) -> bool {
        self.graph[value].constant().is_some() || self.derived.contains_key(&value)
    }

    pub fn constant(&mut self, value: ValueId) -> Option<Tensor> {
        if let Some(None) = self.derived.get(&value) {
            self.evaluate(self.graph[value].producer()?)?;
        }
        self.graph[value].constant().or_else(|| self.derived.get(&value)?.as_ref()).cloned()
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
        let as_bytes = |scaled: Scaled| Some((graph[scaled.data].constant()?, scaled.per_tensor(graph)?));
        if let Some((bytes, quantization)) = Scaled::behind(graph, value).and_then(as_bytes) {
            return Some(self.emitter.constant(bytes).with_quantization(Some(quantization)));
        }
        let tensor = self.constant(value)?;
        Some(self.emitter.constant(&tensor))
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
        if let Some(home) = self.hints.homes.get(&value).filter(|&home| *home != view) {
            self.emitter.transfer(&view, home);
        }
        if self.observed.contains(value) {
            let (name, plain) = (self.graph[value].name().into(), self.emitter.plain(&view));
            self.emitter.push(Kind::Observe(name, view.shape.clone()), vec![plain.operand()], Vec::new());
        }
        self.views[value.index()] = Some(view);
    }

    /// Copies `value`, which lies at `view`, to `target`, unless that is its home and so has it already.
    pub fn deliver(&mut self, value: ValueId, view: &View, target: &View) {
        if !self.is_defined(value) || self.hints.homes.get(&value) != Some(target) {
            self.emitter.transfer(view, target);
        }
    }

    fn output(&mut self, index: usize) -> Result<Place, Unsupported> {
        let value = self.graph.outputs()[index];
        let view = self.required_view(value)?;
        let Some(buffer) = stored_view(self.graph, value, Place::Output(index)) else {
            return Ok(self.on_heap(value, &view));
        };
        self.deliver(value, &view, &buffer);
        Ok(buffer.place)
    }

    /// Whether nothing but its readers needs `value`, so that fusing them may leave it out.
    pub fn is_private(&self, value: ValueId) -> bool {
        let must_be_rounded = self.options.is_reproducible && self.graph[value].fact().dtype == DType::F16;
        !self.graph[value].is_output() && !self.observed.contains(value) && !must_be_rounded
    }

    /// The one node that needs `value`.
    pub fn sole_reader(&self, value: ValueId) -> Option<NodeId> {
        self.graph.sole_reader(value).filter(|_| self.is_private(value))
    }

    /// Leaves out `node`, whose result the caller will define.
    pub fn absorb(&mut self, node: NodeId) {
        self.absorbed[node.index()] = true;
    }

    /// The layout for `result` where it is copied from `source` and any layout costs about the same.
    pub fn wanted_order(&self, result: ValueId, source: &View) -> Order {
        let wanted = self.hints.innermost(result).filter(|&axis| axis < source.rank());
        wanted.map_or_else(|| source.order(), |axis| with_innermost(row_major(source.rank()), &[axis]))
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
