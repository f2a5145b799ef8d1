//! One model, measured once for all the views of it.

use std::borrow::Cow;

use super::Figures;
use crate::graph::{Graph, NodeId};
use crate::memory::{Block, Buffer, Cost, Io, Timeline, place_blocks};
use crate::onnx::Model;

pub(crate) struct Inspection<'a> {
    /// What the user calls it.
    pub name: String,
    /// As it is in the file.
    pub model: &'a Model,
    /// With local functions inlined, and a batch of one.
    pub graph: Cow<'a, Graph>,
    pub figures: Figures,
    pub timeline: Timeline,
    pub arena: Arena,
}

/// Where the tensors lie in memory. Inputs and outputs are the caller's.
pub(crate) struct Arena {
    pub bytes: usize,
    pub blocks: Vec<Block>,
    /// The node of each step that the blocks speak of.
    pub steps: Vec<NodeId>,
}

impl<'a> Inspection<'a> {
    /// `inlined` is `model` without calls of local functions.
    pub fn new(name: String, model: &'a Model, inlined: &'a Model, io: Io) -> Self {
        let graph = inlined.graph().at_batch_one();
        let figures = Figures::new(model, Cost::of(&graph, io), io);
        Self {
            name,
            model,
            figures,
            timeline: Timeline::of(&graph, io),
            arena: Arena::planned(&graph),
            graph,
        }
    }

    /// The node at which the most memory is in use.
    pub fn peak_node(&self) -> Option<NodeId> {
        self.timeline.steps.get(self.timeline.peak_step()).copied()
    }

    /// The buffers in use at the peak, the largest first.
    pub fn live_at_peak(&self) -> Vec<&Buffer> {
        let mut live: Vec<_> = self.timeline.live_at(self.timeline.peak_step()).collect();
        live.sort_by_key(|buffer| std::cmp::Reverse(buffer.bytes));
        live
    }

    /// For each of at most `count` equal stretches of the run, the step in it with the most memory in use.
    pub fn highest_steps(&self, count: usize) -> Vec<usize> {
        let usage = &self.timeline.usage;
        let count = count.min(usage.len());
        let stretch = |k: usize| k * usage.len() / count..(k + 1) * usage.len() / count;
        (0..count).filter_map(|k| stretch(k).rev().max_by_key(|&step| usage[step])).collect()
    }
}

impl Arena {
    /// For a model that the interpreter cannot run: one block for each buffer of the timeline.
    fn planned(graph: &Graph) -> Self {
        let Timeline { steps, buffers, .. } = Timeline::of(graph, Io::Excluded);
        let block = |&Buffer { bytes, first, last, .. }: &Buffer| Block { offset: 0, bytes, first, last };
        let mut blocks: Vec<_> = buffers.iter().filter(|buffer| buffer.bytes > 0).map(block).collect();
        Self { bytes: place_blocks(&mut blocks, 1), blocks, steps }
    }
}
