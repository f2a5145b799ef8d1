//! The sum and the largest element of adjacent floats.

use fearless_simd::{f32x16, prelude::*};

use super::simd::{MOST_LANES, at_least};

/// The sum of `term` over `row`, in blocks that keep the rounding error of a long row small.
#[inline(always)]
pub fn sum<S: Simd>(simd: S, row: &[f32], term: impl Fn(f32x16<S>) -> f32x16<S>) -> f32 {
    const BLOCK: usize = 256;
    let (whole, rest) = row.as_chunks::<MOST_LANES>();
    let mut total = 0.0;
    for block in whole.chunks(BLOCK) {
        let mut sums = f32x16::splat(simd, 0.0);
        for vector in block {
            sums += term(f32x16::simd_from(simd, *vector));
        }
        total += f64::from(sums.reduce_sum());
    }
    let mut tail = 0.0;
    for x in rest {
        tail += term(f32x16::splat(simd, *x))[0];
    }
    total as f32 + tail
}

/// The largest element of `row` that is not NaN.
#[inline(always)]
pub fn largest<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let (whole, rest) = row.as_chunks::<MOST_LANES>();
    let mut largest = f32::NEG_INFINITY;
    if !whole.is_empty() {
        let mut lanes = f32x16::splat(simd, largest);
        for vector in whole {
            lanes = at_least(lanes, f32x16::simd_from(simd, *vector));
        }
        largest = lanes.reduce_max();
    }
    rest.iter().fold(largest, |largest, &x| if x > largest { x } else { largest })
}
