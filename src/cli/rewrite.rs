//! What every command that rewrites a model does around its workflow: load, save, and report.

use std::path::{Path, PathBuf};

use clap::Args;

use super::output::check_destination;
use super::{Console, Failure, Result, advice, check, load};
use crate::files::has_extension;
use crate::graph::Graph;
use crate::model::Model;
use crate::progress::Progress;
use crate::report::Report;
use crate::verify::VerifyOptions;
use crate::workflows::{Error, Rewritten};

#[derive(Args)]
#[group(skip)]
pub(super) struct Options {
    /// The ONNX model to rewrite
    model: PathBuf,

    /// Where to write the result [default: beside the model, with a word added to its name]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Do not check that the results are unchanged
    #[arg(long)]
    no_verify: bool,

    #[command(flatten)]
    load: load::Options,

    #[command(flatten)]
    check: check::Options,
}

impl Options {
    /// `suffix` goes into the default name of the output: `model.tiled.onnx`.
    pub fn run<R: Report>(
        self,
        suffix: &str,
        console: &Console,
        workflow: impl FnOnce(
            &Model,
            Option<VerifyOptions>,
            &Progress,
        ) -> std::result::Result<Rewritten<R>, Error>,
    ) -> Result {
        let output = self.output.unwrap_or_else(|| default_output(&self.model, suffix));
        let original = self.load.load(&self.model, console)?;
        check_destination(&output)?;
        advice::hint_at_defaults(original.graph(), console);
        let options = self.check.read(original.graph(), console)?;
        let verify = if self.no_verify { None } else { Some(options) };

        let result = console.watch(|progress| workflow(&original, verify, progress));
        let newest = result.as_ref().map_or(&original, |rewritten| &rewritten.model);
        advice::hint_at_functions(&original, newest, console);
        let rewritten = result.map_err(|error| failure(error, original.graph()))?;
        let saved = save(&rewritten, &output, console);
        // The command ends here, and freeing a tiled graph node by node would take a tenth of its time.
        std::mem::forget(rewritten);
        saved
    }
}

/// Writes the model, and prints its report.
pub(super) fn save(rewritten: &Rewritten<impl Report>, output: &Path, console: &Console) -> Result {
    let Rewritten { model, report } = rewritten;
    console.warn_all(&report.warnings());
    console.during("Writing", || model.save(output))?;
    if !report.covers_open_sizes() {
        advice::hint_at_open_sizes(model.graph(), console);
    }
    console.result_with_output(report, Some(output))
}

fn failure(error: Error, graph: &Graph) -> Failure {
    let is_from_verification = matches!(error, Error::Verify(_));
    let mut failure = advice::explain(error, graph);
    if is_from_verification {
        failure.message =
            format!("cannot verify: {}\nNothing was written; --no-verify skips the check", failure.message);
    }
    failure
}

pub(super) fn default_output(model: &Path, suffix: &str) -> PathBuf {
    let is_model_file = has_extension(model, "onnx") || has_extension(model, "tflite");
    let stem = if is_model_file { model.with_extension("") } else { model.to_owned() };
    stem.with_added_extension(suffix).with_added_extension("onnx")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_output_keeps_the_whole_name() {
        for (model, output) in [("a/net.v2.ONNX", "a/net.v2.tiled.onnx"), ("net.v2", "net.v2.tiled.onnx")] {
            assert_eq!(default_output(Path::new(model), "tiled"), Path::new(output));
        }
    }
}
