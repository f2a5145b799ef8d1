//! Float convolution, and with it every product by a constant matrix.

use std::iter;

use super::depthwise::Depthwise;
use super::epilogue::Epilogue;
use super::gemm::{BLOCK_ROWS, FloatProduct, Rows, TILE_ROWS, multiply};
use super::panels::{PANEL, Packed, Panels, taps_first};
use super::parallel::{Job, blocks};
use super::patches::{Patch, Patches};
use super::winograd::Winograd;
use crate::lower::geometry::Geometry;

/// The packed weights of a convolution.
pub(crate) struct Conv(Method);

enum Method {
    Depthwise(Depthwise),
    Dense(Direct, Option<Winograd>),
}

impl Conv {
    /// Packs `weights`, given as in ONNX: `[out_channels, group_inputs, taps]`.
    pub fn new(geometry: &Geometry, weights: &[f32], bias: Option<&[f32]>) -> Self {
        Self(if geometry.is_depthwise() {
            Method::Depthwise(Depthwise::new(geometry, weights, bias))
        } else {
            Method::Dense(Direct::new(geometry, weights, bias), Some(Winograd::default()))
        })
    }

    /// Rules out Winograd's method, whose rounding depends on where in a square a pixel lies.
    pub fn keep_direct(&mut self) {
        if let Method::Dense(_, winograd) = &mut self.0 {
            *winograd = None;
        }
    }

    /// The scratch that `run` needs. Also derives any other form of the weights that `run` will want.
    pub fn scratch_len(&self, geometry: &Geometry) -> usize {
        match &self.0 {
            Method::Depthwise(_) => Depthwise::scratch_len::<f32>(geometry),
            Method::Dense(direct, winograd) => {
                match winograd.as_ref().and_then(|it| it.plan(geometry, &direct.0)) {
                    Some(plan) => plan.scratch_len(),
                    None => Direct::job(geometry).scratch_len(),
                }
            }
        }
    }

    pub fn run(
        &self,
        geometry: &Geometry,
        input: &[f32],
        epilogue: &Epilogue,
        output: &mut [f32],
        scratch: &mut [f32],
    ) {
        match &self.0 {
            Method::Depthwise(depthwise) => depthwise.run(geometry, input, epilogue, output, scratch),
            Method::Dense(direct, winograd) => {
                match winograd.as_ref().and_then(|it| it.plan(geometry, &direct.0)) {
                    Some(plan) => plan.run(input, epilogue, output, scratch),
                    None => direct.run(geometry, input, epilogue, output, scratch),
                }
            }
        }
    }
}

/// The job of multiplying each output pixel's patch by the weights, without scratch.
pub(super) fn dense_job(geometry: &Geometry) -> Job {
    let columns = geometry.groups * geometry.group_outputs().next_multiple_of(PANEL);
    let work_per_pixel = geometry.taps() * geometry.group_inputs() * columns;
    Job { grain: BLOCK_ROWS, ..Job::new(geometry.out_pixels(), work_per_pixel) }
}

/// Convolution as a product of patches and weights, with one matrix for each group.
struct Direct(Packed<f32>);

impl Direct {
    fn new(geometry: &Geometry, weights: &[f32], bias: Option<&[f32]>) -> Self {
        let (depth, columns) = (geometry.taps() * geometry.group_inputs(), geometry.group_outputs());
        Self(Packed::new(geometry.groups, depth, columns, |group, column| {
            let channel = group * columns + column;
            let filter = taps_first(&weights[channel * depth..][..depth], geometry.taps());
            iter::once(bias.map_or(0.0, |bias| bias[channel])).chain(filter)
        }))
    }

    fn job(geometry: &Geometry) -> Job {
        let gathered = if geometry.is_pointwise() { 0 } else { geometry.out_pixels().min(BLOCK_ROWS) };
        Job { scratch: gathered * geometry.taps() * geometry.group_inputs(), ..dense_job(geometry) }
    }

    fn run(
        &self,
        geometry: &Geometry,
        input: &[f32],
        epilogue: &Epilogue,
        output: &mut [f32],
        scratch: &mut [f32],
    ) {
        let (clamp, epilogue) = epilogue.split_clamp();
        let product = FloatProduct(clamp);
        let patches = (!geometry.is_pointwise()).then(|| Patches::new(geometry));
        let Geometry { in_pitch, out_pitch, .. } = *geometry;
        Self::job(geometry).run(output, out_pitch, scratch, &|pixels, output, scratch| {
            for block in blocks(pixels.clone(), BLOCK_ROWS, TILE_ROWS) {
                let output = &mut output[(block.start - pixels.start) * out_pitch..];
                for group in 0..geometry.groups {
                    let panels = self.0.matrix(group);
                    let input = input.get(group * geometry.group_inputs()..).unwrap_or_default();
                    let output = &mut output[group * panels.columns..];
                    if let Some(patches) = &patches {
                        for_patches(
                            patches.at(block.start),
                            block.len(),
                            panels,
                            input,
                            scratch,
                            &mut |first, rows| {
                                multiply(rows, panels, product, &mut output[first * out_pitch..], out_pitch);
                            },
                        );
                    } else {
                        let rows =
                            Rows::new(&input[block.start * in_pitch..], block.len(), in_pitch, panels.depth);
                        multiply(rows, panels, product, output, out_pitch);
                    }
                }
                epilogue.apply(geometry, block, output);
            }
        });
    }
}

/// Hands `count` patches to `visit`, with the index of the first: whole tiles where they lie, and the others
/// as copies.
fn for_patches<'a>(
    mut patch: Patch<'a>,
    count: usize,
    panels: Panels<f32>,
    input: &'a [f32],
    copies: &mut [f32],
    visit: &mut dyn FnMut(usize, Rows<f32>),
) {
    /// Each visit reads all the weights. Beyond this many, copying everything for one visit costs less.
    const FEW_WEIGHTS: usize = 32 * 1024;
    let depth = panels.depth;
    let step = if depth * panels.columns <= FEW_WEIGHTS { TILE_ROWS } else { count };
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
