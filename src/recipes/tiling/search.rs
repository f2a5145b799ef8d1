//! Searches one order of turns: it routes by estimates, schedules the route, corrects the estimates, and repeats.
//!
//! A correction only ever raises an estimate, so the loop ends: at the latest when the best route is made of exact
//! figures. On large graphs it ends earlier, when its work is used up. Work is counted in steps and not in seconds,
//! so the same model always gives the same plan.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use super::candidate::{Candidate, candidates};
use super::menu::Menu;
use super::route::{Goal, Leg, Route, route};
use super::solution::Solution;
use crate::bands::{Layout, Schedule, Stage, Turns};
use crate::progress::{Cancelled, Progress};

/// What an action of a schedule and an outline cost, in steps of a route. One of those takes some 10 nanoseconds.
const WORK_PER_ACTION: usize = 12;
const WORK_PER_OUTLINE: usize = 40;

/// The search for a region's fewest bands ends once the last that fails is within 1/N of the first that fits.
const BANDS_PRECISION: usize = 8;

/// The peak of a stage that the recipe does not accept. It is above every ceiling.
const REFUSED: usize = usize::MAX;

pub(super) struct Search<'a> {
    pub turns: Rc<Turns<'a>>,
    candidates: Vec<Candidate>,
    spare_multiply_adds: u64,
    /// By the hash of a stage and of how its operands come.
    measured: HashMap<u64, Rc<Measured>>,
    /// The work so far.
    pub work: usize,
}

/// What the schedule of one stage showed.
struct Measured {
    /// [`REFUSED`] if the recipe does not accept it.
    peak: usize,
    multiply_adds: u64,
    actions: usize,
    sources: Vec<usize>,
    left_in_bands: Layout,
}

/// The stages of a route that have been scheduled so far.
struct Walk<'a> {
    solution: Solution<'a>,
    layout: Layout,
}

/// Whether a stage came out as the recipe wants it.
pub(super) type Accepts<'a> = &'a dyn Fn(&Schedule) -> bool;

/// What a search must keep to.
#[derive(Clone, Copy)]
pub(super) struct Limits<'a> {
    pub accepts: Accepts<'a>,
    /// The work that it may add.
    pub work: usize,
    pub progress: &'a Progress,
}

impl<'a> Search<'a> {
    /// Stages may add `spare_multiply_adds` to those of `turns`.
    pub fn new(turns: Rc<Turns<'a>>, menu: &dyn Menu, spare_multiply_adds: u64) -> Self {
        let (candidates, outlines) = candidates(&turns, menu);
        Self {
            turns,
            candidates,
            spare_multiply_adds,
            measured: HashMap::new(),
            work: outlines * WORK_PER_OUTLINE,
        }
    }

    /// The stages of the route with the lowest peak by the estimates, and that peak.
    pub fn estimate_least(&mut self) -> Option<(Vec<Stage>, usize)> {
        let route = self.route(Goal::Peak { below: usize::MAX })?;
        let stages = route.legs.iter().map(|leg| self.candidates[leg.candidate].stage.clone()).collect();
        Some((stages, route.cost as usize))
    }

    /// The plan with the lowest peak below `below`, or the first that is found within `good_enough`.
    pub fn least(
        &mut self,
        mut below: usize,
        good_enough: usize,
        limits: Limits,
    ) -> Result<Option<Solution<'a>>, Cancelled> {
        let end_of_work = self.work + limits.work;
        let mut best = None;
        while let Some(route) = self.route(Goal::Peak { below }) {
            limits.progress.check()?;
            if let Some(solution) = self.walk_below(&route, below, limits.accepts) {
                below = solution.peak;
                best = Some(solution);
            }
            if below <= good_enough || self.work >= end_of_work {
                break;
            }
        }
        Ok(best)
    }

    /// The fastest plan within `ceiling`, if one is found in time.
    pub fn fastest(&mut self, ceiling: usize, limits: Limits) -> Result<Option<Solution<'a>>, Cancelled> {
        let end_of_work = self.work + limits.work;
        while let Some(route) = self.route(Goal::Time { ceiling }) {
            limits.progress.check()?;
            let solution = self.walk_within(&route.legs, ceiling, limits.accepts);
            if solution.is_some() || self.work >= end_of_work {
                return Ok(solution);
            }
        }
        Ok(None)
    }

    /// The regions of `solution`, which is within `ceiling`, in as few bands as that allows.
    pub fn coarsened(&mut self, solution: &Solution<'a>, ceiling: usize, limits: Limits) -> Solution<'a> {
        let end_of_work = self.work + limits.work;
        while self.work < end_of_work && !solution.legs.is_empty() {
            let mut legs = solution.legs.clone();
            for leg in &mut legs {
                let candidate = &self.candidates[leg.candidate];
                if candidate.least_peak[leg.arrival as usize] > ceiling {
                    return solution.clone();
                }
                leg.bands = candidate.bands_within(leg.arrival, ceiling);
            }
            self.work += legs.len();
            if let Some(coarser) = self.walk_within(&legs, ceiling, limits.accepts) {
                return coarser;
            }
        }
        solution.clone()
    }

    fn route(&mut self, goal: Goal) -> Option<Route> {
        // A graph without layers has one empty route, which no correction could ever change.
        if self.candidates.is_empty() {
            return None;
        }
        let ends = [self.turns.first(), self.turns.len()];
        route(&self.candidates, ends, goal, self.spare_multiply_adds, &mut self.work)
    }

    /// Schedules a route as it is. `None` if it is not below `below` after all, or takes too much arithmetic.
    fn walk_below(&mut self, route: &Route, below: usize, accepts: Accepts) -> Option<Solution<'a>> {
        let mut walk = self.start_walk();
        for leg in &route.legs {
            let stage = self.candidates[leg.candidate].in_bands(leg.bands);
            let measured = self.measure(&stage, &walk.layout, accepts);
            self.correct(leg, &measured);
            if measured.peak == REFUSED {
                // The rest of the route still shows what else the recipe refuses.
                self.walk_in_halves(&mut walk, &stage, accepts)?;
            } else {
                walk.push(stage, &measured);
                walk.solution.legs.push(*leg);
            }
            if walk.solution.peak >= below {
                return None;
            }
        }
        self.end_walk(walk, route.legs.len())
    }

    /// Schedules a refused region as two, and those likewise until the recipe accepts them.
    fn walk_in_halves(&mut self, walk: &mut Walk, stage: &Stage, accepts: Accepts) -> Option<()> {
        let (start, end) = (stage.turns.start, stage.turns.end);
        if end - start < 2 {
            return None;
        }
        for turns in [start..start.midpoint(end), start.midpoint(end)..end] {
            let half = Stage { turns, cut: stage.cut };
            let measured = self.measure(&half, &walk.layout, accepts);
            if measured.peak == REFUSED {
                self.walk_in_halves(walk, &half, accepts)?;
            } else {
                walk.push(half, &measured);
            }
        }
        Some(())
    }

    /// Schedules `legs`, each in more bands than estimated if it needs them to stay within `ceiling`.
    fn walk_within(&mut self, legs: &[Leg], ceiling: usize, accepts: Accepts) -> Option<Solution<'a>> {
        let mut walk = self.start_walk();
        for &leg in legs {
            let (leg, measured) = self.fewest_bands(leg, &walk.layout, ceiling, accepts);
            if measured.peak > ceiling {
                // The candidate is only to blame if finer bands before it cannot help.
                if !self.refine_sources(&walk, &leg, &measured) {
                    self.correct(&leg, &measured);
                }
                return None;
            }
            self.correct_arithmetic(&leg, &measured);
            walk.push(self.candidates[leg.candidate].in_bands(leg.bands), &measured);
            walk.solution.legs.push(leg);
        }
        self.end_walk(walk, legs.len())
    }

    /// The leg in about the fewest bands within `ceiling`, or in its most if even those are not.
    fn fewest_bands(
        &mut self,
        leg: Leg,
        layout: &Layout,
        ceiling: usize,
        accepts: Accepts,
    ) -> (Leg, Rc<Measured>) {
        let candidate = self.candidates[leg.candidate].clone();
        let mut too_few = leg.bands;
        let mut enough = leg.bands;
        let mut measured = self.measure(&candidate.in_bands(enough), layout, accepts);
        // The bands double until they fit, and a bisection then takes some back.
        while measured.peak > ceiling && enough < candidate.most_bands() {
            too_few = enough;
            enough = (2 * enough).min(candidate.most_bands());
            measured = self.measure(&candidate.in_bands(enough), layout, accepts);
        }
        while measured.peak <= ceiling && enough - too_few > (too_few / BANDS_PRECISION).max(1) {
            let middle = too_few.midpoint(enough);
            let trial = self.measure(&candidate.in_bands(middle), layout, accepts);
            if trial.peak <= ceiling {
                enough = middle;
                measured = trial;
            } else {
                too_few = middle;
            }
        }
        (Leg { bands: enough, ..leg }, measured)
    }

    /// A region frees its operands band by band, so coarse bands from an earlier one can leave it no room. Asks for
    /// finer ones, and tells whether there are any to ask for.
    fn refine_sources(&mut self, walk: &Walk, leg: &Leg, measured: &Measured) -> bool {
        if self.candidates[leg.candidate].stage.cut.is_none() || measured.peak == REFUSED {
            return false;
        }
        let mut is_refined = false;
        for earlier in &walk.solution.legs {
            let candidate = &mut self.candidates[earlier.candidate];
            let is_source =
                |source: &usize| candidate.stage.turns.contains(source) && walk.layout.contains_key(source);
            if earlier.bands < candidate.most_bands() && measured.sources.iter().any(is_source) {
                candidate.fewest_bands = (2 * earlier.bands).min(candidate.most_bands());
                is_refined = true;
            }
        }
        is_refined
    }

    /// Learns from the schedule of a leg in its most bands.
    fn correct(&mut self, leg: &Leg, measured: &Measured) {
        let least_peak = &mut self.candidates[leg.candidate].least_peak;
        if measured.peak == REFUSED {
            *least_peak = [REFUSED; 3];
        }
        least_peak[leg.arrival as usize] = least_peak[leg.arrival as usize].max(measured.peak);
        self.correct_arithmetic(leg, measured);
    }

    /// Raises the multiply-adds that a leg's candidate is expected to take to what its schedule took.
    fn correct_arithmetic(&mut self, leg: &Leg, measured: &Measured) {
        let candidate = &mut self.candidates[leg.candidate];
        let own = self.turns.multiply_adds(candidate.stage.turns.clone());
        let expected = own.saturating_add(candidate.extra_multiply_adds(leg.bands));
        candidate.extra_multiply_adds += measured.multiply_adds.saturating_sub(expected);
        // More bands than were routed for also take more arithmetic.
        if candidate.multiply_adds_per_cut > 0 && leg.bands < candidate.most_bands() {
            candidate.fewest_bands = candidate.fewest_bands.max(leg.bands);
        }
    }

    /// Schedules `stage` after stages that left `layout`, unless it has been with the same operands before.
    fn measure(&mut self, stage: &Stage, layout: &Layout, accepts: Accepts) -> Rc<Measured> {
        let sources = stage.sources(&self.turns);
        let mut hasher = DefaultHasher::new();
        stage.hash(&mut hasher);
        for source in &sources {
            layout.get(source).hash(&mut hasher);
        }
        self.work += stage.turns.len() + sources.len() * WORK_PER_OUTLINE;
        let measured = self.measured.entry(hasher.finish()).or_insert_with(|| {
            let schedule = Schedule::new(&self.turns, stage.clone(), layout);
            self.work += (schedule.action_count() + stage.turns.len() * WORK_PER_ACTION) * WORK_PER_ACTION;
            Rc::new(Measured {
                peak: if accepts(&schedule) { schedule.peak() } else { REFUSED },
                multiply_adds: schedule.multiply_adds,
                actions: schedule.action_count(),
                sources,
                left_in_bands: schedule.left_in_bands(),
            })
        });
        measured.clone()
    }

    fn start_walk(&self) -> Walk<'a> {
        let solution = Solution::of(self.turns.clone(), Vec::new());
        Walk {
            solution: Solution { peak: self.turns.crossing[self.turns.first()], ..solution },
            layout: Layout::new(),
        }
    }

    /// The solution of a walk over so many `legs`, unless it takes too much arithmetic.
    fn end_walk(&self, mut walk: Walk<'a>, legs: usize) -> Option<Solution<'a>> {
        // A region that was halved came from no candidate, so the legs no longer describe the stages.
        if walk.solution.legs.len() != legs {
            walk.solution.legs.clear();
        }
        let most = self.turns.multiply_adds(0..self.turns.len()).saturating_add(self.spare_multiply_adds);
        (walk.solution.multiply_adds <= most).then_some(walk.solution)
    }
}

impl Walk<'_> {
    fn push(&mut self, stage: Stage, measured: &Measured) {
        for source in &measured.sources {
            self.layout.remove(source);
        }
        self.layout.extend(measured.left_in_bands.clone());
        let solution = &mut self.solution;
        solution.peak = solution.peak.max(measured.peak);
        solution.multiply_adds = solution.multiply_adds.saturating_add(measured.multiply_adds);
        solution.actions += measured.actions;
        solution.stages.push(stage);
    }
}
