//! Where a model takes the most memory, and what is live there.

use serde::Serialize;

use super::Inspection;
use super::bands::layer_of;
use super::groups::groups_in_order;
use super::tensor::Described;
use crate::graph::ValueId;
use crate::memory::Buffer;
use crate::words::{counted, grouped};

const MOST_HOLDERS: usize = 6;

#[derive(Debug, Serialize)]
pub(super) struct Peak {
    pub node: String,
    pub operator: String,
    /// The largest first.
    pub live: Vec<Live>,
}

#[derive(Debug, Serialize)]
pub(super) struct Live {
    #[serde(flatten)]
    tensor: Described,
    bytes: usize,
}

/// A line for people: one live tensor, all live bands of one, or all the rest.
pub(super) struct Holder<'a> {
    pub bytes: usize,
    pub what: String,
    pub name: &'a str,
}

impl Peak {
    pub fn new(inspection: &Inspection) -> Option<Self> {
        let graph = &*inspection.graph;
        let timeline = &inspection.timeline;
        let node = inspection.peak_node()?;
        // A buffer holds one tensor after another; the last one begun is there at the peak.
        let has_begun = |value: &&ValueId| {
            graph[*value].producer().is_none_or(|producer| graph.position(producer) <= graph.position(node))
        };
        let live = |buffer: &Buffer| {
            // An operator between quantizers writes the 8-bit tensor that comes after its own.
            let mut stored =
                buffer.values.iter().filter(|value| graph[*value].fact().bytes() == Some(buffer.bytes));
            let latest_begun = stored.clone().rfind(has_begun);
            let value = *latest_begun.or_else(|| stored.next()).or(buffer.values.first())?;
            Some(Live { tensor: Described::of(graph, value), bytes: buffer.bytes })
        };
        let mut live: Vec<_> = timeline.live_at(timeline.peak_step()).filter_map(live).collect();
        live.sort_by_key(|live| std::cmp::Reverse(live.bytes));
        Some(Self { node: graph.label(node).into(), operator: graph[node].op().name().into(), live })
    }

    /// A few lines that add up to the peak.
    pub fn holders(&self) -> Vec<Holder<'_>> {
        let layers = groups_in_order(&self.live, |live| layer_of(&live.tensor.name));
        let mut holders: Vec<_> = layers.into_iter().map(Holder::new).collect();
        holders.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
        if holders.len() > MOST_HOLDERS + 1 {
            let rest = holders.split_off(MOST_HOLDERS);
            let bytes = rest.iter().map(|holder| holder.bytes).fold(0, usize::saturating_add);
            holders.push(Holder { bytes, what: format!("{} more", grouped(rest.len())), name: "" });
        }
        holders
    }
}

impl<'a> Holder<'a> {
    fn new(pieces: Vec<&'a Live>) -> Self {
        let first = &pieces[0].tensor;
        let name = layer_of(&pieces[0].tensor.name);
        let is_whole = pieces.len() == 1 && name == first.name;
        let what = if is_whole { first.fact.clone() } else { counted(pieces.len(), "band") };
        Self { bytes: pieces.iter().map(|live| live.bytes).fold(0, usize::saturating_add), what, name }
    }
}
