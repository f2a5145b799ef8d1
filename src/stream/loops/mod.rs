//! Runs a model's large tensors in bands inside Loops, so that onnxruntime holds little and any size is taken.
//!
//! One Loop is a *pass*. A node that needs all of a tensor must wait for the pass that computes it, so
//! squeeze-and-excite takes two:
//!
//! ```text
//! x = Conv(image)             pass 0: x and its mean, by bands. It stores x
//! s = Sigmoid(Mean(x))        between the passes: s, which is small
//! y = Conv(x * s)             pass 1: y, by bands, from the stored x
//! ```
//!
//! If `x` is too large to store, and more arithmetic is allowed, pass 1 computes it again.

mod bands;
mod cuts;
mod normalize;
mod passes;
mod roles;
mod sizes;
mod stack;
mod write;

use std::ops::RangeInclusive;

use super::StreamError;
use super::samples::{Samples, resized};
use crate::graph::{Folding, Graph};
use crate::memory::Io;
use crate::tensor::Fact;
pub(crate) use cuts::Cuts;
use passes::Plan;
use roles::Roles;

/// Tensors of up to so many bytes may stay whole. The first of these with which the budget is met is taken.
const WHOLE_BYTES: [usize; 4] = [usize::MAX, 4 << 20, 64 << 10, 1 << 10];

/// A test takes this share of each planned size, within these bounds. Some models enlarge a small input a lot.
const TEST_SHARE: usize = 12;
const TEST_SIZES: RangeInclusive<usize> = 5..=37;

/// What a plan must keep to.
pub(crate) struct Limits {
    /// `None` for as little as can be.
    pub bytes: Option<usize>,
    pub io: Io,
    /// The most multiply-adds, over those of the original.
    pub arithmetic: f64,
    /// The axis to prefer for the bands.
    pub axis: Option<usize>,
}

/// A graph with its large tensors in Loops.
pub(crate) struct Looped {
    /// `None` if it needs none.
    pub graph: Option<Graph>,
    pub passes: usize,
    /// What onnxruntime is expected to hold at the planned size, with the Loops and without.
    pub bytes: usize,
    pub bytes_before: usize,
    /// The multiply-adds, over those of the original.
    pub arithmetic: f64,
    /// Input shapes that make a quick test, with a few turns of each Loop.
    pub test_shapes: Vec<Vec<Fact>>,
}

/// What can be had of a model that does not fit.
pub(crate) struct Shortfall {
    /// The least budget that can be met, and the part of it that inputs and outputs take.
    pub least: usize,
    pub io_bytes: usize,
    /// The name of the largest tensor that is held whole at that peak.
    pub largest: Option<String>,
    /// The least arithmetic with which the budget can be met, if it can.
    pub arithmetic: Option<f64>,
}

/// Fits `graph` for inputs with the `planned` facts.
pub(crate) fn fit_in_loops(
    graph: &Graph,
    planned: &[Fact],
    limits: &Limits,
) -> Result<Result<Looped, Shortfall>, StreamError> {
    let sample = graph.with_input_facts(planned, Folding::Small)?;
    let mut results = sample.nodes().flat_map(|node| sample[node].outputs());
    if let Some(unknown) =
        results.find(|value| sample[value].is_used() && sample[value].fact().bytes().is_none())
    {
        return Err(StreamError::UnknownSize { tensor: sample[unknown].name().into() });
    }

    let mut candidates = Vec::new();
    for whole_bytes in WHOLE_BYTES {
        let candidate = Candidate::new(graph, &sample, planned, whole_bytes, limits)?;
        let fits = candidate.plans.iter().any(|plan| limits.allow(plan));
        candidates.push(candidate);
        if fits {
            break;
        }
    }
    let all =
        || candidates.iter().flat_map(|candidate| candidate.plans.iter().map(move |plan| (candidate, plan)));
    let cheap = all().filter(|(_, plan)| plan.arithmetic <= limits.arithmetic);
    let leanest = cheap.min_by_key(|(_, plan)| plan.least_bytes);
    let chosen = match limits.bytes {
        None => leanest,
        Some(_) => all()
            .filter(|(_, plan)| limits.allow(plan))
            .min_by(|a, b| a.1.arithmetic.total_cmp(&b.1.arithmetic)),
    };
    let Some((candidate, plan)) = chosen else {
        let small_enough = all().filter(|(_, plan)| Some(plan.least_bytes) <= limits.bytes);
        return Ok(Err(Shortfall {
            least: leanest.map_or(0, |(_, plan)| plan.least_bytes),
            io_bytes: passes::io_bytes(&sample, limits.io),
            largest: leanest.and_then(|(candidate, plan)| Some(candidate.graph[plan.largest?].name().into())),
            arithmetic: small_enough.map(|(_, plan)| plan.arithmetic).reduce(f64::min),
        }));
    };

    let budget = limits.bytes.unwrap_or(plan.least_bytes);
    let mut bytes = plan.least_bytes;
    let mut timings = Vec::new();
    let mut fewest_turns = usize::MAX;
    for pass in &plan.passes {
        let bands =
            bands::choose(candidate.samples.first(), &candidate.roles, pass, budget - pass.held_bytes)?;
        bytes = bytes.max(pass.held_bytes + bands.bytes);
        fewest_turns = fewest_turns.min(bands.turns);
        timings.push(bands.timing);
    }
    let looped = match plan.passes.is_empty() {
        true => None,
        false => Some(write::write(&candidate.graph, &candidate.samples, &candidate.roles, plan, &timings)?),
    };
    Ok(Ok(Looped {
        graph: looped,
        passes: plan.passes.len(),
        bytes,
        bytes_before: candidates[0].plans[0].least_bytes,
        arithmetic: plan.arithmetic,
        test_shapes: test_shapes(graph, &sample, fewest_turns),
    }))
}

impl Limits {
    fn allow(&self, plan: &Plan) -> bool {
        plan.arithmetic <= self.arithmetic && self.bytes.is_some_and(|bytes| plan.least_bytes <= bytes)
    }
}

/// The plans for one size up to which tensors may stay whole.
struct Candidate {
    /// With its large normalisations spelled out.
    graph: Graph,
    samples: Samples,
    roles: Roles,
    plans: Vec<Plan>,
}

impl Candidate {
    fn new(
        open: &Graph,
        sample: &Graph,
        planned: &[Fact],
        whole_bytes: usize,
        limits: &Limits,
    ) -> Result<Self, StreamError> {
        let graph = normalize::spelled_out(open, sample, whole_bytes, limits.axis)?;
        let samples = Samples::around(&graph, graph.with_input_facts(planned, Folding::Small)?)?;
        let roles = Roles::of(&samples, whole_bytes, limits.axis);
        let plans = Plan::all(samples.first(), &roles, limits.io)?;
        Ok(Self { graph, samples, roles, plans })
    }
}

/// A narrow input that takes a few turns where `sample` takes so many `turns`, and a small one.
fn test_shapes(open: &Graph, sample: &Graph, turns: usize) -> Vec<Vec<Fact>> {
    let mut shapes = Vec::new();
    for is_tall in [true, false] {
        // A model may need more than the least size, to mirror its borders for instance.
        let with_factor = |factor: usize| {
            resized(open, sample, |size| {
                let small = factor * (size.known / TEST_SHARE).clamp(*TEST_SIZES.start(), *TEST_SIZES.end());
                match size.number {
                    _ if size.is_batch => size.known,
                    0 if is_tall => size.at_least(small + 2 * size.known / turns),
                    0 => size.at_least(small - 1),
                    _ => size.at_least(small),
                }
            })
        };
        let graph = [1, 4, 16].into_iter().find_map(with_factor).unwrap_or_else(|| sample.clone());
        shapes.push(graph.inputs().iter().map(|input| graph[input].fact().clone()).collect());
    }
    shapes.dedup();
    shapes
}
