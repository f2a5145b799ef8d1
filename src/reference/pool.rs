//! Pooling.

use super::number::{Number, load, store};
use super::window::{Sliding, taps_within};
use super::{Call, Evaluated};
use crate::ops::{Pool, Sweep};
use crate::tensor::Tensor;

/// Visits each element of the result with each element of the input under its window, in row-major order.
fn for_each_pair(call: &Call, op: &Pool, mut visit: impl FnMut(usize, usize)) -> Evaluated<()> {
    let shape = call.input(0)?.shape();
    let sweeps = op.sweeps(&call.operands)?;
    let sliding = Sliding { sweeps: &sweeps, image: &shape[2..], windows: &call.shape()[2..] };
    let (image_area, window_area) = sliding.areas();
    for tap in sliding.taps() {
        let rows = sliding.rows(&tap);
        for plane in 0..shape[0] * shape[1] {
            for row in &rows {
                for (to, from) in row.pairs() {
                    visit(plane * window_area + to, plane * image_area + from);
                }
            }
        }
    }
    Ok(())
}

pub(super) fn maximum(call: &Call, op: &Pool) -> Evaluated<Vec<Tensor>> {
    let input = call.input(0)?;
    let values = load::<f64>(input);
    let mut best = vec![None::<usize>; call.len()];
    for_each_pair(call, op, |to, from| {
        if best[to].is_none_or(|best| values[from] > values[best] || values[from].is_nan()) {
            best[to] = Some(from);
        }
    })?;
    let least = f64::limits(call.dtype()).0;
    let maxima: Vec<_> = best.iter().map(|best| best.map_or(least, |from| values[from])).collect();
    let mut results = vec![store(call.dtype(), call.shape(), &maxima)?];
    if call.results.len() > 1 {
        let index =
            |from| if op.column_major { column_major(from, &input.shape()[2..]) } else { from } as i64;
        results.push(Tensor::new(call.shape(), best.iter().map(|best| best.map_or(-1, index)).collect())?);
    }
    Ok(results)
}

/// A row-major offset, with its spatial axes counted the other way round.
fn column_major(offset: usize, spatial: &[usize]) -> usize {
    let mut rest = offset;
    let mut within = 0;
    for &size in spatial.iter().rev() {
        (rest, within) = (rest / size, within * size + rest % size);
    }
    rest * spatial.iter().product::<usize>() + within
}

pub(super) fn average(call: &Call, op: &Pool) -> Evaluated {
    let input = call.input(0)?;
    let values = load::<f64>(input);
    let mut sums = vec![0.0; call.len()];
    for_each_pair(call, op, |to, from| sums[to] += values[from])?;
    let mut divisors = vec![1.0];
    for (axis, sweep) in (2..).zip(op.sweeps(&call.operands)?) {
        let count = |window| counted(&sweep, window, input.shape()[axis], op.count_include_pad);
        let counts: Vec<_> = (0..call.shape()[axis]).map(count).collect();
        divisors = divisors.iter().flat_map(|outer| counts.iter().map(move |count| outer * count)).collect();
    }
    for (sum, divisor) in sums.iter_mut().zip(divisors.iter().cycle()) {
        *sum /= divisor.max(1.0);
    }
    store(call.dtype(), call.shape(), &sums)
}

/// How many taps of a window count along one axis. What `ceil_mode` adds past the padding never does.
fn counted(sweep: &Sweep, window: usize, size: usize, with_padding: bool) -> f64 {
    let end = sweep.before + size;
    let counting = if with_padding { 0..end + sweep.after } else { sweep.before..end };
    taps_within(sweep, window, counting).len() as f64
}
