//! Copies the rows that indices name.

use bytemuck::Pod;

use crate::lower::step::Lanes;
use crate::reference::{EvalError, position};

pub(crate) fn gather<T: Pod, I: Copy + Into<i64>>(
    lanes: &Lanes,
    input: &[T],
    indices: &[I],
    output: &mut [T],
) -> Result<(), EvalError> {
    let Lanes { len, inner, .. } = *lanes;
    for (block, output) in input.chunks(len * inner).zip(output.chunks_mut(indices.len() * inner)) {
        for (&index, row) in indices.iter().zip(output.chunks_mut(inner)) {
            copy_row(&block[position(index.into(), len)? * inner..], row);
        }
    }
    Ok(())
}

/// Fills `row` from the start of `source`. A single element is not worth a call of `memcpy`.
#[inline(always)]
pub(super) fn copy_row<T: Copy>(source: &[T], row: &mut [T]) {
    match row {
        [only] => *only = source[0],
        _ => row.copy_from_slice(&source[..row.len()]),
    }
}
