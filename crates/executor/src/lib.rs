//! Ralph's runs: workflows, verification, checkpoints, limits and obeying decisions.
//!
//! Each layer uses only those above it in this table. The first three do no I/O and read no clock.
//!
//! | Module | Its job |
//! |---|---|
//! | `workflow` | Says what work is wanted: stories, a task, hats, an exploration or a plan |
//! | `run` | Folds the journal into a run's state, which includes its workflow's |
//! | `decide` | Picks the one next action |
//! | `store` | Keeps the journal, and snapshots of runs |
//! | `jobs` | Does one thing to the world, and reports it as events |
//! | `driver` | Records each action, syncs, and then carries it out |
//! | `daemon` | Serves the socket, and keeps a driver for every live run |

mod daemon;
mod decide;
mod disk;
mod driver;
mod failpoint;
mod failure;
mod guarded_files;
mod jobs;
mod launch;
mod live_turns;
mod notices;
pub mod retention;
mod run;
pub mod sandbox;
mod shared;
mod shared_limits;
mod step_socket;
mod store;
pub mod thoughts;
mod workflow;

use std::fs;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
pub use daemon::serve;
pub use jobs::{plan_digest, preview};
pub use launch::{
    find_payers, merged_into, non_utf8_variables, preflight, project_root, require_utf8, resolve,
};
pub use store::{Archive, Restore};

/// Runs blocking work off the runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    ralph_process::try_blocking(work).await?
}

/// Writes a file in the state folder, making its folder if need be.
fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, contents))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Locks a mutex whose data stays valid if a holder panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
