//! What the charts share: their frame, axes and labels.

use std::fmt::{self, Write};

use crate::report::{printable, rounded_bytes};

/// All plots have the same place from left to right, so that their time axes line up.
pub(super) const LEFT: f64 = 100.0;
pub(super) const COLUMNS: usize = 750;
const WIDTH: f64 = 960.0;
const LONGEST_TEXT: usize = 300;

/// The plot's place in a chart.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub top: f64,
    pub height: f64,
}

impl Frame {
    /// `share` goes from 0 at the bottom to 1 at the top.
    pub fn y(&self, share: f64) -> f64 {
        self.top + (1.0 - share) * self.height
    }

    /// Begins a chart that also stands alone as a file, and draws its time axis.
    pub fn open(&self, f: &mut dyn Write, title: &str) -> fmt::Result {
        let ticks =
            [0, 25, 50, 75, 100].map(|percent| (x_at(f64::from(percent) / 100.0), format!("{percent}%")));
        self.open_with_axis(f, title, ticks, "share of the work done")
    }

    /// The same with another axis, whose `ticks` are positions with their labels.
    pub fn open_with_axis(
        &self,
        f: &mut dyn Write,
        title: &str,
        ticks: impl IntoIterator<Item = (f64, String)>,
        axis: &str,
    ) -> fmt::Result {
        let bottom = self.y(0.0);
        let height = self.y(0.0) + 48.0;
        write!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" "#)?;
        writeln!(f, r#"aria-label="{title}"><style>{}</style>"#, include_str!("chart.css"))?;
        writeln!(f, r#"<rect class="paper" width="{WIDTH}" height="{height}" rx="8"/>"#)?;
        for (x, text) in ticks {
            label(f, x, bottom + 18.0, "middle", &text)?;
        }
        label(f, x_at(0.5), bottom + 38.0, "middle", axis)
    }

    /// Grid lines at round numbers of bytes, for a plot whose top is `most`.
    pub fn byte_axis(&self, f: &mut dyn Write, most: usize) -> fmt::Result {
        for bytes in (0..=most).step_by((most / 7).max(1).next_power_of_two()) {
            let y = self.y(bytes as f64 / most.max(1) as f64);
            writeln!(f, r#"<path class="grid" d="M{LEFT} {y:.1}h{COLUMNS}"/>"#)?;
            label(f, LEFT - 8.0, y + 4.0, "end", &rounded_bytes(bytes))?;
        }
        Ok(())
    }
}

/// `share` goes from 0 at the left of a plot to 1 at its right.
pub(super) fn x_at(share: f64) -> f64 {
    LEFT + share * COLUMNS as f64
}

/// The class that gives a band its colours.
pub(super) fn band_class(band: usize) -> &'static str {
    ["blue", "orange", "green", "purple"][band % 4]
}

pub(super) fn label(f: &mut dyn Write, x: f64, y: f64, anchor: &str, text: &str) -> fmt::Result {
    writeln!(f, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#, escaped(text))
}

/// Text that stays text in HTML and SVG, in an attribute too.
pub(super) fn escaped(text: &str) -> String {
    let text = match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    };
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
