//! Gemm, MatMul and MatMulInteger.

use super::call::Call;
use super::epilogue::Quantization;
use super::filter::Filtering;
use super::geometry::Geometry;
use super::lowering::Lowering;
use super::step::{Arithmetic, Kind, Product};
use super::view::{Order, View, row_major, with_innermost};
use crate::ops::{Gemm, Op};
use crate::tensor::{Broadcast, DType, Tensor, broadcast_shapes, fixed_dims, to_dims};

impl Lowering<'_> {
    pub fn gemm(&mut self, call: &Call, gemm: &Gemm) -> Option<()> {
        let transposed = |view: View, is: bool| if is { view.permuted(&[1, 0]) } else { view };
        let a = transposed(self.real_input(call, 0).filter(|a| a.rank() == 2)?, gemm.trans_a);
        let is_bias = |shape: Vec<usize>| {
            gemm.beta == 1.0
                && shape.last() == call.shape.last()
                && shape.iter().product::<usize>() == call.shape[1]
        };
        let has_only_bias =
            call.operands.get(2).is_none_or(|addend| addend.fixed_shape().is_some_and(is_bias));
        if gemm.alpha == 1.0 && has_only_bias && self.is_constant(call.value(1)?) {
            return self.constant_product(call, a, !gemm.trans_b);
        }
        let b = transposed(self.real_input(call, 1).filter(|_| call.quantized.is_none())?, gemm.trans_b);
        let product = self.product(&a, &b)?;
        let mut result = self.scaled(product, gemm.alpha, call.result)?;
        if call.value(2).is_some() && gemm.beta != 0.0 {
            let addend = self.real_input(call, 2)?;
            let addend = self.scaled(addend, gemm.beta, call.result)?;
            result = self.combine(Arithmetic::Add, [result, addend], call.result, None)?;
        }
        self.finish(call, result)
    }

    pub fn matmul(&mut self, call: &Call) -> Option<()> {
        let a = self.real_input(call, 0)?;
        if call.operands.get(1)?.rank() == Some(2) && self.is_constant(call.value(1)?) {
            return self.constant_product(call, a, true);
        }
        let (a, b) = (a.with_rank(2), self.real_input(call, 1)?);
        let b = if b.rank() == 1 { b.unsqueezed(1) } else { b };
        let result = match (a.quantization, b.quantization, self.result_quantization(call)) {
            (Some(left), Some(right), Some(output)) => {
                let unit = |scaled| Some(Quantization { scale: 1.0, ..scaled });
                // Floats hold these integers exactly, and their sums up to 2^24.
                let sums =
                    self.product(&a.with_quantization(unit(left)), &b.with_quantization(unit(right)))?;
                let steps = self.scaled(sums, left.scale * right.scale / output.scale, call.result)?;
                self.quantized(&steps.reshaped(&call.shape)?, unit(output)?, call.result)
                    .with_quantization(Some(output))
            }
            _ => self.product(&a, &b)?,
        };
        self.finish_reshaped(call, &result)
    }

    /// The product that dynamic quantisation makes, of bytes by constant bytes and then cast to float32.
    /// Floats hold its sums exactly up to 2^24, as the result of the Cast does.
    pub fn integer_matmul(&mut self, call: &Call) -> Option<()> {
        let cast = self
            .sole_reader(call.result)
            .filter(|&node| self.graph[node].op == Op::Cast { to: DType::F32 })?;
        let (weights, result) = (self.constant(call.value(1)?)?, self.graph[cast].output(0)?);
        let (&[depth, columns], a) = (weights.shape().as_array()?, self.input(call, 0)?);
        let zeros = call.value(3).map_or(Some(vec![0.0]), |zeros| self.constant(zeros)?.to_f64s())?;
        let zero = match call.value(2) {
            Some(_) => self.input(call, 2).filter(|zero| zero.count() == 1)?.reshaped(&[])?,
            None => self.emitter.zeros(&[]),
        };
        let image = self.combine(Arithmetic::Sub, [a, zero], call.result, None)?;
        let centered =
            weights.to_f64s()?.into_iter().zip(zeros.iter().cycle()).map(|(q, zero)| (q - zero) as f32);
        let weights = self.emitter.constant(&Tensor::new([depth, columns], centered.collect()).ok()?);
        let parameters =
            [weights.permuted(&[1, 0]), self.emitter.zeros(&[columns])].map(|view| self.emitter.plain(&view));
        self.absorb(cast);
        let (filtering, order) = matrix_filtering(call, image, true);
        let layer = self.float_layer(call, result, &filtering, parameters)?;
        let view = self.apply(&layer, &call.shape, &order);
        self.finish_layer(call, &layer, view)
    }

    fn constant_product(&mut self, call: &Call, a: View, is_swapped: bool) -> Option<()> {
        let (filtering, order) = matrix_filtering(call, a, is_swapped);
        let layer = self.filter(call, &filtering)?;
        let result = self.apply(&layer, &call.shape, &order);
        self.finish_layer(call, &layer, result)
    }

    /// The float product of two batches of matrices.
    fn product(&mut self, a: &View, b: &View) -> Option<View> {
        let (a_batch, &[rows, depth]) = a.shape.split_last_chunk()?;
        let (b_batch, &[_, columns]) = b.shape.split_last_chunk()?;
        let mut shape = fixed_dims(&broadcast_shapes(&to_dims(a_batch), &to_dims(b_batch))?)?;
        let batch = Broadcast::new(&shape, [a_batch, b_batch]);
        shape.extend([rows, columns]);
        let position = |axis| b.order().iter().position(|&own| own == axis);
        let transpose_b = position(b.rank() - 2) > position(b.rank() - 1);
        let b_order = with_innermost(row_major(b.rank()), &[b.rank() - 1 - usize::from(transpose_b)]);
        let (a, b) = (self.emitter.floats(a, &row_major(a.rank())), self.emitter.floats(b, &b_order));
        let result = self.emitter.allocate(DType::F32, &shape, &row_major(shape.len()));
        let kind = Kind::MatMul(Box::new(Product { rows, depth, columns, transpose_b, batch }));
        Some(self.emitter.compute(kind, &[&a, &b], result))
    }
}

/// A product by constant weights as a 1 by 1 convolution, whatever order the rows of `a` are in, and that order.
fn matrix_filtering(call: &Call, a: View, is_swapped: bool) -> (Filtering, Order) {
    let channel_axis = a.rank() - 1;
    let (depth, order) = (a.shape[channel_axis], with_innermost(a.order(), &[channel_axis]));
    let geometry = Geometry::matrix(a.count() / depth, depth, call.shape[channel_axis]);
    (Filtering { image: a, geometry, channel_axis, is_swapped }, order)
}
