//! Input images with their channels last.

use std::collections::HashSet;

use crate::graph::{Build, Graph, GraphError, ValueId};
use crate::ops::Op;
use crate::tensor::Fact;

/// The names of the inputs of four axes that reach a window with their axes as they are. A model from TensorFlow
/// takes its channels last already, and transposes them first.
pub(super) fn images(graph: &Graph) -> Vec<String> {
    let is_image = |&input: &ValueId| {
        let (mut open, mut seen) = (vec![input], HashSet::new());
        while let Some(value) = open.pop() {
            let readers = graph[value].readers().filter(|_| graph[value].fact().rank() == Some(4));
            for node in readers.filter(|&node| seen.insert(node)).map(|node| &graph[node]) {
                match node.op().unquantized() {
                    Op::Conv(_) | Op::ConvTranspose(_) if node.input(0) != Some(value) => {}
                    Op::Conv(_) | Op::ConvTranspose(_) | Op::MaxPool(_) | Op::AveragePool(_) => return true,
                    Op::Transpose { .. } | Op::Reshape { .. } => {}
                    _ => open.extend(node.outputs()),
                }
            }
        }
        false
    };
    graph.inputs().iter().copied().filter(is_image).map(|input| graph[input].name().into()).collect()
}

/// A copy that transposes the inputs of these names. Kernels take channels last, so that costs no step.
pub(super) fn with_channels_last(graph: &Graph, images: &[String]) -> Result<Graph, GraphError> {
    graph.with_other_inputs(&[], |copy, input| {
        let (name, fact) = (graph[input].name(), graph[input].fact());
        match fact.fixed_shape().as_deref() {
            Some(&[batch, channels, height, width]) if images.iter().any(|image| image == name) => {
                let image =
                    copy.add_input(name, Fact::new(fact.dtype(), [batch, height, width, channels]))?;
                copy.add(Op::Transpose { perm: vec![0, 3, 1, 2] }, &[image])
            }
            _ => copy.add_input(name, fact.clone()),
        }
    })
}
