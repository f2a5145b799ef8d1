//! One run: both models on one set of inputs, side by side.

use super::both::Both;
use super::checkpoints::{Checkpoint, Pair};
use super::compare::{Agreement, compare};
use super::comparison::Comparison;
use super::error::VerifyError;
use super::findings::Findings;
use super::inputs::Sampler;
use super::leeway::{Leeway, is_discontinuous};
use super::nudge::{nudged, roundings};
use super::options::Report;
use super::outcome::{Difference, Method};
use super::probe::Probe;
use super::runner::{Missing, Runner};
use super::stand_in;
use crate::graph::{Graph, ValueId, ValueSet};
use crate::tensor::{DType, Fact, Tensor};

/// On an operand of fewer elements, a stretch takes less time than waking a thread.
const FEWEST_FOR_THREADS: usize = 4096;
/// Where random values decide a tensor's size, a run is given up past this many elements. A model whose other
/// tensors are large may go to [`MOST_GROWTH`] times the largest of those.
const MOST_RANDOM_ELEMENTS: usize = 1 << 24;
const MOST_GROWTH: usize = 16;

/// All that decides a run.
#[derive(Clone, Copy)]
pub(super) struct Setup<'a> {
    pub comparison: &'a Comparison<'a>,
    /// The original with the input shapes of this run, and the same ids.
    pub sized: &'a Graph,
    pub probe: &'a Probe,
    pub given: &'a [(String, Tensor)],
    pub seed: u64,
    /// Whether a nudged original runs too, to show how far rounding moves each tensor.
    pub measures_rounding: bool,
}

/// Where the values that the models now work on come from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The caller's inputs, on which the original must work.
    Given,
    /// Random inputs, which the original may refuse.
    Random,
    /// Made-up values in place of some results, which neither model may ever meet.
    StandIns,
}

pub(super) struct Run<'a, 'f> {
    setup: Setup<'a>,
    findings: &'f mut Findings,
    sampler: Sampler<'a>,
    runners: Both<Runner<'a>>,
    nudged_original: Option<Runner<'a>>,
    nudges: fastrand::Rng,
    /// The most roundings in one result on the original's way to the checkpoint at hand.
    roundings: usize,
    /// The original's tensors whose counterparts agree with them, but not in every bit.
    inexact: ValueSet,
    source: Source,
    /// The last stand-in whose shape had to be guessed.
    guessed: Option<ValueId>,
    most_elements: usize,
    tensors_compared: usize,
    is_given_up: bool,
}

impl<'a, 'f> Run<'a, 'f> {
    pub fn new(setup: Setup<'a>, findings: &'f mut Findings) -> Self {
        let Comparison { graphs, itineraries, varying, .. } = setup.comparison;
        let forced = setup.probe.forced();
        let original = || Runner::new(graphs.original, &itineraries.original, &varying.original, forced);
        let other = Runner::new(graphs.other, &itineraries.other, &varying.other, forced);
        let sizes = setup.sized.values().filter_map(|value| setup.sized[value].fact().element_count());
        let largest = sizes.max().unwrap_or(0);
        Self {
            setup,
            findings,
            sampler: Sampler::probing(setup.sized, setup.seed, setup.probe),
            runners: Both { original: original(), other },
            nudged_original: setup.measures_rounding.then(original),
            nudges: fastrand::Rng::with_seed(setup.seed),
            roundings: 1,
            inexact: ValueSet::new(graphs.original),
            source: Source::Given,
            guessed: None,
            most_elements: largest.saturating_mul(MOST_GROWTH).max(MOST_RANDOM_ELEMENTS),
            tensors_compared: 0,
            is_given_up: false,
        }
    }

    /// Adds to the findings, up to the first difference.
    pub fn finish(mut self, report: Report) -> Result<(), VerifyError> {
        self.feed();
        let count = self.setup.comparison.checkpoints.len();
        for checkpoint in 0..count {
            self.visit(checkpoint)?;
            if self.findings.has_difference() || self.is_given_up {
                break;
            }
            report((checkpoint + 1) as f64 / count as f64)?;
        }
        self.findings.verification.runs += 1;
        if !self.setup.probe.is_far_fetched() {
            self.findings.verification.tensors = self.tensors_compared;
        }
        Ok(())
    }

    fn original(&self) -> &'a Graph {
        self.setup.comparison.graphs.original
    }

    /// Gives both models their inputs: the caller's, and random ones for the rest.
    fn feed(&mut self) {
        let Both { original, other } = self.setup.comparison.graphs;
        let given = self.setup.given;
        // Given values may also be for initializers, which only one of the models may have.
        for (name, tensor) in given {
            match (original.find_value(name), other.find_value(name)) {
                (Some(original), Some(other)) => self.share(Pair { original, other }, tensor.clone()),
                (Some(original), None) => self.set_in_original(original, tensor.clone()),
                (None, _) => {}
            }
        }
        for input in original.inputs().iter().copied().zip(other.inputs().iter().copied()).map(Pair::from) {
            let is_given = given.iter().any(|(name, _)| name == self.name(input));
            if !is_given && let Some(tensor) = self.sampler.draw(input.original, None) {
                self.source = Source::Random;
                self.share(input, tensor);
            }
        }
        // A forced branch gets values that no input may lead to, so a failure there is no difference.
        if self.setup.probe.forced().is_some() {
            self.source = Source::StandIns;
        }
    }

    /// Lets both models go on from `tensor`.
    fn share(&mut self, pair: Pair, tensor: Tensor) {
        let tensor = self.as_forced(pair.original, tensor);
        self.runners.other.set(pair.other, tensor.clone());
        self.set_in_original(pair.original, tensor);
    }

    fn set_in_original(&mut self, value: ValueId, tensor: Tensor) {
        if let Some(runner) = &mut self.nudged_original {
            runner.set(value, nudged(&tensor, self.roundings, &mut self.nudges));
        }
        self.runners.original.set(value, tensor);
    }

    /// `tensor`, unless `value` is a forced condition. That is replaced for all its readers, since one model may
    /// have a Where in place of the other's If.
    fn as_forced(&self, value: ValueId, tensor: Tensor) -> Tensor {
        let name = self.original()[value].name();
        match self.setup.probe.forced().and_then(|forced| forced.conditions.get(name)) {
            Some(&condition) => Tensor::scalar(condition).reshaped(tensor.shape().to_vec()).unwrap_or(tensor),
            None => tensor,
        }
    }

    /// Takes both models to checkpoint number `index`, and compares its tensors.
    fn visit(&mut self, index: usize) -> Result<(), VerifyError> {
        let checkpoint = &self.setup.comparison.checkpoints[index];
        let first_operand = self.first_operand(checkpoint);
        let runs_once = self.runs_once(checkpoint);
        // The other model's tensors that it need not compute.
        let mut provided = Vec::new();
        if runs_once {
            provided.extend(checkpoint.pairs.iter().map(|pair| pair.other));
        }
        let is_small =
            first_operand.as_ref().and_then(Fact::element_count).is_some_and(|n| n < FEWEST_FOR_THREADS);
        self.advance(index, &provided, is_small);

        for &pair in &checkpoint.pairs {
            let expected = self.runners.original.get(pair.original);
            let found = if runs_once { expected.clone() } else { self.runners.other.get(pair.other) };
            match (expected, found) {
                (Ok(expected), _) if self.is_overgrown(&expected) => self.give_up(index, pair, &expected),
                (Ok(expected), Ok(found)) => self.check(checkpoint, pair, expected, &found),
                // The original fails on the caller's own inputs.
                (Err(Missing::Failed(why)), _) if self.source == Source::Given => {
                    return Err(VerifyError::Original { tensor: self.name(pair).into(), why });
                }
                // Either model may fail where a probe has taken it, which proves nothing.
                (Err(Missing::Failed(_)), _) | (_, Err(Missing::Failed(_)))
                    if self.setup.probe.is_far_fetched() =>
                {
                    self.is_given_up = true;
                }
                // Only the other model fails, on values that it could really meet.
                (Ok(_), Err(Missing::Failed(why))) if self.source != Source::StandIns => {
                    self.findings.add_difference(Difference::Tensor { tensor: self.name(pair).into(), why });
                }
                // There is nothing to compare, but the tensors after this one may still be.
                (Err(missing), counterpart) | (counterpart, Err(missing)) => {
                    if checkpoint.is_changed() {
                        self.findings.add_unverified(self.name(pair), self.explain(missing));
                    }
                    self.stand_in(pair, counterpart.ok(), first_operand.as_ref());
                }
            }
            self.release(pair);
        }
        Ok(())
    }

    fn name(&self, pair: Pair) -> &'a str {
        self.original()[pair.original].name()
    }

    /// The type and shape of what the original's node at `checkpoint` reads first, if that is at hand.
    fn first_operand(&self, checkpoint: &Checkpoint) -> Option<Fact> {
        let node = self.original()[checkpoint.pairs[0].original].producer()?;
        let operand = self.runners.original.get(self.original()[node].input(0)?).ok()?;
        Some(Fact::from(operand).without_content())
    }

    /// Whether the other model may take over the original's results. The same node gives the same bits for the
    /// same bits; and one that jumps would only turn the rounding of its operands into a difference.
    fn runs_once(&self, checkpoint: &Checkpoint) -> bool {
        let Some(node) = checkpoint.unchanged_node else { return false };
        let has_exact_operands = self.original()[node].reads().all(|value| !self.inexact.contains(value));
        has_exact_operands || is_discontinuous(self.original(), node)
    }

    /// Runs each model's stretches up to `checkpoint`: at the same time, unless that `is_small`.
    fn advance(&mut self, checkpoint: usize, provided: &[ValueId], is_small: bool) {
        let Both { original, other } = &mut self.runners;
        if is_small {
            original.advance(checkpoint, &[]);
            other.advance(checkpoint, provided);
        } else {
            rayon::join(|| original.advance(checkpoint, &[]), || other.advance(checkpoint, provided));
        }
        if let Some(runner) = &mut self.nudged_original {
            runner.advance(checkpoint, &[]);
            let stretches = &self.setup.comparison.itineraries.original.stretches[checkpoint];
            let nodes = stretches.iter().flat_map(|stretch| &stretch.nodes);
            self.roundings = nodes.map(|&node| roundings(self.setup.sized, node)).max().unwrap_or(1);
        }
    }

    fn release(&mut self, pair: Pair) {
        self.runners.original.release(pair.original);
        self.runners.other.release(pair.other);
        if let Some(runner) = &mut self.nudged_original {
            runner.release(pair.original);
        }
    }

    /// Compares the two values of `pair`, and decides which of them the models go on from.
    fn check(&mut self, checkpoint: &Checkpoint, pair: Pair, expected: Tensor, found: &Tensor) {
        let Setup { comparison, probe, .. } = self.setup;
        let tolerance = self.findings.verification.tolerance;
        let mut leeway =
            Leeway::new(self.original(), pair.original, &expected, tolerance, comparison.quantizes);
        if let Some(node) = checkpoint.unchanged_node {
            leeway.allow_for_poles(&self.original()[node].op, expected.len());
        }
        if let Probe::Loud { .. } = probe {
            leeway.allow_for_loud_inputs();
        }
        let when_nudged = self.nudged_original.as_ref().and_then(|runner| runner.get(pair.original).ok());
        let agreement = match compare(self.name(pair), &expected, found, leeway, when_nudged.as_ref()) {
            Ok(agreement) => agreement,
            // The models need not overflow in the same places.
            Err(difference) if probe.is_far_fetched() && difference.is_about_overflow() => {
                self.is_given_up = true;
                return;
            }
            Err(difference) => return self.findings.add_difference(*difference),
        };
        self.tensors_compared += 1;

        // A rounding to so few bits that falls the other way would spread, and grow from layer to layer.
        let is_coarse = leeway.is_quantized || expected.dtype() == DType::F16;
        if !probe.is_far_fetched() {
            self.record(checkpoint, pair, &expected, agreement, is_coarse);
        }
        let is_close = matches!(agreement, Agreement::Within(_) | Agreement::Faint(_));
        if is_close && !is_coarse && !probe.is_far_fetched() {
            // Each model goes on from its own value, so that errors add up as they will in use.
            self.inexact.extend([pair.original]);
            if let (Some(runner), Some(tensor)) = (&mut self.nudged_original, when_nudged) {
                runner.set(pair.original, nudged(&tensor, self.roundings, &mut self.nudges));
            }
        } else {
            self.share(pair, expected);
        }
    }

    /// Adds to the findings that the models agree on `pair`, and how the tensor responded to the inputs.
    fn record(
        &mut self,
        checkpoint: &Checkpoint,
        pair: Pair,
        tensor: &Tensor,
        agreement: Agreement,
        is_coarse: bool,
    ) {
        let value = &self.original()[pair.original];
        self.findings.add_agreement(value.name(), agreement);
        if is_coarse {
            self.findings.add_method(Method::Stretches);
        }
        let is_changed =
            checkpoint.is_changed() && self.setup.comparison.varying.original.contains(pair.original);
        let is_true_output = value.is_output() && self.source != Source::StandIns;
        if is_changed || is_true_output {
            self.findings.add_response(self.original(), pair.original, tensor, agreement, is_changed);
        }
    }

    /// Lets both models go on from the value that one of them has for `pair`, or else from random ones.
    fn stand_in(&mut self, pair: Pair, known: Option<Tensor>, first_operand: Option<&Fact>) {
        self.source = Source::StandIns;
        self.findings.add_method(Method::Regions);
        if let Some(tensor) = known {
            return self.share(pair, tensor);
        }
        if self.setup.sized[pair.original].fact().fixed_shape().is_none() {
            self.guessed = Some(pair.original);
        }
        if let Some(guess) = stand_in::guess(self.setup.sized, pair.original, first_operand)
            && let Some(tensor) = self.sampler.draw(pair.original, Some(&guess))
        {
            self.share(pair, tensor);
        }
    }

    /// A node that refuses a guessed shape is not at fault, so its own complaint would mislead.
    fn explain(&self, missing: Missing) -> String {
        match (missing, self.guessed) {
            (Missing::Failed(_), Some(guessed)) => format!(
                "it comes after `{}`, which cannot be computed and whose shape the model does not declare",
                self.original()[guessed].name()
            ),
            (Missing::Failed(why) | Missing::Unsupported(why), _) => why,
        }
    }

    fn is_overgrown(&self, tensor: &Tensor) -> bool {
        self.source != Source::Given && tensor.len() > self.most_elements
    }

    /// Ends the run at checkpoint number `index`, before the nodes after an overgrown tensor take hours.
    fn give_up(&mut self, index: usize, pair: Pair, tensor: &Tensor) {
        self.is_given_up = true;
        if self.setup.probe.is_far_fetched() {
            return;
        }
        let why =
            format!("random inputs make `{}` {} elements long; try real ones", self.name(pair), tensor.len());
        for checkpoint in self.setup.comparison.checkpoints[index..].iter().filter(|left| left.is_changed()) {
            self.findings.add_unverified(self.name(checkpoint.pairs[0]), why.clone());
        }
    }
}
