//! Resize and its ancestor Upsample: the output's shape, and what each output position samples.

use super::operands::axis_indices;
use super::{Halt, Inferred, Operands, UnknownName, ensure};
use crate::tensor::{Dim, fixed_dims};

/// Resampling of the first input. The others are `roi`, `scales` and `sizes`.
///
/// ```
/// use aidge_rs::ops::{Coordinates, Interpolation, Resize};
/// let mut bilinear = Resize::default();
/// bilinear.mode = Interpolation::Linear;
/// assert_eq!(bilinear.coordinates, Coordinates::HalfPixel);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resize {
    /// How neighbours are weighted.
    pub mode: Interpolation,
    /// How an output position maps to an input position.
    pub coordinates: Coordinates,
    /// Which neighbour is the nearest.
    pub rounding: Rounding,
    /// The coefficient of cubic interpolation.
    pub cubic_a: f32,
    /// Whether neighbours outside the input get no weight, rather than the edge's value.
    pub exclude_outside: bool,
    /// The result outside the input, for [`Coordinates::TfCropAndResize`].
    pub extrapolation: f32,
    /// Whether shrinking widens the filter.
    pub antialias: bool,
    /// The axes that `roi`, `scales` and `sizes` speak of; all if empty.
    pub axes: Vec<i64>,
    /// How `sizes` are adjusted to keep the aspect ratio.
    pub aspect: AspectPolicy,
    /// Whether the nearest neighbour along a shrinking axis is the next one, as in opset 10 alone.
    pub(crate) shrinking_rounds_up: bool,
}

macro_rules! choices {
    ($($(#[$doc:meta])* $name:ident { $default:ident, $($other:ident),* })*) => {$(
        $(#[$doc])*
        ///
        /// ```
        #[doc = concat!("use aidge_rs::ops::", stringify!($name), ";")]
        #[doc = concat!("assert_eq!(", stringify!($name), "::default(), ", stringify!($name), "::", stringify!($default), ");")]
        /// ```
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumString)]
        #[strum(serialize_all = "snake_case", parse_err_ty = UnknownName, parse_err_fn = UnknownName::new)]
        #[non_exhaustive]
        #[allow(missing_docs, reason = "ONNX documents the values")]
        pub enum $name { #[default] $default, $($other),* }
    )*};
}

choices! {
    /// Resize's `mode`.
    Interpolation { Nearest, Linear, Cubic }
    /// Resize's `coordinate_transformation_mode`.
    Coordinates {
        HalfPixel, HalfPixelSymmetric, PytorchHalfPixel, AlignCorners, Asymmetric, TfHalfPixelForNn, TfCropAndResize
    }
    /// Resize's `nearest_mode`.
    Rounding { RoundPreferFloor, RoundPreferCeil, Floor, Ceil }
    /// Resize's `keep_aspect_ratio_policy`.
    AspectPolicy { Stretch, NotLarger, NotSmaller }
}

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

impl Default for Resize {
    fn default() -> Self {
        Self {
            mode: Interpolation::default(),
            coordinates: Coordinates::default(),
            rounding: Rounding::default(),
            cubic_a: -0.75,
            exclude_outside: false,
            extrapolation: 0.0,
            antialias: false,
            axes: Vec::new(),
            aspect: AspectPolicy::default(),
            shrinking_rounds_up: false,
        }
    }
}

impl Resize {
    /// What Upsample, and Resize in opset 10, compute.
    pub(crate) fn legacy(mode: Interpolation) -> Self {
        Self { mode, coordinates: Coordinates::Asymmetric, rounding: Rounding::Floor, ..Self::default() }
    }

    pub(super) fn first_opset(&self) -> u32 {
        match self {
            _ if self.shrinking_rounds_up => 10,
            _ if self.coordinates == Coordinates::HalfPixelSymmetric => 19,
            _ if self.antialias || !self.axes.is_empty() || self.aspect != AspectPolicy::Stretch => 18,
            _ if self.mode != Interpolation::Cubic && *self == Self::legacy(self.mode) => 7,
            _ => 11,
        }
    }

    /// Whether the output follows from `scales` rather than `sizes`.
    pub(crate) fn is_scaled(inputs: &Operands) -> bool {
        inputs.get(2).is_some_and(|scales| scales.element_count() != Some(0))
    }

    fn listed_axes(&self, rank: usize) -> Inferred<Vec<usize>> {
        if self.axes.is_empty() { Ok((0..rank).collect()) } else { axis_indices(&self.axes, rank) }
    }

    /// For each axis, the output's size and, where the model states it, the scale.
    fn targets(&self, inputs: &Operands) -> Inferred<Vec<(Dim, Option<f32>)>> {
        let shape = inputs.shape(0)?;
        let axes = self.listed_axes(shape.len())?;
        let mut targets: Vec<_> = shape.iter().map(|size| (size.clone(), Some(1.0))).collect();
        if Self::is_scaled(inputs) {
            let scales = inputs.floats(2)?;
            ensure!(scales.len() == axes.len(), "it has {} scales for {} axes", scales.len(), axes.len());
            for (axis, scale) in axes.into_iter().zip(scales) {
                ensure!(scale > 0.0 && scale.is_finite(), "a scale of {scale} is not a positive number");
                let size = match shape[axis].fixed() {
                    _ if scale.fract() == 0.0 => shape[axis].times(&Dim::Fixed(scale as usize)),
                    Some(size) => Dim::Fixed((size as f32 * scale as f32) as usize),
                    None => Dim::Unknown,
                };
                targets[axis] = (size, Some(scale as f32));
            }
            return Ok(targets);
        }
        let sizes = inputs.dims(3)?;
        ensure!(sizes.len() == axes.len(), "it has {} sizes for {} axes", sizes.len(), axes.len());
        if self.aspect == AspectPolicy::Stretch {
            axes.into_iter().zip(sizes).for_each(|(axis, size)| targets[axis] = (size, None));
            return Ok(targets);
        }
        let (shape, sizes) = fixed_dims(shape).zip(fixed_dims(&sizes)).ok_or(Halt::Undetermined)?;
        let ratios = axes.iter().zip(sizes).map(|(&axis, size)| size as f32 / shape[axis] as f32);
        let scale = ratios.reduce(if self.aspect == AspectPolicy::NotLarger { f32::min } else { f32::max });
        for axis in axes {
            targets[axis] = (Dim::Fixed((scale.unwrap_or(1.0) * shape[axis] as f32).round() as usize), scale);
        }
        Ok(targets)
    }

    pub(super) fn shape(&self, inputs: &Operands) -> Inferred<Vec<Dim>> {
        let shape = inputs.shape(0)?;
        let output: Vec<_> = match self.targets(inputs) {
            Err(Halt::Undetermined) => vec![Dim::Unknown; shape.len()],
            targets => targets?.into_iter().map(|(size, _)| size).collect(),
        };
        let from_nothing =
            shape.iter().zip(&output).any(|(from, to)| from.fixed() == Some(0) && to.fixed() > Some(0));
        ensure!(!from_nothing, "it resizes an empty axis");
        Ok(output)
    }

    /// The scale of every axis.
    pub(crate) fn scales(&self, inputs: &Operands) -> Inferred<Vec<f32>> {
        let scale =
            |(from, (to, stated)): (&Dim, (Dim, Option<f32>))| match (stated, from.fixed().zip(to.fixed())) {
                (Some(scale), _) => Ok(scale),
                (None, Some((from, to))) => Ok(to as f32 / from as f32),
                (None, None) => to.over(from).fixed().map(|factor| factor as f32).ok_or(Halt::Undetermined),
            };
        inputs.shape(0)?.iter().zip(self.targets(inputs)?).map(scale).collect()
    }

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
        let (shape, (size, scale)) = (inputs.shape(0)?, self.targets(inputs)?.swap_remove(axis));
        let (input, output) = shape[axis].fixed().zip(size.fixed()).ok_or(Halt::Undetermined)?;
        let mut roi = (0.0, 1.0);
        if self.coordinates == Coordinates::TfCropAndResize {
            let (axes, bounds) = (self.listed_axes(shape.len())?, inputs.floats(1)?);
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
        let (position, last) = (self.position(axis, index as f32), axis.input as i64 - 1);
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
        let mut taps: Vec<_> = ((position - reach).ceil() as i64..=(position + reach).floor() as i64)
            .filter(|at| !self.exclude_outside || (0..=last).contains(at))
            .map(|at| tap(at, self.filter((at as f32 - position).abs() * narrowing)))
            .filter(|tap| tap.weight != 0.0)
            .collect();
        if self.exclude_outside || self.antialias {
            let total: f32 = taps.iter().map(|tap| tap.weight).sum();
            taps.iter_mut().for_each(|tap| tap.weight /= total);
        }
        taps
    }

    /// In float32 and in onnxruntime's order of operations, so that ties round the same way.
    fn position(&self, axis: &ResizeAxis, x: f32) -> f32 {
        let (input, output, scale, (start, end)) =
            (axis.input as f32, axis.output as f32, axis.scale, axis.roi);
        match self.coordinates {
            Coordinates::TfCropAndResize if axis.output == 1 => 0.5 * (start + end) * (input - 1.0),
            Coordinates::TfCropAndResize => {
                start * (input - 1.0) + x * (end - start) * (input - 1.0) / (output - 1.0)
            }
            _ if scale == 1.0 => x,
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if axis.output == 1 => 0.0,
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => (x + 0.5) / scale - 0.5,
            Coordinates::HalfPixelSymmetric => {
                input / 2.0 * (1.0 - output / (scale * input)) + (x + 0.5) / scale - 0.5
            }
            Coordinates::AlignCorners => x * (input - 1.0) / (output - 1.0),
            Coordinates::Asymmetric => x / scale,
            Coordinates::TfHalfPixelForNn => (x + 0.5) / scale,
        }
    }

    fn filter(&self, distance: f32) -> f32 {
        let (a, d) = (self.cubic_a, distance);
        match self.mode {
            Interpolation::Cubic if d < 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            Interpolation::Cubic if d < 2.0 => a * (d - 1.0) * (d - 2.0) * (d - 2.0),
            _ => (1.0 - d).max(0.0),
        }
    }
}

impl Rounding {
    fn apply(self, position: f32) -> f32 {
        match self {
            Self::RoundPreferFloor => (position - 0.5).ceil(),
            Self::RoundPreferCeil => (position + 0.5).floor(),
            Self::Floor => position.floor(),
            Self::Ceil => position.ceil(),
        }
    }
}
