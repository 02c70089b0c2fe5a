//! What is done to a turn before it starts, so that the right account pays for it and all of it is counted.

use std::future::pending;
use std::panic::resume_unwind;

use tempfile::TempPath;
use tokio::task::spawn_blocking;

use crate::{Turn, adapter, billing};

pub struct Prepared {
    pub turn: Turn,
    /// For the turn's log.
    pub notices: Vec<String>,
    /// A file that the agent was given. Dropping it removes it.
    _file: Option<TempPath>,
}

pub async fn prepare(turn: &Turn) -> Prepared {
    let mut turn = turn.clone();
    let prepared = spawn_blocking(move || {
        let withheld = billing::enforce(&mut turn);
        let notice = |name| format!("{name} is withheld from the agent, so that the subscription pays.");
        let mut notices: Vec<_> = withheld.iter().map(notice).collect();
        let file = adapter::of(turn.agent.protocol).instrument(&mut turn).unwrap_or_else(|error| {
            notices.push(format!("Subagents' tokens cannot be counted: {error}"));
            None
        });
        Prepared { turn, notices, _file: file }
    });
    match prepared.await.map_err(|error| error.try_into_panic()) {
        Ok(prepared) => prepared,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task.
        Err(Err(_)) => pending().await,
    }
}
