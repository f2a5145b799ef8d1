//! The order of the nodes, with cheap insertion anywhere and comparison of any two.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::NodeId;

/// Each node has a number, with gaps for later insertions.
#[derive(Clone, Debug, Default)]
pub(super) struct Order {
    nodes: BTreeMap<u64, NodeId>,
    positions: Vec<u64>,
}

const GAP: u64 = 1 << 32;

impl Order {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = NodeId> + ExactSizeIterator + '_ {
        self.nodes.values().copied()
    }

    /// Above zero.
    pub fn position(&self, node: NodeId) -> u64 {
        self.positions[node.index()]
    }

    pub fn remove(&mut self, node: NodeId) {
        self.nodes.remove(&self.position(node));
    }

    /// Inserts `new` right after `anchor`, or at the start.
    pub fn insert_after(&mut self, anchor: Option<NodeId>, new: &[NodeId]) {
        let floor = anchor.map_or(0, |node| self.position(node));
        let mut moved = new.to_vec();
        // Dietz and Sleator's rule: renumber followers until the room is the square of their count.
        let step = loop {
            let Some((&ceiling, &next)) = self.nodes.range((Bound::Excluded(floor), Bound::Unbounded)).next()
            else {
                break GAP;
            };
            let slots = moved.len() as u64 + 1;
            if ceiling - floor >= slots * slots {
                break (ceiling - floor) / slots;
            }
            self.nodes.remove(&ceiling);
            moved.push(next);
        };
        for (node, slot) in moved.into_iter().zip(1..) {
            if self.positions.len() <= node.index() {
                self.positions.resize(node.index() + 1, 0);
            }
            self.positions[node.index()] = floor + slot * step;
            self.nodes.insert(floor + slot * step, node);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_many_insertions_at_one_place() {
        let ids: Vec<_> = (0..2000).map(|index| NodeId(index.into())).collect();
        let mut order = Order::default();
        order.insert_after(None, &[ids[0], ids[1999]]);
        for &node in ids[1..1999].iter().rev() {
            order.insert_after(Some(ids[0]), &[node]);
        }
        assert!(order.iter().eq(ids.iter().copied()));
        assert!(ids.is_sorted_by_key(|&node| order.position(node)));
    }
}
