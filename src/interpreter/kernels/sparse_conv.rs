//! Dilated convolution that leaves out the taps which lie in the padding.
//!
//! DeepLab slides 3 by 3 windows with a dilation of 24 over 33 by 33 pixels. In the middle only the centre tap meets
//! the image, and in the corners four of the nine. So the output is cut into rectangles whose pixels all have the
//! same taps, and each is one product with just those taps' weights.

use std::ops::Range;

use super::epilogue::Epilogue;
use super::gemm::{BLOCK_ROWS, Rows, TILE_ROWS, multiply};
use super::image::Image;
use super::panels::Panels;
use super::parallel::{Job, blocks};
use super::patches::Row;
use crate::lower::geometry::{Geometry, WindowAxis};

const MOST_TAPS: usize = 64;

/// With fewer channels, copying a tap costs about as much as leaving one out saves.
const FEWEST_CHANNELS: usize = 16;

/// The method pays if at most this share of the taps meets the image.
const MOST_LIVE_SHARE: f64 = 0.8;

pub struct SparseConv<'a> {
    geometry: &'a Geometry,
    weights: Panels<'a, f32>,
}

/// Output pixels whose windows have the same taps inside the image. Rows count through the whole batch.
struct Rectangle {
    rows: Range<usize>,
    columns: Range<usize>,
}

impl<'a> SparseConv<'a> {
    /// `None` unless enough of the taps of `geometry` lie in the padding.
    pub fn new(geometry: &'a Geometry, weights: Panels<'a, f32>) -> Option<Self> {
        suits(geometry).then_some(Self { geometry, weights })
    }

    pub fn scratch_len(&self) -> usize {
        self.job().scratch_len()
    }

    /// Each thread has a block of patches, and their results.
    fn job(&self) -> Job {
        let Geometry { axes: [.., width], out_channels, .. } = *self.geometry;
        let patch_len = self.geometry.patch_len();
        Job {
            grain: self.geometry.out_rows(),
            scratch: BLOCK_ROWS * (patch_len + out_channels),
            ..Job::new(self.geometry.out_rows(), width.output * patch_len * out_channels)
        }
    }

    pub fn run(&self, input: Image<f32>, epilogue: &Epilogue, output: &mut [f32], scratch: &mut [f32]) {
        let Geometry { axes: [depth, height, width], out_channels, .. } = *self.geometry;
        let (limits, epilogue) = epilogue.split_limits();
        let row_len = width.output * out_channels;
        let taps_of_row = |index: usize| {
            let row = Row::new(self.geometry, index);
            (depth.taps(row.z), height.taps(row.y))
        };
        self.job().run(output, row_len, scratch, &|own_rows, output, scratch| {
            let (patches, results) = scratch.split_at_mut(BLOCK_ROWS * self.geometry.patch_len());
            for rows in runs_of_equal(own_rows.clone(), taps_of_row) {
                for columns in runs_of_equal(0..width.output, |x| width.taps(x)) {
                    let rectangle = Rectangle { rows: rows.clone(), columns };
                    let mut offsets = [0; MOST_TAPS];
                    let offsets = self.live_taps(&rectangle, &mut offsets);
                    for block in blocks(0..rows.len() * rectangle.columns.len(), BLOCK_ROWS, TILE_ROWS) {
                        let left = self.gather(input, &rectangle, block.clone(), patches);
                        multiply(Rows { offsets, ..left }, self.weights, limits, results, out_channels);
                        for (pixel, result) in block.zip(results.chunks(out_channels)) {
                            let (row, x) = rectangle.place_of(pixel);
                            let start = (row - own_rows.start) * row_len + x * out_channels;
                            output[start..][..out_channels].copy_from_slice(result);
                        }
                    }
                }
            }
            epilogue.apply(own_rows.start * row_len, &mut output[..own_rows.len() * row_len]);
        });
    }

    /// Where in a patch each tap starts that the pixels of `rectangle` have inside the image.
    fn live_taps<'o>(&self, rectangle: &Rectangle, offsets: &'o mut [usize; MOST_TAPS]) -> &'o [usize] {
        let mut count = 0;
        Row::new(self.geometry, rectangle.rows.start).sources().for_each(|_, first_tap| {
            for tap in self.geometry.axes[2].taps(rectangle.columns.start) {
                offsets[count] = (first_tap + tap) * self.geometry.in_channels;
                count += 1;
            }
        });
        &offsets[..count]
    }

    /// Copies those taps of some `pixels` of `rectangle` to their places in `patches`. The rest stays as it is.
    fn gather<'p>(
        &self,
        input: Image<f32>,
        rectangle: &Rectangle,
        pixels: Range<usize>,
        patches: &'p mut [f32],
    ) -> Rows<'p, f32> {
        let Geometry { axes: [.., width], in_channels: channels, .. } = *self.geometry;
        let patch_len = self.geometry.patch_len();
        let taps = width.taps(rectangle.columns.start);
        for (pixel, patch) in pixels.clone().zip(patches.chunks_mut(patch_len)) {
            let (row, x) = rectangle.place_of(pixel);
            Row::new(self.geometry, row).sources().for_each(|start, first_tap| {
                for tap in taps.clone() {
                    let source = &input.at(start + width.source(x, tap) * channels)[..channels];
                    patch[(first_tap + tap) * channels..][..channels].copy_from_slice(source);
                }
            });
        }
        Rows { skips_weights: true, ..Rows::new(patches, pixels.len(), patch_len, channels) }
    }
}

impl Rectangle {
    /// The row and the column of its pixel of this number.
    fn place_of(&self, pixel: usize) -> (usize, usize) {
        (self.rows.start + pixel / self.columns.len(), self.columns.start + pixel % self.columns.len())
    }
}

pub(super) fn suits(geometry: &Geometry) -> bool {
    let is_dilated = geometry.axes.iter().any(|axis| axis.dilation > 1);
    let is_dense = geometry.groups == 1 && geometry.in_channels >= FEWEST_CHANNELS;
    is_dilated
        && is_dense
        && geometry.taps() <= MOST_TAPS
        && geometry.axes.iter().map(live_share).product::<f64>() <= MOST_LIVE_SHARE
}

/// The share of all taps along `axis` that meet the image.
fn live_share(axis: &WindowAxis) -> f64 {
    let interior = axis.interior();
    let borders = (0..interior.start).chain(interior.end..axis.output);
    let live = interior.len() * axis.kernel + borders.map(|output| axis.taps(output).len()).sum::<usize>();
    live as f64 / (axis.output * axis.kernel) as f64
}

/// Cuts `range` wherever `key` changes.
fn runs_of_equal<K: PartialEq>(
    mut range: Range<usize>,
    key: impl Fn(usize) -> K,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = range.next()?;
        let own = key(start);
        range.start = range.clone().find(|&next| key(next) != own).unwrap_or(range.end);
        Some(start..range.start)
    })
}
