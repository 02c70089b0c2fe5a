//! `ralph committee`

mod drill;

use anyhow::{Result, bail};
use ralph_ipc::request::{ProposeVote, WakeMembers};
use ralph_model::power::{Action, Power, PowerArgs};
use ralph_model::status::{MemberStatus, PatrolEntry};
use ralph_model::{Member, RunId, StoryId, text};
use serde_json::json;

use super::shared_args::{RunArg, non_blank};
use crate::client::{Client, allow_unresponsive};
use crate::exit::{Exit, UsageError};
use crate::output;
use crate::render::{self, Clock};

/// See, wake, ask or test the committee
#[derive(clap::Subcommand)]
pub enum CommitteeCommand {
    Status(StatusArgs),
    Wake(Wake),
    Propose(Propose),
    Drill(drill::Drill),
}

impl CommitteeCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        match self {
            Self::Status(status) => status.run(client).await?,
            Self::Wake(wake) => wake.run(client).await?,
            Self::Propose(propose) => propose.run(client).await?,
            Self::Drill(drill) => return drill.run(client).await,
        }
        Ok(Exit::SUCCESS)
    }
}

/// Returns the run that a request to the committee is about, even while the executor hangs.
pub async fn pick_without_executor(client: &Client, which: RunArg) -> Result<RunId> {
    match (
        allow_unresponsive(client.require_run(which.id()).await)?,
        which.run,
    ) {
        (Ok(run), _) => Ok(run.id),
        (Err(_), Some(named)) => Ok(named),
        (Err(silence), None) => Ok(client.latest_live_run().await?.ok_or(silence)?),
    }
}

/// Show each member's backend and patrols
#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    which: RunArg,
    /// How many of the latest patrols to show
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    last: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl StatusArgs {
    async fn run(self, client: &Client) -> Result<()> {
        let run = client.find_run(self.which.id()).await?.map(|run| run.id);
        let patrols = match &run {
            Some(run) => client.patrols(run).await?,
            None => Vec::new(),
        };
        let committee = client.committee(run.clone()).await?;
        let members = match &committee {
            Some(committee) if !committee.members.is_empty() => committee.members.clone(),
            _ => configured(client, &patrols).await?,
        };
        let patrols = render::last(&patrols, self.last);
        let pid = committee.as_ref().map(|status| status.pid);
        let open_votes = committee.map_or(0, |status| status.open_votes);
        if self.json {
            return output::json(
                &json!({"pid": pid, "run": run, "open_votes": open_votes, "members": members, "patrols": patrols}),
            );
        }
        output::say(match pid {
            Some(pid) => format!(
                "The committee is up (process {pid}), with {}.",
                text::count(open_votes, "open vote", "open votes")
            ),
            None => {
                "The committee is down. It starts with the next run, and patrols while one is live."
                    .to_owned()
            }
        });
        let clock = Clock::system();
        let width = output::width();
        output::paragraph(render::committee::members(&members, &clock, width));
        if !patrols.is_empty() {
            output::paragraph(render::committee::patrols(patrols, &clock, width));
        }
        Ok(())
    }
}

/// Returns the members as this project configures them, for when the committee has no live run.
async fn configured(client: &Client, patrols: &[PatrolEntry]) -> Result<Vec<MemberStatus>> {
    let committee = client.settings().await?.settings.committee;
    let root = client.project().await?;
    let status = |name| {
        let is_missing = committee
            .members
            .get(&name)
            .is_some_and(|agent| ralph_config::locate(agent, &root, &client.env).is_none());
        let last_patrol = patrols.iter().rfind(|patrol| patrol.member == name);
        MemberStatus {
            name,
            backend: render::launch::backend(&committee, name),
            unreachable: is_missing.then(|| "it is not installed".to_owned()),
            last_patrol: last_patrol.map(|patrol| patrol.at),
            next_patrol: None,
        }
    };
    Ok(Member::ALL.map(status).into())
}

/// Send the members on patrol now
#[derive(clap::Args)]
pub struct Wake {
    /// alpha, beta or gamma [default: all three]
    member: Option<Member>,
    #[command(flatten)]
    which: RunArg,
}

impl Wake {
    async fn run(self, client: &Client) -> Result<()> {
        let run = client.require_run(self.which.id()).await?.id;
        client
            .ask_committee(&WakeMembers {
                run,
                member: self.member,
            })
            .await?;
        let who = match self.member {
            Some(member) => format!("Member {member} is"),
            None => "All three members are".to_owned(),
        };
        output::say(format!(
            "{who} on patrol. `ralph committee status` shows the findings."
        ));
        Ok(())
    }
}

/// Put an action to a vote, and return once the proposal is filed
#[derive(clap::Args)]
pub struct Propose {
    /// pause, resume, kill, stop, rollback, repair, drop or restart
    action: Action,
    /// For drop, the story; for resume, a story to retry; for repair, the instructions [default: the reason]
    #[arg(value_name = "STORY|TEXT", value_parser = non_blank)]
    object: Option<String>,
    /// The reason, which the members read
    #[arg(long, value_name = "TEXT", value_parser = non_blank)]
    reason: String,
    /// The story that it is about
    #[arg(long, value_name = "ID")]
    story: Option<StoryId>,
    /// For rollback: undo the attempt in flight (the default)
    #[arg(long, conflicts_with = "to")]
    attempt: bool,
    /// For rollback: go back to this story's checkpoint, or this commit
    #[arg(long, value_name = "STORY|COMMIT", value_parser = non_blank)]
    to: Option<String>,
    #[command(flatten)]
    which: RunArg,
}

impl Propose {
    async fn run(self, client: &Client) -> Result<()> {
        let power = self.power()?;
        let run = match power {
            Power::Restart => pick_without_executor(client, self.which).await?,
            _ => client.require_run(self.which.id()).await?.id,
        };
        let request = ProposeVote {
            run,
            power,
            story: self.story,
            reason: self.reason,
        };
        let id = client.ask_committee(&request).await?;
        output::say(format!(
            "Vote {id} is filed. `ralph votes {id}` shows how it goes."
        ));
        Ok(())
    }

    fn power(&self) -> Result<Power> {
        let action = self.action;
        let story = self
            .object
            .clone()
            .map(StoryId::from)
            .or(self.story.clone());
        if action != Action::Rollback && (self.attempt || self.to.is_some()) {
            let mistake = format!("--attempt and --to are for rollback, not {action}");
            bail!(UsageError(mistake));
        }
        let given = PowerArgs {
            story: story.clone(),
            retry: story,
            to: self.to.clone(),
            instructions: self.object.as_ref().unwrap_or(&self.reason).clone(),
        };
        let example = format!("ralph committee propose {action} STORY --reason ...");
        let power =
            Power::new(action, &given).map_err(|why| UsageError(format!("{why}: {example}")))?;
        match (&power, &self.object) {
            (Power::Resume { .. } | Power::Drop { .. } | Power::Repair { .. }, _) | (_, None) => {
                Ok(power)
            }
            (_, Some(extra)) => bail!(UsageError(format!(
                "{action} takes no `{extra}`; see --story and --to"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use ralph_model::power::RollbackTarget;

    use super::*;

    fn proposed(line: &str) -> Result<Power> {
        #[derive(Parser)]
        struct Line {
            #[command(flatten)]
            propose: Propose,
        }
        Line::parse_from(format!("propose --reason why {line}").split(' '))
            .propose
            .power()
    }

    #[test]
    fn a_proposal_names_its_particulars() {
        assert_eq!(
            proposed("rollback").unwrap(),
            Power::Rollback {
                to: RollbackTarget::Attempt
            }
        );
        assert_eq!(
            proposed("drop US-1").unwrap(),
            proposed("drop --story US-1").unwrap()
        );
        assert_eq!(
            proposed("repair").unwrap(),
            Power::Repair {
                instructions: "why".into()
            }
        );
        for wrong in ["drop", "kill --to US-1", "stop now"] {
            assert!(proposed(wrong).unwrap_err().is::<UsageError>(), "{wrong}");
        }
    }
}
