//! Operators on two or three tensors that broadcast.

use bytemuck::{Pod, cast_slice_mut};

use super::broadcast::{Reader, for_each_piece, zip};
use super::simd::vectorized;
use crate::lower::step::Arithmetic;
use crate::tensor::Broadcast;

/// Writes floats, or bools for a comparison. An input that is `None` is the output itself.
pub(crate) fn binary(operator: Arithmetic, plan: &Broadcast, inputs: [Option<&[f32]>; 2], output: &mut [u8]) {
    if operator.is_comparison() {
        zip(plan, inputs, output, &|a, b, output| combine(operator, a, b, output));
    } else {
        zip(plan, inputs, cast_slice_mut::<_, f32>(output), &|a, b, output| {
            combine(operator, a, b, cast_slice_mut(output));
        });
    }
}

/// For operands with an element for each result.
fn combine(operator: Arithmetic, a: &[f32], b: &[f32], output: &mut [u8]) {
    match operator {
        Arithmetic::Add => each(a, b, output, |a, b| a + b),
        Arithmetic::Sub => each(a, b, output, |a, b| a - b),
        Arithmetic::Mul => each(a, b, output, |a, b| a * b),
        Arithmetic::Div => each(a, b, output, |a, b| a / b),
        Arithmetic::Min => each(a, b, output, |a, b| if b < a || b.is_nan() { b } else { a }),
        Arithmetic::Max => each(a, b, output, |a, b| if b > a || b.is_nan() { b } else { a }),
        Arithmetic::Pow => each(a, b, output, f32::powf),
        Arithmetic::PRelu => each(a, b, output, |x, slope| if x < 0.0 { x * slope } else { x }),
        Arithmetic::Equal => each(a, b, output, |a, b| u8::from(a == b)),
        Arithmetic::Less => each(a, b, output, |a, b| u8::from(a < b)),
        Arithmetic::LessOrEqual => each(a, b, output, |a, b| u8::from(a <= b)),
    }
}

fn each<T: Pod>(a: &[f32], b: &[f32], output: &mut [u8], function: impl Fn(f32, f32) -> T) {
    vectorized!(|_simd| for ((y, &a), &b) in cast_slice_mut(output).iter_mut().zip(a).zip(b) {
        *y = function(a, b);
    });
}

/// An element of `a` where `condition` is not zero, and else one of `b`.
pub(crate) fn choose<T: Pod + Send + Sync>(
    plan: &Broadcast<3>,
    condition: &[u8],
    [a, b]: [&[T]; 2],
    output: &mut [T],
) {
    let readers = || (Reader::new(0), Reader::new(1), Reader::new(2));
    for_each_piece(plan, output, readers, |readers, piece, output| {
        let choices = readers.1.read(a, piece).iter().zip(readers.2.read(b, piece));
        for ((y, &test), (&a, &b)) in output.iter_mut().zip(readers.0.read(condition, piece)).zip(choices) {
            *y = std::hint::select_unpredictable(test != 0, a, b);
        }
    });
}
