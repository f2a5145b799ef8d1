//! `Softmax(Q K) V`, over one block of keys after another.
//!
//! Bands of queries need all of K and V, and joining those takes their memory once more. In blocks, each is joined
//! on its own, and a band's scores are only as wide as a block. Each block gives its maximum score, its sum of
//! exponentials and its weighted sum of values, and these merge as any softmax in bands does.
//!
//! Scales, biases and masks between the product and the Softmax are cut with the keys. All is float32 or float64.

use std::ops::Range;

use crate::bands::{Reducer, Statistic};
use crate::graph::{Build, Graph, GraphError, NodeId, Patch, PatchBuilder, ValueId, reads_quantized};
use crate::ops::{Binary, Cuts, Op, Reduction, softmax_axes};
use crate::tensor::DType;

pub(super) const BLOCKS: usize = 4;

/// With fewer keys, the nodes of the merges cost more than the blocks save.
pub(super) const FEWEST_KEYS: usize = 512;

/// The most elementwise nodes between the product and the Softmax.
const MOST_ADJUSTMENTS: usize = 6;

/// Max broadcasts from this opset on.
const FIRST_OPSET: u32 = 8;

struct Attention {
    /// The product of queries and keys, then the nodes that adjust the scores.
    scoring: Vec<NodeId>,
    /// The product with the values.
    mixing: NodeId,
    keys: usize,
    /// The last axis of the scores.
    axis: usize,
}

/// Cuts the keys of each attention that has at least `fewest_keys` into `blocks`. `None` if there is none.
pub(super) fn in_key_blocks(
    graph: &Graph,
    recipe: &str,
    blocks: usize,
    fewest_keys: usize,
) -> Result<Option<Patch>, GraphError> {
    let mut patch = PatchBuilder::new(graph, recipe);
    let mut is_found = false;
    for attention in graph.nodes().filter_map(|node| Attention::around(graph, node)) {
        if attention.keys >= fewest_keys.max(blocks) {
            attention.write(&mut patch, blocks)?;
            is_found = true;
        }
    }
    if is_found { patch.finish().map(Some) } else { Ok(None) }
}

impl Attention {
    fn around(graph: &Graph, softmax: NodeId) -> Option<Self> {
        let Op::Softmax { axis, flatten } = graph[softmax].op else { return None };
        let scores = graph[softmax].input(0)?;
        let fact = graph[scores].fact();
        let last_axis = fact.rank()?.checked_sub(1)?;
        let is_over_keys = softmax_axes(axis, flatten, last_axis + 1).ok()? == (last_axis..last_axis + 1);
        if !is_over_keys || !matches!(fact.dtype(), DType::F32 | DType::F64) || graph.opset() < FIRST_OPSET {
            return None;
        }
        let is_product = |node: NodeId| {
            let of_matrices = graph[node].inputs().all(|operand| graph[operand].fact().rank() >= Some(2));
            graph[node].op == Op::MatMul && of_matrices && !reads_quantized(graph, node)
        };
        let weights = graph[softmax].output(0)?;
        let mixing = graph
            .sole_reader(weights)
            .filter(|&node| is_product(node) && graph[node].input(1) != Some(weights))?;

        // Back from the Softmax, along the operand that has the shape of the scores and is read only there.
        let mut scoring = Vec::new();
        let mut value = scores;
        while scoring.len() <= MOST_ADJUSTMENTS {
            graph.sole_reader(value)?;
            let node = graph[value].producer()?;
            scoring.insert(0, node);
            if is_product(node) {
                return Some(Self { scoring, mixing, keys: fact.size(last_axis)?, axis: last_axis });
            }
            if !graph[node].op.is_elementwise() {
                return None;
            }
            let carries_scores = |&operand: &ValueId| {
                let operand = &graph[operand];
                operand.fact().shape() == fact.shape()
                    && operand.fact().dtype() == fact.dtype()
                    && operand.producer().is_some()
            };
            value = graph[node].inputs().find(carries_scores)?;
        }
        None
    }

    fn write(&self, patch: &mut PatchBuilder, blocks: usize) -> Result<(), GraphError> {
        let graph = patch.graph();
        let mixing = &graph[self.mixing];
        let (Some(values), Some(result)) = (mixing.input(1), mixing.output(0)) else { return Ok(()) };
        patch.name_next(format!("{}/keys", graph[result].name()));

        // All cuts come first, so that nothing which is needed whole lies between the blocks' scores.
        let mut cuts = Vec::new();
        for block in 0..blocks {
            let keys = Cuts::anywhere(self.keys).band(block, blocks);
            cuts.push((self.cut_operands(patch, &keys)?, cut(patch, values, 1, &keys)?));
        }
        let reducer = Reducer { statistic: Statistic::Softmax, axes: vec![self.axis], keep_dims: true };
        let mut so_far: Option<Vec<ValueId>> = None;
        for (operands, values) in cuts {
            // Any value will do to start with: the first node is the product, which reads no scores.
            let mut scores = values;
            for (&node, operands) in self.scoring.iter().zip(operands) {
                let inputs: Vec<_> = operands.into_iter().map(|operand| operand.unwrap_or(scores)).collect();
                scores = patch.add(graph[node].op.clone(), &inputs)?;
            }
            let [top, weights] = reducer.exponentials(patch, scores)?;
            let own = vec![
                top,
                reducer.reduce(patch, Reduction::Sum, weights)?,
                patch.add(Op::MatMul, &[weights, values])?,
            ];
            so_far = Some(match so_far {
                // A softmax never asks for the band's share, so `top` only fills that place.
                Some(so_far) => reducer.merge(patch, &so_far, &own, |_| top)?,
                None => own,
            });
        }
        let Some(&[_, sum, weighted]) = so_far.as_deref() else { return Ok(()) };
        let mixed = patch.add(Binary::Div, &[weighted, sum])?;
        patch.replace(result, mixed)
    }

    /// The operands of each scoring node for these `keys`. `None` stands for the scores so far.
    fn cut_operands(
        &self,
        patch: &mut PatchBuilder,
        keys: &Range<usize>,
    ) -> Result<Vec<Vec<Option<ValueId>>>, GraphError> {
        let graph = patch.graph();
        let mut all = Vec::new();
        let mut scores = None;
        for &node in &self.scoring {
            let mut operands = Vec::new();
            for (port, operand) in graph[node].inputs().enumerate() {
                let is_queries = scores.is_none() && port == 0;
                if Some(operand) == scores {
                    operands.push(None);
                } else if is_queries {
                    operands.push(Some(operand));
                } else {
                    operands.push(Some(cut(patch, operand, 0, keys)?));
                }
            }
            all.push(operands);
            scores = graph[node].output(0);
        }
        Ok(all)
    }
}

/// `keys` of `value` along the axis that has `from_end` axes after it, unless it broadcasts there.
fn cut(
    patch: &mut PatchBuilder,
    value: ValueId,
    from_end: usize,
    keys: &Range<usize>,
) -> Result<ValueId, GraphError> {
    let fact = patch.fact(value);
    match fact.rank().and_then(|rank| rank.checked_sub(from_end + 1)) {
        Some(axis) if fact.size(axis) != Some(1) => patch.slice(value, axis, keys.clone()),
        _ => Ok(value),
    }
}
