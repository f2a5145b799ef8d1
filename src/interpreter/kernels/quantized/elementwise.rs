//! 8-bit kernels that compute in floats: conversions, arithmetic and pooling.

use fearless_simd::{f32x8, prelude::*};

use super::bytes::{Decoder, Encoder};
use crate::interpreter::kernels::binary::{Binary, binary_serial};
use crate::interpreter::kernels::parallel::split_elements;
use crate::interpreter::kernels::pool::{Codec, Pool, pool_with};
use crate::interpreter::kernels::simd::{LANES, fill_vectors, padded, vectorized};
use crate::lower::epilogue::Quantization;
use crate::lower::geometry::Geometry;

pub(crate) fn quantize(input: &[f32], output: &mut [u8], quantization: Quantization) {
    split_elements(output, 1, &|part, output| quantize_serial(&input[part], output, quantization));
}

pub(crate) fn dequantize(input: &[u8], quantization: Quantization, output: &mut [f32]) {
    split_elements(output, 1, &|part, output| dequantize_serial(&input[part], quantization, output));
}

fn quantize_serial(input: &[f32], output: &mut [u8], quantization: Quantization) {
    let encoder = Encoder::of(quantization);
    vectorized!(|simd| fill_vectors(
        output,
        #[inline(always)]
        |at, _| encoder.bytes(f32x8::simd_from(simd, padded(&input[at..])) / quantization.scale)
    ));
}

fn dequantize_serial(input: &[u8], quantization: Quantization, output: &mut [f32]) {
    let decoder = Decoder::new(quantization);
    vectorized!(|simd| fill_vectors(
        output,
        #[inline(always)]
        |at, _| *(decoder.floats(simd, padded(&input[at..])) * quantization.scale)
    ));
}

/// Gives exactly what dequantising, `binary` and quantising would. A shorter operand repeats.
pub(crate) fn quantized_binary(
    operator: Binary,
    left: (&[u8], Quantization),
    right: (&[u8], Quantization),
    output: &mut [u8],
    quantization: Quantization,
) {
    const BLOCK: usize = 512;
    split_elements(output, 1, &|part, output| {
        let [mut a, mut b] = [[0.0; BLOCK]; 2];
        for (start, output) in part.step_by(BLOCK).zip(output.chunks_mut(BLOCK)) {
            let (a, b) = (&mut a[..output.len()], &mut b[..output.len()]);
            dequantize_repeating(left, start, a);
            dequantize_repeating(right, start, b);
            binary_serial(operator, None, b, a);
            quantize_serial(a, output, quantization);
        }
    });
}

/// Fills `output` from an endless repetition of `bytes`, from position `start` on.
fn dequantize_repeating((bytes, quantization): (&[u8], Quantization), start: usize, output: &mut [f32]) {
    let (before, after) = bytes.split_at(start % bytes.len());
    let mut filled = 0;
    for run in [after, before] {
        let len = run.len().min(output.len() - filled);
        dequantize_serial(run, quantization, &mut output[filled..][..len]);
        filled += len;
    }
    while filled < output.len() {
        output.copy_within(..filled.min(output.len() - filled), filled);
        filled *= 2;
    }
}

/// Pools the integers themselves, and rounds once, after rescaling the result.
pub(crate) fn quantized_pool(
    kind: Pool,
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
    fn decode<S: Simd>(&self, simd: S, lanes: [u8; LANES]) -> f32x8<S> {
        self.decoder.floats(simd, lanes)
    }

    #[inline(always)]
    fn encode<S: Simd>(&self, values: f32x8<S>) -> [u8; LANES] {
        self.encoder.bytes(values * self.ratio)
    }
}
