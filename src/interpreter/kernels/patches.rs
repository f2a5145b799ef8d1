//! Finds the input under each window of a dense convolution: a patch, ordered tap by tap.

use std::ops::Range;

use bytemuck::Pod;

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
        let row_pitch = width.input * self.geometry.in_pitch;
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
    first_tap: usize,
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
    offsets: [usize; MAX_RUNS],
    runs: usize,
}

impl<'a> Patches<'a> {
    pub fn new(geometry: &'a Geometry) -> Self {
        let [depth, height, width] = &geometry.axes;
        let channels = geometry.group_inputs();
        let adjacent = width.dilation == 1 && geometry.in_pitch == channels;
        let runs_per_row = if adjacent { 1 } else { width.kernel };
        let mut patches =
            Self { geometry, channels, adjacent, interior: 0..0, offsets: [0; MAX_RUNS], runs: 0 };
        if depth.kernel * height.kernel * runs_per_row <= MAX_RUNS {
            patches.interior = width.interior();
            for z in 0..depth.kernel {
                for y in 0..height.kernel {
                    let row = z * depth.dilation * height.input + y * height.dilation;
                    for x in 0..runs_per_row {
                        let pixel = row * width.input + x * width.dilation;
                        patches.offsets[patches.runs] = pixel * geometry.in_pitch;
                        patches.runs += 1;
                    }
                }
            }
        }
        patches
    }

    /// Where each run of an interior patch starts, counted from the first.
    pub fn offsets(&self) -> &[usize] {
        &self.offsets[..self.runs]
    }

    pub fn run_len(&self) -> usize {
        if self.adjacent { self.geometry.axes[2].kernel * self.channels } else { self.channels }
    }

    /// The patch of an output pixel, counted through the whole batch.
    pub fn at(&self, pixel: usize) -> Patch<'_> {
        let width = self.geometry.axes[2].output;
        let row = Row::new(self.geometry, pixel / width);
        Patch { patches: self, sources: row.sources(), row, x: pixel % width }
    }
}

/// A cursor over the patches of successive output pixels.
#[derive(Clone)]
pub struct Patch<'a> {
    patches: &'a Patches<'a>,
    row: Row<'a>,
    sources: Sources,
    x: usize,
}

impl Patch<'_> {
    #[inline]
    pub fn advance(&mut self) {
        self.x += 1;
        if self.x == self.patches.geometry.axes[2].output {
            self.x = 0;
            self.row.advance();
            self.sources = self.row.sources();
        }
    }

    /// Where the patch starts in the input, if it can be read there.
    #[inline]
    pub fn start(&self) -> Option<usize> {
        let Patches { geometry, interior, .. } = self.patches;
        let [depth, height, width] = &geometry.axes;
        (interior.contains(&self.x) && self.sources.count() == depth.kernel * height.kernel)
            .then(|| self.sources.start + width.source(self.x, 0) * geometry.in_pitch)
    }

    /// Copies the patch out of `input`, with `padding` for the taps that lie outside it.
    #[inline(always)]
    pub fn gather<T: Pod>(&self, input: &[T], padding: T, patch: &mut [T]) {
        let Patches { geometry, channels, adjacent, .. } = *self.patches;
        let width = &geometry.axes[2];
        let taps = width.taps(self.x);
        if taps.len() * self.sources.count() * channels < patch.len() {
            patch.fill(padding);
        }
        if taps.is_empty() {
            return;
        }
        let (runs, run_len) = if adjacent { (1, taps.len() * channels) } else { (taps.len(), channels) };
        self.sources.for_each(
            #[inline(always)]
            |row, first_tap| {
                for tap in taps.start..taps.start + runs {
                    let run = &input[row + width.source(self.x, tap) * geometry.in_pitch..][..run_len];
                    patch[(first_tap + tap) * channels..][..run_len].copy_from_slice(run);
                }
            },
        );
    }
}
