//! Moves a vector between quantised bytes and floats.

use fearless_simd::prelude::*;

use crate::interpreter::kernels::math::ROUNDER;
use crate::interpreter::kernels::simd::{at_least, at_most, load_bytes, splat, store_bytes};
use crate::lower::epilogue::Quantization;

/// Reads bytes as `q - zero_point`.
#[derive(Clone, Copy)]
pub struct Decoder {
    /// Flipping the top bit maps an `i8` to a `u8` in the same order.
    flip: u8,
    /// The zero point, flipped likewise.
    zero: u8,
}

impl Decoder {
    pub fn new(quantization: Quantization) -> Self {
        let flip = if quantization.signed { 0x80 } else { 0 };
        Self { flip, zero: quantization.zero_point as u8 ^ flip }
    }

    /// The byte that reads as zero.
    pub fn zero_point(self) -> u8 {
        self.zero ^ self.flip
    }

    /// The byte that reads as the lowest value.
    pub fn lowest(self) -> u8 {
        self.flip
    }

    #[inline(always)]
    pub fn integer(self, byte: u8) -> i16 {
        i16::from(byte ^ self.flip) - i16::from(self.zero)
    }

    /// The byte as a `u8` that is [`unsigned_zero`](Self::unsigned_zero) too large.
    #[inline(always)]
    pub fn unsigned(self, byte: u8) -> u8 {
        byte ^ self.flip
    }

    pub fn unsigned_zero(self) -> u8 {
        self.zero
    }

    /// The first vector of `bytes`, which may have too few.
    #[inline(always)]
    pub fn floats<S: Simd>(self, simd: S, bytes: &[u8]) -> S::f32s {
        // In the low bits of `ROUNDER`, a byte adds its value to it. That spares a conversion.
        let bits = load_bytes(simd, bytes) ^ (ROUNDER.to_bits() as i32 | i32::from(self.flip));
        bits.bitcast::<S::f32s>() - (ROUNDER + f32::from(self.zero))
    }
}

/// Writes floats as `clamp(round_ties_even(x) + zero_point, min, max)`. NaN gives `min`.
#[derive(Clone, Copy)]
pub struct Encoder {
    lowest: f32,
    highest: f32,
    offset: i32,
}

impl Encoder {
    pub fn new(zero_point: i32, (min, max): (i32, i32)) -> Self {
        let offset = zero_point - ROUNDER.to_bits() as i32;
        Self { lowest: (min - zero_point) as f32, highest: (max - zero_point) as f32, offset }
    }

    pub fn of(quantization: Quantization) -> Self {
        Self::new(quantization.zero_point, quantization.limits())
    }

    /// Stores as many as there is room for.
    #[inline(always)]
    pub fn store<S: Simd>(self, simd: S, x: S::f32s, output: &mut [u8]) {
        let x = at_most::<S, _>(at_least::<S, _>(splat(simd, self.lowest), x), splat(simd, self.highest));
        store_bytes(simd, (x + ROUNDER).bitcast::<S::i32s>() + self.offset, output);
    }
}
