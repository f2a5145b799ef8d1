//! Undoing a broadcast.

use super::Tensor;

impl Tensor {
    /// This tensor with size one along each axis that `may_shrink` and along which its elements repeat.
    pub(crate) fn without_repeats(&self, may_shrink: impl Fn(usize) -> bool) -> Self {
        let mut shape = self.shape().to_vec();
        let mut bytes = self.bytes().clone();
        for axis in (0..shape.len()).filter(|&axis| may_shrink(axis) && self.shape()[axis] > 1) {
            let slice = self.dtype().bits() / 8 * shape[axis + 1..].iter().product::<usize>();
            let blocks = || bytes.chunks(slice * shape[axis]);
            if slice > 0 && blocks().all(|block| block[slice..] == block[..block.len() - slice]) {
                bytes = blocks().flat_map(|block| &block[..slice]).copied().collect();
                shape[axis] = 1;
            }
        }
        Self::from_bytes(self.dtype(), shape, bytes).unwrap_or_else(|_| self.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_axes_that_repeat_shrink() {
        let tensor = Tensor::new([2, 2, 3], vec![1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2]).unwrap();
        assert_eq!(tensor.without_repeats(|_| true), Tensor::new([1, 2, 1], vec![1, 2]).unwrap());
        assert_eq!(tensor.without_repeats(|axis| axis > 0).shape(), [2, 2, 1]);
    }
}
