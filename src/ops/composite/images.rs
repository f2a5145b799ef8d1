//! Composite operators on images and volumes.

use super::indexing::scatter;
use super::{Builder, Term};
use crate::limits;
use crate::ops::operands::axis_indices;
use crate::ops::{Binary, Conv, ConvTranspose, Inferred, Op, Pool, Reduction, Unary, Window, ensure};
use crate::tensor::{DType, Dim, Tensor, fixed_dims, to_dims};

pub(super) fn scale<'a>(node: &'a Builder, factor: f32, bias: &[f32]) -> Term<'a> {
    let scaled = node.input(0) * factor;
    match Tensor::new([bias.len(), 1, 1], bias.to_vec()) {
        Ok(bias) if !bias.is_empty() => scaled + node.constant(bias).cast(scaled.dtype()),
        _ => scaled,
    }
}

/// `border` is left, top, right and bottom. A `size`, height first, overrides the last two.
pub(super) fn crop<'a>(node: &'a Builder, border: &[usize], size: &[usize]) -> Inferred<Term<'a>> {
    ensure!(border.len() == 4 && matches!(size.len(), 0 | 2), "it needs four borders, and two sizes or none");
    let starts = [border[1] as i64, border[0] as i64];
    let margins = [border[3] as i64, border[2] as i64];
    let ends = [0, 1].map(|axis| match size.get(axis) {
        Some(&size) => starts[axis].saturating_add(size as i64),
        None if margins[axis] == 0 => i64::MAX,
        None => -margins[axis],
    });
    Ok(node.input(0).apply(Op::Slice, &[node.ints(&starts), node.ints(&ends), node.ints(&[2, 3])]))
}

/// Crops or pads evenly on both sides. An odd row is taken from, or added at, the end.
pub(super) fn center<'a>(node: &'a Builder, axes: Option<&[i64]>) -> Inferred<Term<'a>> {
    let mut result = node.input(0);
    let mut shape = result.shape()?;
    let targets = node.operands().dims(1)?;
    let axes = axes.map_or(Ok((0..shape.len()).collect()), |axes| axis_indices(axes, shape.len()))?;
    ensure!(targets.len() == axes.len(), "it has {} sizes for {} axes", targets.len(), axes.len());
    for (axis, target) in axes.into_iter().zip(targets) {
        let sizes = shape[axis].fixed().zip(target.fixed());
        shape[axis] = target;
        result = match sizes {
            Some((from, to)) => {
                let growth = to as i64 - from as i64;
                result.pad(axis as i64, growth / 2, growth - growth / 2, 0.0)
            }
            None => result.sketch(&shape),
        };
    }
    Ok(result)
}

/// The points of an even grid from -1 to 1, moved by each matrix of the batch.
pub(super) fn affine_grid(node: &Builder, align_corners: bool) -> Inferred<Term<'_>> {
    let matrices = node.input(0);
    let shape = node.operands().dims(1)?;
    ensure!(matches!(shape.len(), 4 | 5), "its size has {} entries, not 4 or 5", shape.len());
    let spatial = &shape[2..];
    let [batch, ..] = matrices.dims::<3>()?;
    let grid_shape = [&[batch], spatial, &[spatial.len().into()]].concat();
    let Some(sizes) = fixed_dims(spatial) else { return Ok(matrices.sketch(&grid_shape)) };

    // A point lists its last axis first, and ends in a one.
    let column_shape = [spatial, &[1.into()]].concat();
    let mut columns = Vec::new();
    for (axis, &size) in sizes.iter().enumerate().rev() {
        let span = if align_corners { size.saturating_sub(1) } else { size };
        let positions = node.positions(&size.into()).cast(matrices.dtype());
        let coordinates = (positions * 2.0 - (size as f32 - 1.0)) / span.max(1) as f32;
        columns.push(coordinates.along(axis, column_shape.len()).expand(&column_shape));
    }
    columns.push(matrices.number(1).expand(&column_shape));
    let points =
        node.add(Op::Concat { axis: -1 }, &columns).reshape(&[Dim::product(spatial), columns.len().into()]);
    Ok(points.matmul(matrices.transpose(&[0, 2, 1])).reshape(&grid_shape))
}

pub(super) fn global_lp_pool(x: Term<'_>, p: i64) -> Inferred<Term<'_>> {
    ensure!(x.rank()? > 2, "its input has no spatial axis");
    let axes: Vec<_> = (2..x.rank()? as i64).collect();
    Ok(lp_norm(x, p, |powers| powers.reduce(Reduction::Sum, &axes)))
}

/// The sum over each window is a convolution with ones.
pub(super) fn lp_pool<'a>(node: &'a Builder, pool: &Pool, p: i64) -> Inferred<Term<'a>> {
    let x = node.input(0);
    let shape = pool.shape(&node.operands())?;
    let input_shape = x.shape()?;
    let Some((sizes, counts)) = fixed_dims(&input_shape[2..]).zip(fixed_dims(&shape[2..])) else {
        return Ok(x.sketch(&shape));
    };
    let mut sweeps = pool.sweeps(&node.operands())?;
    for ((sweep, size), count) in sweeps.iter_mut().zip(sizes).zip(counts) {
        // With `ceil_mode`, the last window may reach past the padding.
        sweep.after =
            (count.saturating_sub(1) * sweep.stride + sweep.extent()).saturating_sub(sweep.before + size);
    }
    let ones = x.number(1).expand(&[vec![1.into(); 2], to_dims(&pool.window.kernel)].concat());
    let planes = x.reshape(&[&[Dim::product(&shape[..2]), 1.into()], &input_shape[2..]].concat());
    let conv = Conv::new(pool.window.padded_as(&sweeps));
    Ok(lp_norm(planes, p, |powers| powers.apply(conv, &[ones])).reshape(&shape))
}

fn lp_norm<'a>(x: Term<'a>, p: i64, sum: impl FnOnce(Term<'a>) -> Term<'a>) -> Term<'a> {
    let powers = x.unary(Unary::Abs).binary(Binary::Pow, x.number(p as f64));
    sum(powers).binary(Binary::Pow, x.number((p as f64).recip()))
}

/// Puts each element where its index, which counts through the whole result, says.
pub(super) fn unpool<'a>(node: &'a Builder, window: &Window) -> Inferred<Term<'a>> {
    let x = node.input(0);
    let mut shape = node.operands().image(0, 1)?.to_vec();
    ensure!(
        window.kernel.len() == shape.len() - 2,
        "its kernel has {} axes, not {}",
        window.kernel.len(),
        shape.len() - 2
    );
    for (size, sweep) in shape[2..].iter_mut().zip(window.stated_sweeps(&window.kernel)?) {
        let reach =
            |size: usize| size.saturating_sub(1).saturating_mul(sweep.stride).saturating_add(sweep.kernel);
        *size = size
            .fixed()
            .map_or(Dim::Unknown, |size| reach(size).saturating_sub(sweep.before + sweep.after).into());
    }
    if node.optional(2).is_some() {
        shape = node.operands().dims(2)?;
    }
    let flat = [Dim::product(&x.shape()?)];
    let zeros = x.number(0).expand(&[Dim::product(&shape)]);
    Ok(scatter(zeros, 0, node.input(1).reshape(&flat), x.reshape(&flat)).reshape(&shape))
}

/// Col2Im: a transposed convolution whose kernel for channel `k` is one at tap `k`, and zero elsewhere.
pub(super) fn fold_columns<'a>(node: &'a Builder, window: &Window) -> Inferred<Term<'a>> {
    let columns = node.input(0);
    let image = node.operands().dims(1)?;
    let block = node.operands().dims(2)?;
    let [batch, depth, _] = columns.dims()?;
    let taps = Dim::product(&block);
    let shape = [vec![batch, depth.over(&taps)], image.clone()].concat();
    let Some((sizes, kernel)) = fixed_dims(&image).zip(fixed_dims(&block)) else {
        return Ok(columns.sketch(&shape));
    };
    ensure!(
        depth.fixed().is_none() || shape[1].fixed().is_some(),
        "{depth} rows do not divide into blocks of {taps}"
    );
    ensure!(sizes.iter().all(|&size| size <= limits::ELEMENTS), "an image of {sizes:?} is too large");

    let counts = window.output(&kernel, &image, false)?;
    let mut conv = ConvTranspose::new(Conv::new(window.clone()));
    for (sweep, size) in window.stated_sweeps(&kernel)?.into_iter().zip(sizes) {
        conv.output_padding.push((size + sweep.before + sweep.after - sweep.extent()) % sweep.stride);
    }
    let positions = node.positions(&taps);
    let dtype = if columns.dtype().is_float() { columns.dtype() } else { DType::F64 };
    let identity = positions.unsqueeze(&[1]).binary(Binary::Equal, positions).cast(dtype);
    let kernels = identity.reshape(&[vec![taps.clone(), 1.into()], block].concat());
    let planes = columns.cast(dtype).reshape(&[vec![Dim::product(&shape[..2]), taps], counts].concat());
    Ok(planes.apply(conv, &[kernels]).reshape(&shape))
}
