//! Cuts the weights of a large convolution by output channel, so that translation units can be even.

use std::ops::Range;

use crate::lower::geometry::Geometry;
use crate::tensor::Tensor;

/// A share starts at a multiple of this many channels, which wastes no part of a panel or a vector.
const GRAIN: usize = 16;

/// The output channels that one call of a kernel computes.
pub(super) struct Share {
    pub channels: Range<usize>,
    /// Of that call.
    pub geometry: Geometry,
    all_channels: usize,
}

impl Share {
    /// About `count` equal shares, or the whole if it has groups.
    pub fn split(geometry: &Geometry, count: usize) -> impl Iterator<Item = Self> {
        let all_channels = geometry.out_channels;
        let size =
            all_channels.div_ceil(if geometry.groups == 1 { count } else { 1 }).next_multiple_of(GRAIN);
        (0..all_channels).step_by(size).map(move |first| {
            let channels = first..all_channels.min(first + size);
            Self { geometry: Geometry { out_channels: channels.len(), ..*geometry }, channels, all_channels }
        })
    }

    /// Its part of a tensor that is ordered by output channel.
    pub fn part_of<T: bytemuck::Pod>(&self, tensor: &Tensor) -> Vec<T> {
        let each = tensor.bytes().len() / self.all_channels;
        bytemuck::pod_collect_to_vec(&tensor.bytes()[self.channels.start * each..self.channels.end * each])
    }
}
