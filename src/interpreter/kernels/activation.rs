//! Functions of one float, over a slice.

use fearless_simd::{f32x16, prelude::*};

use super::math;
use super::parallel::split_elements;
use super::simd::{clamp, fill_vectors, padded, vectorized};
use crate::lower::epilogue::Activation;

/// The functions with a kernel that are not activations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unary {
    Abs,
    Neg,
    Sqrt,
    Reciprocal,
    Exp,
    Erf,
}

/// Sets each vector of `output` to the body, with `x` that vector of `input`, or else of `output` itself.
macro_rules! map {
    ($input:expr, $output:expr, |$x:ident, $at:ident| $body:expr) => {
        vectorized!(|simd| fill_vectors(
            $output,
            #[inline(always)]
            |$at, own| {
                let $x = f32x16::simd_from(
                    simd,
                    if let Some(input) = $input { padded(&input[$at..]) } else { own },
                );
                *$body
            }
        ))
    };
    ($input:expr, $output:expr, |$x:ident| $body:expr) => {
        map!($input, $output, |$x, at| $body)
    };
}
pub(super) use map;

/// Applies `activation` to `input`, or in place if there is none. `PRelu` takes channels to come last.
pub(crate) fn activate(activation: &Activation, input: Option<&[f32]>, output: &mut [f32]) {
    let period = if let Activation::PRelu(slopes) = activation { slopes.len() } else { 1 };
    split_elements(output, period, &|part, output| {
        activate_serial(activation, input.map(|input| &input[part]), output);
    });
}

/// `activate` on the calling thread.
pub(super) fn activate_serial(activation: &Activation, input: Option<&[f32]>, output: &mut [f32]) {
    match *activation {
        Activation::Identity => input.into_iter().for_each(|input| output.copy_from_slice(input)),
        Activation::Clamp { min, max } => map!(input, output, |x| clamp(x, min, max)),
        Activation::LeakyRelu { alpha } => map!(input, output, |x| x.simd_lt(0.0).select(x * alpha, x)),
        Activation::PRelu(ref slopes) => {
            for (pixel, output) in output.chunks_mut(slopes.len()).enumerate() {
                let input = input.map(|input| &input[pixel * slopes.len()..]);
                map!(input, output, |x, at| {
                    x.simd_lt(0.0).select(x * f32x16::simd_from(x.simd, padded(&slopes[at..])), x)
                });
            }
        }
        Activation::HardSwish => map!(input, output, |x| x * clamp(x.mul_add(1.0 / 6.0, 0.5), 0.0, 1.0)),
        Activation::HardSigmoid { alpha, beta } => {
            map!(input, output, |x| clamp(x.mul_add(alpha, beta), 0.0, 1.0))
        }
        Activation::Sigmoid => map!(input, output, |x| math::times_sigmoid(f32x16::splat(x.simd, 1.0), x)),
        Activation::Silu => map!(input, output, |x| math::times_sigmoid(x, x)),
        Activation::Tanh => map!(input, output, |x| math::tanh(x)),
        Activation::Gelu => map!(input, output, |x| math::gelu(x)),
        Activation::GeluTanh => map!(input, output, |x| math::gelu_tanh(x)),
    }
}

/// Applies `function` to `input`, or in place if there is none.
pub(crate) fn unary(function: Unary, input: Option<&[f32]>, output: &mut [f32]) {
    split_elements(output, 1, &|part, output| {
        let input = input.map(|input| &input[part]);
        match function {
            Unary::Abs => map!(input, output, |x| x.abs()),
            Unary::Neg => map!(input, output, |x| -x),
            Unary::Sqrt => map!(input, output, |x| x.sqrt()),
            Unary::Reciprocal => map!(input, output, |x| 1.0 / x),
            Unary::Exp => map!(input, output, |x| math::exp(x)),
            Unary::Erf => map!(input, output, |x| math::erf(x)),
        }
    });
}
