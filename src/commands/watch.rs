//! `ralph watch` and `ralph wait`

use anyhow::Result;
use ralph_model::status::RunStatus;

use super::shared_args::Which;
use crate::client::{Client, Follower, unless_silent};
use crate::exit::{Exit, until_ctrl_c};
use crate::live_view::{self, Screen};
use crate::output;

/// Follow a run live, and exit with its code. Ctrl-C leaves it running
#[derive(Debug, clap::Args)]
pub struct Watch {
    #[command(flatten)]
    which: Which,
}

impl Watch {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        until_ctrl_c(async {
            let run = pick_patiently(client, &self.which).await?;
            if run.state.has_ended() {
                return live_view::summarise(client, &run)
                    .await
                    .map(|()| Exit::of(run.state));
            }
            let mut screen = Screen::join(client, &run).await?;
            let ending = screen.follow().await?;
            screen.close().await.map(|()| Exit::of(ending.state))
        })
        .await
    }
}

/// Wait for a run to end, and exit with its code. It is silent unless the run needs answers or approval
#[derive(Debug, clap::Args)]
pub struct Wait {
    #[command(flatten)]
    which: Which,
}

impl Wait {
    pub async fn run(self, client: &Client) -> Result<Exit> {
        until_ctrl_c(async {
            let run = pick_patiently(client, &self.which).await?;
            let state = match run.state.has_ended() {
                true => run.state,
                false => {
                    Follower::new(client, &run.id, run.seq)
                        .ending()
                        .await?
                        .state
                }
            };
            if state.needs_a_person() {
                live_view::summarise(client, &client.status(&run.id).await?).await?;
            }
            Ok(Exit::of(state))
        })
        .await
    }
}

/// Outlasts a wedged executor, which will be restarted.
async fn pick_patiently(client: &Client, which: &Which) -> Result<RunStatus> {
    let mut has_warned = false;
    loop {
        match unless_silent(client.pick(which.id()).await)? {
            Ok(run) => return Ok(run),
            Err(silence) if !has_warned => output::warning(&silence.to_string()),
            Err(_) => tokio::time::sleep(live_view::TICK).await,
        }
        has_warned = true;
    }
}
