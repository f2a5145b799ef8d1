//! Reductions, running sums and rankings along axes.

use std::cmp::Ordering;

use super::lanes::Lanes;
use super::number::{Number, widened};
use super::{Call, Evaluated};
use crate::ops::{ArgReduce, Reduction};
use crate::tensor::{DType, Tensor};

pub(super) fn global(call: &Call, kind: Reduction) -> Evaluated {
    along(call, kind, &Vec::from_iter(2..call.shape().len()))
}

pub(super) fn along(call: &Call, kind: Reduction, axes: &[usize]) -> Evaluated {
    let lanes = Lanes::new(call.input(0)?, axes.iter().copied())?;
    let real: fn(&[f64]) -> f64 = match kind {
        Reduction::L2 => |lane| sum(lane, |x| x * x).sqrt(),
        Reduction::LogSum => |lane| sum(lane, |x| x).ln(),
        Reduction::LogSumExp => log_sum_exp,
        _ => return widened!(call.dtype(), exact(call, &lanes, kind)),
    };
    lanes.fold(call.dtype(), call.shape(), &real)
}

/// The reductions under which integers stay integers.
fn exact<T: Number>(call: &Call, lanes: &Lanes, kind: Reduction) -> Evaluated {
    let (least, greatest) = T::limits(call.dtype());
    lanes.fold(call.dtype(), call.shape(), &|lane: &[T]| match kind {
        Reduction::Max => lane.iter().copied().fold(least, T::larger),
        Reduction::Min => lane.iter().copied().fold(greatest, T::smaller),
        Reduction::Prod => lane.iter().copied().fold(T::of(1), T::times),
        Reduction::Mean => mean(lane, |x| x),
        Reduction::L1 => sum(lane, T::magnitude),
        Reduction::SumSquare => sum(lane, |x| x.times(x)),
        _ => sum(lane, |x| x),
    })
}

pub(super) fn sum<T: Number>(lane: &[T], term: impl Fn(T) -> T) -> T {
    lane.iter().fold(T::zero(), |total, &x| total.plus(term(x)))
}

pub(super) fn mean<T: Number>(lane: &[T], term: impl Fn(T) -> T) -> T {
    sum(lane, term).over(T::of(lane.len()))
}

pub(super) fn log_sum_exp(lane: &[f64]) -> f64 {
    let peak = lane.iter().copied().fold(f64::NEG_INFINITY, f64::larger);
    if peak.is_finite() { peak + sum(lane, |x| (x - peak).exp()).ln() } else { peak }
}

/// Orders the best first. NaN counts as the largest number.
pub(super) fn ranking<T: Number>(a: T, b: T, largest: bool) -> Ordering {
    let ascending = a.partial_cmp(&b).unwrap_or_else(|| a.is_unordered().cmp(&b.is_unordered()));
    if largest { ascending.reverse() } else { ascending }
}

pub(super) fn arg<T: Number>(call: &Call, op: &ArgReduce, largest: bool) -> Evaluated {
    Lanes::new(call.input(0)?, [call.axis(op.axis)?])?.fold(DType::I64, call.shape(), &|lane: &[T]| {
        let tie = |a: usize, b: usize| if op.select_last { b.cmp(&a) } else { a.cmp(&b) };
        let best = (0..lane.len()).min_by(|&a, &b| ranking(lane[a], lane[b], largest).then(tie(a, b)));
        T::of(best.unwrap_or(0))
    })
}

/// Always sorted, which ONNX allows also where it is not asked for.
pub(super) fn top_k<T: Number>(call: &Call, axis: i64, largest: bool) -> Evaluated<Vec<Tensor>> {
    let axis = call.axis(axis)?;
    let lanes = Lanes::new(call.input(0)?, [axis])?;
    let k = call.shape()[axis];
    let result = |dtype, pick: fn(&[T], usize) -> T| {
        lanes.map(dtype, call.shape(), &|lane: &mut Vec<T>| {
            let mut order = Vec::from_iter(0..lane.len());
            order.sort_by(|&a, &b| ranking(lane[a], lane[b], largest));
            *lane = order[..k].iter().map(|&place| pick(lane, place)).collect();
        })
    };
    Ok(vec![result(call.dtype(), |lane, place| lane[place])?, result(DType::I64, |_, place| T::of(place))?])
}

/// The running result of `combine`, which starts from `neutral`.
pub(super) fn cumulative<T: Number>(
    call: &Call,
    combine: fn(T, T) -> T,
    neutral: u8,
    exclusive: bool,
    reverse: bool,
) -> Evaluated {
    let axis = call.axis(call.operands.ints(1)?[0])?;
    Lanes::new(call.input(0)?, [axis])?.map(call.dtype(), call.shape(), &|lane: &mut Vec<T>| {
        let mut total = T::from(neutral);
        for step in 0..lane.len() {
            let place = if reverse { lane.len() - 1 - step } else { step };
            let before = total;
            total = combine(total, lane[place]);
            lane[place] = if exclusive { before } else { total };
        }
    })
}
