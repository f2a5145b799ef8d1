//! Whether one model can be called in place of another.

use crate::graph::{Graph, ValueId};
use crate::ops::Op;
use crate::tensor::Tensor;

type Ends = fn(&Graph) -> &[ValueId];

/// The first thing that a caller would notice. An open size matches any, since it may have been pinned.
pub(super) fn mismatch([original, other]: [&Graph; 2]) -> Option<String> {
    let ends: [(&str, Ends); 2] = [("input", Graph::inputs), ("output", Graph::outputs)];
    ends.into_iter().find_map(|(kind, of)| {
        let names = |graph: &Graph| {
            of(graph).iter().map(|end| format!("`{}`", graph[end].name())).collect::<Vec<_>>()
        };
        let (expected, found) = (names(original), names(other));
        if expected != found {
            return Some(format!("the {kind}s are [{}], not [{}]", found.join(", "), expected.join(", ")));
        }
        of(original).iter().zip(of(other)).find_map(|(a, b)| {
            let (name, expected, found) = (original[a].name(), original[a].fact(), other[b].fact());
            if labels(original, *a) != labels(other, *b) {
                return Some(format!("{kind} `{name}` maps other labels to its scores"));
            }
            // An output's shape is compared with its values, so that an earlier layer can take the blame.
            let differs = kind == "input" && expected.unify(found).is_none();
            differs.then(|| format!("{kind} `{name}` is {found}, not {expected}"))
        })
    })
}

/// The keys of a ZipMap's result, of which a run gives only the values.
fn labels(graph: &Graph, mut value: ValueId) -> Option<&Tensor> {
    loop {
        let node = &graph[graph[value].producer()?];
        match &node.op {
            Op::ZipMap { labels } => return Some(labels),
            Op::Identity => value = node.input(0)?,
            _ => return None,
        }
    }
}
