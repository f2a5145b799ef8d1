//! Whether one model can be called in place of another.

use crate::graph::{Graph, ValueId};

/// The first thing that a caller would notice. An open size matches any, since it may have been pinned.
pub(super) fn mismatch([original, other]: [&Graph; 2]) -> Option<String> {
    let ends: [(&str, fn(&Graph) -> &[ValueId]); 2] = [("input", Graph::inputs), ("output", Graph::outputs)];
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
            // An output's shape is compared with its values, so that an earlier layer can take the blame.
            let differs = kind == "input" && expected.unify(found).is_none();
            differs.then(|| format!("{kind} `{name}` is {found}, not {expected}"))
        })
    })
}
