//! One self-contained page about a model, or about a model and its rewritten form.

mod charts;
mod svg;

use std::fmt::{self, Display, Formatter};
use std::path::Path;

use super::bands::{Region, regions};
use super::overview::{Live, Peak};
use super::rewrite::change;
use super::{Inspection, Layer, Overview, counted, exact_bytes, grouped, rounded_bytes};
use svg::escaped;

/// Tables are cut here, so that the page stays small for any model.
const MOST_ROWS: usize = 600;
const MOST_LIVE: usize = 8;

/// The model, and then its rewritten form if there is one.
pub(crate) struct Page<'a>(pub &'a [Inspection<'a>]);

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (models, first) = (self.0, &self.0[0]);
        let last = &models[models.len() - 1];
        let overviews: Vec<_> = models.iter().map(Overview::new).collect();
        let title = escaped(&models.iter().map(file_name).collect::<Vec<_>>().join(" → "));
        writeln!(f, r#"<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>"#)?;
        writeln!(f, r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#)?;
        writeln!(f, "<style>\n{}</style>\n<h1>{title}</h1>", include_str!("page.css"))?;
        cards(f, first, last)?;

        let io = if first.figures.counts_io { "included" } else { "left out" };
        let open = if models.iter().all(|model| model.figures.complete) {
            ""
        } else {
            " Tensors of open size are left out."
        };
        heading(
            f,
            "Memory over time",
            &format!("The bytes of all live tensors, with inputs and outputs {io}.{open}"),
        )?;
        charts::memory(f, models)?;
        writeln!(f, r#"<div class="sides">"#)?;
        for (model, peak) in
            models.iter().zip(&overviews).filter_map(|(model, it)| Some((model, it.peak.as_ref()?)))
        {
            live(f, model, peak)?;
        }
        writeln!(f, "</div>")?;

        heading(
            f,
            "Arena",
            "Where each tensor lies, and for how long. Inputs and outputs are the caller's.",
        )?;
        for model in models {
            writeln!(f, "<h3>{}: {}</h3>", escaped(file_name(model)), exact_bytes(model.arena.bytes))?;
            charts::arena(f, model)?;
        }
        let regions = regions(&last.graph, &last.timeline.steps);
        if !regions.is_empty() {
            heading(
                f,
                "Regions and bands",
                "Each band goes through all the layers of its region before the next starts.",
            )?;
            charts::bands(f, last, &regions)?;
            region_table(f, &regions)?;
        }
        layer_table(f, first)?;
        heading(f, "Model", "")?;
        table(f, "<<", [], overviews[0].facts().iter().map(|(name, value)| [escaped(name), escaped(value)]))?;
        writeln!(f, "</html>")
    }
}

fn file_name<'a>(model: &'a Inspection) -> &'a str {
    Path::new(&model.name).file_name().and_then(|name| name.to_str()).unwrap_or(&model.name)
}

fn heading(f: &mut Formatter<'_>, title: &str, text: &str) -> fmt::Result {
    writeln!(f, "<h2>{title}</h2><p>{}</p>", escaped(text))
}

fn cards(f: &mut Formatter<'_>, before: &Inspection, after: &Inspection) -> fmt::Result {
    type Card = (&'static str, fn(&Inspection) -> u64, fn(u64) -> String);
    let cards: [Card; 4] = [
        ("Peak memory", |it| it.figures.peak_bytes as u64, |bytes| rounded_bytes(bytes as usize)),
        ("Arena", |it| it.arena.bytes as u64, |bytes| rounded_bytes(bytes as usize)),
        ("Multiply-adds", |it| it.figures.macs, grouped),
        ("Nodes", |it| it.figures.nodes as u64, grouped),
    ];
    writeln!(f, r#"<div class="cards">"#)?;
    for (name, figure, show) in cards {
        let (old, new) = (figure(before), figure(after));
        let note = match old == new {
            _ if std::ptr::eq(before, after) => String::new(),
            true => "unchanged".into(),
            false => format!("{} from {}", change(old as f64, new as f64), show(old)),
        };
        writeln!(
            f,
            r#"<div><span>{name}</span><b title="{new}">{}</b><span>{note}</span></div>"#,
            show(new)
        )?;
    }
    writeln!(f, "</div>")
}

fn live(f: &mut Formatter<'_>, model: &Inspection, peak: &Peak) -> fmt::Result {
    let (name, bytes) = (escaped(file_name(model)), model.figures.peak_bytes);
    write!(f, "<div><h3>{name}: {bytes} bytes at the peak</h3>")?;
    writeln!(f, "<p>{} {}</p>", escaped(&peak.operator), code(&peak.node))?;
    let (shown, rest) = peak.live.split_at(peak.live.len().min(MOST_LIVE));
    let rows = shown
        .iter()
        .map(|Live { tensor, bytes }| [code(&tensor.name), escaped(&tensor.fact), grouped(*bytes)]);
    let rest_bytes = rest.iter().map(|live| live.bytes).fold(0, usize::saturating_add);
    let more = (!rest.is_empty())
        .then(|| [format!("{} more", grouped(rest.len())), String::new(), grouped(rest_bytes)]);
    table(f, "<<>", ["Live tensor", "Shape", "Bytes"], rows.chain(more))?;
    writeln!(f, "</div>")
}

fn region_table(f: &mut Formatter<'_>, regions: &[Region]) -> fmt::Result {
    let row = |Region { layers, bands, nodes }: &Region| {
        [
            code(layers[0]),
            code(layers[layers.len() - 1]),
            grouped(layers.len()),
            grouped(*bands),
            grouped(nodes.len()),
        ]
    };
    table(
        f,
        "<<>>>",
        ["Region from", "To", "Layers", "Bands", "Nodes"],
        regions.iter().take(MOST_ROWS).map(row),
    )?;
    match regions.len().saturating_sub(MOST_ROWS) {
        0 => Ok(()),
        more => writeln!(f, "<p>And {}.</p>", counted(more, "further region")),
    }
}

fn layer_table(f: &mut Formatter<'_>, model: &Inspection) -> fmt::Result {
    let layers = Layer::all(model);
    let mut shown: Vec<_> = (0..layers.len()).collect();
    shown.sort_by_key(|&k| std::cmp::Reverse((layers[k].live_bytes, layers[k].macs)));
    shown.truncate(MOST_ROWS);
    shown.sort_unstable();
    let which = match layers.len() {
        ..=MOST_ROWS => "The layers".into(),
        count => format!(
            "Out of {}, the {MOST_ROWS} with the most live memory; --layers lists all the layers",
            grouped(count)
        ),
    };
    let text = format!(
        "{which} of {}. The field is how much of the input one element depends on.",
        file_name(model)
    );
    heading(f, "Layers", &text)?;
    let most_macs = layers.iter().map(|layer| layer.macs).max().unwrap_or(0);
    let row = |k: usize| {
        let Layer { name, operator, output, receptive_field, macs, live_bytes } = &layers[k];
        let bars = [bar(*macs, most_macs), bar(*live_bytes as u64, model.figures.peak_bytes as u64)];
        [code(name), escaped(operator), escaped(output), escaped(receptive_field)].into_iter().chain(bars)
    };
    let head = ["Node", "Operator", "Output", "Field", "Multiply-adds", "Live bytes"];
    table(f, "<<<>>>", head, shown.into_iter().map(row))
}

fn code(name: &str) -> String {
    format!("<code>{}</code>", escaped(name))
}

fn bar(value: u64, most: u64) -> String {
    let text = if value == 0 { String::new() } else { grouped(value) };
    format!(
        r#"<div class="bar" style="--share:{:.0}%">{text}</div>"#,
        100.0 * value as f64 / most.max(1) as f64
    )
}

/// `alignments` has `<` or `>` for each column. The cells are HTML.
fn table<const N: usize>(
    f: &mut Formatter<'_>,
    alignments: &str,
    head: [&str; N],
    rows: impl Iterator<Item = impl IntoIterator<Item = String>>,
) -> fmt::Result {
    let classes = || alignments.chars().map(|side| if side == '>' { r#" class="n""# } else { "" });
    write!(f, r#"<div class="table"><table><tr>"#)?;
    head.iter().zip(classes()).try_for_each(|(cell, class)| write!(f, "<th{class}>{cell}"))?;
    for row in rows {
        write!(f, "\n<tr>")?;
        row.into_iter().zip(classes()).try_for_each(|(cell, class)| write!(f, "<td{class}>{cell}"))?;
    }
    writeln!(f, "</table></div>")
}
