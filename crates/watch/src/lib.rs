//! Measures a turn that runs on this machine. The committee and a fleet's workers both do. It decides nothing, and all
//! of it blocks.

mod file_changes;
mod other_writers;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use ralph_model::step::TreeReading;
use ralph_model::text;

pub use self::file_changes::FileWatcher;
use self::file_changes::{ScanInput, WatchedTree};
use self::other_writers::Writers;

const PROCESSES_LISTED: usize = 20;

/// Measures the processes under `shim`, unless that has gone. It does not look at files.
pub fn read_processes(shim: u32) -> Option<TreeReading> {
    let sample = ralph_process::sample(shim)?;
    let processes = sample.processes.iter().take(PROCESSES_LISTED);
    Some(TreeReading {
        last_change: None,
        cpu: sample.cpu,
        rss_bytes: sample.rss_bytes,
        processes: processes
            .map(|p| format!("{} {} ({})", p.pid, text::line(&p.name, 40), p.state))
            .collect(),
    })
}

/// The files in one turn's folder. Dropping it gives up their watches.
pub struct TurnFiles {
    dir: PathBuf,
    tree: WatchedTree,
}

impl TurnFiles {
    pub fn new(watcher: &Arc<FileWatcher>, dir: &Path) -> Self {
        // Git and the kernel name files by their real paths.
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let tree = watcher.tree(&dir);
        Self { dir, tree }
    }

    /// Returns when the agent under `shim` last changed a file. For a folder that is too big to watch it is `None`,
    /// unless `thorough` is set. `tracked` lists the files that git tracks.
    pub fn last_change(
        &mut self,
        shim: u32,
        thorough: bool,
        tracked: impl FnOnce(&Path) -> anyhow::Result<Vec<PathBuf>>,
    ) -> Option<Timestamp> {
        let dir = &self.dir;
        self.tree.last_change(thorough, || {
            let tracked = tracked(dir).inspect_err(|error| {
                tracing::debug!("cannot list tracked files in {}: {error:#}", dir.display())
            });
            let sample = ralph_process::sample(shim);
            let processes = sample.iter().flat_map(|sample| &sample.processes);
            let agent = Vec::from_iter(processes.map(|process| process.pid).chain([shim]));
            ScanInput {
                tracked: tracked.into_iter().flatten().collect(),
                writers: Writers::of(dir, &agent),
            }
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
