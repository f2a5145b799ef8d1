//! `verify`

use std::path::PathBuf;

use clap::Args;

use super::{Console, No, Result, check, load};
use crate::report::{Verdict, sentence};

/// Check that two models compute the same, and name the first tensor that differs
#[derive(Args)]
#[command(after_help = "\
Examples:
  aidge-rs verify model.onnx model.tiled.onnx
  aidge-rs verify model.onnx other.onnx --input image.npy --tolerance 1e-3")]
pub(super) struct Verify {
    /// The model that is taken to be right
    original: PathBuf,

    /// The model to hold to it
    other: PathBuf,

    /// Compare only the outputs, for models whose inner tensors share names by chance
    #[arg(long)]
    outputs_only: bool,

    #[command(flatten)]
    load: load::Options,

    #[command(flatten)]
    check: check::Options,
}

impl Verify {
    pub fn run(self, console: &Console) -> Result {
        let (original, other) =
            (self.load.load(&self.original, console)?, self.load.load(&self.other, console)?);
        let mut options = self.check.read(original.graph(), console)?;
        options.outputs_only = self.outputs_only;
        let verification = check::compare(&original, &other, &options, console)?;
        console.result(sentence(&verification), &Verdict::from(verification.clone()))?;
        match verification.difference {
            Some(_) => Err(No("the models differ".into()).into()),
            None if verification.is_verified() => Ok(()),
            None => {
                Err("the models differ in ways that could not be checked, so they were not verified".into())
            }
        }
    }
}
