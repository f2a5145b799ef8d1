//! The pass over the nodes, and which lowering each operator gets.

use super::call::{Call, NO_KERNEL};
use super::error::{Declined, Lowered, Unsupported, require};
use super::hints::stored_view;
use super::lowering::Lowering;
use super::options::Options;
use super::program::{Place, Program};
use super::step::Pooling;
use super::view::View;
use crate::graph::{Graph, NodeId};
use crate::ops::{Op, Reduction};

/// The program for `graph`, whose inputs must have fixed shapes and whose constants must be folded.
pub(crate) fn lower(graph: &Graph, options: &Options) -> Result<Program, Unsupported> {
    let mut lowering = Lowering::new(graph, options);
    for (index, &input) in graph.inputs().iter().enumerate() {
        let fact = graph[input].fact();
        let shape = fact.fixed_shape().unwrap_or_default();
        let order = options.order_in(Place::Input(index), shape.len());
        lowering.define(input, View::dense(Place::Input(index), fact.dtype, &shape, &order));
    }
    for node in graph.nodes() {
        if !lowering.hints.is_needed(graph, &graph[node]) || lowering.is_absorbed(node) {
            continue;
        }
        lowering.emitter.node = Some(node);
        if let Err(why) = lowering.node(node) {
            lowering.fall_back(node, why)?;
        }
    }
    lowering.emitter.node = None;
    // An observed tensor may be a constant, which no node has defined.
    for &value in &options.observed {
        if !lowering.is_defined(value) {
            let constant = lowering.required_view(value)?;
            lowering.define(value, constant);
        }
    }
    let outputs = (0..graph.outputs().len()).map(|index| lowering.output(index)).collect::<Result<_, _>>()?;
    Ok(lowering.emitter.finish(outputs, options))
}

impl<'g> Lowering<'g> {
    fn node(&mut self, id: NodeId) -> Lowered {
        if let Op::Ensemble(ensemble) = &self.graph[id].op {
            return self.ensemble(id, ensemble);
        }
        if let Some(fused) = self.hints.messages.get(&id) {
            return self.pass_messages(fused.clone());
        }
        if let Some(attention) = self.hints.attentions.get(&id) {
            return self.attend(&attention.clone());
        }
        if self.fold(id) {
            return Ok(());
        }
        let call = self.call(id)?;
        if self.integer_operator(&call).is_some() {
            return Ok(());
        }
        self.operator(&call)
    }

    fn operator(&mut self, call: &Call<'g>) -> Lowered {
        let operands = &call.operands;
        match call.op {
            op if op.is_reshape() && self.grouped_norm(call).is_some() => Ok(()),
            op if op.is_reshape() => self.reshape(call),
            Op::Dropout => {
                let is_off = call.value(2).is_none_or(|training| self.scalar(training) == Some(0.0));
                require(is_off, "it may be in training mode")?;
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

            Op::Unary(_) | Op::Clip | Op::Binary(_) if self.gated(call).is_some() => Ok(()),
            Op::Unary(_) | Op::Clip => self.unary(call),
            Op::Binary(op) => self.binary(call, *op),
            Op::Variadic(op) => self.variadic(call, *op),
            Op::BatchNormalization { epsilon } => self.batch_normalization(call, *epsilon),
            Op::Where => self.choose(call),
            Op::Cast { .. } | Op::CastLike => self.cast(call),
            Op::QuantizeLinear(_) => self.quantize(call),
            Op::DequantizeLinear(_) => self.dequantize(call),

            Op::Conv(conv) => self.conv(call, conv.sweeps(operands)?, conv.groups),
            Op::ConvTranspose(op) => self.conv(call, op.sweeps(operands)?, op.conv.groups),
            Op::MaxPool(pool) => self.pool(call, Pooling::Max, &pool.sweeps(operands)?),
            Op::AveragePool(pool) => {
                let pooling = Pooling::Average { count_padding: pool.count_include_pad };
                self.pool(call, pooling, &pool.sweeps(operands)?)
            }
            Op::Gemm(gemm) => self.gemm(call, gemm),
            Op::MatMul => self.matmul(call),
            // For C these three fall back, since the C has kernels for their fallback steps.
            Op::MatMulInteger if !self.options.is_for_c() => self.dynamic_product(call),
            Op::DynamicQuantizeLinear if !self.options.is_for_c() => self.dynamic_quantize(call),
            Op::Recurrent(op) if !self.options.is_for_c() => self.recur(call, op),

            Op::GlobalMaxPool => self.global_pool(call, Reduction::Max),
            Op::GlobalAveragePool => self.global_pool(call, Reduction::Mean),
            Op::Reduce(_) if self.spelled_layer_norm(call).is_some() => Ok(()),
            Op::Reduce(op) => self.reduce(call, op.kind, &op.axes(operands)?),
            Op::ArgMax(op) => self.arg_reduce(call, op, true),
            Op::ArgMin(op) => self.arg_reduce(call, op, false),
            Op::Softmax { axis, flatten } => self.softmax(call, *axis, *flatten, false),
            Op::LogSoftmax { axis, flatten } => self.softmax(call, *axis, *flatten, true),
            Op::LayerNormalization { axis, epsilon } => self.layer_norm(call, *axis, *epsilon, true),
            Op::RMSNormalization { axis, epsilon } => self.layer_norm(call, *axis, *epsilon, false),
            Op::InstanceNormalization { epsilon } => self.instance_norm(call, *epsilon),
            Op::GroupNormalization { groups, epsilon } => self.group_norm(call, *groups, *epsilon),
            _ => Err(Declined::new(NO_KERNEL)),
        }
    }

    /// Makes sure that the graph's output number `index` is delivered, and returns where.
    fn output(&mut self, index: usize) -> Result<Place, Unsupported> {
        let value = self.graph.outputs()[index];
        let view = self.required_view(value)?;
        let Some(buffer) = stored_view(self.graph, value, Place::Output(index), self.options) else {
            return Ok(self.on_heap(value, &view));
        };
        self.deliver(value, &view, &buffer);
        Ok(buffer.place)
    }
}
