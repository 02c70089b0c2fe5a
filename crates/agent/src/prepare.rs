//! What is done to a turn before it starts, so that the right account pays for it, all of it is counted, and its
//! prompt arrives unchanged.

use std::future::pending;
use std::io;
use std::panic::resume_unwind;

use tempfile::{TempDir, TempPath};
use tokio::task::spawn_blocking;

use crate::turn::Turn;
use crate::{adapter, billing, prompt_files};

pub struct Prepared {
    pub turn: Turn,
    /// For the turn's log.
    pub notices: Vec<String>,
    /// The folder that holds the prompt, if it needs one. The turn cannot start without it.
    pub attachment: io::Result<Option<TempDir>>,
    /// A file that the agent was given. Dropping it removes it.
    _file: Option<TempPath>,
}

pub async fn prepare(turn: &Turn) -> Prepared {
    let mut turn = turn.clone();
    let prepared = spawn_blocking(move || {
        let withheld = billing::enforce(&mut turn);
        let notice =
            |name| format!("{name} is withheld from the agent, so that the subscription pays.");
        let mut notices: Vec<_> = withheld.iter().map(notice).collect();
        let file = adapter::of(turn.agent.protocol)
            .instrument(&mut turn)
            .unwrap_or_else(|error| {
                notices.push(format!("Subagents' tokens cannot be counted: {error}"));
                None
            });
        let attachment = prompt_files::attach(&mut turn);
        Prepared {
            turn,
            notices,
            attachment,
            _file: file,
        }
    });
    match prepared.await.map_err(|error| error.try_into_panic()) {
        Ok(prepared) => prepared,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task.
        Err(Err(_)) => pending().await,
    }
}
