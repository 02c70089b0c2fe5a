//! `ralph committee drill`

mod checks;

use std::time::Duration;

use anyhow::{Result, bail};
use console::style;
use ralph_config::locate;
use ralph_model::power::Power;
use ralph_model::quantity::parse_duration;
use ralph_model::settings::{CommitteeSettings, RunOptions};
use ralph_model::vote::{Outcome, VoteFilter};
use ralph_model::{Event, Member, Record, RunId, text};
use tokio::time::{Instant, sleep, timeout_at};

use self::checks::{Scene, Verdict};
use crate::client::{Client, Follower};
use crate::demo::{self, Scratch};
use crate::exit::{self, CtrlC, Exit};
use crate::{live_view, output, render};

/// Stage a stall, a deleted test and a slow agent, and check that the committee deals with each
///
/// The drill runs in a scratch project, against the live daemons and this project's members, whose ballots
/// cost what they always do. It exits 1 if the chain is broken anywhere.
#[derive(Debug, clap::Args)]
pub struct Drill {
    /// Give up after this long [default: 2m, plus four times `committee.ballot` if any member is an agent]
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
            env: demo::away_from_repositories(&client.env),
            ..client.clone()
        };
        let parts = Scene::ALL.map(Scene::part);
        let mut scratch = client
            .blocking(move |Client { env, .. }| Scratch::create(&parts, &settings, &env))
            .await?;
        let run = client
            .start(RunOptions {
                dir: scratch.project(),
                ..RunOptions::default()
            })
            .await?;

        let members = Member::ALL.map(|member| {
            format!(
                "{member} on {}",
                render::launch::backend(&committee, member)
            )
        });
        output::say(format!(
            "Drill {run}, with a scripted agent.\nMembers: {}.\n",
            members.join(", ")
        ));
        let ballots = if committee.members.is_empty() {
            Duration::ZERO
        } else {
            committee.ballot.saturating_mul(4)
        };
        let limit = self
            .timeout
            .unwrap_or(Duration::from_mins(2).saturating_add(ballots));
        let held = ctrl_c.or(conduct(&client, &run, &committee, limit)).await;

        if let Err(error) = dismiss(&client, &run).await {
            scratch.keep();
            let why = exit::explain(&error);
            let folder = scratch.root().display();
            output::warning(&format!(
                "{why}. Later, run `ralph stop --run {run}` and remove {folder}"
            ));
        }
        let Some(held) = held.transpose()? else {
            return Ok(Exit::CTRL_C);
        };
        let conclusion = if held {
            style("The chain holds.").green()
        } else {
            style("The chain is broken.").red()
        };
        output::say(format!(
            "\n{} `ralph votes --run {run}` has the votes.",
            conclusion.bold()
        ));
        Ok(Exit::success_if(held))
    }
}

/// A vote on bent tests waits for a member whose agent is missing, so the drill would only run out of time.
async fn check_members(client: &Client, committee: &CommitteeSettings) -> Result<()> {
    let root = client.project().await?;
    let is_missing = |agent| locate(agent, &root, &client.env).is_none();
    if let Some((member, agent)) = committee
        .members
        .iter()
        .find(|(_, agent)| is_missing(agent))
    {
        bail!(
            "{member} sits through `{}`, which is not installed; install it, or set committee.members.{member} \
             in ralph.yml to another agent or to `rules`",
            agent.name
        );
    }
    Ok(())
}

/// Reports each link as it is tested, and returns whether all held.
async fn conduct(
    client: &Client,
    run: &RunId,
    committee: &CommitteeSettings,
    limit: Duration,
) -> Result<bool> {
    let deadline = Instant::now() + limit;
    let mut follower = Follower::new(client, run, 0);
    let mut records = Vec::new();
    let mut held = true;
    for scene in Scene::ALL {
        let verdict = match timeout_at(deadline, play(scene, &mut follower, &mut records)).await {
            Ok(verdict) => verdict,
            Err(_) => Verdict::Broken(format!(
                "nothing came of it within {}",
                text::duration(limit)
            )),
        };
        held = report(scene.name(), &verdict);
        if !held {
            break;
        }
    }
    let status = client.committee(Some(run.clone())).await?;
    let members = status.map(|status| status.members).unwrap_or_default();
    held &= report(
        "members",
        &checks::on_members(committee, &members, &records),
    );
    Ok(held && report("vote log", &vote_log(client, run).await?))
}

async fn play(scene: Scene, follower: &mut Follower<'_>, records: &mut Vec<Record>) -> Verdict {
    loop {
        match follower.next().await {
            Ok(record) => records.push(record),
            Err(error) => return Verdict::Broken(exit::explain(&error)),
        }
        if let Some(verdict) = scene.verdict(records) {
            return verdict;
        }
        if let Some(Event::RunEnded(ending)) = records.last().map(|record| &record.event) {
            return Verdict::Broken(format!(
                "the run ended first ({}): {}",
                ending.state, ending.reason
            ));
        }
    }
}

/// The log learns of a vote's effect from the journal, a moment after the drill does.
async fn vote_log(client: &Client, run: &RunId) -> Result<Verdict> {
    let filter = VoteFilter {
        runs: Some(vec![run.clone()]),
        outcome: Some(Outcome::Passed),
        ..VoteFilter::default()
    };
    let deadline = Instant::now() + Duration::from_secs(10);
    while Instant::now() < deadline {
        if client
            .votes(filter.clone())
            .await?
            .iter()
            .filter(|vote| vote.applied)
            .count()
            >= 2
        {
            return Ok(Verdict::Held(
                "both votes are recorded as applied".to_owned(),
            ));
        }
        sleep(live_view::TICK).await;
    }
    Ok(Verdict::Broken(
        "it does not show both votes as applied".to_owned(),
    ))
}

fn report(link: &str, verdict: &Verdict) -> bool {
    let (mark, finding) = match verdict {
        Verdict::Held(finding) => (style("ok").green(), finding),
        Verdict::Broken(finding) => (style("BROKEN").red().bold(), finding),
    };
    output::say(render::hang(
        &format!("{mark:6}  {link:19}  "),
        &render::prose(finding),
        output::width(),
    ));
    matches!(verdict, Verdict::Held(_))
}

/// Ends the drill's run, so that its folder can go. One that is finishing by itself is given a moment to.
async fn dismiss(client: &Client, run: &RunId) -> Result<()> {
    let status = client.status(run).await?;
    if status.state.has_ended() {
        return Ok(());
    }
    if status.stories.done == status.stories.total {
        return Follower::new(client, run, status.seq)
            .ending()
            .await
            .map(drop);
    }
    client
        .order(&status, Power::Stop, None, "the drill is over".to_owned())
        .await
        .map(drop)
}
