//! Aligned columns, the last of which may wrap.

use std::fmt::Display;

use console::{Alignment, measure_text_width, pad_str, style};
use textwrap::{Options, WordSplitter};

const GAP: &str = "  ";
/// With less room than this, the last column is left for the terminal to break.
const MIN_WRAP_WIDTH: usize = 24;

#[derive(Default)]
pub struct Table {
    pub(super) rows: Vec<Vec<String>>,
    /// The indices of the rows that are never wrapped.
    unbroken: Vec<usize>,
}

impl Table {
    pub fn headed(titles: &[&str]) -> Self {
        let bold = |title| style(title).bold().to_string();
        Self {
            rows: vec![titles.iter().map(bold).collect()],
            ..Self::default()
        }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.rows
            .push(cells.iter().map(ToString::to_string).collect());
    }

    /// Adds a row to an indented list of labelled values.
    pub fn fact(&mut self, label: &str, value: impl Display) {
        self.row(&[&format!("  {}", style(label).dim()), &value]);
    }

    /// Adds a row for each value, with the label on the first.
    pub fn facts(&mut self, mut label: &str, values: impl IntoIterator<Item = String>) {
        for value in values {
            self.fact(std::mem::take(&mut label), value);
        }
    }

    /// Keeps the latest row on one line, since a command that is broken cannot be pasted.
    pub fn keep_unbroken(&mut self) {
        self.unbroken.extend(self.rows.len().checked_sub(1));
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
        let line = |(index, row): (usize, &Vec<String>)| {
            let (last, cells) = row.split_last()?;
            let pad = |(cell, width): (&String, &usize)| {
                pad_str(cell, *width, Alignment::Left, None).into_owned() + GAP
            };
            let lead: String = cells.iter().zip(&widths).map(pad).collect();
            let width = width.filter(|_| !self.unbroken.contains(&index));
            Some(hang(&lead, last, width))
        };
        Vec::from_iter(self.rows.iter().enumerate().filter_map(line)).join("\n")
    }
}

/// Returns `lead` and `text`, wrapped between words with a hanging indent as wide as `lead`.
pub fn hang(lead: &str, text: &str, width: Option<usize>) -> String {
    let indent = measure_text_width(lead);
    let room = match width {
        Some(width) if width >= indent + MIN_WRAP_WIDTH => width - indent,
        _ => usize::MAX,
    };
    let options = Options::new(room)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(text, options).join(&format!("\n{:indent$}", ""));
    format!("{lead}{lines}").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_what_is_seen_and_the_last_wraps_only_on_a_terminal() {
        let mut table = Table::default();
        table.row(&[&"任務", &"one two three four five six seven"]);
        table.row(&[&"a", &""]);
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
