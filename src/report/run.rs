//! What `run` computed, and what that took.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::bands::layer_of;
use super::groups::groups_in_order;
use super::tensor::Described;
use super::{Table, exact_bytes};
use crate::interpreter::StepProfile;
use crate::memory::Io;
use crate::tensor::{Fact, Tensor};
use crate::words::grouped;

const MOST_VALUES_SHOWN: usize = 5;

/// What a run computed, and the time and memory that it took.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct RunReport {
    outputs: Vec<Output>,
    /// How many runs were timed.
    pub runs: usize,
    /// The time of the fastest, without loading and compiling.
    pub fastest_seconds: f64,
    /// The median time.
    pub median_seconds: f64,
    /// The memory that holds all tensors but the inputs and outputs.
    pub arena_bytes: usize,
    /// The arena, with the inputs and outputs if they count.
    pub memory_bytes: usize,
    /// Whether they do.
    pub counts_io: bool,
    /// What was converted, left over or missing among the input files.
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Vec<Timed>>,
}

#[derive(Debug, Serialize)]
struct Output {
    #[serde(flatten)]
    tensor: Described,
    #[serde(skip)]
    first_values: String,
}

/// One layer with all its bands, or several layers.
#[derive(Debug, Serialize)]
struct Timed {
    name: String,
    operator: String,
    seconds: f64,
    macs: u64,
    gflops: f64,
}

impl RunReport {
    /// `times` has one entry for each run, of which there was at least one.
    pub(crate) fn new(
        outputs: &[(String, Tensor)],
        mut times: Vec<Duration>,
        arena_bytes: usize,
        io_bytes: usize,
        io: Io,
    ) -> Self {
        times.sort();
        let counts_io = io == Io::Counted;
        let output = |(name, tensor): &(String, Tensor)| Output {
            tensor: Described::new(name, &Fact::from(tensor.clone()).without_content()),
            first_values: first_values(tensor),
        };
        Self {
            outputs: outputs.iter().map(output).collect(),
            runs: times.len(),
            fastest_seconds: times[0].as_secs_f64(),
            median_seconds: times[times.len() / 2].as_secs_f64(),
            arena_bytes,
            memory_bytes: arena_bytes + if counts_io { io_bytes } else { 0 },
            counts_io,
            warnings: Vec::new(),
            profile: None,
        }
    }

    /// Describes the only output, which went to its file row by row.
    pub(crate) fn set_written_output(&mut self, name: &str, fact: &Fact) {
        self.outputs = vec![Output { tensor: Described::new(name, fact), first_values: String::new() }];
    }

    pub(crate) fn add_profile(&mut self, steps: &[StepProfile]) {
        let layer = |steps: Vec<&StepProfile>| {
            let costs = steps.iter().map(|step| (step.time.as_secs_f64(), step.multiply_adds));
            Timed::sum(layer_of(&steps[0].node), &steps[0].op, costs)
        };
        let layers = groups_in_order(steps, |step| (layer_of(&step.node), &step.op));
        self.profile = Some(layers.into_iter().map(layer).collect());
    }
}

impl Timed {
    /// `costs` are seconds and multiply-adds.
    fn sum(name: &str, operator: &str, costs: impl Iterator<Item = (f64, u64)>) -> Self {
        let (seconds, macs) = costs.fold((0.0, 0), |sum, cost| (sum.0 + cost.0, sum.1 + cost.1));
        let gflops = if seconds > 0.0 { 2e-9 * macs as f64 / seconds } else { 0.0 };
        Self { name: name.into(), operator: operator.into(), seconds, macs, gflops }
    }

    fn cost(&self) -> (f64, u64) {
        (self.seconds, self.macs)
    }
}

impl fmt::Display for RunReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(layers) = &self.profile {
            writeln!(f, "{}", profile_table(layers))?;
        }
        let mut table = Table::new("<<");
        for Output { tensor, first_values } in &self.outputs {
            table.row(["Output", &format!("{tensor} {first_values}")]);
        }
        let memory = if self.counts_io { "Memory" } else { "Memory without I/O" };
        table.row([memory, &exact_bytes(self.memory_bytes)]);
        let fastest = 1e3 * self.fastest_seconds;
        let median = 1e3 * self.median_seconds;
        let time = match self.runs {
            1 => format!("{fastest:.3} ms"),
            runs => format!("{fastest:.3} ms at best, median {median:.3} ms, of {} runs", grouped(runs)),
        };
        table.row(["Time", &time]);
        write!(f, "{table}")
    }
}

/// Each layer, then the sum for each operator, the slowest first, and the total.
fn profile_table(layers: &[Timed]) -> Table {
    let total = Timed::sum("total", "", layers.iter().map(Timed::cost));
    let sum = |same: &Vec<&Timed>| Timed::sum("all", &same[0].operator, same.iter().map(|it| it.cost()));
    let mut operators: Vec<_> = groups_in_order(layers, |layer| &layer.operator).iter().map(sum).collect();
    operators.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let cells = |it: &Timed| {
        let share = 100.0 * it.seconds / total.seconds.max(f64::MIN_POSITIVE);
        let rate = if it.macs > 0 { format!("{:.1}", it.gflops) } else { String::new() };
        [
            format!("{:.3}", 1e3 * it.seconds),
            format!("{share:.1}%"),
            rate,
            it.operator.clone(),
            it.name.clone(),
        ]
    };
    let mut table = Table::new(">>><<");
    table.row(["ms", "share", "GFLOP/s", "operator", "layer"]);
    for layer in layers.iter() {
        table.row(cells(layer));
    }
    table.row([""]);
    for sum in operators.iter().chain([&total]) {
        table.row(cells(sum));
    }
    table
}

/// `[0.25, -1, ...]`
fn first_values(tensor: &Tensor) -> String {
    let count = tensor.len().min(MOST_VALUES_SHOWN);
    let mut shown: Vec<_> = match tensor.strings() {
        Some(strings) => strings[..count].iter().map(|text| format!("{text:?}")).collect(),
        None => {
            let bytes = tensor.bytes().slice(..tensor.dtype().bytes_for(count));
            let values =
                Tensor::from_bytes(tensor.dtype(), vec![count], bytes).ok().and_then(|it| it.to_f64s());
            let show = |value: f64| {
                if tensor.dtype().is_float() { format!("{:?}", value as f32) } else { value.to_string() }
            };
            values.into_iter().flatten().map(show).collect()
        }
    };
    if shown.len() < tensor.len() {
        shown.push("...".into());
    }
    format!("[{}]", shown.join(", "))
}
