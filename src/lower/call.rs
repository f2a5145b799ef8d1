//! A node as the lowering of its operator sees it.

use super::epilogue::Quantization;
use super::lowering::Lowering;
use super::quantized::Scaled;
use super::view::View;
use crate::graph::{Node, NodeId, ValueId};
use crate::ops::{Op, Operands, QuantizedPort, QuantizedPorts};

/// A node between tensors of known size. An [`Op::Quantized`] appears as the operator inside it, as if it
/// stood between a DequantizeLinear for each operand and a QuantizeLinear.
pub(super) struct Call<'g> {
    pub id: NodeId,
    pub node: &'g Node,
    pub op: &'g Op,
    pub operands: Operands<'g>,
    /// The first result, and its shape, which is not empty.
    pub result: ValueId,
    pub shape: Vec<usize>,
    /// For an [`Op::Quantized`], its ports and the quantisation of its result.
    pub quantized: Option<(QuantizedPorts, Quantization)>,
}

impl Call<'_> {
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The tensor behind operand `index`.
    pub fn value(&self, index: usize) -> Option<ValueId> {
        match &self.quantized {
            Some((ports, _)) => self.node.input(ports.operands.get(index)?.data()),
            None => self.node.input(index),
        }
    }

    /// Operand `index` of an [`Op::Quantized`], if it has a scale.
    pub fn scaled_port(&self, index: usize) -> Option<Scaled> {
        match self.quantized.as_ref()?.0.operands.get(index)? {
            QuantizedPort::Scaled(port) => Scaled::at(self.node, *port, None),
            QuantizedPort::Plain(_) => None,
        }
    }
}

impl<'g> Lowering<'g> {
    /// `None` if no kernel could take the node, whatever its operator.
    pub fn call(&self, id: NodeId) -> Option<Call<'g>> {
        let (graph, node) = (self.graph, &self.graph[id]);
        let fact = |value: ValueId| graph[value].fact();
        let is_stored = |value| fact(value).dtype.is_computable() && fact(value).element_count().is_some();
        let is_empty = |value| fact(value).element_count() == Some(0);
        let (op, result) = (node.op.unquantized(), node.output(0)?);
        let suits = node.inputs().chain(node.outputs()).all(is_stored)
            && !node.outputs().any(is_empty)
            && (matches!(op, Op::Concat { .. }) || !is_empty(node.input(0)?))
            && (matches!(op, Op::Split { .. })
                || !node.outputs().skip(1).any(|v| self.hints.needed.contains(v)));
        let shape = fact(result).fixed_shape().filter(|_| suits)?;
        let mut call = Call { id, node, op, operands: graph.operands(id), result, shape, quantized: None };
        if let Op::Quantized(inner) = &node.op {
            let ports = QuantizedPorts::of(inner, node.inputs.len());
            let (scale, zero) = (node.input(ports.output_scale)?, node.input(ports.output_scale + 1));
            call.operands = ports.inner_operands(&call.operands);
            call.quantized =
                Some((ports, Scaled { data: result, scale, zero, axis: None }.per_tensor(graph)?));
        }
        Some(call)
    }

    /// Operand `index` of `call`.
    pub fn input(&mut self, call: &Call, index: usize) -> Option<View> {
        let view = self.view(call.value(index)?)?;
        match call.scaled_port(index) {
            Some(scaled) => Some(view.with_quantization(Some(scaled.per_tensor(self.graph)?))),
            None => Some(view),
        }
    }

    /// Operand `index` of `call`, if it stands for floats.
    pub fn real_input(&mut self, call: &Call, index: usize) -> Option<View> {
        self.input(call, index).filter(View::is_real)
    }

    /// Defines the result of `call`.
    pub fn finish(&mut self, call: &Call, mut view: View) -> Option<()> {
        if let Some((_, quantization)) = call.quantized {
            view = self.quantized(&view, quantization, call.result).with_quantization(None);
        }
        self.define(call.result, view);
        Some(())
    }
}
