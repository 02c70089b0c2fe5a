//! `ralph report`

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use ralph_model::mask::Mask;
use ralph_model::status::RunStatus;
use ralph_model::vote::{VoteEntry, VoteFilter};
use serde_json::json;

use super::NO_RUNS;
use super::shared_args::{RunArg, since};
use crate::client::Client;
use crate::output;
use crate::render::status::RunFlag;
use crate::render::{self, Clock};
use crate::report::{Report, RunHistory};

/// Sum up a run: what is done, what is blocked, what it cost, and what needs you
#[derive(clap::Args)]
pub struct ReportCommand {
    #[command(flatten)]
    which: RunArg,
    /// Only what has happened since then, in any of this project's runs: 12h, 3d, 2026-12-18T17:00
    #[arg(long, value_name = "WHEN", value_parser = since)]
    since: Option<Timestamp>,
    /// Print Markdown, fit for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ReportCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let facts = gather(client, self.runs(client).await?).await?;
        let reports: Vec<_> = facts
            .iter()
            .map(|(run, past)| Report::new(run, &past.history, &past.votes, self.since))
            .collect();
        if self.json {
            output::json(&json!({"since": self.since, "runs": reports}))?;
        } else if reports.is_empty() {
            output::say(NO_RUNS);
        } else {
            output::say(self.text(&reports));
        }
        Ok(())
    }

    /// Returns the runs to report, newest first. The newest is always among them, since it may have waited all the while.
    async fn runs(&self, client: &Client) -> Result<Vec<RunStatus>> {
        let (Some(since), None) = (self.since, &self.which.run) else {
            return Ok(Vec::from_iter(client.find_run(self.which.id()).await?));
        };
        let mut runs = client.project_runs().await?.into_iter();
        let newest = runs.next().into_iter();
        let recent = runs.filter(|run| since <= run.updated || !run.state.has_ended());
        Ok(newest.chain(recent).collect())
    }

    fn text(&self, reports: &[Report<'_>]) -> String {
        let clock = Clock::system();
        let width = output::width();
        let mut parts = Vec::new();
        if let Some(since) = self.since.map(|since| clock.date(since)) {
            parts.push(format!("Since {since}. Totals are the whole run's."));
        }
        for (index, report) in reports.iter().enumerate() {
            let flag = match (index, &self.which.run) {
                (0, None) => RunFlag::Omit,
                _ => RunFlag::Include,
            };
            parts.push(if self.markdown {
                render::report::markdown(report, flag, &clock)
            } else {
                render::report::terminal(report, flag, &clock, width)
            });
        }
        parts.join("\n\n")
    }
}

#[derive(Default)]
struct RunPast {
    history: RunHistory,
    votes: Vec<VoteEntry>,
}

/// Reads each run's history and votes. They are masked, since an earlier release stored text as it came.
async fn gather(client: &Client, runs: Vec<RunStatus>) -> Result<Vec<(RunStatus, RunPast)>> {
    let mut secrets = client
        .blocking(|client| Ok(client.home.secrets(&client.env)))
        .await?;
    let mut mask = Mask::from_iter(secrets.clone());
    let mut pasts = HashMap::<_, RunPast>::new();
    client
        .replay_all(&runs, 0, |record| {
            for secret in record.event.secrets() {
                if !secrets.contains(&secret) {
                    secrets.push(secret);
                    mask = Mask::from_iter(secrets.clone());
                }
            }
            let past = pasts.entry(record.run.clone()).or_default();
            past.history.apply(&mask.record(record));
        })
        .await?;
    let logged = match runs.as_slice() {
        [run] => client.votes_of(&run.id).await?,
        // A filter would compare each vote with each of its runs, which is slow for many.
        _ => client.votes(VoteFilter::default()).await?,
    };
    for vote in logged {
        if let Some(past) = pasts.get_mut(&vote.run) {
            past.votes.push(mask.record(vote));
        }
    }
    let with_past = |run: RunStatus| {
        let past = pasts.remove(&run.id).unwrap_or_default();
        (mask.record(run), past)
    };
    Ok(runs.into_iter().map(with_past).collect())
}
