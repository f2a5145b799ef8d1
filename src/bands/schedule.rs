//! Everything that one stage does, action by action, and so the memory and arithmetic that it takes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::access::Crop;
use super::region::{Job, schedule_region};
use super::{Cut, Stage, Task, Turns};
use crate::bands::plan::Halo;
use crate::graph::{NodeId, stored_bits};
use crate::memory::{Item, Ledger, Reuse, inner_peak};

/// Some rows of a tensor, and the item that holds them.
#[derive(Clone, Debug)]
pub(super) struct Band {
    pub rows: Range<usize>,
    pub item: Item,
}

/// How a tensor is cut into bands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Partition {
    axis: usize,
    rows: Rc<[Range<usize>]>,
}

/// The tensors that are in bands between two stages, by turn. All others are whole.
pub(crate) type Layout = BTreeMap<usize, Partition>;

/// What a stage has of a tensor.
#[derive(Clone, Debug)]
pub(super) enum Holding {
    Whole(Item),
    Bands { axis: usize, bands: Vec<Band> },
}

/// One step of the ledger, as the writer must carry it out.
#[derive(Clone, Debug)]
pub(super) enum Action {
    /// Takes a box of the item that it reads, counted from that item's start: these rows, and `across` along
    /// other axes.
    Slice {
        turn: usize,
        axis: usize,
        rows: Range<usize>,
        across: Option<Rc<Crop>>,
    },
    Concat {
        turn: usize,
        axis: usize,
    },
    /// Computes `rows` of one of [`Schedule::jobs`].
    Compute {
        job: usize,
        rows: Range<usize>,
    },
    /// Passes its item on as it is, to a place where it no longer counts.
    Deliver,
    /// The item that it reads is all of the turn's tensor, and later readers get that.
    Complete {
        turn: usize,
    },
    /// A node of a group that stays in the graph as it is.
    Stay,
}

/// One [`Stage`], after earlier ones.
#[derive(Debug)]
pub(crate) struct Schedule<'a> {
    pub(super) turns: &'a Turns<'a>,
    pub stage: Stage,
    /// A step for each action.
    pub(super) ledger: Ledger,
    pub(super) actions: Vec<Action>,
    pub(super) jobs: Vec<Job<'a>>,
    /// The tensors from earlier stages that it reads, as it finds them.
    pub(super) inherited: BTreeMap<usize, Holding>,
    /// Those, and its own results, as they are by now.
    pub(super) holdings: BTreeMap<usize, Holding>,
    /// The bytes of the tensors that live across it without being read. They are not in the ledger.
    passing: usize,
    pub multiply_adds: u64,
}

impl Holding {
    pub fn items(&self) -> Vec<Item> {
        match self {
            Self::Whole(item) => vec![*item],
            Self::Bands { bands, .. } => bands.iter().map(|band| band.item).collect(),
        }
    }
}

impl<'a> Schedule<'a> {
    /// Schedules `stage` after stages that left `before` in bands.
    pub fn new(turns: &'a Turns<'a>, stage: Stage, before: &Layout) -> Self {
        let mut schedule = Self {
            turns,
            passing: turns.crossing[stage.turns.start],
            stage: stage.clone(),
            ledger: Ledger::default(),
            actions: Vec::new(),
            jobs: Vec::new(),
            inherited: BTreeMap::new(),
            holdings: BTreeMap::new(),
            multiply_adds: 0,
        };
        for source in stage.sources(turns) {
            schedule.inherit(source, before.get(&source));
        }
        match &stage.cut {
            Some(cut) => schedule.compute_in_bands(cut),
            None => schedule.compute_whole(),
        }
        for (&turn, holding) in &schedule.holdings {
            if turns.outlives(turn, stage.turns.end) {
                for item in holding.items() {
                    schedule.ledger.keep(item);
                }
            }
        }
        schedule
    }

    /// The most bytes in use at once.
    pub fn peak(&self) -> usize {
        self.passing + self.ledger.peak()
    }

    pub fn action_count(&self) -> usize {
        self.actions.len()
    }

    /// For each turn of the stage, how many times it computes a band.
    pub fn band_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.stage.turns.len()];
        for action in &self.actions {
            if let Action::Compute { job, .. } = action {
                counts[self.jobs[*job].turn - self.stage.turns.start] += 1;
            }
        }
        counts
    }

    /// The most bands that one layer has in one strip and part.
    pub fn most_bands(&self) -> usize {
        let mut counts = vec![0; self.jobs.len()];
        for action in &self.actions {
            if let Action::Compute { job, .. } = action {
                counts[*job] += 1;
            }
        }
        counts.into_iter().max().unwrap_or(0)
    }

    /// The tensors that it reads or computes, and leaves in bands for later stages.
    pub fn left_in_bands(&self) -> Layout {
        let mut layout = Layout::new();
        for (&turn, holding) in &self.holdings {
            if let Holding::Bands { axis, bands } = holding
                && self.turns.outlives(turn, self.stage.turns.end)
            {
                let rows = bands.iter().map(|band| band.rows.clone()).collect();
                layout.insert(turn, Partition { axis: *axis, rows });
            }
        }
        layout
    }

    /// Enters the tensor of an earlier `turn` in the ledger: in the bands of `partition`, or else whole.
    fn inherit(&mut self, turn: usize, partition: Option<&Partition>) {
        let layer = self.turns.layer(turn);
        self.passing -= layer.counted_bytes;
        let holding = match partition {
            None => Holding::Whole(self.ledger.hold(layer.counted_bytes)),
            Some(Partition { axis, rows }) => {
                let row_bytes = self.turns.row_bytes(turn, *axis);
                let band = |rows: &Range<usize>| Band {
                    rows: rows.clone(),
                    item: self.ledger.hold(rows.len() * row_bytes),
                };
                Holding::Bands { axis: *axis, bands: rows.iter().map(band).collect() }
            }
        };
        self.inherited.insert(turn, holding.clone());
        self.holdings.insert(turn, holding);
    }

    fn compute_in_bands(&mut self, cut: &Cut) {
        let turns = self.turns;
        let region = self.stage.turns.clone();
        // Operands that come in bands of another axis, or that are needed whole, are joined first.
        for reader in region.clone() {
            for &source in &turns.list[reader].sources {
                if let Some(Holding::Bands { axis, .. }) = self.holdings.get(&source)
                    && !turns.reads_along(source, reader, cut.direction, *axis)
                {
                    self.join(source);
                }
            }
        }
        schedule_region(self, cut);
        for turn in region {
            if cut.joins_results || turns.layer(turn).is_output(turns.layers.graph()) {
                self.join(turn);
            }
        }
    }

    /// Enters a group that stays in the graph, node by node, just as the graph's own timeline would.
    fn compute_whole(&mut self) {
        let turns = self.turns;
        let mut reads = Vec::new();
        for source in self.stage.sources(turns) {
            self.join(source);
            reads.extend(self.holdings[&source].items());
        }
        let results: Vec<_> =
            self.stage.turns.clone().filter(|&turn| turns.layer(turn).task != Task::Statistics).collect();
        let layer = turns.layer(results[0]);
        let graph = turns.layers.graph();
        let reuse =
            |node: NodeId| if graph[node].op.properties().is_in_place { Reuse::InPlace } else { Reuse::None };
        // The tensors between the group's nodes count too, even where its result is an output that does not.
        let mut node = layer.nodes.first().copied();
        while let Some(inner) = node
            && node != layer.last(graph)
        {
            let Some(value) = graph[inner].output(0) else { break };
            let bytes = (turns.layers.groups.elements(value) * stored_bits(graph, value)).div_ceil(8);
            let (in_subgraphs, _) = inner_peak(graph, inner);
            reads = vec![self.record(Action::Stay, &reads, &[bytes], reuse(inner), in_subgraphs)];
            node = graph.sole_reader(value);
        }
        // `node` is now the group's last, which writes the results.
        let writes: Vec<_> = results.iter().map(|&turn| turns.layer(turn).counted_bytes).collect();
        let in_subgraphs = node.map_or(0, |last| inner_peak(graph, last).0);
        let first = self.record(Action::Stay, &reads, &writes, node.map_or(Reuse::None, reuse), in_subgraphs);
        self.holdings.extend(results.into_iter().zip((first..).map(Holding::Whole)));
        self.multiply_adds = turns.multiply_adds(self.stage.turns.clone());
    }

    /// Adds an action that writes items of the sizes in `writes`, and returns the first of them.
    pub(super) fn record(
        &mut self,
        action: Action,
        reads: &[Item],
        writes: &[usize],
        reuse: Reuse,
        temporary: usize,
    ) -> Item {
        self.actions.push(action);
        self.ledger.record(reads, writes, reuse, temporary)
    }

    /// Joins `pieces` of a turn's tensor along `axis`, unless there is only one.
    pub(super) fn concat(
        &mut self,
        turn: usize,
        axis: usize,
        pieces: &[Item],
        bytes: usize,
        reuse: Reuse,
    ) -> Item {
        if let [only] = pieces {
            return *only;
        }
        let temporary = self.unfolding_bytes(turn, axis, pieces);
        self.record(Action::Concat { turn, axis }, pieces, &[bytes], reuse, temporary)
    }

    /// An axis that has an open batch folded into it is cut and joined through Reshapes, which may copy `items`.
    pub(super) fn unfolding_bytes(&self, turn: usize, axis: usize, items: &[Item]) -> usize {
        match self.turns.dim(turn, axis) {
            Some(dim) if dim.fixed().is_none() => self.total_bytes(items),
            _ => 0,
        }
    }

    pub(super) fn total_bytes(&self, items: &[Item]) -> usize {
        items.iter().map(|&item| self.ledger.bytes(item)).sum()
    }

    /// Makes `item` the whole tensor of `turn` from here on.
    pub(super) fn complete(&mut self, turn: usize, item: Item) {
        let bytes = self.turns.layer(turn).counted_bytes;
        let whole = self.record(Action::Complete { turn }, &[item], &[bytes], Reuse::Shrink, 0);
        self.holdings.insert(turn, Holding::Whole(whole));
    }

    /// Joins the tensor of `turn`, if it is in bands.
    fn join(&mut self, turn: usize) {
        let Some(holding @ &Holding::Bands { axis, .. }) = self.holdings.get(&turn) else { return };
        let mut pieces = holding.items();
        // Pairs make onnxruntime run the bands in order; see `Profile::onnxruntime`. Independent bands need none.
        let is_independent = self.stage.cut.is_some_and(|cut| cut.halo == Halo::Recompute);
        if self.turns.layers.profile.joins_in_pairs && pieces.len() > 3 && !is_independent {
            let mut pairs = Vec::new();
            for pair in pieces.chunks(2).rev() {
                pairs.push(self.concat(turn, axis, pair, self.total_bytes(pair), Reuse::None));
            }
            pieces = pairs.into_iter().rev().collect();
        }
        let whole = self.concat(turn, axis, &pieces, self.turns.layer(turn).counted_bytes, Reuse::None);
        self.complete(turn, whole);
    }
}

impl Stage {
    /// The turns before it that it reads, in order.
    pub fn sources(&self, turns: &Turns) -> Vec<usize> {
        let all = turns.list[self.turns.clone()].iter().flat_map(|turn| &turn.sources);
        let mut sources: Vec<_> = all.copied().filter(|&source| source < self.turns.start).collect();
        sources.sort_unstable();
        sources.dedup();
        sources
    }
}
