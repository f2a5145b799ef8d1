//! Attention, and rotary embeddings.
//!
//! Inside, queries, keys and values have four axes: batch, heads, tokens, and the features of one head.

use super::{Builder, Kind, Results, Term};
use crate::ops::{Binary, Halt, Inferred, Op, Reduction, Unary, ensure};
use crate::tensor::{DType, Dim};

/// The attributes of ONNX's Attention. The default is plain attention between inputs of four axes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Attention {
    pub is_causal: bool,
    /// How many heads share the last axis of the queries, and of the keys and values, if these have three axes.
    pub query_heads: usize,
    pub key_heads: usize,
    /// The factor of the scores, if it is not one over the root of a head's size.
    pub scale: Option<f32>,
    /// If positive, scores are squeezed to within this much of zero.
    pub softcap: f32,
    /// Which of [`Attended::stages`] is the fourth result.
    pub stage: usize,
    /// How many tokens before and after its own a query sees, if not all.
    pub left_window: Option<usize>,
    pub right_window: Option<usize>,
}

/// The attributes of RotaryEmbedding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rotary {
    /// Whether the features that turn together are neighbours, rather than half of the turning ones apart.
    pub is_interleaved: bool,
    pub heads: usize,
    /// How many features of each head turn; zero for all.
    pub features: usize,
}

/// What attention gives.
pub(super) struct Attended<'a> {
    pub output: Term<'a>,
    /// The scores when scaled, when capped, with the bias, and after the softmax.
    pub stages: [Term<'a>; 4],
}

impl From<Attention> for Op {
    fn from(attention: Attention) -> Self {
        Kind::Attention(attention).into()
    }
}

impl Attention {
    pub(super) fn is_windowed(&self) -> bool {
        self.left_window.is_some() || self.right_window.is_some()
    }

    pub(super) fn attend<'a>(
        &self,
        [queries, keys, values]: [Term<'a>; 3],
        bias: Option<Term<'a>>,
    ) -> Inferred<Attended<'a>> {
        let [_, heads, _, width] = queries.dims()?;
        let [_, key_heads, _, _] = keys.dims()?;
        let scale = match (self.scale, width.fixed()) {
            (Some(scale), _) => queries.number(scale),
            (None, Some(width)) => queries.number((width as f64).sqrt().recip()),
            (None, None) => queries.sketch(&[]),
        };
        // Query heads that share a key head multiply as one head with more tokens, so that no key is copied.
        let grouped_product = |left: Term<'a>, right: Term<'a>| -> Inferred<Term<'a>> {
            if heads.unify(&key_heads).is_some() && heads.fixed().is_some() == key_heads.fixed().is_some() {
                return Ok(left.matmul(right));
            }
            let [batch, _, tokens, depth] = left.dims()?;
            let group = heads.over(&key_heads);
            let divides = group.fixed().is_some() || heads.fixed().zip(key_heads.fixed()).is_none();
            ensure!(divides, "{heads} query heads do not divide among {key_heads} key heads");
            let product =
                left.reshape(&[batch.clone(), key_heads.clone(), group.times(&tokens), depth]).matmul(right);
            let [.., columns] = product.dims::<4>()?;
            Ok(product.reshape(&[batch, heads.clone(), tokens, columns]))
        };
        let scaled = grouped_product(queries * scale, keys.transpose(&[0, 1, 3, 2]))?;
        let capped = if self.softcap > 0.0 {
            (scaled / self.softcap).unary(Unary::Tanh) * self.softcap
        } else {
            scaled
        };
        let biased = capped.plus(bias);
        let weights = biased.apply(Op::Softmax { axis: -1, flatten: false }, &[]);
        Ok(Attended { output: grouped_product(weights, values)?, stages: [scaled, capped, biased, weights] })
    }

    /// Whether each query may see each key, unless all may. The first query is token number `offset` of the keys.
    pub(super) fn visible<'a>(
        &self,
        node: &'a Builder,
        queries: &Dim,
        keys: &Dim,
        offset: Term<'a>,
    ) -> Option<Term<'a>> {
        let most_ahead = if self.is_causal { Some(0) } else { self.right_window };
        if most_ahead.is_none() && self.left_window.is_none() {
            return None;
        }
        let ahead = node.positions(keys) - (node.positions(queries).unsqueeze(&[1]) + offset);
        let right = most_ahead.map(|most| ahead.binary(Binary::LessOrEqual, ahead.number(most as f64)));
        let left =
            self.left_window.map(|most| ahead.binary(Binary::GreaterOrEqual, ahead.number(-(most as f64))));
        left.into_iter().chain(right).reduce(|left, right| left.binary(Binary::And, right))
    }
}

pub(super) fn attention<'a>(node: &'a Builder, op: &Attention) -> Results<'a> {
    let is_packed = node.input(0).rank()? == 3;
    let with_heads =
        |port, heads| if is_packed { split_heads(node.input(port), heads) } else { Ok(node.input(port)) };
    let queries = with_heads(0, op.query_heads)?;
    let keys = after(node.optional(4), with_heads(1, op.key_heads)?);
    let values = after(node.optional(5), with_heads(2, op.key_heads)?);

    let bias = bias(node, op, queries, keys)?;
    let Attended { mut output, mut stages } =
        op.attend([queries, keys, values.cast(queries.dtype())], bias)?;
    // A query that sees no key gives zeros, where the softmax gives NaN. Causality alone leaves each query a key.
    let may_hide_all = node.optional(3).is_some() || node.optional(6).is_some() || op.is_windowed();
    if may_hide_all && let Some(bias) = bias {
        let is_blind =
            bias.reduce(Reduction::Max, &[-1]).binary(Binary::Equal, bias.number(f64::NEG_INFINITY));
        output = is_blind.select(output.number(0), output);
        stages[3] = is_blind.select(output.number(0), stages[3]);
    }
    let scores =
        *stages.get(op.stage).ok_or_else(|| Halt::Invalid(format!("it has no output mode {}", op.stage)))?;
    Ok(vec![if is_packed { join_heads(output)? } else { output }, keys, values, scores])
}

/// What is added to the scores: the mask, and minus infinity for each key that a query must not see.
fn bias<'a>(
    node: &'a Builder,
    op: &Attention,
    queries: Term<'a>,
    keys: Term<'a>,
) -> Inferred<Option<Term<'a>>> {
    let [_, _, query_count, _] = queries.dims()?;
    let [_, _, key_count, _] = keys.dims()?;
    let lengths = node.optional(6).map(|lengths| lengths.along(0, 4));
    let offset = match (node.optional(4), lengths) {
        (Some(past), _) => node.size(&past.dims::<4>()?[2]),
        (None, Some(lengths)) => lengths - node.size(&query_count),
        (None, None) => node.size(&0.into()),
    };
    let mut terms = Vec::new();
    if let Some(mask) = node.optional(3) {
        let mask =
            if mask.dtype() == DType::Bool { hiding(mask, queries) } else { mask.cast(queries.dtype()) };
        terms.push(lengthened(mask, &key_count)?);
    }
    if let Some(visible) = op.visible(node, &query_count, &key_count, offset) {
        terms.push(hiding(visible, queries));
    }
    if let Some(lengths) = lengths {
        terms.push(hiding(node.positions(&key_count).binary(Binary::Less, lengths), queries));
    }
    Ok(terms.into_iter().reduce(|sum, term| sum + term))
}

/// Zero where `is_visible` and minus infinity elsewhere, with the type of `like`.
pub(super) fn hiding<'a>(is_visible: Term<'a>, like: Term<'a>) -> Term<'a> {
    is_visible.select(like.number(0), like.number(f64::NEG_INFINITY))
}

/// A mask that is too short hides the remaining keys.
fn lengthened<'a>(mask: Term<'a>, keys: &Dim) -> Inferred<Term<'a>> {
    let mut shape = mask.shape()?;
    let Some(length) = shape.pop() else { return Ok(mask.unsqueeze(&[0])) };
    Ok(match length.fixed().zip(keys.fixed()) {
        Some((length, keys)) => mask.pad(-1, 0, keys.saturating_sub(length) as i64, f64::NEG_INFINITY),
        None if length.is_same(keys) => mask,
        None => mask.sketch(&[shape, vec![keys.clone()]].concat()),
    })
}

/// The tokens of `past`, if there is one, and then those of `new`.
pub(super) fn after<'a>(past: Option<Term<'a>>, new: Term<'a>) -> Term<'a> {
    past.map_or(new, |past| past.concat(2, new))
}

/// From batch, tokens and features to batch, heads, tokens and features.
pub(super) fn split_heads(packed: Term<'_>, heads: usize) -> Inferred<Term<'_>> {
    Ok(by_heads(packed, heads)?.transpose(&[0, 2, 1, 3]))
}

pub(super) fn join_heads(split: Term<'_>) -> Inferred<Term<'_>> {
    let [batch, heads, tokens, width] = split.dims()?;
    Ok(split.transpose(&[0, 2, 1, 3]).reshape(&[batch, tokens, heads.times(&width)]))
}

fn by_heads(packed: Term<'_>, heads: usize) -> Inferred<Term<'_>> {
    let [batch, tokens, features] = packed.dims()?;
    let divides = heads > 0 && features.fixed().is_none_or(|features| features % heads == 0);
    ensure!(divides, "{features} features do not divide into {heads} heads");
    Ok(packed.reshape(&[batch, tokens, heads.into(), features.over(&heads.into())]))
}

pub(super) fn rotary<'a>(node: &'a Builder, op: &Rotary) -> Inferred<Term<'a>> {
    let tables = [node.input(1), node.input(2)];
    let angles = match node.optional(3) {
        Some(positions) => tables.map(|table| table.gather(0, positions)),
        None => tables,
    };
    rotate(node.input(0), angles, op)
}

/// Turns pairs of features. The cosines and sines have an axis for the batch, the tokens and the pairs.
pub(super) fn rotate<'a>(input: Term<'a>, angles: [Term<'a>; 2], op: &Rotary) -> Inferred<Term<'a>> {
    let is_packed = input.rank()? == 3;
    let x = if is_packed { by_heads(input, op.heads)? } else { input };
    let [cos, sin] = angles.map(|angles| angles.unsqueeze(&[if is_packed { 2 } else { 1 }]));
    let [outer, middle, inner, width] = x.dims()?;
    let Some(width) = width.fixed() else { return Ok(input.sketch(&input.shape()?)) };
    let turning = if op.features == 0 { width } else { op.features };
    ensure!(
        turning <= width && turning.is_multiple_of(2),
        "it cannot turn {turning} of {width} features in pairs"
    );

    let end = turning as i64;
    let [first, second] = if op.is_interleaved {
        [x.stride(3, 0, end, 2), x.stride(3, 1, end, 2)]
    } else {
        [x.slice(3, 0, end / 2), x.slice(3, end / 2, end)]
    };
    let real = first * cos - second * sin;
    let imaginary = first * sin + second * cos;
    let mut turned = if op.is_interleaved {
        let pairs = real.unsqueeze(&[4]).concat(4, imaginary.unsqueeze(&[4]));
        pairs.reshape(&[outer, middle, inner, turning.into()])
    } else {
        real.concat(3, imaginary)
    };
    if turning < width {
        turned = turned.concat(3, x.slice(3, end, i64::MAX));
    }
    Ok(turned.reshape(&input.shape()?))
}
