//! What `inspect` tells of a model, and of its rewritten form.

use std::fmt;

use serde::Serialize;

use super::{Figures, Inspection, Layer, Overview, layer_table, rounded_bytes};
use crate::recipes::Tradeoff;

/// What a model is made of, and what it costs.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct InspectReport {
    #[serde(flatten)]
    overview: Overview,
    #[serde(skip_serializing_if = "Option::is_none")]
    layers: Option<Vec<Layer>>,
    /// If it was asked for, the least memory that `fit` reaches under each of several limits on arithmetic.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tradeoff: Vec<Tradeoff>,
    /// The same for the rewritten model, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewritten: Option<Box<InspectReport>>,
    /// If it was asked for, one page with memory over time, the arena, the bands and the layers.
    #[serde(skip)]
    pub html: Option<String>,
    /// If it was asked for, the graph for Graphviz; that of the rewritten model, if there is one.
    #[serde(skip)]
    pub dot: Option<String>,
}

impl InspectReport {
    pub(crate) fn new(model: &Inspection, rewritten: Option<&Inspection>, lists_layers: bool) -> Self {
        Self {
            overview: Overview::new(model),
            layers: if lists_layers { Some(Layer::all(model)) } else { None },
            rewritten: rewritten.map(|rewritten| Box::new(Self::new(rewritten, None, lists_layers))),
            tradeoff: Vec::new(),
            html: None,
            dot: None,
        }
    }

    /// The model's cost.
    pub fn figures(&self) -> Figures {
        self.overview.figures
    }
}

impl fmt::Display for InspectReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.overview)?;
        if let Some(layers) = &self.layers {
            write!(f, "\n{}", layer_table(layers))?;
        }
        if !self.tradeoff.is_empty() {
            writeln!(f, "\nMost arithmetic  Least memory")?;
        }
        for Tradeoff { max_arithmetic, peak_bytes } in &self.tradeoff {
            writeln!(f, "{max_arithmetic:>15}  {peak_bytes} bytes ({})", rounded_bytes(*peak_bytes))?;
        }
        if let Some(rewritten) = &self.rewritten {
            write!(f, "\n{rewritten}\n{}", self.figures().beside(&rewritten.figures()))?;
        }
        Ok(())
    }
}
