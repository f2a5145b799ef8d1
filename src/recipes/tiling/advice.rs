//! What more arithmetic, or a little more memory, would buy.

use serde::Serialize;

use super::planner::{Freedom, Planner, layers_of};
use super::solution::Solution;
use super::{Arithmetic, Budget, Fit, TileError};
use crate::bands::{Layers, Profile, reorder};
use crate::graph::Graph;
use crate::memory::Io;
use crate::progress::Progress;
use crate::words::grouped;

/// The factors that a refusal may name, before `any`, and how many of them it tries in full.
const FACTORS: [f64; 10] = [1.02, 1.05, 1.1, 1.25, 1.5, 2.0, 3.0, 4.0, 6.0, 10.0];
const MOST_TRIED: usize = 2;

/// The factors on the curve of memory against arithmetic.
const CURVE: [f64; 6] = [1.0, 1.05, 1.1, 1.5, 2.0, 4.0];

/// A plan of this many actions is slow to load. A larger budget is named if it takes this many times fewer.
const MANY_ACTIONS: usize = 10_000;
const FAR_FEWER: usize = 3;
/// The larger budgets that are tried, in percent of the least peak.
const ROOMIER_PERCENT: [usize; 3] = [103, 110, 125];

/// The least memory under one limit on arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tradeoff {
    /// The limit, as a factor of the untiled model's multiply-adds.
    pub max_arithmetic: f64,
    /// The least budget that `fit` is sure to meet within it.
    pub peak_bytes: usize,
}

/// The least memory of `graph` at several factors.
pub(crate) fn tradeoff(graph: &Graph, io: Io, progress: &Progress) -> Result<Vec<Tradeoff>, TileError> {
    TileError::require_fixed_sizes(graph, 1)?;
    let mut graph = graph.clone();
    reorder(&mut graph, io);
    let mut curve = Vec::new();
    for arithmetic in CURVE.into_iter().filter_map(Arithmetic::times) {
        let peak_bytes = Fit { io, max_arithmetic: Some(arithmetic), ..Fit::new(Budget::Least) }
            .least(&graph, progress)?;
        curve.push(Tradeoff { max_arithmetic: arithmetic.factor(), peak_bytes });
    }
    Ok(curve)
}

impl Fit {
    /// A limit on arithmetic under which `graph` meets the budget, if it does not under this one.
    pub(crate) fn arithmetic_needed(
        &self,
        graph: &Graph,
        progress: &Progress,
    ) -> Result<Option<Arithmetic>, TileError> {
        let Some(budget) = self.budget.bytes() else { return Ok(None) };
        let mut graph = graph.clone();
        reorder(&mut graph, self.io);
        let layers = layers_of(&graph, Profile::onnxruntime(self.io), self.axis)?;
        for arithmetic in promising_factors(&layers, self.freedom(), budget, progress)? {
            let freer = Self { max_arithmetic: Some(arithmetic), ..*self };
            if freer.least(&graph, progress)? <= budget {
                return Ok(Some(arithmetic));
            }
        }
        Ok(None)
    }

    /// The peak of the least plan for `graph`, or of the first within the budget.
    fn least(&self, graph: &Graph, progress: &Progress) -> Result<usize, TileError> {
        let (untiled, _) = self.peak(graph)?;
        self.with_least(graph, untiled, progress, |_, least, _| Ok(least.peak))
    }
}

/// A few factors above that of `freedom` whose estimates are within `ceiling`, from the least on.
pub(super) fn promising_factors(
    layers: &Layers,
    freedom: Freedom,
    ceiling: usize,
    progress: &Progress,
) -> Result<Vec<Arithmetic>, TileError> {
    let mut factors: Vec<_> = FACTORS.into_iter().filter_map(Arithmetic::times).collect();
    factors.push(Arithmetic::ANY);
    factors.retain(|&factor| factor > freedom.arithmetic);
    let planner = |arithmetic| Planner::new(layers, Freedom { arithmetic, ..freedom }, progress);

    // Bisection, which starts at `any`: most budgets that are refused are out of its reach too.
    // The factors before `too_low` are too low, and those from `enough` on are enough.
    let mut too_low = 0;
    let mut enough = factors.len();
    let mut next = factors.len().saturating_sub(1);
    while too_low < enough {
        if planner(factors[next])?.estimate() <= ceiling {
            enough = next;
        } else {
            too_low = next + 1;
        }
        next = too_low.midpoint(enough);
    }
    // Estimates are a little low, so the next factor may be needed, or the last.
    let enough = &factors[enough..];
    let mut promising: Vec<_> = enough.iter().take(MOST_TRIED).chain(enough.last()).copied().collect();
    promising.dedup();
    Ok(promising)
}

/// If `chosen` takes very many nodes, a sentence that names a slightly larger budget which takes far fewer.
pub(super) fn roomier<'a>(
    planner: &mut Planner<'a>,
    chosen: &Solution<'a>,
    least: &Solution<'a>,
) -> Option<String> {
    if chosen.actions < MANY_ACTIONS {
        return None;
    }
    for percent in ROOMIER_PERCENT {
        let budget = least.peak + least.peak / 100 * (percent - 100);
        let times = chosen.actions / planner.actions_within(budget, least).max(1);
        if times >= FAR_FEWER {
            return Some(format!(
                "A budget of {} bytes takes about {times} times fewer nodes",
                grouped(budget)
            ));
        }
    }
    None
}
