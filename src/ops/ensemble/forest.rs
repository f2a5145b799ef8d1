//! The trees of an ensemble, as one list of nodes in which subtrees may be shared.

use std::fmt;
use std::sync::Arc;

/// How a split compares a feature with its threshold. In the order of ONNX's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    LessOrEqual,
    Less,
    GreaterOrEqual,
    Greater,
    Equal,
    NotEqual,
}

/// The question that a split asks of a feature.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Test {
    Compare(Comparison, f64),
    Member(Arc<[f64]>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Split {
    pub feature: usize,
    pub test: Test,
    /// Whether NaN passes. If not, it is tested like any number, and so passes only `NotEqual`.
    pub passes_missing: bool,
    /// Where a row goes if it passes, and if it fails.
    pub children: [usize; 2],
}

/// What a leaf adds to one target or class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Vote {
    pub target: usize,
    pub weight: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TreeNode {
    Split(Split),
    Leaf(Vec<Vote>),
}

/// Trees without cycles, all of whose nodes can be reached. A node comes after all its parents.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Forest {
    nodes: Vec<TreeNode>,
    roots: Vec<usize>,
}

/// A node that is its own descendant.
#[derive(Debug, PartialEq)]
pub(crate) struct Cycle(pub usize);

/// Which rows a target gets a vote from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turnout {
    Never,
    Sometimes,
    Always,
}

impl Test {
    /// The numbers at which the answer may change.
    pub fn thresholds(&self) -> &[f64] {
        match self {
            Self::Compare(_, threshold) => std::slice::from_ref(threshold),
            Self::Member(members) => members,
        }
    }
}

impl Split {
    pub fn passes(&self, value: f64) -> bool {
        match self.test {
            _ if self.passes_missing && value.is_nan() => true,
            Test::Member(ref members) => members.contains(&value),
            Test::Compare(Comparison::LessOrEqual, threshold) => value <= threshold,
            Test::Compare(Comparison::Less, threshold) => value < threshold,
            Test::Compare(Comparison::GreaterOrEqual, threshold) => value >= threshold,
            Test::Compare(Comparison::Greater, threshold) => value > threshold,
            Test::Compare(Comparison::Equal, threshold) => value == threshold,
            Test::Compare(Comparison::NotEqual, threshold) => value != threshold,
        }
    }
}

impl TreeNode {
    pub fn split(&self) -> Option<&Split> {
        match self {
            Self::Split(split) => Some(split),
            Self::Leaf(_) => None,
        }
    }

    pub fn children(&self) -> &[usize] {
        self.split().map_or(&[], |split| &split.children)
    }

    pub fn votes(&self) -> &[Vote] {
        match self {
            Self::Split(_) => &[],
            Self::Leaf(votes) => votes,
        }
    }
}

impl Forest {
    /// The part of `nodes` that `roots` lead to. Every root and child must be an index into `nodes`.
    ///
    /// The nodes of a tree end up together, with a failing child right after its parent where it can be.
    pub fn new(nodes: &[TreeNode], roots: &[usize]) -> Result<Self, Cycle> {
        let mut order = children_first(nodes, roots)?;
        order.reverse();
        let mut places = vec![0; nodes.len()];
        for (place, &node) in order.iter().enumerate() {
            places[node] = place;
        }
        let moved = |&node: &usize| match &nodes[node] {
            TreeNode::Split(split) => TreeNode::Split(Split {
                children: split.children.map(|child| places[child]),
                ..split.clone()
            }),
            leaf => leaf.clone(),
        };
        let roots = roots.iter().map(|&root| places[root]).collect();
        Ok(Self { nodes: order.iter().map(moved).collect(), roots })
    }

    /// Forests of the next `trees / count` trees, rounded up, until none are left.
    pub fn parts(&self, count: usize) -> impl Iterator<Item = Self> {
        let roots = self.roots.chunks(self.roots.len().div_ceil(count).max(1));
        roots.map(|roots| Self::new(&self.nodes, roots).expect("a forest has no cycle"))
    }

    pub fn nodes(&self) -> &[TreeNode] {
        &self.nodes
    }

    pub fn roots(&self) -> &[usize] {
        &self.roots
    }

    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.nodes.iter().filter_map(TreeNode::split)
    }

    pub fn votes(&self) -> impl Iterator<Item = &Vote> {
        self.nodes.iter().flat_map(TreeNode::votes)
    }

    /// The tree that the node at `place` belongs to, if trees share no nodes.
    pub fn tree_of(&self, place: usize) -> usize {
        self.roots.partition_point(|&root| root <= place).saturating_sub(1)
    }

    /// `change` is told the [tree](Self::tree_of) of each vote.
    pub fn map_votes(&mut self, change: impl Fn(usize, Vote) -> Vote) {
        for place in 0..self.nodes.len() {
            let tree = self.tree_of(place);
            if let TreeNode::Leaf(votes) = &mut self.nodes[place] {
                for vote in votes.iter_mut() {
                    *vote = change(tree, *vote);
                }
            }
        }
    }

    /// The votes of the leaf that `row` reaches in each tree.
    pub fn votes_for(&self, row: &[f64]) -> impl Iterator<Item = &Vote> {
        self.roots.iter().flat_map(|&root| {
            let mut node = &self.nodes[root];
            while let TreeNode::Split(split) = node {
                node = &self.nodes[split.children[usize::from(!split.passes(row[split.feature]))]];
            }
            node.votes()
        })
    }

    /// The turnout of each of `targets`. It is `Always` if all leaves of some tree vote for the target.
    pub fn turnouts(&self, targets: usize) -> Vec<Turnout> {
        let mut turnouts = vec![Turnout::Never; targets];
        for vote in self.votes() {
            turnouts[vote.target] = Turnout::Sometimes;
        }
        let mut certain: Vec<Vec<usize>> = vec![Vec::new(); self.nodes.len()];
        for (place, node) in self.nodes.iter().enumerate().rev() {
            certain[place] = match node {
                TreeNode::Leaf(votes) => votes.iter().map(|vote| vote.target).collect(),
                &TreeNode::Split(Split { children: [a, b], .. }) => certain[a]
                    .iter()
                    .copied()
                    .filter(|target| certain[b].binary_search(target).is_ok())
                    .collect(),
            };
            certain[place].sort_unstable();
        }
        for &root in &self.roots {
            for &target in &certain[root] {
                turnouts[target] = Turnout::Always;
            }
        }
        turnouts
    }
}

/// The nodes below `roots`, each after its descendants, and the last tree first.
fn children_first(nodes: &[TreeNode], roots: &[usize]) -> Result<Vec<usize>, Cycle> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let mut visits = vec![Visit::New; nodes.len()];
    let mut order = Vec::new();
    let mut pending: Vec<_> = roots.iter().map(|&root| (root, Visit::Open)).collect();
    while let Some((node, next)) = pending.pop() {
        match (visits[node], next) {
            (Visit::Done, _) => continue,
            (Visit::Open, Visit::Open) => return Err(Cycle(node)),
            (Visit::Open, _) => order.push(node),
            (Visit::New, _) => {
                pending.push((node, Visit::Done));
                pending.extend(nodes[node].children().iter().rev().map(|&child| (child, Visit::Open)));
            }
        }
        visits[node] = next;
    }
    Ok(order)
}

impl fmt::Debug for Forest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} trees of {} nodes", self.roots.len(), self.nodes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(children: [usize; 2]) -> TreeNode {
        let test = Test::Compare(Comparison::Less, 0.0);
        TreeNode::Split(Split { feature: 0, test, passes_missing: false, children })
    }

    fn leaf(targets: &[usize]) -> TreeNode {
        TreeNode::Leaf(targets.iter().map(|&target| Vote { target, weight: 1.0 }).collect())
    }

    #[test]
    fn a_deep_tree_of_shared_subtrees_keeps_its_size() {
        let mut nodes: Vec<_> = (1..=100_000).map(|next| split([next, next])).collect();
        nodes.push(leaf(&[0]));
        let forest = Forest::new(&nodes, &[0]).unwrap();
        assert_eq!((forest.nodes().len(), forest.votes_for(&[1.0]).count()), (nodes.len(), 1));
    }

    #[test]
    fn a_cycle_is_found() {
        assert_eq!(Forest::new(&[split([1, 2]), split([2, 0]), leaf(&[])], &[0]), Err(Cycle(0)));
    }

    #[test]
    fn parts_take_the_next_trees_and_none_is_empty() {
        let forest = Forest::new(&[0, 1, 2, 3, 4].map(|target| leaf(&[target])), &[0, 1, 2, 3, 4]).unwrap();
        let targets = |part: Forest| part.votes().map(|vote| vote.target).collect::<Vec<_>>();
        assert_eq!(forest.parts(4).map(targets).collect::<Vec<_>>(), [vec![0, 1], vec![2, 3], vec![4]]);
    }

    #[test]
    fn turnout_tells_certain_votes_from_possible_ones() {
        let forest = Forest::new(&[split([1, 2]), leaf(&[1, 0]), leaf(&[0])], &[0]).unwrap();
        assert_eq!(forest.turnouts(3), [Turnout::Always, Turnout::Sometimes, Turnout::Never]);
    }
}
