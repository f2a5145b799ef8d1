//! Chooses the instruction set at run time, and moves vectors in and out of slices.
//!
//! Code that takes a `Simd` token must be `#[inline(always)]`, closures included: it has the token's
//! instructions only once it is inlined into `vectorized!`.

use bytemuck::Pod;
use fearless_simd::{f32x8, i32x8, prelude::*};

/// Elements in a vector. Processors with narrower registers use two for each.
pub const LANES: usize = 8;

/// Evaluates the body with a token for the best instruction set.
///
/// On x86-64 that is AVX2 or else SSE2. `dispatch!` would compile every kernel for two more levels, which
/// have nothing to add to vectors of eight lanes.
macro_rules! vectorized {
    (|$simd:ident| $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = {
            use fearless_simd::Simd;
            let level = $crate::interpreter::kernels::simd::level();
            if let Some($simd) = level.as_avx2() {
                $simd.vectorize(
                    #[inline(always)]
                    || $body,
                )
            } else {
                let $simd = level.as_sse2().expect("every x86-64 processor has SSE2");
                $simd.vectorize(
                    #[inline(always)]
                    || $body,
                )
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!($crate::interpreter::kernels::simd::level(), $simd => $body);
        result
    }};
}
pub(super) use vectorized;

#[inline]
pub fn level() -> fearless_simd::Level {
    #[cfg(test)]
    if super::tests::PORTABLE.get() {
        return fearless_simd::Level::baseline();
    }
    fearless_simd::Level::new()
}

/// The first vector of `values`.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32]) -> f32x8<S> {
    f32x8::from_slice(simd, &values[..LANES])
}

/// The first `N` elements of `values`, with zeros for those that it lacks.
#[inline(always)]
pub fn padded<T: Pod, const N: usize>(values: &[T]) -> [T; N] {
    match values.first_chunk() {
        Some(lanes) => *lanes,
        None => {
            let mut lanes = [T::zeroed(); N];
            lanes[..values.len()].copy_from_slice(values);
            lanes
        }
    }
}

/// Stores as many of `lanes` as `output` has room for.
#[inline(always)]
pub fn store_clipped<T: Pod, const N: usize>(lanes: [T; N], output: &mut [T]) {
    match output.first_chunk_mut() {
        Some(whole) => *whole = lanes,
        None => output.copy_from_slice(&lanes[..output.len()]),
    }
}

/// Fills `output` a vector at a time. `lanes` gets the vector's position and what it holds now.
#[inline(always)]
pub fn fill_vectors<T: Pod, const N: usize>(
    output: &mut [T],
    mut lanes: impl FnMut(usize, [T; N]) -> [T; N],
) {
    let (whole, rest) = output.as_chunks_mut();
    for (index, vector) in whole.iter_mut().enumerate() {
        *vector = lanes(index * N, *vector);
    }
    if !rest.is_empty() {
        store_clipped(lanes(whole.len() * N, padded(rest)), rest);
    }
}

/// `if x < floor { floor } else { x }`, so NaN in `x` stays.
#[inline(always)]
pub fn at_least<S: Simd, V: SimdFloat<S, Element = f32>>(x: V, floor: V) -> V {
    // The x86 instruction returns its second operand unless the comparison holds.
    if cfg!(target_arch = "x86_64") { floor.max(x) } else { x.simd_lt(floor).select(floor, x) }
}

/// `if x > ceiling { ceiling } else { x }`, so NaN in `x` stays.
#[inline(always)]
pub fn at_most<S: Simd, V: SimdFloat<S, Element = f32>>(x: V, ceiling: V) -> V {
    if cfg!(target_arch = "x86_64") { ceiling.min(x) } else { x.simd_gt(ceiling).select(ceiling, x) }
}

/// The larger of the two, or NaN if either is.
#[inline(always)]
pub fn maximum<S: Simd>(a: f32x8<S>, b: f32x8<S>) -> f32x8<S> {
    // A lane with every bit set is a NaN.
    (at_least(a, b).bitcast::<i32x8<S>>() | b.is_nan().to_vector()).bitcast()
}

/// Limits `x` to `min..=max`. NaN stays.
#[inline(always)]
pub fn clamp<S: Simd, V: SimdFloat<S, Element = f32>>(x: V, min: f32, max: f32) -> V {
    at_most(at_least(x, V::splat(x.token(), min)), V::splat(x.token(), max))
}
