//! A report as one document, from which the terminal's text, Markdown, JSON and the page are made.

mod details;
mod document;
mod first_screen;
mod layout;
mod outcome;
mod verdict;

pub use self::details::{cause, change_state, finding};
pub use self::document::Document;
use super::{Clock, name};
use crate::report::Report;

impl Document {
    /// Returns the verdict and the sections that have rows, with what decides a merge first.
    pub fn new(report: &Report<'_>, clock: &Clock) -> Self {
        let mut sections = first_screen::sections(report, clock);
        sections.extend(outcome::sections(report, clock));
        sections.extend(details::sections(report, clock));
        sections.retain(|section| !section.rows.is_empty());
        Self {
            title: format!("Run {}: {}", name(&report.run.id), name(&report.run.title)),
            verdict: verdict::verdict(report),
            sections,
        }
    }

    /// Returns it without what concerns only the user of this machine.
    pub fn public(mut self) -> Self {
        self.sections
            .retain(|section| !["accounts", "waits", "notices"].contains(&section.id));
        for section in self
            .sections
            .iter_mut()
            .filter(|section| section.id == "glance")
        {
            section.rows.retain(|row| {
                row.cells
                    .first()
                    .is_none_or(|label| label.as_str() != "next")
            });
        }
        self
    }
}
