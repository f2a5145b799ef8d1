//! `fit`

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::planning::PlanOptions;
use super::{Console, Result, load, rewrite};
use crate::recipes::Budget;
use crate::workflows::{self, COSTLY_IN_ONNXRUNTIME, FitOptions, InputShape, Runtime};

/// Tile as little as it takes to fit a memory budget
#[derive(Args)]
#[command(after_help = "\
Examples:
  aidge-rs fit --memory 256KiB model.onnx
  aidge-rs fit --memory min --exclude-io --max-arithmetic 1.1 model.onnx
  aidge-rs fit --memory 512MB --input-shape 1x3x2160x3840 upscaler.onnx
  aidge-rs fit --memory 128MiB --exclude-io --for onnxruntime --plan-shape 1x3x1080x1920 upscaler.onnx")]
pub(super) struct Fit {
    /// The most memory that tensors may take at once, such as 256KiB or 1.5GB; `min` for the least
    #[arg(long, value_name = "SIZE|min")]
    memory: Budget,

    #[command(flatten)]
    plan: PlanOptions,

    /// Bound this runtime's real memory: the bands become Loops, and open sizes stay open
    #[arg(long = "for", value_name = "RUNTIME", ignore_case = true, conflicts_with = "halo")]
    #[arg(value_parser = PossibleValuesParser::new(["onnxruntime"]).try_map(|name| name.parse::<Runtime>()))]
    runtime: Option<Runtime>,

    /// With --for, the size at which the budget is met; the file still takes every size
    #[arg(long, value_name = "[NAME=]SHAPE", requires = "runtime")]
    plan_shape: Vec<InputShape>,

    /// Do not simplify the model first
    #[arg(long)]
    no_simplify: bool,

    #[command(flatten)]
    io: load::IoOption,

    #[command(flatten)]
    rewrite: rewrite::Options,
}

impl Fit {
    pub fn run(self, console: &Console) -> Result {
        self.rewrite.run("fitted", console, |model, verify, progress| {
            let options = FitOptions {
                memory: self.memory,
                io: self.io.io(),
                axis: self.plan.axis,
                halo: self.plan.halo.halo,
                max_arithmetic: self.plan.arithmetic.max_arithmetic,
                runtime: self.runtime,
                plan_shapes: self.plan_shape,
                simplify: !self.no_simplify,
                verify,
            };
            let mut fitted = workflows::fit(model, &options, progress)?;
            if let Some(warning) = fitted.report.warnings.iter_mut().find(|it| *it == COSTLY_IN_ONNXRUNTIME) {
                *warning += "; --for onnxruntime bounds its real memory";
            }
            Ok(fitted)
        })
    }
}
