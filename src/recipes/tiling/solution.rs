//! Stages that cover a graph, and the patch that carries them out.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::route::Leg;
use crate::bands::{Cut, Layout, Plan, Region, Schedule, Stage, Strips, Task, Turns, Writer};
use crate::graph::{GraphError, NodeId, Patch, PatchBuilder};
use crate::rewrite::Rewriter;

/// A plan, as the search holds it. Without stages, it leaves the graph as it is.
#[derive(Clone, Debug)]
pub(super) struct Solution<'a> {
    pub turns: Rc<Turns<'a>>,
    pub stages: Vec<Stage>,
    /// The candidates that the stages came from, if each came from one.
    pub legs: Vec<Leg>,
    /// No less than the written graph takes, and the same unless a band has several nodes.
    pub peak: usize,
    pub multiply_adds: u64,
    /// In proportion to the nodes that it takes.
    pub actions: usize,
}

/// A solution as a patch, with what the user should know of it.
#[derive(Debug)]
pub(super) struct Written {
    pub patch: Patch,
    pub plan: Plan,
    /// By layer: its main node, and why bands do not pass through it.
    pub left_whole: BTreeMap<usize, (NodeId, String)>,
}

impl<'a> Solution<'a> {
    /// With no figures.
    pub fn of(turns: Rc<Turns<'a>>, stages: Vec<Stage>) -> Self {
        Self { turns, stages, legs: Vec::new(), peak: 0, multiply_adds: 0, actions: 0 }
    }

    /// Schedules each stage once more, and writes its nodes.
    pub fn write(&self, recipe: &str) -> Result<Written, GraphError> {
        let turns = &*self.turns;
        let mut patch = PatchBuilder::new(turns.layers.graph(), recipe);
        let mut writer = Writer::new(&mut patch);
        let mut layout = Layout::new();
        let mut regions = Vec::new();
        let mut left_whole = BTreeMap::new();
        // That of the latest region.
        let mut direction = 0;
        for stage in &self.stages {
            let schedule = Schedule::new(turns, stage.clone(), &layout);
            writer.write(&schedule)?;
            let mut joins_bands = false;
            for source in stage.sources(turns) {
                joins_bands |= layout.remove(&source).is_some() || self.ends_joined_region(source);
            }
            layout.extend(schedule.left_in_bands());

            let last = stage.turns.end - 1;
            if let Some(cut) = &stage.cut {
                direction = cut.direction;
                regions.push(self.region(&schedule, cut));
            } else if joins_bands && let Err(why) = &turns.layer(last).access[direction] {
                let reason = format!("it ends a region: {why}");
                left_whole.insert(turns.list[last].layer, (turns.layer(last).main(), reason));
            }
        }
        Ok(Written { patch: patch.finish()?, plan: Plan::new(regions), left_whole })
    }

    /// Whether `turn` came in bands from a region that joined them at once.
    fn ends_joined_region(&self, turn: usize) -> bool {
        let index = self.stages.partition_point(|stage| stage.turns.end <= turn);
        let Some(Stage { turns: region, cut: Some(cut) }) = self.stages.get(index) else { return false };
        region.contains(&turn)
            && cut.joins_results
            && self.turns.access(turn, cut.direction).is_some_and(|access| access.gives_bands())
    }

    fn region(&self, schedule: &Schedule, cut: &Cut) -> Region {
        let turns = &*self.turns;
        let axes = &turns.layers.directions;
        let mut region = Region::new(Vec::new(), axes[cut.direction], schedule.most_bands());
        for (position, turn) in schedule.stage.turns.clone().enumerate() {
            let layer = turns.layer(turn);
            region.layers.push(turns.layers.graph()[layer.tensor].name().into());
            if turns.list[turn].is_repeat {
                region.recomputed.push(position);
            }
            if layer.task == Task::Statistics {
                region.statistics.push(position);
            }
        }
        region.halo = cut.halo;
        region.parts = cut.parts;
        let strips = cut.strips().map(|strips| Strips { axis: axes[strips.direction], count: strips.count });
        region.strips = strips.collect();
        region
    }
}

impl Written {
    pub fn apply(self, rewriter: &mut Rewriter) -> Result<(), GraphError> {
        for (node, why) in self.left_whole.into_values() {
            rewriter.decline(self.patch.recipe(), node, why);
        }
        rewriter.apply(self.patch)?;
        if !rewriter.is_stopped() {
            self.plan.add_to(rewriter.model());
        }
        Ok(())
    }
}
