//! `simplify`

use clap::Args;

use super::rewrite::{self, Job};
use super::{Console, Result};
use crate::recipes;
use crate::words::suggestion;

/// Fold constants, fuse operators, and remove what does nothing
#[derive(Args)]
#[command(after_help = "\
Examples:
  aidge-rs simplify model.onnx
  aidge-rs simplify model.onnx --skip fuse-batchnorm -o small.onnx
  aidge-rs recipes simplify")]
pub(super) struct Simplify {
    /// Leave out one of the recipes that `aidge-rs recipes simplify` lists
    #[arg(long, value_name = "RECIPE", value_delimiter = ',')]
    skip: Vec<String>,

    #[command(flatten)]
    rewrite: rewrite::Options,
}

impl Simplify {
    pub fn run(self, console: &Console) -> Result {
        let whole = recipes::named("simplify")?;
        if let Some(name) = self.skip.iter().find(|&name| whole.recipes().all(|known| known != name)) {
            let advice = suggestion(name, whole.recipes());
            return Err(format!("--skip: `simplify` has no recipe `{name}`{advice}").into());
        }
        let pipeline = self.skip.iter().fold(whole, |pipeline, name| pipeline.without(name));
        self.rewrite.run(Job::new(pipeline, "simplified"), console)
    }
}
