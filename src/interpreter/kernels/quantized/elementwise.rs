//! 8-bit kernels that compute in floats: conversions, arithmetic and pooling.

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;

use super::bytes::{Decoder, Encoder};
use crate::interpreter::kernels::binary::combine;
use crate::interpreter::kernels::broadcast::{PIECE, Reader, for_each_piece};
use crate::interpreter::kernels::pool::{Codec, pool_with};
use crate::interpreter::kernels::simd::{lanes, load_floats, store, vectorized};
use crate::lower::epilogue::Quantization;
use crate::lower::geometry::Geometry;
use crate::lower::step::{Arithmetic, Pooling};
use crate::tensor::Broadcast;

pub(crate) fn quantize(input: &[f32], output: &mut [u8], quantization: Quantization) {
    let encoder = Encoder::of(quantization);
    vectorized!(|simd| for (x, y) in input.chunks(lanes(simd)).zip(output.chunks_mut(lanes(simd))) {
        encoder.store(simd, load_floats(simd, x) / quantization.scale, y);
    });
}

pub(crate) fn dequantize(input: &[u8], quantization: Quantization, output: &mut [f32]) {
    let decoder = Decoder::new(quantization);
    vectorized!(|simd| for (x, y) in input.chunks(lanes(simd)).zip(output.chunks_mut(lanes(simd))) {
        store(decoder.floats(simd, x) * quantization.scale, y);
    });
}

/// Gives exactly what dequantising, `binary` and quantising would. An input that is `None` is the output.
pub(crate) fn quantized_binary(
    operator: Arithmetic,
    plan: &Broadcast,
    inputs: [Option<&[u8]>; 2],
    output: &mut [u8],
    quantizations: [Quantization; 3],
) {
    let state = || ([0, 1].map(Reader::new), [[0.0; PIECE]; 3]);
    for_each_piece(plan, output, state, |(readers, floats), piece, output| {
        let [a, b, results] = floats.each_mut().map(|floats| &mut floats[..output.len()]);
        for (index, floats) in [&mut *a, &mut *b].into_iter().enumerate() {
            let bytes = inputs[index].map_or(&*output, |data| readers[index].read(data, piece));
            dequantize(bytes, quantizations[index], floats);
        }
        combine(operator, a, b, cast_slice_mut(results));
        quantize(results, output, quantizations[2]);
    });
}

/// Pools the integers themselves, and rounds once, after rescaling the result.
pub(crate) fn quantized_pool(
    kind: Pooling,
    geometry: &Geometry,
    input: &[u8],
    from: Quantization,
    output: &mut [u8],
    to: Quantization,
) {
    let codec =
        Rescale { decoder: Decoder::new(from), ratio: from.scale / to.scale, encoder: Encoder::of(to) };
    pool_with(codec, kind, geometry, input, output);
}

#[derive(Clone, Copy)]
struct Rescale {
    decoder: Decoder,
    ratio: f32,
    encoder: Encoder,
}

impl Codec for Rescale {
    type Element = u8;

    fn zero(&self) -> u8 {
        self.decoder.zero_point()
    }

    fn lowest(&self) -> u8 {
        self.decoder.lowest()
    }

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, bytes: &[u8]) -> S::f32s {
        self.decoder.floats(simd, bytes)
    }

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: S::f32s, output: &mut [u8]) {
        self.encoder.store(simd, values * self.ratio, output);
    }
}
