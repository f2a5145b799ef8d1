//! `f(x) = body of f`, at any depth and in subgraphs too. The functions themselves are removed.

use crate::graph::NodeId;
use crate::onnx::Functions;
use crate::ops::Op;
use crate::rewrite::{Change, Recipe, RewriteError, Rewriter};

pub(super) struct Inline;

impl Recipe for Inline {
    fn name(&self) -> &str {
        "inline"
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        let model = &*rewriter.model();
        if model.functions().is_empty() {
            return Ok(());
        }
        let (graph, functions) = (model.graph(), Functions::new(model.functions()));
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
