//! Splits of every kind as questions about keys.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::keys::{Scale, Slot};
use crate::ops::ensemble::{Comparison, Forest, Split, Test};

/// Only the key of NaN is above it.
const HIGHEST_CUT: u32 = u32::MAX - 1;

/// The key of NaN among categories.
const MISSING_CATEGORY: u32 = 0;

/// A row goes to the node `outcomes[k]` if question `k` is the first whose first child it takes.
pub(super) struct Decision {
    /// Slots with their cuts: ascending cuts of one slot, or else sets of categories.
    pub questions: Vec<(Slot, u32)>,
    pub outcomes: Vec<usize>,
}

impl Decision {
    /// The most questions that a row is asked.
    pub fn depth(&self) -> usize {
        match self.questions[0].0.categories {
            Some(_) => self.questions.len(),
            None => self.outcomes.len().next_power_of_two().ilog2() as usize,
        }
    }

    /// Which of some `questions` to ask first: cuts are searched, and sets tried in turn.
    pub fn pivot(questions: &[(Slot, u32)]) -> Option<usize> {
        Some(if questions.first()?.0.categories.is_some() { 0 } else { questions.len() / 2 })
    }
}

/// The decisions of `forest`, by the place of their first split.
pub(super) fn decisions(forest: &Forest, scale: &Scale) -> HashMap<usize, Decision> {
    let chains = chains(forest);
    let categories = Categories::new(chains.values(), scale);
    let quickest = |chain: &Chain| {
        let search = chain.search(scale);
        categories.decision(chain, scale).filter(|sets| sets.depth() < search.depth()).unwrap_or(search)
    };
    chains.iter().map(|(&place, chain)| (place, quickest(chain))).collect()
}

/// One split, or tests of one feature for equality, each of which gets the rows that the one before fails.
/// That is how converters spell a set of categories.
struct Chain<'a>(Vec<&'a Split>);

fn chains(forest: &Forest) -> HashMap<usize, Chain<'_>> {
    let nodes = forest.nodes();
    let mut parents = vec![0usize; nodes.len()];
    for &child in nodes.iter().flat_map(|node| node.children()).chain(forest.roots()) {
        parents[child] += 1;
    }
    let is_equality = |split: &Split| matches!(split.test, Test::Compare(Comparison::Equal, _));
    let mut chains = HashMap::new();
    let mut is_link = vec![false; nodes.len()];
    for (place, node) in nodes.iter().enumerate() {
        if is_link[place] {
            continue;
        }
        let Some(first) = node.split() else { continue };
        let continues =
            |next: &&Split| is_equality(first) && is_equality(next) && next.feature == first.feature;
        let mut chain = vec![first];
        let mut failed = first.children[1];
        while parents[failed] == 1
            && let Some(next) = nodes[failed].split().filter(continues)
        {
            is_link[failed] = true;
            chain.push(next);
            failed = next.children[1];
        }
        chains.insert(place, Chain(chain));
    }
    chains
}

impl Chain<'_> {
    fn feature(&self) -> usize {
        self.0[0].feature
    }

    /// Where a row goes that fails every test.
    fn failed(&self) -> usize {
        self.0[self.0.len() - 1].children[1]
    }

    /// Where NaN goes.
    fn missing(&self) -> usize {
        match self.0.iter().find(|split| split.passes(f64::NAN)) {
            Some(passed) => passed.children[0],
            None => self.failed(),
        }
    }

    /// The keys that pass a test for equality or membership, and where each goes.
    fn members(&self, scale: &Scale) -> BTreeMap<u32, usize> {
        let mut members = BTreeMap::new();
        for split in &self.0 {
            if let Test::Compare(Comparison::Equal, _) | Test::Member(_) = split.test {
                for key in split.test.thresholds().iter().filter_map(|&member| scale.key(member)) {
                    members.entry(key).or_insert(split.children[0]);
                }
            }
        }
        members
    }

    /// As a binary search among the keys.
    fn search(&self, scale: &Scale) -> Decision {
        let (mut ranges, mut last) = self.ranges(scale);
        let missing = self.missing();
        let is_low = ranges.first().map_or(last, |range| range.1) == missing;
        if !is_low && last != missing || ranges.is_empty() {
            ranges.push((HIGHEST_CUT, last));
            last = missing;
        }
        let slot =
            Slot { feature: self.feature(), missing: if is_low { 0 } else { u32::MAX }, categories: None };
        Decision {
            questions: ranges.iter().map(|&(cut, _)| (slot.clone(), cut)).collect(),
            outcomes: ranges.iter().map(|&(_, node)| node).chain([last]).collect(),
        }
    }

    /// The highest key of each range with its node, and the node for all keys above.
    fn ranges(&self, scale: &Scale) -> (Vec<(u32, usize)>, usize) {
        use Comparison::*;
        let (passed, failed) = (self.0[0].children[0], self.failed());
        let Test::Compare(comparison @ (LessOrEqual | Less | GreaterOrEqual | Greater | NotEqual), threshold) =
            self.0[0].test
        else {
            let around = |(key, node): (u32, usize)| [(key - 1, failed), (key, node)];
            return (self.members(scale).into_iter().flat_map(around).collect(), failed);
        };
        match (comparison, scale.key(threshold)) {
            (NotEqual, None) => (Vec::new(), passed),
            (_, None) => (Vec::new(), failed),
            (LessOrEqual, Some(key)) => (vec![(key, passed)], failed),
            (Less, Some(key)) => (vec![(key - 1, passed)], failed),
            (GreaterOrEqual, Some(key)) => (vec![(key - 1, failed)], passed),
            (Greater, Some(key)) => (vec![(key, failed)], passed),
            (_, Some(key)) => (vec![(key - 1, passed), (key, failed)], passed),
        }
    }
}

/// The slot and the bit of each category, by its feature and key.
struct Categories(HashMap<(usize, u32), (Slot, u32)>);

impl Categories {
    /// Masks slow every step a little, so only sets of several members bring them in.
    fn new<'a>(chains: impl Iterator<Item = &'a Chain<'a>>, scale: &Scale) -> Self {
        let mut features = HashMap::<_, BTreeSet<_>>::new();
        for chain in chains {
            let members = chain.members(scale);
            if members.len() > 1 {
                features
                    .entry(chain.feature())
                    .or_default()
                    .extend(members.into_keys().chain([MISSING_CATEGORY]));
            }
        }
        let mut bits = HashMap::new();
        for (feature, keys) in features {
            for keys in Vec::from_iter(keys).chunks(u32::BITS as usize) {
                let slot = Slot { feature, missing: MISSING_CATEGORY, categories: Some(keys.into()) };
                bits.extend((0..).zip(keys).map(|(bit, &key)| ((feature, key), (slot.clone(), 1 << bit))));
            }
        }
        Self(bits)
    }

    /// `chain` as a question for each slot and outcome, if all that it tests for are categories.
    fn decision(&self, chain: &Chain, scale: &Scale) -> Option<Decision> {
        let mut members = Some(chain.members(scale)).filter(|members| !members.is_empty())?;
        if chain.missing() != chain.failed() {
            members.insert(MISSING_CATEGORY, chain.missing());
        }
        let mut sets = BTreeMap::<_, u32>::new();
        for (key, node) in members {
            let (slot, bit) = self.0.get(&(chain.feature(), key))?;
            *sets.entry((slot, node)).or_default() |= bit;
        }
        Some(Decision {
            questions: sets.iter().map(|(&(slot, _), &set)| (slot.clone(), set)).collect(),
            outcomes: sets.keys().map(|&(_, node)| node).chain([chain.failed()]).collect(),
        })
    }
}
