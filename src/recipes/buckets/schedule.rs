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
            if node >= nodes {
                return Err(NoSuchNode { edge, node, nodes });
            }
            degree_of[node] += 1;
        }
        // Nodes sort by degree, but those without messages come last.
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
        struct Run {
            buckets: Range<usize>,
            nodes: usize,
            /// The highest of its degrees, to which all its nodes are padded.
            degree: usize,
        }
        let mut runs = Vec::new();
        for (bucket, &degree) in self.degrees.iter().enumerate() {
            if degree > 0 {
                runs.push(Run { buckets: bucket..bucket + 1, nodes: self.node_sections[bucket], degree });
            }
        }
        while runs.len() > most.max(1) {
            // Joining two neighbours pads each node of the lower to the degree of the upper.
            let added_padding = |&place: &usize| {
                let lower = &runs[place];
                let upper = &runs[place + 1];
                lower.nodes * (upper.degree - lower.degree)
            };
            let cheapest = (0..runs.len() - 1).min_by_key(added_padding).unwrap_or(0);
            let upper = runs.remove(cheapest + 1);
            let joined = &mut runs[cheapest];
            joined.buckets.end = upper.buckets.end;
            joined.nodes += upper.nodes;
            joined.degree = upper.degree;
        }
        runs.into_iter().map(|run| run.buckets).collect()
    }

    /// The number of messages in a run, padding included.
    pub(super) fn padded_size(&self, run: &Range<usize>) -> usize {
        self.node_sections[run.clone()].iter().sum::<usize>() * self.degrees[run.end - 1]
    }

    /// The nodes of a run as one bucket, padded to its highest degree.
    pub(super) fn bucket(&self, run: Range<usize>) -> Bucket {
        let degree = self.degrees[run.end - 1];
        // An inbox holds the messages of one node.
        let mut inboxes = Vec::new();
        let mut start: usize = self.message_sections[..run.start].iter().sum();
        for bucket in run {
            for _ in 0..self.node_sections[bucket] {
                let end = start + self.degrees[bucket];
                inboxes.push(&self.message_ids[start..end]);
                start = end;
            }
        }
        let mut messages = Vec::new();
        let mut is_real = Vec::new();
        for row in 0..degree {
            for inbox in &inboxes {
                messages.push(inbox[row.min(inbox.len() - 1)]);
                is_real.push(row < inbox.len());
            }
        }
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
