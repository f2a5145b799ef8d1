//! A model on its way to C: with fixed shapes, and lowered.

use super::error::ExportError;
use super::layout;
use crate::codegen::{ARENA_ALIGNMENT, Compiled, Refusal, RowInput, arena_bytes, scratch_bytes, state_bytes};
use crate::cpu::Cpu;
use crate::graph::{Folding, Graph};
use crate::lower::program::{Place, Program, Step};
use crate::lower::{self, Backend};
use crate::memory::usage;
use crate::model::Model;

/// How the C passes the inputs and outputs, where that is not as ONNX does.
#[derive(Clone, Default)]
pub(super) struct Conventions {
    /// The names of the inputs that have their channels last.
    pub images: Vec<String>,
    /// For a step model, how many of the last inputs and outputs are states.
    pub states: Option<usize>,
    /// If the first input comes by rows, their axis as the C stores it.
    pub row_axis: Option<usize>,
}

pub(super) struct Lowered {
    pub graph: Graph,
    pub program: Program,
    pub cpu: Option<Cpu>,
    conventions: Conventions,
    row_input: Option<RowInput>,
}

impl Lowered {
    pub fn new(model: &Model, conventions: Conventions, cpu: Option<Cpu>) -> Result<Self, ExportError> {
        let transposed;
        let mut graph = model.graph();
        if !conventions.images.is_empty() {
            transposed = layout::with_channels_last(graph, &conventions.images)?;
            graph = &transposed;
        }
        let graph = graph.with_input_facts(&graph.input_facts_with(|_| 1), Folding::All)?;
        let graph = graph.expanded(&[])?.into_owned();

        let mut options = lower::Options {
            backend: Backend::C { scratch_bytes, cpu },
            alignment: ARENA_ALIGNMENT,
            ..lower::Options::default()
        };
        if let Some(axis) = conventions.row_axis {
            // The axis of the rows goes first, so that each row lies in one piece.
            let others = (0..first_shape(&graph).len()).filter(|&other| other != axis);
            options.orders.push((Place::Input(0), [axis].into_iter().chain(others).collect()));
        }
        let states = conventions.states.unwrap_or(0);
        let mut program = lower_with_states(&graph, states, &options)?;
        if states > 0 {
            // A new row that is written at the end of its joined state, and read later by a skip connection, can keep
            // the next joined state from taking that one's place. Copying the row costs far less.
            options.writes_inside_wholes = false;
            let copying = lower_with_states(&graph, states, &options)?;
            if copying.arena_bytes < program.arena_bytes {
                program = copying;
            }
        }
        let row_input = conventions.row_axis.map(|axis| take_rows(&graph, &mut program, axis)).transpose()?;
        Ok(Self { graph, program, cpu, conventions, row_input })
    }

    /// Lowers another form of the same model, such as a tiled one, in the same way.
    pub fn lower_like(&self, model: &Model) -> Result<Self, ExportError> {
        Self::new(model, self.conventions.clone(), self.cpu)
    }

    pub fn arena(&self) -> usize {
        arena_bytes(&self.program)
    }

    /// The static RAM beside the arena. Tiling does not change it.
    pub fn state_bytes(&self) -> usize {
        state_bytes(&self.graph, self.conventions.states.unwrap_or(0))
    }

    /// The label of the node at which the arena is fullest.
    pub fn fullest_node(&self) -> Option<&str> {
        let steps = &self.program.steps;
        let parts = self.program.parts();
        let used = usage(parts.iter().map(|part| (part.first..part.last + 1, part.bytes)), steps.len());
        let (step, bytes) = steps.iter().zip(used).max_by_key(|&(_, bytes)| bytes)?;
        if bytes == 0 {
            return None;
        }
        Some(self.graph.label(step.node?))
    }

    pub fn compile(&self, units: usize) -> Result<Compiled, ExportError> {
        Compiled::new(
            &self.graph,
            &self.program,
            self.conventions.states,
            self.row_input.as_ref(),
            units,
            self.cpu,
        )
        .map_err(|refusal| self.error(refusal))
    }

    pub fn error(&self, refusal: Refusal) -> ExportError {
        match refusal {
            Refusal::Node(Some(node), why) => ExportError::Unsupported {
                node: self.graph.label(node).into(),
                op: self.graph[node].op().name().into(),
                why,
            },
            // The step copies an input or a constant to an output.
            Refusal::Node(None, why) => {
                ExportError::Unsupported { node: "output".into(), op: "Identity".into(), why }
            }
            Refusal::TooLarge => ExportError::TooLarge,
        }
    }
}

fn lower_with_states(graph: &Graph, states: usize, options: &lower::Options) -> Result<Program, ExportError> {
    let mut program = lower::lower(graph, options)
        .map_err(|lower::Unsupported { node, op, why }| ExportError::Unsupported { node, op, why })?;
    program.update_states_in_place(graph, states, options);
    Ok(program)
}

/// The shape of the first input.
fn first_shape(graph: &Graph) -> Vec<usize> {
    graph[graph.inputs()[0]].fact().fixed_shape().unwrap_or_default()
}

/// Has `program` read the first input through a window of rows.
fn take_rows(graph: &Graph, program: &mut Program, axis: usize) -> Result<RowInput, ExportError> {
    let shape = first_shape(graph);
    let row_bytes = graph[graph.inputs()[0]].fact().bytes().unwrap_or(0) / shape[axis].max(1);
    let reads_input =
        |step: &Step| step.operands().any(|operand| operand.place == Place::Input(0) && operand.len > 0);
    if !program.steps.iter().any(reads_input) {
        return Err(ExportError::NoRows {
            why: "no output depends on the elements of the first input".into(),
        });
    }
    Ok(RowInput {
        window: program.add_row_window(Place::Input(0), row_bytes, ARENA_ALIGNMENT),
        rows: shape[axis],
        asks_singly: shape[..axis].iter().product::<usize>() > 1,
    })
}
