//! What `quantize` did, and how much accuracy that cost.

use std::fmt;

use serde::Serialize;

use super::{Figures, Report, Table, printable, some_of};
use crate::graph::Graph;
use crate::model::Model;
use crate::quantize::{LayerNoise, OutputNoise, Quantized};
use crate::tensor::show_shape;
use crate::words::counted;

const LAYERS_SHOWN: usize = 5;
/// An output below this ratio has a fifth of its size in noise, and gets a warning.
const POOR_DECIBELS: f64 = 14.0;
/// Fewer samples seldom show how far a tensor goes.
const FEWEST_SAMPLES: usize = 8;

/// The cost and the noise of a quantised model.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct QuantizeReport {
    /// The cost of the float model.
    pub before: Figures,
    /// The cost of the result.
    pub after: Figures,
    /// How many samples it was calibrated on.
    pub samples: usize,
    /// The shape of the crops that were run, if whole samples did not fit in memory.
    pub crop_shape: Option<Vec<usize>>,
    /// The noise in each output, on the first samples.
    pub outputs: Vec<OutputNoise>,
    /// Each quantised layer, from the one that adds the most noise on.
    pub layers: Vec<LayerNoise>,
    /// The convolutions and matrix products that stay in float.
    pub float_layers: Vec<String>,
    /// Further lines of the summary.
    pub notes: Vec<String>,
    /// What the user should know, besides the summary.
    pub warnings: Vec<String>,
}

impl QuantizeReport {
    pub(crate) fn new(
        before: Figures,
        after: Figures,
        original: &Model,
        quantized: &Quantized,
        samples: usize,
        mut warnings: Vec<String>,
    ) -> Self {
        let mut notes = Vec::new();
        let [old, new] = [original, &quantized.model].map(Model::graph).map(Graph::opset);
        if old != new {
            notes.push(format!("The opset is now {new}, not {old}, since scales for each channel need that"));
        }
        if samples < FEWEST_SAMPLES {
            warnings.push(format!(
                "{} may not show how far the tensors go; a few dozen are safer",
                counted(samples, "sample")
            ));
        }
        if quantized.crop_shape.is_some() {
            warnings.push(
                "the ranges and the noise are those of crops; a model that looks further than a crop may be noisier \
                 on whole inputs"
                    .into(),
            );
        }
        if let Some(poor) = quantized.outputs.iter().find(|output| output.snr_db < POOR_DECIBELS) {
            warnings.push(format!(
                "output `{}` is far from the float model's; calibrate on real inputs, or leave the first noisy layers in float",
                poor.name
            ));
        }
        Self {
            before,
            after,
            samples,
            crop_shape: quantized.crop_shape.clone(),
            outputs: quantized.outputs.clone(),
            layers: quantized.layers.clone(),
            float_layers: quantized.float_layers.clone(),
            notes,
            warnings,
        }
    }
}

impl Report for QuantizeReport {
    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}

impl fmt::Display for QuantizeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.before.beside(&self.after))?;
        write!(
            f,
            "Quantised {} on {}",
            counted(self.layers.len(), "layer"),
            counted(self.samples, "sample")
        )?;
        if let Some(shape) = &self.crop_shape {
            write!(f, ", in crops of {} to stay within the memory", show_shape(shape))?;
        }
        writeln!(f)?;
        if !self.float_layers.is_empty() {
            writeln!(f, "Left in float: {}", printable(&some_of(&self.float_layers, LAYERS_SHOWN)))?;
        }
        for note in &self.notes {
            writeln!(f, "{note}")?;
        }

        let decibels = |ratio: f64| format!("{ratio:.1} dB");
        let mut outputs = Table::new("><").indented();
        for output in &self.outputs {
            outputs.row([decibels(output.snr_db), output.name.clone()]);
        }
        write!(f, "Signal-to-noise of the outputs, on the samples:\n{outputs}")?;
        let mut layers = Table::new(">><").indented();
        layers.row(["input", "result"]);
        for layer in self.layers.iter().take(LAYERS_SHOWN) {
            layers.row([decibels(layer.input_snr_db), decibels(layer.snr_db), layer.name.clone()]);
        }
        write!(f, "The layers that add the most noise:\n{layers}")
    }
}
