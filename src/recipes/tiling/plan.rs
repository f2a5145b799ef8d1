//! A sequence of stages that covers a graph, and the patch that carries it out.

use std::collections::BTreeMap;

use crate::bands::{Layers, Pieces, Schedule, Stage, Writer};
use crate::graph::{GraphError, NodeId, Patch, PatchBuilder};
use crate::rewrite::Rewriter;

#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    pub stages: Vec<Stage>,
    pub peak: usize,
}

/// A plan as a patch, with what the user should know was left whole.
#[derive(Debug)]
pub(super) struct Written {
    pub patch: Patch,
    /// By group: its main node, and the reason.
    pub left_whole: BTreeMap<usize, (NodeId, String)>,
}

impl Plan {
    pub fn write(&self, layers: &Layers, recipe: &str) -> Result<Written, GraphError> {
        let (mut patch, mut left_whole) = (PatchBuilder::new(layers.graph(), recipe), BTreeMap::new());
        let (mut writer, mut pieces) = (Writer::new(&mut patch), Pieces::default());
        let mut is_banded = vec![false; layers.count()];
        for stage in &self.stages {
            let schedule = Schedule::new(layers, stage.clone(), &pieces);
            writer.write(&schedule)?;
            pieces = schedule.after();
            is_banded[stage.groups.clone()].fill(stage.banding.is_some());
            let (index, group) = (stage.groups.start, &layers.groups.list[stage.groups.start]);
            let mut sources = group.reads.iter().filter_map(|&value| layers.producer(value));
            if let Err(why) = &layers.of_group[index]
                && sources.any(|source| is_banded[source] && layers.of(source)[0].gives_bands())
            {
                left_whole.insert(index, (group.main(), format!("it ends a region: {why}")));
            }
        }
        Ok(Written { patch: patch.finish()?, left_whole })
    }
}

impl Written {
    pub fn apply(self, rewriter: &mut Rewriter) -> Result<(), GraphError> {
        for (node, why) in self.left_whole.into_values() {
            rewriter.decline(self.patch.recipe(), node, why);
        }
        rewriter.apply(self.patch)
    }
}
