//! Transposes a matrix, which is also how a tensor goes to and from channels-last.
//!
//! Each function takes the rows and columns of its input, and each side with the distance between its rows.

use bytemuck::Pod;
use fearless_simd::{prelude::*, u32x4};

use super::parallel::blocks;
use super::simd::vectorized;
use super::views::{Grid, GridMut};

/// The side of a square that is transposed in registers.
const SQUARE: usize = 4;
/// The words in a cache line.
const BLOCK: usize = 16;

pub(super) fn transpose<T: Pod>(size: [usize; 2], input: (&[T], usize), (output, pitch): (&mut [T], usize)) {
    let [rows, columns] = size;
    match rows {
        2 if pitch == rows => interleave::<T, 2>(input, &mut output[..rows * columns]),
        3 if pitch == rows => interleave::<T, 3>(input, &mut output[..rows * columns]),
        _ if size_of::<T>() == 4 && rows.min(columns) >= SQUARE => {
            transpose_squares(
                size,
                (bytemuck::cast_slice(input.0), input.1),
                (bytemuck::cast_slice_mut(output), pitch),
            );
        }
        _ => transpose_elements(size, input, (output, pitch)),
    }
}

/// The transpose of a few long rows, such as the planes of an image.
fn interleave<T: Pod, const ROWS: usize>((input, pitch): (&[T], usize), output: &mut [T]) {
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

fn transpose_elements<T: Pod>([rows, columns]: [usize; 2], input: (&[T], usize), output: (&mut [T], usize)) {
    for block in blocks(0..rows, 8 * BLOCK, 1) {
        for column in 0..columns {
            let source = Grid::new(&input.0[block.start * input.1 + column..], block.len(), input.1, 1);
            for (row, y) in output.0[column * output.1..][block.clone()].iter_mut().enumerate() {
                *y = source.run(row, 0, 1)[0];
            }
        }
    }
}

/// Works through whole cache lines of the side whose rows lie further apart. If that distance is a power of
/// two, as an image's planes often are, few of its lines can be in the cache at a time.
fn transpose_squares([rows, columns]: [usize; 2], input: (&[u32], usize), output: (&mut [u32], usize)) {
    let by_input = input.1 >= output.1;
    let [along, across] = if by_input { [columns, rows] } else { [rows, columns] };
    vectorized!(|simd| for block in (0..along).step_by(BLOCK) {
        // Squares at the edges overlap their neighbours rather than overhang.
        for line in (0..across).step_by(SQUARE).map(|line| line.min(across - SQUARE)) {
            for at in (block..along.min(block + BLOCK)).step_by(SQUARE).map(|at| at.min(along - SQUARE)) {
                let (row, column) = if by_input { (line, at) } else { (at, line) };
                let source = Grid::new(&input.0[row * input.1 + column..], SQUARE, input.1, SQUARE);
                let target = GridMut::new(&mut output.0[column * output.1 + row..], SQUARE, output.1, SQUARE);
                transpose_square(simd, source, target);
            }
        }
    });
}

#[inline(always)]
fn transpose_square<S: Simd>(simd: S, source: Grid<u32>, mut target: GridMut<u32>) {
    let mut rows = [u32x4::splat(simd, 0); SQUARE];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = u32x4::from_slice(simd, source.run(index, 0, SQUARE));
    }
    let (even, odd) = (rows[0].interleave(rows[2]), rows[1].interleave(rows[3]));
    let (low, high) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    for (index, column) in [low.0, low.1, high.0, high.1].into_iter().enumerate() {
        column.store_slice(target.run(index, 0, SQUARE));
    }
}
