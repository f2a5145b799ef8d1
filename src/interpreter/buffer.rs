//! Memory that starts on a cache line.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use bytes::Bytes;

use crate::tensor::Tensor;

const CACHE_LINE: usize = 64;

/// Elements that start on a cache line, and start out as zeros.
pub(super) struct Buffer<T = u8> {
    /// Plain words, since the allocator leaves those to the system to zero, page by page as they are used.
    words: Vec<u64>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// `None` if the system refuses that much.
    pub fn try_zeroed(len: usize) -> Option<Self> {
        let bytes = len.checked_mul(size_of::<T>())?.checked_add(CACHE_LINE)?;
        let words = bytemuck::allocation::try_zeroed_vec(bytes.div_ceil(size_of::<u64>())).ok()?;
        Some(Self { words, len, element: PhantomData })
    }

    /// For a copy of what is in memory already.
    pub fn zeroed(len: usize) -> Self {
        let words = vec![0; (len * size_of::<T>() + CACHE_LINE).div_ceil(size_of::<u64>())];
        Self { words, len, element: PhantomData }
    }

    /// `values`, then zeros up to `len`.
    pub fn padded(values: impl Iterator<Item = T>, len: usize) -> Self {
        let mut buffer = Self::zeroed(len);
        for (element, value) in buffer.iter_mut().zip(values) {
            *element = value;
        }
        buffer
    }

    fn first_word(&self) -> usize {
        self.words.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<u64>()
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &cast_slice(&self.words[self.first_word()..])[..self.len]
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        let first = self.first_word();
        &mut cast_slice_mut(&mut self.words[first..])[..self.len]
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// The bytes of `tensor`, copied if its elements are not aligned.
pub(super) fn aligned(tensor: &Tensor) -> Option<Bytes> {
    let bytes = tensor.bytes();
    if bytes.as_ptr().addr().is_multiple_of(tensor.dtype().bytes_for(1).max(1)) {
        return Some(bytes.clone());
    }
    let mut copy = Buffer::try_zeroed(bytes.len())?;
    copy.copy_from_slice(bytes);
    Some(Bytes::from_owner(copy))
}
