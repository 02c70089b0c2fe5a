//! `ralph pause`, `resume`, `kill`, `stop`, `rollback`, `drop`, `undo`, `repair`, `accept` and `restart`.
//!
//! These are overrides: the operator uses a power of the committee, with no vote but with an
//! entry in the vote log.

mod accept;

use anyhow::Result;
use ralph_ipc::request::RestartExecutor;
use ralph_model::StoryId;
use ralph_model::power::{Effect, Power, RollbackTarget};

use super::shared_args::{RunArg, non_blank, own_words};
use crate::client::{Client, has_entries};
use crate::{output, render};

// What every override takes.
#[derive(clap::Args)]
pub struct OverrideArgs {
    /// Why, for the vote log. Where work is to be done again, its agents are told too
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true,
        value_parser = own_words
    )]
    reason: String,
    #[command(flatten)]
    which: RunArg,
}

#[derive(clap::Subcommand)]
pub enum OverrideCommand {
    /// Freeze a run and its agent. Paused time counts against no limit
    Pause(OverrideArgs),
    /// Continue a paused, waiting, interrupted or ended run in the background, and the queue
    Resume {
        /// Reopen this blocked or dropped story
        #[arg(long, value_name = "STORY")]
        retry: Option<StoryId>,
        #[command(flatten)]
        common: OverrideArgs,
    },
    /// End the attempt in flight. The run goes on
    Kill {
        /// Only if it is this story's
        #[arg(long, value_name = "ID")]
        story: Option<StoryId>,
        #[command(flatten)]
        common: OverrideArgs,
    },
    /// End a run. Its work stays, and `resume` continues it
    Stop(OverrideArgs),
    /// Undo an attempt, or go back to a checkpoint. What is undone is saved
    #[command(group = clap::ArgGroup::new("target").required(true))]
    Rollback {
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
        common: OverrideArgs,
    },
    /// Give up a story, and revert it if it was done
    Drop {
        /// The story's id
        story: StoryId,
        /// Drop only this acceptance criterion, given in its exact words
        #[arg(long, value_name = "TEXT")]
        criterion: Option<String>,
        #[command(flatten)]
        common: OverrideArgs,
    },
    /// Take back one rollback or drop, and keep all that came after it
    Undo {
        /// Its id, as `ralph votes` lists it
        #[arg(value_name = "VOTE", value_parser = non_blank)]
        order: String,
        #[command(flatten)]
        common: OverrideArgs,
    },
    /// Have the agent fix something before the next story, under the same gates
    Repair {
        /// What to fix
        #[arg(value_name = "TEXT", value_parser = non_blank)]
        instructions: String,
        #[command(flatten)]
        common: OverrideArgs,
    },
    /// Take a story's work that was rolled back or set aside over its tests. The gates must still pass
    Accept {
        /// The story's id. `ralph diff --set-aside STORY` shows the work
        story: StoryId,
        #[command(flatten)]
        common: OverrideArgs,
    },
    /// Restart an executor that hangs. Every live run goes on
    Restart(OverrideArgs),
}

impl OverrideCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        let (common, power, story) = match self {
            Self::Pause(common) => (common, Power::Pause { review_at: None }, None),
            Self::Resume { retry, common } => return resume(client, retry, common).await,
            Self::Kill { story, common } => (common, Power::Kill, story),
            Self::Stop(common) => {
                client.ensure_executor_responds().await?;
                (common, Power::Stop, None)
            }
            Self::Rollback {
                to, story, common, ..
            } => {
                let to = to.map_or(RollbackTarget::Attempt, RollbackTarget::Checkpoint);
                (common, Power::Rollback { to }, story)
            }
            Self::Drop {
                story,
                criterion,
                common,
            } => (common, Power::Drop { story, criterion }, None),
            Self::Undo { order, common } => {
                let to = RollbackTarget::Before(order.into());
                (common, Power::Rollback { to }, None)
            }
            Self::Repair {
                instructions,
                common,
            } => (common, Power::Repair { instructions }, None),
            Self::Accept { story, common } => {
                let run = client.run_with_stories(common.which.id()).await?;
                return accept::accept(client, &run, story, common.reason).await;
            }
            Self::Restart(OverrideArgs { reason, which }) => {
                let run = super::committee::pick_without_executor(client, which).await?;
                let request = RestartExecutor { run, reason };
                return client.ask_committee(&request).await.map(report);
            }
        };
        let run = client.run_to_control(common.which.id()).await?;
        let effect = client.order(&run, power, story, common.reason).await;
        effect.map(report)
    }
}

async fn resume(client: &Client, retry: Option<StoryId>, common: OverrideArgs) -> Result<()> {
    let queue = client.queue(None).await?;
    let names_no_run = common.which.id().is_none() && retry.is_none();
    if names_no_run && has_entries(&queue) && client.find_run(None).await?.is_none() {
        output::say(client.resume_queue().await?);
        return Ok(());
    }
    let was_held_up = client.is_held_up(&queue);
    let run = client.run_to_control(common.which.id()).await?;
    let power = Power::Resume { retry };
    let effect = client.order(&run, power, None, common.reason).await?;
    let is_live = !client.status(&run.id).await?.state.has_ended();
    let hint = render::only_if(is_live, "; `ralph watch` follows it");
    output::say(render::prose(effect.done) + hint);
    if was_held_up {
        output::say("The queue goes on, now that the daemons are up.");
    }
    Ok(())
}

fn report(effect: Effect) {
    output::say(render::prose(effect.done));
    if let Some(undo) = effect.undo {
        output::say(format!("To undo: {}", render::prose(undo)));
    }
}
