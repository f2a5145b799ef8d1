//! `inspect`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::output::{check_data_destination, save};
use super::{Console, Result, advice, load};
use crate::report::{Dot, Inspection, Layer, Overview, Page, layer_table};

/// Show a model's shapes, costs and memory, or compare it with its rewritten form
#[derive(Args)]
#[command(after_help = "\
Examples:
  aidge-rs inspect model.onnx --layers
  aidge-rs inspect model.onnx model.fitted.onnx --html memory.html
  aidge-rs inspect model.onnx --dot graph.dot")]
pub(super) struct Inspect {
    /// The ONNX model
    model: PathBuf,

    /// The same model after a rewrite
    rewritten: Option<PathBuf>,

    /// Write one self-contained page with memory over time, the arena, the bands and the layers
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Write the graph for Graphviz; that of REWRITTEN, if it is given
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,

    /// List each layer's shape, receptive field and cost
    #[arg(long)]
    layers: bool,

    #[command(flatten)]
    io: load::IoOption,

    #[command(flatten)]
    load: load::Options,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    overview: Overview,
    #[serde(skip_serializing_if = "Option::is_none")]
    layers: Option<Vec<Layer>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rewritten: Option<Box<Summary>>,
}

impl Inspect {
    pub fn run(self, console: &Console) -> Result {
        self.html.iter().chain(&self.dot).try_for_each(|path| check_data_destination(path))?;
        let paths: Vec<_> = [&self.model].into_iter().chain(&self.rewritten).collect();
        let models: Vec<_> = paths.iter().map(|path| self.load.load(path, console)).collect::<Result<_>>()?;
        let measuring = console.spinner("Measuring");
        let inlined: Vec<_> = models.iter().map(|model| Ok(model.inlined()?)).collect::<Result<_>>()?;
        let inspect =
            |k: usize| Inspection::new(paths[k].display().to_string(), &models[k], &inlined[k], self.io.io());
        let inspections: Vec<_> = (0..paths.len()).map(inspect).collect();
        if let Some(path) = &self.html {
            save(path, |file| write!(file, "{}", Page(&inspections)))?;
        }
        if let Some(path) = &self.dot {
            save(path, |file| write!(file, "{}", Dot(&inspections[inspections.len() - 1])))?;
        }
        drop(measuring);
        advice::hint_at_open_sizes(models[0].graph(), console);

        let summarize = |inspection, rewritten| Summary {
            overview: Overview::new(inspection),
            layers: self.layers.then(|| Layer::all(inspection)),
            rewritten,
        };
        let summary = summarize(&inspections[0], inspections.get(1).map(|it| Box::new(summarize(it, None))));
        let written = self.html.iter().chain(&self.dot).map(|path| format!("\nWrote {}", path.display()));
        console.result(summary.text() + &written.collect::<String>(), &summary)
    }
}

impl Summary {
    fn text(&self) -> String {
        let layers = self.layers.iter().map(|layers| layer_table(layers).to_string());
        let rewritten = self.rewritten.iter().flat_map(|after| {
            [after.text(), self.overview.figures.beside(&after.overview.figures).to_string()]
        });
        [self.overview.to_string()].into_iter().chain(layers).chain(rewritten).collect::<Vec<_>>().join("\n")
    }
}
