//! Convolution in which each output channel reads one input channel.

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::epilogue::{Epilogue, Limits};
use super::image::Image;
use super::panels::taps_first;
use super::simd::{MOST_LANES, lanes, load, store};
use super::sliding::{AfterRow, Fold, Position, slide};
use super::views::Grid;
use crate::interpreter::buffer::Buffer;
use crate::lower::geometry::Geometry;

/// The weights of a depthwise convolution.
pub struct Depthwise {
    /// `[taps, channels]`. Like `bias`, it ends in a spare vector, so that one can be loaded at any channel.
    weights: Buffer<f32>,
    bias: Buffer<f32>,
    taps: usize,
    channels: usize,
}

impl Depthwise {
    /// `weights` is `[channels, taps]`.
    pub fn new<T: Copy + Into<f32>>(geometry: &Geometry, weights: &[T], bias: &[f32]) -> Self {
        let channels = geometry.out_channels;
        let weights =
            Buffer::padded(taps_first(weights, geometry.taps()).map(T::into), weights.len() + MOST_LANES);
        let bias = Buffer::padded(bias.iter().copied(), channels + MOST_LANES);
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
        input: Image<f32>,
        epilogue: &Epilogue,
        output: &mut [f32],
        scratch: &mut [f32],
    ) {
        let (limits, epilogue) = epilogue.split_limits();
        let fold = FloatFold { weights: self.weights(), bias: &self.bias, limits };
        convolve(geometry, &fold, input, output, scratch, &|start, row| epilogue.apply(start, row));
    }

    /// A row for each tap.
    pub fn weights(&self) -> Grid<'_, f32> {
        Grid::new(&self.weights, self.taps, self.channels, self.channels + MOST_LANES)
    }
}

/// Slides `fold` over the input, having repeated each of its channels once for every output that reads it.
pub fn convolve<F: Fold>(
    geometry: &Geometry,
    fold: &F,
    input: Image<F::Element>,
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
    slide(&Geometry { in_channels: channels, ..*geometry }, fold, Image::whole(repeated), output, after_row);
}

fn repeat_channels<T: Pod>(geometry: &Geometry, input: Image<T>, repeated: &mut [T]) {
    let pixels = input.pieces().into_iter().flat_map(|piece| piece.chunks(geometry.in_channels));
    for (pixel, repeated) in pixels.zip(repeated.chunks_mut(geometry.out_channels)) {
        for (value, copies) in pixel.iter().zip(repeated.chunks_mut(geometry.group_outputs())) {
            copies.fill(*value);
        }
    }
}

#[derive(Clone, Copy)]
struct FloatFold<'a> {
    weights: Grid<'a, f32>,
    bias: &'a [f32],
    limits: Limits,
}

impl Fold for FloatFold<'_> {
    type Element = f32;
    const NEUTRAL: f32 = 0.0;
    const WIDEST_STRIP_KERNEL: usize = 9;

    fn padding(&self) -> f32 {
        0.0
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, values: &[f32]) -> S::f32s {
        load(simd, values)
    }

    #[inline(always)]
    fn weight<S: Simd>(&self, simd: S, tap: usize, channel: usize) -> S::f32s {
        load(simd, self.weights.run(tap, channel, lanes(simd)))
    }

    #[inline(always)]
    fn step<S: Simd>(_: S, sum: S::f32s, value: S::f32s, weight: S::f32s) -> S::f32s {
        value.mul_add(weight, sum)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, simd: S, sum: S::f32s, at: Position, output: &mut [f32]) {
        let bias: S::f32s = load(simd, &self.bias[at.channel..][..lanes(simd)]);
        store::<S, _>(self.limits.apply::<S, _>(sum + bias), output);
    }
}
