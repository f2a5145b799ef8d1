//! Moves a vector between quantised bytes and floats.

use fearless_simd::{f32x8, i8x16, i32x8, prelude::*, u8x16};

use crate::interpreter::kernels::math::ROUNDER;
use crate::interpreter::kernels::simd::{LANES, at_least, at_most};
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

    #[inline(always)]
    pub fn floats<S: Simd>(self, simd: S, bytes: [u8; LANES]) -> f32x8<S> {
        // In the low bits of `ROUNDER`, a byte adds its value to it. That spares a conversion.
        let bits = zero_extend(simd, bytes) ^ (ROUNDER.to_bits() as i32 | i32::from(self.flip));
        bits.bitcast::<f32x8<S>>() - (ROUNDER + f32::from(self.zero))
    }
}

#[inline(always)]
fn zero_extend<S: Simd>(simd: S, bytes: [u8; LANES]) -> i32x8<S> {
    // From the portable form, the compiler makes five instructions where one will do.
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        use std::arch::x86_64::{__m256i, _mm_cvtsi64_si128, _mm256_cvtepu8_epi32};
        fearless_simd::kernel!(
            #[inline(always)]
            fn extend(avx2: Avx2, bytes: i64) -> __m256i {
                _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes))
            }
        );
        return extend(avx2, i64::from_le_bytes(bytes)).simd_into(simd);
    }
    let (halves, _) = u8x16::simd_from(simd, bytemuck::cast::<_, [u8; 16]>([bytes, [0; LANES]])).widen();
    let (low, high) = halves.widen();
    low.combine(high).bitcast()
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

    #[inline(always)]
    pub fn bytes<S: Simd>(self, x: f32x8<S>) -> [u8; LANES] {
        let x = at_most(at_least(f32x8::splat(x.simd, self.lowest), x), f32x8::splat(x.simd, self.highest));
        let (low, high) = ((x + ROUNDER).bitcast::<i32x8<S>>() + self.offset).split();
        let halves = low.saturating_narrow(high);
        let bytes: i8x16<S> = halves.narrow(halves);
        bytemuck::cast::<_, [[u8; LANES]; 2]>(*bytes)[0]
    }
}
