//! Operators that work element by element.

use super::call::{Call, NO_KERNEL};
use super::epilogue::{Activation, Quantization};
use super::error::{Declined, Lowered, require};
use super::lowering::Lowering;
use super::step::{Arithmetic, Kind};
use super::view::{Order, View, broadcast_shape, channels_last};
use crate::graph::ValueId;
use crate::ops::{Binary, Op, Unary, Variadic};
use crate::reference::unary_value;
use crate::tensor::{Broadcast, DType, Tensor};

impl Lowering<'_> {
    /// A unary function or a Clip.
    pub fn unary(&mut self, call: &Call) -> Lowered {
        let source = self.real_input(call, 0)?;
        let activation = self.activation(call.node);
        if let Op::Unary(op) = *call.op {
            require(!op.is_test() && op != Unary::Not, "its result is a bool")?;
            let kind = activation.map_or(Kind::Unary(op), Kind::Activation);
            self.finish_mapped(call, &source, kind, |x| unary_value(op, x.into()) as f32);
        } else if let Some(clamp @ Activation::Clamp { min, max }) = activation {
            self.finish_mapped(call, &source, Kind::Activation(clamp), |x| x.max(min).min(max));
        } else {
            return Err(Declined::new("its bounds are not constants in ascending order"));
        }
        Ok(())
    }

    /// Defines the result of `call` by a step of `kind`, or from bytes to bytes by a table of `function`.
    fn finish_mapped(&mut self, call: &Call, source: &View, kind: Kind, function: impl Fn(f32) -> f32) {
        let result = match (source.quantization, self.result_quantization(call)) {
            (Some(from), Some(to)) => self.looked_up(source, &from.table(to, function), to, call.result),
            _ => self.mapped(kind, source, call.result),
        };
        self.finish(call, result);
    }

    /// A function of each float of `source`, for `result`.
    pub fn mapped(&mut self, kind: Kind, source: &View, result: ValueId) -> View {
        let order = self.kept_order(result, source);
        let source = self.emitter.floats(source, &order);
        let result = self.emitter.allocate(DType::F32, &source.shape, &order);
        self.emitter.compute(kind, &[&source], result)
    }

    pub fn binary(&mut self, call: &Call, op: Binary) -> Lowered {
        let exponent = if op == Binary::Pow { self.scalar(call.required(1)?) } else { None };
        if exponent == Some(3.0) {
            let x = self.real_input(call, 0)?.with_rank(call.rank());
            let square = self.combine(Arithmetic::Mul, [x.clone(), x.clone()], call.result, None)?;
            let cube = self.combine(Arithmetic::Mul, [square, x], call.result, None)?;
            self.finish(call, cube);
            return Ok(());
        }
        let (arithmetic, [left, right]) = match op {
            Binary::Add => (Arithmetic::Add, [0, 1]),
            Binary::Sub => (Arithmetic::Sub, [0, 1]),
            Binary::Mul => (Arithmetic::Mul, [0, 1]),
            Binary::Div => (Arithmetic::Div, [0, 1]),
            Binary::Pow if exponent == Some(2.0) => (Arithmetic::Mul, [0, 0]),
            Binary::Pow => (Arithmetic::Pow, [0, 1]),
            Binary::PRelu => (Arithmetic::PRelu, [0, 1]),
            Binary::Equal => (Arithmetic::Equal, [0, 1]),
            Binary::Less => (Arithmetic::Less, [0, 1]),
            Binary::LessOrEqual => (Arithmetic::LessOrEqual, [0, 1]),
            Binary::Greater => (Arithmetic::Less, [1, 0]),
            Binary::GreaterOrEqual => (Arithmetic::LessOrEqual, [1, 0]),
            _ => return Err(Declined::new(NO_KERNEL)),
        };
        let left = self.real_input(call, left)?.with_rank(call.rank());
        let right = self.real_input(call, right)?.with_rank(call.rank());
        let result = self.combine(arithmetic, [left, right], call.result, self.result_quantization(call))?;
        self.finish(call, result);
        Ok(())
    }

    pub fn variadic(&mut self, call: &Call, op: Variadic) -> Lowered {
        if op == Variadic::Sum && call.operands.dtype(0)? == DType::F64 {
            return self.sum_of_doubles(call);
        }
        let arithmetic = match op {
            Variadic::Sum | Variadic::Mean => Arithmetic::Add,
            Variadic::Min => Arithmetic::Min,
            Variadic::Max => Arithmetic::Max,
        };
        let count = call.operands.count();
        // Only a single step may write 8 bits. With more, the partial results would be rounded too.
        let is_one_step = count == 2 && op != Variadic::Mean;
        let quantization = if is_one_step { self.result_quantization(call) } else { None };
        let mut total = self.real_input(call, 0)?;
        for port in 1..count {
            let term = self.real_input(call, port)?;
            total = self.combine(arithmetic, [total, term], call.result, quantization)?;
        }
        if op == Variadic::Mean {
            total = self.scaled(total, 1.0 / count as f32, call.result)?;
        }
        self.finish(call, total);
        Ok(())
    }

    pub fn batch_normalization(&mut self, call: &Call, epsilon: f32) -> Lowered {
        require(call.rank() >= 2, "it has no axis of channels")?;
        let source = self.real_input(call, 0)?;
        let Some(affine) = self.normalizing_affine(call.node) else {
            return self.normalize_by_operands(call, source, epsilon);
        };
        // Two steps in place take less memory, where the source is no longer needed. They also round twice.
        let stays = self.sole_reader(call.required(0)?).is_none();
        if stays && !self.options.is_reproducible && source.is_dense(&channels_last(call.rank())) {
            return self.scale_channels(call, source, affine);
        }
        let mut shape = vec![1; call.rank() - 1];
        shape[0] = call.shape[1];
        let scale = self.emitter.constant(&Tensor::new(shape.clone(), affine.scale)?);
        let shift = self.emitter.constant(&Tensor::new(shape, affine.shift)?);
        let scaled = self.combine(Arithmetic::Mul, [source, scale], call.result, None)?;
        let result = self.combine(Arithmetic::Add, [scaled, shift], call.result, None)?;
        self.finish(call, result);
        Ok(())
    }

    pub fn choose(&mut self, call: &Call) -> Lowered {
        let operands = [self.input(call, 0)?, self.input(call, 1)?, self.input(call, 2)?];
        let result = self.chosen(call, operands);
        self.finish(call, result);
        Ok(())
    }

    /// The second operand where the first is true, and else the third.
    pub fn chosen(&mut self, call: &Call, operands: [View; 3]) -> View {
        let operands = operands.map(|operand| operand.with_rank(call.rank()));
        let order = self.common_order(&operands, call.result);
        let operands = operands.map(|operand| match operand.quantization {
            Some(_) => self.emitter.floats(&operand, &order),
            None => self.emitter.arranged(&operand, &order),
        });
        let result = self.emitter.allocate(operands[1].dtype, &call.shape, &order);
        let kind = Kind::Where(plan(&result, &operands, &order));
        self.emitter.compute(kind, &operands.each_ref(), result)
    }

    pub fn cast(&mut self, call: &Call) -> Lowered {
        use DType::*;
        let source = self.input(call, 0)?;
        let from = call.operands.dtype(0)?;
        let to = self.graph[call.result].fact().dtype;
        if from == to {
            self.finish(call, source);
            return Ok(());
        }
        if !matches!((from, to), (Bool | I8 | U8 | I32 | I64 | F16, F32) | (F32, U8 | F16)) {
            return Err(Declined::new(format!("no kernel casts {from} to {to}")));
        }
        require(source.quantization.is_none(), "its input is quantised")?;
        let result = self.emitter.allocate(to, &call.shape, &self.wanted_order(call.result, &source));
        self.emitter.transfer(&source, &result);
        self.finish(call, result);
        Ok(())
    }

    /// `view` times `factor`, on the way to `result`.
    pub fn scaled(&mut self, view: View, factor: f32, result: ValueId) -> Lowered<View> {
        if factor == 1.0 {
            return Ok(view);
        }
        let factor = self.emitter.constant(&Tensor::scalar(factor));
        self.combine(Arithmetic::Mul, [view, factor], result, None)
    }

    /// `arithmetic` on two real operands, on the way to `result`. If that is only ever read with a
    /// `quantization`, 8-bit operands give an 8-bit result.
    pub fn combine(
        &mut self,
        arithmetic: Arithmetic,
        operands: [View; 2],
        result: ValueId,
        quantization: Option<Quantization>,
    ) -> Lowered<View> {
        let shape = broadcast_shape(&operands[0].shape, &operands[1].shape)?;
        let operands = operands.map(|operand| operand.with_rank(shape.len()));
        let order = self.common_order(&operands, result);
        let quantizations = match (operands[0].quantization, operands[1].quantization, quantization) {
            (Some(a), Some(b), Some(result)) if arithmetic <= Arithmetic::Max => Some([a, b, result]),
            _ => None,
        };
        let operands = operands.map(|operand| match quantizations {
            Some(_) => self.emitter.arranged(&operand, &order),
            None => self.emitter.floats(&operand, &order),
        });
        let result = if arithmetic.is_comparison() {
            self.emitter.allocate(DType::Bool, &shape, &order)
        } else {
            self.emitter.allocate_real(quantizations.map(|[_, _, result]| result), &shape, &order)
        };
        let kind = Kind::Binary(arithmetic, plan(&result, &operands, &order), quantizations);
        Ok(self.emitter.compute(kind, &operands.each_ref(), result))
    }

    /// The layout of the operand that would cost the most to convert; of several such, the first.
    pub fn common_order(&self, operands: &[View], result: ValueId) -> Order {
        let cost = |operand: &View| (operand.count(), operand.is_in_arena());
        let mut dearest = &operands[0];
        for operand in operands {
            if cost(operand) > cost(dearest) {
                dearest = operand;
            }
        }
        self.kept_order(result, dearest)
    }
}

/// How to walk operands that are dense in `order`, as their result is.
pub(super) fn plan<const N: usize>(result: &View, operands: &[View; N], order: &[usize]) -> Broadcast<N> {
    let shapes = operands.each_ref().map(|operand| operand.permuted(order).shape);
    Broadcast::new(&result.permuted(order).shape, shapes.each_ref().map(Vec::as_slice))
}
