//! What is done to a turn before it starts, so that the right account pays for it, all of it is counted, its prompt
//! arrives unchanged, and its sandbox has what it needs.

use std::io;

use ralph_model::sandbox::Mount;
use tempfile::{TempDir, TempPath};

use crate::confine::{self, Absent};
use crate::turn::Turn;
use crate::{adapter, billing, prompt_files};

pub struct Prepared {
    pub turn: Turn,
    /// What to say in the turn's log.
    pub notices: Vec<String>,
    /// The folder that holds the prompt, if it needs one. The turn cannot start without it.
    pub prompt_files: io::Result<Option<TempDir>>,
    pub absent: Absent,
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
    let prompt_files = prompt_files::attach(&mut turn);
    let mut absent = Absent::default();
    if let Some(sandbox) = &mut turn.policy.sandbox {
        let folders = prompt_files.iter().flatten().map(TempDir::path);
        sandbox.show(folders.chain(file.as_deref()).map(Mount::read));
        absent = confine::admit(sandbox, &turn.agent, &turn.env, &turn.dir);
    }
    Prepared {
        prompt_files,
        absent,
        turn,
        notices,
        _file: file,
    }
}
