//! Memory that is asked for in a way that can fail.

use bytes::Bytes;

use crate::tensor::Tensor;

const CACHE_LINE: usize = 64;

/// Bytes that start on a cache line, and start out as zeros.
#[derive(Default)]
pub(super) struct Buffer {
    /// Plain words, since the allocator leaves those to the system to zero, page by page as they are used.
    words: Vec<u64>,
    start: usize,
    len: usize,
}

impl Buffer {
    pub fn zeroed(len: usize) -> Option<Self> {
        let words: Vec<u64> =
            bytemuck::allocation::try_zeroed_vec(len.checked_add(CACHE_LINE)?.div_ceil(8)).ok()?;
        Some(Self { start: words.as_ptr().addr().wrapping_neg() % CACHE_LINE, words, len })
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[self.start..][..self.len]
    }
}

impl AsMut<[u8]> for Buffer {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[self.start..][..self.len]
    }
}

/// The bytes of `tensor`, copied if its elements are not aligned.
pub(super) fn aligned(tensor: &Tensor) -> Option<Bytes> {
    let bytes = tensor.bytes();
    if bytes.as_ptr().addr().is_multiple_of(tensor.dtype().bytes_for(1).max(1)) {
        return Some(bytes.clone());
    }
    let mut copy = Buffer::zeroed(bytes.len())?;
    copy.as_mut().copy_from_slice(bytes);
    Some(Bytes::from_owner(copy))
}
