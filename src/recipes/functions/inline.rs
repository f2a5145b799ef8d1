//! `f(x) = body of f`, at any depth and in subgraphs too. The functions themselves are removed.

use crate::graph::NodeId;
use crate::memory::{Cost, Io};
use crate::onnx::Functions;
use crate::ops::Op;
use crate::recipes::Budget;
use crate::rewrite::{Change, Recipe, RewriteError, Rewriter};

pub(crate) struct Inline;

impl Recipe for Inline {
    fn name(&self) -> &str {
        "inline"
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        let model = &*rewriter.model();
        if model.functions().is_empty() {
            return Ok(());
        }
        let graph = model.graph();
        let functions = Functions::new(model.functions());
        let calls = graph.nodes().filter(|&node| {
            matches!(graph[node].op(), Op::Opaque(opaque) if functions.called_by(&opaque.proto).is_some())
        });
        let change = |node: &str, tensors| Change { recipe: self.name().into(), node: node.into(), tensors };
        let tensors = |node: NodeId| graph[node].outputs().map(|value| graph[value].name().into()).collect();
        let mut changes: Vec<_> = calls.map(|node| change(graph.label(node), tensors(node))).collect();
        if changes.is_empty() {
            // The functions are called in subgraphs, or not at all.
            changes.push(change("", Vec::new()));
        }
        let inlined = model.inlined().map_err(|error| RewriteError::new(self.name(), error))?.into_owned();
        rewriter.replace_model(inlined, changes);
        Ok(())
    }

    fn repeats(&self) -> bool {
        false
    }
}

/// [`Inline`] before `fit`, unless the budget holds with the calls in place.
///
/// It opens all calls or none. One that stayed would hide the shapes of all that follows it from the planner.
pub(crate) struct InlineToFit {
    pub budget: Budget,
    pub io: Io,
}

impl Recipe for InlineToFit {
    fn name(&self) -> &str {
        Inline.name()
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        let model = &*rewriter.model();
        if let Budget::Bytes(budget) = self.budget
            && !model.functions().is_empty()
        {
            let inlined = model.inlined().map_err(|error| RewriteError::new(self.name(), error))?;
            let costs = [model.graph(), inlined.graph()].map(|graph| Cost::of(graph, self.io));
            if costs.iter().all(|cost| cost.is_complete && cost.peak_bytes <= budget) {
                return Ok(());
            }
        }
        Inline.rewrite_model(rewriter)
    }

    fn repeats(&self) -> bool {
        false
    }
}
