//! Operators that only move elements: views where strides can say it, and strided copies otherwise.

use super::call::Call;
use super::lowering::Lowering;
use super::step::{Kind, Lanes};
use super::view::{View, row_major, with_innermost};
use crate::graph::ValueId;
use crate::ops::{BlockOrder, axis_index, permutation, slice_bounds};
use crate::tensor::DType;

impl Lowering<'_> {
    pub fn reshape(&mut self, call: &Call) -> Option<()> {
        let source = self.input(call, 0)?;
        self.finish_reshaped(call, &source)
    }

    /// Defines the result of `call` as the elements of `source`, in their logical order.
    pub fn finish_reshaped(&mut self, call: &Call, source: &View) -> Option<()> {
        if let Some(view) = source.reshaped(&call.shape) {
            return self.finish(call, view);
        }
        let innermost = self.hints.innermost(call.result);
        let wanted = with_innermost(row_major(call.rank()), innermost.as_slice());
        let suits =
            View::dense(source.place, source.dtype, &call.shape, &wanted).reshaped(&source.shape).is_some();
        let order = if suits { wanted } else { row_major(call.rank()) };
        let result = self.emitter.allocate_like(source, &call.shape, &order);
        self.emitter.transfer(source, &result.reshaped(&source.shape)?);
        self.finish(call, result)
    }

    pub fn transpose(&mut self, call: &Call, perm: &[usize]) -> Option<()> {
        let view = self.input(call, 0)?.permuted(&permutation(perm, call.rank()));
        self.finish(call, view)
    }

    pub fn depth_to_space(&mut self, call: &Call, block: usize, order: BlockOrder) -> Option<()> {
        let source = self.input(call, 0)?;
        let (&[batch, _, height, width], channels) = (source.shape.as_array()?, call.shape[1]);
        let (split, axes) = match order {
            BlockOrder::Dcr => ([batch, block, block, channels, height, width], [0, 3, 4, 1, 5, 2]),
            BlockOrder::Crd => ([batch, channels, block, block, height, width], [0, 1, 4, 2, 5, 3]),
        };
        self.finish_reshaped(call, &source.reshaped(&split)?.permuted(&axes))
    }

    pub fn space_to_depth(&mut self, call: &Call, block: usize, order: BlockOrder) -> Option<()> {
        let source = self.input(call, 0)?;
        let split = [source.shape[0], source.shape[1], call.shape[2], block, call.shape[3], block];
        let axes = match order {
            BlockOrder::Dcr => [0, 3, 5, 1, 2, 4],
            BlockOrder::Crd => [0, 1, 3, 5, 2, 4],
        };
        self.finish_reshaped(call, &source.reshaped(&split)?.permuted(&axes))
    }

    pub fn expand(&mut self, call: &Call) -> Option<()> {
        let view = self.input(call, 0)?.broadcast(&call.shape);
        self.finish(call, view)
    }

    pub fn tile(&mut self, call: &Call) -> Option<()> {
        let source = self.input(call, 0)?;
        let sizes = || call.shape.iter().zip(&source.shape);
        let once: Vec<_> = sizes().flat_map(|(_, &size)| [1, size]).collect();
        let repeated: Vec<_> = sizes().flat_map(|(total, &size)| [total / size, size]).collect();
        self.finish_reshaped(call, &source.reshaped(&once)?.broadcast(&repeated))
    }

    pub fn slice(&mut self, call: &Call) -> Option<()> {
        let mut view = self.input(call, 0)?;
        for bounds in slice_bounds(&call.operands).ok()?.iter().filter(|bounds| !bounds.takes_all()) {
            let span = bounds.span(view.shape[bounds.axis]);
            view = view.spanned(bounds.axis, span);
        }
        self.define_part(call.result, view);
        Some(())
    }

    pub fn split(&mut self, call: &Call, axis: i64) -> Option<()> {
        let whole = self.input(call, 0).filter(|_| call.node.outputs.iter().all(Option::is_some))?;
        let (axis, mut start) = (axis_index(axis, call.rank()).ok()?, 0);
        for part in call.node.outputs() {
            let end = start + self.graph[part].fact().size(axis)?;
            if self.hints.needed.contains(part) {
                self.define_part(part, whole.narrowed(axis, start..end));
            }
            start = end;
        }
        Some(())
    }

    /// A part of a block is copied out, so that the rest can be freed; `sharing` drops the copy if it turns
    /// out to save nothing. A part of other memory is read where it lies.
    fn define_part(&mut self, value: ValueId, mut part: View) {
        if part.is_in_arena() {
            part = self.emitter.copied(&part, &self.wanted_order(value, &part));
        }
        self.define(value, part);
    }

    pub fn concat(&mut self, call: &Call, axis: i64) -> Option<()> {
        let parts: Vec<_> =
            (0..call.operands.count()).map(|index| self.input(call, index)).collect::<Option<_>>()?;
        let largest = parts.iter().max_by_key(|part| (part.is_in_arena(), part.count()))?;
        let order = self.wanted_order(call.result, largest);
        let common =
            largest.quantization.filter(|&own| parts.iter().all(|part| part.quantization == Some(own)));
        let home = self.hints.homes.get(&call.result).filter(|_| call.quantized.is_none()).cloned();
        let whole = home.unwrap_or_else(|| match self.result_quantization(call).or(common) {
            None => self.emitter.allocate(self.graph[call.result].fact().dtype, &call.shape, &order),
            quantization => self.emitter.allocate_real(quantization, &call.shape, &order),
        });
        let (axis, mut start) = (axis_index(axis, call.rank()).ok()?, 0);
        for (index, part) in parts.iter().enumerate() {
            let end = start + part.shape[axis];
            self.deliver(call.value(index)?, part, &whole.narrowed(axis, start..end));
            start = end;
        }
        self.finish(call, whole)
    }

    pub fn gather(&mut self, call: &Call, axis: i64) -> Option<()> {
        let indices =
            self.input(call, 1).filter(|indices| matches!(indices.dtype, DType::I32 | DType::I64))?;
        let (source, indices) = (self.input(call, 0)?, self.emitter.plain(&indices));
        let (axis, order) = (axis_index(axis, source.rank()).ok()?, source.order());
        let source = self.emitter.arranged(&source, &order);
        // The axes of the indices take the place of the one that they index.
        let result_axes = |&own: &usize| match own.cmp(&axis) {
            std::cmp::Ordering::Less => own..own + 1,
            std::cmp::Ordering::Equal => axis..axis + indices.rank(),
            std::cmp::Ordering::Greater => own + indices.rank() - 1..own + indices.rank(),
        };
        let result_order: Vec<_> = order.iter().flat_map(result_axes).collect();
        let result = self.emitter.allocate_like(&source, &call.shape, &result_order);
        let lanes = Lanes::along(&source.shape, &order, &[axis]);
        let result = self.emitter.compute(Kind::Gather(lanes), &[&source, &indices], result);
        self.finish(call, result)
    }
}
