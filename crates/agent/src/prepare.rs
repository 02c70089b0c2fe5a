//! What is done to a turn before it starts, so that the right account pays for it, all of it is counted, and its
//! prompt arrives unchanged.

use std::io;

use tempfile::{TempDir, TempPath};

use crate::turn::Turn;
use crate::{adapter, billing, prompt_files};

pub struct Prepared {
    pub turn: Turn,
    /// What to say in the turn's log.
    pub notices: Vec<String>,
    /// The folder that holds the prompt, if it needs one. The turn cannot start without it.
    pub prompt_files: io::Result<Option<TempDir>>,
    /// A file that the agent was given. Dropping it removes it.
    _file: Option<TempPath>,
}

/// Blocking.
pub fn prepare(mut turn: Turn) -> Prepared {
    let withheld = billing::enforce(&mut turn);
    let notice =
        |name| format!("{name} is withheld from the agent, so that the subscription pays.");
    let mut notices: Vec<_> = withheld.iter().map(notice).collect();
    let instrumented = adapter::of(turn.agent.protocol).instrument(&mut turn);
    let file = instrumented.unwrap_or_else(|error| {
        notices.push(format!("Subagents' tokens cannot be counted: {error}"));
        None
    });
    Prepared {
        prompt_files: prompt_files::attach(&mut turn),
        turn,
        notices,
        _file: file,
    }
}
