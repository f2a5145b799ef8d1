//! Transcendental functions of a vector, to within a few units in the last place.
//!
//! The vectors span two registers or more, so that one chain of dependent steps fills the waits of another.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LOG2_E};

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::simd::clamp;

/// Adding this to a float below 2^22 rounds it to an integer, ties to even, which the low bits then hold.
pub const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

/// Evaluates a polynomial, given from the highest power down.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: f32x16<S>, coefficients: [f32; N]) -> f32x16<S> {
    let mut sum = f32x16::splat(x.simd, coefficients[0]);
    for coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, *coefficient);
    }
    sum
}

/// `exp(r)` and `n`, where `x = n * ln(2) + r`.
#[inline(always)]
fn exp_parts<S: Simd>(x: f32x16<S>) -> (f32x16<S>, i32x16<S>) {
    // ln(2) in two parts, the first short enough for its product with `n` to be exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    const TAYLOR: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(-LN_2[1], n.mul_add(-LN_2[0], x));
    (polynomial(r, TAYLOR), rounded.bitcast::<i32x16<S>>() - ROUNDER.to_bits() as i32)
}

/// `2^n` for `n` from -126 to 127, and infinity for 128.
#[inline(always)]
fn power_of_two<S: Simd>(n: i32x16<S>) -> f32x16<S> {
    ((n + 127) << 23).bitcast()
}

#[inline(always)]
pub fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // Beyond these limits, the result is zero or infinite.
    let (fraction, n) = exp_parts(clamp(x, -104.0, 89.0));
    // `2^n` need not be a normal float, but its two halves are.
    let half = n >> 1;
    fraction * power_of_two(half) * power_of_two(n - half)
}

/// `exp(x) + 1`, for a divisor: it overflows a little early, where the quotient would be subnormal.
#[inline(always)]
fn exp_plus_one<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (fraction, n) = exp_parts(clamp(x, -80.0, 89.0));
    fraction.mul_add(power_of_two(n), 1.0)
}

/// `factor * sigmoid(x)`.
#[inline(always)]
pub fn times_sigmoid<S: Simd>(factor: f32x16<S>, x: f32x16<S>) -> f32x16<S> {
    factor / exp_plus_one(-x)
}

#[inline(always)]
pub fn tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const TAYLOR: [f32; 5] = [62.0 / 2835.0, -17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0];
    let far = 1.0 - 2.0 / exp_plus_one(x.abs() * 2.0);
    // Near zero, that difference cancels.
    x.abs().simd_lt(0.3).select(x * polynomial(x * x, TAYLOR), far.copysign(x))
}

/// `1 - erf(|x|)`, by formula 7.1.26 of Abramowitz and Stegun.
#[inline(always)]
fn erf_tail<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const FIT: [f32; 5] = [1.061_405_4, -1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    let t = 1.0 / x.abs().mul_add(0.327_591_1, 1.0);
    t * polynomial(t, FIT) * exp(-x * x)
}

#[inline(always)]
pub fn erf<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const TAYLOR: [f32; 6] = [-1.0 / 1320.0, 1.0 / 216.0, -1.0 / 42.0, 0.1, -1.0 / 3.0, 1.0];
    let near = x * FRAC_2_SQRT_PI * polynomial(x * x, TAYLOR);
    x.abs().simd_lt(0.5).select(near, (1.0 - erf_tail(x)).copysign(x))
}

#[inline(always)]
pub fn gelu<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let tail = erf_tail(x * FRAC_1_SQRT_2) * 0.5;
    x * x.simd_lt(0.0).select(tail, 1.0 - tail)
}

/// Uses that `(1 + tanh(y)) / 2` is `sigmoid(2 * y)`.
#[inline(always)]
pub fn gelu_tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const SCALE: f32 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    times_sigmoid(x, x * (x * x).mul_add(SCALE * 0.044_715, SCALE))
}
