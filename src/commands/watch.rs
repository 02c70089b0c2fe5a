//! `ralph watch` and `ralph wait`

use anyhow::Result;
use ralph_model::status::RunStatus;

use super::follow::finishing::{self, Show};
use super::shared_args::RunArg;
use crate::client::{Client, Follower, allow_unresponsive};
use crate::exit::{Exit, until_ctrl_c};
use crate::live_view::{self, LiveView};
use crate::output;

/// Follow a run live, and exit with its code. Ctrl-C leaves it running
#[derive(clap::Args)]
pub struct WatchCommand {
    #[command(flatten)]
    which: RunArg,
}

impl WatchCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        until_ctrl_c(async {
            let run = pick_when_responsive(client, &self.which).await?;
            if run.state.has_ended() {
                live_view::summarise(client, &run).await?;
                return Ok(Exit::of(run.state));
            }
            let mut view = LiveView::join(client, &run).await?;
            let state = view.follow().await?;
            view.close().await?;
            finishing::after_run(client, &run.id, state, Show::Live).await
        })
        .await
    }
}

/// Wait for a run to end, and exit with its code. It is silent unless the run needs answers or approval
#[derive(clap::Args)]
pub struct WaitCommand {
    #[command(flatten)]
    which: RunArg,
}

impl WaitCommand {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        until_ctrl_c(async {
            let run = pick_when_responsive(client, &self.which).await?;
            let mut state = run.state;
            if !state.has_ended() {
                let follower = Follower::new(client, &run.id, run.seq);
                state = follower.ending().await?.state;
            }
            if state.needs_a_person() {
                live_view::summarise(client, &client.status(&run.id).await?).await?;
            }
            finishing::after_run(client, &run.id, state, Show::Nothing).await
        })
        .await
    }
}

/// Picks the run, waiting for the restart of an executor that hangs.
async fn pick_when_responsive(client: &Client, which: &RunArg) -> Result<RunStatus> {
    let mut has_warned = false;
    loop {
        match allow_unresponsive(client.require_run(which.id()).await)? {
            Ok(run) => return Ok(run),
            Err(silence) if !has_warned => output::warning(silence),
            Err(_) => tokio::time::sleep(live_view::TICK).await,
        }
        has_warned = true;
    }
}
