//! One self-contained page about a model, or about a model and its rewritten form.

mod arena_chart;
mod band_chart;
mod memory_chart;
mod raster;
mod svg;
mod table;
mod tradeoff_chart;

use std::fmt::{self, Display, Formatter};

use super::bands::marks;
use super::figures::change;
use super::peak::{Holder, Peak};
use super::text::rounded_count;
use super::{Inspection, Layer, Overview, exact_bytes, rounded_bytes};
use crate::recipes::Tradeoff;
use crate::words::{counted, grouped};
use svg::escaped;
use table::{bar, code, table};

/// Tables are cut here, so that the page stays small for any model.
const MOST_ROWS: usize = 600;

/// The model, and then its rewritten form if there is one.
pub(crate) struct Page<'a> {
    pub models: &'a [Inspection<'a>],
    /// That of the first model; empty if it was not asked for.
    pub tradeoff: &'a [Tradeoff],
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let models = self.models;
        let (first, last) = (&models[0], &models[models.len() - 1]);
        let title = escaped(&models.iter().map(Inspection::file_name).collect::<Vec<_>>().join(" → "));
        writeln!(f, r#"<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>"#)?;
        writeln!(f, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#)?;
        writeln!(f, "<style>\n{}</style>\n<h1>{title}</h1>", include_str!("page.css"))?;
        cards(f, first, last)?;
        memory(f, models)?;
        if !self.tradeoff.is_empty() {
            let text = "The least budget that `fit` meets, by the most multiply-adds that it may take.";
            heading(f, "Memory against arithmetic", text)?;
            tradeoff_chart::draw(f, self.tradeoff)?;
        }
        bands(f, last)?;
        arenas(f, models)?;
        layers(f, first)?;
        heading(f, "Model", "")?;
        let facts = Overview::new(first).facts();
        table(
            f,
            "wt",
            [],
            facts.iter().take(MOST_ROWS).map(|(name, value)| [escaped(name), escaped(value)]),
        )?;
        writeln!(f, "</html>")
    }
}

fn heading(f: &mut Formatter<'_>, title: &str, text: &str) -> fmt::Result {
    writeln!(f, "<h2>{title}</h2><p>{}</p>", escaped(text))
}

fn cards(f: &mut Formatter<'_>, before: &Inspection, after: &Inspection) -> fmt::Result {
    type Card = (&'static str, fn(&Inspection) -> u64, fn(u64) -> String);
    let cards: [Card; 4] = [
        (
            before.figures.peak_name(),
            |it| it.figures.peak_bytes as u64,
            |bytes| rounded_bytes(bytes as usize),
        ),
        ("Arena without I/O", |it| it.arena.bytes as u64, |bytes| rounded_bytes(bytes as usize)),
        ("Multiply-adds", |it| it.figures.macs, rounded_count),
        ("Nodes", |it| it.figures.nodes as u64, grouped),
    ];
    writeln!(f, r#"<div class="cards">"#)?;
    for (name, figure, show) in cards {
        let (old, new) = (figure(before), figure(after));
        let note = if std::ptr::eq(before, after) {
            String::new()
        } else if old == new {
            "unchanged".into()
        } else {
            format!("{} from {}", change(old as f64, new as f64), show(old))
        };
        writeln!(
            f,
            r#"<div><span>{name}</span><b title="{new}">{}</b><span>{note}</span></div>"#,
            show(new)
        )?;
    }
    writeln!(f, "</div>")
}

fn memory(f: &mut Formatter<'_>, models: &[Inspection]) -> fmt::Result {
    let io = if models[0].figures.counts_io { "included" } else { "left out" };
    let mut text = format!("The bytes of all live tensors, with inputs and outputs {io}.");
    if models.iter().any(|model| !model.figures.complete) {
        text += " Tensors of open size are left out.";
    }
    heading(f, "Memory over time", &text)?;
    memory_chart::draw(f, models)?;
    for (model, peak) in models.iter().filter_map(|model| Some((model, Peak::new(model)?))) {
        let name = escaped(model.file_name());
        let most = model.figures.peak_bytes;
        let operator = escaped(&peak.operator);
        let node = code(&peak.node);
        writeln!(f, "<h3>{name}: {most} bytes at {operator} {node}</h3>")?;
        let row = |Holder { bytes, what, name }| [code(name), escaped(&what), bar(bytes as u64, most as u64)];
        table(f, "twn", ["Live tensor", "", "Bytes"], peak.holders().into_iter().map(row))?;
    }
    Ok(())
}

fn bands(f: &mut Formatter<'_>, model: &Inspection) -> fmt::Result {
    let Some(plan) = &model.plan else { return Ok(()) };
    let regions = &plan.regions;
    let marks = marks(&model.graph, &model.timeline.steps, plan);
    let text = "Each row is a layer, and each mark one of its bands. The layers of a region take turns, and each \
                strip goes through all of them once.";
    heading(f, "Regions and bands", text)?;
    band_chart::draw(f, model, regions, &marks)?;

    let mut peaks = vec![0; regions.len()];
    for own in marks.chunk_by(|a, b| a.region == b.region) {
        let usage = &model.timeline.usage[own[0].step..=own[own.len() - 1].step];
        peaks[own[0].region] = usage.iter().max().map_or(0, |&bytes| bytes as u64);
    }
    let rows = regions.iter().zip(peaks).take(MOST_ROWS).map(|(region, peak)| {
        let [from, to] =
            [region.layers.first(), region.layers.last()].map(|name| code(name.map_or("", |name| name)));
        let [layers, strips, bands, parts] =
            [region.layers.len(), region.strip_count(), region.bands, region.parts].map(grouped);
        [from, to, layers, strips, bands, parts, bar(peak, model.figures.peak_bytes as u64)]
    });
    table(f, "ttnnnnn", ["Region from", "To", "Layers", "Strips", "Bands", "Parts", "Peak bytes"], rows)?;
    match regions.len().saturating_sub(MOST_ROWS) {
        0 => Ok(()),
        more => writeln!(f, "<p>And {}.</p>", counted(more, "further region")),
    }
}

fn arenas(f: &mut Formatter<'_>, models: &[Inspection]) -> fmt::Result {
    let text = "Where each tensor lies, and for how long: whole ones in grey, bands in colour. Inputs and \
                outputs are the caller's.";
    heading(f, "Arena", text)?;
    for model in models {
        writeln!(f, "<h3>{}: {}</h3>", escaped(model.file_name()), exact_bytes(model.arena.bytes))?;
        arena_chart::draw(f, model)?;
    }
    Ok(())
}

fn layers(f: &mut Formatter<'_>, model: &Inspection) -> fmt::Result {
    let layers = Layer::all(model);
    let mut shown: Vec<_> = (0..layers.len()).collect();
    shown.sort_by_key(|&k| std::cmp::Reverse((layers[k].live_bytes, layers[k].macs)));
    shown.truncate(MOST_ROWS);
    shown.sort_unstable();
    let which = match layers.len() {
        ..=MOST_ROWS => "The layers".into(),
        count => format!("Out of {}, the {MOST_ROWS} with the most live memory", grouped(count)),
    };
    let text = format!(
        "{which} of {}. The field is how much of the input one element depends on.",
        model.file_name()
    );
    heading(f, "Layers", &text)?;
    let most_macs = layers.iter().map(|layer| layer.macs).max().unwrap_or(0);
    let row = |k: usize| {
        let Layer { name, operator, output, receptive_field, macs, live_bytes } = &layers[k];
        let bars = [bar(*macs, most_macs), bar(*live_bytes as u64, model.figures.peak_bytes as u64)];
        [code(name), escaped(operator), escaped(output), escaped(receptive_field)].into_iter().chain(bars)
    };
    let head = ["Node", "Operator", "Output", "Field", "Multiply-adds", "Live bytes"];
    table(f, "twwnnn", head, shown.into_iter().map(row))
}
