//! `ralph report`

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use ralph_ipc::request::Runs;
use ralph_model::status::{PatrolEntry, RunStatus};
use ralph_model::vote::{VoteEntry, VoteFilter};
use serde_json::{Value, json};

use super::NO_RUNS;
use super::shared_args::{RunArg, since};
use crate::client::Client;
use crate::inbox::{self, Item};
use crate::output;
use crate::render::Clock;
use crate::render::report::Document;
use crate::report::{Report, RunHistory};

/// Sum up a run: whether to merge it, what needs you, what was done, and what it cost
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
    /// Leave out what concerns only this machine's user: who pays, waits, notices, and what to do next
    #[arg(long, requires = "markdown")]
    public: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl ReportCommand {
    /// The command as it is with no flags.
    pub fn plain() -> Self {
        Self {
            which: RunArg { run: None },
            since: None,
            markdown: false,
            public: false,
            json: false,
        }
    }

    pub async fn run(self, client: &Client) -> Result<()> {
        let runs = self.runs(client).await?;
        let inbox = inbox(client, &runs).await?;
        // The older of several runs have usually been built on, and the newest says so.
        let mut tip = match runs.first() {
            Some(newest) => client.branch_tip(newest).await?,
            None => None,
        };
        let facts = gather(client, runs).await?;
        let clock = Clock::system();
        let reports = facts.iter().map(|(run, past)| {
            let report = Report::new(run, &past.history, &past.votes, self.since)
                .with_patrols(&past.patrols)
                .with_tip(tip.take().as_ref())
                .with_inbox(&inbox);
            (Document::new(&report, &clock), report)
        });
        if self.json {
            let runs = Value::from_iter(reports.map(|(it, report)| as_json(&it, &report)));
            return output::json(&json!({"since": self.since, "runs": runs}));
        }
        if facts.is_empty() {
            output::say(NO_RUNS);
            return Ok(());
        }
        let since = self.since.map(|since| clock.date(since));
        let since = since.map(|since| format!("Since {since}. Totals are the whole run's."));
        let texts = reports.map(|(document, _)| match self.markdown {
            true if self.public => document.public().markdown(),
            true => document.markdown(),
            false => document.terminal(output::width()),
        });
        output::say(Vec::from_iter(since.into_iter().chain(texts)).join("\n\n"));
        Ok(())
    }

    /// Returns the runs to report, newest first. The newest is always among them, since it may have waited all the while.
    async fn runs(&self, client: &Client) -> Result<Vec<RunStatus>> {
        let (Some(since), None) = (self.since, &self.which.run) else {
            return Ok(match client.find_run(self.which.id()).await? {
                Some(run) if run.is_review || run.finish.is_some() => {
                    vec![client.run_to_show(self.which.id()).await?]
                }
                run => Vec::from_iter(run),
            });
        };
        let mut runs = client.project_runs().await?.into_iter();
        let newest = runs.next().into_iter();
        let recent = runs.filter(|run| since <= run.updated || !run.state.has_ended());
        Ok(newest.chain(recent).collect())
    }
}

fn as_json(document: &Document, report: &Report<'_>) -> Value {
    let mut json = json!(report);
    json["verdict"] = json!(document.verdict);
    json["sections"] = json!(document.sections);
    json
}

/// Returns the inbox of the project that `runs` are of.
async fn inbox(client: &Client, runs: &[RunStatus]) -> Result<Vec<Item>> {
    let Some(run) = runs.iter().find(|run| inbox::has_needs(run)) else {
        return Ok(Vec::new());
    };
    let all = client.runs(Runs::Project(run.project.clone())).await?;
    client.inbox_of(&all).await
}

#[derive(Default)]
struct RunPast {
    history: RunHistory,
    votes: Vec<VoteEntry>,
    patrols: Vec<PatrolEntry>,
}

/// Reads each run's history, votes and patrols, and masks their secrets.
async fn gather(client: &Client, runs: Vec<RunStatus>) -> Result<Vec<(RunStatus, RunPast)>> {
    let (histories, mask) = client.histories(&runs).await?;
    let mut pasts = HashMap::<_, RunPast>::new();
    for (run, history) in histories {
        pasts.entry(run).or_default().history = history;
    }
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
    let ids = runs.iter().map(|run| run.id.clone());
    for patrol in client.all_patrols(ids.collect()).await? {
        if let Some(past) = pasts.get_mut(&patrol.run) {
            past.patrols.push(mask.record(patrol));
        }
    }
    let with_past = |run: RunStatus| {
        let past = pasts.remove(&run.id).unwrap_or_default();
        (mask.record(run), past)
    };
    Ok(runs.into_iter().map(with_past).collect())
}
