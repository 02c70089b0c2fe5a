//! Ending a drill's run, so that its folder can go.

use anyhow::Result;
use ralph_model::RunId;

use crate::client::{Client, Follower};
use crate::demo::DemoProject;
use crate::{exit, output};

/// Keeps the folder, and says so, if the run cannot be ended.
pub async fn end(client: &Client, run: &RunId, project: &mut DemoProject) {
    if let Err(error) = end_run(client, run).await {
        project.keep();
        let why = exit::explain(&error);
        let folder = project.root().display();
        output::warning(format!(
            "{why}. Later, run `ralph stop --run {run}` and remove {folder}"
        ));
    }
}

/// A run that is finishing by itself is given a moment to.
async fn end_run(client: &Client, run: &RunId) -> Result<()> {
    let status = client.status(run).await?;
    if status.state.has_ended() {
        return Ok(());
    }
    if status.stories.done == status.stories.total {
        let follower = Follower::new(client, run, status.seq);
        return follower.ending().await.map(drop);
    }
    match client.stop(&status, "the drill is over").await {
        Err(_) if client.status(run).await?.state.has_ended() => Ok(()),
        stopped => stopped.map(drop),
    }
}
