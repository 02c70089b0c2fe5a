//! Serves the socket that a step finds in place of the executor's.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ralph_files::shared_file::SharedFile;
use ralph_ipc::request::{ExecutorRequest, WriteSharedFile};
use ralph_ipc::socket::{Connection, StepListener};
use ralph_model::mask::Mask;
use ralph_model::policy::Relocation;
use tokio::task::JoinSet;

use crate::blocking;
use crate::live_step::LiveStep;

/// The most that one request may add to a heartbeat.
const MAX_REQUEST: usize = 128 << 10;

/// What answering a step takes.
pub struct StepSocket {
    pub live: Arc<LiveStep>,
    pub workspace: PathBuf,
    /// Moves the paths in the executor's replies.
    pub relocation: Arc<Relocation>,
    /// The worker's secrets, which the executor does not know and so could not keep out of its journal.
    pub mask: Mask,
}

impl StepSocket {
    pub async fn serve(self, listener: &StepListener) -> Infallible {
        let this = Arc::new(self);
        let mut clients = JoinSet::new();
        loop {
            let mut client = listener.accept().await;
            while clients.try_join_next().is_some() {}
            let this = this.clone();
            clients.spawn(async move {
                if let Err(error) = this.answer(&mut client).await {
                    client.refuse(format!("{error:#}").into()).await.ok();
                }
            });
        }
    }

    async fn answer(&self, client: &mut Connection) -> Result<()> {
        match client.take_request().await? {
            // The step reads this copy. It is merged into the project's when the step ends.
            ExecutorRequest::WriteSharedFile(WriteSharedFile { file, text }) => {
                let workspace = self.workspace.clone();
                let file = SharedFile::at(workspace.join(file.path()));
                blocking(move || Ok(file.write_relayed(&workspace, text.as_deref())?)).await?;
                Ok(client.reply::<WriteSharedFile>(Ok(())).await?)
            }
            request => {
                let request = serde_json::to_value(self.mask.record(request))?;
                ensure!(
                    request.to_string().len() <= MAX_REQUEST,
                    "on a worker, a request may have at most {} KiB; shorten it",
                    MAX_REQUEST >> 10
                );
                let reply = self.live.ask_executor(request).await;
                let reply = reply.context("too many requests wait for the executor; try again")?;
                Ok(client.pass_on(&self.relocation.apply(reply)).await?)
            }
        }
    }
}
