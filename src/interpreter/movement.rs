//! Steps that move elements of any type, as so many bytes each.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::kernels;
use super::machine::Operands;
use crate::lower::step::{Conversion, Lanes, Resampling};
use crate::lower::walk::{Walk, WalkAxis};
use crate::reference::EvalError;
use crate::tensor::{Broadcast, DType};

/// The elements of a strided line that are moved together: few enough for their cache lines to stay at hand.
const BLOCK: usize = 256;
/// A loop this short costs more to start than to run.
const SHORT: usize = 8;

pub(super) fn copy(walk: &Walk, width: usize, operands: Operands) {
    let (source, target) = (operands.input::<u8>(0), operands.output);
    match walk.axes[..] {
        [.., WalkAxis { len: columns, from: 1, to }, WalkAxis { len: rows, from, to: 1 }]
            if (from, to) == (columns as isize, rows) && width == 4 && rows * columns >= BLOCK =>
        {
            let (source, target): (&[u32], &mut [u32]) = (cast_slice(source), cast_slice_mut(target));
            walk.for_each(2, &mut |(from, to)| {
                kernels::transpose(rows, columns, &source[from..], &mut target[to..])
            });
        }
        _ => for_each_line(walk, &mut |start, line| copy_line(width, start, line, source, target)),
    }
}

/// Calls `visit` with the start of each line of `walk`. A line that is not contiguous is one block at most.
fn for_each_line(walk: &Walk, visit: &mut dyn FnMut((usize, usize), WalkAxis)) {
    let mut axes = walk.axes.iter().rev().copied();
    let [inner, outer] = [(); 2].map(|()| axes.next().unwrap_or(WalkAxis::SINGLE));
    let (along, across) =
        if inner.len < SHORT && outer.len > inner.len { (outer, inner) } else { (inner, outer) };
    let block = if along.is_contiguous() { along.len } else { BLOCK };
    walk.for_each(2, &mut |start| {
        for first in (0..along.len).step_by(block) {
            let (start, line) =
                (along.advance(start, first), WalkAxis { len: block.min(along.len - first), ..along });
            (0..across.len).for_each(|k| visit(across.advance(start, k), line));
        }
    });
}

fn copy_line(width: usize, start: (usize, usize), line: WalkAxis, source: &[u8], target: &mut [u8]) {
    fn strided<const WIDTH: usize>(start: (usize, usize), line: WalkAxis, source: &[u8], target: &mut [u8]) {
        let (source, target) = (source.as_chunks::<WIDTH>().0, target.as_chunks_mut::<WIDTH>().0);
        (0..line.len).map(|k| line.advance(start, k)).for_each(|(from, to)| target[to] = source[from]);
    }
    match width {
        _ if line.is_contiguous() => {
            copy_run(line.len * width, (start.0 * width, start.1 * width), source, target)
        }
        1 => strided::<1>(start, line, source, target),
        2 => strided::<2>(start, line, source, target),
        4 => strided::<4>(start, line, source, target),
        _ => strided::<8>(start, line, source, target),
    }
}

fn copy_run(bytes: usize, (from, to): (usize, usize), source: &[u8], target: &mut [u8]) {
    target[to..][..bytes].copy_from_slice(&source[from..][..bytes]);
}

pub(super) fn convert(walk: &Walk, conversion: Conversion, dtypes: [DType; 2], operands: Operands) {
    let (table, target) = (operands.input::<u8>(1), operands.output);
    let Some(source) = operands.inputs[0] else {
        return target.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
    };
    let [from_width, to_width] = dtypes.map(|dtype| dtype.bytes_for(1));
    let (mut gathered, mut converted) = ([0u64; BLOCK], [0u64; BLOCK]);
    let (gathered, converted): (&mut [u8], &mut [u8]) =
        (cast_slice_mut(&mut gathered), cast_slice_mut(&mut converted));
    for_each_line(walk, &mut |(from, to), line| {
        let input = if line.from == 1 {
            &source[from * from_width..][..line.len * from_width]
        } else {
            copy_line(from_width, (from, 0), WalkAxis { to: 1, ..line }, source, gathered);
            &gathered[..line.len * from_width]
        };
        if line.to == 1 {
            convert_run(
                conversion,
                dtypes,
                table,
                input,
                &mut target[to * to_width..][..line.len * to_width],
            );
        } else {
            convert_run(conversion, dtypes, table, input, &mut converted[..line.len * to_width]);
            copy_line(to_width, (0, to), WalkAxis { from: 1, ..line }, converted, target);
        }
    });
}

fn convert_run(conversion: Conversion, dtypes: [DType; 2], table: &[u8], input: &[u8], output: &mut [u8]) {
    fn map<A: Pod, B: Pod>(input: &[u8], output: &mut [u8], function: impl Fn(A) -> B) {
        cast_slice_mut(output).iter_mut().zip(cast_slice(input)).for_each(|(y, &x)| *y = function(x));
    }
    match (conversion, dtypes) {
        (Conversion::Quantize(quantization), _) => kernels::quantize(cast_slice(input), output, quantization),
        (Conversion::Dequantize(quantization), _) => {
            kernels::dequantize(input, quantization, cast_slice_mut(output))
        }
        (Conversion::Lookup, _) => map(input, output, |byte: u8| table[usize::from(byte)]),
        (Conversion::Cast, [DType::F16, _]) => {
            cast_slice::<_, f16>(input).convert_to_f32_slice(cast_slice_mut(output))
        }
        (Conversion::Cast, [_, DType::F16]) => {
            cast_slice_mut::<_, f16>(output).convert_from_f32_slice(cast_slice(input))
        }
        (Conversion::Cast, [_, DType::U8]) => map(input, output, |x: f32| x as i64 as u8),
        (Conversion::Cast, [DType::I8, _]) => map(input, output, |x: i8| f32::from(x)),
        (Conversion::Cast, [DType::I32, _]) => map(input, output, |x: i32| x as f32),
        (Conversion::Cast, [DType::I64, _]) => map(input, output, |x: i64| x as f32),
        (Conversion::Cast, _) => map(input, output, |x: u8| f32::from(x)),
    }
}

pub(super) fn choose(plan: &Broadcast<3>, width: usize, operands: Operands) {
    let [condition, a, b] = [0, 1, 2].map(|index| operands.input::<u8>(index));
    for (index, [test, from_a, from_b]) in plan.offsets().enumerate() {
        let (source, from) = if condition[test] != 0 { (a, from_a) } else { (b, from_b) };
        copy_run(width, (from * width, index * width), source, operands.output);
    }
}

pub(super) fn gather(
    lanes: &Lanes,
    width: usize,
    index_type: DType,
    operands: Operands,
) -> Result<(), EvalError> {
    let (narrow, wide): (&[i32], &[i64]) =
        if index_type == DType::I32 { (operands.input(1), &[]) } else { (&[], operands.input(1)) };
    let (run, size) = (lanes.inner * width, lanes.len as i64);
    let (blocks, mut targets) =
        (operands.input::<u8>(0).chunks(lanes.len * run), operands.output.chunks_mut(run));
    for block in blocks {
        for (index, target) in
            narrow.iter().map(|&index| index.into()).chain(wide.iter().copied()).zip(&mut targets)
        {
            if !(-size..size).contains(&index) {
                return Err(EvalError::Invalid(format!(
                    "index {index} is out of range for an axis of {size}"
                )));
            }
            target.copy_from_slice(
                &block[(if index < 0 { index + size } else { index }) as usize * run..][..run],
            );
        }
    }
    Ok(())
}

pub(super) fn resample(resampling: &Resampling, width: usize, operands: Operands) {
    let Resampling { input, output, taps, inner, .. } = *resampling;
    let [rows, columns] = [1, 2].map(|index| operands.input::<i32>(index));
    let [row_weights, column_weights] = [3, 4].map(|index| operands.input::<f32>(index));
    let (source, run) = (operands.input::<u8>(0), inner * width);
    for (index, target) in operands.output.chunks_mut(output[1] * run).enumerate() {
        let (image, first_tap) = (index / output[0], index % output[0] * taps[0]);
        let row = |tap: usize| {
            &source[(image * input[0] + rows[tap] as usize) * input[1] * run..][..input[1] * run]
        };
        if row_weights.is_empty() {
            let row = row(first_tap);
            columns
                .iter()
                .enumerate()
                .for_each(|(to, &from)| copy_run(run, (from as usize * run, to * run), row, target));
            continue;
        }
        let target: &mut [f32] = cast_slice_mut(target);
        target.fill(0.0);
        for tap in (first_tap..first_tap + taps[0]).filter(|&tap| row_weights[tap] != 0.0) {
            let (row, samples) =
                (cast_slice::<_, f32>(row(tap)), columns.chunks(taps[1]).zip(column_weights.chunks(taps[1])));
            for (sums, (columns, weights)) in target.chunks_mut(inner).zip(samples) {
                for (&column, weight) in columns.iter().zip(weights).filter(|&(_, &weight)| weight != 0.0) {
                    let weight = weight * row_weights[tap];
                    sums.iter_mut()
                        .zip(&row[column as usize * inner..])
                        .for_each(|(sum, x)| *sum += weight * x);
                }
            }
        }
    }
}
