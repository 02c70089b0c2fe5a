//! `ralph report`

use std::collections::HashMap;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};
use ralph_model::RunId;
use ralph_model::mask::Mask;
use ralph_model::status::RunStatus;
use ralph_model::vote::{VoteEntry, VoteFilter};
use serde_json::json;

use super::NO_RUNS;
use super::shared_args::{Which, moment};
use crate::client::Client;
use crate::exit::Exit;
use crate::output;
use crate::render::{self, Clock};
use crate::report::{self, History};

/// Sum up a run: what is done, what is blocked, what it cost, and what needs you
#[derive(Debug, clap::Args)]
pub struct Report {
    #[command(flatten)]
    which: Which,
    /// Only what has happened since then, in any of this project's runs: 12h, 3d, 2026-12-18T17:00
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, &ZonedDateTime::now()))]
    since: Option<Timestamp>,
    /// Print Markdown, fit for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Report {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let facts = gather(client, self.runs(client).await?).await?;
        let reports: Vec<_> = facts
            .iter()
            .map(|(run, history, votes)| report::Report::new(run, history, votes, self.since))
            .collect();
        if self.json {
            output::json(&json!({"since": self.since, "runs": reports}))?;
        } else if reports.is_empty() {
            output::say(NO_RUNS);
        } else {
            output::say(self.text(&reports));
        }
        Ok(Exit::SUCCESS)
    }

    /// Newest first. The newest is always among them, since it may have waited all the while.
    async fn runs(&self, client: &Client) -> Result<Vec<RunStatus>> {
        let (Some(since), None) = (self.since, &self.which.run) else {
            return Ok(client.find(self.which.id()).await?.into_iter().collect());
        };
        let mut runs = client.project_runs().await?.into_iter();
        let newest = runs.next().into_iter();
        Ok(newest
            .chain(runs.filter(|run| since <= run.updated || !run.state.has_ended()))
            .collect())
    }

    fn text(&self, reports: &[report::Report<'_>]) -> String {
        let clock = Clock::system();
        let width = output::width();
        let period = self
            .since
            .map(|since| format!("Since {}. Totals are the whole run's.", clock.date(since)));
        let texts = reports.iter().enumerate().map(|(place, report)| {
            let named = place > 0 || self.which.run.is_some();
            if self.markdown {
                render::report::markdown(report, named, &clock)
            } else {
                render::report::terminal(report, named, &clock, width)
            }
        });
        period
            .into_iter()
            .chain(texts)
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

/// What is known of each run. It is masked, since an earlier release stored text as it came.
async fn gather(
    client: &Client,
    runs: Vec<RunStatus>,
) -> Result<Vec<(RunStatus, History, Vec<VoteEntry>)>> {
    let mut secrets = client
        .blocking(|client| Ok(client.home.secrets(&client.env)))
        .await?;
    let mut mask = Mask::from_iter(secrets.clone());
    let mut histories = HashMap::<RunId, History>::new();
    let replayed = client.replay_all(&runs, 0, |record| {
        for secret in record.event.secrets() {
            if !secrets.contains(&secret) {
                secrets.push(secret);
                mask = Mask::from_iter(secrets.clone());
            }
        }
        histories
            .entry(record.run.clone())
            .or_default()
            .apply(&mask.record(record));
    });
    replayed.await?;

    let mut votes = HashMap::<RunId, Vec<_>>::new();
    // The filter compares each vote with each of its runs, so many are told apart here.
    let only = if let [run] = &runs[..] {
        Some(vec![run.id.clone()])
    } else {
        None
    };
    for vote in client
        .votes(VoteFilter {
            runs: only,
            ..VoteFilter::default()
        })
        .await?
    {
        if histories.contains_key(&vote.run) {
            votes
                .entry(vote.run.clone())
                .or_default()
                .push(mask.record(vote));
        }
    }
    let facts = runs.into_iter().map(|run| {
        let history = histories.remove(&run.id);
        let votes = votes.remove(&run.id);
        (
            mask.record(run),
            history.unwrap_or_default(),
            votes.unwrap_or_default(),
        )
    });
    Ok(facts.collect())
}
