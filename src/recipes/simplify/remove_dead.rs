//! A node or constant that nothing reads = nothing
//!
//! - A subgraph that names a tensor reads it.
//! - A default that callers may override is part of the interface, and stays.
//! - An unknown operator without any output can only be there for its side effect, and stays.

use super::query::is_needed;
use crate::graph::{NodeId, Origin, PatchBuilder};
use crate::rewrite::{Recipe, RewriteError, Rewriter, Skip};

pub(super) struct RemoveDead;

impl Recipe for RemoveDead {
    fn name(&self) -> &str {
        "remove-dead"
    }

    fn rewrite(&self, patch: &mut PatchBuilder, node: NodeId) -> Result<(), Skip> {
        let graph = patch.graph();
        if is_needed(graph, node) {
            return Err(Skip::NoMatch);
        }
        Skip::unless(
            graph[node].outputs().next().is_some(),
            "it has no output, so it may have a side effect",
        )?;
        patch.consume(node);
        Ok(())
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        let graph = rewriter.graph();
        let mut patch = PatchBuilder::new(graph, self.name());
        let unread =
            graph.values().filter(|value| graph[value].origin == Origin::Constant && !graph[value].is_used());
        unread.for_each(|value| patch.discard(value));
        patch
            .finish()
            .and_then(|patch| rewriter.apply(patch))
            .map_err(|error| RewriteError::new(self.name(), error))
    }
}
