//! Arithmetic on two runs of floats.

use std::ops::Range;

use fearless_simd::{f32x8, prelude::*};

use super::parallel::split_elements;
use super::simd::{LANES, fill_vectors, maximum, padded, vectorized};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    /// NaN if either operand is, as is `Max`.
    Min,
    Max,
}

/// Combines `left`, or `output` itself if there is none, with `right`.
///
/// One of the operands may be shorter than the output, and then repeats: a scalar, or one value a channel.
pub(crate) fn binary(operator: Binary, left: Option<&[f32]>, right: &[f32], output: &mut [f32]) {
    let len = output.len();
    let shortest = left.map_or(len, <[f32]>::len).min(right.len());
    split_elements(output, if shortest < len { shortest } else { 1 }, &|part, output| {
        let left = left.map(|left| operand_part(left, len, &part));
        binary_serial(operator, left, operand_part(right, len, &part), output);
    });
}

/// What `part` of an output of `len` elements reads, if it starts at a whole number of repeats.
fn operand_part<'a>(operand: &'a [f32], len: usize, part: &Range<usize>) -> &'a [f32] {
    if operand.len() < len { operand } else { &operand[part.clone()] }
}

/// `binary` on the calling thread.
pub(super) fn binary_serial(operator: Binary, left: Option<&[f32]>, right: &[f32], output: &mut [f32]) {
    macro_rules! combine {
        (|$a:ident, $b:ident| $body:expr) => {
            vectorized!(|simd| combine(
                simd,
                left,
                right,
                output,
                #[inline(always)]
                |$a, $b| $body
            ))
        };
    }
    match operator {
        Binary::Add => combine!(|a, b| a + b),
        Binary::Sub => combine!(|a, b| a - b),
        Binary::Mul => combine!(|a, b| a * b),
        Binary::Div => combine!(|a, b| a / b),
        Binary::Min => combine!(|a, b| -maximum(-a, -b)),
        Binary::Max => combine!(|a, b| maximum(a, b)),
    }
}

#[inline(always)]
fn combine<S: Simd>(
    simd: S,
    left: Option<&[f32]>,
    right: &[f32],
    output: &mut [f32],
    operator: impl Fn(f32x8<S>, f32x8<S>) -> f32x8<S>,
) {
    let len = output.len();
    let period = |operand: &[f32]| if operand.len() == 1 { len } else { operand.len() };
    let run = left.map_or(len, period).min(period(right)).max(1);
    for (index, output) in output.chunks_mut(run).enumerate() {
        let part = index * run..index * run + output.len();
        let (left, right) =
            (left.map(|left| operand_part(left, len, &part)), operand_part(right, len, &part));
        fill_vectors(
            output,
            #[inline(always)]
            |at, own| {
                let left = if let Some(left) = left { lanes(left, at) } else { own };
                *operator(left.simd_into(simd), lanes(right, at).simd_into(simd))
            },
        );
    }
}

#[inline(always)]
fn lanes(operand: &[f32], at: usize) -> [f32; LANES] {
    if let [scalar] = *operand { [scalar; LANES] } else { padded(&operand[at..]) }
}
