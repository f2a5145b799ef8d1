//! Elementwise arithmetic, pools and matrix products: from a step's operands to calls of the kernels.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::kernels;
use super::machine::Operands;
use crate::lower::epilogue::{Activation, Quantization};
use crate::lower::geometry::Geometry;
use crate::lower::step::{Arithmetic, Pooling, Product};
use crate::ops::Unary;
use crate::reference::unary_value;
use crate::tensor::Broadcast;

pub(super) fn activate(activation: &Activation, operands: Operands) {
    kernels::activate(activation, operands.inputs[0].map(cast_slice), cast_slice_mut(operands.output));
}

pub(super) fn unary(op: Unary, operands: Operands) {
    let (input, output): (_, &mut [f32]) =
        (operands.inputs[0].map(cast_slice), cast_slice_mut(operands.output));
    let kernel = match op {
        Unary::Abs => kernels::Unary::Abs,
        Unary::Neg => kernels::Unary::Neg,
        Unary::Sqrt => kernels::Unary::Sqrt,
        Unary::Reciprocal => kernels::Unary::Reciprocal,
        Unary::Exp => kernels::Unary::Exp,
        Unary::Erf => kernels::Unary::Erf,
        _ => {
            input.into_iter().for_each(|input| output.copy_from_slice(input));
            return output.iter_mut().for_each(|x| *x = unary_value(op, f64::from(*x)) as f32);
        }
    };
    kernels::unary(kernel, input, output);
}

pub(super) fn pool(
    kind: Pooling,
    geometry: &Geometry,
    quantizations: Option<[Quantization; 2]>,
    operands: Operands,
) {
    match quantizations {
        Some([from, to]) => {
            kernels::quantized_pool(kind, geometry, operands.input(0), from, operands.output, to)
        }
        None => kernels::pool(kind, geometry, operands.input(0), cast_slice_mut(operands.output)),
    }
}

pub(super) fn matrix_kernel(&Product { rows, depth, columns, transpose_b, .. }: &Product) -> kernels::MatMul {
    kernels::MatMul { rows, depth, columns, transpose_b }
}

pub(super) fn multiply(product: &Product, operands: Operands, scratch: &mut [f32]) {
    let [a, b] = [0, 1].map(|index| operands.input::<f32>(index));
    let (a_len, b_len) = (product.rows * product.depth, product.depth * product.columns);
    let results = cast_slice_mut(operands.output).chunks_mut(product.rows * product.columns);
    for ([left, right], result) in product.batch.offsets().zip(results) {
        matrix_kernel(product).run(
            &a[left * a_len..][..a_len],
            &b[right * b_len..][..b_len],
            result,
            scratch,
        );
    }
}

/// Two operands for one block of results. A shorter one repeats, and `None` is the block itself.
type Pair<'a, T> = [Option<&'a [T]>; 2];

pub(super) fn binary(
    op: Arithmetic,
    plan: &Broadcast,
    quantizations: Option<[Quantization; 3]>,
    operands: Operands,
) {
    match (kernel_of(op), quantizations) {
        (Some(kernel), Some([left, right, result])) => for_each_block(plan, operands, &|pair, output| {
            let compute = |a: &[u8], b: &[u8], output: &mut [u8]| {
                kernels::quantized_binary(kernel, (a, left), (b, right), output, result);
            };
            if let [Some(a), Some(b)] = pair { compute(a, b, output) } else { staged(pair, output, &compute) }
        }),
        (Some(kernel), None) => for_each_block(plan, operands, &|pair, output| match pair {
            [a, Some(b)] => kernels::binary(kernel, a, b, output),
            [Some(a), None] if !matches!(op, Arithmetic::Sub | Arithmetic::Div) => {
                kernels::binary(kernel, None, a, output)
            }
            _ => staged(pair, output, &|a, b, output| kernels::binary(kernel, Some(a), b, output)),
        }),
        _ => match op {
            Arithmetic::Pow => each_pair(plan, operands, f32::powf),
            Arithmetic::PRelu => each_pair(plan, operands, |x, slope| if x < 0.0 { x * slope } else { x }),
            Arithmetic::Equal => compare(plan, operands, f32::eq),
            Arithmetic::Less => compare(plan, operands, f32::lt),
            _ => compare(plan, operands, f32::le),
        },
    }
}

fn kernel_of(op: Arithmetic) -> Option<kernels::Binary> {
    Some(match op {
        Arithmetic::Add => kernels::Binary::Add,
        Arithmetic::Sub => kernels::Binary::Sub,
        Arithmetic::Mul => kernels::Binary::Mul,
        Arithmetic::Div => kernels::Binary::Div,
        Arithmetic::Min => kernels::Binary::Min,
        Arithmetic::Max => kernels::Binary::Max,
        _ => return None,
    })
}

/// Cuts `plan` into the largest blocks in which one operand has an element for each result.
fn for_each_block<T: Pod>(plan: &Broadcast, operands: Operands, compute: &dyn Fn(Pair<T>, &mut [T])) {
    let (run, steps) = plan.run();
    let (axes, lens) = match (&plan.lengths[..], &plan.strides[..]) {
        // One value for each channel.
        ([.., pixels, _], [.., apart, [1, 1]]) => {
            (2, apart.map(|apart| if apart == 0 { run } else { pixels * run }))
        }
        _ => (1, steps.map(|step| if step == 0 { 1 } else { run })),
    };
    let inputs = [0, 1].map(|index| operands.inputs[index].map(cast_slice::<_, T>));
    for (index, output) in cast_slice_mut(operands.output).chunks_mut(lens[0].max(lens[1])).enumerate() {
        let start = plan.start_of(axes, index);
        compute([0, 1].map(|k| inputs[k].map(|input| &input[start[k]..][..lens[k]])), output);
    }
}

/// Computes on copies of the operands, piece by piece, for a kernel that cannot work in place or repeat.
fn staged<T: Pod>(pair: Pair<T>, output: &mut [T], compute: &dyn Fn(&[T], &[T], &mut [T])) {
    const PIECE: usize = 512;
    let (len, mut copies) = (output.len(), [[T::zeroed(); PIECE]; 2]);
    for (start, output) in (0..).step_by(PIECE).zip(output.chunks_mut(PIECE)) {
        let [a, b] = copies.each_mut().map(|copy| &mut copy[..output.len()]);
        for (copy, operand) in [&mut *a, &mut *b].into_iter().zip(pair) {
            match operand {
                None => copy.copy_from_slice(output),
                Some(whole) if whole.len() == len => copy.copy_from_slice(&whole[start..][..output.len()]),
                Some(short) => copy
                    .iter_mut()
                    .zip(short.iter().cycle().skip(start % short.len()))
                    .for_each(|(y, x)| *y = *x),
            }
        }
        compute(a, b, output);
    }
}

fn each_pair(plan: &Broadcast, operands: Operands, function: impl Fn(f32, f32) -> f32) {
    let compute = |a: &[f32], b: &[f32], output: &mut [f32]| {
        output.iter_mut().zip(a.iter().zip(b)).for_each(|(y, (&a, &b))| *y = function(a, b));
    };
    for_each_block(plan, operands, &|pair, output| staged(pair, output, &compute));
}

fn compare(plan: &Broadcast, operands: Operands, holds: fn(&f32, &f32) -> bool) {
    let [a, b] = [0, 1].map(|index| operands.input::<f32>(index));
    operands.output.iter_mut().zip(plan.offsets()).for_each(|(y, [i, j])| *y = holds(&a[i], &b[j]).into());
}
