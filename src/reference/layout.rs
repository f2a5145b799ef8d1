//! Operators that cut, join, pad, repeat or rearrange.

use super::copy::{Walk, copy, transposed};
use super::{Call, Evaluated, apply};
use crate::ops::{BlockOrder, Op, PadMode, Span, pad_amounts, slice_bounds};
use crate::tensor::Tensor;

pub(super) fn slice(call: &Call) -> Evaluated {
    let data = call.input(0)?;
    let shape = data.shape();
    let mut walks = Walk::whole(data.shape());
    for bounds in slice_bounds(&call.operands)? {
        walks[bounds.axis] = Walk::span(shape, bounds.axis, bounds.span(shape[bounds.axis]));
    }
    copy(data, &walks, None, call.shape())
}

pub(super) fn split(call: &Call, axis: i64) -> Evaluated<Vec<Tensor>> {
    let data = call.input(0)?;
    let axis = call.axis(axis)?;
    let mut walks = Walk::whole(data.shape());
    let mut start = 0;
    let part = |(_, shape): &(_, Vec<usize>)| {
        walks[axis] = Walk::span(data.shape(), axis, Span { start, step: 1, count: shape[axis] });
        start += shape[axis];
        copy(data, &walks, None, shape)
    };
    call.results.iter().map(part).collect()
}

pub(super) fn concat(call: &Call, axis: i64) -> Evaluated {
    let blocks: usize = call.shape()[..call.axis(axis)?].iter().product();
    let mut bytes = Vec::with_capacity(call.dtype().bytes_for(call.len()));
    for block in 0..blocks {
        for part in call.inputs.iter().flatten().map(|part| part.bytes()) {
            let length = part.len() / blocks;
            bytes.extend_from_slice(&part[block * length..][..length]);
        }
    }
    call.result_from_bytes(bytes)
}

/// Crops first, so that a border repeats only what is kept.
pub(super) fn pad(call: &Call, mode: PadMode) -> Evaluated {
    let data = call.input(0)?;
    let shape = data.shape();
    let mut walks = Walk::whole(data.shape());
    for (axis, (before, after)) in pad_amounts(&call.operands)?.into_iter().enumerate() {
        if (before, after) != (0, 0) {
            let cropped = before.min(0).unsigned_abs() as usize;
            let kept = (shape[axis] as i64 + before.min(0) + after.min(0)).max(0) as usize;
            let source = |index| Some(cropped + mode.source(index as i64 - before.max(0), kept)?);
            walks[axis] = Walk::listed(shape, axis, (0..call.shape()[axis]).map(source));
        }
    }
    copy(data, &walks, call.optional(2), call.shape())
}

pub(super) fn tile(call: &Call) -> Evaluated {
    let data = call.input(0)?;
    let repeats = call.shape().iter().zip(data.shape()).map(|(total, size)| Walk::steps(0, total / size));
    let walks: Vec<_> = repeats.zip(Walk::whole(data.shape())).flat_map(<[Walk; 2]>::from).collect();
    copy(data, &walks, None, call.shape())
}

pub(super) fn depth_to_space(call: &Call, block: usize, order: BlockOrder) -> Evaluated {
    let (&[batch, channels, ..], &[.., height, width]) = (call.shape(), call.input(0)?.shape()) else {
        unreachable!("inference demands four axes")
    };
    match order {
        BlockOrder::Dcr => shuffle(call, [batch, block, block, channels, height, width], [0, 3, 4, 1, 5, 2]),
        BlockOrder::Crd => shuffle(call, [batch, channels, block, block, height, width], [0, 1, 4, 2, 5, 3]),
    }
}

pub(super) fn space_to_depth(call: &Call, block: usize, order: BlockOrder) -> Evaluated {
    let (&[batch, channels, ..], &[.., height, width]) = (call.input(0)?.shape(), call.shape()) else {
        unreachable!("inference demands four axes")
    };
    let perm = match order {
        BlockOrder::Dcr => [0, 3, 5, 1, 2, 4],
        BlockOrder::Crd => [0, 1, 3, 5, 2, 4],
    };
    shuffle(call, [batch, channels, height, block, width, block], perm)
}

fn shuffle(call: &Call, blocked: [usize; 6], perm: [usize; 6]) -> Evaluated {
    Ok(transposed(&call.input(0)?.reshaped(blocked.into())?, &perm)?.reshaped(call.shape().to_vec())?)
}

pub(super) fn channels_last(call: &Call, inner: &Op) -> Evaluated {
    let mut there = Vec::from_iter(0..call.shape().len());
    let mut back = Vec::from_iter(0..call.shape().len());
    there[1..].rotate_right(1);
    back[1..].rotate_left(1);
    let image = transposed(call.input(0)?, &there)?;
    let mut inputs = call.inputs.to_vec();
    inputs[0] = Some(&image);
    transposed(&apply(inner, &inputs)?, &back)
}

pub(super) fn triangle(call: &Call, upper: bool) -> Evaluated {
    let diagonal = call.operands.optional_ints(1)?.and_then(|k| k.first().copied()).unwrap_or(0);
    let &[.., rows, columns] = call.shape() else { unreachable!("inference demands two axes") };
    let mut bytes = call.input(0)?.bytes().to_vec();
    let width = call.dtype().bytes_for(1);
    for (index, row) in bytes.chunks_exact_mut(columns * width).enumerate() {
        let edge = diagonal.saturating_add((index % rows) as i64 + i64::from(!upper));
        let (left, right) = row.split_at_mut(edge.clamp(0, columns as i64) as usize * width);
        if upper { left } else { right }.fill(0);
    }
    call.result_from_bytes(bytes)
}

pub(super) fn reshape(call: &Call) -> Evaluated {
    Ok(call.input(0)?.reshaped(call.shape().to_vec())?)
}
