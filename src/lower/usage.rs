//! The bytes in use at each step, while blocks come and go.

use std::ops::Range;

/// A segment tree: node 1 covers all steps, and node `n` has the children `2n` and `2n + 1`.
pub(super) struct Usage {
    steps: usize,
    /// What has been added to all of a node's steps at once.
    added: Vec<i64>,
    /// The most in use at one of a node's steps, without what its ancestors add.
    most: Vec<i64>,
}

impl Usage {
    pub fn new(bytes: &[usize]) -> Self {
        let steps = bytes.len().next_power_of_two();
        let mut most = vec![0; 2 * steps];
        // No machine has this much memory, and the sums that follow cannot overflow.
        most[steps..].iter_mut().zip(bytes).for_each(|(most, &bytes)| *most = bytes.min(1 << 60) as i64);
        (1..steps).rev().for_each(|node| most[node] = most[2 * node].max(most[2 * node + 1]));
        Self { steps, added: vec![0; steps], most }
    }

    pub fn peak(&self) -> i64 {
        self.most[1]
    }

    pub fn add(&mut self, steps: &Range<usize>, bytes: i64) {
        self.add_below(1, 0..self.steps, steps, bytes);
    }

    /// The most in use at one of `steps`; zero if there are none.
    pub fn most(&self, steps: &Range<usize>) -> i64 {
        self.most_below(1, 0..self.steps, steps).unwrap_or(0)
    }

    fn add_below(&mut self, node: usize, own: Range<usize>, steps: &Range<usize>, bytes: i64) {
        if steps.start <= own.start && own.end <= steps.end {
            self.most[node] += bytes;
            self.added.get_mut(node).into_iter().for_each(|added| *added += bytes);
        } else if steps.start.max(own.start) < steps.end.min(own.end) {
            children(node, own).into_iter().for_each(|(child, own)| self.add_below(child, own, steps, bytes));
            self.most[node] = self.added[node] + self.most[2 * node].max(self.most[2 * node + 1]);
        }
    }

    fn most_below(&self, node: usize, own: Range<usize>, steps: &Range<usize>) -> Option<i64> {
        if steps.start <= own.start && own.end <= steps.end {
            return Some(self.most[node]);
        }
        let overlaps = steps.start.max(own.start) < steps.end.min(own.end);
        let [left, right] =
            overlaps.then(|| children(node, own))?.map(|(child, own)| self.most_below(child, own, steps));
        Some(self.added[node] + left.max(right)?)
    }
}

fn children(node: usize, steps: Range<usize>) -> [(usize, Range<usize>); 2] {
    let middle = steps.start.midpoint(steps.end);
    [(2 * node, steps.start..middle), (2 * node + 1, middle..steps.end)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_list() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut plain: Vec<_> = (0..37).map(|_| random.usize(..100)).collect();
        let mut usage = Usage::new(&plain);
        for round in 0..200 {
            let start = random.usize(..37);
            let steps = start..random.usize(start..=37);
            assert_eq!(usage.most(&steps), plain[steps.clone()].iter().max().map_or(0, |&most| most as i64));
            usage.add(&steps, round % 9);
            plain[steps].iter_mut().for_each(|bytes| *bytes += round as usize % 9);
        }
    }
}
