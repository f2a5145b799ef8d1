//! The x86 instructions that `fearless_simd` has no portable name for.

use std::arch::x86_64::*;

use bytemuck::cast;
use fearless_simd::{Avx2, Avx512, i32x8, i32x16, kernel, prelude::*};

kernel!(
    #[inline(always)]
    pub fn widen_16(avx512: Avx512, bytes: [u8; 16]) -> [i32; 16] {
        *i32x16::simd_from(avx512, _mm512_cvtepu8_epi32(cast(bytes)))
    }
);

kernel!(
    #[inline(always)]
    pub fn widen_8(avx2: Avx2, bytes: [u8; 16]) -> [i32; 8] {
        cast(_mm256_cvtepu8_epi32(cast(bytes)))
    }
);

kernel!(
    #[inline(always)]
    pub fn narrow_16(avx512: Avx512, lanes: i32x16<Avx512>) -> [u8; 16] {
        cast(_mm512_cvtepi32_epi8(lanes.into()))
    }
);

kernel!(
    #[inline(always)]
    pub fn narrow_8(avx2: Avx2, lanes: i32x8<Avx2>) -> [u8; 16] {
        let halves = _mm256_shuffle_epi8(lanes.into(), _mm256_set1_epi32(i32::from_le_bytes([0, 4, 8, 12])));
        cast(_mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves)))
    }
);

kernel!(
    #[inline(always)]
    pub fn add_byte_products(
        avx512: Avx512,
        unsigned: i32x16<Avx512>,
        signed: i32x16<Avx512>,
        sums: i32x16<Avx512>,
    ) -> [i32; 16] {
        *i32x16::simd_from(avx512, _mm512_dpbusd_epi32(sums.into(), unsigned.into(), signed.into()))
    }
);

kernel!(
    #[inline(always)]
    pub fn byte_products(avx2: Avx2, unsigned: i32x8<Avx2>, signed: i32x8<Avx2>) -> [i32; 8] {
        cast(_mm256_madd_epi16(_mm256_maddubs_epi16(unsigned.into(), signed.into()), _mm256_set1_epi16(1)))
    }
);

// Rows that end within a vector are common: 24 or 40 channels, 49 or 197 tokens. Scaling rows of 24 floats
// takes 2.2 times as long with `copy_few` as with these masked instructions.

kernel!(
    #[inline(always)]
    pub fn load_masked(avx512: Avx512, bytes: &[u8]) -> [u32; 16] {
        // SAFETY: the mask has no bit for any byte past the end of `bytes`.
        let line = unsafe { _mm512_maskz_loadu_epi8(first_bits(bytes.len()), bytes.as_ptr().cast()) };
        cast(*i32x16::simd_from(avx512, line))
    }
);

kernel!(
    #[inline(always)]
    pub fn store_masked(avx512: Avx512, line: [u32; 16], bytes: &mut [u8]) {
        let line = i32x16::simd_from(avx512, cast::<_, [i32; 16]>(line)).into();
        // SAFETY: the mask has no bit for any byte past the end of `bytes`.
        unsafe { _mm512_mask_storeu_epi8(bytes.as_mut_ptr().cast(), first_bits(bytes.len()), line) }
    }
);

/// A mask with at most `count` bits, and exactly as many if that is below 64.
#[inline(always)]
fn first_bits(count: usize) -> u64 {
    (1 << (count % 64)) - 1
}
