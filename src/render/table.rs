//! Aligned columns, the last of which may wrap.

use console::{Alignment, measure_text_width, pad_str, style};

const GAP: &str = "  ";
/// With less room than this, the last column is left for the terminal to break.
const NARROWEST: usize = 24;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn headed<const N: usize>(titles: [&str; N]) -> Self {
        Self {
            rows: vec![titles.map(|title| style(title).bold().to_string()).into()],
        }
    }

    pub fn row(&mut self, cells: impl Into<Vec<String>>) {
        self.rows.push(cells.into());
    }

    /// A row of an indented list of labelled facts.
    pub fn fact(&mut self, label: &str, value: impl Into<String>) {
        self.row([format!("  {}", style(label).dim()), value.into()]);
    }

    /// `width` is the terminal's. Without one, every row stays a single line that `grep` can find.
    pub fn render(&self, width: Option<usize>) -> String {
        let mut widths = Vec::new();
        for row in &self.rows {
            widths.resize(widths.len().max(row.len().saturating_sub(1)), 0);
            for (widest, cell) in widths.iter_mut().zip(row) {
                *widest = measure_text_width(cell).max(*widest);
            }
        }
        let line = |row: &Vec<String>| {
            let (last, cells) = row.split_last()?;
            let pad = |(cell, width): (&String, &usize)| {
                pad_str(cell, *width, Alignment::Left, None).into_owned() + GAP
            };
            Some(hang(
                &cells.iter().zip(&widths).map(pad).collect::<String>(),
                last,
                width,
            ))
        };
        self.rows
            .iter()
            .filter_map(line)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// `text` after `lead`, broken between words so that it stays clear of the lead's columns.
pub fn hang(lead: &str, text: &str, width: Option<usize>) -> String {
    let indent = measure_text_width(lead);
    let room = width
        .map(|width| width.saturating_sub(indent))
        .filter(|&room| room >= NARROWEST);
    let mut hung = lead.to_owned();
    let mut used = 0;
    for word in text.split(' ') {
        let length = measure_text_width(word);
        if used > 0 && room.is_some_and(|room| used + length > room) {
            hung.truncate(hung.trim_end().len());
            hung.push('\n');
            hung.push_str(&" ".repeat(indent));
            used = 0;
        }
        hung.push_str(word);
        hung.push(' ');
        used += length + 1;
    }
    hung.trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_what_is_seen_and_the_last_wraps_only_on_a_terminal() {
        let mut table = Table::default();
        table.row([
            "任務".to_owned(),
            "one two three four five six seven".to_owned(),
        ]);
        table.row(["a".to_owned(), String::new()]);
        assert_eq!(
            table.render(None),
            "任務  one two three four five six seven\na"
        );
        assert_eq!(
            table.render(Some(30)),
            "任務  one two three four five\n      six seven\na"
        );
    }
}
