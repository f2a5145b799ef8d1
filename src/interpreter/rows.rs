//! Runs a graph whose inputs and outputs may come and go a few rows at a time, and tells how far it is.

use super::tail::Tail;
use super::{Interpreter, Packings, RunError};
use crate::graph::{Folding, Graph};
use crate::lower::program::Place;
use crate::lower::rows::RowWindow;
use crate::lower::{Options, lower};
use crate::progress::{Cancelled, Progress};
use crate::tensor::{DType, Fact, Tensor};

/// How many times a run reports its progress.
const REPORTS: usize = 200;

/// Rows on their way between the caller and a window.
pub(crate) enum Transfer<'a> {
    /// The caller fills these with the next rows of the input of this number.
    Read(usize, &'a mut [u8]),
    /// These are the next rows of the output of this number.
    Write(usize, &'a [u8]),
}

impl Interpreter {
    /// Compiles `graph`, whose inputs have fixed shapes. The inputs and outputs in `orders` pass by rows, with their
    /// axes in that order.
    pub(crate) fn by_rows(
        graph: &Graph,
        orders: &[(Place, Vec<usize>)],
        packings: &Packings,
    ) -> Result<Self, RunError> {
        let facts: Vec<_> = graph.inputs().iter().map(|input| graph[input].fact().clone()).collect();
        let graph = graph.with_input_facts(&facts, Folding::All)?.expanded(&[])?.into_owned();
        let options = Options { orders: orders.to_vec(), ..Options::default() };
        let mut program = lower(&graph, &options)?;
        let mut outputs: Vec<_> =
            graph.outputs().iter().map(|output| graph[output].fact().without_content()).collect();
        // A run takes and gives an empty tensor in place of one that passes by rows.
        let empty = || Fact::new(DType::U8, [0]);
        let mut windows = Vec::new();
        for (place, order) in orders {
            let fact = match *place {
                Place::Input(index) => facts[index].clone(),
                Place::Output(index) => std::mem::replace(&mut outputs[index], empty()),
                _ => continue,
            };
            let row_len = order[1..].iter().filter_map(|&axis| fact.size(axis)).product();
            windows.push(program.add_row_window(*place, fact.dtype().bytes_for(row_len), options.alignment));
        }
        let mut interpreter = Self::of_program(&graph, program, outputs, packings)?;
        for window in &windows {
            if let Place::Input(index) = window.place {
                interpreter.inputs[index].1 = empty();
            }
        }
        Ok(Self { windows, ..interpreter })
    }

    /// The part of the arena that holds rows of inputs and outputs.
    pub(crate) fn window_bytes(&self) -> usize {
        self.windows.iter().map(|window| self.machine.program().blocks[window.block].bytes).sum()
    }

    /// Whether a run takes a value of this name.
    pub(crate) fn takes(&self, name: &str) -> bool {
        self.inputs.iter().any(|(input, _)| input == name)
    }

    /// Keeps the program and the packed weights, but not the memory that the last run used.
    pub(crate) fn release_memory(&mut self) {
        self.machine.release_memory();
        if let Some(tail) = self.tail.as_mut().and_then(Tail::compiled) {
            tail.release_memory();
        }
    }

    /// As [`run`](Self::run), reporting to `progress`.
    pub(crate) fn run_watched(
        &mut self,
        inputs: &[(String, Tensor)],
        progress: &Progress,
    ) -> Result<Vec<(String, Tensor)>, RunError> {
        self.run_by_rows(inputs, progress, |_| Ok(()))
    }

    /// As [`run_watched`](Self::run_watched). `inputs` leave out those that pass by rows: `transfer` moves the rows.
    pub(crate) fn run_by_rows<E: From<RunError> + From<Cancelled>>(
        &mut self,
        inputs: &[(String, Tensor)],
        progress: &Progress,
        mut transfer: impl FnMut(Transfer) -> Result<(), E>,
    ) -> Result<Vec<(String, Tensor)>, E> {
        let unused = Tensor::vector([0u8; 0]);
        let mut given = super::by_name(inputs);
        for window in &self.windows {
            if let Place::Input(index) = window.place {
                given.push((&self.inputs[index].0, &unused));
            }
        }
        let tensors = self.ordered(&given)?;
        self.follow_edges(&tensors)?;
        let program = self.machine.program();
        let steps = program.steps.len();
        let mut sliders: Vec<_> = self
            .windows
            .iter()
            .map(|window| Slider { window, offset: program.blocks[window.block].offset, next: 0 })
            .collect();

        let mut step = 0;
        let mut before_step = |arena: &mut [u8]| -> Result<(), E> {
            progress.check()?;
            if step % steps.div_ceil(REPORTS).max(1) == 0 {
                progress.reach("Running", step as f64 / steps.max(1) as f64)?;
            }
            for slider in &mut sliders {
                slider.shift_for(step, arena, &mut transfer)?;
            }
            step += 1;
            Ok(())
        };
        let mut failure = None;
        let outputs = self.machine.run(&tensors, &mut |_, _| (), &mut |arena| {
            failure = before_step(arena).err();
            if failure.is_some() { Err(Cancelled) } else { Ok(()) }
        });
        if let Some(failure) = failure {
            return Err(failure);
        }
        let outputs = outputs.map_err(|(node, fault)| fault.at(node.map(|node| &self.labels[&node])))?;
        let outputs = self.run_tail(outputs, &mut |_| progress.check())?;
        Ok(self.outputs.iter().cloned().zip(outputs).collect())
    }
}

/// A window during a run.
struct Slider<'a> {
    window: &'a RowWindow,
    /// Where it lies in the arena.
    offset: usize,
    /// The first of its shifts that is yet to come.
    next: usize,
}

impl Slider<'_> {
    fn shift_for<E>(
        &mut self,
        step: usize,
        arena: &mut [u8],
        transfer: &mut impl FnMut(Transfer) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(shift) = self.window.shifts.get(self.next).filter(|shift| shift.step == step) else {
            return Ok(());
        };
        self.next += 1;
        let row_bytes = self.window.row_bytes;
        let leaving = (shift.to.start - shift.from.start) * row_bytes;
        let staying = (shift.from.end - shift.to.start) * row_bytes;
        let window = &mut arena[self.offset..];
        if let Place::Output(index) = self.window.place {
            transfer(Transfer::Write(index, &window[..leaving]))?;
        }
        if leaving > 0 {
            window.copy_within(leaving..leaving + staying, 0);
        }
        if let Place::Input(index) = self.window.place {
            transfer(Transfer::Read(index, &mut window[staying..shift.to.len() * row_bytes]))?;
        }
        Ok(())
    }
}
