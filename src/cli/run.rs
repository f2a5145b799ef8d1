//! `run`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;

use super::inputs::Inputs;
use super::output::check_data_destination;
use super::pixels::parse_range;
use super::planning::ArithmeticOption;
use super::{Console, Failure, Result, advice, load};
use crate::graph::Graph;
use crate::ops::Op;
use crate::recipes::Budget;
use crate::workflows::{self, Error, MediaOptions, RunOptions};

/// Run a model on the built-in interpreter
#[derive(Args)]
#[command(after_help = "\
Examples:
  aidge-rs run model.onnx --input image.npy -o scores.npz
  aidge-rs run upscaler.onnx --input photo.png --memory 64MiB -o large.png
  aidge-rs run denoiser.onnx --input noisy.wav -o clean.wav
  aidge-rs run model.onnx --threads 1 --repeat 20 --profile")]
pub(super) struct Run {
    /// The ONNX or TFLite model to run
    model: PathBuf,

    /// Write one array for each output, under its name; a .npy, .png, .tiff or .wav file takes a model's only output
    #[arg(short, long, value_name = "OUT.npz")]
    output: Option<PathBuf>,

    /// Fit the model into this much memory first, such as 512MB; `min` for the least
    #[arg(long, value_name = "SIZE|min")]
    memory: Option<Budget>,

    #[command(flatten)]
    io: load::IoOption,

    #[command(flatten)]
    arithmetic: ArithmeticOption,

    /// Keep large tensors in temporary files in this folder, if the budget cannot be met otherwise
    #[arg(long, value_name = "DIR", requires = "memory", conflicts_with_all = ["repeat", "profile"])]
    spill: Option<PathBuf>,

    /// Run this many times, and give the fastest and the median time
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,

    /// Give each layer's time and GFLOP/s
    #[arg(long)]
    profile: bool,

    #[command(flatten)]
    rounding: load::RoundingOption,

    #[command(flatten)]
    load: load::Options,

    #[command(flatten)]
    inputs: Inputs,

    /// The numbers that the model gives for black and for white [default: those that it takes]
    #[arg(long, value_name = "BLACK,WHITE", value_parser = parse_range)]
    #[arg(allow_hyphen_values = true, help_heading = "Pictures and sound")]
    output_range: Option<[f32; 2]>,

    /// Write samples of 8 or 16 bits; sound also of 24, or 32 for floats [default: as in the input]
    #[arg(long, value_name = "N", help_heading = "Pictures and sound")]
    bits: Option<u16>,

    /// The samples in a second of written sound [default: as in the input]
    #[arg(long, value_name = "HZ", help_heading = "Pictures and sound")]
    sample_rate: Option<u32>,
}

impl Run {
    pub fn run(self, console: &Console) -> Result {
        let mut model = self.load.load(&self.model, console)?;
        self.rounding.apply_to(&mut model);
        let graph = model.graph();
        let output = self.output.as_deref();
        if let Some(path) = output {
            check_data_destination(path)?;
        }
        let media = MediaOptions {
            output_range: self.output_range,
            bits: self.bits,
            sample_rate: self.sample_rate,
            ..self.inputs.pixels.options()
        };
        let options = RunOptions {
            memory: self.memory,
            io: self.io.io(),
            max_arithmetic: self.arithmetic.max_arithmetic,
            spill: self.spill,
            repeat: self.repeat,
            profile: self.profile,
            media,
        };
        let report = console
            .watch(|progress| {
                workflows::run_files(&model, &self.inputs.files(graph), output, &options, progress)
            })
            .map_err(|error| failure(error, graph, &options))?;
        console.warn_all(&report.warnings);
        console.result_with_output(&report, output)
    }
}

fn failure(error: Error, graph: &Graph, options: &RunOptions) -> Failure {
    let has_statistics = graph.nodes().any(|node| {
        matches!(
            graph[node].op(),
            Op::InstanceNormalization { .. }
                | Op::GroupNormalization { .. }
                | Op::GlobalAveragePool
                | Op::Reduce(_)
        )
    });
    let may_spill = matches!(error, Error::OverBudget { .. }) && has_statistics && options.spill.is_none();
    let mut failure = advice::explain(error, graph);
    if may_spill {
        failure.message += "\n--spill DIR keeps the tensors that wait for their statistics in files";
    }
    failure
}
