//! What an agent asks for from inside its turn.

use anyhow::{Context, Result};
use ralph_ipc::request::Request;
use ralph_model::{RunId, StepId};

use super::Client;

impl Client {
    /// Returns the run and the step that this process was started under, if any.
    pub fn turn(&self) -> Option<(RunId, StepId)> {
        let run = self.env.get("RALPH_RUN")?.into();
        let step = self.env.get("RALPH_TURN")?.parse().ok()?;
        Some((run, StepId(step)))
    }

    /// No turn outlives its executor, so none is started and nothing is tried twice.
    pub async fn ask_in_turn<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.unless_gone(R::TO, self.ask(request).await)?
            .context("the executor is not running, so no turn is either")
    }
}
