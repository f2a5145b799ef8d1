//! `MatMul(Softmax(MatMul(q, kᵀ) * scale + mask), v) = Attention(q, k, v, mask)`
//!
//! - The opset is 23 or later, and the type float16 or float32.
//! - `q`, `k` and `v` have four axes, or three for a single head. None is broadcast to the others.
//! - The scale is constant and positive. Any part of it may be applied to `q` or `k` instead.
//! - The mask is optional. It has an entry for each key, and does not widen the scores.
//! - Nothing else reads the scores or the weights, and no operand is quantised.
//!
//! Where the mask hides every key from a query with `-inf`, the formula gives NaN and Attention zeros. PyTorch
//! writes a Where after the Softmax to the same effect, which is taken in too.

use crate::formulas::{Product, either_way, made_by, never_widens, scalar_beside};
use crate::graph::{Build, Graph, NodeId, PatchBuilder, ValueId, reads_quantized};
use crate::ops::composite::Attention;
use crate::ops::{Binary, Op, Unary, axis_index};
use crate::recipes::simplify::permutation::{add_transpose, composed, transposed};
use crate::recipes::simplify::rounding::{Arithmetic, forbid_reordering};
use crate::rewrite::{Recipe, Skip};
use crate::tensor::{DType, Dim};

pub(super) struct FuseAttention;

impl Recipe for FuseAttention {
    fn name(&self) -> &str {
        "fuse-attention"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        let formula = Formula::ending_in(graph, node).ok_or(Skip::NoMatch)?;
        let result = graph[node].output(0).ok_or(Skip::NoMatch)?;
        let is_quantized = reads_quantized(graph, node) || reads_quantized(graph, formula.first_product);
        Skip::unless(!is_quantized, "it is quantized")?;
        let is_supported = matches!(graph[result].fact().dtype(), DType::F16 | DType::F32);
        Skip::unless(is_supported, "runtimes have it only for float16 and float32")?;
        Skip::unless(formula.scale > 0.0 && (formula.scale as f32).is_normal(), "its scale is not positive")?;
        let rank = formula.common_rank(graph)?;
        forbid_reordering(graph, result, Arithmetic::Approximate)?;

        let mut inputs =
            vec![formula.queries, turned_back(patch, formula.turned_keys, rank)?, formula.values];
        if let Some(mask) = formula.mask {
            inputs.push(full_mask(patch, &formula, mask, rank)?);
        }
        let heads = if rank == 3 { 1 } else { 0 };
        let scale = Some(formula.scale as f32);
        let attention = Attention { scale, query_heads: heads, key_heads: heads, ..Attention::default() };
        let fused = patch.add(attention, &inputs)?;
        // The first product must go. That fails if anything else still needs a tensor that follows from it.
        patch.consume(formula.first_product);
        Ok(patch.replace(result, fused)?)
    }

    fn enters_subgraphs(&self) -> bool {
        true
    }
}

struct Formula {
    queries: ValueId,
    /// The keys with their last two axes swapped, as the first product takes them.
    turned_keys: ValueId,
    values: ValueId,
    mask: Option<ValueId>,
    scale: f64,
    first_product: NodeId,
    scores: ValueId,
}

impl Formula {
    fn ending_in(graph: &Graph, last_product: NodeId) -> Option<Self> {
        let Op::MatMul = graph[last_product].op else { return None };
        let (weights, values) = either_way(graph, last_product).next()?;
        let weights = before_nan_guard(graph, weights).unwrap_or(weights);
        let (softmax, &Op::Softmax { axis, .. }) = graph.producer(weights)? else { return None };
        let rank = graph[weights].fact().rank()?;
        if axis_index(axis, rank).ok()? + 1 != rank {
            return None;
        }
        let biased = graph[softmax].input(0)?;
        let is_product = |value| made_by(graph, unscaled(graph, value).0, Op::MatMul).is_some();
        let (scaled, mask) = match made_by(graph, biased, Binary::Add) {
            Some(add) => {
                either_way(graph, add).find(|&(own, _)| is_product(own)).map(|(a, b)| (a, Some(b)))?
            }
            None => (biased, None),
        };
        let (scores, scale_of_scores) = unscaled(graph, scaled);
        let first_product = made_by(graph, scores, Op::MatMul)?;
        let (queries, scale_of_queries) = unscaled(graph, graph[first_product].input(0)?);
        let (turned_keys, scale_of_keys) = unscaled(graph, graph[first_product].input(1)?);
        let scale = scale_of_scores * scale_of_queries * scale_of_keys;
        Some(Self { queries, turned_keys, values, mask, scale, first_product, scores })
    }

    /// The rank of the queries, keys and values, if Attention can take them.
    fn common_rank(&self, graph: &Graph) -> Result<usize, Skip> {
        let leading = |value: ValueId| match graph[value].fact().shape() {
            Some([leading @ .., _, _]) if matches!(leading.len(), 1 | 2) => Ok(leading),
            _ => Err(Skip::declined("an operand is not known to have three or four axes")),
        };
        let batch_and_heads = leading(self.queries)?;
        for other in [leading(self.turned_keys)?, leading(self.values)?] {
            let is_same = other.len() == batch_and_heads.len()
                && other.iter().zip(batch_and_heads).all(|(a, b)| a.is_same(b));
            Skip::unless(is_same, "its operands may differ in their batch or their heads")?;
        }
        Ok(batch_and_heads.len() + 2)
    }
}

/// `x`, if `value` is `Where(IsNaN(x), 0, x)`.
fn before_nan_guard(graph: &Graph, value: ValueId) -> Option<ValueId> {
    let choice = &graph[made_by(graph, value, Op::Where)?];
    let tested = graph[made_by(graph, choice.input(0)?, Unary::IsNaN)?].input(0)?;
    let fill = scalar_beside(graph, choice.input(1)?, tested)?;
    (fill == 0.0 && choice.input(2) == Some(tested)).then_some(tested)
}

/// The tensor and the number whose product is `value`.
fn unscaled(graph: &Graph, value: ValueId) -> (ValueId, f64) {
    let product = Product::of(graph, value);
    match product.factors[..] {
        [only] => (only, product.coefficient),
        _ => (value, 1.0),
    }
}

/// Adds the keys with their last two axes swapped back. That undoes, or joins, the Transpose that made them.
fn turned_back(patch: &mut PatchBuilder, turned_keys: ValueId, rank: usize) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    let mut swap: Vec<_> = (0..rank).collect();
    swap.swap(rank - 2, rank - 1);
    let (source, perm) = match graph[turned_keys].producer().and_then(|node| transposed(graph, node)) {
        Some((source, perm)) => (source, composed(&perm, &swap)),
        None => (turned_keys, swap),
    };
    add_transpose(patch, source, perm)
}

/// Adds `mask` as Attention takes it: with a row for each query, which onnxruntime insists on, and four axes.
fn full_mask(
    patch: &mut PatchBuilder,
    formula: &Formula,
    mask: ValueId,
    rank: usize,
) -> Result<ValueId, Skip> {
    let graph = patch.graph();
    Skip::unless(never_widens(graph, mask, formula.scores), "the mask may widen the scores")?;
    let shape = graph[mask].fact().shape().unwrap_or_default();
    let scores = graph[formula.scores].fact().shape().unwrap_or_default();
    let spans = |from_end: usize| {
        let size = |shape: &[Dim]| shape.iter().rev().nth(from_end).cloned();
        size(shape).zip(size(scores)).is_some_and(|(own, full)| own.is_same(&full))
    };
    // Attention would take a shorter mask to hide the remaining keys.
    Skip::unless(spans(0), "the mask does not have an entry for each key")?;
    let mut mask = mask;
    if !spans(1) {
        let queries = patch.add(Op::Shape { start: -2, end: Some(-1) }, &[formula.queries])?;
        let one = patch.ints(&[1]);
        let rows = patch.concat(&[queries, one], 0)?;
        mask = patch.add(Op::Expand, &[mask, rows])?;
    }
    if rank == 3 && shape.len() == 3 {
        let heads = patch.ints(&[1]);
        mask = patch.add(Op::Unsqueeze, &[mask, heads])?;
    }
    Ok(mask)
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "fuse-attention";

    /// Attention of five queries over six keys. Returns the scores too.
    fn attention(opset: u32, leading: &[usize], mask: Option<&[usize]>) -> (Net, [ValueId; 2]) {
        let mut net = Net::new().in_opset(opset);
        let [queries, keys, values] =
            [[5, 4], [6, 4], [6, 3]].map(|own| net.input(&[leading, &own].concat()));
        let mut perm: Vec<_> = (0..leading.len() + 2).collect();
        perm.swap(leading.len(), leading.len() + 1);
        let turned = net.transpose(keys, &perm);
        let halved = net.with_number(Binary::Mul, queries, 0.5);
        let scores = net.add(Op::MatMul, &[halved, turned]);
        let mut biased = net.with_number(Binary::Div, scores, 1.5);
        if let Some(shape) = mask {
            let mask = net.input(shape);
            biased = net.add(Binary::Add, &[mask, biased]);
        }
        let weights = net.add(Op::Softmax { axis: -1, flatten: false }, &[biased]);
        let is_nan = net.add(Unary::IsNaN, &[weights]);
        let zero = net.filled(&[], 0.0);
        let guarded = net.add(Op::Where, &[is_nan, zero, weights]);
        let y = net.add(Op::MatMul, &[guarded, values]);
        (net, [y, scores])
    }

    fn model(opset: u32, leading: &[usize], mask: Option<&[usize]>) -> Model {
        let (net, [y, _]) = attention(opset, leading, mask);
        net.giving(&[y])
    }

    #[test]
    fn fuses_heads_scales_and_masks() {
        rewrites(NAME, &model(23, &[N, 2], None), "Attention");
        rewrites(NAME, &model(23, &[N, 2], Some(&[5, 6])), "Attention");
        rewrites(NAME, &model(23, &[N, 2], Some(&[N, 1, 1, 6])), "Shape Concat Expand Attention");
        rewrites(NAME, &model(23, &[2], Some(&[2, 5, 6])), "Unsqueeze Attention");
    }

    #[test]
    fn leaves_what_attention_cannot_take() {
        declines(NAME, &model(22, &[N, 2], None), "opset 22");
        declines(NAME, &model(23, &[], None), "three or four axes");
        declines(NAME, &model(23, &[1, 2], Some(&[5, 1])), "each key");
        declines(NAME, &model(23, &[1, 2], Some(&[3, 1, 5, 6])), "widen");
        let (net, outputs) = attention(23, &[1, 2], None);
        declines(NAME, &net.giving(&outputs), "output");
    }
}
