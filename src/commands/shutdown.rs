//! `ralph shutdown`

use anyhow::{Result, ensure};
use ralph_ipc::daemon;
use ralph_model::text;

use crate::client::Client;
use crate::output;

/// End both daemons and all that they started. Live runs and the queue go on when they are next started
#[derive(clap::Args)]
pub struct ShutdownCommand;

impl ShutdownCommand {
    pub async fn run(self, client: &Client) -> Result<()> {
        ensure!(
            !daemon::is_managed(&client.home),
            "systemd runs the daemons and would start them again; use \
             `systemctl stop ralph-executor ralph-committee` (with --user for a user's units)"
        );
        let were_up = client.shut_down().await?;
        let mut message = String::from(if were_up {
            "Both daemons have gone."
        } else {
            "No daemon is running."
        });
        let orphans = client.end_orphans().await?;
        if orphans > 0 {
            let processes = text::count(orphans, "process", "processes");
            message += &format!(" Ended {processes} that the daemons had left.");
        }
        if were_up || orphans > 0 {
            message += " `ralph resume` continues any run that was live.";
        }
        // The daemons have gone, even if their store cannot be read.
        let queue = client.queue(None).await;
        if queue.is_ok_and(|queue| client.is_held_up(&queue)) {
            message += " The queue waits until `ralph queue resume`.";
        }
        output::say(message);
        Ok(())
    }
}
