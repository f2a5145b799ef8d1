//! Matrix products.

use super::copy::transposed;
use super::lanes::Lanes;
use super::number::{Number, load, read, widened, zip};
use super::{Call, Evaluated};
use crate::ops::Gemm;
use crate::tensor::{Broadcast, DType, Tensor};

/// NumPy's `matmul`, as a tensor of `dtype` and `shape`, which must not be empty.
pub(super) fn product(a: &Tensor, b: &Tensor, dtype: DType, shape: &[usize]) -> Evaluated {
    widened!(a.dtype(), multiply(a, b, dtype, shape))
}

fn multiply<T: Number>(a: &Tensor, b: &Tensor, dtype: DType, shape: &[usize]) -> Evaluated {
    let [(a_batch, a_matrix), (b_batch, b_matrix)] =
        [a, b].map(|side| side.shape().split_at(side.shape().len().saturating_sub(2)));
    let depth = b_matrix[0];
    let rows: usize = a_matrix[..a_matrix.len() - 1].iter().product();
    let columns: usize = b_matrix[1..].iter().product();
    let batch = &shape[..a_batch.len().max(b_batch.len())];

    let right = load::<T>(b);
    let mut left = Vec::new();
    let mut sums = vec![T::zero(); columns];
    let mut bytes = Vec::with_capacity(dtype.bytes_for(shape.iter().product()));
    for [a_index, b_index] in Broadcast::new(batch, [a_batch, b_batch]).offsets() {
        for row in a_index * rows..(a_index + 1) * rows {
            read(a, row * depth..(row + 1) * depth, &mut left);
            sums.fill(T::zero());
            for (&x, ys) in left.iter().zip(right[b_index * depth * columns..].chunks_exact(columns)) {
                for (sum, &y) in sums.iter_mut().zip(ys) {
                    *sum = sum.plus(y.times(x));
                }
            }
            T::encode(dtype, &sums, &mut bytes);
        }
    }
    Ok(Tensor::from_bytes(dtype, shape.to_vec(), bytes.into())?)
}

pub(super) fn gemm(call: &Call, op: &Gemm) -> Evaluated {
    let oriented = |port, flip: bool| {
        let mut perm = Vec::from_iter(0..call.input(port)?.shape().len());
        if flip && let Some(matrix_axes) = perm.last_chunk_mut::<2>() {
            matrix_axes.reverse();
        }
        transposed(call.input(port)?, &perm)
    };
    let (a, b) = (oriented(0, op.trans_a)?, oriented(1, op.trans_b)?);
    let dtype = call.dtype();
    let shape = call.shape();
    let zero = Tensor::scalar(0u8);
    let addend = match call.optional(2) {
        Some(addend) if op.beta != 0.0 => addend,
        _ => &zero,
    };
    if dtype.is_integer() && (op.alpha, op.beta) == (1.0, 1.0) {
        return zip([&product(&a, &b, dtype, shape)?, addend], dtype, shape, &|[ab, c]: [i128; 2]| ab + c);
    }
    let (alpha, beta) = (f64::from(op.alpha), f64::from(op.beta));
    zip([&product(&a, &b, DType::F64, shape)?, addend], dtype, shape, &|[ab, c]: [f64; 2]| {
        alpha * ab + beta * c
    })
}

pub(super) fn determinants(call: &Call) -> Evaluated {
    let input = call.input(0)?;
    let rank = input.shape().len();
    let size = input.shape()[rank - 1];
    Lanes::new(input, rank - 2..rank)?
        .fold(call.dtype(), call.shape(), &|matrix: &[f64]| determinant(matrix, size))
}

/// By Gaussian elimination, with the largest element of each column as its pivot.
fn determinant(matrix: &[f64], size: usize) -> f64 {
    let mut rows: Vec<_> = (0..size).map(|row| matrix[row * size..][..size].to_vec()).collect();
    let mut product = 1.0;
    for column in 0..size {
        let magnitude = |row: &usize| rows[*row][column].abs();
        let pivot = (column..size).max_by(|a, b| magnitude(a).total_cmp(&magnitude(b))).unwrap_or(column);
        if pivot != column {
            rows.swap(pivot, column);
            product = -product;
        }
        let (done, rest) = rows.split_at_mut(column + 1);
        let pivot_row = &done[column];
        if pivot_row[column] == 0.0 {
            return 0.0;
        }
        product *= pivot_row[column];
        for row in rest {
            let factor = row[column] / pivot_row[column];
            for (element, above) in row.iter_mut().zip(pivot_row) {
                *element -= factor * above;
            }
        }
    }
    product
}
