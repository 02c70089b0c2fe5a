//! Serves the socket that a step finds in place of the executor's.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ralph_files::shared_file::SharedFile;
use ralph_ipc::request::{ExecutorRequest, WriteSharedFile};
use ralph_ipc::socket::{Connection, StepListener};
use ralph_model::policy::Relocation;
use tokio::task::JoinSet;

use crate::blocking;
use crate::live_step::LiveStep;

/// The most that one request may add to a heartbeat.
const MAX_REQUEST: usize = 128 << 10;

/// Serves the clients of a step that runs in `workspace`. `relocation` moves the paths in the executor's replies.
pub async fn serve(
    listener: &StepListener,
    live: &Arc<LiveStep>,
    workspace: &Path,
    relocation: &Arc<Relocation>,
) -> Infallible {
    let mut clients = JoinSet::new();
    loop {
        let mut client = listener.accept().await;
        while clients.try_join_next().is_some() {}
        let (live, workspace, relocation) =
            (live.clone(), workspace.to_owned(), relocation.clone());
        clients.spawn(async move {
            if let Err(error) = answer(&mut client, &live, workspace, &relocation).await {
                client.refuse(format!("{error:#}").into()).await.ok();
            }
        });
    }
}

async fn answer(
    client: &mut Connection,
    live: &LiveStep,
    workspace: PathBuf,
    relocation: &Relocation,
) -> Result<()> {
    match client.take_request().await? {
        // The step reads this copy. It is merged into the project's when the step ends.
        ExecutorRequest::WriteSharedFile(WriteSharedFile { file, text }) => {
            let file = SharedFile::at(workspace.join(file.path()));
            blocking(move || Ok(file.write_relayed(&workspace, text.as_deref())?)).await?;
            Ok(client.reply::<WriteSharedFile>(Ok(())).await?)
        }
        request => {
            let request = serde_json::to_value(request)?;
            ensure!(
                request.to_string().len() <= MAX_REQUEST,
                "on a worker, a request may have at most {} KiB; shorten it",
                MAX_REQUEST >> 10
            );
            let reply = live.ask_executor(request).await;
            let reply = reply.context("too many requests wait for the executor; try again")?;
            Ok(client.pass_on(&relocation.apply(reply)).await?)
        }
    }
}
