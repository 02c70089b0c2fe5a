//! Process trees that cannot outlive their owner.
//!
//! Agents start commands in new sessions, so a process group does not hold them. Here every program
//! runs under a *shim*: this same binary, exec'd, which adopts the tree's orphans and ends the whole
//! tree when the program exits, when it is told to, or when its daemon dies.
//!
//! ```text
//! daemon ◄── control socket ──► shim ── program ── whatever that starts
//!    ▲                                     │
//!    └───────── stdin, stdout, stderr ─────┘
//! ```
//!
//! A shim can be killed too. So every process of a tree also inherits a mark in its environment, by
//! which the daemon, or the next one, finds the strays. This holds a careless program, but is no
//! sandbox: one that kills its shim *and* sheds its environment, parent and session gets away.

mod control;
mod ending;
mod keeper;
mod launch;
mod leash;
mod log;
mod oom;
mod outcome;
mod owner;
mod process;
mod program;
mod run;
mod sample;
mod shim;
mod strays;
mod tree;

pub use leash::Leash;
pub use log::{Log, log_tail};
pub use outcome::{Exit, Finish, SpawnError};
pub use owner::{Owner, is_contained};
pub use process::{is_alive, kill};
pub use program::{Program, find_program};
pub use run::run;
pub use sample::{ProcessInfo, Sample, sample};
pub use shim::{SHIM_ARG, shim_main};
pub use tree::Tree;

/// Runs `work` off the async runtime.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller.
        Err(Err(_)) => std::future::pending().await,
    }
}
