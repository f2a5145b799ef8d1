//! Finishes the sums of a float kernel while they are still in cache.

use std::ops::Range;

use super::activation::activate_serial;
use super::binary::{Binary, binary_serial};
use crate::lower::epilogue::{Activation, ResidualOrder};
use crate::lower::geometry::Geometry;

/// What a float kernel does to its sums, after the bias.
#[derive(Clone, Copy)]
pub(crate) struct Epilogue<'a> {
    pub activation: &'a Activation,
    pub residual: Option<Residual<'a>>,
}

/// A tensor of the output's shape to add to it.
#[derive(Clone, Copy)]
pub(crate) struct Residual<'a> {
    pub data: &'a [f32],
    /// Elements from one pixel to the next.
    pub pitch: usize,
    pub order: ResidualOrder,
}

impl Epilogue<'_> {
    /// Splits off the limits that a kernel can apply to its registers, and returns them with the rest.
    pub(super) fn split_clamp(&self) -> (Option<(f32, f32)>, Self) {
        let adds_first = self.residual.is_some_and(|r| r.order == ResidualOrder::BeforeActivation);
        match *self.activation {
            Activation::Clamp { min, max } if !adds_first => {
                (Some((min, max)), Self { activation: &Activation::Identity, ..*self })
            }
            _ => (None, *self),
        }
    }

    /// Finishes `pixels`, the first of which starts `output`.
    pub(super) fn apply(&self, geometry: &Geometry, pixels: Range<usize>, output: &mut [f32]) {
        if self.residual.is_none() && matches!(self.activation, Activation::Identity) {
            return;
        }
        let Geometry { out_channels: channels, out_pitch: pitch, .. } = *geometry;
        if pitch == channels && self.residual.is_none_or(|residual| residual.pitch == channels) {
            self.apply_dense(pixels.start, &mut output[..pixels.len() * channels]);
        } else {
            for (pixel, output) in pixels.zip(output.chunks_mut(pitch)) {
                self.apply_dense(pixel, &mut output[..channels]);
            }
        }
    }

    fn apply_dense(&self, first_pixel: usize, output: &mut [f32]) {
        let add_residual = |now: ResidualOrder, output: &mut [f32]| {
            if let Some(Residual { data, pitch, .. }) = self.residual.filter(|r| r.order == now) {
                binary_serial(Binary::Add, None, &data[first_pixel * pitch..][..output.len()], output);
            }
        };
        add_residual(ResidualOrder::BeforeActivation, output);
        activate_serial(self.activation, None, output);
        add_residual(ResidualOrder::AfterActivation, output);
    }
}
