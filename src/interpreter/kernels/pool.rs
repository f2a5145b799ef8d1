//! Max and average pooling.

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::image::Image;
use super::patches::Row;
use super::simd::{load, maximum, store};
use super::sliding::{Fold, Position, slide};
use crate::lower::geometry::{Geometry, WindowAxis};
use crate::lower::step::Pooling;

pub(crate) fn pool(kind: Pooling, geometry: &Geometry, input: Image<f32>, output: &mut [f32]) {
    pool_with(Floats, kind, geometry, input, output);
}

/// Turns a pool's inputs into floats, and floats into its outputs.
pub(super) trait Codec: Copy + Sync {
    type Element: Pod + Send + Sync;

    fn zero(&self) -> Self::Element;
    fn lowest(&self) -> Self::Element;
    fn decode<S: Simd>(&self, simd: S, values: &[Self::Element]) -> S::f32s;
    fn encode<S: Simd>(&self, simd: S, values: S::f32s, output: &mut [Self::Element]);
}

pub(super) fn pool_with<C: Codec>(
    codec: C,
    kind: Pooling,
    geometry: &Geometry,
    input: Image<C::Element>,
    output: &mut [C::Element],
) {
    match kind {
        Pooling::Max => slide(geometry, &Max(codec), input, output, &|_, _| ()),
        Pooling::Average { count_padding } => {
            let interior = geometry.axes[2].interior();
            let average = Average {
                codec,
                axes: &geometry.axes,
                count_padding,
                first_interior: interior.start,
                interior_len: interior.len(),
                counted_rows: 1,
                interior_count: 1.0,
            };
            slide(geometry, &average, input, output, &|_, _| ());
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
    fn decode<S: Simd>(&self, simd: S, values: &[f32]) -> S::f32s {
        load(simd, values)
    }

    #[inline(always)]
    fn encode<S: Simd>(&self, _: S, values: S::f32s, output: &mut [f32]) {
        store::<S, _>(values, output);
    }
}

#[derive(Clone, Copy)]
struct Max<C>(C);

impl<C: Codec> Fold for Max<C> {
    type Element = C::Element;
    const NEUTRAL: f32 = f32::NEG_INFINITY;
    const WIDEST_STRIP_KERNEL: usize = 5;

    fn padding(&self) -> C::Element {
        self.0.lowest()
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, values: &[C::Element]) -> S::f32s {
        self.0.decode(simd, values)
    }

    #[inline(always)]
    fn step<S: Simd>(_: S, largest: S::f32s, value: S::f32s, _: S::f32s) -> S::f32s {
        maximum::<S, _>(largest, value)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, simd: S, largest: S::f32s, _: Position, output: &mut [C::Element]) {
        self.0.encode(simd, largest, output);
    }
}

#[derive(Clone, Copy)]
struct Average<'a, C> {
    codec: C,
    axes: &'a [WindowAxis; 3],
    count_padding: bool,
    /// The columns whose windows touch no padding at their sides.
    first_interior: usize,
    interior_len: usize,
    /// In the present row of outputs: the rows that a window counts, and all the taps in those columns.
    counted_rows: usize,
    interior_count: f32,
}

impl<C> Average<'_, C> {
    /// The taps along `axis` that the average at `output` counts.
    #[inline(never)]
    fn counted(&self, axis: usize, output: usize) -> usize {
        let axis = &self.axes[axis];
        if self.count_padding { axis.padded_taps(output).len() } else { axis.taps(output).len() }
    }
}

impl<C: Codec> Fold for Average<'_, C> {
    type Element = C::Element;
    const NEUTRAL: f32 = 0.0;
    const WIDEST_STRIP_KERNEL: usize = 3;

    fn for_row(&self, row: &Row) -> Self {
        let counted_rows = self.counted(0, row.z) * self.counted(1, row.y);
        let interior_count = (counted_rows * self.axes[2].kernel).max(1) as f32;
        Self { counted_rows, interior_count, ..*self }
    }

    fn padding(&self) -> C::Element {
        self.codec.zero()
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, values: &[C::Element]) -> S::f32s {
        self.codec.decode(simd, values)
    }

    #[inline(always)]
    fn step<S: Simd>(_: S, sum: S::f32s, value: S::f32s, _: S::f32s) -> S::f32s {
        sum + value
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, simd: S, sum: S::f32s, at: Position, output: &mut [C::Element]) {
        let mut count = self.interior_count;
        if at.x.wrapping_sub(self.first_interior) >= self.interior_len {
            count = (self.counted_rows * self.counted(2, at.x)).max(1) as f32;
        }
        self.codec.encode(simd, sum / count, output);
    }
}
