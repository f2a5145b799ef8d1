//! Convolution and its transpose.

use super::operands::same_size;
use super::{Halt, Inferred, Operands, Sweep, Window, ensure};
use crate::tensor::{Dim, fixed_dims};

/// A convolution of an input with a weight, and an optional bias.
///
/// ```
/// use aidge_rs::ops::{Conv, Window};
/// let depthwise = Conv::new(Window::default().with_pads([1, 1, 1, 1])).with_groups(32);
/// assert_eq!(depthwise.groups, 32);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Conv {
    /// Strides, dilations and padding.
    pub window: Window,
    /// How many separate groups the channels form.
    pub groups: usize,
}

/// A transposed convolution, whose padding crops the output.
///
/// ```
/// use aidge_rs::ops::{Conv, ConvTranspose, Window};
/// let doubling = ConvTranspose::new(Conv::new(Window::default().with_strides([2, 2])));
/// assert!(doubling.output_padding.is_empty());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ConvTranspose {
    /// The convolution that this is the transpose of.
    pub conv: Conv,
    /// Extra size at the end of each spatial axis.
    pub output_padding: Vec<usize>,
    /// The size of each spatial axis, in place of padding.
    pub output_shape: Vec<usize>,
}

impl Default for Conv {
    fn default() -> Self {
        Self::new(Window::default())
    }
}

impl Conv {
    /// A convolution with one group.
    pub fn new(window: Window) -> Self {
        Self { window, groups: 1 }
    }

    /// Sets the number of groups.
    #[must_use]
    pub fn with_groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// The window along each spatial axis, given the input and the weight.
    pub(crate) fn sweeps(&self, inputs: &Operands) -> Inferred<Vec<Sweep>> {
        self.window.sweeps(&self.kernel(inputs)?, &inputs.image(0, 1)?[2..])
    }

    fn kernel(&self, inputs: &Operands) -> Inferred<Vec<usize>> {
        let input = inputs.image(0, 1)?;
        let weight = inputs.image(1, 1)?;
        let stated = &self.window.kernel;
        ensure!(
            input.len() == weight.len(),
            "the input has {} axes and the weight {}",
            input.len(),
            weight.len()
        );
        let kernel = fixed_dims(&weight[2..]).ok_or(Halt::Undetermined)?;
        ensure!(
            stated.is_empty() || *stated == kernel,
            "kernel_shape is {stated:?}, but the weight's is {kernel:?}"
        );
        Ok(kernel)
    }

    fn check_groups(&self, channels: &Dim) -> Inferred<()> {
        let groups = self.groups;
        let divides = groups > 0 && channels.fixed().is_none_or(|channels| channels % groups == 0);
        ensure!(divides, "{channels} channels do not divide into {groups} groups");
        Ok(())
    }

    pub(super) fn shape(&self, inputs: &Operands, bias: Option<usize>) -> Inferred<Vec<Dim>> {
        let input = inputs.image(0, 1)?;
        let weight = inputs.image(1, 1)?;
        self.check_groups(&weight[0])?;
        same_size(
            &input[1],
            &weight[1].times(&self.groups.into()),
            "the channels of the input and the weight",
        )?;
        if let Some(port) = bias {
            inputs.expect_count(port, &[&weight[0]], "bias")?;
        }
        let spatial = self.window.output(&self.kernel(inputs)?, &input[2..], false)?;
        Ok([vec![input[0].clone(), weight[0].clone()], spatial].concat())
    }
}

impl ConvTranspose {
    /// The transpose of `conv`.
    pub fn new(conv: Conv) -> Self {
        Self { conv, ..Self::default() }
    }

    /// The window along each spatial axis: input `i` adds to the outputs from `i * stride - before` on.
    pub(crate) fn sweeps(&self, inputs: &Operands) -> Inferred<Vec<Sweep>> {
        let window = &self.conv.window;
        let mut sweeps = window.stated_sweeps(&self.conv.kernel(inputs)?)?;
        if window.is_same() || !self.output_shape.is_empty() {
            let (input, output) = (inputs.shape(0)?, self.shape(inputs)?);
            for (axis, sweep) in sweeps.iter_mut().enumerate() {
                let sizes = input[2 + axis].fixed().zip(output[2 + axis].fixed());
                let (size, wanted) = sizes.ok_or(Halt::Undetermined)?;
                sweep
                    .share_padding(self.uncropped(sweep, axis, size).saturating_sub(wanted), window.auto_pad);
            }
        }
        Ok(sweeps)
    }

    fn uncropped(&self, sweep: &Sweep, axis: usize, size: usize) -> usize {
        let extra = self.output_padding.get(axis).copied().unwrap_or(0);
        size.saturating_sub(1)
            .saturating_mul(sweep.stride)
            .saturating_add(sweep.extent())
            .saturating_add(extra)
    }

    pub(super) fn shape(&self, inputs: &Operands) -> Inferred<Vec<Dim>> {
        let input = inputs.image(0, 1)?;
        let weight = inputs.image(1, 1)?;
        self.conv.check_groups(&same_size(
            &input[1],
            &weight[0],
            "the channels of the input and the weight",
        )?)?;
        let mut shape = vec![input[0].clone(), weight[1].times(&self.conv.groups.into())];
        inputs.expect_count(2, &[&shape[1]], "bias")?;
        let sweeps = self.conv.window.stated_sweeps(&self.conv.kernel(inputs)?)?;
        let rank = sweeps.len();
        let stated = &self.output_shape;
        let is_same = self.conv.window.is_same();
        ensure!([0, rank].contains(&self.output_padding.len()), "output_padding needs {rank} entries");
        ensure!([0, rank, rank + 2].contains(&stated.len()), "output_shape needs {rank} entries");
        for (axis, (sweep, size)) in sweeps.iter().zip(&input[2..]).enumerate() {
            let cropped = sweep.before + sweep.after;
            shape.push(match size.fixed() {
                _ if !stated.is_empty() => stated[stated.len() - rank + axis].into(),
                // Padding only crops, so a kernel that is shorter than its stride leaves the axis short.
                Some(size) if is_same => {
                    self.uncropped(sweep, axis, size).min(size.saturating_mul(sweep.stride)).into()
                }
                None if is_same && self.uncropped(sweep, axis, 1) >= sweep.stride => {
                    size.times(&sweep.stride.into())
                }
                Some(size) => {
                    let full = self.uncropped(sweep, axis, size);
                    ensure!(full > cropped, "pads of {cropped} leave nothing of an axis of {full}");
                    (full - cropped).into()
                }
                None if self.uncropped(sweep, axis, 1) == cropped + sweep.stride => {
                    size.times(&sweep.stride.into())
                }
                None => Dim::Unknown,
            });
        }
        Ok(shape)
    }
}
