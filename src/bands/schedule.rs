//! The steps that compute a stretch of a graph, and the memory that they take.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::region::Region;
use super::{Halo, Layer, Layers};
use crate::graph::ValueId;
use crate::memory::Measure;

/// Consecutive groups: one that stays as it is, or a region computed in bands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Stage {
    pub groups: Range<usize>,
    pub banding: Option<Banding>,
}

/// How a region is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Banding {
    /// How many bands the region's last layers are cut into, if they have the rows.
    pub bands: usize,
    /// How many times taller than usual a band may be. The first is taller by the halos of all later layers.
    pub slack: usize,
    /// Whether bands of equal height matter more than their exact number.
    pub is_even: bool,
    /// Whether the region's results are joined at once, rather than when a later node needs them whole.
    pub joins: bool,
}

/// The rows of each band of a tensor.
type Partition = Rc<[Range<usize>]>;

/// The tensors that are in bands between two stages, each with its axis.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pieces(BTreeMap<ValueId, (usize, Partition)>);

impl Pieces {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The memory that a [`Schedule`] takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Peak {
    pub total: usize,
    /// Without the region's results: about what any longer region with the same start takes at least.
    pub working: usize,
}

/// A tensor or a band of one, numbered within a schedule.
pub(super) type Piece = usize;

/// A band with its rows.
pub(super) type Band = (Range<usize>, Piece);

#[derive(Clone, Debug)]
pub(super) enum Action<'l> {
    /// Takes `rows` of a band of `tensor`, counted from that band's start.
    Slice {
        tensor: ValueId,
        axis: usize,
        rows: Range<usize>,
    },
    Concat {
        tensor: ValueId,
        axis: usize,
    },
    /// Computes `rows` of a layer. The first reads are its banded operands.
    Compute {
        layer: &'l Layer,
        rows: Range<usize>,
    },
    /// Its read is all of the tensor, and takes its place.
    Replace(ValueId),
    /// The nodes of a group, unchanged.
    Keep,
}

#[derive(Clone, Debug)]
pub(super) struct Step<'l> {
    pub action: Action<'l>,
    /// A range of [`Schedule::reads`].
    pub reads: Range<usize>,
    pub writes: Range<Piece>,
    /// Bytes in use only during the step.
    scratch: usize,
    is_in_place: bool,
}

/// One [`Stage`], step by step.
#[derive(Debug)]
pub(crate) struct Schedule<'l> {
    pub(super) layers: &'l Layers<'l>,
    pub stage: Stage,
    pub(super) steps: Vec<Step<'l>>,
    pub(super) reads: Vec<Piece>,
    bytes: Vec<usize>,
    /// The tensors from earlier stages that it touches, and the pieces that each is in.
    pub(super) inherited: Vec<(ValueId, Range<Piece>)>,
    /// Each tensor that it touches, as it is by now.
    pub(super) tensors: BTreeMap<ValueId, Holding>,
    before: Pieces,
}

#[derive(Clone, Debug)]
pub(super) enum Holding {
    Whole(Piece),
    Bands { axis: usize, bands: Vec<Band> },
}

impl<'l> Schedule<'l> {
    /// Schedules `stage` after stages that left `before` in bands.
    pub fn new(layers: &'l Layers<'l>, stage: Stage, before: &Pieces) -> Self {
        let (groups, banding) = (stage.groups.clone(), stage.banding);
        let mut schedule = Self {
            layers,
            stage,
            steps: Vec::new(),
            reads: Vec::new(),
            bytes: Vec::new(),
            inherited: Vec::new(),
            tensors: BTreeMap::new(),
            before: before.clone(),
        };
        for &value in layers.groups.list[groups.clone()].iter().flat_map(|group| &group.reads) {
            if layers.producer(value).is_none_or(|producer| producer < groups.start) {
                schedule.inherit(value);
            }
        }
        let Some(banding) = banding else {
            schedule.keep(groups.start);
            return schedule;
        };
        layers.whole_reads[groups.clone()].iter().flatten().for_each(|&value| schedule.join(value));
        Region::new(&mut schedule, banding).run();
        for value in layers.within(groups).map(|layer| layer.output) {
            if banding.joins || layers.graph()[value].is_output() {
                schedule.join(value);
            }
        }
        schedule
    }

    /// About how many nodes it adds to the graph.
    pub fn added_nodes(&self) -> usize {
        self.steps.iter().filter(|step| !matches!(step.action, Action::Keep | Action::Replace(_))).count()
    }

    /// Each layer, once for each of its bands.
    pub fn computed(&self) -> impl Iterator<Item = &'l Layer> + '_ {
        self.steps.iter().filter_map(|step| match step.action {
            Action::Compute { layer, .. } => Some(layer),
            _ => None,
        })
    }

    /// What is in bands afterwards.
    pub fn after(&self) -> Pieces {
        let mut after = self.before.clone();
        for (&value, holding) in &self.tensors {
            match holding {
                Holding::Bands { axis, bands } if self.outlives(value) => {
                    after
                        .0
                        .entry(value)
                        .or_insert_with(|| (*axis, bands.iter().map(|band| band.0.clone()).collect()));
                }
                _ => drop(after.0.remove(&value)),
            }
        }
        after
    }

    /// The most bytes in use at once, by the rules of [`Timeline`](crate::memory::Timeline).
    pub fn peak(&self) -> Peak {
        const NEVER: usize = usize::MAX;
        let mut freed_at = vec![0; self.bytes.len()];
        let touched = |step: &Step| self.reads[step.reads.clone()].iter().copied().chain(step.writes.clone());
        for (index, step) in self.steps.iter().enumerate() {
            touched(step).for_each(|piece| freed_at[piece] = index);
        }
        for (_, holding) in self.tensors.iter().filter(|&(&value, _)| self.outlives(value)) {
            match holding {
                Holding::Whole(piece) => freed_at[*piece] = NEVER,
                Holding::Bands { bands, .. } => bands.iter().for_each(|band| freed_at[band.1] = NEVER),
            }
        }
        let last_band = self
            .steps
            .iter()
            .rposition(|step| matches!(step.action, Action::Compute { .. }))
            .map_or(0, |last| last + 1);
        let mut live = self.layers.crossing[self.stage.groups.start];
        let (mut peak, mut results) = (Peak { total: live, working: 0 }, 0);
        for (index, step) in self.steps.iter().enumerate() {
            let needed = self.bytes[step.writes.clone()].iter().sum();
            let makes_room = |&read: &Piece| freed_at[read] == index && self.bytes[read] == needed;
            let is_reused = step.is_in_place && self.reads[step.reads.clone()].iter().any(makes_room);
            peak.total = peak.total.max(live + step.scratch + if is_reused { 0 } else { needed });
            // A longer region would not join here, and would use up its results as they come.
            if matches!(step.action, Action::Compute { .. }) {
                peak.working = peak.working.max(live.saturating_sub(results));
            }
            results += step
                .writes
                .clone()
                .filter(|&piece| freed_at[piece] >= last_band)
                .map(|piece| self.bytes[piece])
                .sum::<usize>();
            live += needed;
            for piece in touched(step) {
                if freed_at[piece] == index {
                    (live, freed_at[piece]) = (live.saturating_sub(self.bytes[piece]), NEVER);
                }
            }
        }
        peak
    }

    pub(super) fn outlives(&self, value: ValueId) -> bool {
        self.layers.outlives(value, self.stage.groups.end)
    }

    /// Adds a step that writes pieces of the sizes in `writes`, and returns the first of them.
    pub(super) fn push(&mut self, action: Action<'l>, reads: &[Piece], writes: &[usize]) -> Piece {
        let (first_read, first) = (self.reads.len(), self.bytes.len());
        self.reads.extend(reads);
        self.bytes.extend(writes);
        let (reads, writes) = (first_read..self.reads.len(), first..self.bytes.len());
        self.steps.push(Step { action, reads, writes, scratch: 0, is_in_place: false });
        first
    }

    /// Qualifies the step that was added last.
    pub(super) fn qualify(&mut self, scratch: usize, is_in_place: bool) {
        if let Some(step) = self.steps.last_mut() {
            (step.scratch, step.is_in_place) = (scratch, is_in_place);
        }
    }

    /// Makes `piece` the whole of `tensor` from here on.
    pub(super) fn replace(&mut self, tensor: ValueId, piece: Piece) {
        self.bytes[piece] = self.layers.groups.bytes(tensor);
        self.push(Action::Replace(tensor), &[piece], &[]);
        self.tensors.insert(tensor, Holding::Whole(piece));
    }

    pub(super) fn whole(&self, value: ValueId) -> Option<Piece> {
        match self.tensors.get(&value)? {
            Holding::Whole(piece) => Some(*piece),
            Holding::Bands { .. } => None,
        }
    }

    fn inherit(&mut self, value: ValueId) {
        if self.tensors.contains_key(&value) {
            return;
        }
        let first = self.bytes.len();
        let holding = match self.before.0.get(&value) {
            Some((axis, bands)) => {
                let row_bytes = self.layers.row_bytes(value, *axis);
                self.bytes.extend(bands.iter().map(|rows| rows.len() * row_bytes));
                Holding::Bands { axis: *axis, bands: bands.iter().cloned().zip(first..).collect() }
            }
            None => {
                self.bytes.push(self.layers.groups.bytes(value));
                Holding::Whole(first)
            }
        };
        self.inherited.push((value, first..self.bytes.len()));
        self.tensors.insert(value, holding);
    }

    fn keep(&mut self, group: usize) {
        let groups = self.layers.groups;
        let group = &groups.list[group];
        group.reads.iter().for_each(|&value| self.join(value));
        let reads: Vec<_> = group.reads.iter().filter_map(|&value| self.whole(value)).collect();
        let writes: Vec<_> = group.outputs.iter().map(|&value| groups.bytes(value)).collect();
        let first = self.push(Action::Keep, &reads, &writes);
        self.qualify(0, groups.is_in_place(group));
        self.tensors.extend(group.outputs.iter().copied().zip((first..).map(Holding::Whole)));
    }

    /// Joins `tensor`, if it is in bands.
    ///
    /// onnxruntime ignores the order in the file: it walks back from the outputs, and of a node's inputs it takes
    /// the latest first. Under one Concat it would start on the last band, which needs halos from all the others.
    /// With the bands joined in pairs, from the last pair to the first, it runs them in order.
    fn join(&mut self, tensor: ValueId) {
        let Some(Holding::Bands { axis, bands }) = self.tensors.get(&tensor).cloned() else { return };
        let mut parts: Vec<_> = bands.iter().map(|band| band.1).collect();
        if self.layers.groups.measure == Measure::Arena && self.layers.graph()[tensor].is_output() {
            parts.iter().for_each(|&part| self.bytes[part] = 0);
        }
        let concat = |schedule: &mut Self, parts: &[Piece]| match parts {
            [only] => *only,
            _ => {
                let bytes = parts.iter().map(|&part| schedule.bytes[part]).sum();
                schedule.push(Action::Concat { tensor, axis }, parts, &[bytes])
            }
        };
        if parts.len() > 3 && self.layers.halo == Halo::Carry {
            parts = parts.chunks(2).rev().map(|pair| concat(self, pair)).collect();
            parts.reverse();
        }
        let whole = concat(self, &parts);
        self.replace(tensor, whole);
    }
}
