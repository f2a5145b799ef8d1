//! Normalisation and softmax.

use super::copy::expanded;
use super::lanes::Lanes;
use super::number::{along_axis, zip};
use super::reduce::{log_sum_exp, mean, sum};
use super::{Call, Evaluated};
use crate::ops::softmax_axes;
use crate::tensor::{DType, Tensor};

/// `x * scale + bias`, as the call's result.
fn affine(call: &Call, x: &Tensor, scale: &Tensor, bias: Option<&Tensor>) -> Evaluated {
    let operands = [x, scale, &bias.cloned().unwrap_or(Tensor::scalar(0.0))];
    zip(operands, call.dtype(), call.shape(), &|[x, scale, bias]: [f64; 3]| x * scale + bias)
}

/// An input with a value for each channel, or for each group of them, shaped to broadcast.
fn per_channel(call: &Call, port: usize) -> Evaluated {
    let values = call.input(port)?;
    let channels = call.shape().get(1).copied().unwrap_or(1);
    let repeated = expanded(&along_axis(values, 0, 2)?, &[values.len(), channels / values.len()])?;
    along_axis(&repeated, 1, call.shape().len())
}

pub(super) fn batch(call: &Call, epsilon: f32) -> Evaluated {
    let [scale, bias, mean, variance] = [1, 2, 3, 4].map(|port| per_channel(call, port));
    let scale = scale?;
    let epsilon = f64::from(epsilon);
    let shape = scale.shape();
    let factor = zip([&scale, &variance?], DType::F64, shape, &|[s, v]: [f64; 2]| s / (v + epsilon).sqrt())?;
    let shift = zip([&bias?, &mean?, &factor], DType::F64, shape, &|[b, m, f]: [f64; 3]| b - m * f)?;
    affine(call, call.input(0)?, &factor, Some(&shift))
}

/// The mean and the inverse of the deviation.
fn statistics(lane: &[f64], epsilon: f32) -> (f64, f64) {
    let centre = mean(lane, |x| x);
    (centre, (mean(lane, |x| (x - centre).powi(2)) + f64::from(epsilon)).sqrt().recip())
}

/// The type between normalising and scaling: precise enough, and half the memory of float64.
fn working_dtype(call: &Call) -> DType {
    if call.dtype() == DType::F64 { DType::F64 } else { DType::F32 }
}

fn standardized(call: &Call, lanes: &Lanes, shape: &[usize], epsilon: f32) -> Evaluated {
    lanes.map(working_dtype(call), shape, &|lane: &mut Vec<f64>| {
        let (centre, factor) = statistics(lane, epsilon);
        for x in lane.iter_mut() {
            *x = (*x - centre) * factor;
        }
    })
}

/// Without `groups`, each channel is its own.
pub(super) fn group(call: &Call, groups: Option<usize>, epsilon: f32) -> Evaluated {
    let count = call.shape()[0] * groups.or(call.shape().get(1).copied()).unwrap_or(1);
    let grouped = call.input(0)?.reshaped(vec![count, call.len() / count])?;
    let normal = standardized(call, &Lanes::new(&grouped, [1])?, grouped.shape(), epsilon)?;
    affine(
        call,
        &normal.reshaped(call.shape().to_vec())?,
        &per_channel(call, 1)?,
        Some(&per_channel(call, 2)?),
    )
}

fn trailing_lanes(call: &Call, axis: i64) -> Evaluated<Lanes> {
    Lanes::new(call.input(0)?, call.axis(axis)?..call.shape().len())
}

pub(super) fn layer(call: &Call, axis: i64, epsilon: f32) -> Evaluated<Vec<Tensor>> {
    let lanes = trailing_lanes(call, axis)?;
    let normal = standardized(call, &lanes, call.shape(), epsilon)?;
    let mut results = vec![affine(call, &normal, call.input(1)?, call.optional(2))?];
    for (which, (dtype, shape)) in call.results[1..].iter().enumerate() {
        results.push(lanes.fold(*dtype, shape, &|lane| <[f64; 2]>::from(statistics(lane, epsilon))[which])?);
    }
    Ok(results)
}

pub(super) fn root_mean_square(call: &Call, axis: i64, epsilon: f32) -> Evaluated {
    let normal = trailing_lanes(call, axis)?.map(working_dtype(call), call.shape(), &|lane| {
        divide(lane, |lane| (mean(lane, |x| x * x) + f64::from(epsilon)).sqrt());
    })?;
    affine(call, &normal, call.input(1)?, None)
}

/// A lane of zeros stays zero.
pub(super) fn lp(call: &Call, axis: i64, p: i64) -> Evaluated {
    Lanes::new(call.input(0)?, [call.axis(axis)?])?.map(call.dtype(), call.shape(), &|lane| {
        divide(lane, |lane| if p == 1 { sum(lane, f64::abs) } else { sum(lane, |x| x * x).sqrt() });
    })
}

fn divide(lane: &mut [f64], norm: impl Fn(&[f64]) -> f64) {
    let norm = norm(lane);
    if norm != 0.0 {
        for x in lane.iter_mut() {
            *x /= norm;
        }
    }
}

pub(super) fn local_response(call: &Call, size: usize, coefficients: [f32; 3]) -> Evaluated {
    let [alpha, beta, bias] = coefficients.map(f64::from);
    Lanes::new(call.input(0)?, [1])?.map(call.dtype(), call.shape(), &|lane: &mut Vec<f64>| {
        let channels = lane.len();
        for channel in 0..channels {
            let window = channel.saturating_sub((size - 1) / 2)..channels.min(channel + size / 2 + 1);
            let energy = sum(&lane[window], |x| x * x);
            lane.push(lane[channel] / (bias + alpha / size as f64 * energy).powf(beta));
        }
        lane.drain(..channels);
    })
}

/// `finish` turns the logarithm of a probability into the result.
pub(super) fn softmax(call: &Call, axis: i64, flatten: bool, finish: fn(f64) -> f64) -> Evaluated {
    let lanes = Lanes::new(call.input(0)?, softmax_axes(axis, flatten, call.shape().len())?)?;
    lanes.map(call.dtype(), call.shape(), &|lane: &mut Vec<f64>| {
        // The peak is subtracted first. Beside a huge peak, the logarithm of the sum would be rounded away.
        let peak = lane.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        for x in lane.iter_mut() {
            *x -= peak;
        }
        let total = log_sum_exp(lane);
        for x in lane.iter_mut() {
            *x = finish(*x - total);
        }
    })
}
