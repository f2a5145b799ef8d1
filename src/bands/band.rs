//! The nodes for one band of one layer: usually a copy of the original with other padding.

use std::collections::HashMap;
use std::ops::Range;

use super::Layer;
use super::layer::Flow;
use crate::graph::{Build, Graph, GraphError, Node, NodeId, PatchBuilder, ValueId};
use crate::memory::storage;
use crate::ops::{Binary, Combine, Halt, Inferred, Op, Operands, QuantizedPorts, Reach, Variadic};
use crate::tensor::Tensor;

/// Adds bands to a patch.
pub(crate) struct BandWriter<'p, 'g> {
    pub patch: &'p mut PatchBuilder<'g>,
    pub graph: &'g Graph,
    /// The tensors that the patch has computed anew, as its own nodes must read them.
    replaced: HashMap<ValueId, ValueId>,
    /// What the last band of each layer handed on.
    pub(super) states: HashMap<ValueId, ValueId>,
}

/// One band of a layer's main node.
pub(super) struct Job<'a> {
    pub layer: &'a Layer,
    pub node: &'a Node,
    /// What is known of the original's inputs.
    pub original: Operands<'a>,
    pub rows: Range<usize>,
    /// The node's inputs, with the banded ones cut to their need.
    pub inputs: Vec<Option<ValueId>>,
    /// The banded inputs that these rows need, in the order of the layer's reads.
    pub parts: Vec<ValueId>,
}

impl Job<'_> {
    /// The rows of the first banded input.
    pub fn need(&self) -> Range<usize> {
        self.layer.reach().map_or(0..0, |reach| reach.need(self.rows.clone()))
    }

    /// The layer was made from these same facts, so what it resolved then resolves now.
    pub fn resolved<T>(&self, result: Inferred<T>) -> Result<T, GraphError> {
        let (node, op) = (&self.node.name, self.node.op.name());
        result.map_err(|why| GraphError::InvalidNode {
            node: node.clone(),
            op: op.into(),
            why: why.to_string(),
        })
    }
}

impl<'p, 'g> BandWriter<'p, 'g> {
    pub fn new(patch: &'p mut PatchBuilder<'g>) -> Self {
        Self { graph: patch.graph(), patch, replaced: HashMap::new(), states: HashMap::new() }
    }

    /// All of `tensor`, for a new node to read.
    pub fn whole(&self, tensor: ValueId) -> ValueId {
        *self.replaced.get(&tensor).unwrap_or(&tensor)
    }

    pub fn name_band(&mut self, tensor: ValueId, band: usize) {
        self.patch.name_next(format!("{}/band{band}", self.graph[tensor].name()));
    }

    /// Has `new` take the place of `tensor`. Dequantised views of it move along, as they must come after it.
    pub fn replace(&mut self, tensor: ValueId, new: ValueId) -> Result<(), GraphError> {
        let graph = self.graph;
        self.patch.replace(tensor, new)?;
        self.replaced.insert(tensor, new);
        let results = graph[tensor].readers().filter_map(|reader| Some((reader, graph[reader].output(0)?)));
        for (node, view) in results.filter(|&(_, view)| storage(graph, view) == tensor) {
            let copy = self.add(graph[node].op.clone(), &self.inputs_of(node))?;
            self.patch.replace(view, copy)?;
            self.replaced.insert(view, copy);
        }
        Ok(())
    }

    /// Computes `rows` of a layer. `supplied` gives each banded operand in turn, or has it cut from the whole.
    pub fn band(
        &mut self,
        layer: &Layer,
        rows: Range<usize>,
        mut supplied: impl FnMut(ValueId) -> Option<ValueId>,
    ) -> Result<ValueId, GraphError> {
        let (graph, main) = (self.graph, layer.main());
        let (original, inputs) = (graph.operands(main), self.inputs_of(main));
        let mut job =
            Job { layer, node: &graph[main], original, rows: rows.clone(), inputs, parts: Vec::new() };
        for read in &layer.nodes[0].1.reads {
            let need = read.reach.need(rows.clone());
            if let Some(value) = graph[main].input(read.port).filter(|_| !need.is_empty()) {
                let part = self.rows_of(value, read.axis, need, supplied(storage(graph, value)))?;
                job.inputs[read.port] = Some(part);
                job.parts.push(part);
            }
        }
        let result = self.main_node(&job)?;
        match layer.flow {
            Flow::Reduced(combine) => self.accumulate(&job, result, combine),
            Flow::Cropped(factor) => {
                let computed = job.need().start * factor..job.need().end * factor;
                let result = self.finish(layer, computed.clone(), result)?;
                self.crop(result, layer.axis, rows.start - computed.start..rows.end - computed.start)
            }
            Flow::Direct | Flow::Overlapped(_) => self.finish(layer, rows, result),
        }
    }

    /// Applies the nodes after the main one to `result`, which holds `rows` of its output.
    pub fn finish(
        &mut self,
        layer: &Layer,
        rows: Range<usize>,
        mut result: ValueId,
    ) -> Result<ValueId, GraphError> {
        let graph = self.graph;
        for ((previous, _), (node, locality)) in layer.nodes.iter().zip(&layer.nodes[1..]) {
            let mut inputs = self.inputs_of(*node);
            for (port, value) in
                graph[*node].inputs.iter().enumerate().filter_map(|(port, input)| Some((port, (*input)?)))
            {
                if graph[*previous].output(0) == Some(value) {
                    inputs[port] = Some(result);
                } else if let Some(read) = locality.reads.iter().find(|read| read.port == port) {
                    inputs[port] = Some(self.rows_of(value, read.axis, rows.clone(), None)?);
                }
            }
            result = self.add(graph[*node].op.clone(), &inputs)?;
        }
        Ok(result)
    }

    /// `rows` of `value`, from `stored` if that holds them already. Slicing happens before dequantising.
    pub fn rows_of(
        &mut self,
        value: ValueId,
        axis: usize,
        rows: Range<usize>,
        stored: Option<ValueId>,
    ) -> Result<ValueId, GraphError> {
        let (graph, source) = (self.graph, storage(self.graph, value));
        let stored = stored.map_or_else(|| self.crop(self.whole(source), axis, rows.clone()), Ok)?;
        let Some((view, op @ Op::DequantizeLinear(quantization))) =
            graph.producer(value).filter(|_| source != value)
        else {
            return Ok(stored);
        };
        let mut inputs = self.inputs_of(view);
        inputs[0] = Some(stored);
        let (scaled_axis, is_blocked) =
            (quantization.varying_axis(&graph.operands(view)), quantization.block_size > 0);
        if scaled_axis.is_ok_and(|scaled| scaled.is_some_and(|scaled| scaled == axis || is_blocked)) {
            for parameter in inputs[1..].iter_mut().flatten() {
                *parameter = self.crop(*parameter, if is_blocked { axis } else { 0 }, rows.clone())?;
            }
        }
        self.add(op.clone(), &inputs)
    }

    pub fn add(&mut self, op: Op, inputs: &[Option<ValueId>]) -> Result<ValueId, GraphError> {
        Ok(self.patch.add_node(op, inputs, 1)?[0])
    }

    /// A Slice, unless it would take everything.
    pub fn crop(&mut self, value: ValueId, axis: usize, rows: Range<usize>) -> Result<ValueId, GraphError> {
        let is_all = rows.start == 0 && self.patch.fact(value).size(axis) == Some(rows.end);
        if is_all { Ok(value) } else { self.patch.slice(value, axis, rows) }
    }

    /// A constant of the same float type as `like`.
    pub(super) fn floats(&mut self, like: ValueId, shape: Vec<usize>, values: Vec<f64>) -> Inferred<ValueId> {
        let tensor = Tensor::from_f64s(self.patch.fact(like).dtype(), shape, values);
        Ok(self.patch.constant(tensor.map_err(|error| Halt::Invalid(error.to_string()))?))
    }

    fn inputs_of(&self, node: NodeId) -> Vec<Option<ValueId>> {
        self.graph[node].inputs.iter().map(|input| input.map(|value| self.whole(value))).collect()
    }

    fn main_node(&mut self, job: &Job) -> Result<ValueId, GraphError> {
        let (op, axis) = (&job.node.op, job.layer.axis);
        match (op, job.layer.reach()) {
            (_, Some(Reach::Window { .. })) => {
                self.add(job.resolved(repadded(op, &job.original, job))?, &job.inputs)
            }
            (Op::MaxPool(_) | Op::AveragePool(_), _) if !job.layer.gives_bands() => {
                self.add(spanning(op.clone(), axis, job.rows.len()), &job.inputs)
            }
            (Op::ConvTranspose(op), _) if axis >= 2 => self.transposed(op, job),
            (Op::Resize(op), _) => self.resampled(op, job),
            (Op::Concat { .. }, Some(Reach::Part { .. })) => self.patch.concat(&job.parts, axis),
            (Op::Split { .. }, Some(Reach::Part { .. })) | (Op::Identity, _) => Ok(job.parts[0]),
            (Op::Split { axis }, _) => self.split(*axis, job),
            (Op::Slice, _) => self.sliced(job),
            (Op::Pad { mode }, _) => self.padded(*mode, job),
            _ if op.is_reshape() => self.reshaped(job),
            _ => self.add(op.clone(), &job.inputs),
        }
    }

    /// Adds the reduction of one band to that of the bands before it.
    fn accumulate(
        &mut self,
        job: &Job,
        mut result: ValueId,
        combine: Combine,
    ) -> Result<ValueId, GraphError> {
        let size = job.layer.cuts().size;
        if combine == Combine::Mean {
            let share =
                job.resolved(self.floats(result, Vec::new(), vec![job.rows.len() as f64 / size as f64]))?;
            result = self.patch.add(Binary::Mul, &[result, share])?;
        }
        if let Some(&so_far) = self.states.get(&job.layer.output) {
            let op: Op = match combine {
                Combine::Sum | Combine::Mean => Binary::Add.into(),
                Combine::Max => Variadic::Max.into(),
                Combine::Min => Variadic::Min.into(),
            };
            result = self.patch.add(op, &[so_far, result])?;
        }
        self.states.insert(job.layer.output, result);
        if job.rows.end == size { self.finish(job.layer, job.rows.clone(), result) } else { Ok(result) }
    }
}

/// A pooling whose one window along `axis` takes in `rows`.
fn spanning(mut op: Op, axis: usize, rows: usize) -> Op {
    if let Op::MaxPool(pool) | Op::AveragePool(pool) = &mut op {
        pool.window.kernel[axis - 2] = rows;
    }
    op
}

/// A convolution or pooling with explicit padding, of which the band keeps what lies under its own windows.
fn repadded(op: &Op, original: &Operands, job: &Job) -> Inferred<Op> {
    let mut op = op.clone();
    let (mut sweeps, window) = match &mut op {
        Op::Conv(conv) | Op::ConvInteger(conv) => (conv.sweeps(original)?, &mut conv.window),
        Op::MaxPool(pool) | Op::AveragePool(pool) => {
            pool.ceil_mode &= !pool.window.is_same();
            (pool.sweeps(original)?, &mut pool.window)
        }
        Op::Quantized(inner) => {
            let operands = QuantizedPorts::of(inner, original.count()).inner_operands(original);
            return Ok(Op::Quantized(Box::new(repadded(inner, &operands, job)?)));
        }
        _ => return Err(Halt::Undetermined),
    };
    let (sweep, need) = (&mut sweeps[job.layer.axis - 2], job.need());
    let footprint = sweep.footprint(job.rows.clone());
    sweep.before = (need.start as i64 - footprint.start) as usize;
    // What a last window under `ceil_mode` has beyond the padding is no padding: an average does not count it.
    sweep.after = sweep.after.min((footprint.end - need.end as i64) as usize);
    *window = window.padded_as(&sweeps);
    Ok(op)
}
