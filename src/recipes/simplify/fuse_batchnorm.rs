//! `BatchNormalization(layer(x)) = layer(x) * s + (bias - mean * s)`, with `s = scale / sqrt(variance + epsilon)`
//!
//! - All four parameters are constant. In training mode the node is opaque, and never matches.
//! - The layer's channels are on axis 1, which those of a MatMul are only for a matrix.
//! - The conditions of [`layer`](super::layer) hold.

use super::layer::{Affine, Layer};
use super::query::{input, numbers};
use crate::graph::{NodeId, PatchBuilder};
use crate::ops::Op;
use crate::rewrite::{Recipe, Skip};

pub(super) struct FuseBatchNorm;

impl Recipe for FuseBatchNorm {
    fn name(&self) -> &str {
        "fuse-batchnorm"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let Op::BatchNormalization { epsilon } = graph[node].op else { return Err(Skip::NoMatch) };
        let layer = Layer::find(graph, input(graph, node, 0)?)?;
        Skip::unless(
            layer.axis == 1 && layer.rank > 1,
            "it normalises another axis than the layer's channels",
        )?;
        let parameter = |port| {
            let values = numbers(graph, input(graph, node, port)?)?;
            Skip::unless(values.len() == layer.channels, "it does not have one number for each channel")?;
            Ok::<_, Skip>(values)
        };
        let (gain, bias, mean, variance) = (parameter(1)?, parameter(2)?, parameter(3)?, parameter(4)?);
        let channels = 0..layer.channels;
        let scale: Vec<_> =
            channels.clone().map(|k| gain[k] / (variance[k] + f64::from(epsilon)).sqrt()).collect();
        let shift = channels.map(|k| bias[k] - mean[k] * scale[k]).collect();
        layer.absorb(patch, node, &Affine { scale, shift })
    }
}
