//! Which elements a sliding window pairs up: shared by convolution, its transpose and pooling.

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

impl Sliding<'_> {
    /// The number of elements in the kernel.
    pub fn taps(&self) -> usize {
        self.sweeps.iter().fold(1, |taps, sweep| sweep.kernel.saturating_mul(taps))
    }

    /// The number of elements in one channel of the image, and the number of windows over it.
    pub fn areas(&self) -> (usize, usize) {
        (self.image.iter().product(), self.windows.iter().product())
    }

    /// Every window whose `tap`, in row-major order, lies on the image rather than on padding.
    pub fn rows(&self, mut tap: usize) -> Vec<Row> {
        let (mut rows, mut window_step, mut element_step) = (Vec::new(), 1, 1);
        for (axis, sweep) in self.sweeps.iter().enumerate().rev() {
            let reach = tap % sweep.kernel * sweep.dilation;
            let first = sweep.before.saturating_sub(reach).div_ceil(sweep.stride);
            let end = (self.image[axis] + sweep.before).saturating_sub(reach).div_ceil(sweep.stride);
            let inside = first..end.min(self.windows[axis]);
            if inside.is_empty() {
                return Vec::new();
            }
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
            tap /= sweep.kernel;
            (window_step, element_step) = (window_step * self.windows[axis], element_step * self.image[axis]);
        }
        rows
    }
}
