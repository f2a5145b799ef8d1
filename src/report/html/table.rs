//! Tables and their cells.

use std::fmt::{self, Write};

use super::svg::escaped;
use crate::words::grouped;

/// `kinds` has a letter for each column: `t` for text that takes the free room, `w` for a word or two,
/// and `n` for a number. The cells are HTML.
pub(super) fn table<const N: usize>(
    f: &mut dyn Write,
    kinds: &str,
    head: [&str; N],
    rows: impl Iterator<Item = impl IntoIterator<Item = String>>,
) -> fmt::Result {
    let class = |kind| match kind {
        'n' => " class=number",
        'w' => " class=word",
        _ => "",
    };
    write!(f, r#"<div class="table"><table><tr>"#)?;
    for (cell, kind) in head.iter().zip(kinds.chars()) {
        write!(f, "<th{}>{cell}", class(kind))?;
    }
    for row in rows {
        write!(f, "\n<tr>")?;
        for (cell, kind) in row.into_iter().zip(kinds.chars()) {
            write!(f, "<td{}>{cell}", class(kind))?;
        }
    }
    writeln!(f, "</table></div>")
}

pub(super) fn code(name: &str) -> String {
    format!("<code>{}</code>", escaped(name))
}

/// A number over a bar that shows its share of `most`.
pub(super) fn bar(value: u64, most: u64) -> String {
    match value {
        0 => String::new(),
        _ => {
            let percent = 100.0 * value as f64 / most.max(1) as f64;
            format!(r#"<div class="bar" style="--share:{percent:.0}%">{}</div>"#, grouped(value))
        }
    }
}
