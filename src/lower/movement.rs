//! Operators that only move elements: views where strides can say it, and strided copies otherwise.

use std::cmp::Ordering;

use super::call::{Call, OPEN_SIZE};
use super::error::{Lowered, OrDecline, require};
use super::lowering::Lowering;
use super::step::{Kind, Lanes};
use super::view::{View, row_major, with_innermost};
use crate::graph::ValueId;
use crate::ops::{BlockOrder, axis_index, permutation, slice_bounds};
use crate::tensor::DType;

impl Lowering<'_> {
    pub fn reshape(&mut self, call: &Call) -> Lowered {
        let source = self.input(call, 0)?;
        self.finish_reshaped(call, &source);
        Ok(())
    }

    /// Defines the result of `call` as the elements of `source`, in their logical order.
    pub fn finish_reshaped(&mut self, call: &Call, source: &View) {
        if let Some(view) = source.reshaped(&call.shape) {
            return self.finish(call, view);
        }
        // It takes a copy. That may as well have the layout that its readers want, if strides can write it.
        let innermost = self.hints.innermost(call.result);
        let mut order = with_innermost(row_major(call.rank()), innermost.as_slice());
        if View::dense(source.place, source.dtype, &call.shape, &order).reshaped(&source.shape).is_none() {
            order = row_major(call.rank());
        }
        let result = self.emitter.allocate_like(source, &call.shape, &order);
        self.emitter.transfer(source, &result.regrouped(&source.shape));
        self.finish(call, result);
    }

    pub fn transpose(&mut self, call: &Call, perm: &[usize]) -> Lowered {
        let view = self.input(call, 0)?.permuted(&permutation(perm, call.rank()));
        self.finish(call, view);
        Ok(())
    }

    pub fn depth_to_space(&mut self, call: &Call, block: usize, order: BlockOrder) -> Lowered {
        let source = self.input(call, 0)?;
        let &[batch, _, height, width] = source.shape.as_array().or_decline("it does not have four axes")?;
        let channels = call.shape[1];
        let (split, axes) = match order {
            BlockOrder::Dcr => ([batch, block, block, channels, height, width], [0, 3, 4, 1, 5, 2]),
            BlockOrder::Crd => ([batch, channels, block, block, height, width], [0, 1, 4, 2, 5, 3]),
        };
        self.finish_reshaped(call, &source.regrouped(&split).permuted(&axes));
        Ok(())
    }

    pub fn space_to_depth(&mut self, call: &Call, block: usize, order: BlockOrder) -> Lowered {
        let source = self.input(call, 0)?;
        let split = [source.shape[0], source.shape[1], call.shape[2], block, call.shape[3], block];
        let axes = match order {
            BlockOrder::Dcr => [0, 3, 5, 1, 2, 4],
            BlockOrder::Crd => [0, 1, 3, 5, 2, 4],
        };
        let blocks = source.reshaped(&split).or_decline("its blocks do not divide its image")?;
        self.finish_reshaped(call, &blocks.permuted(&axes));
        Ok(())
    }

    pub fn expand(&mut self, call: &Call) -> Lowered {
        let view = self.input(call, 0)?.broadcast(&call.shape);
        self.finish(call, view);
        Ok(())
    }

    pub fn tile(&mut self, call: &Call) -> Lowered {
        let source = self.input(call, 0)?;
        // Each axis gets another before it, along which it repeats.
        let mut once = Vec::new();
        let mut repeated = Vec::new();
        for (total, &size) in call.shape.iter().zip(&source.shape) {
            once.extend([1, size]);
            repeated.extend([total / size, size]);
        }
        self.finish_reshaped(call, &source.regrouped(&once).broadcast(&repeated));
        Ok(())
    }

    pub fn slice(&mut self, call: &Call) -> Lowered {
        let mut view = self.input(call, 0)?;
        for bounds in slice_bounds(&call.operands)? {
            if !bounds.takes_all() {
                let span = bounds.span(view.shape[bounds.axis]);
                view = view.spanned(bounds.axis, span);
            }
        }
        self.define_part(call.result, view);
        Ok(())
    }

    pub fn split(&mut self, call: &Call, axis: i64) -> Lowered {
        require(call.node.outputs.iter().all(Option::is_some), "one of its results is left out")?;
        let whole = self.input(call, 0)?;
        let axis = axis_index(axis, call.rank())?;
        let mut start = 0;
        for part in call.node.outputs() {
            let end = start + self.graph[part].fact().size(axis).or_decline(OPEN_SIZE)?;
            if self.hints.needed.contains(part) {
                self.define_part(part, whole.narrowed(axis, start..end));
            }
            start = end;
        }
        Ok(())
    }

    /// A part of a block is copied out, so that the rest can be freed. If its bytes are adjacent they can be freed on
    /// their own, and `arena` drops the copy again. A part of other memory is read where it lies, and one that no
    /// node reads, such as a next state, goes straight to its output.
    fn define_part(&mut self, value: ValueId, mut part: View) {
        if part.is_in_arena() && self.graph[value].readers().next().is_some() {
            part = self.emitter.copied(&part, &self.wanted_order(value, &part));
        }
        self.define(value, part);
    }

    pub fn concat(&mut self, call: &Call, axis: i64) -> Lowered {
        let axis = axis_index(axis, call.rank())?;
        let parts: Vec<_> =
            (0..call.operands.count()).map(|index| self.input(call, index)).collect::<Lowered<_>>()?;
        let whole = self.joined_view(call, &parts)?;
        let mut start = 0;
        for (index, part) in parts.iter().enumerate() {
            let end = start + part.shape[axis];
            self.deliver(call.required(index)?, part, &whole.narrowed(axis, start..end));
            start = end;
        }
        self.finish(call, whole);
        Ok(())
    }

    /// Where the Concat `call` puts its `parts`.
    fn joined_view(&mut self, call: &Call, parts: &[View]) -> Lowered<View> {
        if call.quantized.is_none()
            && let Some(home) = self.hints.homes.get(&call.result)
        {
            return Ok(home.clone());
        }
        let largest = parts.iter().max_by_key(|part| (part.is_in_arena(), part.count()));
        let largest = largest.or_decline("it has no inputs")?;
        let order = self.wanted_order(call.result, largest);
        let mut quantization = self.result_quantization(call);
        if parts.iter().all(|part| part.quantization == largest.quantization) {
            quantization = quantization.or(largest.quantization);
        }
        Ok(match quantization {
            Some(_) => self.emitter.allocate_real(quantization, &call.shape, &order),
            None => self.emitter.allocate(self.graph[call.result].fact().dtype, &call.shape, &order),
        })
    }

    pub fn gather(&mut self, call: &Call, axis: i64) -> Lowered {
        let indices = self.input(call, 1)?;
        require(matches!(indices.dtype, DType::I32 | DType::I64), "its indices are neither int32 nor int64")?;
        let source = self.input(call, 0)?;
        let axis = axis_index(axis, source.rank())?;
        let indices = self.emitter.plain(&indices);
        let order = source.order();
        let source = self.emitter.arranged(&source, &order);
        // The axes of the indices take the place of the one that they index.
        let result_axes = |&own: &usize| match own.cmp(&axis) {
            Ordering::Less => own..own + 1,
            Ordering::Equal => axis..axis + indices.rank(),
            Ordering::Greater => own + indices.rank() - 1..own + indices.rank(),
        };
        let result_order: Vec<_> = order.iter().flat_map(result_axes).collect();
        let result = self.emitter.allocate_like(&source, &call.shape, &result_order);
        let lanes = Lanes::along(&source.shape, &order, &[axis]);
        let result = self.emitter.compute(Kind::Gather(lanes), &[&source, &indices], result);
        self.finish(call, result);
        Ok(())
    }
}
