//! An ensemble as one flat array of nodes, which is walked without branches.
//!
//! A step is `node = nodes[node.child + (keys[node.slot] > node.cut)]`. A leaf is its own child and reads
//! slot 0, whose key is 0, so a walk may take more steps than it needs. Trees are walked in groups, side by
//! side, so that the processor has other loads to start while it waits for one.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::keys::{Decision, Scale, Slot};
use crate::ops::Ensemble;
use crate::ops::ensemble::{Aggregate, Scoring, Vote};

/// The trees of a group: as many as x86-64 has registers for. As in `codegen/c/trees.h`.
pub(crate) const GROUP: usize = 10;

/// A weight or tally that stands for no vote. Adding it changes nothing, and no sum of votes gives it.
pub(crate) const NO_VOTE: f64 = -0.0;

/// The layout may have this many nodes and weights for each of the model's, and some to spare. Only
/// subtrees that many trees share, or leaves that vote for few of very many targets, come near that.
const MOST_GROWTH: usize = 32;
const SPARE: usize = 1 << 24;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct FlatNode {
    /// In a leaf, the bits of its weight if its group [`is_inline`](Layout::is_inline), else the place of its weights.
    pub cut: u32,
    pub slot: u32,
    /// The first of two, counted from the start of the group.
    pub child: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Group {
    /// The roots come first. Trees that never vote fill a short group.
    pub nodes: Range<usize>,
    /// The steps that reach every leaf.
    pub depth: usize,
    /// Each leaf has a weight for each of these.
    pub targets: Range<usize>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Layout {
    pub scoring: Scoring,
    pub scale: Scale,
    /// All but slot 0.
    pub slots: Vec<Slot>,
    pub groups: Vec<Group>,
    pub nodes: Vec<FlatNode>,
    pub weights: Vec<f64>,
}

/// What the walk must know of a subtree.
#[derive(Clone, Default)]
struct Extent {
    depth: usize,
    /// The span of the targets that it votes for.
    targets: Option<Range<usize>>,
}

impl Extent {
    fn join(self, other: &Self) -> Self {
        let span = |a: Range<usize>, b: Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        let targets = self.targets.into_iter().chain(other.targets.clone()).reduce(span);
        Self { depth: self.depth.max(other.depth), targets }
    }
}

impl Layout {
    /// For features that are float64 if `is_double`, else float32; `None` if only the reference can run it.
    pub(super) fn new(ensemble: &Ensemble, is_double: bool) -> Option<Self> {
        let (forest, scale) = (&ensemble.forest, Scale::new(&ensemble.forest, is_double)?);
        let decisions = scale.decisions(forest);
        let size = forest.nodes().len() + forest.votes().count() + forest.roots().len();
        let size = size + decisions.values().map(|decision| decision.cuts.len()).sum::<usize>();
        let (scoring, slots, groups) = (Scoring::clone(&ensemble.scoring), Vec::new(), Vec::new());
        let layout = Self { scoring, scale, slots, groups, nodes: Vec::new(), weights: Vec::new() };
        let limit = (MOST_GROWTH * size + SPARE).min(u32::MAX as usize / 4);
        let mut builder =
            Builder { ensemble, decisions, layout, slots: HashMap::new(), leaves: HashMap::new(), limit };
        builder.groups().iter().try_for_each(|(roots, extent)| builder.add_group(roots, extent))?;
        Some(builder.layout)
    }

    pub fn is_double(&self) -> bool {
        self.scale != Scale::Bits
    }

    /// Whether votes are float32 and add up, as in all trained models. That has the quickest loops.
    pub fn is_float_sum(&self) -> bool {
        !self.is_double() && matches!(self.scoring.aggregate, Aggregate::Sum | Aggregate::Average)
    }

    /// Whether the leaves of a group with these targets hold their weight themselves.
    pub fn is_inline(&self, targets: &Range<usize>) -> bool {
        self.is_float_sum() && targets.len() == 1
    }

    /// The keys of one row.
    pub fn keys(&self) -> usize {
        1 + self.slots.len()
    }
}

struct Builder<'a> {
    ensemble: &'a Ensemble,
    decisions: HashMap<usize, Decision>,
    layout: Layout,
    slots: HashMap<Slot, u32>,
    /// Where each list of weights is, by its bits.
    leaves: HashMap<Vec<u64>, u32>,
    limit: usize,
}

impl Builder<'_> {
    /// Trees for one target each are grouped by it, and by depth, since a group takes as long as its deepest tree.
    fn groups(&self) -> Vec<(Vec<usize>, Extent)> {
        let (forest, extents) = (&self.ensemble.forest, self.extents());
        let targets = |root: usize| extents[root].targets.clone().unwrap_or_default();
        let mut roots: Vec<_> =
            forest.roots().iter().copied().filter(|&root| !targets(root).is_empty()).collect();
        let has_vectors = roots.iter().any(|&root| targets(root).len() > 1);
        let kind = |root: usize| if has_vectors { 0 } else { targets(root).start };
        // Shares of a forest's vote often tie, and then the order of their sum decides.
        let keeps_order = self.layout.scoring.is_classifier && forest.votes().all(|vote| vote.weight >= 0.0);
        roots.sort_by_key(|&root| (kind(root), Reverse(if keeps_order { 0 } else { extents[root].depth })));
        let groups = roots.chunk_by(|&a, &b| kind(a) == kind(b)).flat_map(|alike| alike.chunks(GROUP));
        let extent =
            |roots: &[usize]| roots.iter().map(|&root| &extents[root]).fold(Extent::default(), Extent::join);
        groups.map(|roots| (roots.to_vec(), extent(roots))).collect()
    }

    fn extents(&self) -> Vec<Extent> {
        let nodes = self.ensemble.forest.nodes();
        let mut extents = vec![Extent::default(); nodes.len()];
        for (place, node) in nodes.iter().enumerate().rev() {
            let of_vote = |vote: &Vote| Extent { depth: 0, targets: Some(vote.target..vote.target + 1) };
            let mut extent =
                node.votes().iter().fold(Extent::default(), |all, vote| all.join(&of_vote(vote)));
            if let Some(decision) = self.decisions.get(&place) {
                extent =
                    decision.outcomes.iter().map(|&outcome| &extents[outcome]).fold(extent, Extent::join);
                extent.depth += decision.questions();
            }
            extents[place] = extent;
        }
        extents
    }

    /// Each decision has its own pairs of children, which are copies. So a subtree that is shared stays so.
    fn add_group(&mut self, roots: &[usize], extent: &Extent) -> Option<()> {
        let targets = extent.targets.clone()?;
        let (mut nodes, mut heads) = (vec![self.leaf(&[], &targets); GROUP], HashMap::new());
        for place in self.below(roots).into_iter().rev() {
            let head = match self.decisions.get(&place) {
                None => self.leaf(self.ensemble.forest.nodes()[place].votes(), &targets),
                Some(Decision { slot, cuts, outcomes }) => {
                    let slot = *self.slots.entry(*slot).or_insert_with(|| {
                        self.layout.slots.push(*slot);
                        self.layout.slots.len() as u32
                    });
                    search(
                        &mut nodes,
                        slot,
                        cuts,
                        &outcomes.iter().map(|outcome| heads[outcome]).collect::<Vec<_>>(),
                    )
                }
            };
            heads.insert(place, head);
            (self.layout.nodes.len() + self.layout.weights.len() <= self.limit).then_some(())?;
        }
        nodes.iter_mut().zip(roots).for_each(|(node, root)| *node = heads[root]);
        (0..).zip(&mut nodes).filter(|(_, node)| node.slot == 0).for_each(|(own, leaf)| leaf.child = own);
        let start = self.layout.nodes.len();
        self.layout.groups.push(Group { nodes: start..start + nodes.len(), depth: extent.depth, targets });
        self.layout.nodes.extend(nodes);
        Some(())
    }

    /// The decisions and leaves that `roots` lead to, parents first.
    fn below(&self, roots: &[usize]) -> Vec<usize> {
        let (mut pending, mut found) = (BTreeSet::from_iter(roots.iter().copied()), Vec::new());
        while let Some(place) = pending.pop_first() {
            pending.extend(self.decisions.get(&place).into_iter().flat_map(|decision| &decision.outcomes));
            found.push(place);
        }
        found
    }

    fn leaf(&mut self, votes: &[Vote], targets: &Range<usize>) -> FlatNode {
        let mut tallies = vec![None; targets.len()];
        for &Vote { target, weight } in votes {
            let tally = &mut tallies[target - targets.start];
            *tally = self.layout.scoring.aggregate.add(*tally, weight, |sum| sum);
        }
        // Adding zero turns a vote of minus zero into one that counts.
        let weights: Vec<_> =
            tallies.into_iter().map(|tally| tally.map_or(NO_VOTE, |weight| weight + 0.0)).collect();
        let cut = match self.layout.is_inline(targets) {
            true => (weights[0] as f32).to_bits(),
            false => *self
                .leaves
                .entry(weights.iter().map(|weight| weight.to_bits()).collect())
                .or_insert_with(|| {
                    self.layout.weights.extend(&weights);
                    (self.layout.weights.len() - weights.len()) as u32
                }),
        };
        FlatNode { cut, ..FlatNode::default() }
    }
}

/// Adds a binary search among `cuts` to `nodes`, and returns its head.
fn search(nodes: &mut Vec<FlatNode>, slot: u32, cuts: &[u32], outcomes: &[FlatNode]) -> FlatNode {
    if cuts.is_empty() {
        return outcomes[0];
    }
    let middle = cuts.len() / 2;
    let low = search(nodes, slot, &cuts[..middle], &outcomes[..=middle]);
    let high = search(nodes, slot, &cuts[middle + 1..], &outcomes[middle + 1..]);
    nodes.extend([low, high]);
    FlatNode { cut: cuts[middle], slot, child: nodes.len() as u32 - 2 }
}
