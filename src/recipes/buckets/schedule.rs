//! Destination nodes, grouped by how many messages they receive.

use std::ops::Range;

/// The nodes of a graph in buckets of equal in-degree, and the messages in the same order.
///
/// ```
/// use aidge_rs::recipes::DegreeSchedule;
/// // Messages 0 and 2 go to node 3, message 1 to node 0, and message 3 to node 2.
/// let schedule = DegreeSchedule::new(&[3, 0, 3, 2], 4)?;
/// assert_eq!(schedule.degrees, [1, 2, 0]);
/// assert_eq!((schedule.node_ids, schedule.node_sections), (vec![0, 2, 3, 1], vec![2, 1, 1]));
/// assert_eq!((schedule.message_ids, schedule.message_sections), (vec![1, 3, 0, 2], vec![2, 2, 0]));
/// # Ok::<(), aidge_rs::recipes::NoSuchNode>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DegreeSchedule {
    /// The degree of each bucket, ascending but for zero, which is last.
    pub degrees: Vec<usize>,
    /// The nodes, bucket by bucket, and ascending in each.
    pub node_ids: Vec<usize>,
    /// The number of nodes in each bucket.
    pub node_sections: Vec<usize>,
    /// The messages, node by node in the order of `node_ids`, and ascending for each.
    pub message_ids: Vec<usize>,
    /// The number of messages in each bucket.
    pub message_sections: Vec<usize>,
}

/// An edge leads to a node that the graph does not have.
///
/// ```
/// let error = aidge_rs::recipes::DegreeSchedule::new(&[0, 7], 4).unwrap_err();
/// assert_eq!(error.to_string(), "edge 1 leads to node 7, but there are 4 nodes");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("edge {edge} leads to node {node}, but there are {nodes} nodes")]
pub struct NoSuchNode {
    edge: usize,
    node: usize,
    nodes: usize,
}

/// Nodes that are reduced together.
#[derive(Debug, PartialEq)]
pub(super) struct Bucket {
    pub nodes: usize,
    pub degree: usize,
    /// `degree` rows of one message for each node. A node with fewer repeats its last.
    pub messages: Vec<usize>,
    /// Which of `messages` are no repeats.
    pub is_real: Vec<bool>,
}

impl DegreeSchedule {
    /// The schedule for `nodes` nodes, where message `k` goes to node `destinations[k]`.
    ///
    /// # Errors
    /// If a destination is not below `nodes`.
    pub fn new(destinations: &[usize], nodes: usize) -> Result<Self, NoSuchNode> {
        let mut degree_of = vec![0usize; nodes];
        for (edge, &node) in destinations.iter().enumerate() {
            *degree_of.get_mut(node).ok_or(NoSuchNode { edge, node, nodes })? += 1;
        }
        let place = |node: usize| (degree_of[node] == 0, degree_of[node], node);
        let mut node_ids: Vec<_> = (0..nodes).collect();
        node_ids.sort_by_key(|&node| place(node));
        let mut message_ids: Vec<_> = (0..destinations.len()).collect();
        message_ids.sort_by_key(|&message| place(destinations[message]));
        let buckets = node_ids.chunk_by(|&a, &b| degree_of[a] == degree_of[b]);
        let (degrees, node_sections): (Vec<_>, Vec<_>) =
            buckets.map(|nodes| (degree_of[nodes[0]], nodes.len())).unzip();
        let message_sections =
            degrees.iter().zip(&node_sections).map(|(degree, nodes)| degree * nodes).collect();
        Ok(Self { degrees, node_ids, node_sections, message_ids, message_sections })
    }

    /// The number of nodes without messages.
    pub(super) fn isolated(&self) -> usize {
        if self.degrees.last() == Some(&0) { self.node_sections[self.degrees.len() - 1] } else { 0 }
    }

    /// Runs of degrees other than zero, at most `most` of them, joined wherever that adds least padding.
    pub(super) fn runs(&self, most: usize) -> Vec<Range<usize>> {
        let degrees = (0..self.degrees.len()).filter(|&k| self.degrees[k] > 0);
        let mut runs: Vec<_> = degrees.map(|k| (k..k + 1, self.node_sections[k])).collect();
        while runs.len() > most.max(1) {
            let top = |k: usize| self.degrees[runs[k].0.end - 1];
            let upper = (1..runs.len()).min_by_key(|&k| runs[k - 1].1 * (top(k) - top(k - 1))).unwrap_or(1);
            let (run, nodes) = runs.remove(upper);
            runs[upper - 1] = (runs[upper - 1].0.start..run.end, runs[upper - 1].1 + nodes);
        }
        runs.into_iter().map(|(run, _)| run).collect()
    }

    /// The number of messages in a run, padding included.
    pub(super) fn padded_size(&self, run: &Range<usize>) -> usize {
        self.node_sections[run.clone()].iter().sum::<usize>() * self.degrees[run.end - 1]
    }

    pub(super) fn bucket(&self, run: Range<usize>) -> Bucket {
        let mut rest = &self.message_ids[self.message_sections[..run.start].iter().sum()..];
        let degree = self.degrees[run.end - 1];
        let degrees = run.flat_map(|k| std::iter::repeat_n(self.degrees[k], self.node_sections[k]));
        let inboxes: Vec<_> = degrees.filter_map(|degree| rest.split_off(..degree)).collect();
        let row = |row: usize| {
            inboxes.iter().map(move |inbox| (inbox[row.min(inbox.len() - 1)], row < inbox.len()))
        };
        let (messages, is_real) = (0..degree).flat_map(row).unzip();
        Bucket { nodes: inboxes.len(), degree, messages, is_real }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_neighbours_are_joined_and_padded() {
        let schedule = DegreeSchedule::new(&[0, 1, 2, 2, 3, 3, 3], 5).unwrap();
        assert_eq!(schedule.degrees, [1, 2, 3, 0]);
        assert_eq!(schedule.runs(2), [0..1, 1..3]);
        let is_real = vec![true, true, true, true, false, true];
        assert_eq!(
            schedule.bucket(1..3),
            Bucket { nodes: 2, degree: 3, messages: vec![2, 4, 3, 5, 3, 6], is_real }
        );
    }
}
