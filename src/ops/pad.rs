//! Pad.

use super::operands::axis_indices;
use super::{Halt, Inferred, Operands, UnknownName, ensure};
use crate::tensor::Dim;

/// What a Pad puts in the border.
///
/// ```
/// use aidge_rs::ops::{Op, PadMode};
/// assert_eq!(Op::Pad { mode: PadMode::Reflect }.name(), "Pad");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = UnknownName, parse_err_fn = UnknownName::new)]
#[non_exhaustive]
pub enum PadMode {
    /// One value.
    #[default]
    Constant,
    /// The mirror image, without repeating the edge.
    Reflect,
    /// The edge, repeated.
    Edge,
    /// The opposite side.
    Wrap,
}

impl PadMode {
    /// The element of an axis of `size` that `position` reads; `None` for the constant.
    pub(crate) fn source(self, position: i64, size: usize) -> Option<usize> {
        let last = size.checked_sub(1)? as i64;
        let inside = match self {
            Self::Constant if (0..=last).contains(&position) => position,
            Self::Constant => return None,
            Self::Edge => position.clamp(0, last),
            Self::Wrap => position.rem_euclid(last + 1),
            Self::Reflect => last - (position.rem_euclid((2 * last).max(1)) - last).abs(),
        };
        Some(inside as usize)
    }
}

/// What a Pad adds before and after each axis of its input; a negative amount crops.
pub(crate) fn pad_amounts(inputs: &Operands) -> Inferred<Vec<(i64, i64)>> {
    let rank = inputs.shape(0)?.len();
    let pads = inputs.ints(1)?;
    let axes = axis_indices(&inputs.optional_ints(3)?.unwrap_or_else(|| (0..rank as i64).collect()), rank)?;
    ensure!(pads.len() == 2 * axes.len(), "it has {} pads for {} axes", pads.len(), axes.len());
    ensure!(
        pads.iter().all(|pad| pad.unsigned_abs() <= crate::limits::ELEMENTS as u64),
        "pads {pads:?} are too large"
    );
    let mut amounts = vec![(0, 0); rank];
    for (k, &axis) in axes.iter().enumerate() {
        amounts[axis] = (pads[k], pads[axes.len() + k]);
    }
    Ok(amounts)
}

pub(super) fn shape(inputs: &Operands, mode: PadMode) -> Inferred<Vec<Dim>> {
    let shape = inputs.shape(0)?;
    inputs.expect_count(2, &[&1.into(), &0.into()], "fill value")?;
    let amounts = match pad_amounts(inputs) {
        Err(Halt::Undetermined) => return Ok(vec![Dim::Unknown; shape.len()]),
        amounts => amounts?,
    };
    let padded = |(size, (before, after)): (&Dim, (i64, i64))| match size.fixed() {
        Some(size) => {
            let kept = size as i64 + before.min(0) + after.min(0);
            let total = size as i64 + before + after;
            ensure!(total >= 0, "pads of {before} and {after} crop more than an axis of {size}");
            ensure!(
                kept > 0 || total == 0 || mode == PadMode::Constant,
                "it has nothing to fill the border from"
            );
            Ok(Dim::Fixed(total as usize))
        }
        None => Ok(if before + after == 0 { size.clone() } else { Dim::Unknown }),
    };
    shape.iter().zip(amounts).map(padded).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn borders_read_the_right_elements() {
        let border = |mode: PadMode| [-4, -1, 3].map(|position| mode.source(position, 3));
        assert_eq!(border(PadMode::Reflect), [Some(0), Some(1), Some(1)]);
        assert_eq!(border(PadMode::Edge), [Some(0), Some(0), Some(2)]);
        assert_eq!(border(PadMode::Wrap), [Some(2), Some(2), Some(0)]);
        assert_eq!(border(PadMode::Constant), [None; 3]);
    }
}
