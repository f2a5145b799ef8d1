//! One result of a group of nodes, seen along one axis.

use std::str::FromStr;

use crate::graph::{Graph, NodeId, ValueId};
use crate::memory::storage;
use crate::ops::{Combine, Cuts, Halt, Inferred, Interpolation, Locality, Op, Reach, Read, Sweep, ensure};

/// What a band does about the rows that it shares with its neighbour.
///
/// ```
/// use aidge_rs::recipes::Halo;
/// assert_eq!("carry".parse(), Ok(Halo::default()));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Halo {
    /// Each row is computed once, and the few rows that the next band needs are kept.
    #[default]
    Carry,
    /// Each band computes all that it needs, so that bands are independent.
    Recompute,
}

impl FromStr for Halo {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.to_lowercase() {
            "carry" => Ok(Self::Carry),
            "recompute" => Ok(Self::Recompute),
            _ => Err("a halo is `carry` or `recompute`".into()),
        }
    }
}

/// A node and the nodes that finish its result, ready to be computed for any range of rows.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// The main node first, each with what it needs of its inputs.
    pub nodes: Vec<(NodeId, Locality)>,
    /// The main node's output port.
    pub port: usize,
    pub output: ValueId,
    /// The output's axis; for a reduction, the input's.
    pub axis: usize,
    pub flow: Flow,
}

/// How the bands of a layer make its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// Each gives its own rows.
    Direct,
    /// Each gives this many rows per input row, of which some are cropped after requantising.
    Cropped(usize),
    /// Each adds this many unfinished rows to the next, so that no input row is multiplied twice.
    Overlapped(usize),
    /// Each updates a running result.
    Reduced(Combine),
}

impl Layer {
    /// Output number `port` of `nodes[0]`, finished by the other `nodes`, along its `axis`.
    pub fn new(graph: &Graph, nodes: &[NodeId], port: usize, axis: usize, halo: Halo) -> Inferred<Self> {
        let nodes = nodes.iter().map(|&node| Ok((node, locality(graph, node, port, axis)?)));
        let nodes: Vec<_> = nodes.collect::<Inferred<_>>()?;
        for (node, locality) in &nodes {
            locality
                .reads
                .iter()
                .try_for_each(|read| check_view(graph, graph[*node].input(read.port), read.axis))?;
        }
        let output = graph[nodes[nodes.len() - 1].0].output(port).ok_or(Halt::Undetermined)?;
        let mut layer = Self::direct(nodes, port, output, axis);
        let (main, is_requantized) = (layer.main(), is_requantized(graph, &layer.nodes));
        match (&graph[main].op, layer.reach()) {
            (Op::Resize(op), Some(Reach::Table(_)))
                if is_requantized && op.mode != Interpolation::Nearest =>
            {
                let geometry = op.axis(&graph.operands(main), axis)?;
                ensure!(op.is_periodic(&geometry), "its 8-bit results would round differently in bands");
                layer.flow = Flow::Cropped(geometry.scale as usize);
            }
            (_, Some(&Reach::Spread { sweep, size })) if halo == Halo::Carry && !is_requantized => {
                layer.overlap(sweep, size);
            }
            _ => {}
        }
        Ok(layer)
    }

    pub fn direct(nodes: Vec<(NodeId, Locality)>, port: usize, output: ValueId, axis: usize) -> Self {
        Self { nodes, port, output, axis, flow: Flow::Direct }
    }

    /// A reduction over `axis` of the input of `nodes[0]`, if it can be done band by band.
    pub fn reduction(graph: &Graph, nodes: &[NodeId], axis: usize) -> Option<Self> {
        let (main, last) = (&graph[nodes[0]], &graph[nodes[nodes.len() - 1]]);
        let combine = main.op.combines(&graph.operands(nodes[0]), axis)?;
        check_view(graph, main.input(0), axis).ok()?;
        let cuts = Cuts::anywhere(graph[main.input(0)?].fact().size(axis)?);
        let mut nodes: Vec<_> =
            nodes.iter().map(|&node| (node, Locality { reads: Vec::new(), cuts })).collect();
        nodes[0].1.reads.push(Read { port: 0, axis, reach: Reach::Same });
        // A sum in another order may round to another 8-bit value.
        let is_possible =
            !is_requantized(graph, &nodes) && cuts.most_bands() > 1 && main.outputs().count() == 1;
        is_possible.then_some(Self {
            nodes,
            port: 0,
            output: last.output(0)?,
            axis,
            flow: Flow::Reduced(combine),
        })
    }

    pub fn main(&self) -> NodeId {
        self.nodes[0].0
    }

    pub fn cuts(&self) -> Cuts {
        self.nodes[0].1.cuts
    }

    /// The reach of the main node's first banded input.
    pub fn reach(&self) -> Option<&Reach> {
        self.nodes[0].1.reads.first().map(|read| &read.reach)
    }

    /// The main node's banded reads, each with the tensor that holds its rows.
    pub fn reads<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = (ValueId, &'a Read)> {
        let reads = self.nodes[0].1.reads.iter();
        reads.filter_map(|read| Some((storage(graph, graph[self.main()].input(read.port)?), read)))
    }

    /// Whether its output comes in bands, rather than whole at the end.
    pub fn gives_bands(&self) -> bool {
        !matches!(self.flow, Flow::Reduced(_))
    }

    /// Has a transposed convolution read each input row once.
    fn overlap(&mut self, sweep: Sweep, size: usize) {
        if sweep.extent() > sweep.stride {
            let source = |row: usize| ((row + sweep.before) / sweep.stride).min(size - 1);
            let mut table: Vec<_> = (0..self.cuts().size).map(|row| source(row)..source(row) + 1).collect();
            table[0].start = 0;
            self.nodes[0].1.reads[0].reach = Reach::Table(table);
            self.flow = Flow::Overlapped(sweep.extent() - sweep.stride);
        }
    }
}

fn locality(graph: &Graph, node: NodeId, port: usize, axis: usize) -> Inferred<Locality> {
    let outputs = graph[node].outputs.iter().map(|output| output.map(|value| graph[value].fact()));
    let outputs: Vec<_> = outputs.collect::<Option<_>>().ok_or(Halt::Undetermined)?;
    graph[node].op.locality(&graph.operands(node), &outputs, port, axis)
}

fn is_requantized(graph: &Graph, nodes: &[(NodeId, Locality)]) -> bool {
    nodes[1..].iter().any(|(node, _)| matches!(graph[*node].op, Op::QuantizeLinear(_)))
}

/// Checks that `value`, if it is dequantised, can be so in bands.
fn check_view(graph: &Graph, value: Option<ValueId>, axis: usize) -> Inferred<()> {
    let view =
        value.filter(|&value| storage(graph, value) != value).and_then(|value| graph[value].producer());
    view.map_or(Ok(()), |view| locality(graph, view, 0, axis).map(drop))
}
