//! Max and average pooling. A global pool is one whose window is the whole image.

use bytemuck::Pod;
use fearless_simd::{f32x8, prelude::*};

use super::patches::Row;
use super::simd::{LANES, maximum};
use super::sliding::{Fold, slide};
use crate::lower::geometry::{Geometry, WindowAxis};

pub(crate) use crate::lower::step::Pooling as Pool;

pub(crate) fn pool(kind: Pool, geometry: &Geometry, input: &[f32], output: &mut [f32]) {
    pool_with(Floats, kind, geometry, input, output);
}

/// Turns a pool's inputs into floats, and floats into its outputs.
pub(super) trait Codec: Copy + Sync {
    type Element: Pod + Send + Sync;

    fn zero(&self) -> Self::Element;
    fn lowest(&self) -> Self::Element;
    fn decode<S: Simd>(&self, simd: S, lanes: [Self::Element; LANES]) -> f32x8<S>;
    fn encode<S: Simd>(&self, values: f32x8<S>) -> [Self::Element; LANES];
}

pub(super) fn pool_with<C: Codec>(
    codec: C,
    kind: Pool,
    geometry: &Geometry,
    input: &[C::Element],
    output: &mut [C::Element],
) {
    match kind {
        Pool::Max => slide(geometry, &Max(codec), input, output, &|_, _| ()),
        Pool::Average { count_padding } => {
            slide(
                geometry,
                &Average { codec, axes: geometry.axes, count_padding },
                input,
                output,
                &|_, _| (),
            );
        }
    }
}

#[derive(Clone, Copy)]
struct Floats;

impl Codec for Floats {
    type Element = f32;

    fn zero(&self) -> f32 {
        0.0
    }

    fn lowest(&self) -> f32 {
        f32::NEG_INFINITY
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, lanes: [f32; LANES]) -> f32x8<S> {
        lanes.simd_into(simd)
    }

    #[inline(always)]
    fn encode<S: Simd>(&self, values: f32x8<S>) -> [f32; LANES] {
        *values
    }
}

#[derive(Clone, Copy)]
struct Max<C>(C);

impl<C: Codec> Fold for Max<C> {
    type Element = C::Element;
    const NEUTRAL: f32 = f32::NEG_INFINITY;
    const STRIPS: bool = true;

    fn padding(&self) -> C::Element {
        self.0.lowest()
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, lanes: [C::Element; LANES]) -> f32x8<S> {
        self.0.decode(simd, lanes)
    }

    #[inline(always)]
    fn step<S: Simd>(largest: f32x8<S>, value: f32x8<S>, _: f32x8<S>) -> f32x8<S> {
        maximum(largest, value)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, largest: f32x8<S>, _: &Row, _: usize, _: usize) -> [C::Element; LANES] {
        self.0.encode(largest)
    }
}

#[derive(Clone, Copy)]
struct Average<C> {
    codec: C,
    axes: [WindowAxis; 3],
    count_padding: bool,
}

impl<C: Codec> Fold for Average<C> {
    type Element = C::Element;
    const NEUTRAL: f32 = 0.0;
    const STRIPS: bool = false;

    fn padding(&self) -> C::Element {
        self.codec.zero()
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, lanes: [C::Element; LANES]) -> f32x8<S> {
        self.codec.decode(simd, lanes)
    }

    #[inline(always)]
    fn step<S: Simd>(sum: f32x8<S>, value: f32x8<S>, _: f32x8<S>) -> f32x8<S> {
        sum + value
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, sum: f32x8<S>, row: &Row, x: usize, _: usize) -> [C::Element; LANES] {
        let mut count = 1;
        for (axis, output) in self.axes.iter().zip([row.z, row.y, x]) {
            count *= if self.count_padding { axis.padded_taps(output) } else { axis.taps(output) }.len();
        }
        self.codec.encode(sum / count.max(1) as f32)
    }
}
