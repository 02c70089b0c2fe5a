//! Measures a run's turns, files and disks. Only this module reads agents' process ids, and it decides nothing.

mod file_changes;
mod other_writers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use ralph_git::Repo;
use ralph_ipc::request::{ListTurns, TurnActivity};
use ralph_ipc::{Home, socket};
use ralph_model::turn::Step;
use ralph_model::{RunId, StepId, text};
use ralph_process::blocking;

pub use self::file_changes::FileWatcher;
use self::file_changes::{ScanInput, WatchedTree};
use self::other_writers::Writers;
use crate::decide::job::MeasureSpec;
use crate::decide::readings::{Disk, Measurement, Reading};
use crate::decide::run_view::RunView;

/// How long the executor has to say what its agents are doing.
const ANSWER_LIMIT: Duration = Duration::from_secs(2);
const PROCESSES_LISTED: usize = 20;

/// Measures one run. Dropping it gives up the run's watches, and blocks.
pub struct RunWatcher {
    home: Home,
    watcher: Arc<FileWatcher>,
    trees: Mutex<BTreeMap<StepId, WatchedTree>>,
}

/// What is to be measured, and in which folders of this machine.
struct MeasureTarget {
    run: RunId,
    spec: MeasureSpec,
    checkout: PathBuf,
    turn_dirs: BTreeMap<StepId, PathBuf>,
}

impl RunWatcher {
    pub fn new(home: Home, watcher: Arc<FileWatcher>) -> Self {
        Self {
            home,
            watcher,
            trees: Mutex::default(),
        }
    }

    pub fn measure(
        self: Arc<Self>,
        view: &RunView,
        spec: MeasureSpec,
    ) -> impl Future<Output = Measurement> + use<> {
        let turns = view.lanes.iter().filter_map(|(id, lane)| {
            let turn = lane.turn.as_ref()?;
            let dir = match turn.step {
                Step::Review => self.home.review_clone(&view.run, *id),
                _ => lane.attempt.as_ref()?.dir.clone(),
            };
            Some((turn.id, dir))
        });
        let target = MeasureTarget {
            run: view.run.clone(),
            spec,
            checkout: view.dir.clone(),
            turn_dirs: turns.collect(),
        };
        async move {
            let turns = list_turns(&self.home).await;
            blocking(move || self.take_measurement(&target, turns)).await
        }
    }

    fn take_measurement(
        &self,
        target: &MeasureTarget,
        turns: Option<Vec<TurnActivity>>,
    ) -> Measurement {
        lock(&self.trees).retain(|turn, _| target.turn_dirs.contains_key(turn));
        let read = |activity: &TurnActivity| Some((activity.turn, self.read(target, activity)?));
        let disks = [disk(&target.checkout), disk(self.home.root())];
        Measurement {
            at: target.spec.at,
            turns: turns.map(|turns| turns.iter().filter_map(read).collect()),
            disk: disks.into_iter().flatten().min_by_key(|it| it.headroom()),
        }
    }

    fn read(&self, target: &MeasureTarget, activity: &TurnActivity) -> Option<Reading> {
        let dir = target.turn_dirs.get(&activity.turn)?;
        let shim = activity.shim?;
        let sample = ralph_process::sample(shim)?;
        let is_checked = target.spec.check_files.contains(&activity.turn);
        let last_change = is_checked.then(|| self.last_change(target, activity.turn, dir, shim));
        let processes = sample.processes.iter().take(PROCESSES_LISTED);
        Some(Reading {
            last_output: activity.last_output,
            waits_until: activity.waits_until,
            last_change: last_change.flatten(),
            repeats: activity.repeats,
            cpu: sample.cpu,
            rss_bytes: sample.rss_bytes,
            processes: processes
                .map(|p| format!("{} {} ({})", p.pid, text::line(&p.name, 40), p.state))
                .collect(),
        })
    }

    fn last_change(
        &self,
        target: &MeasureTarget,
        turn: StepId,
        dir: &Path,
        shim: u32,
    ) -> Option<Timestamp> {
        // Git and the kernel name files by their real paths.
        let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let input = || {
            let tracked = self.tracked_files(&target.run, &dir).inspect_err(|error| {
                tracing::debug!("cannot list tracked files in {}: {error:#}", dir.display())
            });
            let sample = ralph_process::sample(shim);
            let processes = sample.iter().flat_map(|sample| &sample.processes);
            let agent = Vec::from_iter(processes.map(|process| process.pid).chain([shim]));
            ScanInput {
                tracked: tracked.into_iter().flatten().collect(),
                writers: Writers::of(&dir, &agent),
            }
        };
        let mut trees = lock(&self.trees);
        let tree = trees.entry(turn).or_insert_with(|| self.watcher.tree(&dir));
        tree.last_change(target.spec.thorough, input)
    }

    fn tracked_files(&self, run: &RunId, dir: &Path) -> anyhow::Result<Vec<PathBuf>> {
        let env = self.home.load_run_env(run)?;
        Ok(Repo::open(dir, &env)?.tracked_files()?)
    }
}

/// Returns the executor's running turns, or `None` if it does not answer promptly.
pub async fn list_turns(home: &Home) -> Option<Vec<TurnActivity>> {
    let turns = tokio::time::timeout(ANSWER_LIMIT, socket::call(home, &ListTurns));
    turns.await.ok()?.ok()
}

fn disk(path: &Path) -> Option<Disk> {
    let disk = nix::sys::statvfs::statvfs(path).ok()?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.fragment_size());
    Some(Disk {
        free_bytes: bytes(disk.blocks_available()),
        total_bytes: bytes(disk.blocks()),
    })
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
