//! The plain data of a report's document. Every text in it is one printable line, without colour.

use console::strip_ansi_codes;
use ralph_model::StoryId;
use serde::Serialize;

use crate::render::{name, prose};

/// The most rows that a section has. The JSON's lists have them all.
pub const MAX_ROWS: usize = 60;

#[derive(Debug, Serialize)]
pub struct Document {
    pub title: String,
    pub verdict: Verdict,
    pub sections: Vec<Section>,
}

/// Whether to merge.
#[derive(Debug, Serialize)]
pub struct Verdict {
    pub kind: VerdictKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum VerdictKind {
    /// All is done, and nothing speaks against it.
    Ready,
    /// All is done, but something is in doubt.
    Check,
    /// The run has ended with only some of its work done.
    Partial,
    /// The run has ended without a checkpoint.
    Nothing,
    /// The run is live.
    Unfinished,
}

#[derive(Debug, Serialize)]
pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    /// Empty for a list, whose rows may have notes.
    pub columns: &'static [&'static str],
    pub rows: Vec<Row>,
    /// Ralph's own words, with commands in backticks.
    pub footnote: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub cells: Vec<Cell>,
    /// Further lines under the last cell.
    pub notes: Vec<Note>,
}

#[derive(Debug, Serialize)]
pub struct Note {
    /// Empty for a command that needs no word before it.
    pub label: &'static str,
    #[serde(flatten)]
    pub cell: Cell,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", content = "text", rename_all = "lowercase")]
pub enum Cell {
    /// Anybody's text, which must stay text.
    Text(String),
    Code(String),
    /// Ralph's own words, with commands in backticks.
    Advice(String),
    /// A line for a shell, which must not be broken.
    Command(String),
}

impl Cell {
    pub fn text(untrusted: impl ToString) -> Self {
        Self::Text(prose(untrusted.to_string()))
    }

    pub fn advice(own: &str) -> Self {
        Self::Advice(strip_ansi_codes(own).into_owned())
    }

    /// A story's id, or nothing for other work.
    pub fn story(id: Option<&StoryId>) -> Self {
        Self::Text(id.map(name).unwrap_or_default())
    }

    pub fn as_str(&self) -> &str {
        let (Self::Text(it) | Self::Code(it) | Self::Advice(it) | Self::Command(it)) = self;
        it
    }
}

impl<const N: usize> From<[Cell; N]> for Row {
    fn from(cells: [Cell; N]) -> Self {
        Self {
            cells: cells.into(),
            notes: Vec::new(),
        }
    }
}

impl Row {
    pub fn fact(label: &str, value: Cell) -> Self {
        Self::from([Cell::text(label), value])
    }

    /// Adds a note for each of `cells` that has any text.
    pub fn with(mut self, label: &'static str, cells: impl IntoIterator<Item = Cell>) -> Self {
        let filled = cells.into_iter().filter(|cell| !cell.as_str().is_empty());
        self.notes.extend(filled.map(|cell| Note { label, cell }));
        self
    }
}

impl Section {
    pub fn new(id: &'static str, title: &'static str) -> Self {
        Self {
            id,
            title,
            columns: &[],
            rows: Vec::new(),
            footnote: None,
        }
    }

    pub fn columns(self, columns: &'static [&'static str]) -> Self {
        Self { columns, ..self }
    }

    /// Takes the first `limit` rows, and says that the `command` has any others.
    pub fn first(
        mut self,
        limit: usize,
        command: &str,
        rows: impl IntoIterator<Item = impl Into<Row>>,
    ) -> Self {
        let mut rows = rows.into_iter();
        self.rows = rows.by_ref().take(limit).map(Into::into).collect();
        let more = rows.count();
        self.footnote = (more > 0).then(|| format!("And {more} more, in `{command}`."));
        self
    }

    /// Takes the first of `rows`, which are the weightiest.
    pub fn ranked(self, rows: impl IntoIterator<Item = impl Into<Row>>) -> Self {
        self.first(MAX_ROWS, "ralph report --json", rows)
    }

    /// Takes the last of `rows`, which are the newest.
    pub fn latest<R: Into<Row>>(self, rows: impl DoubleEndedIterator<Item = R>) -> Self {
        let mut section = self.ranked(rows.rev());
        section.rows.reverse();
        section.footnote = section.footnote.map(|it| it.replace("more", "earlier"));
        section
    }
}
