//! `tile`

use clap::Args;

use super::planning::HaloOption;
use super::{Console, Result, rewrite};
use crate::recipes::{self, Depth};
use crate::workflows::{self, TileOptions};

/// Compute every convolution in slices, with the same results
#[derive(Args)]
#[command(after_help = "\
Examples:
  aidge-rs tile --axis 2 --slices 4 model.onnx
  aidge-rs tile --slices 8 --depth 3 --halo recompute model.onnx
  aidge-rs tile --axis 1 --slices 2 --node conv1 model.onnx -o split.onnx

To meet a memory budget, `aidge-rs fit` chooses the layers and slices for you.")]
pub(super) struct Tile {
    /// How many slices; a result with fewer rows gets one per row
    #[arg(long, value_name = "N")]
    slices: usize,

    /// The axis of a Conv's output: 0 is the batch, 1 the channels, 2 the rows, 3 the columns
    #[arg(long, value_name = "N", default_value_t = 2)]
    axis: usize,

    /// Keep slices apart through this many convolutions and poolings, or as long as memory is lowest
    #[arg(long, value_name = "N|auto", default_value = "auto")]
    depth: Depth,

    #[command(flatten)]
    halo: HaloOption,

    /// Tile only this Conv, named by its node or its output; implies --depth 1. Repeatable
    #[arg(long = "node", value_name = "NAME")]
    nodes: Vec<String>,

    #[command(flatten)]
    rewrite: rewrite::Options,
}

impl Tile {
    pub fn run(self, console: &Console) -> Result {
        let Self { slices, axis, depth, halo: HaloOption { halo }, nodes, rewrite } = self;
        let tile = recipes::Tile { slices, axis, depth, halo, nodes };
        rewrite.run("tiled", console, |model, verify, progress| {
            workflows::tile(model, &TileOptions { tile, verify }, progress)
        })
    }
}
