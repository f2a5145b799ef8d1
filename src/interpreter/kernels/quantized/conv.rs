//! 8-bit convolution, and with it every 8-bit product by a constant matrix. All sums are exact.
//!
//! Dense layers widen both operands to 16 bits, less their zero points, and multiply them in pairs.
//! Unlike x86's instruction for bytes, that cannot saturate, and on AVX2 it takes about as long.

use std::iter;

use fearless_simd::{f32x8, i16x16, i32x8, prelude::*};

use super::bytes::{Decoder, Encoder};
use crate::interpreter::kernels::conv::dense_job;
use crate::interpreter::kernels::depthwise::{Depthwise, convolve};
use crate::interpreter::kernels::gemm::{BLOCK_ROWS, Product, Rows, TILE_ROWS, multiply};
use crate::interpreter::kernels::panels::{Packed, taps_first};
use crate::interpreter::kernels::parallel::{Job, blocks};
use crate::interpreter::kernels::patches::{Patches, Row};
use crate::interpreter::kernels::simd::{LANES, padded, vectorized};
use crate::interpreter::kernels::sliding::Fold;
use crate::interpreter::kernels::views::Grid;
use crate::lower::epilogue::{Quantization, Requantization};
use crate::lower::geometry::Geometry;

/// The most products of two bytes whose sum a float holds exactly.
const EXACT_FLOAT_TAPS: usize = (1 << f32::MANTISSA_DIGITS) / (255 * 255);

/// The packed weights of an 8-bit convolution.
pub(crate) struct QuantizedConv(Method);

enum Method {
    /// Sums in floats. The bias, which may be too large for them, ends in a spare vector.
    Depthwise(Depthwise, Vec<i32>),
    /// One matrix for each group, with two weights in a lane.
    Dense(Packed<i32>),
}

impl QuantizedConv {
    /// Packs `weights`, less their zero points and ordered as in ONNX: `[out_channels, group_inputs, taps]`.
    pub fn new(geometry: &Geometry, weights: &[i16], bias: Option<&[i32]>) -> Self {
        let mut bias = bias.unwrap_or_default().to_vec();
        bias.resize(geometry.out_channels + LANES, 0);
        if geometry.is_depthwise() && geometry.taps() <= EXACT_FLOAT_TAPS {
            return Self(Method::Depthwise(Depthwise::new(geometry, weights, None), bias));
        }
        let (depth, columns) = (patch_len(geometry), geometry.group_outputs());
        Self(Method::Dense(Packed::new(geometry.groups, depth.div_ceil(2), columns, |group, column| {
            let channel = group * columns + column;
            let mut filter = taps_first(&weights[channel * depth..][..depth], geometry.taps());
            let pairs =
                iter::from_fn(move || Some(bytemuck::cast([filter.next()?, filter.next().unwrap_or(0)])));
            iter::once(bias[channel]).chain(pairs)
        })))
    }

    pub fn scratch_len(&self, geometry: &Geometry) -> usize {
        match self.0 {
            Method::Depthwise(..) => Depthwise::scratch_len::<u8>(geometry),
            Method::Dense(_) => job(geometry).scratch_len(),
        }
    }

    /// Padding stands for the input's zero point.
    pub fn run(
        &self,
        geometry: &Geometry,
        input: &[u8],
        quantization: Quantization,
        requantization: &Requantization,
        output: &mut [u8],
        scratch: &mut [f32],
    ) {
        let Requantization { ref multipliers, zero_point, min, max } = *requantization;
        let product = PairProduct { multipliers, encoder: Encoder::new(zero_point, (min, max)) };
        match &self.0 {
            Method::Depthwise(depthwise, bias) => {
                let fold = ByteFold {
                    weights: depthwise.weights(),
                    bias,
                    decoder: Decoder::new(quantization),
                    product,
                };
                convolve(geometry, &fold, input, output, scratch, &|_, _| ());
            }
            Method::Dense(weights) => {
                run_dense(weights, geometry, input, quantization, product, output, scratch)
            }
        }
    }
}

fn patch_len(geometry: &Geometry) -> usize {
    geometry.taps() * geometry.group_inputs()
}

/// The scratch holds a block of widened patches, then the same as bytes.
fn job(geometry: &Geometry) -> Job {
    let pairs = geometry.out_pixels().min(BLOCK_ROWS) * patch_len(geometry).div_ceil(2);
    let job = dense_job(geometry);
    Job { work: job.work / 2, scratch: pairs + pairs.div_ceil(2), ..job }
}

fn run_dense(
    weights: &Packed<i32>,
    geometry: &Geometry,
    input: &[u8],
    quantization: Quantization,
    product: PairProduct,
    output: &mut [u8],
    scratch: &mut [f32],
) {
    let (len, pitch) = (patch_len(geometry), geometry.out_pitch);
    let (pairs, padded_len) = (len.div_ceil(2), len.next_multiple_of(2));
    // Otherwise the input is a matrix of patches already.
    let patches = (!geometry.is_pointwise() || geometry.in_pitch != padded_len || geometry.groups > 1)
        .then(|| Patches::new(geometry));
    job(geometry).run(output, pitch, scratch, &|pixels, output, scratch| {
        for block in blocks(pixels.clone(), BLOCK_ROWS, TILE_ROWS) {
            let (widened, gathered) = scratch.split_at_mut(block.len() * pairs);
            let gathered = bytemuck::cast_slice_mut(gathered);
            for group in 0..geometry.groups {
                let input = input.get(group * geometry.group_inputs()..).unwrap_or_default();
                let bytes = if let Some(patches) = &patches {
                    let padding = quantization.zero_point as u8;
                    patches.at(block.start).gather(input, padding, block.len(), gathered, padded_len);
                    &*gathered
                } else {
                    &input[block.start * padded_len..]
                };
                widen(bytes, Decoder::new(quantization), bytemuck::cast_slice_mut(widened));

                let panels = weights.matrix(group);
                let channel = group * panels.columns;
                let product = PairProduct { multipliers: &product.multipliers[channel..], ..product };
                let output = &mut output[(block.start - pixels.start) * pitch + channel..];
                let rows = Rows::new(bytemuck::cast_slice(widened), block.len(), pairs, pairs);
                multiply(rows, panels, product, output, pitch);
            }
        }
    });
}

fn widen(bytes: &[u8], decoder: Decoder, widened: &mut [i16]) {
    vectorized!(|_simd| for (wide, byte) in widened.iter_mut().zip(bytes) {
        *wide = decoder.integer(*byte);
    });
}

/// Multiplies lanes that each hold two 16-bit integers, and requantises the sums.
#[derive(Clone, Copy)]
struct PairProduct<'a> {
    multipliers: &'a [f32],
    encoder: Encoder,
}

impl Product for PairProduct<'_> {
    type Lane = i32;
    type Vector<S: Simd> = i32x8<S>;
    type Output = u8;

    #[inline(always)]
    fn multiply_add<S: Simd>(a: i32x8<S>, b: i32x8<S>, sum: i32x8<S>) -> i32x8<S> {
        sum + a.bitcast::<i16x16<S>>().pairwise_dot_product(b.bitcast::<i16x16<S>>())
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, sums: i32x8<S>, column: usize) -> [u8; LANES] {
        let multipliers = f32x8::simd_from(sums.simd, padded(&self.multipliers[column..]));
        self.encoder.bytes(sums.to_float::<f32x8<S>>() * multipliers)
    }
}

#[derive(Clone, Copy)]
struct ByteFold<'a> {
    weights: Grid<'a, f32>,
    bias: &'a [i32],
    decoder: Decoder,
    product: PairProduct<'a>,
}

impl Fold for ByteFold<'_> {
    type Element = u8;
    const NEUTRAL: f32 = 0.0;
    const STRIPS: bool = true;

    #[inline(always)]
    fn decode<S: Simd>(&self, simd: S, lanes: [u8; LANES]) -> f32x8<S> {
        self.decoder.floats(simd, lanes)
    }

    fn padding(&self) -> u8 {
        self.decoder.zero_point()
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
    fn finish<S: Simd>(&self, sum: f32x8<S>, _: &Row, _: usize, channel: usize) -> [u8; LANES] {
        let bias = i32x8::from_slice(sum.simd, &self.bias[channel..][..LANES]);
        self.product.finish(sum.to_int::<i32x8<S>>() + bias, channel)
    }
}
