//! One run of both models, side by side.

use std::collections::HashSet;

use super::compare::{Leeway, compare, is_identical};
use super::response::{Glimpse, Outputs};
use super::schedule::Schedule;
use super::side::{Lack, Side};
use super::steps::{Pair, Step};
use super::{Difference, Method, Sampler, Unverified, Verification, VerifyError};
use crate::graph::{Graph, NodeId, ValueSet};
use crate::ops::{Binary, Op, Unary};
use crate::tensor::Tensor;

/// What all runs share.
pub(super) struct Plan<'a> {
    graphs: [&'a Graph; 2],
    steps: Vec<Step>,
    schedules: [Schedule; 2],
    varying: [ValueSet; 2],
    /// Whether the original rounds floats to integers anywhere.
    rounds: bool,
}

impl<'a> Plan<'a> {
    pub fn new(graphs: [&'a Graph; 2], steps: Vec<Step>) -> Self {
        let wanted =
            |side: usize| steps.iter().map(move |step| step.pairs.iter().map(|pair| pair[side]).collect());
        let schedules = [0, 1].map(|side| Schedule::new(graphs[side], wanted(side)));
        let rounds = graphs[0].nodes().any(|node| is_rounding(graphs[0], node));
        Self { graphs, steps, schedules, varying: graphs.map(super::steps::varying), rounds }
    }

    /// Adds what it finds to `verification`, and stops at the first difference.
    pub fn run(
        &self,
        sampler: Sampler,
        given: &[(String, Tensor)],
        verification: &mut Verification,
        report: &dyn Fn(f64),
    ) -> Result<Outputs, VerifyError> {
        (verification.runs, verification.tensors) = (verification.runs + 1, 0);
        let sides =
            [0, 1].map(|side| Side::new(self.graphs[side], &self.schedules[side], &self.varying[side]));
        let reported = verification.unverified.iter().map(|gap| gap.tensor.clone()).collect();
        let (inexact, outputs) = (ValueSet::new(self.graphs[0]), Outputs::new());
        let mut trial = Trial {
            plan: self,
            sides,
            sampler,
            verification,
            reported,
            inexact,
            outputs,
            source: Source::Given,
        };
        trial.feed(given);
        for step in 0..self.steps.len() {
            trial.take(step)?;
            if trial.verification.difference.is_some() {
                break;
            }
            report((step + 1) as f64 / self.steps.len() as f64);
        }
        Ok(trial.outputs)
    }
}

struct Trial<'a, 'b> {
    plan: &'a Plan<'a>,
    sides: [Side<'a>; 2],
    sampler: Sampler<'b>,
    verification: &'a mut Verification,
    /// The names in `verification.unverified`.
    reported: HashSet<String>,
    /// The original's tensors whose counterparts do not have the same bits.
    inexact: ValueSet,
    outputs: Outputs,
    source: Source,
}

/// Where the values that the models now work on come from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The caller's inputs, on which the original must work.
    Given,
    /// Random inputs, which the original may refuse.
    Random,
    /// Random values in place of results too, which neither model may ever meet.
    StandIns,
}

impl Trial<'_, '_> {
    fn feed(&mut self, given: &[(String, Tensor)]) {
        let [original, other] = self.plan.graphs;
        for (&a, &b) in original.inputs().iter().zip(other.inputs()) {
            let is_given = given.iter().any(|(name, _)| name == original[a].name());
            if let Some(tensor) = (!is_given).then(|| self.sampler.draw(a, None)).flatten() {
                self.share([a, b], tensor);
                self.source = Source::Random;
            }
        }
        for (name, tensor) in given {
            for (side, graph) in self.sides.iter_mut().zip(self.plan.graphs) {
                graph.find_value(name).into_iter().for_each(|value| side.set(value, Ok(tensor.clone())));
            }
        }
    }

    fn share(&mut self, pair: Pair, tensor: Tensor) {
        self.sides.iter_mut().zip(pair).for_each(|(side, value)| side.set(value, Ok(tensor.clone())));
    }

    fn take(&mut self, index: usize) -> Result<(), VerifyError> {
        let (original, step) = (self.plan.graphs[0], &self.plan.steps[index]);
        let first_operand =
            |pair: &Pair| self.sides[0].get(original[original[pair[0]].producer()?].input(0)?).ok();
        let like = first_operand(&step.pairs[0]).map(|tensor| (tensor.dtype(), tensor.shape().to_vec()));
        // The same node gives the same bits for the same bits. Where its results jump, it would turn
        // an error that was just found small enough into a large one.
        let is_adopted = step.untouched.is_some_and(|node| {
            is_discontinuous(original, node)
                || !original[node].reads().any(|value| self.inexact.contains(value))
        });
        let adopted: HashSet<_> = step.pairs.iter().map(|pair| pair[1]).filter(|_| is_adopted).collect();
        self.sides[0].advance(index, &HashSet::new());
        self.sides[1].advance(index, &adopted);
        for &pair in &step.pairs {
            let expected = self.sides[0].get(pair[0]);
            let found = if is_adopted { expected.clone() } else { self.sides[1].get(pair[1]) };
            let tensor = original[pair[0]].name().to_owned();
            match (expected, found) {
                (Ok(expected), Ok(found)) => self.check(pair, expected, &found),
                (Err(Lack::Failed(why)), _) if self.source == Source::Given => {
                    return Err(VerifyError::Original { tensor, why });
                }
                (Ok(_), Err(Lack::Failed(why))) if self.source != Source::StandIns => {
                    self.verification.difference.get_or_insert(Difference::Tensor { tensor, why });
                }
                (Err(lack), found) | (found, Err(lack)) => {
                    if step.untouched.is_none() && self.reported.insert(tensor.clone()) {
                        self.verification.unverified.push(Unverified { tensor, why: lack.why() });
                    }
                    (self.source, self.verification.method) = (Source::StandIns, Method::Regions);
                    if let Some(stand_in) = found.ok().or_else(|| self.sampler.draw(pair[0], like.as_ref())) {
                        self.share(pair, stand_in);
                    }
                }
            }
            self.sides.iter_mut().zip(pair).for_each(|(side, value)| side.release(value));
        }
        Ok(())
    }

    fn check(&mut self, pair: Pair, expected: Tensor, found: &Tensor) {
        let (original, verification) = (self.plan.graphs[0], &mut *self.verification);
        let is_quantized = self.plan.rounds && expected.dtype().is_integer() && expected.dtype().bits() <= 16;
        let jumps = original[pair[0]].producer().is_some_and(|node| jumps(&original[node].op));
        let leeway = Leeway { tolerance: verification.tolerance, is_quantized, jumps };
        match compare(original[pair[0]].name(), &expected, found, leeway) {
            Ok(error) => verification.largest_error = verification.largest_error.max(error),
            Err(difference) => {
                verification.difference.get_or_insert(*difference);
                return;
            }
        }
        verification.tensors += 1;
        if is_quantized {
            verification.method = verification.method.max(Method::Stretches);
        }
        if original[pair[0]].is_output() && self.source != Source::StandIns {
            self.outputs.extend(Glimpse::of(&expected).map(|glimpse| (pair[0], glimpse)));
        }
        if is_quantized || jumps || is_identical(&expected, found) {
            self.share(pair, expected);
        } else {
            self.inexact.extend([pair[0]]);
        }
    }
}

fn is_rounding(graph: &Graph, node: NodeId) -> bool {
    match &graph[node].op {
        Op::QuantizeLinear(_) | Op::DynamicQuantizeLinear | Op::Quantized(_) => true,
        Op::Cast { to } if to.is_integer() && to.bits() <= 16 => {
            graph[node].inputs().any(|value| graph[value].fact().dtype.is_float())
        }
        _ => false,
    }
}

/// Whether the slightest change of an operand can change an element of the result by much.
fn jumps(op: &Op) -> bool {
    match op {
        Op::Unary(op) => matches!(op, Unary::Ceil | Unary::Floor | Unary::Round | Unary::Sign),
        Op::Binary(op) => op.is_comparison() || matches!(op, Binary::Mod { .. }),
        op => matches!(op, Op::ArgMax(_) | Op::ArgMin(_) | Op::TopK { .. }),
    }
}

fn is_discontinuous(graph: &Graph, node: NodeId) -> bool {
    let op = &graph[node].op;
    jumps(op)
        || matches!(op, Op::Ensemble(_))
        || graph[node].outputs().all(|value| !graph[value].fact().dtype.is_float())
}
