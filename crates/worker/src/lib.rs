//! `ralph worker`: takes a fleet's steps from Temporal, and runs them as an executor would run its own.
//!
//! | Module | Its job |
//! |---|---|
//! | `serve` | Takes steps while it has slots, and controls for those that it runs |
//! | `activity` | Keeps one step's activity alive with heartbeats, and ends the step when nobody wants it |
//! | `fetch`, `step` | Fetch a step's parcel; run the step, and push what came of it |
//! | `workspaces`, `workspace` | Keep the folders that steps run in |
//!
//! A worker keeps nothing that matters, so it has no journal, and starts afresh each time.

mod activity;
mod exchanges;
mod fetch;
mod live_step;
mod measure;
mod program;
mod returned;
mod serve;
mod socket;
mod step;
mod workspace;
mod workspaces;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ralph_ipc::Home;
use ralph_model::Env;
use ralph_model::fleet::ServerAddress;
use ralph_process::TreeOwner;
use ralph_watch::FileWatcher;

use self::exchanges::Exchanges;
pub use self::serve::serve;
use self::workspaces::Workspaces;

pub struct Options {
    pub temporal: ServerAddress,
    /// How many steps it runs at once.
    pub slots: u32,
    /// The exchanges that it takes steps from. With none, it keeps to the first that it has used.
    pub exchanges: Vec<String>,
}

/// What all of a worker's steps share.
struct Machine {
    home: Home,
    /// The worker's own environment, which its steps get in place of the operator's.
    env: Env,
    owner: TreeOwner,
    exchanges: Exchanges,
    workspaces: Workspaces,
    watcher: Arc<FileWatcher>,
}

impl Machine {
    /// Blocking.
    fn require_room(&self) -> anyhow::Result<()> {
        /// With less free space than this, a failure may well be the disk's.
        const MIN_FREE_BYTES: u64 = 64 << 20;
        let root = self.home.root();
        let disk = nix::sys::statvfs::statvfs(root)?;
        match disk.blocks_available().saturating_mul(disk.fragment_size()) < MIN_FREE_BYTES {
            true => Err(Unfit(format!("has a full disk; make room in {}", root.display())).into()),
            false => Ok(()),
        }
    }
}

/// Why this worker cannot run a step that another might. It continues "worker NAME …", and names the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Unfit(String);

/// Locks a mutex whose data stays valid if a holder panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs blocking work off the runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    ralph_process::try_blocking(work).await?
}
