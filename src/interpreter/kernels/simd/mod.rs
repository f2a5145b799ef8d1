//! Chooses the instruction set at run time, and moves vectors in and out of slices.
//!
//! Code that takes a `Simd` token must be `#[inline(always)]`, closures included: it has the token's
//! instructions only once it is inlined into `vectorized!`.

#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::{Level, prelude::*};

/// The 32-bit elements in the widest vector, which is also a cache line.
pub const MOST_LANES: usize = 16;

/// Evaluates the body with a token for the given level, or else for the best one.
///
/// On x86-64 that is AVX-512, AVX2 or SSE2. `dispatch!` would also compile every kernel for SSE4.2.
/// The body takes what it names by value: behind a reference, a number might change with each store, and
/// the compiler would not vectorise a loop that reads it.
macro_rules! vectorized {
    (|$simd:ident| $body:expr) => {
        vectorized!($crate::interpreter::kernels::simd::best_level(), |$simd| $body)
    };
    (@with $token:expr, $simd:ident, $body:expr) => {{
        let $simd = $token;
        fearless_simd::Simd::vectorize($simd, #[inline(always)] move || $body)
    }};
    ($level:expr, |$simd:ident| $body:expr) => {{
        let level: fearless_simd::Level = $level;
        #[cfg(target_arch = "x86_64")]
        let result = match level {
            fearless_simd::Level::Avx512(token) => vectorized!(@with token, $simd, $body),
            fearless_simd::Level::Avx2(token) => vectorized!(@with token, $simd, $body),
            _ => vectorized!(@with level.as_sse2().expect("x86-64 includes SSE2"), $simd, $body),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, $simd => $body);
        result
    }};
}
pub(super) use vectorized;

/// Repeats the body for each of the indices that is below the count. Left to itself, the compiler keeps a
/// large loop, and with it the vectors that the loop indexes in memory.
macro_rules! unrolled {
    ($name:ident in [$($index:literal)*] < $count:expr, $body:block) => {
        $({
            let $name: usize = std::convert::identity($index);
            if $name < $count $body
        })*
    };
}
pub(super) use unrolled;

#[inline]
pub fn best_level() -> Level {
    #[cfg(test)]
    if let Some(level) = crate::interpreter::testing::LEVEL.get() {
        return level;
    }
    Level::new()
}

/// The best level for runs of `len` elements: narrower vectors, if they would not fill the widest.
#[inline]
pub fn level_for(len: usize) -> Level {
    match best_level() {
        #[cfg(target_arch = "x86_64")]
        level if len < lanes_at(level) => level.as_avx2().map_or(level, Level::Avx2),
        level => level,
    }
}

/// The 32-bit elements in a register.
#[inline(always)]
pub fn lanes<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

#[inline]
pub fn lanes_at(level: Level) -> usize {
    vectorized!(level, |simd| lanes(simd))
}

/// A register full of `value`.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> S::f32s {
    S::f32s::splat(simd, value)
}

/// The first vector of `values`, with zeros for the elements that it lacks.
#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S, Element: Pod>>(simd: S, values: &[V::Element]) -> V {
    match values.get(..V::LEN) {
        Some(whole) => V::from_slice(simd, whole),
        None => V::from_slice(simd, &cast_slice(&padded(simd, values))[..V::LEN]),
    }
}

/// [`load`] of one register.
#[inline(always)]
pub fn load_floats<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    load(simd, values)
}

/// Stores as much of `vector` as `output` has room for.
#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S, Element: Pod>>(vector: V, output: &mut [V::Element]) {
    match output.get_mut(..V::LEN) {
        Some(whole) => vector.store_slice(whole),
        None => store_few(vector.token(), vector.as_slice(), output),
    }
}

/// As [`load`], with a byte for each lane.
#[inline(always)]
pub fn load_bytes<S: Simd>(simd: S, bytes: &[u8]) -> S::i32s {
    let mut first = [0; MOST_LANES];
    match bytes.get(..lanes(simd)) {
        Some(whole) => first[..lanes(simd)].copy_from_slice(whole),
        None => first.copy_from_slice(&cast_slice(&padded(simd, bytes))[..MOST_LANES]),
    }
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(avx512) => load(simd, &x86::widen_16(avx512, first)),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(avx2) => load(simd, &x86::widen_8(avx2, first)),
        _ => load::<S, S::u8s>(simd, &first).widen().0.widen().0.bitcast(),
    }
}

/// As [`store`], with the lowest byte of each lane.
#[inline(always)]
pub fn store_bytes<S: Simd>(simd: S, vector: S::i32s, output: &mut [u8]) {
    let bytes: [u8; MOST_LANES] = match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(avx512) => x86::narrow_16(avx512, load(avx512, vector.as_slice())),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(avx2) => x86::narrow_8(avx2, load(avx2, vector.as_slice())),
        _ => {
            let halves = vector.saturating_narrow(vector);
            bytemuck::pod_read_unaligned(cast_slice(&halves.narrow(halves).as_slice()[..MOST_LANES]))
        }
    };
    match output.get_mut(..lanes(simd)) {
        Some(whole) => whole.copy_from_slice(&bytes[..lanes(simd)]),
        None => store_few(simd, &bytes, output),
    }
}

/// Fewer `values` than fill a cache line, then zeros.
#[inline(always)]
fn padded<S: Simd, T: Pod>(simd: S, values: &[T]) -> [u32; MOST_LANES] {
    let mut line = [0; MOST_LANES];
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(avx512) => line = x86::load_masked(avx512, cast_slice(values)),
        _ => copy_few(values, &mut cast_slice_mut(&mut line)[..values.len()]),
    }
    line
}

/// Fills `output` with the first of `values`, which fit a cache line.
#[inline(always)]
fn store_few<S: Simd, T: Pod>(simd: S, values: &[T], output: &mut [T]) {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(avx512) => {
            let mut line = [0; MOST_LANES];
            cast_slice_mut(&mut line)[..values.len()].copy_from_slice(values);
            x86::store_masked(avx512, line, cast_slice_mut(output));
        }
        _ => copy_few(&values[..output.len()], output),
    }
}

/// Copies fewer than [`MOST_LANES`] elements. A call of `memcpy` would cost the caller its vector registers.
#[inline(always)]
fn copy_few<T: Copy>(source: &[T], target: &mut [T]) {
    #[inline(always)]
    fn copy_ends<T: Copy, const N: usize>(source: &[T], target: &mut [T]) -> Option<()> {
        *target.first_chunk_mut::<N>()? = *source.first_chunk()?;
        *target.last_chunk_mut::<N>()? = *source.last_chunk()?;
        Some(())
    }
    match source.len() {
        8.. => copy_ends::<T, 8>(source, target),
        4.. => copy_ends::<T, 4>(source, target),
        2.. => copy_ends::<T, 2>(source, target),
        _ => copy_ends::<T, 1>(source, target),
    };
}

/// The largest sum of magnitudes that two neighbouring `i8`s may have for [`add_byte_products`] to be exact
/// at `level`; `None` if there is no instruction for it.
pub fn byte_pair_limit(level: Level) -> Option<u16> {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => Some(u16::MAX),
        // AVX2 adds two products in 16 bits.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => Some(i16::MAX as u16 / u16::from(u8::MAX)),
        _ => None,
    }
}

/// Adds to each of `sums` the four products of the `u8`s in its lane of `a` and the `i8`s in that of `b`.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn add_byte_products<S: Simd>(simd: S, a: S::i32s, b: S::i32s, sums: S::i32s) -> S::i32s {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(avx512) => {
            let (a, b) = (load(avx512, a.as_slice()), load(avx512, b.as_slice()));
            load(simd, &x86::add_byte_products(avx512, a, b, load(avx512, sums.as_slice())))
        }
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(avx2) => {
            let (a, b) = (load(avx2, a.as_slice()), load(avx2, b.as_slice()));
            sums + load::<S, S::i32s>(simd, &x86::byte_products(avx2, a, b))
        }
        _ => unreachable!("weights are only packed as bytes where there is an instruction for them"),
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
pub fn maximum<S: Simd, V: SimdFloat<S, Element = f32>>(a: V, b: V) -> V {
    b.is_nan().select(b, at_least(a, b))
}

/// Limits `x` to `min..=max`. NaN stays.
#[inline(always)]
pub fn clamp<S: Simd, V: SimdFloat<S, Element = f32>>(x: V, min: f32, max: f32) -> V {
    at_most(at_least(x, V::splat(x.token(), min)), V::splat(x.token(), max))
}
