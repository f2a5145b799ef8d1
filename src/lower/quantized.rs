//! QuantizeLinear and DequantizeLinear, which mostly cost nothing.
//!
//! A dequantised tensor is a view of the bytes that carries their quantisation. An operator whose result is
//! only ever quantised may likewise give a view of bytes, which the QuantizeLinear then merely renames.

use super::call::Call;
use super::epilogue::Quantization;
use super::lowering::Lowering;
use super::view::View;
use crate::graph::{Graph, Node, ValueId};
use crate::ops::{Op, Unary};
use crate::tensor::{DType, Tensor};

/// Real groups have one activation at most; the bound keeps a long chain of them linear.
const MOST_CLAMPS: usize = 4;

/// Integers with their scale and zero point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Scaled {
    pub data: ValueId,
    pub scale: ValueId,
    pub zero: Option<ValueId>,
    /// The axis along which several scales vary, where the node states it.
    pub axis: Option<i64>,
}

impl Scaled {
    /// The three inputs of `node` from `port` on.
    pub fn at(node: &Node, port: usize, axis: Option<i64>) -> Option<Self> {
        Some(Self { data: node.input(port)?, scale: node.input(port + 1)?, zero: node.input(port + 2), axis })
    }

    /// The integers that `value` is the DequantizeLinear of.
    pub fn behind(graph: &Graph, value: ValueId) -> Option<Self> {
        let (node, Op::DequantizeLinear(op)) = graph.producer(value)? else { return None };
        let is_plain = op.block_size == 0 && graph[value].fact().dtype == DType::F32;
        Self::at(&graph[node], 0, Some(op.axis)).filter(|_| is_plain)
    }

    /// The quantisation of 8-bit data with one constant, positive, float32 scale.
    pub fn per_tensor(&self, graph: &Graph) -> Option<Quantization> {
        let dtype = Some(graph[self.data].fact().dtype).filter(|dtype| dtype.is_8_bit())?;
        let scale = graph[self.scale].constant().filter(|scale| scale.dtype() == DType::F32)?;
        let scale = Some(scale.to_scalar()? as f32).filter(|&scale| scale.is_normal() && scale > 0.0)?;
        let zero = self.zero.map_or(Some(0.0), |zero| graph[zero].constant().and_then(Tensor::to_scalar))?;
        let quantization = Quantization { scale, zero_point: zero as i32, signed: dtype == DType::I8 };
        let (least, greatest) = quantization.limits();
        (least..=greatest).contains(&quantization.zero_point).then_some(quantization)
    }
}

impl Lowering<'_> {
    pub fn dequantize(&mut self, call: &Call) -> Option<()> {
        let quantization = Scaled::behind(self.graph, call.result)?.per_tensor(self.graph)?;
        let bytes = self.input(call, 0)?;
        self.finish(call, bytes.with_quantization(Some(quantization)))
    }

    pub fn quantize(&mut self, call: &Call) -> Option<()> {
        let (quantization, source) = (self.quantization_of(call.node)?, self.input(call, 0)?);
        let bytes = self.quantized(&source, quantization, call.result);
        self.finish(call, bytes.with_quantization(None))
    }

    /// What a QuantizeLinear of float32 does.
    fn quantization_of(&self, node: &Node) -> Option<Quantization> {
        let is_float = self.graph[node.input(0)?].fact().dtype == DType::F32;
        let scaled = Scaled { data: node.output(0)?, ..Scaled::at(node, 0, None)? };
        scaled.per_tensor(self.graph).filter(|_| is_float)
    }

    /// The quantisation that is all that becomes of the result of `call`. A Relu or Clip may come between:
    /// it gives the same whether it clamps before or after the rounding.
    pub fn result_quantization(&self, call: &Call) -> Option<Quantization> {
        if let Some((_, quantization)) = call.quantized {
            return Some(quantization);
        }
        let mut value = call.result;
        for _ in 0..=MOST_CLAMPS {
            let reader =
                Some(&self.graph[self.sole_reader(value)?]).filter(|node| node.input(0) == Some(value))?;
            match reader.op {
                Op::QuantizeLinear(_) => return self.quantization_of(reader),
                Op::Unary(Unary::Relu) | Op::Clip => value = reader.output(0)?,
                _ => break,
            }
        }
        None
    }

    /// The real `source` as bytes of the given quantisation, for `result`.
    pub fn quantized(&mut self, source: &View, to: Quantization, result: ValueId) -> View {
        match source.quantization {
            Some(from) if from == to => source.clone(),
            Some(from) => self.looked_up(source, &from.table(to, |x| x), to, result),
            None => {
                let order = self.wanted_order(result, source);
                let bytes = self.emitter.allocate_real(Some(to), &source.shape, &order);
                self.emitter.transfer(source, &bytes);
                bytes
            }
        }
    }

    /// The entries of `table` for the bytes of `source`, for `result`.
    pub fn looked_up(&mut self, source: &View, table: &[u8; 256], to: Quantization, result: ValueId) -> View {
        if source.dtype == to.dtype() && table.iter().copied().eq(0..=u8::MAX) {
            return source.clone().with_quantization(Some(to));
        }
        let bytes = self.emitter.allocate_real(Some(to), &source.shape, &self.kept_order(result, source));
        self.emitter.look_up(source, table, &bytes);
        bytes
    }
}
