//! Where the elements of a tensor lie.
//!
//! An image of shape `[1, 6, 4, 5]` that is stored channels-last has the strides `[120, 1, 30, 6]`. Its rows 1 and
//! 2 are the same view with the shape `[1, 6, 2, 5]` and a start of 30, and a Transpose only swaps strides.

use std::cmp::Reverse;
use std::ops::Range;

use super::epilogue::Quantization;
use super::error::{Lowered, OrDecline};
use super::program::{Operand, Place};
use super::walk::{Walk, WalkAxis};
use crate::ops::Span;
use crate::tensor::{DType, broadcast_shapes, fixed_dims, to_dims};

/// The axes of a tensor as they lie in memory, outermost first.
pub(super) type Order = Vec<usize>;

pub(super) fn row_major(rank: usize) -> Order {
    (0..rank).collect()
}

/// `order` with `axes` moved to the inside.
pub(super) fn with_innermost(mut order: Order, axes: &[usize]) -> Order {
    order.retain(|axis| !axes.contains(axis));
    order.extend(axes);
    order
}

pub(super) fn channels_last(rank: usize) -> Order {
    with_innermost(row_major(rank), &[1])
}

/// The shape that tensors of these two broadcast to.
pub(super) fn broadcast_shape(a: &[usize], b: &[usize]) -> Lowered<Vec<usize>> {
    let dims = broadcast_shapes(&to_dims(a), &to_dims(b));
    dims.and_then(|dims| fixed_dims(&dims)).or_decline("its operands do not broadcast")
}

/// A tensor as strides into some place. Its axes are the graph's, whatever their order in memory.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct View {
    pub place: Place,
    pub dtype: DType,
    /// Set if the elements are bytes that stand for floats.
    pub quantization: Option<Quantization>,
    pub shape: Vec<usize>,
    /// In elements, as is `start`.
    strides: Vec<isize>,
    start: usize,
}

impl View {
    pub fn dense(place: Place, dtype: DType, shape: &[usize], order: &[usize]) -> Self {
        let mut strides = vec![0; shape.len()];
        let mut stride = 1;
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride *= shape[axis] as isize;
        }
        Self { place, dtype, quantization: None, shape: shape.to_vec(), strides, start: 0 }
    }

    pub fn row_major(place: Place, dtype: DType, shape: &[usize]) -> Self {
        Self::dense(place, dtype, shape, &row_major(shape.len()))
    }

    pub fn with_quantization(self, quantization: Option<Quantization>) -> Self {
        Self { quantization, ..self }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.dtype.bytes_for(self.count())
    }

    pub fn is_in_arena(&self) -> bool {
        matches!(self.place, Place::Arena(_))
    }

    /// Whether it stands for floats that the float32 kernels may compute with.
    pub fn is_real(&self) -> bool {
        self.quantization.is_some() || matches!(self.dtype, DType::F32 | DType::F16)
    }

    pub fn order(&self) -> Order {
        let mut order = row_major(self.rank());
        order.sort_by_key(|&axis| match self.strides[axis] {
            // An axis with a stride of zero only repeats its elements, and counts as the outermost.
            0 => Reverse(usize::MAX),
            stride => Reverse(stride.unsigned_abs()),
        });
        order
    }

    /// Whether its elements follow each other in `order`, without gaps.
    pub fn is_dense(&self, order: &[usize]) -> bool {
        let mut stride = 1;
        for &axis in order.iter().rev() {
            if self.shape[axis] != 1 && self.strides[axis] != stride {
                return self.count() == 0;
            }
            stride *= self.shape[axis] as isize;
        }
        true
    }

    /// The memory from its lowest element to its highest.
    pub fn operand(&self) -> Operand {
        if self.count() == 0 {
            return Operand { place: self.place, offset: 0, len: 0, dtype: self.dtype };
        }
        let mut span = self.start..self.start + 1;
        for (&size, &stride) in self.shape.iter().zip(&self.strides) {
            let reach = (size - 1) * stride.unsigned_abs();
            if stride < 0 { span.start -= reach } else { span.end += reach }
        }
        Operand {
            place: self.place,
            offset: self.dtype.bytes_for(span.start),
            len: span.len(),
            dtype: self.dtype,
        }
    }

    /// The loops that copy it to `target`, which has the same shape and only positive strides.
    pub fn walk_to(&self, target: &Self) -> Walk {
        Walk::new((0..self.rank()).map(|axis| WalkAxis {
            len: self.shape[axis],
            from: self.strides[axis],
            to: target.strides[axis].unsigned_abs(),
        }))
    }

    /// The positions `span` along `axis`. A step of zero repeats one.
    pub fn spanned(mut self, axis: usize, span: Span) -> Self {
        self.start = self.start.wrapping_add_signed(span.start as isize * self.strides[axis]);
        self.strides[axis] *= span.step as isize;
        self.shape[axis] = span.count;
        self
    }

    pub fn narrowed(&self, axis: usize, range: Range<usize>) -> Self {
        self.clone().spanned(axis, Span { start: range.start, step: 1, count: range.len() })
    }

    /// Axis `k` of the result is axis `axes[k]` of this view.
    pub fn permuted(&self, axes: &[usize]) -> Self {
        let shape = axes.iter().map(|&axis| self.shape[axis]).collect();
        Self { shape, strides: axes.iter().map(|&axis| self.strides[axis]).collect(), ..*self }
    }

    /// With an axis of size one inserted at `axis`.
    pub fn unsqueezed(mut self, axis: usize) -> Self {
        let stride = self.strides.get(axis).map_or(1, |stride| stride * self.shape[axis] as isize);
        self.shape.insert(axis, 1);
        self.strides.insert(axis, stride);
        self
    }

    /// With leading axes of size one, up to `rank`.
    pub fn with_rank(mut self, rank: usize) -> Self {
        while self.rank() < rank {
            self = self.unsqueezed(0);
        }
        self
    }

    /// Repeated along its axes of size one to fill `shape`.
    pub fn broadcast(self, shape: &[usize]) -> Self {
        let mut view = self.with_rank(shape.len());
        for (axis, &count) in shape.iter().enumerate() {
            if view.shape[axis] != count {
                view = view.spanned(axis, Span { start: 0, step: 0, count });
            }
        }
        view
    }

    /// As [`reshaped`](Self::reshaped), where that cannot fail: `shape` merges only axes that are neighbours in
    /// memory, as all of a row-major view are.
    pub fn regrouped(&self, shape: &[usize]) -> Self {
        self.reshaped(shape).expect("strides can split any axis, and merge neighbours")
    }

    /// The same elements in the same logical order, if strides can express that. The view must not be empty.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut old = self.shape.iter().zip(&self.strides).rev().filter(|&(&size, _)| size != 1);
        let mut strides = vec![0; shape.len()];
        // `left` elements, `stride` apart, are yet to be given to a new axis.
        let mut left = 1;
        let mut stride = 1;
        for (axis, &size) in shape.iter().enumerate().rev() {
            while left % size != 0 {
                let (&more, &apart) = old.next()?;
                if left == 1 {
                    stride = apart;
                } else if apart != stride * left as isize {
                    return None;
                }
                left *= more;
            }
            strides[axis] = stride;
            left /= size;
            stride *= size as isize;
        }
        Some(Self { shape: shape.to_vec(), strides, ..*self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image() -> View {
        View::dense(Place::Input(0), DType::F32, &[1, 6, 4, 5], &channels_last(4))
    }

    #[test]
    fn a_reshape_is_a_view_unless_it_merges_axes_that_lie_apart() {
        assert_eq!(image().reshaped(&[1, 2, 3, 20]).unwrap().strides[1..], [3, 1, 6]);
        assert_eq!(image().reshaped(&[6, 10, 2]).unwrap().strides, [1, 12, 6]);
        assert_eq!(image().reshaped(&[24, 5]), None);
    }

    #[test]
    fn a_reversed_view_is_read_from_its_far_end() {
        let reversed = image().spanned(2, Span { start: 2, step: -1, count: 2 });
        assert_eq!((reversed.operand().offset, reversed.operand().len), (30 * 4, 60));
        assert_eq!(reversed.walk_to(&image().narrowed(2, 0..2)).start, 30);
    }
}
