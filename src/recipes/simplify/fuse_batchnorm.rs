//! `BatchNormalization(layer(x)) = layer(x) * s + (bias - mean * s)`, with `s = scale / sqrt(variance + epsilon)`
//!
//! - All four parameters are constant. In training mode the node is opaque, and never matches.
//! - The layer's channels are on axis 1, which those of a MatMul are only for a matrix.
//! - The conditions of [`layer`](super::layer) hold.

use super::layer::{Affine, LinearLayer};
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
        let layer = LinearLayer::find(graph, input(graph, node, 0)?)?;
        Skip::unless(
            layer.axis == 1 && layer.rank > 1,
            "it normalises another axis than the layer's channels",
        )?;
        let parameter = |port| {
            let values = numbers(graph, input(graph, node, port)?)?;
            Skip::unless(values.len() == layer.channels, "it does not have one number for each channel")?;
            Ok::<_, Skip>(values)
        };
        let gain = parameter(1)?;
        let bias = parameter(2)?;
        let mean = parameter(3)?;
        let variance = parameter(4)?;
        let channels = 0..layer.channels;
        let scale: Vec<_> =
            channels.clone().map(|k| gain[k] / (variance[k] + f64::from(epsilon)).sqrt()).collect();
        let shift = channels.map(|k| bias[k] - mean[k] * scale[k]).collect();
        layer.absorb(patch, node, &Affine { scale, shift, source: input(graph, node, 2)? })
    }
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fuse-batchnorm";

    fn after(opset: u32, op: impl Into<Op>, input: &[usize], weights: &[&[usize]]) -> Model {
        let mut net = Net::with_input(opset, input);
        let inputs: Vec<_> =
            [net.x()].into_iter().chain(weights.iter().map(|shape| net.positive_weights(shape))).collect();
        let layer = net.add(op, &inputs);
        let y = net.batchnorm(layer);
        net.giving(&[y])
    }

    #[test]
    fn fuses_into_grouped_convolutions() {
        let conv = Conv::default().with_groups(2);
        rewrites(NAME, &after(8, conv.clone(), &[N, 4, 5], &[&[6, 2, 3]]), "Conv");
        let transposed = ConvTranspose::new(conv);
        rewrites(NAME, &after(17, transposed, &[N, 4, 3, 3], &[&[4, 3, 2, 2], &[6]]), "ConvTranspose");
    }

    #[test]
    fn fuses_into_a_gemm_with_any_bias() {
        for (trans_b, bias) in
            [(false, &[][..]), (true, &[4]), (false, &[1, 4]), (true, &[4, 1]), (false, &[4, 4])]
        {
            let gemm = Gemm { alpha: 0.5, beta: 2.0, trans_a: true, trans_b };
            rewrites(NAME, &after(17, gemm, &[4, 4], &[&[4, 4], bias]), "Gemm");
        }
    }

    #[test]
    fn fuses_into_a_product_of_matrices_only() {
        rewrites(NAME, &after(9, Op::MatMul, &[N, 3], &[&[3, 5]]), "Gemm");
        declines(NAME, &after(17, Op::MatMul, &[N, 4, 4], &[&[4, 4]]), "another axis");
    }

    #[test]
    fn fuses_although_its_parameters_are_shared() {
        let mut net = Net::with_input(17, &[1, 2]);
        let x = net.x();
        let shared = net.positive_weights(&[200]);
        let outputs = [(); 2].map(|()| {
            let weight = net.positive_weights(&[2, 200]);
            let product = net.add(Op::MatMul, &[x, weight]);
            net.add(Op::BatchNormalization { epsilon: 0.1 }, &[product, shared, shared, shared, shared])
        });
        rewrites(NAME, &net.giving(&outputs), "Gemm Gemm");
    }

    #[test]
    fn a_negative_variance_has_no_root() {
        let mut net = Net::with_input(17, &[1, 3, 4, 4]);
        let conv = net.plain_conv(net.x());
        let negative = net.filled(&[4], -1.0);
        let y =
            net.add(Op::BatchNormalization { epsilon: 0.1 }, &[conv, negative, negative, negative, negative]);
        declines(NAME, &net.giving(&[y]), "not finite");
    }
}
