//! Operators that read an image at positions which are data.

use super::operands::same_size;
use super::{Conv, Inferred, Interpolation, Operands, ensure};
use crate::tensor::Dim;

/// The attributes of GridSample, which samples its first input at the points that the second lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridSample {
    pub(crate) mode: Interpolation,
    pub(crate) outside: Outside,
    /// Whether -1 and 1 are the centres of the outermost pixels, rather than their outer edges.
    pub(crate) align_corners: bool,
}

/// What a [`GridSample`] finds outside its image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Outside {
    #[default]
    Zeros,
    Border,
    Reflection,
}

/// The attributes of RoiAlign, which resamples each box of a list to one size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoiAlign {
    pub(crate) size: [usize; 2],
    /// From the boxes' coordinates to the image's.
    pub(crate) scale: f32,
    /// The samples of one result along each axis; zero for one per pixel.
    pub(crate) samples: usize,
    /// Whether the largest sample counts, rather than their mean.
    pub(crate) takes_largest: bool,
    /// Whether whole coordinates are the centres of pixels, rather than their edges.
    pub(crate) is_centred: bool,
}

/// The attributes of MaxRoiPool, which pools each box of a list to one size.
#[derive(Clone, Debug, PartialEq)]
pub struct MaxRoiPool {
    pub(crate) size: Vec<usize>,
    pub(crate) scale: f32,
}

/// The attributes of DeformConv: a convolution whose taps are each moved by an offset, and weighted by a mask.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeformConv {
    pub(crate) conv: Conv,
    /// How many groups of input channels have offsets of their own.
    pub(crate) offset_groups: usize,
}

impl GridSample {
    pub(super) fn shape(inputs: &Operands) -> Inferred<Vec<Dim>> {
        let image = inputs.image(0, 1)?;
        let grid = inputs.image(1, 1)?;
        ensure!(image.len() == grid.len(), "its input has {} axes and its grid {}", image.len(), grid.len());
        same_size(
            &grid[grid.len() - 1],
            &(image.len() - 2).into(),
            "the coordinates of a point and the spatial axes",
        )?;
        let batch = same_size(&image[0], &grid[0], "the batches of the input and the grid")?;
        Ok([&[batch, image[1].clone()], &grid[1..grid.len() - 1]].concat())
    }
}

impl RoiAlign {
    pub(super) fn shape(&self, inputs: &Operands) -> Inferred<Vec<Dim>> {
        let shape = of_boxes(inputs, 4, &self.size)?;
        inputs.fact(2)?;
        inputs.expect_count(2, &[&shape[0]], "list of images")?;
        Ok(shape)
    }
}

impl MaxRoiPool {
    pub(super) fn shape(&self, inputs: &Operands) -> Inferred<Vec<Dim>> {
        of_boxes(inputs, 5, &self.size)
    }
}

/// One image of `size` for each box, which has `numbers` numbers.
fn of_boxes(inputs: &Operands, numbers: usize, size: &[usize]) -> Inferred<Vec<Dim>> {
    let image = inputs.shape(0)?;
    let boxes = inputs.shape(1)?;
    ensure!(image.len() == 4 && boxes.len() == 2, "it needs an image of 4 axes and boxes of 2");
    ensure!(size.len() == 2, "its result needs a height and a width");
    same_size(&boxes[1], &numbers.into(), "the numbers that a box has and needs")?;
    Ok(vec![boxes[0].clone(), image[1].clone(), size[0].into(), size[1].into()])
}

impl DeformConv {
    pub(super) fn shape(&self, inputs: &Operands) -> Inferred<Vec<Dim>> {
        let shape = self.conv.shape(inputs, Some(3))?;
        let channels = &inputs.shape(0)?[1];
        let groups = self.offset_groups;
        let divides = groups > 0 && channels.fixed().is_none_or(|channels| channels % groups == 0);
        ensure!(divides, "{channels} channels do not divide into {groups} groups of offsets");
        let mut mask = shape.clone();
        mask[1] = Dim::product(&inputs.shape(1)?[2..]).times(&groups.into());
        let weights = Dim::product(&mask);
        inputs.fact(2)?;
        inputs.expect_count(2, &[&weights.times(&(shape.len() - 2).into())], "list of offsets")?;
        inputs.expect_count(4, &[&weights], "mask")?;
        Ok(shape)
    }
}
