//! A report's document, laid out for a terminal or as Markdown.

use console::style;

use super::document::{Cell, Document, Note, Row, Section, VerdictKind};
use crate::render::{Table, hang, markdown, optional};

impl Document {
    pub fn terminal(&self, width: Option<usize>) -> String {
        let verdict = style(hang("", &self.verdict.text, width)).bold();
        let verdict = match self.verdict.kind {
            VerdictKind::Ready => verdict.green(),
            VerdictKind::Check | VerdictKind::Unfinished => verdict.yellow(),
            VerdictKind::Partial | VerdictKind::Nothing => verdict.red(),
        };
        let head = format!("{}\n{verdict}", style(&self.title).bold());
        let sections = self.sections.iter().map(|it| it.terminal(width));
        Vec::from_iter([head].into_iter().chain(sections)).join("\n\n")
    }

    pub fn markdown(&self) -> String {
        let title = format!("## {}", markdown::text(&self.title));
        let verdict = format!("**{}**", markdown::text(&self.verdict.text));
        let sections = self.sections.iter().map(Section::markdown);
        Vec::from_iter([title, verdict].into_iter().chain(sections)).join("\n\n")
    }
}

impl Section {
    fn terminal(&self, width: Option<usize>) -> String {
        let mut table = Table::default();
        let mut add = |mut cells: Vec<String>, is_command: bool| {
            if let Some(first) = cells.first_mut() {
                first.insert_str(0, "  ");
            }
            table.rows.push(cells);
            if is_command {
                table.keep_unbroken();
            }
        };
        if !self.columns.is_empty() {
            let dimmed = |title| style(title).dim().to_string();
            add(self.columns.iter().map(dimmed).collect(), false);
        }
        for row in &self.rows {
            let cells = row.cells.iter().map(|cell| cell.as_str().to_owned());
            add(cells.collect(), false);
            for note in &row.notes {
                let is_command = matches!(note.cell, Cell::Command(_));
                let text = style(note.cell.as_str());
                let text = if is_command { text.cyan() } else { text };
                let label = note.lead().map(|lead| style(lead).dim());
                let mut cells = vec![String::new(); row.cells.len().saturating_sub(1)];
                cells.push(format!("{}{text}", optional("", label)));
                add(cells, is_command);
            }
        }
        let title = style(self.title).bold();
        let footnote = optional("\n  ", self.footnote.as_ref());
        format!("{title}\n{}{footnote}", table.render(width))
    }

    fn markdown(&self) -> String {
        let lines = match self.columns {
            [] => Vec::from_iter(self.rows.iter().map(Row::list_item)),
            columns => {
                let head = format!("| {} |", columns.join(" | "));
                let rule = format!("|{}", " --- |".repeat(columns.len()));
                let rows = self.rows.iter().map(Row::table_row);
                [head, rule].into_iter().chain(rows).collect()
            }
        };
        let footnote = optional("\n\n", self.footnote.as_ref());
        format!("### {}\n\n{}{footnote}", self.title, lines.join("\n"))
    }
}

impl Row {
    fn list_item(&self) -> String {
        let filled = self.cells.iter().filter(|cell| !cell.as_str().is_empty());
        let cells = Vec::from_iter(filled.map(|cell| cell.markdown(markdown::code)));
        let notes = self.notes.iter().map(|note| {
            let text = optional("", note.lead()) + &note.cell.markdown(markdown::code);
            format!("\n  {}", markdown::item(&text))
        });
        markdown::item(&cells.join(": ")) + &String::from_iter(notes)
    }

    fn table_row(&self) -> String {
        let cells = self.cells.iter();
        let cells = Vec::from_iter(cells.map(|cell| cell.markdown(markdown::code_in_table)));
        format!("| {} |", cells.join(" | "))
    }
}

impl Note {
    fn lead(&self) -> Option<String> {
        (!self.label.is_empty()).then(|| format!("{}: ", self.label))
    }
}

impl Cell {
    fn markdown(&self, as_code: fn(&str) -> String) -> String {
        match self {
            Self::Text(text) => markdown::text(text),
            Self::Code(code) | Self::Command(code) => as_code(code),
            Self::Advice(advice) => advice.clone(),
        }
    }
}
