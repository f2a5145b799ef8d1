//! Finds the best plan as a shortest path over the boundaries between groups.
//!
//! An edge is a stage. Scheduling one gives its exact cost but takes time, so an edge waits in Dijkstra's queue
//! under an optimistic estimate, and is scheduled only if it comes to the front. Few ever do.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::outline::Outline;
use super::plan::Plan;
use crate::bands::{Banding, Layers, Pieces, Schedule, Stage};

/// What a recipe allows.
pub(super) trait Choices {
    /// Whether `group` may stay whole.
    fn keeps(&self, group: usize) -> bool;

    /// The ways to cut a region, from the fewest bands to the most. None if it has grown too long.
    fn bandings(&self, region: &Outline) -> Vec<Banding>;

    fn accepts(&self, _: &Schedule) -> bool {
        true
    }
}

/// What a search makes least, among the plans whose peak is within its ceiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    Peak,
    Nodes,
}

/// A boundary, and a way to it.
#[derive(Default)]
struct Visit {
    previous: Option<(usize, Stage)>,
    boundary: usize,
    pieces: Pieces,
    peak: usize,
    added_nodes: usize,
    /// The ends of regions from here that have been scheduled, each with a floor on the peak of longer ones.
    floors: Vec<(usize, usize)>,
}

enum Edge {
    Estimated { from: usize, outline: Outline },
    Scheduled(Visit),
    Taken,
}

struct Search<'a> {
    layers: &'a Layers<'a>,
    choices: &'a dyn Choices,
    goal: Goal,
    ceiling: usize,
    visits: Vec<Visit>,
    /// For each boundary, whether it has been reached with all tensors whole, and with some in bands.
    reached: Vec<[bool; 2]>,
    edges: Vec<Edge>,
    queue: BinaryHeap<(Reverse<usize>, Urgency, usize)>,
}

/// Among edges of equal cost, the scheduled one that leads furthest goes first, and the longest estimated one last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Estimated(Reverse<usize>),
    Scheduled(usize),
}

/// The best plan whose peak is at most `ceiling`.
pub(super) fn search(layers: &Layers, choices: &dyn Choices, goal: Goal, ceiling: usize) -> Option<Plan> {
    let (reached, queue) = (vec![[false; 2]; layers.count() + 1], BinaryHeap::new());
    let mut search =
        Search { layers, choices, goal, ceiling, visits: Vec::new(), reached, edges: Vec::new(), queue };
    search.offer(Visit::default());
    while let Some((Reverse(cost), _, edge)) = search.queue.pop() {
        match std::mem::replace(&mut search.edges[edge], Edge::Taken) {
            Edge::Scheduled(visit) if visit.boundary == layers.count() => return Some(search.trace(&visit)),
            Edge::Scheduled(visit) => search.visit(visit),
            Edge::Estimated { from, outline } => search.reconsider(cost, from, outline),
            Edge::Taken => {}
        }
    }
    None
}

impl Search<'_> {
    fn visit(&mut self, visit: Visit) {
        let (start, from) = (visit.boundary, self.visits.len());
        if std::mem::replace(&mut self.reached[start][usize::from(!visit.pieces.is_empty())], true) {
            return;
        }
        self.visits.push(visit);
        if let Some(visit) = self.choices.keeps(start).then(|| self.attempt(from, start + 1, None)).flatten()
        {
            self.offer(visit);
        }
        for outline in Outline::growing(self.layers, start) {
            let bandings = self.choices.bandings(&outline);
            if bandings.is_empty() || outline.least_halos() > self.ceiling {
                break;
            }
            let Some(coarsest) = self.promising(&outline, &bandings).first() else { continue };
            let cost = match self.goal {
                Goal::Peak => {
                    self.visits[from].peak.max(outline.least_peak(bandings[bandings.len() - 1].bands))
                }
                Goal::Nodes => self.visits[from].added_nodes + outline.groups * coarsest.bands.min(4),
            };
            self.postpone(cost, from, outline);
        }
    }

    /// Schedules a region that has come to the front, unless what has been learnt since speaks against it.
    fn reconsider(&mut self, cost: usize, from: usize, outline: Outline) {
        let end = self.visits[from].boundary + outline.groups;
        let shorter = self.visits[from].floors.iter().filter(|&&(other, _)| other < end);
        match shorter.map(|&(_, floor)| floor).max().unwrap_or(0) {
            floor if floor > self.ceiling || self.reached[end][1] => {}
            floor if floor > cost && self.goal == Goal::Peak => self.postpone(floor, from, outline),
            _ => self.schedule(from, end, &outline),
        }
    }

    fn postpone(&mut self, cost: usize, from: usize, outline: Outline) {
        self.queue.push((Reverse(cost), Urgency::Estimated(Reverse(outline.groups)), self.edges.len()));
        self.edges.push(Edge::Estimated { from, outline });
    }

    fn promising<'b>(&self, outline: &Outline, bandings: &'b [Banding]) -> &'b [Banding] {
        &bandings[bandings.partition_point(|banding| outline.least_peak(banding.bands) > self.ceiling)..]
    }

    /// Schedules a region in its finest bands and, to save nodes, looks for the coarsest that fit.
    fn schedule(&mut self, from: usize, end: usize, outline: &Outline) {
        let bandings = self.choices.bandings(outline);
        let Some((&finest, mut coarser)) = self.promising(outline, &bandings).split_last() else { return };
        let Some(mut best) = self.attempt(from, end, Some(finest)) else { return };
        while self.goal == Goal::Nodes && !coarser.is_empty() {
            let middle = coarser.len() / 2;
            match self.attempt(from, end, Some(coarser[middle])) {
                Some(visit) => (best, coarser) = (visit, &coarser[..middle]),
                None => coarser = &coarser[middle + 1..],
            }
        }
        self.offer(best);
    }

    fn attempt(&mut self, from: usize, end: usize, banding: Option<Banding>) -> Option<Visit> {
        let before = &mut self.visits[from];
        let schedule =
            Schedule::new(self.layers, Stage { groups: before.boundary..end, banding }, &before.pieces);
        let peak = schedule.peak();
        // The first attempt at a region is in its finest bands.
        if banding.is_some() && before.floors.last().is_none_or(|&(other, _)| other != end) {
            before.floors.push((end, peak.working));
        }
        (peak.total <= self.ceiling && self.choices.accepts(&schedule)).then(|| Visit {
            boundary: end,
            pieces: schedule.after(),
            peak: before.peak.max(peak.total),
            added_nodes: before.added_nodes + schedule.added_nodes(),
            previous: Some((from, schedule.stage)),
            floors: Vec::new(),
        })
    }

    fn offer(&mut self, visit: Visit) {
        let cost = if self.goal == Goal::Peak { visit.peak } else { visit.added_nodes };
        self.queue.push((Reverse(cost), Urgency::Scheduled(visit.boundary), self.edges.len()));
        self.edges.push(Edge::Scheduled(visit));
    }

    fn trace(&self, last: &Visit) -> Plan {
        let path =
            std::iter::successors(last.previous.as_ref(), |(from, _)| self.visits[*from].previous.as_ref());
        let mut stages: Vec<_> = path.map(|(_, stage)| stage.clone()).collect();
        stages.reverse();
        Plan { stages, peak: last.peak }
    }
}
