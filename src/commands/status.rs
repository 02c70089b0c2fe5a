//! `ralph status`

use anyhow::Result;
use ralph_ipc::DaemonKind;
use ralph_ipc::request::Runs;
use ralph_model::queue::QueueStatus;
use ralph_model::status::{CommitteeStatus, RunStatus};
use ralph_model::text;
use serde_json::{Value, json};

use super::NO_RUNS;
use super::shared_args::RunArg;
use crate::client::{Client, Unresponsive, allow_unresponsive, has_entries};
use crate::render::status::{RunFlag, RunListing, list, summary};
use crate::render::{self, Clock};
use crate::{live_view, output};

const EARLIER_RUNS_SHOWN: usize = 5;
const QUEUE_ROWS_SHOWN: usize = 5;

/// Show the state of this project's runs and queue, and of the daemons
#[derive(clap::Args)]
pub struct StatusCommand {
    #[command(flatten)]
    which: RunArg,
    /// Every project's runs and queue
    #[arg(long, conflicts_with = "run")]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A daemon's answer, unless it is not answering.
type Answered<T> = Result<T, Unresponsive>;

impl StatusCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let runs = allow_unresponsive(self.runs(client).await)?;
        let queue = match &runs {
            Ok(runs) => self.queue(client, runs).await?,
            Err(_) => QueueStatus::default(),
        };
        let newest = runs.iter().flatten().next().map(|run| run.id.clone());
        let committee = allow_unresponsive(client.committee(newest).await)?;
        let executor = client.pid(DaemonKind::Executor);
        for silent in [runs.as_ref().err(), committee.as_ref().err()]
            .into_iter()
            .flatten()
        {
            output::warning(silent);
        }
        if let Ok(runs) = &runs
            && (self.json || !self.all)
        {
            client.note_shown(runs).await;
        }
        let fleet = client.fleet_status().await;
        if self.json {
            let mut all = as_json(&runs, &queue, executor, &committee);
            if let Some(fleet) = fleet {
                all["fleet"] = json!(fleet);
            }
            return output::json(&all);
        }
        if let Ok(runs) = &runs {
            self.show(client, runs, &queue).await?;
        }
        // The daemons are out of a confined step's sight.
        if client.is_confined() {
            return Ok(());
        }
        output::say(daemons(&runs, &queue, executor, &committee));
        if let Ok(Some(committee)) = &committee {
            let members = committee.members.iter();
            members
                .filter_map(render::committee::unreachable)
                .for_each(output::say);
        }
        if let Some(fleet) = &fleet {
            output::paragraph(render::fleet::status(fleet, output::width()));
        }
        Ok(())
    }

    async fn runs(&self, client: &Client) -> Result<Vec<RunStatus>> {
        match (self.all, &self.which.run) {
            (true, _) => client.runs(Runs::All).await,
            (false, None) => client.project_runs().await,
            (false, Some(_)) => Ok(vec![client.require_run(self.which.id()).await?]),
        }
    }

    async fn queue(&self, client: &Client, runs: &[RunStatus]) -> Result<QueueStatus> {
        match runs.first() {
            _ if self.all => client.queue(None).await,
            Some(run) => client.queue(Some(run.project.clone())).await,
            None => client.project_queue().await,
        }
    }

    async fn show(&self, client: &Client, runs: &[RunStatus], queue: &QueueStatus) -> Result<()> {
        let clock = Clock::system();
        let width = output::width();
        match runs {
            [] if has_entries(queue) => output::say("No run has started yet."),
            [] if self.all => output::say("There are no runs."),
            [] => output::say(NO_RUNS),
            _ if self.all => output::say(list(runs, RunListing::AllProjects, &clock, width)),
            [run] if self.which.run.is_some() => live_view::summarise(client, run).await?,
            [newest, earlier @ ..] => {
                output::say(summary(newest, RunFlag::Omit, &clock, width));
                if !earlier.is_empty() {
                    let shown = &earlier[..earlier.len().min(EARLIER_RUNS_SHOWN)];
                    output::paragraph(list(shown, RunListing::OneProject, &clock, width));
                }
            }
        }
        if has_entries(queue) && self.which.run.is_none() {
            let listing = match self.all {
                true => RunListing::AllProjects,
                false => RunListing::OneProject,
            };
            let rows = QUEUE_ROWS_SHOWN;
            output::paragraph(render::queue::list(queue, listing, rows, &clock, width));
        }
        output::say("");
        Ok(())
    }
}

fn as_json(
    runs: &Answered<Vec<RunStatus>>,
    queue: &QueueStatus,
    executor: Option<u32>,
    committee: &Answered<Option<CommitteeStatus>>,
) -> Value {
    json!({
        "runs": runs.as_deref().unwrap_or_default(),
        "queue": queue.items,
        "pull_requests": queue.pull_requests,
        "executor": match runs {
            Ok(_) => json!(executor.map(|pid| json!({"pid": pid}))),
            Err(silent) => json!({"pid": silent.pid, "unresponsive": true}),
        },
        "committee": match committee {
            Ok(status) => json!(status),
            Err(silent) => json!({"pid": silent.pid, "members": [], "open_votes": 0, "unresponsive": true}),
        },
    })
}

fn daemons(
    runs: &Answered<Vec<RunStatus>>,
    queue: &QueueStatus,
    executor: Option<u32>,
    committee: &Answered<Option<CommitteeStatus>>,
) -> String {
    let has_live_run = runs.iter().flatten().any(|run| !run.state.has_ended());
    let are_down = executor.is_none() && matches!(committee, Ok(None));
    if are_down && has_entries(queue) && queue.needs_daemons {
        return render::queue::HELD_UP.to_owned();
    } else if are_down && !has_live_run {
        return "The daemons are down. They start when they are needed.".to_owned();
    }
    let is_needed = has_live_run && executor.is_some();
    let executor = match (runs, executor) {
        (Err(_), _) => "not answering".to_owned(),
        (Ok(_), Some(pid)) => format!("up (process {pid})"),
        (Ok(_), None) => "down".to_owned(),
    };
    let committee = match committee {
        Ok(Some(status)) if status.open_votes == 0 => format!("up (process {})", status.pid),
        Ok(Some(status)) => {
            let votes = text::count(status.open_votes, "open vote", "open votes");
            format!("up (process {}), with {votes}", status.pid)
        }
        Ok(None) if is_needed => "down, and no run advances without it".to_owned(),
        Ok(None) => "down".to_owned(),
        Err(_) => "not answering, and no run advances without it".to_owned(),
    };
    format!("The executor is {executor}. The committee is {committee}.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::tests::running;

    #[test]
    fn a_daemon_is_up_down_or_silent() {
        let queue = QueueStatus::default();
        let down = as_json(&Ok(Vec::new()), &queue, None, &Ok(None));
        assert_eq!(
            down,
            json!({"runs": [], "queue": [], "pull_requests": [], "executor": null, "committee": null})
        );
        let silent = as_json(
            &Err(Unresponsive {
                kind: DaemonKind::Executor,
                pid: 7,
            }),
            &queue,
            Some(7),
            &Ok(None),
        );
        assert_eq!(silent["executor"], json!({"pid": 7, "unresponsive": true}));
    }

    #[test]
    fn a_missing_committee_is_reported_to_hold_up_a_live_run() {
        let said =
            |runs, executor| daemons(&Ok(runs), &QueueStatus::default(), executor, &Ok(None));
        assert!(said(vec![running()], Some(7)).contains("no run advances"));
        assert!(!said(Vec::new(), None).contains("no run advances"));
    }
}
