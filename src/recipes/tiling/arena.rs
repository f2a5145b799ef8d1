//! Tiles a model until the arena of its lowered program is within a budget.
//!
//! The planner knows the bytes that are live. The arena is a little larger, by the gaps between tensors and by what
//! kernels need for themselves, and only lowering tells by how much. So each plan is lowered and measured.
//!
//! The smallest arena comes from a few plans that do not depend on the budget. A budget below it is refused, and any
//! other falls back on it.

use super::advice::promising_factors;
use super::fit::NAME;
use super::planner::{Freedom, Planner, layers_of};
use super::solution::Solution;
use super::{Arithmetic, Budget, Halo, TileError};
use crate::bands::{Profile, reorder};
use crate::graph::Graph;
use crate::memory::{Buffer, Io, Timeline, inner_peak, usage};
use crate::model::Model;
use crate::progress::Progress;
use crate::rewrite::RewriteError;

/// The ceilings, in percent of the least peak, of the plans among which the smallest arena is looked for. Fewer
/// bands can leave fewer gaps.
const CEILINGS_FOR_LEAST: [usize; 3] = [100, 103, 110];

/// A plan of more actions takes seconds to lower, so only the first of those ceilings is tried.
const MANY_ACTIONS: usize = 20_000;

/// A budget of this many times some plan's peak, plus these bytes, is roomy: its gaps should fit too, so the smallest
/// arena is not looked for first.
const ROOMY_FACTOR: usize = 2;
const ROOMY_BYTES: usize = 64 << 10;

/// How many ceilings a budget tries before it falls back.
const ATTEMPTS: usize = 4;

/// Each ceiling is at most this share of the peak of the plan before it, so that it gives another plan.
const MOST_SHARE_OF_LAST_PEAK: f64 = 0.98;

/// Gaps usually take 1/N of an arena.
const USUAL_GAPS: usize = 12;

/// What [`fit_arena`] is asked for.
#[derive(Clone, Debug)]
pub(crate) struct ArenaRequest {
    /// For the arena alone.
    pub room: Budget,
    /// As in [`Fit`](super::Fit).
    pub axis: Option<usize>,
    pub halo: Halo,
    pub max_arithmetic: Option<Arithmetic>,
    /// Whether inputs come, and outputs go, by rows along the first axis of the bands. Each row then passes once.
    pub streams_inputs: bool,
    pub streams_outputs: bool,
    pub progress: Progress,
}

impl From<Budget> for ArenaRequest {
    fn from(room: Budget) -> Self {
        Self {
            room,
            axis: None,
            halo: Halo::Carry,
            max_arithmetic: None,
            streams_inputs: false,
            streams_outputs: false,
            progress: Progress::default(),
        }
    }
}

impl ArenaRequest {
    fn profile(&self) -> Profile {
        Profile {
            streams_inputs: self.streams_inputs,
            streams_outputs: self.streams_outputs,
            ..Profile::lowered()
        }
    }
}

/// What `lower` makes of `model`, tiled so that its `arena` is within the request's room, or else as small as can be.
pub(crate) fn fit_arena<T, E: From<RewriteError>>(
    model: &Model,
    request: impl Into<ArenaRequest>,
    lower: impl Fn(&Model) -> Result<T, E>,
    arena: impl Fn(&T) -> usize,
) -> Result<T, E> {
    let request = request.into();
    let failed = |error: TileError| E::from(error.of_recipe(NAME));
    let profile = request.profile();
    let model = ordered(model).map_err(failed)?;
    let layers = layers_of(model.graph(), profile, request.axis).map_err(failed)?;
    let mut untiled = Timeline::of(&model.graph().at_largest(), profile.io).peak();
    if request.streams_inputs {
        // Without bands, all the rows of the inputs are in the arena at once.
        untiled += model.graph().inputs().iter().map(|&input| layers.groups.bytes(input)).sum::<usize>();
    }

    let freedom = Freedom::new(request.halo, request.max_arithmetic);
    let cancelled = |cancelled| failed(TileError::Cancelled(cancelled));
    let mut planner = Planner::new(&layers, freedom, &request.progress).map_err(cancelled)?;
    let room = request.room.bytes().unwrap_or(0);
    let roomy_peak = room.saturating_sub(ROOMY_BYTES) / ROOMY_FACTOR;
    let least = planner.least(untiled, roomy_peak).map_err(cancelled)?;
    let is_large = least.actions > MANY_ACTIONS;
    // The fastest plan within a ceiling, lowered, and the peak that the planner gives for it.
    let mut lower_within = |ceiling: usize| {
        let solution = if ceiling < untiled {
            planner.fastest(ceiling, &least).map_err(cancelled)?
        } else {
            Solution { peak: untiled, ..Solution::of(least.turns.clone(), Vec::new()) }
        };
        let mut tiled = model.clone();
        let patch = solution.write(NAME).and_then(|written| tiled.graph_mut().apply(written.patch));
        patch.map_err(|error| failed(error.into()))?;
        Ok::<_, E>((lower(&tiled)?, solution.peak))
    };

    // First the smallest arena. If that leaves no room to spare, there is nothing better to look for.
    let mut smallest: Option<T> = None;
    let is_roomy = roomy_peak > 0 && least.peak <= roomy_peak;
    let percents: &[usize] = if is_roomy {
        &[]
    } else if is_large {
        &CEILINGS_FOR_LEAST[..1]
    } else {
        &CEILINGS_FOR_LEAST
    };
    for percent in percents {
        let (lowered, _) = lower_within(least.peak + least.peak / 100 * (percent - 100))?;
        if smallest.as_ref().is_none_or(|smallest| arena(&lowered) < arena(smallest)) {
            smallest = Some(lowered);
        }
    }
    if let Some(smallest) = smallest.take_if(|smallest| arena(smallest) >= room) {
        return Ok(smallest);
    }

    // Then a faster plan that uses the room, under ceilings that fall until the gaps fit too.
    let mut ceiling = room;
    for _ in 0..ATTEMPTS {
        if ceiling <= least.peak {
            break;
        }
        let (lowered, peak) = lower_within(ceiling)?;
        if arena(&lowered) <= room {
            return Ok(lowered);
        }
        // The next plan is likely to have the same share of gaps.
        let share = room as f64 / arena(&lowered) as f64;
        ceiling = (peak as f64 * share.min(MOST_SHARE_OF_LAST_PEAK)) as usize;
    }
    if let Some(smallest) = smallest {
        return Ok(smallest);
    }
    let (lowered, _) = lower_within(least.peak)?;
    if arena(&lowered) <= room {
        return Ok(lowered);
    }
    // The budget was not roomy after all, and only the smallest arena can tell whether it is met.
    fit_arena(&model, ArenaRequest { room: Budget::Least, ..request.clone() }, lower, arena)
}

/// A limit on arithmetic under which [`fit_arena`] meets the request's room, which it does not under the request's own.
pub(crate) fn arithmetic_for_arena<T, E: From<RewriteError>>(
    model: &Model,
    request: &ArenaRequest,
    lower: impl Fn(&Model) -> Result<T, E>,
    arena: impl Fn(&T) -> usize,
) -> Result<Option<Arithmetic>, E> {
    let Some(room) = request.room.bytes() else { return Ok(None) };
    let failed = |error: TileError| E::from(error.of_recipe(NAME));
    let ordered = ordered(model).map_err(failed)?;
    let layers = layers_of(ordered.graph(), request.profile(), request.axis).map_err(failed)?;
    let freedom = Freedom::new(request.halo, request.max_arithmetic);
    let ceiling = room - room / USUAL_GAPS;
    for factor in promising_factors(&layers, freedom, ceiling, &request.progress).map_err(failed)? {
        let least = ArenaRequest { room: Budget::Least, max_arithmetic: Some(factor), ..request.clone() };
        if arena(&fit_arena(model, least, &lower, &arena)?) <= room {
            return Ok(Some(factor));
        }
    }
    Ok(None)
}

/// The most bytes that `graph` holds outside any arena: tensors whose sizes depend on the data, and those inside
/// subgraphs.
pub(crate) fn bytes_beside_arena(graph: &Graph) -> Result<usize, RewriteError> {
    let largest = graph.at_largest();
    let timeline = Timeline::of(&largest, Io::Excluded);
    if let Some(tensor) = timeline.unknown {
        return Err(TileError::UnknownSize { tensor }.of_recipe(NAME));
    }
    let is_unplanned =
        |buffer: &&Buffer| buffer.values.iter().any(|value| graph[value].fact().bytes().is_none());
    let lives = timeline
        .buffers
        .iter()
        .filter(is_unplanned)
        .map(|buffer| (buffer.first..buffer.last + 1, buffer.bytes));
    let unplanned = usage(lives, timeline.usage.len()).into_iter().max().unwrap_or(0);
    let inside = timeline.steps.iter().map(|&node| inner_peak(&largest, node).0).max().unwrap_or(0);
    Ok(unplanned + inside)
}

/// A copy of `model` with its branches in the order that keeps the least alive.
fn ordered(model: &Model) -> Result<Model, TileError> {
    TileError::require_fixed_sizes(model.graph(), 1)?;
    let mut model = model.clone();
    reorder(model.graph_mut(), Io::Excluded);
    Ok(model)
}
