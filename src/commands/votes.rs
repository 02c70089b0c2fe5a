//! `ralph votes`

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::{Span, Timestamp, ZonedDateTime};
use ralph_model::RunId;
use ralph_model::power::Action;
use ralph_model::vote::{Outcome, VoteFilter};

use crate::client::{Client, by_prefix, unless_silent};
use crate::commands::command_line::Which;
use crate::exit::Exit;
use crate::render::{self, Clock};
use crate::{live_view, output};

/// Show the log of votes and overrides, or one of them in full
#[derive(Debug, clap::Args)]
pub struct Votes {
    /// A vote's id, or the start of it
    #[arg(conflicts_with_all = ["run", "all", "action", "outcome", "since"])]
    id: Option<String>,
    /// Only this run's [default: those of all this project's runs]
    #[arg(long, value_name = "ID")]
    run: Option<RunId>,
    /// Every project's
    #[arg(long, conflicts_with = "run")]
    all: bool,
    /// pause, resume, kill, stop, rollback, repair, drop or restart
    #[arg(long)]
    action: Option<Action>,
    /// open, passed, rejected, expired, withdrawn or override
    #[arg(long)]
    outcome: Option<Outcome>,
    /// A time ago (12h, 3d), a date (2026-12-18) or a time (2026-12-18T17:00)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, &ZonedDateTime::now()))]
    since: Option<Timestamp>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Votes {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let clock = Clock::system();
        let width = live_view::width();
        let runs = self.runs(client).await?;
        let filter = VoteFilter {
            id: None,
            runs,
            action: self.action,
            outcome: self.outcome,
            since: self.since,
        };
        let mut votes = client.votes(filter).await?;
        if let Some(id) = &self.id {
            votes = vec![by_prefix(
                votes,
                |vote| vote.id.as_str(),
                id,
                "vote",
                "ralph votes --all",
            )?];
        }
        match votes.as_slice() {
            _ if self.json => output::json(&votes)?,
            [vote] if self.id.is_some() => output::say(render::votes::detail(vote, &clock, width)),
            [] if self.action.is_some() || self.outcome.is_some() || self.since.is_some() => {
                output::say("No vote matches.")
            }
            [] => output::say("There have been no votes or overrides."),
            _ => {
                output::say(render::votes::table(&votes, &clock, width));
                output::say(
                    "\n`ralph votes ID` shows the evidence, the ballots and how to undo it.",
                );
            }
        }
        Ok(Exit::SUCCESS)
    }

    /// The runs whose votes are wanted, or `None` for all.
    async fn runs(&self, client: &Client) -> Result<Option<Vec<RunId>>> {
        if self.all || self.id.is_some() {
            return Ok(None);
        }
        let runs = match &self.run {
            Some(_) => client
                .pick(&Which {
                    run: self.run.clone(),
                })
                .await
                .map(|run| vec![run]),
            None => client.project_runs().await,
        };
        Ok(match unless_silent(runs)? {
            Ok(runs) => Some(runs.into_iter().map(|run| run.id).collect()),
            Err(silence) => {
                output::warning(&format!("{silence}. Only it knows whose runs are whose"));
                self.run.clone().map(|run| vec![run])
            }
        })
    }
}

pub fn moment(text: &str, now: &ZonedDateTime) -> Result<Timestamp, &'static str> {
    let local = |_| now.time_zone().to_timestamp(text.parse::<DateTime>()?);
    let ago = |_| Ok::<_, jiff::Error>(now.checked_sub(text.parse::<Span>()?.abs())?.timestamp());
    let expected =
        "give a time ago such as 12h or 3d, a date such as 2026-12-18, or 2026-12-18T17:00";
    text.parse()
        .or_else(local)
        .or_else(ago)
        .map_err(|_| expected)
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
