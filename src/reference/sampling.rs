//! Operators that read an image between its pixels.
//!
//! Each finds, along every axis, the few pixels that a position mixes. [`mix`] multiplies these out once, and the
//! result then serves all channels.

use super::number::{Number, load, store};
use super::{Call, EvalError, Evaluated, position};
use crate::ops::{
    DeformConv, GridSample, Interpolation, MaxRoiPool, Outside, PadMode, RoiAlign, cubic_weight,
};
use crate::tensor::strides;

/// Pixels with their weights.
type Taps = Vec<(usize, f64)>;

/// Most samples for one result of RoiAlign along an axis. A box that needs more lies far outside any image.
const MOST_SAMPLES: usize = 4096;

/// The taps within a plane of `sizes`, from those along each axis.
fn mix(sizes: &[usize], along: impl Fn(usize) -> Taps) -> Taps {
    let mut taps = vec![(0, 1.0)];
    for (axis, &size) in sizes.iter().enumerate() {
        let own = along(axis);
        let mut longer = Vec::new();
        for (offset, weight) in taps {
            longer.extend(own.iter().map(|(index, factor)| (offset * size + index, weight * factor)));
        }
        taps = longer;
    }
    taps
}

fn sample(plane: &[f64], taps: &Taps) -> f64 {
    taps.iter().map(|&(offset, weight)| plane[offset] * weight).sum()
}

/// The taps around `place` on an axis of `size`.
fn grid_taps(op: &GridSample, place: f64, size: usize) -> Taps {
    let before = place.floor();
    let fraction = place - before;
    let around: Vec<(f64, f64)> = match op.mode {
        Interpolation::Nearest => vec![(place.round_ties_even(), 1.0)],
        Interpolation::Linear => vec![(before, 1.0 - fraction), (before + 1.0, fraction)],
        Interpolation::Cubic => {
            let tap = |step: f64| (before + step, cubic_weight(-0.75, (step - fraction).abs() as f32).into());
            [-1.0, 0.0, 1.0, 2.0].map(tap).into()
        }
    };
    let pixel = |index: i64| match op.outside {
        Outside::Zeros => PadMode::Constant.source(index, size),
        Outside::Border => PadMode::Edge.source(index, size),
        Outside::Reflection if op.align_corners => PadMode::Reflect.source(index, size),
        // The mirror lies at the outer edge of a pixel, so that pixel shows twice.
        Outside::Reflection => {
            PadMode::Wrap.source(index, 2 * size).map(|index| index.min(2 * size - 1 - index))
        }
    };
    around.into_iter().filter_map(|(index, weight)| Some((pixel(index as i64)?, weight))).collect()
}

pub(super) fn grid_sample(call: &Call, op: &GridSample) -> Evaluated {
    let image = call.input(0)?;
    let values = load::<f64>(image);
    let grid = load::<f64>(call.input(1)?);
    let channels = image.shape()[1];
    let sizes = &image.shape()[2..];
    let area: usize = sizes.iter().product();
    let points: usize = call.shape()[2..].iter().product();

    let mut results = vec![0.0; call.len()];
    for (index, point) in grid.chunks_exact(sizes.len()).enumerate() {
        let taps = mix(sizes, |axis| {
            // A point lists its last axis first.
            let from_start = point[sizes.len() - 1 - axis] + 1.0;
            let size = sizes[axis] as f64;
            let place = if op.align_corners {
                from_start / 2.0 * (size - 1.0)
            } else {
                (from_start * size - 1.0) / 2.0
            };
            // Ties between two pixels are found in float32, as other runtimes do.
            let place = if op.mode == Interpolation::Nearest { f64::from(place as f32) } else { place };
            grid_taps(op, place, sizes[axis])
        });
        let first_plane = index / points * channels;
        for plane in first_plane..first_plane + channels {
            results[plane * points + index % points] = sample(&values[plane * area..], &taps);
        }
    }
    store(call.dtype(), call.shape(), &results)
}

pub(super) fn deform_conv(call: &Call, op: &DeformConv) -> Evaluated {
    let image = call.input(0)?;
    let filters = call.input(1)?;
    let values = load::<f64>(image);
    let weights = load::<f64>(filters);
    let offsets = load::<f64>(call.input(2)?);
    let mask = call.optional(4).map(load::<f64>);
    let sweeps = op.conv.sweeps(&call.operands)?;
    let channels = image.shape()[1];
    let sizes = &image.shape()[2..];
    let outputs = call.shape()[1];
    let windows = &call.shape()[2..];
    let depth = filters.shape()[1];
    let kernel = &filters.shape()[2..];
    let [area, window_count, tap_count] =
        [sizes, windows, kernel].map(|sizes| sizes.iter().product::<usize>());
    let window_strides = strides(windows);
    let tap_strides = strides(kernel);
    let linear = GridSample { mode: Interpolation::Linear, outside: Outside::Zeros, align_corners: false };

    let bias = call.optional(3).map_or_else(|| vec![0.0; outputs], load::<f64>);
    let mut sums: Vec<_> = (0..call.len()).map(|index| bias[index / window_count % outputs]).collect();
    let group_outputs = outputs / op.conv.groups;
    let group_channels = channels / op.offset_groups;
    // One plane of the mask, and as many of the offsets as there are axes, belong to an item, a group and a tap.
    for plane in 0..call.shape()[0] * op.offset_groups * tap_count {
        let tap = plane % tap_count;
        let group = plane / tap_count % op.offset_groups;
        let item = plane / tap_count / op.offset_groups;
        for window in 0..window_count {
            let taps = mix(sizes, |axis| {
                let sweep = &sweeps[axis];
                let start = window / window_strides[axis] % windows[axis] * sweep.stride;
                let reach = tap / tap_strides[axis] % kernel[axis] * sweep.dilation;
                let offset = offsets[(plane * sizes.len() + axis) * window_count + window];
                grid_taps(&linear, (start + reach) as f64 - sweep.before as f64 + offset, sizes[axis])
            });
            let share = mask.as_ref().map_or(1.0, |mask| mask[plane * window_count + window]);
            for channel in group * group_channels..(group + 1) * group_channels {
                let value = share * sample(&values[(item * channels + channel) * area..], &taps);
                let first_output = channel / depth * group_outputs;
                for output in first_output..first_output + group_outputs {
                    let weight = weights[(output * depth + channel % depth) * tap_count + tap];
                    sums[(item * outputs + output) * window_count + window] += weight * value;
                }
            }
        }
    }
    store(call.dtype(), call.shape(), &sums)
}

/// For each result along one axis of a box, the taps of each of its samples.
fn box_samples(
    op: &RoiAlign,
    [start, end]: [f64; 2],
    results: usize,
    size: usize,
) -> Evaluated<Vec<Vec<Taps>>> {
    let length = (end - start) * f64::from(op.scale);
    let start = start * f64::from(op.scale) - if op.is_centred { 0.0 } else { 0.5 };
    let bin = if op.is_centred { length.max(1.0) } else { length } / results as f64;
    let count = if op.samples > 0 { op.samples } else { (bin as f32).ceil() as usize };
    if count > MOST_SAMPLES {
        return Err(EvalError::Invalid(format!("a result takes over {MOST_SAMPLES} samples along one axis")));
    }
    let taps = |place: f64| {
        if size == 0 || !(-1.0..=size as f64).contains(&place) {
            return Vec::new();
        }
        let place = place.clamp(0.0, (size - 1) as f64);
        vec![(place as usize, 1.0 - place.fract()), ((place as usize + 1).min(size - 1), place.fract())]
    };
    let samples = |result: usize| {
        let place = |sample: usize| start + bin * (result as f64 + (sample as f64 + 0.5) / count as f64);
        (0..count).map(place).map(taps).collect()
    };
    Ok((0..results).map(samples).collect())
}

pub(super) fn roi_align(call: &Call, op: &RoiAlign) -> Evaluated {
    let image = call.input(0)?;
    let values = load::<f64>(image);
    let boxes = load::<f64>(call.input(1)?);
    let channels = image.shape()[1];
    let sizes = &image.shape()[2..];
    let bins = op.size[0] * op.size[1];

    let mut results = vec![0.0; call.len()];
    for (index, (&[left, top, right, bottom], item)) in
        boxes.as_chunks().0.iter().zip(call.operands.ints(2)?).enumerate()
    {
        let first_plane = position(item, image.shape()[0])? * channels;
        let rows = box_samples(op, [top, bottom], op.size[0], sizes[0])?;
        let columns = box_samples(op, [left, right], op.size[1], sizes[1])?;
        for bin in 0..bins {
            let mut samples = Vec::new();
            for row in &rows[bin / op.size[1]] {
                for column in &columns[bin % op.size[1]] {
                    samples.push(mix(sizes, |axis| [row, column][axis].clone()));
                }
            }
            for channel in 0..channels {
                let plane = &values[(first_plane + channel) * sizes[0] * sizes[1]..];
                results[(index * channels + channel) * bins + bin] = pooled(op, plane, &samples);
            }
        }
    }
    store(call.dtype(), call.shape(), &results)
}

fn pooled(op: &RoiAlign, plane: &[f64], samples: &[Taps]) -> f64 {
    if !op.takes_largest {
        return samples.iter().map(|taps| sample(plane, taps)).sum::<f64>() / samples.len().max(1) as f64;
    }
    // ONNX takes the largest of the weighted pixels, and not of their sums.
    let largest =
        |taps: &Taps| taps.iter().map(|&(offset, weight)| plane[offset] * weight).reduce(f64::larger);
    samples.iter().map(|taps| largest(taps).unwrap_or(0.0)).reduce(f64::larger).unwrap_or(0.0)
}

/// The corners of a box are rounded to pixels, which both belong to it. A bin without pixels gives zero.
pub(super) fn max_roi_pool(call: &Call, op: &MaxRoiPool) -> Evaluated {
    let image = call.input(0)?;
    let values = load::<f64>(image);
    let channels = image.shape()[1];
    let height = image.shape()[2];
    let width = image.shape()[3];
    let bins = |corners: [f64; 2], count: usize, size: usize| {
        let [first, last] = corners.map(|corner| (corner as f32 * op.scale).round());
        let bin = (last - first + 1.0).max(1.0) / count as f32;
        let pixel = |place: f32| ((first + place) as usize).min(size);
        (0..count)
            .map(|k| pixel((k as f32 * bin).floor())..pixel(((k + 1) as f32 * bin).ceil()))
            .collect::<Vec<_>>()
    };

    let mut results = Vec::with_capacity(call.len());
    for &[item, left, top, right, bottom] in load::<f64>(call.input(1)?).as_chunks().0 {
        let first_plane = position(item as i64, image.shape()[0])? * channels;
        let row_bins = bins([top, bottom], op.size[0], height);
        let column_bins = bins([left, right], op.size[1], width);
        for plane in first_plane..first_plane + channels {
            for rows in &row_bins {
                for columns in &column_bins {
                    let row_starts = rows.clone().map(|row| (plane * height + row) * width);
                    let offsets =
                        row_starts.flat_map(|start| columns.clone().map(move |column| start + column));
                    results.push(offsets.map(|offset| values[offset]).reduce(f64::larger).unwrap_or(0.0));
                }
            }
        }
    }
    store(call.dtype(), call.shape(), &results)
}
