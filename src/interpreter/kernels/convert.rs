//! Strided copies that change each element on the way.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::copy::{BLOCK, copy_line, for_each_line};
use super::parallel::split_elements;
use super::quantized::{dequantize, look_up, quantize};
use crate::lower::step::Conversion;
use crate::lower::walk::{Walk, WalkAxis};
use crate::tensor::DType;

/// Converts from the first of `dtypes` to the second. A `table` is for a lookup, which alone can work in
/// place, without a `source`.
pub(crate) fn convert(
    walk: &Walk,
    conversion: Conversion,
    dtypes: [DType; 2],
    (source, table): (Option<&[u8]>, &[u8]),
    target: &mut [u8],
) {
    let table = || table.first_chunk().expect("a lookup has an entry for each byte");
    let Some(source) = source else { return look_up(table(), None, target) };
    let ends = (walk, source, target);
    match (conversion, dtypes) {
        (Conversion::Quantize(quantization), _) => in_runs(ends, &|x, y| quantize(x, y, quantization)),
        (Conversion::Dequantize(quantization), _) => in_runs(ends, &|x, y| dequantize(x, quantization, y)),
        (Conversion::Lookup, _) => in_runs(ends, &|x, y| look_up(table(), Some(x), y)),
        (Conversion::Cast, [DType::F16, _]) => in_runs(ends, &|x: &[f16], y| x.convert_to_f32_slice(y)),
        (Conversion::Cast, [_, DType::F16]) => in_runs(ends, &|x, y: &mut [f16]| y.convert_from_f32_slice(x)),
        (Conversion::Cast, [_, DType::U8]) => each(ends, |x: f32| x as i64 as u8),
        (Conversion::Cast, [DType::I8, _]) => each(ends, |x: u8| f32::from(x as i8)),
        (Conversion::Cast, [DType::I32, _]) => each(ends, |x: i32| x as f32),
        (Conversion::Cast, [DType::I64, _]) => each(ends, |x: i64| x as f32),
        (Conversion::Cast, _) => each(ends, |x: u8| f32::from(x)),
    }
}

/// A walk, with its source and its target.
type Ends<'a> = (&'a Walk, &'a [u8], &'a mut [u8]);

fn each<A: Pod + Sync, B: Pod + Send>(ends: Ends, function: impl Fn(A) -> B + Sync) {
    in_runs(ends, &|input, output| output.iter_mut().zip(input).for_each(|(y, &x)| *y = function(x)));
}

/// Hands adjacent elements to `kernel`, gathering and scattering those that are not.
fn in_runs<A: Pod + Sync, B: Pod + Send>(
    (walk, source, target): Ends,
    kernel: &(dyn Fn(&[A], &mut [B]) + Sync),
) {
    let (source, target): (&[A], &mut [B]) = (cast_slice(source), cast_slice_mut(target));
    if walk.is_contiguous() {
        return split_elements(target, 1, &|part, target| kernel(&source[part], target));
    }
    let (mut gathered, mut converted) = ([A::zeroed(); BLOCK], [B::zeroed(); BLOCK]);
    for_each_line(walk, |(from, to), line| {
        let input = if line.from == 1 {
            &source[from..][..line.len]
        } else {
            copy_line((from, 0), WalkAxis { to: 1, ..line }, source, &mut gathered);
            &gathered[..line.len]
        };
        if line.to == 1 {
            kernel(input, &mut target[to..][..line.len]);
        } else {
            kernel(input, &mut converted[..line.len]);
            copy_line((0, to), WalkAxis { from: 1, ..line }, &converted, target);
        }
    });
}
