//! The nodes for one band of one layer: usually a copy of the original, with other padding.
//!
//! There is a file for each kind of band. Where one takes several nodes, the same file says how much memory lies
//! between them, and [`Footprint`] gathers that for schedules.

mod footprint;
mod operands;
mod rearrange;
mod reduce;
mod resample;
mod transposed;
mod window;

use std::collections::HashMap;

pub(super) use footprint::Footprint;

use super::Span;
use super::access::{Crop, Flow};
use super::normalization::Statistics;
use crate::bands::plan::band_name;
use crate::graph::{Build, Graph, GraphError, Node, NodeId, PatchBuilder, ValueId, storage};
use crate::ops::{Inferred, Op, Operands, Reach};

type Built<T = ValueId> = Result<T, GraphError>;

/// A normalisation that is spelled out has two more nodes between the main one and its first finisher.
const MOST_NODES_BEFORE_FINISHER: usize = 3;

/// Adds bands to a patch.
pub(crate) struct BandWriter<'p, 'g> {
    pub patch: &'p mut PatchBuilder<'g>,
    pub graph: &'g Graph,
    /// The tensors that the patch has computed anew, as its own nodes must read them.
    replaced: HashMap<ValueId, ValueId>,
    /// Boxes of constants, so that all bands share them.
    constant_crops: HashMap<(ValueId, Crop), ValueId>,
    /// By main node: the rows that a transposed convolution hands to its next band.
    unfinished: HashMap<NodeId, ValueId>,
    /// By main node: what a reduction has so far.
    running: HashMap<NodeId, reduce::Running>,
    /// By main node: what a normalisation has measured of its whole input.
    statistics: HashMap<NodeId, Statistics>,
}

/// One band of a layer's main node.
struct Band<'a> {
    id: NodeId,
    node: &'a Node,
    /// The output that is wanted.
    port: usize,
    /// What is known of the original's inputs.
    original: Operands<'a>,
    /// The span along the bands comes first.
    spans: &'a [Span<'a>],
    /// The node's inputs, cut to what the band needs.
    inputs: Vec<Option<ValueId>>,
    /// Those among them that are cut, in order. A port may give none, or several.
    pieces: Vec<ValueId>,
}

impl Band<'_> {
    fn span_along(&self, axis: usize) -> Option<&Span<'_>> {
        self.spans.iter().find(|span| span.access.axis == axis)
    }

    /// The layer was made from these same facts, so what it resolved then resolves now.
    fn resolved<T>(&self, result: Inferred<T>) -> Built<T> {
        result.map_err(|why| GraphError::InvalidNode {
            node: self.node.name.clone(),
            op: self.node.op.name().into(),
            why: why.to_string(),
        })
    }
}

impl<'p, 'g> BandWriter<'p, 'g> {
    pub fn new(patch: &'p mut PatchBuilder<'g>) -> Self {
        Self {
            graph: patch.graph(),
            patch,
            replaced: HashMap::new(),
            constant_crops: HashMap::new(),
            unfinished: HashMap::new(),
            running: HashMap::new(),
            statistics: HashMap::new(),
        }
    }

    /// All of `tensor`, for a new node to read.
    pub fn whole(&self, tensor: ValueId) -> ValueId {
        *self.replaced.get(&tensor).unwrap_or(&tensor)
    }

    pub fn name_band(&mut self, tensor: ValueId, band: usize) {
        self.patch.name_next(band_name(self.graph[tensor].name(), band));
    }

    /// Has later bands read `new` for `tensor`. The graph's own nodes go on reading what they did.
    pub fn read_instead(&mut self, tensor: ValueId, new: ValueId) {
        self.replaced.insert(tensor, new);
    }

    /// Has `new` take the place of `tensor`. Dequantised views of it move along, as they must come after it.
    pub fn replace(&mut self, tensor: ValueId, new: ValueId) -> Built<()> {
        let graph = self.graph;
        self.patch.replace(tensor, new)?;
        self.read_instead(tensor, new);
        for reader in graph[tensor].readers() {
            if let Some(view) = graph[reader].output(0).filter(|&view| storage(graph, view) == tensor) {
                let copy = self.add(graph[reader].op.clone(), &self.inputs_of(reader))?;
                self.patch.replace(view, copy)?;
            }
        }
        Ok(())
    }

    /// Computes the box `spans` of output `port` of `nodes[0]`, finished by the other `nodes`. `supplied` has the
    /// operands that are cut already, each with its port; the rest are cut from the whole here.
    ///
    /// A reduction gives its accumulator instead, and its result after its last band.
    pub fn band(
        &mut self,
        nodes: &[NodeId],
        port: usize,
        spans: &[Span],
        supplied: &[(usize, ValueId)],
    ) -> Built {
        let graph = self.graph;
        let id = nodes[0];
        let inputs = self.inputs_of(id);
        let mut band = Band {
            id,
            node: &graph[id],
            port,
            original: graph.operands(id),
            spans,
            inputs,
            pieces: Vec::new(),
        };
        self.cut_operands(&mut band, supplied)?;
        let result = match &spans[0].access.flow {
            Flow::Measured(normalization) => return self.measure(&band, normalization),
            Flow::Reduced(reduction) => return self.reduce(&band, reduction, nodes),
            Flow::Normalized(normalization) => self.normalize(&band, normalization)?,
            Flow::Direct | Flow::Cropped(_) | Flow::Overlapped(_) => self.main_node(&band)?,
        };
        let result = self.finish(nodes, spans, result)?;
        // The nodes may have computed more rows than are wanted; see `Flow::Cropped`.
        let mut wanted = Crop::new();
        for span in spans {
            let first = span.computed().start;
            wanted.push((span.access.axis, span.rows.start - first..span.rows.end - first));
        }
        self.crop(result, &wanted)
    }

    /// The band of the main node alone, before its finishers.
    fn main_node(&mut self, band: &Band) -> Built {
        let op = &band.node.op;
        let is_sliding = |span: &Span| matches!(span.access.first_reach(), Some(Reach::Window { .. }));
        match op {
            Op::ConvTranspose(op) if band.spans.iter().any(|span| span.access.axis >= 2) => {
                self.transposed(op, band)
            }
            _ if op.is_convolution() || band.spans.iter().any(is_sliding) => {
                self.add(band.resolved(window::narrowed(op, &band.original, band.spans))?, &band.inputs)
            }
            Op::Resize(op) => self.resampled(op, band),
            Op::Concat { axis } => self.concatenated(*axis, band),
            Op::Split { axis } => self.split(*axis, band),
            Op::Slice => self.sliced(band),
            Op::Pad { mode } => self.padded(*mode, band),
            Op::Expand => self.expanded(band),
            _ if op.is_reshape() && *op != Op::Identity => self.reshaped(band),
            _ => self.add(op.clone(), &band.inputs),
        }
    }

    /// Applies the nodes after the main one to its `result`, which is the box that `spans` compute.
    fn finish(&mut self, nodes: &[NodeId], spans: &[Span], mut result: ValueId) -> Built {
        let graph = self.graph;
        for (index, &node) in nodes[1..].iter().enumerate() {
            let mut inputs = self.inputs_of(node);
            for (port, input) in inputs.iter_mut().enumerate() {
                let Some(value) = graph[node].input(port) else { continue };
                if self.is_result_of_group(value, nodes, index) {
                    *input = Some(result);
                    continue;
                }
                let mut crop = Crop::new();
                for span in spans {
                    let reads = span.access.finisher_reads[index].iter().filter(|read| read.port == port);
                    crop.extend(reads.map(|read| (read.axis, span.computed())));
                }
                *input = Some(self.box_of(value, &crop, None)?);
            }
            result = self.add(graph[node].op.clone(), &inputs)?;
        }
        Ok(result)
    }

    /// Whether `value` is what the finisher after `nodes[index]` finishes. Its other operands are constants.
    fn is_result_of_group(&self, value: ValueId, nodes: &[NodeId], index: usize) -> bool {
        let graph = self.graph;
        let mut producer = graph[value].producer();
        for _ in 0..MOST_NODES_BEFORE_FINISHER {
            if producer == Some(nodes[index]) {
                return true;
            }
            producer = producer.and_then(|node| graph[graph[node].input(0)?].producer());
        }
        false
    }

    fn add(&mut self, op: Op, inputs: &[Option<ValueId>]) -> Built {
        Ok(self.patch.add_node(op, inputs, 1)?[0])
    }

    fn inputs_of(&self, node: NodeId) -> Vec<Option<ValueId>> {
        self.graph[node].inputs.iter().map(|input| input.map(|value| self.whole(value))).collect()
    }
}
