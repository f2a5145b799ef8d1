//! Two constants with the same type, shape and bits = the first of them
//!
//! - Neither is a default that callers may override.
//! - The second is no graph output and no subgraph reads it, since its name would have to stay.
//! - The second has no notes, which would be lost, and no quantisation annotation names it.
//! - Both are initializers, rather than what an older opset holds in an attribute.

use std::collections::HashMap;

use crate::graph::{Graph, GraphError, NodeId, Origin, Patch, PatchBuilder, Stored, ValueId};
use crate::rewrite::{Recipe, RewriteError, Rewriter};
use crate::tensor::Tensor;

/// Most weights differ within this many bytes, and are never hashed whole.
const PREFIX_BYTES: usize = 64;

pub(super) struct MergeConstants;

impl Recipe for MergeConstants {
    fn name(&self) -> &str {
        "merge-constants"
    }

    fn rewrite_model(&self, rewriter: &mut Rewriter) -> Result<(), RewriteError> {
        for (copy, first) in copies(rewriter.graph()) {
            let merged = self.merge(rewriter.graph(), copy, first).and_then(|patch| rewriter.apply(patch));
            merged.map_err(|error| RewriteError::new(self.name(), error))?;
        }
        Ok(())
    }
}

impl MergeConstants {
    fn merge(&self, graph: &Graph, copy: ValueId, first: ValueId) -> Result<Patch, GraphError> {
        let mut patch = PatchBuilder::new(graph, self.name());
        patch.replace(copy, first)?;
        patch.finish()
    }
}

/// Each constant that can go, with the first one equal to it.
fn copies(graph: &Graph) -> Vec<(ValueId, ValueId)> {
    let initializers = graph.values().filter(|&value| is_initializer(graph, value));
    let initializers: Vec<_> =
        initializers.filter_map(|value| Some((value, graph[value].constant()?))).collect();
    let mut alike: HashMap<_, usize> = HashMap::new();
    for (_, tensor) in &initializers {
        *alike.entry(glance(tensor)).or_default() += 1;
    }
    let mut firsts: HashMap<&Tensor, ValueId> = HashMap::new();
    let candidates = initializers.into_iter().filter(|(_, tensor)| alike[&glance(tensor)] > 1);
    let pairs = candidates.map(|(value, tensor)| (value, *firsts.entry(tensor).or_insert(value)));
    pairs
        .filter(|&(copy, first)| copy != first && !graph.is_pinned(copy) && !has_notes(graph, copy))
        .collect()
}

fn has_notes(graph: &Graph, value: ValueId) -> bool {
    graph[value].is_annotated
        || matches!(graph[value].stored.as_deref(), Some(Stored::Dense(stored))
        if !stored.doc_string().is_empty() || !stored.metadata_props.is_empty())
}

fn glance(tensor: &Tensor) -> (&[usize], &[u8]) {
    (tensor.shape(), &tensor.bytes()[..tensor.bytes().len().min(PREFIX_BYTES)])
}

/// Whether `value` is a constant that some node reads by its name.
fn is_initializer(graph: &Graph, value: ValueId) -> bool {
    let names_it = |reader: NodeId| {
        let node = &graph[reader];
        !node.op.held_inputs(graph.opset()).iter().any(|&(port, ..)| node.input(port) == Some(value))
    };
    graph[value].origin == Origin::Constant && graph[value].readers().any(names_it)
}

#[cfg(test)]
mod tests {
    use crate::recipes::testing::*;

    const NAME: &str = "merge-constants";

    fn sum_with(constants: [Tensor; 2], is_output: bool) -> Model {
        let mut net = Net::with_input(17, &[1]);
        let [a, b] = constants.map(|tensor| net.constant(tensor));
        let y = net.add(Variadic::Sum, &[net.x(), a, b]);
        let model = net.giving(&[y]);
        edited(&model, |graph| {
            let name = graph.initializer[1].name.clone();
            if is_output {
                graph.output.push(crate::schema::ValueInfoProto { name, ..Default::default() });
            }
        })
    }

    fn ending_in(last: f32) -> Tensor {
        Tensor::vector([&[1f32; 99][..], &[last]].concat())
    }

    #[test]
    fn stores_equal_constants_once() {
        let result = rewrites(NAME, &sum_with([0.0; 2].map(ending_in), false), "Sum");
        assert_eq!(result.graph().values().count(), 3);
    }

    #[test]
    fn leaves_other_bits_shapes_outputs_notes_and_defaults() {
        ignores(NAME, &sum_with([0.0, -0.0].map(ending_in), false));
        ignores(NAME, &sum_with([ending_in(0.0), ending_in(0.0).reshaped(vec![100, 1]).unwrap()], false));
        ignores(NAME, &sum_with([0.0; 2].map(ending_in), true));
        let noted =
            |graph: &mut crate::schema::GraphProto| graph.initializer[1].doc_string = Some("gain".into());
        ignores(NAME, &edited(&sum_with([0.0; 2].map(ending_in), false), noted));
        ignores(NAME, &overridable(&sum_with([0.0; 2].map(ending_in), false)));
    }

    #[test]
    fn attributes_are_no_initializers() {
        let mut net = Net::with_input(10, &[3]);
        let y = (0..2).fold(net.x(), |last, _| net.with_number(Op::Clip, last, 0.5));
        ignores(NAME, &net.giving(&[y]));
    }
}
