//! Convolution and its transpose.

use super::number::{load, store};
use super::window::{Row, Sliding};
use super::{Call, Evaluated};
use crate::ops::{Conv, ConvTranspose};

pub(super) fn forward(call: &Call, op: &Conv) -> Evaluated {
    let input = call.input(0)?;
    let sweeps = op.sweeps(&call.operands)?;
    let sliding = Sliding { sweeps: &sweeps, image: &input.shape()[2..], windows: &call.shape()[2..] };
    let image = load::<f64>(input);
    let mut sums = biases(call);
    for_each_product(call, &sliding, op.groups, &mut |weight, [window, element], rows| {
        let sums = &mut sums[window..];
        let image = &image[element..];
        for row in rows {
            for (to, from) in row.pairs() {
                sums[to] += weight * image[from];
            }
        }
    })?;
    store(call.dtype(), call.shape(), &sums)
}

/// The same pairs as a convolution of the result, with the data flowing the other way.
pub(super) fn transposed(call: &Call, op: &ConvTranspose) -> Evaluated {
    let input = call.input(0)?;
    let sweeps = op.sweeps(&call.operands)?;
    let sliding = Sliding { sweeps: &sweeps, image: &call.shape()[2..], windows: &input.shape()[2..] };
    let windows = load::<f64>(input);
    let mut sums = biases(call);
    for_each_product(call, &sliding, op.conv.groups, &mut |weight, [window, element], rows| {
        let sums = &mut sums[element..];
        let windows = &windows[window..];
        for row in rows {
            for (from, to) in row.pairs() {
                sums[to] += weight * windows[from];
            }
        }
    })?;
    store(call.dtype(), call.shape(), &sums)
}

/// The result before any product is added.
fn biases(call: &Call) -> Vec<f64> {
    let bias = call.optional(2).map_or(vec![0.0], load);
    let area = call.shape()[2..].iter().product();
    bias.iter().cycle().flat_map(|&bias| std::iter::repeat_n(bias, area)).take(call.len()).collect()
}

/// Takes a weight, where its channel of windows and its channel of the image start, and the rows it joins.
type Visitor<'a> = dyn FnMut(f64, [usize; 2], &[Row]) + 'a;

/// Visits each weight once for each item of the batch.
fn for_each_product(call: &Call, sliding: &Sliding, groups: usize, visit: &mut Visitor) -> Evaluated<()> {
    let weight = call.input(1)?;
    let weights = load::<f64>(weight);
    let filters = weight.shape()[0];
    let depth = weight.shape()[1];
    if weights.is_empty() {
        return Ok(());
    }
    let kernel = &weight.shape()[2..];
    let (image_area, window_area) = sliding.areas();
    let taps: usize = kernel.iter().product();
    for tap in sliding.taps() {
        let rows = sliding.rows(&tap);
        let tap = kernel.iter().zip(tap).fold(0, |outer, (size, at)| outer * size + at);
        for plane in 0..call.shape()[0] * filters {
            let group = plane / (filters / groups);
            for channel in 0..depth {
                let weight = weights[(plane % filters * depth + channel) * taps + tap];
                visit(weight, [plane * window_area, (group * depth + channel) * image_area], &rows);
            }
        }
    }
    Ok(())
}
