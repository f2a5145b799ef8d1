//! Transposed convolution: each input row is multiplied by a row of taps, and spread over an output row.

use std::iter;

use super::binary::{Binary, binary_serial};
use super::epilogue::Epilogue;
use super::gemm::{BLOCK_ROWS, FloatProduct, Rows, TILE_ROWS, multiply};
use super::panels::Packed;
use super::parallel::{Job, blocks};
use super::patches::Row;
use crate::lower::geometry::{Geometry, WindowAxis};

/// The packed weights of a transposed convolution.
pub(crate) struct ConvTranspose {
    /// For each row of taps and each group, a matrix of input channels by taps and output channels.
    weights: Packed<f32>,
    bias: Vec<f32>,
}

impl ConvTranspose {
    /// Packs `weights`, given as in ONNX: `[in_channels, group_outputs, taps]`.
    pub fn new(geometry: &Geometry, weights: &[f32], bias: Option<&[f32]>) -> Self {
        let (inputs, outputs) = (geometry.group_inputs(), geometry.group_outputs());
        let (groups, taps, width) = (geometry.groups, geometry.taps(), geometry.axes[2].kernel);
        let weights = Packed::new(taps / width * groups, inputs, width * outputs, |matrix, column| {
            let (tap, group) = (matrix / groups * width + column / outputs, matrix % groups);
            let channels = group * inputs..(group + 1) * inputs;
            iter::once(0.0)
                .chain(channels.map(move |c| weights[(c * outputs + column % outputs) * taps + tap]))
        });
        Self { weights, bias: bias.map_or_else(|| vec![0.0; geometry.out_channels], <[f32]>::to_vec) }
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
        let row_pitch = width.output * geometry.out_pitch;
        job(geometry).run(output, row_pitch, scratch, &|rows, output, scratch| {
            for (index, output) in rows.zip(output.chunks_mut(row_pitch)) {
                for pixel in output.chunks_mut(geometry.out_pitch) {
                    pixel[..self.bias.len()].copy_from_slice(&self.bias);
                }
                let row = Row::new(geometry, index);
                for (z_tap, z) in contributors(depth, row.z) {
                    for (y_tap, y) in contributors(height, row.y) {
                        let pixel = ((row.image * depth.input + z) * height.input + y) * width.input;
                        let input = &input[pixel * geometry.in_pitch..];
                        self.add_row(geometry, z_tap * height.kernel + y_tap, input, output, scratch);
                    }
                }
                epilogue.apply(geometry, index * width.output..(index + 1) * width.output, output);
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
        let Geometry { axes: [.., width], groups, in_pitch, out_pitch, .. } = *geometry;
        let (spread, outputs) = (WindowAxis { input: width.output, ..width }, geometry.group_outputs());
        for block in blocks(0..width.input, BLOCK_ROWS, TILE_ROWS) {
            for group in 0..groups {
                let panels = self.weights.matrix(tap_row * groups + group);
                let input = &input[block.start * in_pitch + group * panels.depth..];
                let rows = Rows::new(input, block.len(), in_pitch, panels.depth);
                multiply(rows, panels, FloatProduct(None), sums, panels.columns);
                for (x, sums) in block.clone().zip(sums.chunks(panels.columns)) {
                    for tap in spread.taps(x) {
                        let output = &mut output[spread.source(x, tap) * out_pitch + group * outputs..];
                        binary_serial(
                            Binary::Add,
                            None,
                            &sums[tap * outputs..][..outputs],
                            &mut output[..outputs],
                        );
                    }
                }
            }
        }
    }
}

fn job(geometry: &Geometry) -> Job {
    let width = &geometry.axes[2];
    Job {
        items: geometry.out_rows(),
        grain: 1,
        work: geometry.in_pixels() * geometry.in_channels * geometry.taps() * geometry.group_outputs(),
        scratch: width.input.min(BLOCK_ROWS) * width.kernel * geometry.group_outputs(),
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
