//! The sliding window of convolutions and pooling.

use std::ops::Range;

use super::{Halt, Inferred, UnknownName, ensure};
use crate::limits;
use crate::tensor::Dim;

/// The geometry of a sliding window. An empty list stands for ONNX's default on every spatial axis.
///
/// ```
/// use aidge_rs::ops::Window;
/// let halving = Window::default().with_kernel([3, 3]).with_strides([2, 2]);
/// assert!(halving.pads.is_empty());
/// let causal = Window::default().with_kernel([3]).with_dilations([4]).with_pads([8, 0]);
/// assert_eq!(causal.pads, [8, 0]);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Window {
    /// The kernel's size; a convolution can take it from its weight.
    pub kernel: Vec<usize>,
    /// The step between windows.
    pub strides: Vec<usize>,
    /// The step within a window.
    pub dilations: Vec<usize>,
    /// The padding before each axis, then the padding after each.
    pub pads: Vec<usize>,
    /// Padding that follows from the input's size, in place of `pads`.
    pub auto_pad: AutoPad,
}

/// How padding follows from the input's size.
///
/// ```
/// use aidge_rs::ops::{AutoPad, Window};
/// assert_eq!(Window::default().auto_pad, AutoPad::NotSet);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE", parse_err_ty = UnknownName, parse_err_fn = UnknownName::new)]
#[non_exhaustive]
pub enum AutoPad {
    /// The window's own `pads` hold.
    #[default]
    #[strum(to_string = "NOTSET", serialize = "")]
    NotSet,
    /// No padding.
    Valid,
    /// One output per stride; an odd row of padding goes to the end.
    SameUpper,
    /// One output per stride; an odd row of padding goes to the start.
    SameLower,
}

/// A window along one axis, with its padding resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sweep {
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: usize,
    pub after: usize,
}

impl Window {
    /// Sets the kernel's size.
    #[must_use]
    pub fn with_kernel(self, kernel: impl Into<Vec<usize>>) -> Self {
        Self { kernel: kernel.into(), ..self }
    }

    /// Sets the strides.
    #[must_use]
    pub fn with_strides(self, strides: impl Into<Vec<usize>>) -> Self {
        Self { strides: strides.into(), ..self }
    }

    /// Sets the dilations.
    #[must_use]
    pub fn with_dilations(self, dilations: impl Into<Vec<usize>>) -> Self {
        Self { dilations: dilations.into(), ..self }
    }

    /// Sets explicit padding: before each axis, then after each.
    #[must_use]
    pub fn with_pads(self, pads: impl Into<Vec<usize>>) -> Self {
        Self { pads: pads.into(), auto_pad: AutoPad::NotSet, ..self }
    }

    /// This window with the explicit padding of `sweeps`.
    pub(crate) fn padded_as(&self, sweeps: &[Sweep]) -> Self {
        let before = sweeps.iter().map(|sweep| sweep.before);
        let after = sweeps.iter().map(|sweep| sweep.after);
        self.clone().with_pads(before.chain(after).collect::<Vec<_>>())
    }

    pub(crate) fn is_dilated(&self) -> bool {
        self.dilations.iter().any(|&dilation| dilation != 1)
    }

    pub(crate) fn is_same(&self) -> bool {
        matches!(self.auto_pad, AutoPad::SameUpper | AutoPad::SameLower)
    }

    /// The window along each axis with the padding that `pads` states, whatever `auto_pad` adds.
    pub(super) fn stated_sweeps(&self, kernel: &[usize]) -> Inferred<Vec<Sweep>> {
        let rank = kernel.len();
        let lists = [
            ("kernel_shape", kernel, rank, 1),
            ("strides", &self.strides, rank, 1),
            ("dilations", &self.dilations, rank, 1),
            ("pads", &self.pads, 2 * rank, 0),
        ];
        for (name, list, length, least) in lists {
            ensure!(
                list.is_empty() || list.len() == length,
                "{name} has {} entries, not {length}",
                list.len()
            );
            let range = least..=limits::WINDOW;
            ensure!(list.iter().all(|size| range.contains(size)), "{name} {list:?} must be within {range:?}");
        }
        let pads: &[usize] = if self.auto_pad == AutoPad::NotSet { &self.pads } else { &[] };
        let pad = |k: usize| pads.get(k).copied().unwrap_or(0);
        let sweep = |axis: usize| Sweep {
            kernel: kernel[axis],
            stride: self.strides.get(axis).copied().unwrap_or(1),
            dilation: self.dilations.get(axis).copied().unwrap_or(1),
            before: pad(axis),
            after: pad(rank + axis),
        };
        Ok((0..rank).map(sweep).collect())
    }

    /// The window along each of the spatial axes `sizes`, with `auto_pad` resolved.
    pub(super) fn sweeps(&self, kernel: &[usize], sizes: &[Dim]) -> Inferred<Vec<Sweep>> {
        let mut sweeps = self.stated_sweeps(kernel)?;
        if !self.is_same() {
            return Ok(sweeps);
        }
        for (sweep, size) in sweeps.iter_mut().zip(sizes) {
            let size = match size.fixed() {
                Some(size) => size,
                // With a stride of one, every size takes the same padding.
                None if sweep.stride == 1 => 1,
                None => return Err(Halt::Undetermined),
            };
            let reach = size.div_ceil(sweep.stride).saturating_sub(1) * sweep.stride + sweep.extent();
            sweep.share_padding(reach.saturating_sub(size), self.auto_pad);
        }
        Ok(sweeps)
    }

    /// Declines where `auto_pad` may ask for negative padding, which some runtimes apply and others take for none.
    pub(super) fn forbid_cropping(&self, sweeps: &[Sweep]) -> Inferred<()> {
        let may_crop = self.is_same() && sweeps.iter().any(|sweep| sweep.stride > sweep.extent() + 1);
        ensure!(!may_crop, "runtimes disagree on its `auto_pad` with so long a stride");
        Ok(())
    }

    /// How many windows fit along each of the spatial axes `sizes`.
    pub(super) fn output(&self, kernel: &[usize], sizes: &[Dim], ceil: bool) -> Inferred<Vec<Dim>> {
        ensure!(
            kernel.len() == sizes.len(),
            "the kernel has {} axes and the input {}",
            kernel.len(),
            sizes.len()
        );
        let along = |(sweep, size): (Sweep, &Dim)| match size.fixed() {
            Some(size) if self.is_same() => Ok(size.div_ceil(sweep.stride).into()),
            Some(size) => sweep.count(size, ceil).map(Dim::Fixed),
            None if sweep.stride == 1
                && (self.is_same() || sweep.before + sweep.after + 1 == sweep.extent()) =>
            {
                Ok(size.clone())
            }
            None => Ok(Dim::Unknown),
        };
        self.stated_sweeps(kernel)?.into_iter().zip(sizes).map(along).collect()
    }
}

impl Sweep {
    /// The distance from a window's first element to past its last.
    pub fn extent(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The input positions under the windows `outputs`, which must not be empty. Padding lies outside `0..size`.
    pub fn footprint(&self, outputs: Range<usize>) -> Range<i64> {
        let start = |output: usize| (output * self.stride) as i64 - self.before as i64;
        start(outputs.start)..start(outputs.end - 1) + self.extent() as i64
    }

    pub(super) fn share_padding(&mut self, total: usize, auto_pad: AutoPad) {
        self.before = if auto_pad == AutoPad::SameUpper { total / 2 } else { total - total / 2 };
        self.after = total - self.before;
    }

    fn count(&self, size: usize, ceil: bool) -> Inferred<usize> {
        let padded = size + self.before + self.after;
        let extent = self.extent();
        let slack = if ceil { self.stride - 1 } else { 0 };
        ensure!(
            padded + slack >= extent,
            "a window of {extent} does not fit an axis of {padded}, padding included"
        );
        let last = (padded + slack - extent) / self.stride;
        // Rounding up never adds a window that starts past the input.
        Ok(if ceil && last > 0 && last * self.stride >= size + self.before { last } else { last + 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_odd_row_of_padding_goes_to_the_named_side() {
        for (auto_pad, pads) in [(AutoPad::SameUpper, (0, 1)), (AutoPad::SameLower, (1, 0))] {
            let window = Window { auto_pad, ..Window::default().with_strides([2]) };
            let sweep = window.sweeps(&[3], &[22.into()]).unwrap()[0];
            assert_eq!((sweep.before, sweep.after), pads);
        }
    }

    #[test]
    fn no_window_starts_in_the_trailing_padding() {
        let window = Window::default().with_strides([2]).with_pads([1, 1]);
        assert_eq!(window.output(&[2], &[23.into()], true), Ok(vec![12.into()]));
    }
}
