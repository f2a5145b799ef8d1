//! Works on a tensor lane by lane: a lane is the elements along some axes, at one position of the others.

use super::Evaluated;
use super::copy::transposed;
use super::number::{Number, read};
use crate::tensor::{DType, Tensor};

pub(super) struct Lanes {
    /// With the lanes' axes last.
    tensor: Tensor,
    perm: Vec<usize>,
    /// How many axes come before the lanes'.
    outer: usize,
}

impl Lanes {
    /// `axes` must ascend.
    pub fn new(tensor: &Tensor, axes: impl IntoIterator<Item = usize>) -> Evaluated<Self> {
        let axes: Vec<_> = axes.into_iter().collect();
        let mut perm: Vec<_> = (0..tensor.shape().len()).filter(|axis| !axes.contains(axis)).collect();
        let outer = perm.len();
        perm.extend(axes);
        Ok(Self { tensor: transposed(tensor, &perm)?, perm, outer })
    }

    /// A tensor of `shape`, in the original order of axes, whose lanes are what `change` leaves of these.
    pub fn map<T: Number>(&self, dtype: DType, shape: &[usize], change: &dyn Fn(&mut Vec<T>)) -> Evaluated {
        let moved = self.collect(dtype, self.perm.iter().map(|&axis| shape[axis]).collect(), change)?;
        let mut back: Vec<_> = (0..shape.len()).collect();
        back.sort_by_key(|&place| self.perm[place]);
        transposed(&moved, &back)
    }

    /// A tensor of `shape` with one element for each lane.
    pub fn fold<T: Number>(&self, dtype: DType, shape: &[usize], fold: &dyn Fn(&[T]) -> T) -> Evaluated {
        self.collect(dtype, shape.to_vec(), &|lane: &mut Vec<T>| {
            let value = fold(lane);
            lane.clear();
            lane.push(value);
        })
    }

    fn collect<T: Number>(&self, dtype: DType, shape: Vec<usize>, change: &dyn Fn(&mut Vec<T>)) -> Evaluated {
        let (outer, inner) = self.tensor.shape().split_at(self.outer);
        let (count, length): (usize, usize) = (outer.iter().product(), inner.iter().product());
        let mut bytes = Vec::with_capacity(dtype.bytes_for(shape.iter().product()));
        let mut lane = Vec::new();
        for index in 0..count {
            read(&self.tensor, index * length..(index + 1) * length, &mut lane);
            change(&mut lane);
            T::encode(dtype, &lane, &mut bytes);
        }
        Ok(Tensor::from_bytes(dtype, shape, bytes.into())?)
    }
}
