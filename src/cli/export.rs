//! `export`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::planning::PlanOptions;
use super::{Console, Failure, Result, advice, load};
use crate::export::{self, Cpu, ExportError, Target, Weights};
use crate::graph::Graph;
use crate::model::Model;
use crate::ops::Op;
use crate::recipes::Budget;
use crate::stream::Contract;
use crate::workflows::{self, Error};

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
    /// The ONNX or TFLite model to export
    model: PathBuf,

    /// The folder to write into
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// Tile the model until all its RAM is within this, such as 256KiB, or as small as it gets with `min`
    #[arg(long, value_name = "SIZE|min")]
    memory: Option<Budget>,

    #[command(flatten)]
    counted: load::IoOption,

    #[command(flatten)]
    plan: PlanOptions,

    /// Spread the code and the weights over this many C files, to compile them in parallel
    #[arg(long, value_name = "N", default_value = "1")]
    units: NonZeroUsize,

    /// The form of the weights
    #[arg(long, value_enum, ignore_case = true, default_value_t = Form::C)]
    weights: Form,

    /// The machine for --weights elf: x86-64, aarch64, arm or arm-linux, or a triple [default: this one]
    #[arg(long, value_name = "ARCH")]
    target: Option<Target>,

    /// Take 8-bit kernels for this core: cortex-m0, cortex-m3, cortex-m4, cortex-m7, cortex-m33 or cortex-m55
    ///
    /// The C then compiles for that core alone. It implies --target arm.
    #[arg(long, value_name = "CORE")]
    cpu: Option<Cpu>,

    /// What the names of the files, functions and macros start with
    #[arg(long, default_value = "model")]
    name: String,

    /// The type of the inputs and outputs [default: the model's]
    #[arg(long, value_enum, ignore_case = true, value_name = "TYPE")]
    io: Option<IoType>,

    /// The layout of input images [default: the model's]
    #[arg(long, value_enum, ignore_case = true)]
    layout: Option<Layout>,

    /// Ask a function of yours for the input a few rows at a time, so that it is never held whole
    #[arg(long)]
    input_rows: bool,

    /// Keep this input in the C from call to call, and give it the value of this output; may be repeated
    #[arg(long = "state", value_name = "INPUT=OUTPUT", value_parser = state_pair)]
    states: Vec<(String, String)>,

    /// The most boxes that NonMaxSuppression gives; a further output counts them [default: all that it could pick]
    #[arg(long, value_name = "N")]
    most_boxes: Option<NonZeroUsize>,

    #[command(flatten)]
    rounding: load::RoundingOption,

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
        let mut model = self.load.load(&self.model, console)?;
        self.rounding.apply_to(&mut model);
        if self.output.is_file() {
            return Err(format!("cannot write {}: it is a file; name a folder", self.output.display()).into());
        }
        let report = console
            .watch(|progress| workflows::export(&model, &self.output, &options, progress))
            .map_err(|error| failure(error, &model, &options))?;
        if options.weights == Weights::C && report.weight_bytes / options.units > SLOW_UNIT_BYTES {
            console
                .hint("this many weights compile slowly; --weights elf or more --units make the build quick");
        }
        console.report(&report)
    }

    fn options(&self, console: &Console) -> Result<export::Options> {
        if self.cpu.is_some() && self.target.is_some_and(|target| target != Target::Arm) {
            return Err("--cpu is for Arm on bare metal; leave out --target, or give `arm`".into());
        }
        let weights = match self.weights {
            Form::Elf if self.cpu.is_some() => Weights::Elf(Target::Arm),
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
            axis: self.plan.axis,
            halo: self.plan.halo.halo,
            max_arithmetic: self.plan.arithmetic.max_arithmetic,
            units: self.units.get(),
            weights,
            cpu: self.cpu,
            int8_io: self.io.is_some(),
            channels_last: self.layout.is_some(),
            input_rows: self.input_rows,
            states: self.states.clone(),
            most_boxes: self.most_boxes.map(NonZeroUsize::get),
        })
    }
}

fn state_pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (input, output) = text.split_once('=').ok_or("name an input and an output, as in h_in=h_out")?;
    Ok((input.into(), output.into()))
}

/// How to export all that comes before the node of this label, if the user's graph has it.
fn extract_advice(graph: &Graph, label: &str) -> String {
    let mut flags = String::new();
    if let Some(node) = graph.nodes().find(|&node| graph.label(node) == label) {
        for operand in graph[node].reads() {
            let is_computed = graph[operand].producer().is_some() && graph[operand].constant().is_none();
            let flag = format!(" --to '{}'", graph[operand].name());
            if is_computed && !flags.contains(&flag) {
                flags += &flag;
            }
        }
    }
    if flags.is_empty() {
        return "`aidge-rs extract --from TENSOR --to TENSOR` cuts out a part of the model".into();
    }
    format!("`aidge-rs extract{flags}` cuts the model before that node")
}

fn failure(error: Error, model: &Model, options: &export::Options) -> Failure {
    let further_advice = match &error {
        Error::Export(ExportError::Unsupported { node, .. }) => vec![extract_advice(model.graph(), node)],
        Error::OverBudget { io_bytes, .. } => ways_to_shrink(model, options, *io_bytes > 0),
        _ => Vec::new(),
    };
    let mut failure = advice::explain(error, model.graph());
    for line in further_advice {
        failure.message += &format!("\n{line}");
    }
    failure
}

/// What only `export` can do about a budget that is too small.
fn ways_to_shrink(model: &Model, options: &export::Options, counts_io: bool) -> Vec<String> {
    const IMAGE_RANK: usize = 4;
    if matches!(Contract::read(model), Ok(Some(_))) {
        return vec!["Smaller steps, from `aidge-rs stream --rows N`, take less".into()];
    }
    let graph = model.graph();
    let is_quantized = graph.nodes().any(|node| matches!(graph[node].op(), Op::QuantizeLinear(_)));
    let takes_floats = graph.inputs().iter().any(|input| graph[input].fact().dtype().is_float());
    let takes_an_image = matches!(graph.inputs(), [input] if graph[input].fact().rank() == Some(IMAGE_RANK));
    let mut ways = Vec::new();
    if counts_io && is_quantized && takes_floats && !options.int8_io {
        ways.push("--io int8 shrinks the inputs and outputs".into());
    }
    if counts_io && takes_an_image && !options.input_rows {
        ways.push("--input-rows asks for the input a few rows at a time".into());
    }
    ways
}
