//! Which elements a sliding window pairs up: shared by convolution, its transpose and pooling.

use std::ops::Range;

use ndarray::{Dimension, IxDyn};

use crate::ops::Sweep;

/// The spatial axes of a window that slides over an image. There is at least one.
pub(super) struct Sliding<'a> {
    pub sweeps: &'a [Sweep],
    /// The size of the image, without padding.
    pub image: &'a [usize],
    /// How many windows there are.
    pub windows: &'a [usize],
}

/// Adjacent windows, and the elements of the image that one tap of theirs lies on.
#[derive(Clone, Copy)]
pub(super) struct Row {
    window: usize,
    element: usize,
    count: usize,
    stride: usize,
}

impl Row {
    /// The offsets of each window and its element, within one channel.
    pub fn pairs(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).map(move |k| (self.window + k, self.element + k * self.stride))
    }
}

/// The taps of a window that lie within `positions`, which count from the start of the padding.
pub(super) fn taps_within(sweep: &Sweep, window: usize, positions: Range<usize>) -> Range<usize> {
    let before =
        |end: usize| end.saturating_sub(window * sweep.stride).div_ceil(sweep.dilation).min(sweep.kernel);
    before(positions.start)..before(positions.end)
}

impl Sliding<'_> {
    /// In row-major order, the taps that lie on the image in some window. A pool's kernel can have vastly more.
    pub fn taps(&self) -> impl Iterator<Item = Vec<usize>> {
        let along: Vec<_> = (0..self.sweeps.len()).map(|axis| self.taps_along(axis)).collect();
        let counts: Vec<_> = along.iter().map(Vec::len).collect();
        let tap = move |index: IxDyn| along.iter().zip(index.slice()).map(|(taps, &k)| taps[k]).collect();
        ndarray::indices(counts).into_iter().map(tap)
    }

    fn taps_along(&self, axis: usize) -> Vec<usize> {
        let sweep = &self.sweeps[axis];
        let mut taps = Vec::new();
        for window in (0..self.windows[axis]).rev() {
            let inside = taps_within(sweep, window, sweep.before..sweep.before + self.image[axis]);
            taps.extend(inside.start.max(taps.last().map_or(0, |last| last + 1))..inside.end);
        }
        taps
    }

    /// The number of elements in one channel of the image, and the number of windows over it.
    pub fn areas(&self) -> (usize, usize) {
        (self.image.iter().product(), self.windows.iter().product())
    }

    /// Every window whose `tap` lies on the image rather than on padding.
    pub fn rows(&self, tap: &[usize]) -> Vec<Row> {
        let mut rows = Vec::new();
        let mut window_step = 1;
        let mut element_step = 1;
        for (axis, sweep) in self.sweeps.iter().enumerate().rev() {
            let reach = tap[axis] * sweep.dilation;
            let first = sweep.before.saturating_sub(reach).div_ceil(sweep.stride);
            let end = (self.image[axis] + sweep.before).saturating_sub(reach).div_ceil(sweep.stride);
            let inside = first..end.min(self.windows[axis]);
            let element = |window: usize| window * sweep.stride + reach - sweep.before;
            let shifted = |row: &Row, window: usize| Row {
                window: row.window + window * window_step,
                element: row.element + element(window) * element_step,
                ..*row
            };
            rows = if rows.is_empty() {
                vec![Row {
                    window: first,
                    element: element(first),
                    count: inside.len(),
                    stride: sweep.stride,
                }]
            } else {
                inside.flat_map(|window| rows.iter().map(move |row| shifted(row, window))).collect()
            };
            (window_step, element_step) = (window_step * self.windows[axis], element_step * self.image[axis]);
        }
        rows
    }
}
