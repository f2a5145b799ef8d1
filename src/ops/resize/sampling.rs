//! What each output position of a Resize samples.

use super::{Coordinates, Interpolation, Resize, Rounding};
use crate::ops::{Halt, Inferred, Operands, ensure};

/// A Resize along one axis of known size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ResizeAxis {
    pub input: usize,
    pub output: usize,
    pub scale: f32,
    pub roi: (f32, f32),
}

/// An input position and its weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tap {
    pub index: usize,
    pub weight: f32,
}

impl Resize {
    /// The factor, if along `axis` it does nothing but repeat each position, and would do so on any part of it.
    pub(crate) fn repeats(&self, axis: &ResizeAxis) -> Option<usize> {
        let factor = axis.scale as usize;
        let repeats = |index| matches!(self.taps(axis, index)[..], [tap] if tap.index == index / factor);
        let is_repeating =
            || self.mode == Interpolation::Nearest && self.is_periodic(axis) && (0..axis.output).all(repeats);
        (axis.scale == 1.0 || is_repeating()).then_some(factor)
    }

    /// Whether, away from the borders, a part of the input resizes to the same as it does within the whole.
    pub(crate) fn is_periodic(&self, axis: &ResizeAxis) -> bool {
        axis.scale.fract() == 0.0
            && !matches!(self.coordinates, Coordinates::AlignCorners | Coordinates::TfCropAndResize)
    }

    /// The geometry along `axis`.
    pub(crate) fn axis(&self, inputs: &Operands, axis: usize) -> Inferred<ResizeAxis> {
        let shape = inputs.shape(0)?;
        let (size, scale) = self.targets(inputs)?.swap_remove(axis);
        let (input, output) = shape[axis].fixed().zip(size.fixed()).ok_or(Halt::Undetermined)?;
        let mut roi = (0.0, 1.0);
        if self.coordinates == Coordinates::TfCropAndResize {
            let axes = self.listed_axes(shape.len())?;
            let bounds = inputs.floats(1)?;
            ensure!(
                bounds.len() == 2 * axes.len(),
                "its roi has {} entries for {} axes",
                bounds.len(),
                axes.len()
            );
            if let Some(k) = axes.iter().position(|&listed| listed == axis) {
                roi = (bounds[k] as f32, bounds[axes.len() + k] as f32);
            }
        }
        Ok(ResizeAxis { input, output, scale: scale.unwrap_or(output as f32 / input as f32), roi })
    }

    /// What output position `index` samples along `axis`; nothing where it is extrapolated.
    pub(crate) fn taps(&self, axis: &ResizeAxis, index: usize) -> Vec<Tap> {
        let position = self.position(axis, index as f32);
        let last = axis.input as i64 - 1;
        if self.coordinates == Coordinates::TfCropAndResize && !(0.0..=last as f32).contains(&position) {
            return Vec::new();
        }
        let tap = |at: i64, weight| Tap { index: at.clamp(0, last) as usize, weight };
        let radius = match self.mode {
            Interpolation::Nearest if self.shrinking_rounds_up && axis.scale < 1.0 => {
                return vec![tap(position.ceil() as i64, 1.0)];
            }
            Interpolation::Nearest => return vec![tap(self.rounding.apply(position) as i64, 1.0)],
            Interpolation::Linear => 1.0,
            Interpolation::Cubic => 2.0,
        };
        let narrowing = if self.antialias { axis.scale.min(1.0) } else { 1.0 };
        let reach = radius / narrowing;
        let first_reached = (position - reach).ceil() as i64;
        let last_reached = (position + reach).floor() as i64;
        let mut taps = Vec::new();
        for at in first_reached..=last_reached {
            if self.exclude_outside && !(0..=last).contains(&at) {
                continue;
            }
            let distance = (at as f32 - position).abs();
            let tap = tap(at, self.filter(distance * narrowing));
            if tap.weight != 0.0 {
                taps.push(tap);
            }
        }
        if self.exclude_outside || self.antialias {
            let total: f32 = taps.iter().map(|tap| tap.weight).sum();
            for tap in taps.iter_mut() {
                tap.weight /= total;
            }
        }
        taps
    }

    /// In float32 and in onnxruntime's order of operations, so that ties round the same way.
    fn position(&self, axis: &ResizeAxis, x: f32) -> f32 {
        let input = axis.input as f32;
        let output = axis.output as f32;
        let scale = axis.scale;
        let (start, end) = axis.roi;
        match self.coordinates {
            Coordinates::TfCropAndResize if axis.output == 1 => 0.5 * (start + end) * (input - 1.0),
            Coordinates::TfCropAndResize => {
                start * (input - 1.0) + x * (end - start) * (input - 1.0) / (output - 1.0)
            }
            _ if scale == 1.0 => x,
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if axis.output == 1 => 0.0,
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => (x + 0.5) / scale - 0.5,
            Coordinates::HalfPixelSymmetric => {
                let offset = input / 2.0 * (1.0 - output / (scale * input));
                // onnxruntime takes this one sum in float64.
                (f64::from(offset) + (f64::from(x) + 0.5) / f64::from(scale) - 0.5) as f32
            }
            Coordinates::AlignCorners => x * (input - 1.0) / (output - 1.0),
            Coordinates::Asymmetric => x / scale,
            Coordinates::TfHalfPixelForNn => (x + 0.5) / scale,
        }
    }

    fn filter(&self, distance: f32) -> f32 {
        match self.mode {
            Interpolation::Cubic => cubic_weight(self.cubic_a, distance),
            _ => (1.0 - distance).max(0.0),
        }
    }
}

/// The weight of a pixel at distance `d`, in Keys's cubic convolution with the coefficient `a`.
pub(crate) fn cubic_weight(a: f32, d: f32) -> f32 {
    if d < 1.0 {
        ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0
    } else if d < 2.0 {
        a * (d - 1.0) * (d - 2.0) * (d - 2.0)
    } else {
        0.0
    }
}

/// How near to halfway between two inputs a position counts as a tie. Without this, as in onnxruntime, the
/// rounding error of the division by the scale would choose the neighbour.
const NEAR_TIE: f32 = 1e-6;

impl Rounding {
    fn apply(self, position: f32) -> f32 {
        let is_tie = (position - position.floor() - 0.5).abs() <= NEAR_TIE;
        match self {
            Self::RoundPreferFloor | Self::RoundPreferCeil if !is_tie => position.round(),
            Self::Floor | Self::RoundPreferFloor => position.floor(),
            Self::Ceil | Self::RoundPreferCeil => position.ceil(),
        }
    }
}
