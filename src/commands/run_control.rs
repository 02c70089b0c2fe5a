//! `ralph pause`, `resume`, `kill`, `stop`, `rollback`, `drop`, `undo`, `repair`, `restart` and `guide`.
//!
//! All but `guide` are overrides: the operator uses a power of the committee, with no vote but with an
//! entry in the vote log.

use anyhow::Result;
use ralph_ipc::request::RestartExecutor;
use ralph_model::StoryId;
use ralph_model::power::{Effect, Power, RollbackTarget};

use super::shared_args::{RunArg, non_blank};
use crate::client::Client;
use crate::exit::Exit;
use crate::{output, render};

/// What every override takes.
#[derive(Debug, clap::Args)]
struct Override {
    /// Why, for the vote log
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    reason: String,
    #[command(flatten)]
    which: RunArg,
}

impl Override {
    async fn apply(self, client: &Client, power: Power, story: Option<StoryId>) -> Result<Exit> {
        let run = client.require_run(self.which.id()).await?;
        let effect = client.order(&run, power, story, self.reason).await?;
        Ok(report(&effect))
    }
}

fn report(effect: &Effect) -> Exit {
    output::say(render::prose(&effect.done));
    if let Some(undo) = &effect.undo {
        output::say(format!("To undo: {}", render::prose(undo)));
    }
    Exit::SUCCESS
}

/// Freeze a run and its agent. Paused time counts against no limit
#[derive(Debug, clap::Args)]
pub struct Pause {
    #[command(flatten)]
    common: Override,
}

impl Pause {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let power = Power::Pause { review_at: None };
        self.common.apply(client, power, None).await
    }
}

/// Continue a paused, waiting, interrupted or ended run, in the background
#[derive(Debug, clap::Args)]
pub struct Resume {
    /// Reopen this blocked or dropped story
    #[arg(long, value_name = "STORY")]
    retry: Option<StoryId>,
    #[command(flatten)]
    common: Override,
}

impl Resume {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let run = client.require_run(self.common.which.id()).await?;
        let power = Power::Resume { retry: self.retry };
        let effect = client.order(&run, power, None, self.common.reason).await?;
        let is_live = !client.status(&run.id).await?.state.has_ended();
        let hint = render::only_if(is_live, "; `ralph watch` follows it");
        output::say(format!("{}{hint}", render::prose(&effect.done)));
        Ok(Exit::SUCCESS)
    }
}

/// End the attempt in flight. The run goes on
#[derive(Debug, clap::Args)]
pub struct Kill {
    /// Only if it is this story's
    #[arg(long, value_name = "ID")]
    story: Option<StoryId>,
    #[command(flatten)]
    common: Override,
}

impl Kill {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        self.common.apply(client, Power::Kill, self.story).await
    }
}

/// End a run. Its work stays, and `resume` continues it
#[derive(Debug, clap::Args)]
pub struct Stop {
    #[command(flatten)]
    common: Override,
}

impl Stop {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        client.ensure_executor_responds().await?;
        self.common.apply(client, Power::Stop, None).await
    }
}

/// Undo an attempt, or go back to a checkpoint. What is undone is saved
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct Rollback {
    /// Undo the attempt in flight
    #[arg(long, group = "target")]
    attempt: bool,
    /// Go back to this story's checkpoint, or this commit, and reopen the later stories
    #[arg(long, value_name = "STORY|COMMIT", group = "target", value_parser = non_blank)]
    to: Option<String>,
    /// Only if the attempt is this story's
    #[arg(long, value_name = "ID", conflicts_with = "to")]
    story: Option<StoryId>,
    #[command(flatten)]
    common: Override,
}

impl Rollback {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let to = self
            .to
            .map_or(RollbackTarget::Attempt, RollbackTarget::Checkpoint);
        let power = Power::Rollback { to };
        self.common.apply(client, power, self.story).await
    }
}

/// Give up a story, and revert it if it was done
#[derive(Debug, clap::Args)]
pub struct DropStory {
    /// The story's id
    story: StoryId,
    /// Drop only this acceptance criterion, given in its exact words
    #[arg(long, value_name = "TEXT")]
    criterion: Option<String>,
    #[command(flatten)]
    common: Override,
}

impl DropStory {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let power = Power::Drop {
            story: self.story,
            criterion: self.criterion,
        };
        self.common.apply(client, power, None).await
    }
}

/// Take back one rollback or drop, and keep all that came after it
#[derive(Debug, clap::Args)]
pub struct Undo {
    /// Its id, as `ralph votes` lists it
    #[arg(value_name = "VOTE", value_parser = non_blank)]
    order: String,
    #[command(flatten)]
    common: Override,
}

impl Undo {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let to = RollbackTarget::Before(self.order.into());
        self.common
            .apply(client, Power::Rollback { to }, None)
            .await
    }
}

/// Have the agent fix something before the next story, under the same gates
#[derive(Debug, clap::Args)]
pub struct Repair {
    /// What to fix
    #[arg(value_name = "TEXT", value_parser = non_blank)]
    instructions: String,
    #[command(flatten)]
    common: Override,
}

impl Repair {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let instructions = self.instructions;
        self.common
            .apply(client, Power::Repair { instructions }, None)
            .await
    }
}

/// Restart an executor that hangs. Every live run goes on
#[derive(Debug, clap::Args)]
pub struct Restart {
    #[command(flatten)]
    common: Override,
}

impl Restart {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let Override { reason, which } = self.common;
        let run = super::committee::pick_without_executor(client, which).await?;
        Ok(report(
            &client
                .ask_committee(&RestartExecutor { run, reason })
                .await?,
        ))
    }
}

/// Tell the agent something in its next turns
#[derive(Debug, clap::Args)]
pub struct Guide {
    /// The guidance
    #[arg(value_parser = non_blank)]
    text: String,
    /// Why; the agent is told that too
    #[arg(long, value_name = "TEXT", value_parser = non_blank)]
    reason: Option<String>,
    #[command(flatten)]
    which: RunArg,
}

impl Guide {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        let run = client.require_run(self.which.id()).await?;
        let why = render::optional("\n\nWhy: ", self.reason);
        client.guide(&run, &(self.text + &why)).await?;
        let once = render::only_if(run.state.has_ended(), ", once `ralph resume` continues it");
        let id = run.id;
        output::say(format!("The next turns of run {id} will be told{once}."));
        Ok(Exit::SUCCESS)
    }
}
