//! The one-dimensional transforms of Winograd's F(2, 3) and F(4, 3).
//!
//! Both evaluate polynomials at zero, at infinity, and at pairs of opposite points.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use fearless_simd::prelude::*;

/// Turns `N` inputs and 3 weights into `N` factors each, and their `N` products into `N - 2` outputs.
pub trait Transforms<const N: usize> {
    /// The share of each weight in each factor.
    const WEIGHTS: [[f32; 3]; N];

    fn input<S: Simd>(_: S, d: [S::f32s; N]) -> [S::f32s; N];

    /// Replaces all but the last two products with outputs.
    fn output<S: Simd>(_: S, m: [S::f32s; N]) -> [S::f32s; N];
}

/// Two outputs at a time, from the points 1 and -1.
pub struct Small;

impl Transforms<4> for Small {
    const WEIGHTS: [[f32; 3]; 4] = [powers(0.0, 1.0), powers(1.0, 2.0), powers(-1.0, 2.0), [0.0, 0.0, 1.0]];

    #[inline(always)]
    fn input<S: Simd>(_: S, d: [S::f32s; 4]) -> [S::f32s; 4] {
        [d[0] - d[2], d[2] + d[1], d[2] - d[1], d[3] - d[1]]
    }

    #[inline(always)]
    fn output<S: Simd>(_: S, m: [S::f32s; 4]) -> [S::f32s; 4] {
        [m[0] + (m[1] + m[2]), m[3] + (m[1] - m[2]), m[2], m[3]]
    }
}

/// Four outputs at a time, from the points `A`, `-A`, `B` and `-B`.
pub struct Large;

// The textbook's points are 1 and 2. These lie evenly around 1, and so amplify rounding errors less.
const A: f32 = FRAC_1_SQRT_2;
const B: f32 = SQRT_2;

impl Transforms<6> for Large {
    const WEIGHTS: [[f32; 3]; 6] = [
        powers(0.0, 1.0),
        powers(A, -1.5),
        powers(-A, -1.5),
        powers(B, 6.0),
        powers(-B, 6.0),
        [0.0, 0.0, 1.0],
    ];

    #[inline(always)]
    fn input<S: Simd>(_: S, d: [S::f32s; 6]) -> [S::f32s; 6] {
        let (even_a, odd_a) = (d[2].mul_add(-2.0f32, d[4]), d[1].mul_add(-2.0f32, d[3]));
        let (even_b, odd_b) = (d[2].mul_add(-0.5f32, d[4]), d[1].mul_add(-0.5f32, d[3]));
        [
            d[2].mul_add(-2.5f32, d[0] + d[4]),
            odd_a.mul_add(A, even_a),
            odd_a.mul_add(-A, even_a),
            odd_b.mul_add(B, even_b),
            odd_b.mul_add(-B, even_b),
            d[3].mul_add(-2.5f32, d[1] + d[5]),
        ]
    }

    #[inline(always)]
    fn output<S: Simd>(_: S, m: [S::f32s; 6]) -> [S::f32s; 6] {
        let (even_a, odd_a, even_b, odd_b) = (m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]);
        [
            m[0] + (even_a + even_b),
            odd_a.mul_add(A, odd_b * B),
            even_a.mul_add(0.5f32, even_b + even_b),
            odd_a.mul_add(0.5 * A, odd_b.mul_add(2.0 * B, m[5])),
            m[4],
            m[5],
        ]
    }
}

/// Evaluates the weights at `point`. The input's factor for that point is `excess` times too large.
const fn powers(point: f32, excess: f32) -> [f32; 3] {
    [1.0 / excess, point / excess, point * point / excess]
}
