//! What `stream` made.

use std::fmt;

use serde::Serialize;

use super::{Figures, Report, Table, VerifyReport, exact_bytes, printable};
use crate::graph::Graph;
use crate::stream::{Contract, Output};
use crate::verify::Verification;
use crate::words::{counted, grouped};

/// How to drive a step model, what one step costs, and whether it gives the original's results.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct StreamReport {
    /// Its inputs, states and outputs, as in its metadata.
    pub stream: Contract,
    /// The memory that all its states take.
    pub state_bytes: usize,
    /// The cost of one step.
    pub step: Figures,
    /// `None` if the check was skipped.
    pub verification: Option<VerifyReport>,
    /// The lengths of the inputs in that check.
    pub verified_lengths: Vec<usize>,
    /// The length at which the model's padding and cropping were taken, if they depend on it.
    pub made_for_length: Option<usize>,
}

impl StreamReport {
    pub(crate) fn new(
        graph: &Graph,
        stream: Contract,
        step: Figures,
        verification: Option<Verification>,
        verified_lengths: Vec<usize>,
        made_for_length: Option<usize>,
    ) -> Self {
        let states = stream.states.iter().filter_map(|state| graph.find_value(&state.input));
        let state_bytes = states.filter_map(|state| graph[state].fact().bytes()).sum();
        Self {
            stream,
            state_bytes,
            step,
            verification: verification.map(VerifyReport::from),
            verified_lengths,
            made_for_length,
        }
    }
}

impl Report for StreamReport {
    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.verification.as_ref().map(Report::warnings).unwrap_or_default();
        if let Some(length) = self.made_for_length {
            warnings.push(format!(
                "the model's padding or cropping depends on the length, and was taken at {length}; an input that \
                 differs from that by other than whole steps may end with other rows than the original gives"
            ));
        }
        warnings
    }
}

impl fmt::Display for StreamReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::new("<<");
        for input in &self.stream.inputs {
            table.row([
                "Input".into(),
                format!("{}: {}", printable(&input.name), pace(input.axis, input.rows)),
            ]);
        }
        let length = match &self.stream.length {
            Some(name) => format!(
                "{}: the whole input's, in the step that holds its last row and after",
                printable(name)
            ),
            None => "not needed, as no output depends on where the input ends".into(),
        };
        table.row(["Length".into(), length]);
        for output in &self.stream.outputs {
            table.row(["Output".into(), format!("{}: {}", printable(&output.name), timing(output))]);
        }
        let states = counted(self.stream.states.len(), "tensor");
        table.row(["State".into(), format!("{} in {states}", exact_bytes(self.state_bytes))]);
        table.row(["Each step".into(), format!("{} multiply-adds", grouped(self.step.macs))]);
        writeln!(f, "{table}")?;
        let Some(verification) = &self.verification else {
            return writeln!(f, "The results were not checked");
        };
        let lengths: Vec<_> = self.verified_lengths.iter().map(usize::to_string).collect();
        writeln!(f, "{verification}\nLengths tried: {}", lengths.join(", "))
    }
}

fn pace(axis: Option<usize>, rows: Option<usize>) -> String {
    match axis.zip(rows) {
        Some((axis, rows)) => format!("{} a step along axis {axis}", counted(rows, "row")),
        None => "whole in each step".into(),
    }
}

fn timing(output: &Output) -> String {
    let delay = counted(output.delay, "row");
    match output.axis {
        Some(_) => format!("{}, with a delay of {delay}", pace(output.axis, output.rows)),
        None => format!("right after {delay} past the input's end"),
    }
}
