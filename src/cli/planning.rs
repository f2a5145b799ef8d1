//! The options that several commands hand to the planner.

use clap::Args;

use crate::recipes::{Arithmetic, Halo};

/// All that a user may tell the planner besides the budget.
#[derive(Args)]
pub(super) struct PlanOptions {
    /// Cut only this axis of a Conv's output: 0 is the batch, 2 the rows, 3 the columns [default: any]
    #[arg(long, value_name = "N")]
    pub axis: Option<usize>,

    #[command(flatten)]
    pub halo: HaloOption,

    #[command(flatten)]
    pub arithmetic: ArithmeticOption,
}

#[derive(Args)]
pub(super) struct HaloOption {
    /// Keep the rows that the next band shares, or compute them again so that bands are independent
    #[arg(long, value_name = "carry|recompute", default_value = "carry")]
    pub halo: Halo,
}

#[derive(Args)]
pub(super) struct ArithmeticOption {
    /// The most multiply-adds, as a factor of the model's own; above 1, halos and tensors may be computed again to
    /// save memory [default: 1, or any with --halo recompute]
    #[arg(long, value_name = "FACTOR|any")]
    pub max_arithmetic: Option<Arithmetic>,
}
