//! `ralph export` and `ralph import`, and the JSON Lines that pass between them.
//!
//! An export holds only what was recorded. What the daemons derive from that is made again on import, so
//! their private tables are no part of the format.

mod export;
mod import;
mod unnamed_file;

use std::fmt;

use jiff::Timestamp;
use ralph_model::status::PatrolEntry;
use ralph_model::vote::VoteEntry;
use ralph_model::{Record, RunId, StepId, text};
use serde::{Deserialize, Serialize};

pub use self::export::ExportCommand;
pub use self::import::ImportCommand;

/// What the header's `format` says.
const FORMAT_NAME: &str = "ralph-export";

/// The first line.
#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    /// The stored format of the lines.
    version: u32,
    /// The release that wrote it.
    ralph: Option<String>,
    at: Option<Timestamp>,
}

/// Every other line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ExportLine {
    Vote(Box<VoteEntry>),
    Patrol(PatrolEntry),
    Record(Box<Record>),
    /// A document that an agent gave in `step`. The run may have yet to write it into its project.
    Answer {
        run: RunId,
        step: StepId,
        text: String,
    },
    /// The last line, which shows that none is missing.
    End(Counts),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Counts {
    records: usize,
    votes: usize,
    patrols: usize,
    /// Format 1 had no answers.
    #[serde(default)]
    answers: usize,
}

impl Counts {
    fn add(&mut self, line: &ExportLine) {
        match line {
            ExportLine::Vote(_) => self.votes += 1,
            ExportLine::Patrol(_) => self.patrols += 1,
            ExportLine::Record(_) => self.records += 1,
            ExportLine::Answer { .. } => self.answers += 1,
            ExportLine::End(_) => {}
        }
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records = text::count(self.records, "event", "events");
        let votes = text::count(self.votes, "vote or override", "votes and overrides");
        let patrols = text::count(self.patrols, "patrol", "patrols");
        write!(f, "{records}, ")?;
        if self.answers > 0 {
            write!(f, "{}, ", text::count(self.answers, "answer", "answers"))?;
        }
        write!(f, "{votes} and {patrols}")
    }
}
