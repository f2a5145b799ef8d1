//! How one layer can be cut along one axis.

use std::ops::Range;
use std::rc::Rc;

use super::normalization::Normalization;
use super::partial::Reducer;
use super::reduction::Reduction;
use crate::graph::{Graph, NodeId, QdqGroup, Rounding, ValueId, storage};
use crate::limits;
use crate::ops::{Cuts, Halt, Inferred, Interpolation, Locality, Op, Reach, Read, Sweep, ensure};

/// What a layer needs of its operands to compute some rows along one axis.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    /// The result's axis; for a reduction, the input's.
    pub axis: usize,
    /// Where it may be cut.
    pub cuts: Cuts,
    /// What the main node reads. A port that is not listed is needed whole.
    pub reads: Vec<Read>,
    /// The same for each finisher, whose other operands are constants.
    pub finisher_reads: Vec<Vec<Read>>,
    pub flow: Flow,
    /// For a transposed convolution: a way that takes less arithmetic, but needs the bands to come in order.
    in_order: Option<Box<Access>>,
}

/// How the bands of a layer make its result.
#[derive(Clone, Debug)]
pub(crate) enum Flow {
    /// Each gives its own rows.
    Direct,
    /// Each gives this many rows per input row, of which some are cropped after requantising.
    Cropped(usize),
    /// Each adds this many unfinished rows to the next, so that no input row is multiplied twice.
    Overlapped(usize),
    /// Each gives its own rows, once the statistics of the whole input are known.
    Normalized(Rc<Normalization>),
    /// Each updates those statistics.
    Measured(Rc<Normalization>),
    /// Each updates a running result.
    Reduced(Rc<Reduction>),
}

/// Some rows of a layer along one axis. A band has one span for each axis that is cut.
#[derive(Clone, Debug)]
pub(crate) struct Span<'a> {
    pub access: &'a Access,
    pub rows: Range<usize>,
}

/// A box within a tensor: a range along each of some axes, and all of the others.
pub(crate) type Crop = Vec<(usize, Range<usize>)>;

impl Access {
    /// For output number `port` of `nodes[0]`, finished by the other `nodes`, along its `axis`.
    pub fn local(graph: &Graph, nodes: &[NodeId], port: usize, axis: usize) -> Inferred<Self> {
        let main = nodes[0];
        let Locality { reads, cuts } = locality(graph, main, port, axis)?;
        let mut access = Self::new(axis, cuts, reads, Flow::Direct);
        access.finisher_reads = finisher_reads(graph, nodes, axis)?;
        let is_requantized = QdqGroup::of(graph, main).is_some();
        match (&graph[main].op, access.first_reach()) {
            // An 8-bit Resize must stay one node, so it resizes whole input rows and the surplus is cropped.
            (Op::Resize(op), Some(Reach::Table(_)))
                if is_requantized && op.mode != Interpolation::Nearest =>
            {
                let geometry = op.axis(&graph.operands(main), axis)?;
                ensure!(op.is_periodic(&geometry), "its 8-bit results would round differently in bands");
                // TFLite steps through the input in 1024ths, so at other factors its samples drift.
                let drifts =
                    graph.rounding() == Rounding::Tflite && !(geometry.scale as usize).is_power_of_two();
                ensure!(!drifts, "TFLite's rounding would sample its bands elsewhere");
                access.flow = Flow::Cropped(geometry.scale as usize);
            }
            // A transposed convolution whose windows overlap.
            (_, Some(&Reach::Spread { sweep, size }))
                if !is_requantized && sweep.extent() > sweep.stride && cuts.size <= limits::WINDOW =>
            {
                access.in_order = Some(Box::new(access.overlapped(sweep, size)));
            }
            _ => {}
        }
        Ok(access)
    }

    /// For a reduction over `axis` of the input of `main`.
    pub fn reduced(graph: &Graph, main: NodeId, axis: usize) -> Option<Self> {
        let reduction = Reduction::of(graph, main)?;
        let input = graph[main].input(0)?;
        check_view(graph, input, axis).ok()?;
        let cuts = reduced_cuts(graph, input, &reduction.reducer, axis)?;
        Some(Self::row_for_row(axis, cuts, Flow::Reduced(Rc::new(reduction))))
    }

    /// For the local step of a normalisation over `axis`, finished by `nodes[1..]`.
    pub fn normalized(
        graph: &Graph,
        nodes: &[NodeId],
        found: &Rc<Normalization>,
        axis: usize,
    ) -> Option<Self> {
        let cuts = reduced_cuts(graph, found.input, &found.reducer, axis)?;
        let finisher_reads = finisher_reads(graph, nodes, axis).ok()?;
        Some(Self { finisher_reads, ..Self::row_for_row(axis, cuts, Flow::Normalized(found.clone())) })
    }

    /// For an input whose rows arrive along `axis`.
    pub fn arriving(axis: usize, rows: usize) -> Self {
        Self::new(axis, Cuts::anywhere(rows), Vec::new(), Flow::Direct)
    }

    /// For the statistics that a normalised layer needs.
    pub fn measured(&self) -> Option<Self> {
        let Flow::Normalized(found) = &self.flow else { return None };
        Some(Self::row_for_row(self.axis, self.cuts, Flow::Measured(found.clone())))
    }

    /// For bands that come in order, and may hand something on.
    pub fn in_order(&self) -> &Self {
        self.in_order.as_deref().unwrap_or(self)
    }

    /// The reach of the main node's first banded operand.
    pub fn first_reach(&self) -> Option<&Reach> {
        self.reads.first().map(|read| &read.reach)
    }

    pub fn reads_of(&self, port: usize) -> impl Iterator<Item = &Read> + Clone {
        self.reads.iter().filter(move |read| read.port == port)
    }

    /// What it accumulates, if its result comes whole at the end rather than in bands.
    pub fn reducer(&self) -> Option<&Reducer> {
        match &self.flow {
            Flow::Measured(found) => Some(&found.reducer),
            Flow::Reduced(reduction) => Some(&reduction.reducer),
            Flow::Direct | Flow::Cropped(_) | Flow::Overlapped(_) | Flow::Normalized(_) => None,
        }
    }

    pub fn gives_bands(&self) -> bool {
        self.reducer().is_none()
    }

    /// About how many nodes a band takes, with its slices and joins, for a layer of `nodes`.
    pub fn nodes_per_band(&self, nodes: usize) -> usize {
        const MERGING_MOMENTS: usize = 12;
        const WEIGHTING_OR_OVERLAPPING: usize = 6;
        const MERGING_OR_NORMALIZING: usize = 3;
        const SLICE_AND_CONCAT: usize = 2;
        let for_the_flow = match (&self.in_order().flow, self.first_reach()) {
            (Flow::Measured(_), _) => MERGING_MOMENTS,
            (_, Some(Reach::Table(_) | Reach::Spread { .. })) => WEIGHTING_OR_OVERLAPPING,
            (Flow::Reduced(_) | Flow::Normalized(_), _) => MERGING_OR_NORMALIZING,
            (_, Some(reach)) if reach.halo() > 0 => SLICE_AND_CONCAT,
            _ => 0,
        };
        // Two operands mostly keep in step. Each further one lags, as in a dense block, and is cut and joined.
        let alignment = match self.reads.len() {
            0 | 1 => 0,
            operands => 1 + (1 + SLICE_AND_CONCAT) * (operands - 2),
        };
        nodes + for_the_flow + alignment
    }

    /// Whether each of these bands can be cut again as `other` says.
    pub fn crosses(&self, other: &Self) -> bool {
        let is_normalized = |access: &Self| matches!(access.flow, Flow::Normalized(_));
        let flows_alike =
            self.gives_bands() == other.gives_bands() && is_normalized(self) == is_normalized(other);
        // A Pad that wraps reads one port in three places.
        let reads_apart = other.reads.iter().all(|read| {
            other.reads_of(read.port).count() == 1
                && self.reads_of(read.port).all(|own| own.axis != read.axis)
        });
        self.axis != other.axis && flows_alike && reads_apart
    }

    fn new(axis: usize, cuts: Cuts, reads: Vec<Read>, flow: Flow) -> Self {
        Self { axis, cuts, reads, finisher_reads: Vec::new(), flow, in_order: None }
    }

    fn row_for_row(axis: usize, cuts: Cuts, flow: Flow) -> Self {
        Self::new(axis, cuts, vec![Read { port: 0, axis, reach: Reach::Same }], flow)
    }

    /// A transposed convolution that reads each input row once: with the first output row that it reaches.
    fn overlapped(&self, sweep: Sweep, size: usize) -> Self {
        // The last input row that reaches a row of the result. Earlier ones have handed their terms on.
        let source = |row: usize| ((row + sweep.before) / sweep.stride).min(size - 1);
        let mut table: Vec<_> = (0..self.cuts.size).map(|row| source(row)..source(row) + 1).collect();
        table[0].start = 0;
        let mut access = self.clone();
        access.reads[0].reach = Reach::Table(table);
        access.flow = Flow::Overlapped(sweep.extent() - sweep.stride);
        access
    }
}

impl Span<'_> {
    /// The rows of the main node's first banded operand.
    pub fn need(&self) -> Range<usize> {
        self.access.first_reach().map_or(0..0, |reach| reach.need(self.rows.clone()))
    }

    /// The rows that the main node gives, which may be more than are wanted.
    pub fn computed(&self) -> Range<usize> {
        match self.access.flow {
            Flow::Cropped(factor) => self.need().start * factor..self.need().end * factor,
            _ => self.rows.clone(),
        }
    }
}

/// The box of the operand at `port` that `spans` need, where each reads it at most once. `None` if it is empty.
pub(super) fn needed(spans: &[Span], port: usize) -> Option<Crop> {
    let mut crop = Crop::new();
    for span in spans {
        for read in span.access.reads_of(port) {
            let rows = read.reach.need(span.rows.clone());
            if rows.is_empty() {
                return None;
            }
            crop.push((read.axis, rows));
        }
    }
    Some(crop)
}

/// Where `input` may be cut along `axis`, if that is an axis which `reducer` reduces.
fn reduced_cuts(graph: &Graph, input: ValueId, reducer: &Reducer, axis: usize) -> Option<Cuts> {
    let rows = graph[input].fact().size(axis)?;
    (rows > 1 && reducer.axes.contains(&axis)).then(|| Cuts::anywhere(rows))
}

/// What each of `nodes[1..]` reads along `axis`.
fn finisher_reads(graph: &Graph, nodes: &[NodeId], axis: usize) -> Inferred<Vec<Vec<Read>>> {
    nodes[1..].iter().map(|&node| Ok(locality(graph, node, 0, axis)?.reads)).collect()
}

fn locality(graph: &Graph, node: NodeId, port: usize, axis: usize) -> Inferred<Locality> {
    let outputs = graph[node].outputs.iter().map(|output| output.map(|value| graph[value].fact()));
    let outputs: Vec<_> = outputs.collect::<Option<_>>().ok_or(Halt::Undetermined)?;
    let locality = graph[node].op.locality(&graph.operands(node), &outputs, port, axis)?;
    for read in &locality.reads {
        if let Some(operand) = graph[node].input(read.port) {
            check_view(graph, operand, read.axis)?;
        }
    }
    Ok(locality)
}

/// Checks that `value`, if it is dequantised, can be so in bands.
fn check_view(graph: &Graph, value: ValueId, axis: usize) -> Inferred<()> {
    if let Some(view) = graph[value].producer()
        && storage(graph, value) != value
    {
        graph[view].op.locality(&graph.operands(view), &[graph[value].fact()], 0, axis)?;
    }
    Ok(())
}
