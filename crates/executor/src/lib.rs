//! Ralph's runs: workflows, verification, checkpoints, limits and obeying decisions.
//!
//! `run` folds the journal into a run's state, and `decide` says what comes next; neither does I/O or
//! reads a clock. `driver` records each decision and then acts on it through `jobs`, whose results are
//! the next events. `daemon` serves the socket and keeps a driver for every live run.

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
mod shared;
mod store;
pub mod thoughts;
mod trailers;
mod workflow;

pub use daemon::serve;
pub use jobs::plan_digest;
pub use launch::{find_payers, non_utf8_variables, preflight, project_root, require_utf8, resolve};
pub use store::{Archive, Restore};

/// Runs blocking work off the runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    ralph_process::try_blocking(work).await?
}

/// Locks a mutex whose data stays sound if a holder panics.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
