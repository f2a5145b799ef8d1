//! Copies elements, as bytes, along one walk per axis. Most operators that move data are one such copy.

use super::Evaluated;
use crate::ops::{Span, permutation};
use crate::tensor::{Tensor, strides};

/// The offsets, in elements of the source, that one axis of a copy visits.
#[derive(Clone, Debug)]
pub(super) enum Walk {
    Steps {
        start: usize,
        step: isize,
        count: usize,
    },
    /// `None` takes the fill value.
    Listed(Vec<Option<usize>>),
}

impl Walk {
    pub fn steps(step: usize, count: usize) -> Self {
        Self::Steps { start: 0, step: step as isize, count }
    }

    /// The walks that copy a tensor as it is.
    pub fn whole(shape: &[usize]) -> Vec<Self> {
        strides(shape).into_iter().zip(shape).map(|(stride, &size)| Self::steps(stride, size)).collect()
    }

    pub fn span(shape: &[usize], axis: usize, Span { start, step, count }: Span) -> Self {
        let stride = strides(shape)[axis];
        Self::Steps { start: start * stride, step: step as isize * stride as isize, count }
    }

    pub fn listed(shape: &[usize], axis: usize, positions: impl Iterator<Item = Option<usize>>) -> Self {
        let stride = strides(shape)[axis];
        Self::Listed(positions.map(|position| Some(position? * stride)).collect())
    }

    fn count(&self) -> usize {
        match self {
            Self::Steps { count, .. } => *count,
            Self::Listed(offsets) => offsets.len(),
        }
    }

    fn at(&self, index: usize) -> Option<usize> {
        match self {
            Self::Steps { start, step, .. } => Some(start.wrapping_add_signed(step * index as isize)),
            Self::Listed(offsets) => offsets[index],
        }
    }
}

/// The elements of `source` that `walks` visit, as a tensor of `shape`. Without a `fill`, zeros fill.
pub(super) fn copy(source: &Tensor, mut walks: &[Walk], fill: Option<&Tensor>, shape: &[usize]) -> Evaluated {
    let dtype = source.dtype();
    let count = shape.iter().product();
    let mut first = 0;
    let mut run = 1;
    while let [outer @ .., Walk::Steps { start, step, count }] = walks
        && (*step == run as isize || *count == 1)
    {
        (walks, first, run) = (outer, first + start, run * count);
    }
    let width = dtype.bytes_for(1);
    /// The bytes of a zero, for the widest element.
    const ZERO: &[u8] = &[0; 8];
    let zero = &ZERO[..width];
    let fill = match fill {
        Some(fill) if fill.len() == 1 => &fill.bytes()[..],
        _ => zero,
    };
    let bytes = Vec::with_capacity(dtype.bytes_for(count));
    let mut copier = Copier { source: source.bytes(), fill, run, bytes };
    if count > 0 {
        copier.visit(walks, first);
    }
    Ok(Tensor::from_bytes(dtype, shape.to_vec(), copier.bytes.into())?)
}

struct Copier<'a> {
    source: &'a [u8],
    /// One element.
    fill: &'a [u8],
    /// How many adjacent elements follow each offset.
    run: usize,
    bytes: Vec<u8>,
}

impl Copier<'_> {
    fn visit(&mut self, walks: &[Walk], base: usize) {
        let Some((walk, inner)) = walks.split_first() else { return self.take(base) };
        for index in 0..walk.count() {
            match walk.at(index) {
                Some(offset) if inner.is_empty() => self.take(base + offset),
                Some(offset) => self.visit(inner, base + offset),
                None => {
                    let count = self.run * inner.iter().map(Walk::count).product::<usize>();
                    for _ in 0..count {
                        self.bytes.extend_from_slice(self.fill);
                    }
                }
            }
        }
    }

    fn take(&mut self, offset: usize) {
        let width = self.fill.len();
        self.bytes.extend_from_slice(&self.source[offset * width..][..self.run * width]);
    }
}

/// An empty `perm` reverses the axes.
pub(super) fn transposed(tensor: &Tensor, perm: &[usize]) -> Evaluated {
    let perm = permutation(perm, tensor.shape().len());
    if perm.is_sorted() {
        return Ok(tensor.clone());
    }
    let whole = Walk::whole(tensor.shape());
    let (walks, shape): (Vec<_>, Vec<_>) =
        perm.iter().map(|&k| (whole[k].clone(), tensor.shape()[k])).unzip();
    copy(tensor, &walks, None, &shape)
}

/// `tensor` broadcast to `shape`.
pub(super) fn expanded(tensor: &Tensor, shape: &[usize]) -> Evaluated {
    let own = [&vec![1; shape.len() - tensor.shape().len()], tensor.shape()].concat();
    let step = |(stride, &size): (usize, &usize)| if size == 1 { 0 } else { stride };
    let steps = strides(&own).into_iter().zip(&own).map(step);
    let walks: Vec<_> = steps.zip(shape).map(|(step, &size)| Walk::steps(step, size)).collect();
    copy(tensor, &walks, None, shape)
}
