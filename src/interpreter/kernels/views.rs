//! Views whose bounds are checked once for many rows.
//!
//! The compiler cannot see that one check covers rows a run-time distance apart. Checking each row, as
//! slices do, more than doubled the time of depthwise convolution. Here every row has the same width, so
//! the checks of a column merge into one.

use std::{marker::PhantomData, ops::Range, slice};

use bytemuck::Pod;

/// Rows of one width that start `pitch` elements apart.
#[derive(Clone, Copy)]
struct Layout {
    rows: usize,
    pitch: usize,
    width: usize,
}

impl Layout {
    /// # Panics
    /// Unless every row lies within `len` elements.
    #[inline(always)]
    fn within(len: usize, rows: usize, pitch: usize, width: usize) -> Self {
        let last_start = rows.saturating_sub(1).checked_mul(pitch);
        assert!(width <= len && last_start.is_some_and(|start| start <= len - width));
        Self { rows, pitch, width }
    }

    /// # Panics
    /// Unless `count` elements from `column` on lie within that row.
    #[inline(always)]
    fn offset(self, row: usize, column: usize, count: usize) -> usize {
        assert!(row < self.rows && count <= self.width && column <= self.width - count);
        row * self.pitch + column
    }
}

/// Evenly spaced rows to read.
#[derive(Clone, Copy)]
pub struct Grid<'a, T> {
    data: &'a [T],
    layout: Layout,
}

impl<'a, T: Pod> Grid<'a, T> {
    #[inline(always)]
    pub fn new(data: &'a [T], rows: usize, pitch: usize, width: usize) -> Self {
        Self { data, layout: Layout::within(data.len(), rows, pitch, width) }
    }

    /// `len` elements of a row, from `column` on.
    #[inline(always)]
    pub fn run(&self, row: usize, column: usize, len: usize) -> &'a [T] {
        let offset = self.layout.offset(row, column, len);
        // SAFETY: these elements lie within a row, and every row within `data`.
        unsafe { self.data.get_unchecked(offset..offset + len) }
    }

    /// Every `step`th row from `first` on, if there are `count` of them.
    #[inline(always)]
    pub fn every(&self, first: usize, step: usize, count: usize) -> Option<Self> {
        let Layout { rows, pitch, width } = self.layout;
        let starts = rows.saturating_sub(count.saturating_sub(1).saturating_mul(step));
        let layout = Layout { rows: count, pitch: pitch.wrapping_mul(step), width };
        (first < starts).then(|| Self { data: &self.data[first * pitch..], layout })
    }
}

/// Evenly spaced rows to write.
pub struct GridMut<'a, T> {
    data: &'a mut [T],
    layout: Layout,
}

impl<'a, T: Pod> GridMut<'a, T> {
    #[inline(always)]
    pub fn new(data: &'a mut [T], rows: usize, pitch: usize, width: usize) -> Self {
        Self { layout: Layout::within(data.len(), rows, pitch, width), data }
    }

    /// `len` elements of a row, from `column` on.
    #[inline(always)]
    pub fn run(&mut self, row: usize, column: usize, len: usize) -> &mut [T] {
        let offset = self.layout.offset(row, column, len);
        // SAFETY: these elements lie within a row, and every row within `data`.
        unsafe { self.data.get_unchecked_mut(offset..offset + len) }
    }
}

/// The channels in a stand-in for padding, and so the most that a kernel gives `Pixels` at a time.
pub const MAX_PADDED_CHANNELS: usize = 256;

/// Blocks that cover at least a vector of `channels`, each with a vector or more. The last may overlap.
#[inline(always)]
pub fn channel_blocks(channels: usize, lanes: usize) -> impl Iterator<Item = Range<usize>> {
    (0..channels)
        .step_by(MAX_PADDED_CHANNELS)
        .map(move |start| start.min(channels - lanes)..channels.min(start + MAX_PADDED_CHANNELS))
}

/// The pixels under a window, each in the image or else in a stand-in for the padding.
pub struct Pixels<'a, T, const ROWS: usize, const COLUMNS: usize> {
    /// Each points to `channels` elements that are borrowed for `'a`.
    starts: [[*const T; COLUMNS]; ROWS],
    padding: &'a [T],
    channels: usize,
    image: PhantomData<&'a [T]>,
}

impl<'a, T: Pod, const ROWS: usize, const COLUMNS: usize> Pixels<'a, T, ROWS, COLUMNS> {
    /// A window that is all `padding`, which has one element for each channel.
    #[inline(always)]
    pub fn new(padding: &'a [T]) -> Self {
        Self {
            starts: [[padding.as_ptr(); COLUMNS]; ROWS],
            padding,
            channels: padding.len(),
            image: PhantomData,
        }
    }

    /// Points `row` at the pixels of `source` from `first` on. That wraps around if it is left of the image.
    #[inline(always)]
    pub fn place(&mut self, row: usize, source: Grid<'a, T>, first: usize) {
        let Layout { rows: count, pitch, width } = source.layout;
        assert!(width >= self.channels);
        let mut pixel = source.data.as_ptr().wrapping_add(first.wrapping_mul(pitch));
        for (column, start) in self.starts[row].iter_mut().enumerate() {
            *start = if first.wrapping_add(column) < count { pixel } else { self.padding.as_ptr() };
            pixel = pixel.wrapping_add(pitch);
        }
    }

    #[inline(always)]
    pub fn run(&self, row: usize, column: usize, channel: usize, len: usize) -> &'a [T] {
        assert!(len <= self.channels && channel <= self.channels - len);
        // SAFETY: these elements lie within the `channels` that every start points to.
        unsafe { slice::from_raw_parts(self.starts[row][column].add(channel), len) }
    }
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
