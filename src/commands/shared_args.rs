//! The arguments, and the parsers of values, that several commands share.

use jiff::civil::DateTime;
use jiff::{Span, Timestamp, ZonedDateTime};
use ralph_ipc::DaemonKind;
use ralph_model::RunId;

use crate::inbox::commands::PLACEHOLDER;

/// Which run a command is about.
#[derive(clap::Args)]
pub struct RunArg {
    /// A run's id, or the start of it [default: this project's newest run]
    #[arg(long, value_name = "ID")]
    pub run: Option<RunId>,
}

impl RunArg {
    pub fn id(&self) -> Option<&RunId> {
        self.run.as_ref()
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum DaemonArg {
    Executor,
    Committee,
}

impl From<DaemonArg> for DaemonKind {
    fn from(daemon: DaemonArg) -> Self {
        match daemon {
            DaemonArg::Executor => Self::Executor,
            DaemonArg::Committee => Self::Committee,
        }
    }
}

/// Parses an argument that may not be blank.
pub fn non_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        Err("it is empty")
    } else {
        Ok(text.to_owned())
    }
}

/// Parses a person's own words, which a pasted command has only a placeholder for.
pub fn own_words(text: &str) -> Result<String, &'static str> {
    if text == PLACEHOLDER {
        Err("put your own words in its place")
    } else {
        Ok(text.to_owned())
    }
}

/// Parses `--since`.
pub fn since(text: &str) -> Result<Timestamp, &'static str> {
    moment(text, &ZonedDateTime::now())
}

fn moment(text: &str, now: &ZonedDateTime) -> Result<Timestamp, &'static str> {
    let local = |_| now.time_zone().to_timestamp(text.parse::<DateTime>()?);
    let ago = |_| Ok::<_, jiff::Error>(now.checked_sub(text.parse::<Span>()?.abs())?.timestamp());
    let expected =
        "give a time ago such as 12h or 3d, a date such as 2026-12-18, or 2026-12-18T17:00";
    let parsed = text.parse().or_else(local).or_else(ago);
    parsed.map_err(|_| expected)
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};

    use super::*;

    #[test]
    fn a_moment_is_a_time_ago_a_local_time_or_an_instant() {
        let now = "2026-12-21T08:00Z"
            .parse::<Timestamp>()
            .unwrap()
            .to_zoned_datetime(TimeZone::fixed(offset(2)));
        let read = |text| moment(text, &now).unwrap().to_string();
        assert_eq!(read("3d"), "2026-12-18T08:00:00Z");
        assert_eq!(read("90m"), "2026-12-21T06:30:00Z");
        assert_eq!(read("2026-12-18"), "2026-12-17T22:00:00Z");
        assert_eq!(read("2026-12-18T17:00Z"), "2026-12-18T17:00:00Z");
        assert!(moment("whenever", &now).is_err());
    }
}
