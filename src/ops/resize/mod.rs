//! Resize and its ancestor Upsample: their attributes and the output's shape.

mod sampling;

pub(crate) use sampling::{Tap, cubic_weight};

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
    ///
    /// A scale of 1.05 leaves an axis of 5 at that size. As in onnxruntime, it then moves the samples only if some
    /// other axis changes its size: a Resize that keeps the whole shape copies.
    fn targets(&self, inputs: &Operands) -> Inferred<Vec<(Dim, Option<f32>)>> {
        let mut targets = self.stated_targets(inputs)?;
        let keeps_size =
            |(from, (to, scale)): (&Dim, &(Dim, Option<f32>))| *scale == Some(1.0) || from.is_same(to);
        if inputs.shape(0)?.iter().zip(&targets).all(keeps_size) {
            for (_, scale) in &mut targets {
                *scale = Some(1.0);
            }
        }
        Ok(targets)
    }

    fn stated_targets(&self, inputs: &Operands) -> Inferred<Vec<(Dim, Option<f32>)>> {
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
            for (axis, size) in axes.into_iter().zip(sizes) {
                targets[axis] = (size, None);
            }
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
}
