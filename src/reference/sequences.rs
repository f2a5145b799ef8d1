//! Operators that go through a sequence in order.

use std::collections::HashMap;

use super::lanes::Lanes;
use super::number::{load, store};
use super::reduce::log_sum_exp;
use super::{Call, Evaluated};
use crate::ops::{LinearAttention, TfIdfVectorizer, Weighting};
use crate::tensor::Tensor;

pub(super) fn log_cum_sum_exp(call: &Call, axis: i64) -> Evaluated {
    Lanes::new(call.input(0)?, [call.axis(axis)?])?.map(call.dtype(), call.shape(), &|lane: &mut Vec<f64>| {
        for place in 1..lane.len() {
            let total = lane[place - 1];
            let next = lane[place];
            let excess = (-(total - next).abs()).exp().ln_1p();
            // `ln_1p` keeps a small term beside a total of zero; the general form takes infinities and NaN.
            lane[place] =
                if excess.is_nan() { log_sum_exp(&[total, next]) } else { total.max(next) + excess };
        }
    })
}

pub(super) fn linear_attention(call: &Call, op: &LinearAttention) -> Evaluated<Vec<Tensor>> {
    let &[batch, length, features] = call.input(0)?.shape() else { return Ok(Vec::new()) };
    let heads = op.state_heads();
    let output_heads = op.output_heads();
    let key_width = features / op.query_heads;
    let value_width = call.shape()[2] / output_heads;
    let scale = if op.scale == 0.0 { (key_width as f64).sqrt().recip() } else { op.scale.into() };
    let [queries, keys, values, past, decay, beta] =
        [0, 1, 2, 3, 4, 5].map(|port| call.optional(port).map(load::<f64>).unwrap_or_default());

    let matrix_size = key_width * value_width;
    let mut state = if past.is_empty() { vec![0.0; batch * heads * matrix_size] } else { past };
    let mut output = Vec::with_capacity(call.len());
    let mut history = Vec::new();
    for token in 0..batch * length {
        let matrices = &mut state[token / length * heads * matrix_size..][..heads * matrix_size];
        for (head, matrix) in matrices.chunks_exact_mut(matrix_size).enumerate() {
            let place = token * heads + head;
            let key = &keys[place / (heads / op.key_heads) * key_width..][..key_width];
            let mut change = values[place * value_width..][..value_width].to_vec();
            if !decay.is_empty() {
                let is_per_row = decay.len() > batch * length * heads;
                for (index, element) in matrix.iter_mut().enumerate() {
                    *element *=
                        decay[if is_per_row { place * key_width + index / value_width } else { place }].exp();
                }
            }
            if !beta.is_empty() {
                let rate = beta[if beta.len() > batch * length { place } else { token }];
                for (change, known) in change.iter_mut().zip(read_out(matrix, key)) {
                    *change = rate * (*change - known);
                }
            }
            for (index, element) in matrix.iter_mut().enumerate() {
                *element += key[index / value_width] * change[index % value_width];
            }
        }
        for head in 0..output_heads {
            let query = &queries
                [(token * output_heads + head) / (output_heads / op.query_heads) * key_width..][..key_width];
            let matrix = &matrices[head / (output_heads / heads) * matrix_size..][..matrix_size];
            output.extend(read_out(matrix, query).map(|value| value * scale));
        }
        if call.results.len() > 2 {
            history.extend_from_slice(matrices);
        }
    }
    call.results
        .iter()
        .zip([output, state, history])
        .map(|((dtype, shape), values)| store(*dtype, shape, &values))
        .collect()
}

/// The value that `matrix` gives for `key`.
fn read_out<'a>(matrix: &'a [f64], key: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
    let width = matrix.len() / key.len();
    (0..width).map(move |column| {
        let column = matrix[column..].iter().step_by(width);
        key.iter().zip(column).map(|(a, b)| a * b).sum()
    })
}

pub(super) fn count_ngrams(call: &Call, op: &TfIdfVectorizer) -> Evaluated {
    let mut ngrams = Vec::new();
    for (index, &start) in op.starts.iter().enumerate() {
        let end = op.starts.get(index + 1).copied().unwrap_or(op.pool.len());
        ngrams.extend(op.pool[start..end].chunks_exact(index + 1));
    }
    let columns: HashMap<&[i64], usize> = ngrams.into_iter().zip(op.columns.iter().copied()).collect();
    let last = call.shape().len() - 1;

    Lanes::new(call.input(0)?, [last])?.map(call.dtype(), call.shape(), &|row: &mut Vec<f64>| {
        let mut counts = vec![0.0f64; call.shape()[last]];
        for length in op.shortest.max(1)..=op.longest.min(op.starts.len()) {
            // A single item has nothing to skip.
            let most_skipped = if length == 1 { 0 } else { op.most_skipped.min(row.len()) };
            for step in 1..=most_skipped + 1 {
                for start in 0..row.len().saturating_sub((length - 1) * step) {
                    let ngram: Vec<_> = (0..length).map(|k| row[start + k * step] as i64).collect();
                    if let Some(&column) = columns.get(&ngram[..]) {
                        counts[column] += 1.0;
                    }
                }
            }
        }
        let weight = |column: usize| op.weights.get(column).map_or(1.0, |&weight| f64::from(weight));
        let weighted = |(column, count): (usize, f64)| match op.weighting {
            Weighting::Tf => count,
            Weighting::Idf => count.min(1.0) * weight(column),
            Weighting::TfIdf => count * weight(column),
        };
        *row = counts.into_iter().enumerate().map(weighted).collect();
    })
}
