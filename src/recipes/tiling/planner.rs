//! Plans for a budget: over each order of turns that is worth a search.
//!
//! The least plan is found without a look at the budget, and any budget that it meets falls back on it. So if a budget
//! can be met, so can every larger one.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::menu::Anything;
use super::repeats::narrowed;
use super::search::{Limits, Search};
use super::solution::Solution;
use super::{Arithmetic, Halo, TileError};
use crate::bands::{Layers, Profile, Turns};
use crate::graph::{Graph, ValueId};
use crate::progress::{Cancelled, Progress};

const TASK: &str = "Planning";

/// The work that each phase may take. A hundred million steps are about a second.
const WORK_FOR_ORDERS: usize = 60_000_000;
const WORK_FOR_LEAST: usize = 60_000_000;
const WORK_FOR_FASTEST: usize = 30_000_000;

/// Each phase's share of the progress that is reported.
const PROGRESS_OF_ORDERS: f64 = 0.3;
const PROGRESS_OF_LEAST: f64 = 0.4;
const PROGRESS_OF_FASTEST: f64 = 0.3;

/// How many orders with repeats are tried, and after how many in a row that gain nothing the trying ends.
const MOST_ORDERS: usize = 16;
const MOST_VAIN_ORDERS: usize = 2;

/// What a plan may do.
#[derive(Clone, Copy, Debug)]
pub(super) struct Freedom {
    pub halo: Halo,
    pub arithmetic: Arithmetic,
}

impl Freedom {
    /// Where the user names no limit, recomputed halos get any arithmetic, as they cannot do without more.
    pub fn new(halo: Halo, limit: Option<Arithmetic>) -> Self {
        let usual = if halo == Halo::Recompute { Arithmetic::ANY } else { Arithmetic::SAME };
        Self { halo, arithmetic: limit.unwrap_or(usual) }
    }
}

pub(super) struct Planner<'a> {
    freedom: Freedom,
    most_multiply_adds: u64,
    /// First the graph's own order, then those with more and more repeats.
    orders: Vec<Order<'a>>,
    progress: &'a Progress,
}

struct Order<'a> {
    search: Search<'a>,
    /// Its least peak, by the estimates.
    estimate: usize,
}

/// The layers of `graph`, in each direction that is to be tried.
pub(super) fn layers_of(
    graph: &Graph,
    profile: Profile,
    axis: Option<usize>,
) -> Result<Layers<'_>, TileError> {
    Ok(Layers::new(graph, profile, &axes_to_try(graph, axis)?))
}

/// `axis`, or else each that may be worth cutting, the likeliest first.
pub(super) fn axes_to_try(graph: &Graph, axis: Option<usize>) -> Result<Vec<usize>, TileError> {
    let rank = |value: ValueId| graph[value].fact().rank();
    let windowed = graph.nodes().filter(|&node| graph[node].op.is_windowed());
    let axes: Vec<_> = match windowed.filter_map(|node| rank(graph[node].output(0)?)).max() {
        // The spatial axes, then the batch. Channels are cut as parts.
        Some(rank) => (2..rank).chain([0]).collect(),
        None => {
            let highest_rank = graph.inputs().iter().filter_map(|&input| rank(input)).max().unwrap_or(0);
            (0..highest_rank.max(1)).collect()
        }
    };
    match axis {
        None => Ok(axes),
        Some(axis) if axes.contains(&axis) => Ok(vec![axis]),
        Some(axis) => {
            Err(TileError::NoSuchAxis { axis, why: format!("choose from {:?}", BTreeSet::from_iter(axes)) })
        }
    }
}

impl<'a> Planner<'a> {
    /// Estimates the graph's own order, and then orders with more and more repeats for as long as they gain.
    pub fn new(layers: &'a Layers<'a>, freedom: Freedom, progress: &'a Progress) -> Result<Self, Cancelled> {
        let most_multiply_adds = freedom.arithmetic.of(layers.multiply_adds());
        let mut planner = Self { freedom, most_multiply_adds, orders: Vec::new(), progress };
        let mut next = Some(Turns::new(layers));
        let mut work = 0;
        let mut vain_orders = 0;
        while let Some(turns) = next.take() {
            progress.reach(TASK, PROGRESS_OF_ORDERS * work as f64 / WORK_FOR_ORDERS as f64)?;
            let turns = Rc::new(turns);
            let mut search =
                Search::new(turns.clone(), &planner.menu(&turns), planner.spare_multiply_adds(&turns));
            let (stages, estimate) = search.estimate_least().unwrap_or((Vec::new(), usize::MAX));
            work += search.work;
            let gains = planner.orders.iter().all(|order| estimate < order.estimate);
            vain_orders = if gains { 0 } else { vain_orders + 1 };
            if gains || planner.orders.is_empty() {
                planner.orders.push(Order { search, estimate });
            }
            if planner.orders.len() < MOST_ORDERS && vain_orders < MOST_VAIN_ORDERS && work < WORK_FOR_ORDERS
            {
                next = narrowed(&turns, &stages, most_multiply_adds, &mut work, WORK_FOR_ORDERS);
            }
        }
        Ok(planner)
    }

    /// The lowest peak that the estimates hope for.
    pub fn estimate(&self) -> usize {
        self.orders.iter().map(|order| order.estimate).min().unwrap_or(usize::MAX)
    }

    /// The plan with the lowest peak, or the first that is found within `good_enough`. Its bands are the thinnest
    /// throughout. If none is found below `untiled`, the plan has no stages and that peak.
    pub fn least(&mut self, untiled: usize, good_enough: usize) -> Result<Solution<'a>, Cancelled> {
        let turns = self.orders[0].search.turns.clone();
        let multiply_adds = turns.layers.multiply_adds();
        let mut best = Solution { peak: untiled, multiply_adds, ..Solution::of(turns, Vec::new()) };
        let mut work_left = WORK_FOR_LEAST;
        // The last order promises the most. It may take half of the work, the one before it a quarter, and so on.
        for index in (0..self.orders.len()).rev() {
            let left = PROGRESS_OF_LEAST * work_left as f64 / WORK_FOR_LEAST as f64;
            self.progress.reach(TASK, PROGRESS_OF_ORDERS + PROGRESS_OF_LEAST - left)?;
            if self.orders[index].estimate >= best.peak || best.peak <= good_enough {
                break;
            }
            let share = if index == 0 { work_left } else { work_left / 2 };
            let (found, spent) =
                self.search(index, share, |search, limits| search.least(best.peak, good_enough, limits));
            best = found?.unwrap_or(best);
            work_left = work_left.saturating_sub(spent);
        }
        Ok(best)
    }

    /// The fastest plan within `ceiling`, which `least` meets.
    pub fn fastest(&mut self, ceiling: usize, least: &Solution<'a>) -> Result<Solution<'a>, Cancelled> {
        if least.stages.is_empty() {
            return Ok(least.clone());
        }
        let own = self.order_of(least);
        let mut work_left = WORK_FOR_FASTEST;
        // Fewer repeats are faster, so the first order that meets the ceiling wins.
        for index in 0..=own {
            self.progress
                .reach(TASK, 1.0 - PROGRESS_OF_FASTEST * work_left as f64 / WORK_FOR_FASTEST as f64)?;
            if self.orders[index].estimate <= ceiling {
                let share = if index == own { work_left } else { work_left / 2 };
                let (found, spent) =
                    self.search(index, share, |search, limits| search.fastest(ceiling, limits));
                if let Some(solution) = found? {
                    return Ok(solution);
                }
                work_left = work_left.saturating_sub(spent);
            }
        }
        // No search ended in time, so keep the regions of the least plan and only make its bands taller.
        Ok(self.coarsened(ceiling, least, WORK_FOR_FASTEST / 2))
    }

    /// How many actions the regions of `least` take in as few bands as `ceiling` allows.
    pub fn actions_within(&mut self, ceiling: usize, least: &Solution<'a>) -> usize {
        self.coarsened(ceiling, least, WORK_FOR_FASTEST / 8).actions
    }

    fn coarsened(&mut self, ceiling: usize, least: &Solution<'a>, work: usize) -> Solution<'a> {
        self.search(self.order_of(least), work, |search, limits| search.coarsened(least, ceiling, limits)).0
    }

    fn order_of(&self, solution: &Solution<'a>) -> usize {
        self.orders.iter().position(|order| Rc::ptr_eq(&order.search.turns, &solution.turns)).unwrap_or(0)
    }

    /// Runs `action` on the search of one order. Also tells the work that it took.
    fn search<T>(
        &mut self,
        order: usize,
        work: usize,
        action: impl FnOnce(&mut Search<'a>, Limits) -> T,
    ) -> (T, usize) {
        let search = &mut self.orders[order].search;
        let before = search.work;
        let result = action(search, Limits { accepts: &|_| true, work, progress: self.progress });
        (result, search.work - before)
    }

    fn menu<'t>(&self, turns: &'t Turns<'t>) -> Anything<'t> {
        let may_recompute = self.freedom.arithmetic > Arithmetic::SAME;
        Anything::new(turns, self.freedom.halo, may_recompute, self.spare_multiply_adds(turns))
    }

    fn spare_multiply_adds(&self, turns: &Turns) -> u64 {
        self.most_multiply_adds.saturating_sub(turns.multiply_adds(0..turns.len()))
    }
}
