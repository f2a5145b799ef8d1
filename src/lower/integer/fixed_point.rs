//! Fixed-point arithmetic. `codegen/c/fixed_point.h` has the same for the C.
//!
//! A number "with `n` integer bits" is an `i32` that stands for itself over `2^(31 - n)`.

use bytemuck::{Pod, Zeroable};

/// A positive factor as `fraction / 2^31 * 2^shift`, where the fraction is at least a half.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Multiplier {
    pub fraction: i32,
    pub shift: i32,
}

impl Multiplier {
    const LEAST_SHIFT: i32 = -31;
    const GREATEST_SHIFT: i32 = 30;

    pub fn new(factor: f64) -> Self {
        let (fraction, mut shift) = libm::frexp(factor);
        let mut fraction = (fraction * 2f64.powi(31)).round() as i64;
        // Rounding may carry the fraction up to one, which an `i32` cannot hold.
        if fraction == 1 << 31 {
            fraction /= 2;
            shift += 1;
        }
        if shift < Self::LEAST_SHIFT {
            // So small a factor turns every number into zero. This one does too, with a fraction in the usual range.
            return Self { fraction: 1 << 30, shift: Self::LEAST_SHIFT - 1 };
        }
        Self { fraction: fraction as i32, shift: shift.min(Self::GREATEST_SHIFT) }
    }

    /// `a * b / divisor`, taken in double precision.
    pub fn of_product(a: f32, b: f32, divisor: f32) -> Self {
        Self::new(f64::from(a) * f64::from(b) / f64::from(divisor))
    }

    /// This factor over `count`.
    pub fn divided_by(self, count: usize) -> Self {
        let bits = (count.ilog2() as i32).min(32).min(self.shift - Self::LEAST_SHIFT).max(0);
        let fraction = (i64::from(self.fraction) << bits) / count as i64;
        Self { fraction: fraction as i32, shift: self.shift - bits }
    }

    /// `x` times the factor. It rounds twice: after the fraction, and after the shift.
    #[inline(always)]
    pub fn apply(self, x: i32) -> i32 {
        shift_rounded(times(x << self.shift.max(0), self.fraction), (-self.shift).max(0))
    }

    /// The same for a sum of 16-bit inputs, with a fraction of 16 bits and one rounding.
    pub fn apply_wide(self, x: i64) -> i32 {
        let shift = (15 - self.shift).max(1);
        let product = x.wrapping_mul(self.short_fraction().into());
        (product.wrapping_add(1 << (shift - 1)) >> shift).clamp(i32::MIN.into(), i32::MAX.into()) as i32
    }

    /// The fraction over `2^15`.
    pub fn short_fraction(self) -> i32 {
        self.fraction.saturating_add(1 << 15) >> 16
    }
}

/// The product of two fixed-point numbers, whose integer bits add up. Ties round up.
#[inline(always)]
pub(crate) fn times(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32
}

/// `x / 2^bits`. Ties round away from zero.
#[inline(always)]
pub(crate) fn shift_rounded(x: i32, bits: i32) -> i32 {
    if bits == 0 {
        return x;
    }
    ((i64::from(x) + (1 << (bits - 1)) - i64::from(x < 0)) >> bits) as i32
}

/// `x / divisor`. Ties round away from zero.
pub(crate) fn divide_rounded(x: i64, divisor: i64) -> i32 {
    ((x + x.signum() * (divisor / 2)) / divisor) as i32
}

fn shift_saturating(x: i32, bits: u32) -> i32 {
    x.saturating_mul(1 << bits)
}

/// One, as near as a number with no integer bits gets.
const ONE: i32 = i32::MAX;

/// `e^x` for an `x` of zero or less that has up to five `integer_bits`. The result has none.
pub(crate) fn exponential(x: i32, integer_bits: u32) -> i32 {
    /// `e^-(2^k)` for `k` from -2 on.
    const POWERS: [i32; 7] = [1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242];
    if x == 0 {
        return ONE;
    }
    // x is a rest between -1/4 and 0, less some quarters. Each bit of the quarters is one more factor.
    let quarter_bit = 29 - integer_bits;
    let quarter = 1 << quarter_bit;
    let rest = (x & (quarter - 1)) - quarter;
    let quarters = rest.wrapping_sub(x);
    let mut result = exponential_of_rest(shift_saturating(rest, integer_bits));
    for (bit, power) in (quarter_bit..31).zip(POWERS) {
        if quarters & (1 << bit) != 0 {
            result = times(result, power);
        }
    }
    result
}

/// `e^x` between -1/4 and 0, by Taylor's series around -1/8.
fn exponential_of_rest(x: i32) -> i32 {
    const AT_CENTRE: i32 = 1895147668;
    const THIRD: i32 = 715827883;
    const EIGHTH: i32 = 1 << 28;
    let x = x + EIGHTH;
    let square = times(x, x);
    let cube = times(square, x);
    let fourth = times(square, square);
    let higher_terms = shift_rounded(times(shift_rounded(fourth, 2) + cube, THIRD) + square, 1);
    AT_CENTRE.saturating_add(times(AT_CENTRE, x + higher_terms))
}

/// One with two integer bits.
const SMALL_ONE: i32 = 1 << 29;

/// `2 / (1 + x)` with two integer bits, for `x` from 0 to 1, by three rounds of Newton's method.
fn two_over_one_plus(x: i32) -> i32 {
    // The first guess is 48/17 - 32/17 * half.
    const INTERCEPT: i32 = 1515870810;
    const SLOPE: i32 = -1010580540;
    let half = (x >> 1) + (1 << 30);
    let mut guess = INTERCEPT + times(half, SLOPE);
    for _ in 0..3 {
        guess += shift_saturating(times(guess, SMALL_ONE - times(half, guess)), 2);
    }
    guess
}

/// `1 / (1 + x)` for `x` from 0 to 1.
pub(crate) fn one_over_one_plus(x: i32) -> i32 {
    shift_saturating(two_over_one_plus(x), 1)
}

/// `x` has four integer bits, and the result none.
pub(super) fn sigmoid(x: i32) -> i32 {
    let of_magnitude = one_over_one_plus(exponential(-x.saturating_abs(), 4));
    match x {
        0 => 1 << 30,
        1.. => of_magnitude,
        _ => ONE - of_magnitude,
    }
}

/// `x` has four integer bits, and the result none.
pub(super) fn tanh(x: i32) -> i32 {
    // With one more integer bit, the same bits are 2x.
    let decay = exponential(-x.saturating_abs(), 5);
    x.signum() * shift_saturating(two_over_one_plus(decay) - SMALL_ONE, 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiplier_rounds_twice() {
        let quarter = Multiplier::new(0.25);
        assert_eq!(quarter, Multiplier { fraction: 1 << 30, shift: -1 });
        // 5 / 4 is nearer to 1, but 2.5 becomes 3, and 1.5 becomes 2.
        assert_eq!([5, -5, -6, 4].map(|x| quarter.apply(x)), [2, -1, -2, 1]);
        assert_eq!(Multiplier::new(3.0).apply(-7), -21);
        assert_eq!(Multiplier::new(1e-12).apply(i32::MAX), 0);
    }

    #[test]
    fn the_functions_are_within_a_millionth() {
        let real = |x: i32| f64::from(x) / 2f64.powi(31);
        for step in -127..=127 {
            let x = f64::from(step) / 8.0;
            let fixed = step << 24;
            assert!((real(sigmoid(fixed)) - 1.0 / (1.0 + (-x).exp())).abs() < 1e-6, "sigmoid({x})");
            assert!((real(tanh(fixed)) - x.tanh()).abs() < 1e-6, "tanh({x})");
        }
    }
}
