//! `ralph votes`

use anyhow::Result;
use jiff::Timestamp;
use ralph_model::RunId;
use ralph_model::power::Action;
use ralph_model::vote::{VoteFilter, VoteOutcome};

use super::shared_args::since;
use crate::client::{Client, allow_unresponsive, find_by_prefix};
use crate::output;
use crate::render::{self, Clock};

/// Show the log of votes and overrides, or one of them in full
#[derive(clap::Args)]
pub struct VotesCommand {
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
    outcome: Option<VoteOutcome>,
    /// A time ago (12h, 3d), a date (2026-12-18) or a time (2026-12-18T17:00)
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Timestamp>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl VotesCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let clock = Clock::system();
        let width = output::width();
        let filter = VoteFilter {
            id: None,
            runs: self.runs(client).await?,
            action: self.action,
            outcome: self.outcome,
            since: self.since,
        };
        let mut votes = client.votes(filter).await?;
        if let Some(id) = &self.id {
            votes = vec![find_by_prefix(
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
                output::paragraph(
                    "`ralph votes ID` shows the evidence, the ballots and how to undo it.",
                );
            }
        }
        Ok(())
    }

    /// Returns the runs whose votes are listed, or `None` for all.
    async fn runs(&self, client: &Client) -> Result<Option<Vec<RunId>>> {
        if self.all || self.id.is_some() {
            return Ok(None);
        }
        let runs = match &self.run {
            Some(id) => client.require_run(Some(id)).await.map(|run| vec![run]),
            None => client.project_runs().await,
        };
        Ok(match allow_unresponsive(runs)? {
            Ok(runs) => Some(runs.into_iter().map(|run| run.id).collect()),
            Err(silence) => {
                output::warning(format!(
                    "{silence}. Only it knows which runs belong to this project"
                ));
                self.run.clone().map(|run| vec![run])
            }
        })
    }
}
