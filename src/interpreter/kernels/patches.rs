//! Finds the input under each window of a dense convolution: a patch, ordered tap by tap.

use std::ops::Range;

use bytemuck::Pod;

use super::gemm::Rows;
use super::image::Image;
use super::simd::vectorized;
use super::views::{Grid, GridMut};
use crate::lower::geometry::Geometry;

/// The most runs of a patch that is read where it lies. Those with more are gathered.
const MAX_RUNS: usize = 64;

/// A row of the output: everything but the position along the width.
#[derive(Clone)]
pub struct Row<'a> {
    geometry: &'a Geometry,
    pub image: usize,
    pub z: usize,
    pub y: usize,
}

impl<'a> Row<'a> {
    /// Rows are counted through the whole batch.
    pub fn new(geometry: &'a Geometry, index: usize) -> Self {
        let [depth, height, _] = &geometry.axes;
        let plane = index / height.output;
        Self { geometry, image: plane / depth.output, z: plane % depth.output, y: index % height.output }
    }

    #[inline]
    pub fn advance(&mut self) {
        let [depth, height, _] = &self.geometry.axes;
        self.y += 1;
        if self.y == height.output {
            (self.y, self.z) = (0, self.z + 1);
            if self.z == depth.output {
                (self.z, self.image) = (0, self.image + 1);
            }
        }
    }

    /// The input rows that this row reads.
    #[inline]
    pub fn sources(&self) -> Sources {
        let [depth, height, width] = &self.geometry.axes;
        let (planes, rows) = (depth.taps(self.z), height.taps(self.y));
        if planes.is_empty() || rows.is_empty() {
            return Sources::default();
        }
        let row_pitch = width.input * self.geometry.in_channels;
        let plane = self.image * depth.input + depth.source(self.z, planes.start);
        Sources {
            start: (plane * height.input + height.source(self.y, rows.start)) * row_pitch,
            first_tap: (planes.start * height.kernel + rows.start) * width.kernel,
            planes: planes.len(),
            rows: rows.len(),
            plane_step: (depth.dilation * height.input * row_pitch, height.kernel * width.kernel),
            row_step: (height.dilation * row_pitch, width.kernel),
        }
    }
}

/// The input rows under a row of windows, without those in the padding.
#[derive(Clone, Copy, Default)]
pub struct Sources {
    start: usize,
    pub first_tap: usize,
    planes: usize,
    rows: usize,
    /// Each step is through the input, and through the taps.
    plane_step: (usize, usize),
    row_step: (usize, usize),
}

impl Sources {
    pub fn count(&self) -> usize {
        self.planes * self.rows
    }

    /// The start of each row in the input, for windows that are one plane deep.
    #[inline(always)]
    pub fn first_plane(self) -> impl Iterator<Item = usize> {
        (0..self.rows).map(move |row| self.start + row * self.row_step.0)
    }

    /// Calls `visit` with the start of each row in the input, and the first of the taps that read it.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        for plane in 0..self.planes {
            let mut start = self.start + plane * self.plane_step.0;
            let mut tap = self.first_tap + plane * self.plane_step.1;
            for _ in 0..self.rows {
                visit(start, tap);
                (start, tap) = (start + self.row_step.0, tap + self.row_step.1);
            }
        }
    }
}

/// What the patches of one call have in common.
pub struct Patches<'a> {
    geometry: &'a Geometry,
    channels: usize,
    /// Whether the taps along the width are adjacent in memory, and so form one run.
    adjacent: bool,
    /// Positions along the width at which a patch can be read where it lies.
    interior: Range<usize>,
    /// Where each run of such a patch starts, counted from the first.
    offsets: [usize; MAX_RUNS],
    runs: usize,
    run_len: usize,
}

impl<'a> Patches<'a> {
    pub fn new(geometry: &'a Geometry) -> Self {
        let [depth, height, width] = &geometry.axes;
        let channels = geometry.group_inputs();
        let adjacent = width.dilation == 1 && geometry.groups == 1;
        let (runs_per_row, run_len) =
            if adjacent { (1, width.kernel * channels) } else { (width.kernel, channels) };
        let mut patches =
            Self { geometry, channels, adjacent, interior: 0..0, offsets: [0; MAX_RUNS], runs: 0, run_len };
        if depth.kernel * height.kernel * runs_per_row <= MAX_RUNS {
            patches.interior = width.interior();
            for z in 0..depth.kernel {
                for y in 0..height.kernel {
                    let row = z * depth.dilation * height.input + y * height.dilation;
                    for x in 0..runs_per_row {
                        let pixel = row * width.input + x * width.dilation;
                        patches.offsets[patches.runs] = pixel * geometry.in_channels;
                        patches.runs += 1;
                    }
                }
            }
        }
        patches
    }

    /// The elements from one patch to the next.
    #[inline]
    fn pitch(&self) -> usize {
        self.geometry.axes[2].stride * self.geometry.in_channels
    }

    /// The patch of an output pixel, counted through the whole batch.
    pub fn at(&self, pixel: usize) -> Patch<'_> {
        let width = self.geometry.axes[2].output;
        let row = Row::new(self.geometry, pixel / width);
        Patch { patches: self, sources: row.sources(), row, x: pixel % width }
    }
}

/// A cursor over the patches of successive output pixels.
pub struct Patch<'a> {
    patches: &'a Patches<'a>,
    row: Row<'a>,
    sources: Sources,
    x: usize,
}

impl<'a> Patch<'a> {
    /// Moves on by `count` pixels, at most to the start of the next row.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.x += count;
        if self.x == self.patches.geometry.axes[2].output {
            self.x = 0;
            self.row.advance();
            self.sources = self.row.sources();
        }
    }

    /// Where this patch starts in the input, and how many from it on touch no padding, up to `limit`.
    #[inline]
    fn interior(&self, limit: usize) -> Option<(usize, usize)> {
        let Patches { geometry, interior, .. } = self.patches;
        let [depth, height, width] = &geometry.axes;
        if !interior.contains(&self.x) || self.sources.count() < depth.kernel * height.kernel {
            return None;
        }
        let start = self.sources.start + width.source(self.x, 0) * geometry.in_channels;
        Some((start, limit.min(interior.end - self.x)))
    }

    /// How many of `count` patches find `len` elements in `data`, if the first finds them at its start.
    #[inline]
    fn fitting<T>(&self, data: &[T], len: usize, count: usize) -> Option<usize> {
        let room = data.len().checked_sub(len)?;
        let pitch = self.patches.pitch();
        Some(if (count - 1) * pitch <= room { count } else { room / pitch + 1 })
    }

    /// Up to `limit` patches from this one on that can be read where they lie, unless there are none.
    #[inline]
    pub fn in_place<T>(&self, input: Image<'a, T>, limit: usize) -> Option<Rows<'a, T>> {
        let Patches { offsets, runs, run_len, .. } = self.patches;
        let (start, count) = self.interior(limit)?;
        let data = input.at(start);
        let count = self.fitting(data, offsets[runs - 1] + run_len, count)?;
        let pitch = self.patches.pitch();
        Some(Rows { data, count, pitch, offsets: &offsets[..*runs], run_len: *run_len, skips_weights: false })
    }

    /// Copies up to `limit` patches whose runs lie in different pieces of the input, and says how many.
    #[inline(always)]
    fn gather_across_pieces<T: Pod>(
        &self,
        input: Image<T>,
        limit: usize,
        copies: &mut [T],
        pitch: usize,
    ) -> Option<usize> {
        let Patches { offsets, runs, run_len, .. } = self.patches;
        let (start, mut count) = self.interior(limit)?;
        for offset in &offsets[..*runs] {
            count = self.fitting(input.at(start + offset), *run_len, count)?;
        }
        for (run, offset) in offsets[..*runs].iter().enumerate() {
            let source = Grid::new(input.at(start + offset), count, self.patches.pitch(), *run_len);
            let mut copies = GridMut::new(&mut copies[run * run_len..], count, pitch, *run_len);
            for patch in 0..count {
                copies.run(patch, 0, *run_len).copy_from_slice(source.run(patch, 0, *run_len));
            }
        }
        Some(count)
    }

    /// Copies `count` patches to rows that start `pitch` apart, and moves past them. Taps outside the input
    /// give `padding`. What follows the last patch in `copies` may be overwritten.
    pub fn gather<T: Pod>(
        &mut self,
        input: Image<'a, T>,
        padding: T,
        count: usize,
        copies: &mut [T],
        pitch: usize,
    ) {
        vectorized!(|_simd| {
            let mut done = 0;
            while done < count {
                let copies = &mut copies[done * pitch..];
                let copied = if let Some(rows) = self.in_place(input, count - done) {
                    gather_rows(rows, copies, pitch);
                    rows.count
                } else if let Some(count) = self.gather_across_pieces(input, count - done, copies, pitch) {
                    count
                } else {
                    self.gather_border(input, padding, copies);
                    1
                };
                self.advance(copied);
                done += copied;
            }
        });
    }

    #[inline(always)]
    fn gather_border<T: Pod>(&self, input: Image<T>, padding: T, patch: &mut [T]) {
        let Patches { geometry, channels, adjacent, .. } = *self.patches;
        let width = &geometry.axes[2];
        let taps = width.taps(self.x);
        patch[..geometry.taps() * channels].fill(padding);
        if taps.is_empty() {
            return;
        }
        // The pieces of a signal cut through its runs.
        let adjacent = adjacent && (input.is_whole() || !geometry.is_signal());
        let (runs, run_len) = if adjacent { (1, taps.len() * channels) } else { (taps.len(), channels) };
        self.sources.for_each(
            #[inline(always)]
            |row, first_tap| {
                for tap in taps.start..taps.start + runs {
                    let run = &input.at(row + width.source(self.x, tap) * geometry.in_channels)[..run_len];
                    patch[(first_tap + tap) * channels..][..run_len].copy_from_slice(run);
                }
            },
        );
    }
}

#[inline(always)]
fn gather_rows<T: Pod>(rows: Rows<T>, copies: &mut [T], pitch: usize) {
    let Rows { data, count, offsets, run_len, .. } = rows;
    if gather_short_runs::<T, 16>(rows, copies, pitch)
        || gather_short_runs::<T, 32>(rows, copies, pitch)
        || gather_short_runs::<T, 64>(rows, copies, pitch)
    {
        return;
    }
    for row in 0..count {
        for (run, &offset) in offsets.iter().enumerate() {
            let source = &data[row * rows.pitch + offset..][..run_len];
            copies[row * pitch + run * run_len..][..run_len].copy_from_slice(source);
        }
    }
}

/// Copies `LEN` elements for each run, unless that is too few or does not fit. That is quicker than a call of
/// `memcpy`, and the next run overwrites the surplus.
#[inline(always)]
fn gather_short_runs<T: Pod, const LEN: usize>(rows: Rows<T>, copies: &mut [T], pitch: usize) -> bool {
    let Rows { data, count, offsets, run_len, .. } = rows;
    let (read, written) = (offsets[offsets.len() - 1] + LEN, (offsets.len() - 1) * run_len + LEN);
    let fits = (count - 1) * rows.pitch + read <= data.len() && (count - 1) * pitch + written <= copies.len();
    if run_len > LEN || !fits {
        return false;
    }
    let (source, mut copies) =
        (Grid::new(data, count, rows.pitch, read), GridMut::new(copies, count, pitch, written));
    for row in 0..count {
        for (run, &offset) in offsets.iter().enumerate() {
            copies.run(row, run * run_len, LEN).copy_from_slice(source.run(row, offset, LEN));
        }
    }
    true
}
