//! Tree ensembles, one row and one node at a time.

use super::number::{load, store};
use super::{Call, Evaluated, apply};
use crate::ops::{Ensemble, Op};
use crate::tensor::Tensor;

/// A classifier's labels, and the scores.
pub(super) fn predict(call: &Call, ensemble: &Ensemble) -> Evaluated<Vec<Tensor>> {
    let input = call.input(0)?;
    let scoring = &ensemble.scoring;
    let rows = call.shape()[0];
    let round = Ensemble::rounding(input.dtype());
    let features: Vec<_> = load::<f64>(input).into_iter().map(round).collect();
    let mut classes = Vec::new();
    let mut scores = vec![0.0; rows * scoring.targets];
    for (row, scores) in scores.chunks_mut(scoring.targets).enumerate() {
        let mut tallies = vec![None; scoring.targets];
        for vote in ensemble.forest.votes_for(&features[row * (features.len() / rows)..]) {
            tallies[vote.target] = scoring.aggregate.add(tallies[vote.target], vote.weight, round);
        }
        scoring.add_base(&mut tallies, round);
        scoring.scores(&tallies, scores);
        classes.push(scoring.class(&tallies) as i64);
    }
    let classes = Tensor::vector(classes);
    let labels =
        ensemble.labels().map(|labels| apply(&Op::Gather { axis: 0 }, &[Some(labels), Some(&classes)]));
    let scores =
        call.results.get(usize::from(labels.is_some())).map(|(dtype, shape)| store(*dtype, shape, &scores));
    labels.into_iter().chain(scores).collect()
}
