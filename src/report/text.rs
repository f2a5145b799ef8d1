//! Numbers, names and tables as people read them.

use std::fmt::{self, Display};

use bytesize::ByteSize;

use crate::words::grouped;

/// Columns of text, padded to line up.
pub(crate) struct Table {
    /// `<` or `>` for each column.
    alignments: &'static str,
    indent: &'static str,
    rows: Vec<Vec<String>>,
}

/// A longer cell pushes its own row out of line, and not all the others.
const WIDEST_COLUMN: usize = 60;

impl Table {
    pub fn new(alignments: &'static str) -> Self {
        Self { alignments, indent: "", rows: Vec::new() }
    }

    pub fn indented(self) -> Self {
        Self { indent: "  ", ..self }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref())).collect());
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let widths = self.rows.iter().filter_map(|row| Some(row.get(column)?.chars().count()));
            widths.max().unwrap_or(0).min(WIDEST_COLUMN)
        };
        let columns: Vec<_> = self.alignments.chars().enumerate().map(|(k, side)| (side, width(k))).collect();
        let pad = |(cell, &(side, width)): (&String, &(char, usize))| match side {
            '>' => format!("{cell:>width$}"),
            _ => format!("{cell:<width$}"),
        };
        for row in &self.rows {
            let cells: Vec<_> = row.iter().zip(&columns).map(pad).collect();
            writeln!(f, "{}{}", self.indent, cells.join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// `text` with its control characters spelled out, and those that reverse the direction of writing.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        let steers =
            letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if steers { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// `24.7 million`
pub(super) fn rounded_count(count: u64) -> String {
    let units = [(1e12, "trillion"), (1e9, "billion"), (1e6, "million")];
    let unit = units.into_iter().find(|&(size, _)| count as f64 >= size);
    unit.map_or_else(|| grouped(count), |(size, name)| format!("{:.1} {name}", count as f64 / size))
}

/// `5.7 MiB`, `160 KiB`
pub(crate) fn rounded_bytes(bytes: usize) -> String {
    ByteSize(bytes as u64).display().iec().to_string().replace(".0 ", " ")
}

/// `6021120 bytes (5.7 MiB)`: the digits can be pasted after `--memory`.
pub(crate) fn exact_bytes(bytes: usize) -> String {
    match bytes {
        ..1024 => format!("{bytes} bytes"),
        _ => format!("{bytes} bytes ({})", rounded_bytes(bytes)),
    }
}

/// `text` with a capital letter.
pub(crate) fn sentence(text: impl Display) -> String {
    let text = text.to_string();
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The first few of `names`, and how many more there are.
pub(crate) fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown = names.iter().take(most).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {} more", grouped(more)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_names_stay_text() {
        let mut table = Table::new("<>");
        table.row(["a\x1b[2J\n", "1"]);
        table.row(["b", "200"]);
        assert_eq!(table.to_string(), "a\\u{1b}[2J\\n    1\nb             200\n");
    }
}
