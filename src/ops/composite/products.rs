//! Convolutions and matrix products with something before or after them.

use super::{Builder, Results, Term};
use crate::ops::{Conv, Gemm, Halt, Inferred, Op, Unary, Window, ensure};
use crate::tensor::{DType, Dim};

/// What follows the sums of a FusedConv or a FusedGemm.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum FusedActivation {
    #[default]
    None,
    Unary(Unary),
    Clip {
        min: f32,
        max: f32,
    },
}

/// `alpha` times a product. Each operand may first have its last two axes swapped, or its first axis moved to
/// before the last.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct FusedMatMul {
    pub alpha: f32,
    pub transposes: [bool; 2],
    pub moves_first_axis: [bool; 2],
}

impl FusedActivation {
    fn of<'a>(&self, sums: Term<'a>) -> Term<'a> {
        match *self {
            Self::None => sums,
            Self::Unary(function) => sums.unary(function),
            Self::Clip { min, max } => sums.apply(Op::Clip, &[sums.number(min), sums.number(max)]),
        }
    }
}

pub(super) fn fused_conv<'a>(node: &'a Builder, conv: &Conv, activation: &FusedActivation) -> Term<'a> {
    let [sums] = node.add_node(conv.clone().into(), &[0, 1, 2].map(|port| node.optional(port)));
    activation.of(sums.plus(node.optional(3)))
}

pub(super) fn fused_gemm<'a>(node: &'a Builder, gemm: &Gemm, activation: &FusedActivation) -> Term<'a> {
    let [sums] = node.add_node((*gemm).into(), &[0, 1, 2].map(|port| node.optional(port)));
    activation.of(sums)
}

pub(super) fn fused_matmul<'a>(node: &'a Builder, op: &FusedMatMul) -> Inferred<Term<'a>> {
    let operand = |port: usize| -> Inferred<Term<'a>> {
        let rank = node.input(port).rank()?;
        let mut perm: Vec<_> = (0..rank).collect();
        if rank >= 2 && op.moves_first_axis[port] {
            perm[..rank - 1].rotate_left(1);
        }
        if rank >= 2 && op.transposes[port] {
            perm.swap(rank - 2, rank - 1);
        }
        Ok(node.input(port).transpose(&perm))
    };
    let product = operand(0)?.matmul(operand(1)?);
    Ok(if op.alpha == 1.0 { product } else { product * op.alpha })
}

/// Every token times every group's matrix, of which each token then picks its own. Gathering the matrices first
/// would take less arithmetic, but a copy of one for each token.
pub(super) fn grouped(node: &Builder, trans_b: bool) -> Term<'_> {
    let weights = if trans_b { node.input(1).transpose(&[0, 2, 1]) } else { node.input(1) };
    let by_token = node.input(0).matmul(weights).transpose(&[1, 0, 2]).plus(node.optional(3));
    by_token.apply(Op::GatherND { batch_dims: 1 }, &[node.input(2).cast(DType::I64).unsqueeze(&[2])])
}

pub(super) fn dynamic_product(node: &Builder) -> Term<'_> {
    let [bytes, scale, zero_point] = node.add_node(Op::DynamicQuantizeLinear, &[node.optional(0)]);
    let [sums] = node
        .add_node(Op::MatMulInteger, &[Some(bytes), node.optional(1), Some(zero_point), node.optional(3)]);
    (sums.cast(DType::F32) * (scale * node.input(2))).plus(node.optional(4))
}

pub(super) fn scaled_integer_product(node: &Builder) -> Term<'_> {
    let [sums] = node.add_node(Op::MatMulInteger, &[0, 1, 4, 5].map(|port| node.optional(port)));
    (sums.cast(DType::F32) * (node.input(2) * node.input(3))).plus(node.optional(6))
}

/// A depthwise convolution over the past samples and the new ones, and the samples that the next call needs.
pub(super) fn causal_conv(node: &Builder, dilation: usize, is_activated: bool) -> Results<'_> {
    let input = node.input(0);
    let weights = node.input(1);
    let [_, _, length] = input.dims()?;
    let [channels, _, kernel] = weights.dims()?;
    let (channels, kernel) = channels.fixed().zip(kernel.fixed()).ok_or(Halt::Undetermined)?;
    ensure!((1..=crate::limits::WINDOW).contains(&dilation), "a dilation of {dilation} is out of range");
    let history = (kernel.saturating_sub(1) as i64).saturating_mul(dilation as i64);
    let samples = match node.optional(3) {
        Some(past) => past.concat(2, input),
        None => input.pad(2, history, 0, 0.0),
    };
    let state = if history == 0 { samples.slice(2, 0, 0) } else { samples.slice(2, -history, i64::MAX) };
    if length == Dim::Fixed(0) {
        return Ok(vec![input, state]);
    }
    let conv = Conv::new(Window::default().with_dilations([dilation])).with_groups(channels);
    let [sums] = node.add_node(conv.into(), &[Some(samples), Some(weights), node.optional(2)]);
    let output = if is_activated { sums.unary(Unary::Swish { alpha: 1.0 }) } else { sums };
    Ok(vec![output.reshape(&input.shape()?), state])
}
