//! Operators that rearrange or repeat a whole tensor.

use super::elementwise::broadcast_pair;
use super::operands::{axis_indices, same_size};
use super::{Halt, Inferred, Op, Operands, UnknownName, axis_index, ensure};
use crate::tensor::{Dim, Entry, Fact, fixed_dims, show_shape};

/// How DepthToSpace and SpaceToDepth lay a block out along the channels.
///
/// ```
/// use aidge_rs::ops::{BlockOrder, Op};
/// let pixel_shuffle = Op::DepthToSpace { block: 2, order: BlockOrder::Crd };
/// assert_eq!(pixel_shuffle.name(), "DepthToSpace");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE", parse_err_ty = UnknownName, parse_err_fn = UnknownName::new)]
#[non_exhaustive]
pub enum BlockOrder {
    /// Block row, block column, channel.
    #[default]
    Dcr,
    /// Channel, block row, block column.
    Crd,
}

pub(super) fn reshape(inputs: &Operands, allow_zero: bool) -> Inferred<Vec<Dim>> {
    let entries = inputs.entries(1)?;
    let input = inputs.fact(0)?.shape();
    let mut shape = Vec::new();
    let mut free = None;
    let mut copied = Vec::new();
    for (axis, entry) in entries.iter().enumerate() {
        shape.push(match entry {
            Entry::Number(0) if !allow_zero => {
                ensure!(
                    input.is_none_or(|input| axis < input.len()),
                    "it copies axis {axis}, which its input lacks"
                );
                copied.push(axis);
                input.map_or(Dim::Unknown, |input| input[axis].clone())
            }
            Entry::Number(-1) if free.is_none() => {
                free = Some(axis);
                Dim::Fixed(1)
            }
            _ => entry
                .to_dim()
                .ok_or_else(|| Halt::Invalid("its shape has a negative size besides one -1".into()))?,
        });
    }
    // Copied axes cancel even where their size is unknown.
    let rest = |dims: &[Dim]| Dim::product((0..dims.len()).filter(|k| !copied.contains(k)).map(|k| &dims[k]));
    let total = input.map_or(Dim::Unknown, rest);
    if let Some(axis) = free {
        shape[axis] = total.over(&rest(&shape));
    }
    let is_target_known = entries.iter().all(|entry| entry.number().is_some());
    if is_target_known && let Some(sizes) = input.and_then(fixed_dims) {
        let fits = Dim::product(&shape) == sizes.iter().product::<usize>().into();
        ensure!(fits, "shape {} does not reshape to {}", show_shape(&sizes), show_shape(&shape));
    }
    Ok(shape)
}

pub(super) fn flatten(inputs: &Operands, axis: i64) -> Inferred<Vec<Dim>> {
    let shape = inputs.shape(0)?;
    let cut = if axis == shape.len() as i64 { shape.len() } else { axis_index(axis, shape.len())? };
    Ok(vec![Dim::product(&shape[..cut]), Dim::product(&shape[cut..])])
}

pub(super) fn squeeze(inputs: &Operands) -> Inferred<Vec<Dim>> {
    let shape = inputs.shape(0)?;
    let axes = match inputs.optional_ints(1)?.filter(|axes| !axes.is_empty()) {
        Some(axes) => axis_indices(&axes, shape.len())?,
        None => {
            let sizes = fixed_dims(shape).ok_or(Halt::Undetermined)?;
            (0..sizes.len()).filter(|&axis| sizes[axis] == 1).collect()
        }
    };
    for &axis in &axes {
        same_size(&shape[axis], &1.into(), "a squeezed axis and one")?;
    }
    Ok((0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis].clone()).collect())
}

pub(super) fn unsqueeze(inputs: &Operands) -> Inferred<Vec<Dim>> {
    let mut shape = inputs.shape(0)?.to_vec();
    let listed = inputs.ints(1)?;
    ensure!(listed.len() <= crate::limits::RANK, "it adds {} axes, which is past the limit", listed.len());
    let mut axes = axis_indices(&listed, shape.len() + listed.len())?;
    axes.sort_unstable();
    for axis in axes {
        shape.insert(axis, 1.into());
    }
    Ok(shape)
}

/// For each output axis of a Transpose, the input axis that it is.
pub(crate) fn permutation(perm: &[usize], rank: usize) -> Vec<usize> {
    if perm.is_empty() { (0..rank).rev().collect() } else { perm.to_vec() }
}

pub(super) fn transpose(inputs: &Operands, perm: &[usize]) -> Inferred<Vec<Dim>> {
    let shape = inputs.shape(0)?;
    let rank = shape.len();
    let perm = permutation(perm, shape.len());
    ensure!(
        perm.len() == rank && (0..rank).all(|axis| perm.contains(&axis)),
        "{perm:?} does not permute {rank} axes"
    );
    Ok(perm.iter().map(|&axis| shape[axis].clone()).collect())
}

pub(super) fn channels_last(inputs: &Operands, inner: &Op) -> Inferred<Vec<Dim>> {
    let mut shape = inputs.image(0, 1)?.to_vec();
    shape[1..].rotate_right(1);
    let image = Fact::new(inputs.dtype(0)?, shape);
    let mut operands = inputs.clone();
    operands.0[0] = Some(&image);
    let mut shape = inner.shapes(&operands, 1)?.swap_remove(0);
    shape[1..].rotate_left(1);
    Ok(shape)
}

pub(super) fn depth_to_space(inputs: &Operands, block: usize) -> Inferred<Vec<Dim>> {
    let ([batch, channels, height, width], block) = blocked(inputs, block)?;
    Ok(vec![
        batch.clone(),
        divided(channels, &block.times(&block))?,
        height.times(&block),
        width.times(&block),
    ])
}

pub(super) fn space_to_depth(inputs: &Operands, block: usize) -> Inferred<Vec<Dim>> {
    let ([batch, channels, height, width], block) = blocked(inputs, block)?;
    Ok(vec![
        batch.clone(),
        channels.times(&block).times(&block),
        divided(height, &block)?,
        divided(width, &block)?,
    ])
}

fn blocked<'a>(inputs: &Operands<'a>, block: usize) -> Inferred<(&'a [Dim; 4], Dim)> {
    ensure!((1..=crate::limits::WINDOW).contains(&block), "a block size of {block} is out of range");
    let shape =
        inputs.shape(0)?.try_into().map_err(|_| Halt::Invalid("its input must have 4 axes".into()))?;
    Ok((shape, block.into()))
}

fn divided(size: &Dim, by: &Dim) -> Inferred<Dim> {
    let quotient = size.over(by);
    ensure!(
        size.fixed().is_none() || quotient.fixed().is_some(),
        "an axis of {size} does not divide by {by}"
    );
    Ok(quotient)
}

pub(super) fn expand(inputs: &Operands) -> Inferred<Vec<Dim>> {
    broadcast_pair(inputs.shape(0)?, &inputs.dims(1)?)
}

pub(super) fn tile(inputs: &Operands) -> Inferred<Vec<Dim>> {
    let shape = inputs.shape(0)?;
    let repeats = inputs.dims(1)?;
    ensure!(shape.len() == repeats.len(), "it has {} repeats for {} axes", repeats.len(), shape.len());
    Ok(shape.iter().zip(&repeats).map(|(size, times)| size.times(times)).collect())
}
