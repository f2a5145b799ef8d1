//! Normalisation and softmax.

use std::ops::Range;

use super::elementwise::broadcast_into;
use super::{Inferred, Operands, axis_index, ensure};
use crate::tensor::Dim;

/// The axes over which a Softmax or LogSoftmax sums.
pub(crate) fn softmax_axes(axis: i64, flatten: bool, rank: usize) -> Inferred<Range<usize>> {
    let axis = axis_index(axis, rank)?;
    Ok(axis..if flatten { rank } else { axis + 1 })
}

/// For an input followed by `parameters` vectors with one value per channel, or per group.
pub(super) fn per_channel(inputs: &Operands, parameters: usize, groups: Option<usize>) -> Inferred<Vec<Dim>> {
    let shape = inputs.shape(0)?;
    ensure!(!shape.is_empty(), "it cannot normalise a scalar");
    let channels = shape.get(1).cloned().unwrap_or(Dim::Fixed(1));
    if let Some(groups) = groups {
        let divides = groups > 0 && channels.fixed().is_none_or(|channels| channels % groups == 0);
        ensure!(divides, "{channels} channels do not divide into {groups} groups");
    }
    let per_group = groups.map_or(channels.clone(), Dim::Fixed);
    for port in 1..=parameters {
        inputs.fact(port)?;
        inputs.expect_count(port, &[&channels, &per_group], "per-channel parameter")?;
    }
    Ok(shape.to_vec())
}

/// The result, the mean and the inverse deviation.
pub(super) fn layer(inputs: &Operands, axis: i64) -> Inferred<Vec<Vec<Dim>>> {
    let shape = broadcast_into(inputs.shape(0)?, inputs.shape(1)?, "scale")?;
    broadcast_into(&shape, inputs.get(2).and_then(|bias| bias.shape()).unwrap_or_default(), "bias")?;
    let mut statistics = shape.clone();
    statistics[axis_index(axis, shape.len())?..].fill(1.into());
    Ok(vec![shape, statistics.clone(), statistics])
}

pub(super) fn local_response(inputs: &Operands, size: usize) -> Inferred<Vec<Dim>> {
    ensure!((1..=crate::limits::WINDOW).contains(&size), "a size of {size} is out of range");
    Ok(inputs.image(0, 0)?.to_vec())
}
