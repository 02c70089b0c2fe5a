//! What an agent asks for from inside its turn.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use ralph_files::shared_file::Relay;
use ralph_ipc::Home;
use ralph_ipc::request::{Request, SharedFileKind, WriteSharedFile};
use ralph_model::{RunId, StepId};
use tokio::runtime::Handle;

use super::Client;

impl Client {
    /// Returns the run and the step that this process was started under, if any.
    pub fn turn(&self) -> Option<(RunId, StepId)> {
        let run = self.env.get("RALPH_RUN")?.into();
        let step = self.env.get("RALPH_TURN")?.parse().ok()?;
        Some((run, StepId(step)))
    }

    pub fn is_confined(&self) -> bool {
        self.home == Home::in_sandbox()
    }

    /// Whether this process is part of a run, or it is impossible to tell. Blocking.
    pub fn is_contained(&self) -> bool {
        self.is_confined() || ralph_process::is_contained(std::process::id(), self.home.root())
    }

    /// Whether this process is part of a confined step, which has a socket of its own.
    pub fn has_step_socket(&self) -> bool {
        self.is_confined() && self.turn().is_some()
    }

    /// Returns the way for a confined step to write a file that all lanes share. Use it only off the runtime.
    pub fn relay(&self, file: SharedFileKind) -> Option<Relay> {
        let (client, runtime) = (self.clone(), Handle::current());
        let relay = move |text: Option<&str>| {
            let text = text.map(str::to_owned);
            let written = runtime.block_on(client.ask_in_turn(&WriteSharedFile { file, text }));
            written.map_err(io::Error::other)
        };
        self.has_step_socket().then(|| Arc::new(relay) as Relay)
    }

    /// No turn outlives its executor, so none is started and nothing is tried twice.
    pub async fn ask_in_turn<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.unless_gone(R::TO, self.ask(request).await)?
            .context("the executor is not running, so no turn is either")
    }
}
