//! One run of both models, side by side.

use std::collections::HashSet;

use super::compare::{Agreement, compare};
use super::findings::Findings;
use super::leeway::{Leeway, is_discontinuous, is_narrow, outliers};
use super::plan::Plan;
use super::side::{Lack, Side};
use super::steps::{Pair, Step};
use super::{Difference, Method, Sampler, VerifyError};
use crate::graph::{NodeId, ValueSet};
use crate::tensor::{DType, Tensor};

/// On an operand of fewer elements, a step takes less time than waking a thread.
const FEWEST_FOR_THREADS: usize = 4096;

/// What sets a run apart from the others, besides its shapes and its seed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Probe {
    Plain,
    /// Random floats lie between zero and one, for models that take their root or logarithm.
    Positive,
    /// The conditions of rewritten Ifs have this value.
    Branch(bool),
}

pub(super) struct Trial<'a, 'b> {
    plan: &'a Plan<'a>,
    probe: Probe,
    sampler: Sampler<'b>,
    findings: &'b mut Findings<'a>,
    sides: [Side<'a>; 2],
    /// The original's tensors whose counterparts do not have the same bits.
    inexact: ValueSet,
    source: Source,
}

/// Where the values that the models now work on come from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The caller's inputs, on which the original must work.
    Given,
    /// Random inputs, which the original may refuse.
    Random,
    /// Other values in place of results too, which neither model may ever meet.
    StandIns,
}

impl<'a, 'b> Trial<'a, 'b> {
    pub fn new(
        plan: &'a Plan<'a>,
        probe: Probe,
        mut sampler: Sampler<'b>,
        findings: &'b mut Findings<'a>,
    ) -> Self {
        sampler.is_positive = probe == Probe::Positive;
        let sides =
            [0, 1].map(|side| Side::new(plan.graphs[side], &plan.schedules[side], &plan.varying[side]));
        Self {
            plan,
            probe,
            sampler,
            findings,
            sides,
            inexact: ValueSet::new(plan.graphs[0]),
            source: Source::Given,
        }
    }

    /// Adds to the findings, up to the first difference. Tells `report` the share that is done.
    pub fn run(mut self, given: &[(String, Tensor)], report: &dyn Fn(f64)) -> Result<(), VerifyError> {
        self.findings.verification.runs += 1;
        self.findings.verification.tensors = 0;
        self.feed(given);
        for step in 0..self.plan.steps.len() {
            self.take(step)?;
            if self.findings.verification.difference.is_some() {
                break;
            }
            report((step + 1) as f64 / self.plan.steps.len() as f64);
        }
        Ok(())
    }

    fn feed(&mut self, given: &[(String, Tensor)]) {
        let [original, other] = self.plan.graphs;
        for (&a, &b) in original.inputs().iter().zip(other.inputs()) {
            let is_given = given.iter().any(|(name, _)| name == original[a].name());
            if let Some(tensor) = (!is_given).then(|| self.sampler.draw(a, None)).flatten() {
                self.source = Source::Random;
                self.share([a, b], tensor);
            }
        }
        for (name, tensor) in given {
            for (side, graph) in self.sides.iter_mut().zip(self.plan.graphs) {
                graph.find_value(name).into_iter().for_each(|value| side.set(value, Ok(tensor.clone())));
            }
        }
        if let Probe::Branch(_) = self.probe {
            self.source = Source::StandIns;
        }
    }

    /// Lets both models go on from `tensor`.
    fn share(&mut self, pair: Pair, mut tensor: Tensor) {
        if let Probe::Branch(condition) = self.probe
            && self.plan.branches.conditions.contains(&pair[0])
        {
            tensor = Tensor::scalar(condition).reshaped(tensor.shape().to_vec()).unwrap_or(tensor);
        }
        self.sides.iter_mut().zip(pair).for_each(|(side, value)| side.set(value, Ok(tensor.clone())));
    }

    fn take(&mut self, index: usize) -> Result<(), VerifyError> {
        let (original, step) = (self.plan.graphs[0], &self.plan.steps[index]);
        let first_operand =
            |pair: &Pair| self.sides[0].get(original[original[pair[0]].producer()?].input(0)?).ok();
        let like = first_operand(&step.pairs[0]).map(|tensor| (tensor.dtype(), tensor.shape().to_vec()));
        // The same node gives the same bits for the same bits, so it need not run twice.
        let is_adopted = step.untouched.is_some_and(|node| {
            is_discontinuous(original, node)
                || !original[node].reads().any(|value| self.inexact.contains(value))
        });
        let adopted: HashSet<_> = step.pairs.iter().map(|pair| pair[1]).filter(|_| is_adopted).collect();
        let [a, b] = &mut self.sides;
        let (mut first, mut second) = (|| a.advance(index, &HashSet::new()), || b.advance(index, &adopted));
        if like.as_ref().is_some_and(|(_, shape)| shape.iter().product::<usize>() < FEWEST_FOR_THREADS) {
            first();
            second();
        } else {
            rayon::join(first, second);
        }
        for &pair in &step.pairs {
            let expected = self.sides[0].get(pair[0]);
            let found = if is_adopted { expected.clone() } else { self.sides[1].get(pair[1]) };
            let name = original[pair[0]].name();
            match (expected, found) {
                (Ok(expected), Ok(found)) => self.check(step, pair, expected, &found),
                (Err(Lack::Failed(why)), _) if self.source == Source::Given => {
                    return Err(VerifyError::Original { tensor: name.into(), why });
                }
                (Ok(_), Err(Lack::Failed(why))) if self.source != Source::StandIns => {
                    self.findings.add_difference(Difference::Tensor { tensor: name.into(), why });
                }
                (Err(lack), found) | (found, Err(lack)) => {
                    if step.untouched.is_none() {
                        self.findings.add_gap(name, lack.why());
                    }
                    (self.source, self.findings.verification.method) = (Source::StandIns, Method::Regions);
                    if let Some(stand_in) = found.ok().or_else(|| self.sampler.draw(pair[0], like.as_ref())) {
                        self.share(pair, stand_in);
                    }
                }
            }
            self.sides.iter_mut().zip(pair).for_each(|(side, value)| side.release(value));
        }
        Ok(())
    }

    fn check(&mut self, step: &Step, pair: Pair, expected: Tensor, found: &Tensor) {
        let (original, verification) = (self.plan.graphs[0], &mut self.findings.verification);
        let value = &original[pair[0]];
        let outliers = |node: NodeId| outliers(&original[node].op, expected.len(), step.untouched.is_some());
        let leeway = Leeway {
            tolerance: verification.tolerance,
            is_quantized: self.plan.rounds && is_narrow(expected.dtype()),
            outliers: value.producer().map_or(0, outliers),
        };
        let agreement = match compare(value.name(), &expected, found, leeway) {
            Ok(agreement) => agreement,
            Err(difference) => return self.findings.add_difference(*difference),
        };
        verification.tensors += 1;
        if let Agreement::Within(error) | Agreement::Faint(error) = agreement {
            verification.largest_error = verification.largest_error.max(error);
        }
        // A rounding to so few bits that falls the other way spreads, and grows from layer to layer.
        let is_coarse = leeway.is_quantized || expected.dtype() == DType::F16;
        if is_coarse {
            verification.method = verification.method.max(Method::Stretches);
        }
        let is_rewritten = step.untouched.is_none() && self.plan.varying[0].contains(pair[0]);
        if is_rewritten || value.is_output() && self.source != Source::StandIns {
            self.findings.observe(pair[0], &expected, agreement, is_rewritten);
        }
        if is_coarse || matches!(agreement, Agreement::Exact | Agreement::Excused) {
            self.share(pair, expected);
        } else {
            self.inexact.extend([pair[0]]);
        }
    }
}
