//! Where a model's tensors lie in memory, and when.

use super::clock::Clock;
use crate::graph::{Folding, Graph, NodeId};
use crate::lower::program::{Program, Step};
use crate::lower::{Options, lower};
use crate::memory::{Block, Buffer, Io, Timeline, place_blocks};

/// Inputs and outputs are the caller's, and no part of it.
pub(super) struct Arena {
    pub bytes: usize,
    pub blocks: Vec<Block>,
    /// The node of each step that the blocks speak of.
    pub nodes: Vec<Option<NodeId>>,
    pub clock: Clock,
}

impl Arena {
    /// The one that `run` allocates, if the interpreter can run `graph`.
    pub fn of(graph: &Graph) -> Self {
        program(graph).map_or_else(|| Self::planned(graph), Self::allocated)
    }

    fn allocated(program: Program) -> Self {
        let blocks = program.parts();
        let Program { steps, arena_bytes, .. } = program;
        let work = |step: &Step| (step.multiply_adds(), step.outputs.iter().map(|output| output.len).sum());
        let nodes = steps.iter().map(|step| step.node).collect();
        let clock = Clock::new(steps.iter().map(work));
        Self { bytes: arena_bytes, blocks, nodes, clock }
    }

    /// One block for each buffer of known size.
    fn planned(graph: &Graph) -> Self {
        let Timeline { steps, buffers, .. } = Timeline::of(graph, Io::Excluded);
        let block = |&Buffer { bytes, first, last, .. }: &Buffer| Block { offset: 0, bytes, first, last };
        let mut blocks: Vec<_> = buffers.iter().filter(|buffer| buffer.bytes > 0).map(block).collect();
        let clock = Clock::of_nodes(graph, &steps);
        Self {
            bytes: place_blocks(&mut blocks, 1),
            blocks,
            nodes: steps.into_iter().map(Some).collect(),
            clock,
        }
    }
}

fn program(graph: &Graph) -> Option<Program> {
    let facts = graph.inputs().iter().map(|input| graph[input].fact());
    let facts: Vec<_> = facts.map(|fact| fact.fixed_shape().map(|_| fact.clone())).collect::<Option<_>>()?;
    let folded = graph.with_input_facts(&facts, Folding::All).ok()?;
    let expanded = folded.expanded(&[]).ok()?;
    let mut program = lower(&expanded, &Options::default()).ok()?;
    // Of the body of a composite operator, only the nodes that give its results have a name in `graph`.
    let own_node = |node: NodeId| {
        let result = expanded[node].outputs().find(|result| result.index() < graph.value_bound())?;
        graph[result].producer()
    };
    for step in &mut program.steps {
        step.node = step.node.and_then(own_node);
    }
    Some(program)
}
