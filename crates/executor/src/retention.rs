//! What is kept of runs, and for how long. The journal and the vote log are kept for good.
//!
//! Every call blocks. Nothing here opens a store, so a command may sweep beside a running executor.

mod output;
mod refs;
mod saved_work;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use ralph_git::Checkout;
use ralph_ipc::Home;
use ralph_model::status::RunStatus;
use ralph_model::{Env, LaneId, RunId};

pub use self::refs::{Disposition, SavedWork};
pub use self::saved_work::SavedWorkKind;
pub(crate) use self::saved_work::{APPROACH, ROLLED_BACK};

const DAY: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, Debug)]
pub struct RetentionPolicy {
    /// How long after its end a run's output is kept.
    pub output_age: Duration,
    /// Past this, a run's oldest output goes, even while it is live.
    pub run_bytes: u64,
    /// Past this, the oldest output of ended runs goes.
    pub total_bytes: u64,
    /// How long after its end a run's saved work is kept.
    pub work_age: Duration,
    pub level: RemovalLevel,
}

/// How much of the saved work that is old enough is removed. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemovalLevel {
    /// What somebody refused, and what exists elsewhere too.
    Dispensable,
    /// The work of stories that are still blocked.
    Blocked,
    All,
}

impl Default for RetentionPolicy {
    fn default() -> Self {
        Self {
            output_age: 30 * DAY,
            run_bytes: 1 << 30,
            total_bytes: 4 << 30,
            work_age: 90 * DAY,
            level: RemovalLevel::Dispensable,
        }
    }
}

/// One pass over a home.
pub struct Sweep<'a> {
    pub home: &'a Home,
    pub policy: RetentionPolicy,
    pub now: Timestamp,
    /// Whether to remove nothing, and report the same.
    pub dry_run: bool,
}

#[derive(Debug, Default)]
pub struct SweepReport {
    pub output: Vec<Freed>,
    /// Ralph's copies of the user's untracked files, and its private index.
    pub copies: Vec<Freed>,
    /// The folders of such copies that stay, since a file was never given back.
    pub kept_copies: Vec<PathBuf>,
    pub refs: Vec<SavedWork>,
    /// Projects' folders of what no commit could hold, with their files and bytes. Only the user removes them.
    pub folders: Vec<(PathBuf, usize, u64)>,
    /// What could not be looked at or removed.
    pub errors: Vec<String>,
}

#[derive(Debug)]
pub struct Freed {
    pub run: RunId,
    pub files: usize,
    pub bytes: u64,
}

impl Sweep<'_> {
    /// Sweeps output, copies and refs. `runs` must be all that the home has.
    pub fn everything(&self, runs: &[RunStatus], env: &Env) -> SweepReport {
        let mut report = self.output(runs);
        self.copies(runs, &mut report);
        self.refs(runs, env, &mut report);
        report
    }

    fn copies(&self, runs: &[RunStatus], report: &mut SweepReport) {
        for run in runs {
            let is_needed = self.policy.level < RemovalLevel::Blocked && !run.blocked.is_empty();
            if is_needed || !self.ended_before(run, self.policy.work_age) {
                continue;
            }
            let dir = self.home.checkout_state(&run.id, LaneId::CHECKOUT);
            let (files, bytes) = measure(&dir);
            // A checkout that is forgotten has one file, which says so.
            if files <= 1 {
                continue;
            }
            let remove = || match self.policy.level < RemovalLevel::All
                && Checkout::may_hold_sole_copy(&dir)?
            {
                true => Ok(Disposition::Kept),
                false if self.dry_run => Ok(Disposition::Removed),
                false => Checkout::forget(&dir).map(|()| Disposition::Removed),
            };
            match remove() {
                Ok(Disposition::Removed) => report.copies.push(Freed {
                    run: run.id.clone(),
                    files,
                    bytes,
                }),
                Ok(Disposition::Kept) => report.kept_copies.push(dir),
                Err(error) => report.errors.push(error.to_string()),
            }
        }
    }

    fn ended_before(&self, run: &RunStatus, age: Duration) -> bool {
        run.state.has_ended() && self.is_older(run.updated, age)
    }

    fn is_older(&self, time: Timestamp, age: Duration) -> bool {
        Duration::try_from(self.now.duration_since(time)).is_ok_and(|since| since >= age)
    }
}

/// Counts the files under `dir`, and their bytes.
fn measure(dir: &Path) -> (usize, u64) {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let sizes = entries.map(|entry| match entry.metadata() {
        Ok(found) if found.is_dir() => measure(&entry.path()),
        found => (1, found.map_or(0, |found| found.len())),
    });
    sizes.fold((0, 0), |(files, bytes), (more_files, more_bytes)| {
        (files + more_files, bytes + more_bytes)
    })
}
