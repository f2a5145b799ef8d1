//! `layer(x, w, b) * scale + shift = layer(x, w * scale, b * scale + shift)`, with one scale and shift per channel
//!
//! The layer is a Conv, ConvTranspose, Gemm, BatchNormalization, or MatMul by a matrix.
//!
//! - Nothing else reads the layer's result.
//! - The weight and the bias are constant floats.
//! - Every new number is finite: an infinite weight would sum `inf` and `-inf` to NaN.
//! - Neither the bias nor an addend is so large that adding it rounds the result, as may be its purpose.
//! - In float16, no channel's weights shrink to where they lose precision.
//! - The weight is not shared, unless it stays as it is.
//! - The bias absorbs no epsilon, and no later node [magnifies](super::rounding) the change in rounding.

use half::f16;

use super::growth::forbid_growth;
use super::query::{constant, input, numbers, output, shape};
use super::rounding::{Arithmetic, forbid_absorbing, forbid_large_addends, forbid_reordering};
use crate::graph::{Graph, NodeId, PatchBuilder, ValueId};
use crate::ops::{Gemm, Op};
use crate::rewrite::Skip;
use crate::tensor::{Broadcast, DType, Tensor};

/// A node whose result is linear in a constant weight and bias.
pub(super) struct LinearLayer<'g> {
    graph: &'g Graph,
    node: NodeId,
    weight: &'g Tensor,
    /// The number of axes of the result, which of them has the channels, and how many those are.
    pub rank: usize,
    pub axis: usize,
    pub channels: usize,
}

/// What follows a layer: for each channel, a factor and then an addend.
pub(super) struct Affine {
    pub scale: Vec<f64>,
    pub shift: Vec<f64>,
    /// The constant that the addends come from, after which a first bias is named.
    pub source: ValueId,
}

impl<'g> LinearLayer<'g> {
    /// The layer that computes `value`.
    pub fn find(graph: &'g Graph, value: ValueId) -> Result<Self, Skip> {
        use Op::{BatchNormalization, Conv, ConvTranspose, Gemm, MatMul};
        let (node, op) = graph.producer(value).ok_or(Skip::NoMatch)?;
        if !matches!(op, Conv(_) | ConvTranspose(_) | Gemm(_) | MatMul | BatchNormalization { .. }) {
            return Err(Skip::NoMatch);
        }
        if graph.sole_reader(value).is_none() {
            return Err(graph.why_kept(value).into());
        }
        let weight = constant(graph, input(graph, node, 1)?)?;
        Skip::unless(weight.dtype().is_float(), "the weight is not float16, float32 or float64")?;
        Skip::unless(!weight.is_empty(), "the weight is empty")?;
        let (rank, axis, channels) = match (op, weight.shape()) {
            (Conv(_), all @ [filters, ..]) => (all.len(), 1, *filters),
            (ConvTranspose(op), all @ [_, filters, ..]) => (all.len(), 1, filters * op.conv.groups),
            (Gemm(_) | MatMul, [rows, columns]) => {
                let rank = shape(graph, value)?.len();
                (rank, rank - 1, *if matches!(op, Gemm(op) if op.trans_b) { rows } else { columns })
            }
            (BatchNormalization { .. }, [channels]) => (shape(graph, value)?.len(), 1, *channels),
            _ => return Err(Skip::declined("the weight is not a matrix")),
        };
        Ok(Self { graph, node, weight, rank, axis, channels })
    }

    /// Replaces `follower`, which computes `affine` of this layer's result, and the layer with one node.
    pub fn absorb(&self, patch: &mut PatchBuilder, follower: NodeId, affine: &Affine) -> Result<(), Skip> {
        let graph = self.graph;
        let node = &self.graph[self.node];
        let is_finite = affine.scale.iter().chain(&affine.shift).all(|number| number.is_finite());
        Skip::unless(is_finite, "a factor or addend is not finite")?;
        forbid_reordering(graph, output(graph, follower)?, Arithmetic::Approximate)?;
        let bias = self.bias(affine)?;
        let op = match &node.op {
            Op::Gemm(op) => Gemm { beta: 1.0, ..*op }.into(),
            Op::MatMul if bias.is_some() => {
                Skip::unless(self.rank == 2, "only a product of matrices can have a bias")?;
                Gemm::default().into()
            }
            op => op.clone(),
        };
        let weight = affine.scale.iter().any(|&factor| factor != 1.0).then_some(self.weight);
        let changed = [(1, weight), (2, bias.as_ref())];
        let is_kept = |port: &usize| !changed.iter().any(|(own, tensor)| own == port && tensor.is_some());
        let kept: Vec<_> =
            (0..node.inputs.len()).filter(is_kept).filter_map(|port| node.input(port)).collect();
        let added: usize = changed.iter().filter_map(|(_, tensor)| Some((*tensor)?.bytes().len())).sum();
        forbid_growth(graph, &[self.node, follower], &kept, added.saturating_sub(self.credit(follower)))?;

        let mut inputs = node.inputs.clone();
        if weight.is_some() {
            inputs[1] =
                Some(patch.constant_like(input(graph, self.node, 1)?, self.scaled_weight(&affine.scale)?));
        }
        if let Some(bias) = bias {
            inputs.resize(inputs.len().max(3), None);
            inputs[2] = Some(patch.constant_like(node.input(2).unwrap_or(affine.source), bias));
        }
        let fused = patch.add_in_place_of(self.node, op, inputs)?;
        patch.consume(self.node);
        Ok(patch.replace(output(graph, follower)?, fused)?)
    }

    /// Exporters store equal vectors once, such as those of untrained normalisations. A layer may have a
    /// bias of its own in place of one of these.
    fn credit(&self, follower: NodeId) -> usize {
        let operands = self.graph[follower].inputs().map(|value| &self.graph[value]);
        let shared = operands.filter(|value| value.readers().len() > 1).filter_map(|value| value.constant());
        shared.map(|tensor| tensor.bytes().len()).max().unwrap_or(0)
    }

    /// The new bias, unless there is none and none is needed. That of a Gemm may vary along the rows too.
    fn bias(&self, affine: &Affine) -> Result<Option<Tensor>, Skip> {
        let node = &self.graph[self.node];
        let (old, old_shape, dtype) = match node.input(2) {
            Some(value) => {
                let tensor = constant(self.graph, value)?;
                (numbers(self.graph, value)?, tensor.shape(), tensor.dtype())
            }
            None if affine.shift.iter().all(|&addend| addend == 0.0) => return Ok(None),
            None => (vec![0.0], &[][..], self.weight.dtype()),
        };
        forbid_large_addends(&old)?;
        // An epsilon is the same for all channels. Among trained addends, some are tiny by chance.
        if affine.shift.iter().all(|&addend| addend == affine.shift[0]) {
            for &bias in &old {
                forbid_absorbing(affine.shift[0], bias, dtype)?;
            }
        }
        let (rows, columns) = old_shape.split_at(old_shape.len().saturating_sub(1));
        let is_per_channel = columns.iter().all(|&size| size == 1 || size == self.channels);
        Skip::unless(is_per_channel, "the bias does not have one number for each channel")?;
        let beta = if let Op::Gemm(op) = &node.op { op.beta.into() } else { 1.0 };
        let shape = [rows, &[self.channels]].concat();
        let plan = Broadcast::new(&shape, [old_shape, &[self.channels]]);
        let bias =
            plan.offsets().map(|[k, channel]| beta * old[k] * affine.scale[channel] + affine.shift[channel]);
        rounded(dtype, shape, bias.collect()).map(Some)
    }

    fn scaled_weight(&self, scale: &[f64]) -> Result<Tensor, Skip> {
        let shape = self.weight.shape();
        let dtype = self.weight.dtype();
        // The weight as runs that each belong to one channel. A ConvTranspose repeats its channels within a group.
        let (run, groups) = match &self.graph[self.node].op {
            Op::ConvTranspose(op) => (shape[2..].iter().product(), op.conv.groups),
            Op::MatMul | Op::Gemm(Gemm { trans_b: false, .. }) => (1, 1),
            _ => (self.weight.len() / self.channels, 1),
        };
        let runs_per_group = self.weight.len() / run / groups;
        let channels_per_group = self.channels / groups;
        Skip::unless(shape[0].is_multiple_of(groups), "the weight does not divide into its groups")?;
        let mut values = self.weight.to_f64s().unwrap_or_default();
        let mut largest = vec![0f64; self.channels];
        for (index, run) in values.chunks_mut(run).enumerate() {
            let channel = index / runs_per_group * channels_per_group + index % channels_per_group;
            for value in run.iter_mut() {
                *value *= scale[channel];
            }
            if dtype == DType::F16 {
                largest[channel] = run.iter().fold(largest[channel], |most, value| most.max(value.abs()));
            }
        }
        let is_precise = |&most: &f64| most == 0.0 || most >= f16::MIN_POSITIVE.to_f64();
        Skip::unless(largest.iter().all(is_precise), "the new weights would be too small for float16")?;
        rounded(dtype, shape.to_vec(), values)
    }
}

fn rounded(dtype: DType, shape: Vec<usize>, values: Vec<f64>) -> Result<Tensor, Skip> {
    let most = match dtype {
        DType::F16 => f16::MAX.into(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    };
    if !values.iter().all(|value| value.abs() <= most) {
        return Err(Skip::declined(format!("the new weights would not be finite in {dtype}")));
    }
    Ok(Tensor::from_f64s(dtype, shape, values)?)
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fuse-scale";

    fn scaled(dtype: DType, factor: f64) -> Model {
        let mut net = Net::with_input_of(dtype, 17, &[1, 3, 4, 4]);
        let conv = net.plain_conv(net.x());
        let y = net.with_number(Binary::Mul, conv, factor);
        net.giving(&[y])
    }

    #[test]
    fn new_weights_must_fit_their_type() {
        rewrites(NAME, &scaled(DType::F16, 2.0), "Conv");
        rewrites(NAME, &scaled(DType::F64, 1e60), "Conv");
        declines(NAME, &scaled(DType::F32, f64::INFINITY), "not finite");
        declines(NAME, &scaled(DType::F16, 65000.0), "not be finite in float16");
        declines(NAME, &scaled(DType::F16, 1e-6), "too small for float16");
    }

    #[test]
    fn a_huge_addend_rounds() {
        let mut net = Net::with_input(17, &[2, 2]);
        let weight = net.positive_weights(&[2, 2]);
        let huge = net.filled(&[2], 12_582_912.0);
        let product = net.add(Gemm::default(), &[net.x(), weight, huge]);
        let y = net.with_number(Binary::Mul, product, 2.0);
        declines(NAME, &net.giving(&[y]), "rounds");
        let product = net.add(Op::MatMul, &[net.x(), weight]);
        let y = net.add(Binary::Sub, &[product, huge]);
        assert_eq!(
            operators(&verified(&crate::recipes::named(NAME).unwrap(), &net.giving(&[y])).0),
            "Gemm Mul MatMul Sub"
        );
    }

    #[test]
    fn the_layer_keeps_its_name() {
        let result = rewrites(NAME, &scaled(DType::F32, 2.0), "Conv");
        assert!(result.graph().nodes().all(|node| result.graph()[node].name() == "conv"));
    }

    #[test]
    fn nothing_else_may_read_the_layer() {
        let mut net = Net::with_input(17, &[1, 3, 4, 4]);
        let conv = net.plain_conv(net.x());
        let doubled = net.with_number(Binary::Mul, conv, 2.0);
        declines(NAME, &net.giving(&[doubled, conv]), "graph output");
        let sum = net.add(Binary::Add, &[doubled, conv]);
        declines(NAME, &net.giving(&[sum]), "another reader");
    }

    #[test]
    fn a_shared_weight_is_never_copied() {
        let twice = |op| {
            let mut net = Net::with_input(17, &[2, 16]);
            let weight = net.positive_weights(&[16, 16]);
            let first = net.add(Op::MatMul, &[net.x(), weight]);
            let second = net.add(Op::MatMul, &[first, weight]);
            let y = net.with_number(op, second, 2.0);
            net.giving(&[y])
        };
        declines(NAME, &twice(Binary::Mul), "is shared");
        rewrites(NAME, &twice(Binary::Add), "MatMul Gemm");
    }

    #[test]
    fn the_weight_must_be_a_constant_matrix_of_floats() {
        let product = |dtype, weight: fn(&mut Net) -> ValueId| {
            let mut net = Net::with_input_of(dtype, 17, &[2, 2]);
            let weight = weight(&mut net);
            let product = net.add(Op::MatMul, &[net.x(), weight]);
            let factor =
                net.constant(if dtype.is_float() { Tensor::scalar(2f32) } else { Tensor::scalar(2) });
            let y = net.add(Binary::Div, &[product, factor]);
            net.giving(&[y])
        };
        let dequantized = |net: &mut Net| {
            let inputs = [net.constant(Tensor::vector([1i8, 2])), net.filled(&[], 0.5)];
            net.add(Op::DequantizeLinear(Quantization::default()), &inputs)
        };
        declines(NAME, &product(DType::F32, dequantized), "quantized");
        declines(NAME, &product(DType::F32, |net| net.x()), "not constant");
        declines(NAME, &product(DType::F32, |net| net.positive_weights(&[2])), "not a matrix");
        declines(NAME, &product(DType::F32, |net| net.positive_weights(&[2, 0])), "empty");
        declines(NAME, &product(DType::I32, |net| net.constant(Tensor::vector([1, 2]))), "not float");
        declines(NAME, &overridable(&scaled(DType::F32, 2.0)), "override");
    }
}
