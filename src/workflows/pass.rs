//! One run of a graph from top to bottom, with the rows of some tensors coming from files and going to files.

use super::budget::{Ports, compile_within};
use super::{Error, RunOptions};
use crate::arrays::Named;
use crate::graph::ValueId;
use crate::interpreter::{Interpreter, Packings, Transfer};
use crate::lower::program::Place;
use crate::media::{Sink, Source};
use crate::memory::Io;
use crate::model::Model;
use crate::progress::Progress;

/// The files through which tensors pass by rows, by the tensors' names.
pub(super) trait RowFiles {
    /// The order of the axes of an input, if it passes by rows.
    fn input_order(&self, name: &str) -> Option<&[usize]>;

    fn output_order(&self, name: &str) -> Option<&[usize]>;

    /// The memory that their decoders and encoders take.
    fn held_bytes(&self) -> usize;

    fn read(&mut self, name: &str, rows: &mut [u8]) -> Result<(), Error>;

    fn write(&mut self, name: &str, rows: &[u8]) -> Result<(), Error>;
}

/// The files that the user named.
pub(super) struct UserFiles<'a> {
    pub sources: &'a mut [(String, Source)],
    pub sink: Option<(String, Sink)>,
}

impl RowFiles for UserFiles<'_> {
    fn input_order(&self, name: &str) -> Option<&[usize]> {
        let (_, source) = self.sources.iter().find(|(input, _)| input == name)?;
        Some(&source.rows.order)
    }

    fn output_order(&self, name: &str) -> Option<&[usize]> {
        let (_, sink) = self.sink.as_ref().filter(|(output, _)| output == name)?;
        Some(&sink.rows.order)
    }

    fn held_bytes(&self) -> usize {
        let decoders: usize = self.sources.iter().map(|(_, source)| source.held_bytes).sum();
        decoders + self.sink.as_ref().map_or(0, |(_, sink)| sink.held_bytes)
    }

    fn read(&mut self, name: &str, rows: &mut [u8]) -> Result<(), Error> {
        let (_, source) = self.sources.iter_mut().find(|(input, _)| input == name).expect("it has an order");
        Ok(source.read(rows)?)
    }

    fn write(&mut self, _name: &str, rows: &[u8]) -> Result<(), Error> {
        let (_, sink) = self.sink.as_mut().expect("it has an order");
        Ok(sink.write(rows)?)
    }
}

/// A compiled graph, within the budget if there is one.
pub(super) struct Pass {
    interpreter: Interpreter,
    pub inputs: Vec<String>,
    outputs: Vec<String>,
    buffer_bytes: usize,
}

/// What a pass takes.
pub(super) struct Memory {
    /// For its inner tensors.
    pub arena_bytes: usize,
    /// For all else.
    pub io_bytes: usize,
}

impl Memory {
    /// What counts towards the budget.
    pub fn counted(&self, io: Io) -> usize {
        match io {
            Io::Counted => self.arena_bytes + self.io_bytes,
            Io::Excluded => self.arena_bytes,
        }
    }
}

impl Pass {
    /// `other_bytes` is memory that is held for other passes meanwhile.
    pub fn compile(
        model: &Model,
        files: &impl RowFiles,
        other_bytes: usize,
        options: &RunOptions,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let graph = model.graph();
        let mut ports = Ports { orders: Vec::new(), buffer_bytes: other_bytes + files.held_bytes() };
        let mut add = |place: Place, value: ValueId, order: Option<&[usize]>| {
            match order {
                Some(order) => ports.orders.push((place, order.to_vec())),
                None => ports.buffer_bytes += graph[value].fact().bytes().unwrap_or(0),
            }
            graph[value].name().to_owned()
        };
        let mut inputs = Vec::new();
        for (index, &input) in graph.inputs().iter().enumerate() {
            inputs.push(add(Place::Input(index), input, files.input_order(graph[input].name())));
        }
        let mut outputs = Vec::new();
        for (index, &output) in graph.outputs().iter().enumerate() {
            outputs.push(add(Place::Output(index), output, files.output_order(graph[output].name())));
        }
        let packings = Packings::default();
        let interpreter = compile_within(
            model,
            options,
            &ports,
            |graph| Interpreter::by_rows(graph, &ports.orders, &packings),
            progress,
        )?;
        Ok(Self { interpreter, inputs, outputs, buffer_bytes: ports.buffer_bytes })
    }

    pub fn memory(&self) -> Memory {
        let window_bytes = self.interpreter.window_bytes();
        Memory {
            arena_bytes: self.interpreter.arena_bytes() - window_bytes,
            io_bytes: self.buffer_bytes + window_bytes,
        }
    }

    /// Takes its whole inputs from `values`, and returns its whole outputs.
    pub fn run(
        mut self,
        values: &[Named],
        files: &mut impl RowFiles,
        progress: &Progress,
    ) -> Result<Vec<Named>, Error> {
        let own: Vec<_> = values.iter().filter(|(name, _)| self.inputs.contains(name)).cloned().collect();
        let outputs = self.interpreter.run_by_rows(&own, progress, |transfer| match transfer {
            Transfer::Read(input, rows) => files.read(&self.inputs[input], rows),
            Transfer::Write(output, rows) => files.write(&self.outputs[output], rows),
        })?;
        let named = self.outputs.into_iter().zip(outputs.into_iter().map(|(_, tensor)| tensor));
        Ok(named.filter(|(name, _)| files.output_order(name).is_none()).collect())
    }
}
