//! `inspect`

use std::io::Write;
use std::path::{Path, PathBuf};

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
  aidge-rs inspect model.onnx --dot - | dot -Tsvg > graph.svg")]
pub(super) struct Inspect {
    /// The ONNX model
    model: PathBuf,

    /// The same model after a rewrite
    rewritten: Option<PathBuf>,

    /// Write one self-contained page with memory over time, the arena, the bands and the layers
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Write the graph for Graphviz; that of REWRITTEN, if it is given. `-` prints it in place of the summary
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
        self.check_destinations()?;
        let paths: Vec<_> = [&self.model].into_iter().chain(&self.rewritten).collect();
        let models: Vec<_> = paths.iter().map(|path| self.load.load(path, console)).collect::<Result<_>>()?;
        let measuring = console.spinner("Measuring");
        let inlined: Vec<_> = models.iter().map(|model| Ok(model.inlined()?)).collect::<Result<_>>()?;
        let inspect =
            |k: usize| Inspection::new(paths[k].display().to_string(), &models[k], &inlined[k], self.io.io());
        let inspections: Vec<_> = (0..paths.len()).map(inspect).collect();
        let page = self.html.as_deref().map(|path| (path, Page(&inspections).to_string()));
        let graph = self.dot.as_deref().map(|path| (path, Dot(&inspections[paths.len() - 1]).to_string()));
        let (printed, saved): (Vec<_>, Vec<_>) =
            page.into_iter().chain(graph).partition(|(path, _)| is_standard_output(path));
        saved.iter().try_for_each(|(path, text)| save(path, |file| file.write_all(text.as_bytes())))?;
        drop(measuring);
        advice::hint_at_open_sizes(models[0].graph(), console);
        if let [(_, text)] = &printed[..] {
            return console.print(text);
        }

        let summarize = |inspection, rewritten| Summary {
            overview: Overview::new(inspection),
            layers: self.layers.then(|| Layer::all(inspection)),
            rewritten,
        };
        let summary = summarize(&inspections[0], inspections.get(1).map(|it| Box::new(summarize(it, None))));
        let written = saved.iter().map(|(path, _)| format!("\nWrote {}", path.display()));
        console.result(summary.text() + &written.collect::<String>(), &summary)
    }

    fn check_destinations(&self) -> Result {
        if self.html.is_some() && self.html == self.dot {
            return Err("--html and --dot name the same file".into());
        }
        let mut files = self.html.iter().chain(&self.dot).filter(|path| !is_standard_output(path));
        files.try_for_each(|path| check_data_destination(path))
    }
}

fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-")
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
