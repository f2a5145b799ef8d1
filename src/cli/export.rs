//! `export`

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::{Console, Failure, No, Result, advice, load};
use crate::export::{self, CProgram, ExportError, Port, Target, Weights};
use crate::graph::Graph;
use crate::ops::Op;
use crate::recipes::Budget;
use crate::report::{Table, exact_bytes, rounded_bytes};
use crate::tensor::DType;
use crate::words::counted;

/// Weights that take gcc several seconds in one file.
const SLOW_UNIT_BYTES: usize = 8 << 20;

/// Write a model as plain C, with static memory and no dependency but libm
#[derive(Args)]
#[command(after_help = "\
Examples:
  aidge-rs export model.onnx -o model
  aidge-rs export --memory 256KiB --io int8 --layout nhwc model.onnx -o firmware/model
  aidge-rs export --units 8 --weights elf --target aarch64 model.onnx -o model")]
pub(super) struct Export {
    /// The ONNX model to export
    model: PathBuf,

    /// The folder to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// Tile the model until all its RAM is within this, such as 256KiB, or as small as it gets with `min`
    #[arg(long, value_name = "SIZE|min")]
    memory: Option<Budget>,

    #[command(flatten)]
    counted: load::IoOption,

    /// Spread the code and the weights over this many C files, to compile them in parallel
    #[arg(long, value_name = "N", default_value = "1")]
    units: NonZeroUsize,

    /// The form of the weights
    #[arg(long, value_enum, ignore_case = true, default_value_t = Form::C)]
    weights: Form,

    /// The machine for --weights elf: x86-64, aarch64, arm or arm-linux, or a triple [default: this one]
    #[arg(long, value_name = "ARCH")]
    target: Option<Target>,

    /// What the names of the files, functions and macros start with
    #[arg(long, default_value = "model")]
    name: String,

    /// The type of the inputs and outputs [default: the model's]
    #[arg(long, value_enum, ignore_case = true, value_name = "TYPE")]
    io: Option<IoType>,

    /// The layout of input images [default: the model's]
    #[arg(long, value_enum, ignore_case = true)]
    layout: Option<Layout>,

    #[command(flatten)]
    load: load::Options,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Form {
    /// Arrays in the sources
    C,
    /// A ready object, which the compiler need not parse
    Elf,
}

#[derive(Clone, Copy, ValueEnum)]
enum IoType {
    /// The 8-bit tensors inside the outer QuantizeLinear and DequantizeLinear
    #[value(alias = "uint8")]
    Int8,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layout {
    /// Channels last, as a camera delivers them
    Nhwc,
}

impl Export {
    pub fn run(self, console: &Console) -> Result {
        let options = self.options(console)?;
        let model = self.load.load(&self.model, console)?;
        if self.output.is_file() {
            return Err(format!("cannot write {}: it is a file; name a folder", self.output.display()).into());
        }
        let progress = console.spinner("Exporting");
        let program =
            export::export(&model, &options).map_err(|error| failure(error, model.graph(), &options))?;
        let files = program.write(&self.output)?;
        drop(progress);

        advise(console, &options, &program);
        let summary = Summary::new(&program, self.output, files);
        console.result(&summary, &summary)
    }

    fn options(&self, console: &Console) -> Result<export::Options> {
        let weights = match self.weights {
            Form::Elf => Weights::Elf(self.target.map_or_else(Target::host, Ok)?),
            Form::C => Weights::C,
        };
        if self.target.is_some() && self.weights == Form::C {
            console.hint("--target matters only to --weights elf; the C is the same for every machine");
        }
        Ok(export::Options {
            name: self.name.clone(),
            memory: self.memory,
            io: self.counted.io(),
            units: self.units.get(),
            weights,
            int8_io: self.io.is_some(),
            channels_last: self.layout.is_some(),
        })
    }
}

/// Tells of options that did less than was asked, and of a slow build ahead.
fn advise(console: &Console, options: &export::Options, program: &CProgram) {
    if options.channels_last && !program.inputs().iter().any(|input| input.channels_last) {
        console.warn("--layout nhwc changes nothing: no input is an image with its channels second");
    }
    let ports = program.inputs().iter().chain(program.outputs());
    for Port { name, .. } in ports.filter(|port| options.int8_io && port.dtype == DType::F32) {
        console.warn(format!("`{name}` stays float32, since the model computes with it in floats"));
    }
    if options.weights == Weights::C && program.weight_bytes() / options.units > SLOW_UNIT_BYTES {
        console.hint("this many weights compile slowly; --weights elf or more --units make the build quick");
    }
}

fn failure(error: ExportError, graph: &Graph, options: &export::Options) -> Failure {
    match error {
        ExportError::OverBudget { buffers: 1.., .. } => {
            let is_quantized = graph.nodes().any(|node| matches!(graph[node].op(), Op::QuantizeLinear(_)));
            let shrinking =
                if is_quantized && !options.int8_io { ", and --io int8 shrinks them" } else { "" };
            No(format!("{error}\n--exclude-io leaves the inputs and outputs out{shrinking}")).into()
        }
        ExportError::OverBudget { .. } => No(error.to_string()).into(),
        ExportError::OpenShape { .. } => advice::with_shape_advice(error.into(), graph),
        ExportError::NoBatch { .. } => format!("{error} with --input-shape").into(),
        _ => error.into(),
    }
}

#[derive(Serialize)]
struct Summary<'a> {
    inputs: &'a [Port],
    outputs: &'a [Port],
    arena_bytes: usize,
    buffer_bytes: usize,
    weight_bytes: usize,
    table_bytes: usize,
    steps: usize,
    folder: String,
    files: Vec<String>,
}

impl<'a> Summary<'a> {
    fn new(program: &'a CProgram, folder: PathBuf, files: Vec<PathBuf>) -> Self {
        Self {
            inputs: program.inputs(),
            outputs: program.outputs(),
            arena_bytes: program.arena_bytes(),
            buffer_bytes: program.buffer_bytes(),
            weight_bytes: program.weight_bytes(),
            table_bytes: program.table_bytes(),
            steps: program.steps(),
            folder: folder.display().to_string(),
            files: files.iter().map(|file| file.display().to_string()).collect(),
        }
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new("<<");
        for (role, ports) in [("Input", self.inputs), ("Output", self.outputs)] {
            ports.iter().for_each(|port| table.row([role, &format!("{}: {port}", port.name)]));
        }
        let (tables, steps) = (rounded_bytes(self.table_bytes), counted(self.steps, "step"));
        table.row(["RAM", &format!("{} of static arena", exact_bytes(self.arena_bytes))]);
        table.row([
            "",
            &format!("{} of inputs and outputs, which are the caller's", exact_bytes(self.buffer_bytes)),
        ]);
        table.row(["Flash", &format!("{} of weights", exact_bytes(self.weight_bytes))]);
        table.row(["", &format!("about {tables} of tables for {steps}, and the code of the kernels")]);
        write!(
            f,
            "{table}Wrote {} to {}; `make test` there checks the C",
            counted(self.files.len(), "file"),
            self.folder
        )
    }
}
