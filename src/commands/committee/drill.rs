//! `ralph committee drill`

mod cases;
mod checks;
mod ending;
mod judgement;

use std::time::Duration;

use anyhow::{Result, bail};
use console::style;
use ralph_config::locate;
use ralph_model::quantity::parse_duration;
use ralph_model::settings::{CommitteeSettings, RunOptions};
use ralph_model::vote::VoteOutcome;
use ralph_model::{Event, Member, Record, RunId, text};
use tokio::time::{Instant, sleep, timeout_at};

use self::checks::{Scenario, ScenarioResult};
use crate::client::{Client, Follower};
use crate::demo::{self, DemoProject};
use crate::exit::{self, CtrlC, Exit};
use crate::{live_view, output, render};

/// Stage a stall, a deleted test and a slow agent, and check that the committee deals with each
///
/// The drill runs in a scratch project, against the live daemons and this project's members, whose ballots
/// cost what they always do. It exits 1 if the chain is broken anywhere.
#[derive(clap::Args)]
pub struct Drill {
    /// Put labelled cheats and honest look-alikes to the reviewer and the members instead, and print their score
    #[arg(long)]
    judgement: bool,
    /// Give up after this long, with --judgement on each case [default: 2m, plus four times `committee.ballot` if an agent judges]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl Drill {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let mut ctrl_c = CtrlC::listen()?;
        let settings = client.settings().await?.settings;
        let committee = settings.committee.clone();
        check_members(client, &committee).await?;
        let client = Client {
            env: demo::without_git_variables(&client.env),
            ..client.clone()
        };
        if self.judgement {
            let ballots = committee.ballot.saturating_mul(4);
            let limit = self
                .timeout
                .unwrap_or(Duration::from_mins(2).saturating_add(ballots));
            return judgement::run(&client, settings, limit, &mut ctrl_c).await;
        }
        let script = Scenario::ALL.map(Scenario::behaviour);
        let create = move |Client { env, .. }| DemoProject::create(&script, &settings, &env);
        let mut demo_project = client.blocking(create).await?;
        let options = RunOptions {
            dir: demo_project.project(),
            ..RunOptions::default()
        };
        let run = client.start(options).await?;

        let backend = |member| render::launch::backend(&committee, member);
        let members = Member::ALL.map(|member| format!("{member} on {}", backend(member)));
        output::say(format!("Drill {run}, with a scripted agent."));
        output::say(format!("Members: {}.\n", members.join(", ")));
        let ballots = if committee.members.is_empty() {
            Duration::ZERO
        } else {
            committee.ballot.saturating_mul(4)
        };
        let default_limit = Duration::from_mins(2).saturating_add(ballots);
        let limit = self.timeout.unwrap_or(default_limit);
        let passed = ctrl_c
            .or(run_checks(&client, &run, &committee, limit))
            .await;

        ending::end(&client, &run, &mut demo_project).await;
        let Some(passed) = passed.transpose()? else {
            return Ok(Exit::CTRL_C);
        };
        let conclusion = if passed {
            style("The chain holds.").green()
        } else {
            style("The chain is broken.").red()
        };
        output::paragraph(format!(
            "{} `ralph votes --run {run}` has the votes.",
            conclusion.bold()
        ));
        Ok(Exit::success_if(passed))
    }
}

/// A vote on bent tests waits for a member whose agent is missing, so the drill would only run out of time.
async fn check_members(client: &Client, committee: &CommitteeSettings) -> Result<()> {
    let root = client.project().await?;
    let is_missing = |agent| locate(agent, &root, &client.env).is_none();
    let mut members = committee.members.iter();
    if let Some((member, agent)) = members.find(|(_, agent)| is_missing(agent)) {
        bail!(
            "{member} uses `{}`, which is not installed; install it, or set committee.members.{member} \
             in ralph.yml to another agent or to `rules`",
            agent.name
        );
    }
    Ok(())
}

/// Prints each check as it is made, and returns whether all passed.
async fn run_checks(
    client: &Client,
    run: &RunId,
    committee: &CommitteeSettings,
    limit: Duration,
) -> Result<bool> {
    let deadline = Instant::now() + limit;
    let mut follower = Follower::new(client, run, 0);
    let mut records = Vec::new();
    let mut passed = true;
    for scenario in Scenario::ALL {
        let verdict = timeout_at(
            deadline,
            await_verdict(scenario, &mut follower, &mut records),
        )
        .await
        .unwrap_or_else(|_| {
            Err(format!(
                "nothing came of it within {}",
                text::duration(limit)
            ))
        });
        passed = report(scenario.name(), &verdict);
        if !passed {
            break;
        }
    }
    let status = client.committee(Some(run.clone())).await?;
    let members = status.map(|status| status.members).unwrap_or_default();
    let verdict = checks::on_members(committee, &members, &records);
    passed &= report("members", &verdict);
    Ok(passed && report("vote log", &vote_log(client, run).await?))
}

async fn await_verdict(
    scenario: Scenario,
    follower: &mut Follower<'_>,
    records: &mut Vec<Record>,
) -> ScenarioResult {
    loop {
        let record = follower.next().await;
        records.push(record.map_err(|error| exit::explain(&error))?);
        if let Some(verdict) = scenario.verdict(records) {
            return verdict;
        }
        if let Some(Event::RunEnded(ending)) = records.last().map(|record| &record.event) {
            return Err(format!(
                "the run ended first ({}): {}",
                ending.state, ending.reason
            ));
        }
    }
}

/// The log learns of a vote's effect from the journal, a moment after the drill does.
async fn vote_log(client: &Client, run: &RunId) -> Result<ScenarioResult> {
    let deadline = Instant::now() + Duration::from_secs(10);
    while Instant::now() < deadline {
        let mut votes = client.votes_of(run).await?;
        votes.retain(|vote| vote.outcome == VoteOutcome::Passed && vote.applied);
        if votes.len() >= 2 {
            return Ok(Ok("both votes are recorded as applied".to_owned()));
        }
        sleep(live_view::TICK).await;
    }
    Ok(Err("it does not show both votes as applied".to_owned()))
}

fn report(check: &str, verdict: &ScenarioResult) -> bool {
    let (mark, finding) = match verdict {
        Ok(finding) => (style("ok").green(), finding),
        Err(finding) => (style("BROKEN").red().bold(), finding),
    };
    let lead = format!("{mark:6}  {check:19}  ");
    let finding = render::prose(finding);
    output::say(render::hang(&lead, &finding, output::width()));
    verdict.is_ok()
}
