//! Transposed convolution: each input row is multiplied by a row of taps, and spread over an output row.

use std::{iter, ops::Range};

use super::epilogue::{Epilogue, Limits};
use super::gemm::{BLOCK_ROWS, Rows, TILE_ROWS, multiply};
use super::panels::{Cut, Packed, taps_first};
use super::parallel::{Job, blocks};
use super::patches::Row;
use super::simd::{lanes, level_for, load_floats, store, vectorized};
use crate::lower::geometry::{Geometry, WindowAxis};

/// The packed weights of a transposed convolution.
pub(crate) struct ConvTranspose {
    weights: Weights,
    bias: Vec<f32>,
}

enum Weights {
    /// For each row of taps and each group, a matrix of input channels by taps and output channels.
    Dense(Packed<f32>),
    /// `[taps, channels]`, where each channel is a group.
    Depthwise(Vec<f32>),
}

impl ConvTranspose {
    /// Packs `weights`, given as in ONNX: `[in_channels, group_outputs, taps]`.
    pub fn new(geometry: &Geometry, weights: &[f32], bias: &[f32]) -> Self {
        let (inputs, outputs) = (geometry.group_inputs(), geometry.group_outputs());
        let (groups, taps, width) = (geometry.groups, geometry.taps(), geometry.axes[2].kernel);
        let column = |matrix: usize, column: usize| {
            let (tap, group) = (matrix / groups * width + column / outputs, matrix % groups);
            let channels = group * inputs..(group + 1) * inputs;
            iter::once(0.0)
                .chain(channels.map(move |c| weights[(c * outputs + column % outputs) * taps + tap]))
        };
        let weights = match (inputs, outputs) {
            (1, 1) => Weights::Depthwise(taps_first(weights, taps).collect()),
            _ => {
                Weights::Dense(Packed::new(taps / width * groups, Cut::new(inputs, width * outputs), column))
            }
        };
        Self { weights, bias: bias.to_vec() }
    }

    pub fn scratch_len(&self, geometry: &Geometry) -> usize {
        job(geometry).scratch_len()
    }

    pub fn run(
        &self,
        geometry: &Geometry,
        input: &[f32],
        epilogue: &Epilogue,
        output: &mut [f32],
        scratch: &mut [f32],
    ) {
        let [depth, height, width] = &geometry.axes;
        let row_len = width.output * geometry.out_channels;
        job(geometry).run(output, row_len, scratch, &|rows, output, scratch| {
            for (index, output) in rows.zip(output.chunks_mut(row_len)) {
                repeat(&self.bias, output);
                let row = Row::new(geometry, index);
                for (z_tap, z) in contributors(depth, row.z) {
                    for (y_tap, y) in contributors(height, row.y) {
                        let pixel = ((row.image * depth.input + z) * height.input + y) * width.input;
                        let input = &input[pixel * geometry.in_channels..];
                        self.add_row(geometry, z_tap * height.kernel + y_tap, input, output, scratch);
                    }
                }
                epilogue.apply(index * row_len, output);
            }
        });
    }

    /// Adds what one input row gives to an output row through one row of taps.
    fn add_row(
        &self,
        geometry: &Geometry,
        tap_row: usize,
        input: &[f32],
        output: &mut [f32],
        sums: &mut [f32],
    ) {
        let Geometry { axes: [.., width], groups, in_channels, .. } = *geometry;
        for block in blocks(0..width.input, BLOCK_ROWS, TILE_ROWS) {
            let input = &input[block.start * in_channels..block.end * in_channels];
            match &self.weights {
                Weights::Dense(weights) => {
                    for group in 0..groups {
                        let Cut { depth, columns, .. } = weights.cut;
                        let rows = Rows::new(&input[group * depth..], block.len(), in_channels, depth);
                        multiply(rows, weights.matrix(tap_row * groups + group), Limits::NONE, sums, columns);
                        spread(
                            geometry,
                            block.clone(),
                            sums,
                            &mut output[group * geometry.group_outputs()..],
                        );
                    }
                }
                Weights::Depthwise(weights) => {
                    let len = width.kernel * in_channels;
                    scale(input, in_channels, &weights[tap_row * len..][..len], sums);
                    spread(&Geometry { groups: 1, ..*geometry }, block, sums, output);
                }
            }
        }
    }
}

/// Multiplies each of the `pixels` by each of the `taps`, channel by channel.
fn scale(pixels: &[f32], channels: usize, taps: &[f32], products: &mut [f32]) {
    vectorized!(level_for(channels), |simd| {
        for (pixel, products) in pixels.chunks(channels).zip(products.chunks_mut(taps.len())) {
            for (tap, products) in taps.chunks(channels).zip(products.chunks_mut(channels)) {
                for at in (0..channels).step_by(lanes(simd)) {
                    store(
                        load_floats(simd, &pixel[at..]) * load_floats(simd, &tap[at..]),
                        &mut products[at..],
                    );
                }
            }
        }
    });
}

/// Adds the `sums` of each of the input `pixels`, a group's channels for each tap, to a row of the output.
fn spread(geometry: &Geometry, pixels: Range<usize>, sums: &[f32], output: &mut [f32]) {
    let (width, channels) = (geometry.axes[2], geometry.group_outputs());
    let reach = WindowAxis { input: width.output, ..width };
    let are_adjacent = geometry.groups == 1 && width.dilation == 1;
    let longest = if are_adjacent { width.kernel * channels } else { channels };
    vectorized!(
        level_for(longest),
        |simd| for (x, sums) in pixels.zip(sums.chunks(width.kernel * channels)) {
            let taps = reach.taps(x);
            let (runs, len) = if are_adjacent {
                (taps.len().min(1), taps.len() * channels)
            } else {
                (taps.len(), channels)
            };
            for tap in taps.start..taps.start + runs {
                let output = &mut output[reach.source(x, tap) * geometry.out_channels..][..len];
                for (output, sums) in
                    output.chunks_mut(lanes(simd)).zip(sums[tap * channels..].chunks(lanes(simd)))
                {
                    store(load_floats(simd, output) + load_floats(simd, sums), output);
                }
            }
        }
    );
}

/// Fills `output` with copies of `pattern`.
fn repeat(pattern: &[f32], output: &mut [f32]) {
    let mut filled = pattern.len();
    output[..filled].copy_from_slice(pattern);
    while filled < output.len() {
        output.copy_within(..filled.min(output.len() - filled), filled);
        filled *= 2;
    }
}

fn job(geometry: &Geometry) -> Job {
    let width = &geometry.axes[2];
    Job {
        items: geometry.out_rows(),
        grain: 1,
        work: geometry.in_pixels() * geometry.in_channels * geometry.taps() * geometry.group_outputs(),
        scratch: width.input.min(BLOCK_ROWS) * width.kernel * geometry.out_channels,
    }
}

/// The taps that reach `output`, each with the input that it brings.
fn contributors(axis: &WindowAxis, output: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..axis.kernel).filter_map(move |tap| {
        let position = (output + axis.pad_before).checked_sub(tap * axis.dilation)?;
        let input = position / axis.stride;
        (position.is_multiple_of(axis.stride) && input < axis.input).then_some((tap, input))
    })
}
