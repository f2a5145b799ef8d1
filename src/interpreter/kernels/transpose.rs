//! Transposes a matrix, which is also how a tensor goes to and from channels-last.

use bytemuck::Pod;
use fearless_simd::{prelude::*, u32x4};

use super::parallel::{Job, blocks};
use super::simd::vectorized;

/// The side of a square that is transposed in registers.
const SQUARE: usize = 4;
/// The side of a block whose input and output fit the first-level cache together.
const BLOCK: usize = 32;

/// Writes the `[rows, columns]` matrix `input` as `[columns, rows]`.
pub(crate) fn transpose<T: Pod + Send + Sync>(rows: usize, columns: usize, input: &[T], output: &mut [T]) {
    const ELEMENT_WORK: usize = 8;
    let (input, output) = (&input[..rows * columns], &mut output[..rows * columns]);
    if rows == 1 || columns == 1 {
        return output.copy_from_slice(input);
    }
    let job = Job { grain: BLOCK, ..Job::new(columns, rows * ELEMENT_WORK) };
    job.run(output, rows, &mut [], &|part, output, _| {
        let input = &input[part.start..];
        match rows {
            2 => interleave::<T, 2>(input, columns, output),
            3 => interleave::<T, 3>(input, columns, output),
            _ if size_of::<T>() == 4 && align_of::<T>() == 4 && rows.min(part.len()) >= SQUARE => {
                let (input, output) = (bytemuck::cast_slice(input), bytemuck::cast_slice_mut(output));
                transpose_squares(rows, part.len(), input, columns, output);
            }
            _ => transpose_elements(rows, input, columns, output),
        }
    });
}

/// The transpose of a few long rows, such as the planes of an image.
fn interleave<T: Pod, const ROWS: usize>(input: &[T], pitch: usize, output: &mut [T]) {
    let (output, _) = output.as_chunks_mut::<ROWS>();
    vectorized!(|_simd| {
        let rows: [&[T]; ROWS] = std::array::from_fn(|row| &input[row * pitch..][..output.len()]);
        for (column, output) in output.iter_mut().enumerate() {
            for row in 0..ROWS {
                output[row] = rows[row][column];
            }
        }
    });
}

fn transpose_elements<T: Pod>(rows: usize, input: &[T], pitch: usize, output: &mut [T]) {
    for block in blocks(0..rows, 4 * BLOCK, 1) {
        for (column, output) in output.chunks_mut(rows).enumerate() {
            for (row, output) in block.clone().zip(&mut output[block.clone()]) {
                *output = input[row * pitch + column];
            }
        }
    }
}

fn transpose_squares(rows: usize, columns: usize, input: &[u32], pitch: usize, output: &mut [u32]) {
    vectorized!(|simd| for column_block in blocks(0..columns, BLOCK, SQUARE) {
        for row in (0..rows).step_by(SQUARE) {
            for column in column_block.clone().step_by(SQUARE) {
                // Squares at the edges overlap their neighbours rather than overhang.
                let (row, column) = (row.min(rows - SQUARE), column.min(columns - SQUARE));
                transpose_square(
                    simd,
                    &input[row * pitch + column..],
                    pitch,
                    &mut output[column * rows + row..],
                    rows,
                );
            }
        }
    });
}

#[inline(always)]
fn transpose_square<S: Simd>(simd: S, input: &[u32], in_pitch: usize, output: &mut [u32], out_pitch: usize) {
    let mut rows = [u32x4::splat(simd, 0); SQUARE];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = u32x4::from_slice(simd, &input[index * in_pitch..][..SQUARE]);
    }
    let (even, odd) = (rows[0].interleave(rows[2]), rows[1].interleave(rows[3]));
    let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    for (index, column) in [low.0, low.1, high.0, high.1].into_iter().enumerate() {
        column.store_slice(&mut output[index * out_pitch..][..SQUARE]);
    }
}
