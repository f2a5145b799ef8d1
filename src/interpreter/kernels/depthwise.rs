//! Convolution in which each output channel reads one input channel.

use bytemuck::Pod;
use fearless_simd::{f32x8, prelude::*};

use super::epilogue::Epilogue;
use super::gemm::{FloatProduct, Product};
use super::panels::taps_first;
use super::patches::Row;
use super::simd::{LANES, load};
use super::sliding::{AfterRow, Fold, slide};
use super::views::Grid;
use crate::lower::geometry::Geometry;

/// The weights of a depthwise convolution.
pub struct Depthwise {
    /// `[taps, channels]`. Like `bias`, it ends in a spare vector, so that one can be loaded at any channel.
    weights: Vec<f32>,
    bias: Vec<f32>,
    taps: usize,
    channels: usize,
}

impl Depthwise {
    /// `weights` is `[channels, taps]`.
    pub fn new<T: Copy + Into<f32>>(geometry: &Geometry, weights: &[T], bias: Option<&[f32]>) -> Self {
        let channels = geometry.out_channels;
        let weights = taps_first(weights, geometry.taps()).map(T::into).chain([0.0; LANES]).collect();
        let mut bias = bias.unwrap_or_default().to_vec();
        bias.resize(channels + LANES, 0.0);
        Self { weights, bias, taps: geometry.taps(), channels }
    }

    /// The scratch for an input of `T`.
    pub fn scratch_len<T>(geometry: &Geometry) -> usize {
        let copies =
            if geometry.group_outputs() > 1 { geometry.in_pixels() * geometry.out_channels } else { 0 };
        (copies * size_of::<T>()).div_ceil(size_of::<f32>())
    }

    pub fn run(
        &self,
        geometry: &Geometry,
        input: &[f32],
        epilogue: &Epilogue,
        output: &mut [f32],
        scratch: &mut [f32],
    ) {
        let (clamp, epilogue) = epilogue.split_clamp();
        let fold = FloatFold { weights: self.weights(), bias: &self.bias, product: FloatProduct(clamp) };
        convolve(geometry, &fold, input, output, scratch, &|pixels, row| {
            epilogue.apply(geometry, pixels, row)
        });
    }

    /// A row for each tap.
    pub fn weights(&self) -> Grid<'_, f32> {
        Grid::new(&self.weights, self.taps, self.channels, self.channels + LANES)
    }
}

/// Slides `fold` over the input, having repeated each of its channels once for every output that reads it.
pub fn convolve<F: Fold>(
    geometry: &Geometry,
    fold: &F,
    input: &[F::Element],
    output: &mut [F::Element],
    scratch: &mut [f32],
    after_row: AfterRow<F::Element>,
) {
    if geometry.group_outputs() <= 1 {
        return slide(geometry, fold, input, output, after_row);
    }
    let channels = geometry.out_channels;
    let repeated = &mut bytemuck::cast_slice_mut(scratch)[..geometry.in_pixels() * channels];
    repeat_channels(geometry, input, repeated);
    slide(
        &Geometry { in_channels: channels, in_pitch: channels, ..*geometry },
        fold,
        repeated,
        output,
        after_row,
    );
}

fn repeat_channels<T: Pod>(geometry: &Geometry, input: &[T], repeated: &mut [T]) {
    for (pixel, repeated) in input.chunks(geometry.in_pitch).zip(repeated.chunks_mut(geometry.out_channels)) {
        for (value, copies) in pixel.iter().zip(repeated.chunks_mut(geometry.group_outputs())) {
            copies.fill(*value);
        }
    }
}

#[derive(Clone, Copy)]
struct FloatFold<'a> {
    weights: Grid<'a, f32>,
    bias: &'a [f32],
    product: FloatProduct,
}

impl Fold for FloatFold<'_> {
    type Element = f32;
    const NEUTRAL: f32 = 0.0;
    const STRIPS: bool = true;

    fn padding(&self) -> f32 {
        0.0
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, lanes: [f32; LANES]) -> f32x8<S> {
        lanes.simd_into(simd)
    }

    #[inline(always)]
    fn weight<S: Simd>(&self, simd: S, tap: usize, channel: usize) -> f32x8<S> {
        self.weights.get(tap, channel).simd_into(simd)
    }

    #[inline(always)]
    fn step<S: Simd>(sum: f32x8<S>, value: f32x8<S>, weight: f32x8<S>) -> f32x8<S> {
        value.mul_add(weight, sum)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, sum: f32x8<S>, _: &Row, _: usize, channel: usize) -> [f32; LANES] {
        self.product.finish(sum + load(sum.simd, &self.bias[channel..]), channel)
    }
}
