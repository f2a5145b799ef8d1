//! Float convolution, and with it every product by a constant matrix.

use std::borrow::Cow;
use std::iter;

use super::depthwise::Depthwise;
use super::epilogue::Epilogue;
use super::gemm::{BLOCK_ROWS, Rows, TILE_ROWS, multiply};
use super::image::Image;
use super::panels::{Cut, Packed, taps_first};
use super::parallel::{Job, blocks};
use super::patches::{Patch, Patches};
use super::simd::{MOST_LANES, best_level, lanes_at};
use super::sparse_conv::SparseConv;
use super::winograd::{Plan, Winograd};
use crate::lower::geometry::Geometry;

/// The packed weights of a convolution.
pub(crate) struct Conv(Method);

enum Method {
    Depthwise(Depthwise),
    Dense(Direct, Option<Box<Winograd>>),
}

/// What computes the convolution for one size of image.
enum Kernel<'a> {
    Depthwise(&'a Depthwise),
    Direct(&'a Direct),
    Sparse(SparseConv<'a>),
    Winograd(Plan<'a>),
}

impl Conv {
    /// Packs `weights`, given as in ONNX: `[out_channels, group_inputs, taps]`. If it `is_reproducible`, a
    /// result depends on nothing but its own inputs, which rules out Winograd's method and merged groups.
    pub fn new(geometry: &Geometry, weights: &[f32], bias: &[f32], is_reproducible: bool) -> Self {
        Self(if geometry.is_depthwise() {
            Method::Depthwise(Depthwise::new(geometry, weights, bias))
        } else if is_reproducible {
            Method::Dense(Direct::new(geometry, weights, bias), None)
        } else {
            let (geometry, weights) = with_merged_groups(geometry, weights);
            Method::Dense(Direct::new(&geometry, &weights, bias), Some(Box::default()))
        })
    }

    fn kernel_for<'a>(&'a self, geometry: &'a Geometry) -> Kernel<'a> {
        match &self.0 {
            Method::Depthwise(depthwise) => Kernel::Depthwise(depthwise),
            Method::Dense(direct, None) => Kernel::Direct(direct),
            Method::Dense(direct, Some(winograd)) => {
                let weights = direct.weights.matrix(0);
                if let Some(plan) = winograd.plan(geometry, weights) {
                    return Kernel::Winograd(plan);
                }
                SparseConv::new(geometry, weights).map_or(Kernel::Direct(direct), Kernel::Sparse)
            }
        }
    }

    /// The scratch that `run` needs. Also derives any other form of the weights that `run` will want.
    pub fn scratch_len(&self, geometry: &Geometry) -> usize {
        match self.kernel_for(geometry) {
            Kernel::Depthwise(_) => Depthwise::scratch_len::<f32>(geometry),
            Kernel::Direct(direct) => direct.job(geometry).scratch_len(),
            Kernel::Sparse(sparse) => sparse.scratch_len(),
            Kernel::Winograd(plan) => plan.scratch_len(),
        }
    }

    pub fn run(
        &self,
        geometry: &Geometry,
        input: Image<f32>,
        epilogue: &Epilogue,
        output: &mut [f32],
        scratch: &mut [f32],
    ) {
        match self.kernel_for(geometry) {
            Kernel::Depthwise(depthwise) => depthwise.run(geometry, input, epilogue, output, scratch),
            Kernel::Direct(direct) => direct.run(geometry, input, epilogue, output, scratch),
            Kernel::Sparse(sparse) => sparse.run(input, epilogue, output, scratch),
            Kernel::Winograd(plan) => plan.run(input, epilogue, output, scratch),
        }
    }
}

/// Joins groups that are narrower than a vector, with weights of zero between them.
fn with_merged_groups<'a>(geometry: &Geometry, weights: &'a [f32]) -> (Geometry, Cow<'a, [f32]>) {
    let (outputs, len) = (geometry.group_outputs(), geometry.patch_len());
    let mut counts = (2..=lanes_at(best_level()) / outputs).rev();
    let Some(count) = counts.find(|&count| geometry.groups.is_multiple_of(count)) else {
        return (*geometry, weights.into());
    };
    let mut merged = vec![0.0; count * weights.len()];
    for (channel, (filter, wider)) in weights.chunks(len).zip(merged.chunks_mut(count * len)).enumerate() {
        wider[channel / outputs % count * len..][..len].copy_from_slice(filter);
    }
    (Geometry { groups: geometry.groups / count, ..*geometry }, merged.into())
}

/// The job of multiplying each output pixel's patch by the weights, without scratch.
pub(super) fn dense_job(geometry: &Geometry) -> Job {
    let columns = geometry.groups * geometry.group_outputs().next_multiple_of(MOST_LANES);
    Job { grain: BLOCK_ROWS, ..Job::new(geometry.out_pixels(), geometry.patch_len() * columns) }
}

/// Convolution as a product of patches and weights, with one matrix for each group.
struct Direct {
    weights: Packed<f32>,
    groups: usize,
}

impl Direct {
    fn new(geometry: &Geometry, weights: &[f32], bias: &[f32]) -> Self {
        let (depth, columns) = (geometry.patch_len(), geometry.group_outputs());
        let weights = Packed::new(geometry.groups, Cut::new(depth, columns), |group, column| {
            let channel = group * columns + column;
            iter::once(bias[channel]).chain(taps_first(&weights[channel * depth..][..depth], geometry.taps()))
        });
        Self { weights, groups: geometry.groups }
    }

    fn job(&self, geometry: &Geometry) -> Job {
        let geometry = &Geometry { groups: self.groups, ..*geometry };
        let gathered = if geometry.is_pointwise() { 0 } else { geometry.out_pixels().min(BLOCK_ROWS) };
        Job { scratch: gathered * geometry.patch_len(), ..dense_job(geometry) }
    }

    fn run(
        &self,
        geometry: &Geometry,
        input: Image<f32>,
        epilogue: &Epilogue,
        output: &mut [f32],
        scratch: &mut [f32],
    ) {
        let geometry = &Geometry { groups: self.groups, ..*geometry };
        let (limits, epilogue) = epilogue.split_limits();
        let patches = (!geometry.is_pointwise()).then(|| Patches::new(geometry));
        let Geometry { in_channels, out_channels: pitch, .. } = *geometry;
        let cut = self.weights.cut;
        self.job(geometry).run(output, pitch, scratch, &|pixels, output, scratch| {
            for block in blocks(pixels.clone(), BLOCK_ROWS, TILE_ROWS) {
                let output = &mut output[(block.start - pixels.start) * pitch..][..block.len() * pitch];
                for group in 0..geometry.groups {
                    let input = input.starting_at(group * geometry.group_inputs());
                    let mut visit = |first: usize, rows: Rows<f32>| {
                        let output = &mut output[first * pitch + group * cut.columns..];
                        multiply(rows, self.weights.matrix(group), limits, output, pitch);
                    };
                    if let Some(patches) = &patches {
                        for_patches(patches.at(block.start), block.len(), cut, input, scratch, &mut visit);
                    } else {
                        let input = input.at(block.start * in_channels);
                        visit(0, Rows::new(input, block.len(), in_channels, cut.depth));
                    }
                }
                epilogue.apply(block.start * pitch, output);
            }
        });
    }
}

/// Hands `count` patches to `visit`, with the index of the first: whole tiles where they lie, and the others
/// as copies.
fn for_patches<'a>(
    mut patch: Patch<'a>,
    count: usize,
    cut: Cut,
    input: Image<'a, f32>,
    copies: &mut [f32],
    visit: &mut dyn FnMut(usize, Rows<f32>),
) {
    /// Each visit reads all the weights. Beyond this many, copying everything for one visit costs less.
    const FEW_WEIGHTS: usize = 32 * 1024;
    let depth = cut.depth;
    let step = if depth * cut.columns <= FEW_WEIGHTS { TILE_ROWS } else { count };
    let tiles_in_place = |patch: &Patch<'a>, left: usize| {
        let rows = patch.in_place(input, left).filter(|rows| rows.count >= step.min(left))?;
        Some(if rows.count < left {
            Rows { count: rows.count / TILE_ROWS * TILE_ROWS, ..rows }
        } else {
            rows
        })
    };
    let mut done = 0;
    while done < count {
        let first = done;
        if let Some(rows) = tiles_in_place(&patch, count - done) {
            visit(first, rows);
            patch.advance(rows.count);
            done += rows.count;
            continue;
        }
        while done < count && tiles_in_place(&patch, count - done).is_none() {
            let rows = step.min(count - done);
            patch.gather(input, 0.0, rows, &mut copies[(done - first) * depth..], depth);
            done += rows;
        }
        visit(first, Rows::new(copies, done - first, depth, depth));
    }
}
