//! Operators that work element by element.

use super::call::Call;
use super::epilogue::{Activation, Quantization};
use super::lowering::Lowering;
use super::step::{Arithmetic, Kind};
use super::view::{Order, View, channels_last};
use crate::graph::ValueId;
use crate::ops::{Binary, Op, Unary, Variadic};
use crate::reference::unary_value;
use crate::tensor::{Broadcast, DType, Tensor, broadcast_shapes, fixed_dims, to_dims};

impl Lowering<'_> {
    pub fn unary(&mut self, call: &Call) -> Option<()> {
        let source = self.real_input(call, 0)?;
        let (kind, function): (_, &dyn Fn(f32) -> f32) = match (self.activation(call.node), call.op) {
            (_, Op::Unary(op)) if op.is_test() || *op == Unary::Not => return None,
            (activation, Op::Unary(op)) => (activation.map_or(Kind::Unary(*op), Kind::Activation), &|x| {
                unary_value(*op, x.into()) as f32
            }),
            (Some(clamp @ Activation::Clamp { min, max }), _) => {
                (Kind::Activation(clamp), &move |x| x.max(min).min(max))
            }
            _ => return None,
        };
        if let Some((from, to)) = source.quantization.zip(self.result_quantization(call)) {
            let result = self.looked_up(&source, &from.table(to, function), to, call.result);
            return self.finish(call, result);
        }
        let result = self.mapped(kind, &source, call.result);
        self.finish(call, result)
    }

    /// A function of each float of `source`, for `result`.
    pub fn mapped(&mut self, kind: Kind, source: &View, result: ValueId) -> View {
        let order = self.kept_order(result, source);
        let source = self.emitter.floats(source, &order);
        let result = self.emitter.allocate(DType::F32, &source.shape, &order);
        self.emitter.compute(kind, &[&source], result)
    }

    pub fn binary(&mut self, call: &Call, op: Binary) -> Option<()> {
        let exponent = (op == Binary::Pow).then(|| self.scalar(call.value(1)?)).flatten();
        if exponent == Some(3.0) {
            let x = self.real_input(call, 0)?.with_rank(call.rank());
            let square = self.combine(Arithmetic::Mul, [x.clone(), x.clone()], call.result, None)?;
            let cube = self.combine(Arithmetic::Mul, [square, x], call.result, None)?;
            return self.finish(call, cube);
        }
        let (arithmetic, ports) = match op {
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
            _ => return None,
        };
        let [a, b] = ports.map(|port| Some(self.real_input(call, port)?.with_rank(call.rank())));
        let result = self.combine(arithmetic, [a?, b?], call.result, self.result_quantization(call))?;
        self.finish(call, result)
    }

    pub fn variadic(&mut self, call: &Call, op: Variadic) -> Option<()> {
        let arithmetic = match op {
            Variadic::Sum | Variadic::Mean => Arithmetic::Add,
            Variadic::Min => Arithmetic::Min,
            Variadic::Max => Arithmetic::Max,
        };
        let (mut total, count) = (self.real_input(call, 0)?, call.operands.count());
        let quantization = self.result_quantization(call).filter(|_| count == 2 && op != Variadic::Mean);
        for port in 1..count {
            let term = self.real_input(call, port)?;
            total = self.combine(arithmetic, [total, term], call.result, quantization)?;
        }
        if op == Variadic::Mean {
            total = self.scaled(total, 1.0 / count as f32, call.result)?;
        }
        self.finish(call, total)
    }

    pub fn batch_normalization(&mut self, call: &Call) -> Option<()> {
        let source = self.real_input(call, 0).filter(|source| source.rank() >= 2)?;
        let affine = self.normalizing_affine(call.node)?;
        // Two steps in place take less memory, where the source is no longer needed. They also round twice.
        let stays = self.sole_reader(call.value(0)?).is_none();
        if stays && !self.options.is_reproducible && source.is_dense(&channels_last(call.rank())) {
            return self.scale_channels(call, source, affine);
        }
        let mut shape = vec![1; call.rank() - 1];
        shape[0] = call.shape[1];
        let [scale, shift] = [affine.scale, affine.shift]
            .map(|values| Some(self.emitter.constant(&Tensor::new(shape.clone(), values).ok()?)));
        let scaled = self.combine(Arithmetic::Mul, [source, scale?], call.result, None)?;
        let result = self.combine(Arithmetic::Add, [scaled, shift?], call.result, None)?;
        self.finish(call, result)
    }

    pub fn choose(&mut self, call: &Call) -> Option<()> {
        let operands = [self.input(call, 0)?, self.input(call, 1)?, self.input(call, 2)?];
        let result = self.chosen(call, operands)?;
        self.finish(call, result)
    }

    /// The second operand where the first is true, and else the third.
    pub fn chosen(&mut self, call: &Call, operands: [View; 3]) -> Option<View> {
        let operands = operands.map(|operand| operand.with_rank(call.rank()));
        let order = self.common_order(&operands, call.result)?;
        let operands = operands.map(|operand| match operand.quantization {
            Some(_) => self.emitter.floats(&operand, &order),
            None => self.emitter.arranged(&operand, &order),
        });
        let result = self.emitter.allocate(operands[1].dtype, &call.shape, &order);
        Some(self.emitter.compute(
            Kind::Where(plan(&result, &operands, &order)),
            &operands.each_ref(),
            result,
        ))
    }

    pub fn cast(&mut self, call: &Call) -> Option<()> {
        use DType::*;
        let source = self.input(call, 0)?;
        let (from, to) = (call.operands.dtype(0).ok()?, self.graph[call.result].fact().dtype);
        if from == to {
            return self.finish(call, source);
        }
        let has_kernel = matches!((from, to), (Bool | I8 | U8 | I32 | I64 | F16, F32) | (F32, U8 | F16));
        if !has_kernel || source.quantization.is_some() {
            return None;
        }
        let result = self.emitter.allocate(to, &call.shape, &self.wanted_order(call.result, &source));
        self.emitter.transfer(&source, &result);
        self.finish(call, result)
    }

    /// `view` times `factor`, on the way to `result`.
    pub fn scaled(&mut self, view: View, factor: f32, result: ValueId) -> Option<View> {
        if factor == 1.0 {
            return Some(view);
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
    ) -> Option<View> {
        let shape =
            fixed_dims(&broadcast_shapes(&to_dims(&operands[0].shape), &to_dims(&operands[1].shape))?)?;
        let operands = operands.map(|operand| operand.with_rank(shape.len()));
        let order = self.common_order(&operands, result)?;
        let quantizations = match (operands[0].quantization, operands[1].quantization, quantization) {
            (Some(a), Some(b), Some(result)) if arithmetic <= Arithmetic::Max => Some([a, b, result]),
            _ => None,
        };
        let operands = operands.map(|operand| match quantizations {
            Some(_) => self.emitter.arranged(&operand, &order),
            None => self.emitter.floats(&operand, &order),
        });
        let result = match arithmetic.is_comparison() {
            true => self.emitter.allocate(DType::Bool, &shape, &order),
            false => self.emitter.allocate_real(quantizations.and(quantization), &shape, &order),
        };
        let kind = Kind::Binary(arithmetic, plan(&result, &operands, &order), quantizations);
        Some(self.emitter.compute(kind, &operands.each_ref(), result))
    }

    /// The layout of the operand that would cost the most to convert.
    fn common_order(&self, operands: &[View], result: ValueId) -> Option<Order> {
        let largest = operands.iter().rev().max_by_key(|operand| (operand.count(), operand.is_in_arena()))?;
        Some(self.kept_order(result, largest))
    }
}

/// How to walk operands that are dense in `order`, as their result is.
fn plan<const N: usize>(result: &View, operands: &[View; N], order: &[usize]) -> Broadcast<N> {
    let shapes = operands.each_ref().map(|operand| operand.permuted(order).shape);
    Broadcast::new(&result.permuted(order).shape, shapes.each_ref().map(Vec::as_slice))
}
