//! Sorts the trees of an ensemble into groups, and lays out their nodes.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::decisions::{Decision, decisions};
use super::keys::{Scale, Slot};
use super::layout::{FlatNode, GROUP, Group, Layout, NO_VOTE};
use crate::ops::Ensemble;
use crate::ops::ensemble::{Forest, Scoring, Vote};

/// The layout may have this many nodes and weights for each of the model's, and some to spare. Only
/// subtrees that many trees share, or leaves that vote for few of very many targets, come near that.
const MOST_GROWTH: usize = 32;
const SPARE: usize = 1 << 24;

type Decisions = HashMap<usize, Decision>;

/// The layout for features that are float64 if `is_double`, else float32; `None` if only the reference can run it.
pub(super) fn flatten(ensemble: &Ensemble, is_double: bool) -> Option<Layout> {
    let forest = &*ensemble.forest;
    let scale = Scale::new(&ensemble.forest, is_double)?;
    let decisions = &decisions(forest, &scale);
    let questions: usize = decisions.values().map(|decision| decision.questions.len()).sum();
    let size = forest.nodes().len() + forest.votes().count() + forest.roots().len() + questions;
    let layout = Layout {
        scoring: Scoring::clone(&ensemble.scoring),
        scale,
        slots: Vec::new(),
        has_masks: false,
        groups: Vec::new(),
        nodes: Vec::new(),
        weights: Vec::new(),
    };
    let limit = (MOST_GROWTH * size + SPARE).min(u32::MAX as usize / 8);
    let mut builder =
        Builder { forest, decisions, layout, slots: HashMap::new(), leaves: HashMap::new(), limit };
    for (roots, extent) in &groups(ensemble, decisions) {
        builder.add_group(roots, extent)?;
    }
    Some(builder.layout)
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

fn extents(forest: &Forest, decisions: &Decisions) -> Vec<Extent> {
    let of_vote = |vote: &Vote| Extent { depth: 0, targets: Some(vote.target..vote.target + 1) };
    let mut extents = vec![Extent::default(); forest.nodes().len()];
    for (place, node) in forest.nodes().iter().enumerate().rev() {
        let mut extent = node.votes().iter().fold(Extent::default(), |all, vote| all.join(&of_vote(vote)));
        if let Some(decision) = decisions.get(&place) {
            extent = decision.outcomes.iter().map(|&outcome| &extents[outcome]).fold(extent, Extent::join);
            extent.depth += decision.depth();
        }
        extents[place] = extent;
    }
    extents
}

/// Trees for one target each are grouped by it, and by depth, since a group takes as long as its deepest tree.
fn groups(ensemble: &Ensemble, decisions: &Decisions) -> Vec<(Vec<usize>, Extent)> {
    let extents = extents(&ensemble.forest, decisions);
    let targets = |root: usize| extents[root].targets.clone().unwrap_or_default();
    let mut roots = ensemble.forest.roots().to_vec();
    roots.retain(|&root| !targets(root).is_empty());
    let has_vectors = roots.iter().any(|&root| targets(root).len() > 1);
    let kind = |root: usize| if has_vectors { 0 } else { targets(root).start };
    let keeps_order = ensemble.is_prone_to_ties();
    roots.sort_by_key(|&root| (kind(root), Reverse(if keeps_order { 0 } else { extents[root].depth })));
    let groups = roots.chunk_by(|&a, &b| kind(a) == kind(b)).flat_map(|alike| alike.chunks(GROUP));
    let extent =
        |roots: &[usize]| roots.iter().map(|&root| &extents[root]).fold(Extent::default(), Extent::join);
    groups.map(|roots| (roots.to_vec(), extent(roots))).collect()
}

struct Builder<'a> {
    forest: &'a Forest,
    decisions: &'a Decisions,
    layout: Layout,
    slots: HashMap<&'a Slot, u32>,
    /// Where each list of weights is, by its bits.
    leaves: HashMap<Vec<u64>, u32>,
    limit: usize,
}

impl<'a> Builder<'a> {
    /// Each decision has its own pairs of children, which are copies. So a subtree that is shared stays so.
    fn add_group(&mut self, roots: &[usize], extent: &Extent) -> Option<()> {
        let targets = extent.targets.clone()?;
        let mut nodes = vec![self.leaf(&[], &targets); GROUP];
        let mut heads = HashMap::new();
        for place in self.below(roots).into_iter().rev() {
            let head = match self.decisions.get(&place) {
                None => self.leaf(self.forest.nodes()[place].votes(), &targets),
                Some(Decision { questions, outcomes }) => {
                    let outcomes: Vec<_> = outcomes.iter().map(|outcome| heads[outcome]).collect();
                    self.ask(&mut nodes, questions, &outcomes)
                }
            };
            heads.insert(place, head);
            if self.layout.nodes.len() + self.layout.weights.len() > self.limit {
                return None;
            }
        }
        for (node, root) in nodes.iter_mut().zip(roots) {
            *node = heads[root];
        }
        // A leaf is its own child, so a walk that reaches it early stays there.
        for (own, node) in (0..).zip(&mut nodes) {
            let is_leaf = node.slot == 0;
            if is_leaf {
                node.child = own;
            }
        }
        let start = self.layout.nodes.len();
        self.layout.groups.push(Group { nodes: start..start + nodes.len(), depth: extent.depth, targets });
        self.layout.nodes.extend(nodes);
        Some(())
    }

    /// The decisions and leaves that `roots` lead to, parents first.
    fn below(&self, roots: &[usize]) -> Vec<usize> {
        let mut pending = BTreeSet::from_iter(roots.iter().copied());
        let mut found = Vec::new();
        while let Some(place) = pending.pop_first() {
            pending.extend(self.decisions.get(&place).into_iter().flat_map(|decision| &decision.outcomes));
            found.push(place);
        }
        found
    }

    /// Adds the `nodes` that choose among `outcomes`, and returns the one to start at.
    fn ask(
        &mut self,
        nodes: &mut Vec<FlatNode>,
        questions: &'a [(Slot, u32)],
        outcomes: &[FlatNode],
    ) -> FlatNode {
        let Some(pivot) = Decision::pivot(questions) else { return outcomes[0] };
        let first = self.ask(nodes, &questions[..pivot], &outcomes[..=pivot]);
        let second = self.ask(nodes, &questions[pivot + 1..], &outcomes[pivot + 1..]);
        nodes.extend([first, second]);
        let (slot, cut) = &questions[pivot];
        FlatNode { cut: *cut, slot: self.number(slot), child: nodes.len() as u32 - 2 }
    }

    fn number(&mut self, slot: &'a Slot) -> u32 {
        *self.slots.entry(slot).or_insert_with(|| {
            self.layout.has_masks |= slot.categories.is_some();
            self.layout.slots.push(slot.clone());
            self.layout.slots.len() as u32
        })
    }

    fn leaf(&mut self, votes: &[Vote], targets: &Range<usize>) -> FlatNode {
        let mut tallies = vec![None; targets.len()];
        for &Vote { target, weight } in votes {
            let tally = &mut tallies[target - targets.start];
            *tally = self.layout.scoring.aggregate.add(*tally, weight, |sum| sum);
        }
        // Adding zero turns a vote of minus zero into one that counts.
        let weights =
            Vec::from_iter(tallies.iter().map(|tally| tally.map_or(NO_VOTE, |weight| weight + 0.0)));
        let cut =
            if self.layout.is_inline(targets) { (weights[0] as f32).to_bits() } else { self.store(&weights) };
        FlatNode { cut, ..FlatNode::default() }
    }

    fn store(&mut self, weights: &[f64]) -> u32 {
        let bits = weights.iter().map(|weight| weight.to_bits()).collect();
        *self.leaves.entry(bits).or_insert_with(|| {
            self.layout.weights.extend(weights);
            (self.layout.weights.len() - weights.len()) as u32
        })
    }
}
