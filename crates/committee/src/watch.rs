//! Measures a run's turns, files and disks. Only this module reads agents' process ids, and it decides nothing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ralph_git::Repo;
use ralph_ipc::request::{ListTurns, TurnActivity};
use ralph_ipc::{Home, socket};
use ralph_model::step::TreeReading;
use ralph_model::turn::Step;
use ralph_model::{RunId, StepId};
use ralph_process::blocking;
use ralph_watch::{FileWatcher, TurnFiles};

use crate::decide::job::MeasureSpec;
use crate::decide::readings::{Disk, Measurement, Reading};
use crate::decide::run_view::RunView;

/// How long the executor has to say what its agents are doing.
const ANSWER_LIMIT: Duration = Duration::from_secs(2);

/// Measures one run. Dropping it gives up the run's watches, and blocks.
pub struct RunWatcher {
    home: Home,
    watcher: Arc<FileWatcher>,
    trees: Mutex<BTreeMap<StepId, TurnFiles>>,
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
        let tree = match &activity.remote {
            Some(measured) => measured.clone(),
            None => self.read_here(target, activity.turn, dir, activity.shim?)?,
        };
        Some(Reading {
            last_output: activity.last_output,
            waits_until: activity.waits_until,
            last_change: tree.last_change,
            repeats: activity.repeats,
            cpu: tree.cpu,
            rss_bytes: tree.rss_bytes,
            processes: tree.processes,
        })
    }

    fn read_here(
        &self,
        target: &MeasureTarget,
        turn: StepId,
        dir: &Path,
        shim: u32,
    ) -> Option<TreeReading> {
        let mut reading = ralph_watch::read_processes(shim)?;
        if target.spec.check_files.contains(&turn) {
            let mut trees = lock(&self.trees);
            let files = trees
                .entry(turn)
                .or_insert_with(|| TurnFiles::new(&self.watcher, dir));
            let tracked = |dir: &Path| self.tracked_files(&target.run, dir);
            reading.last_change = files.last_change(shim, target.spec.thorough, tracked);
        }
        Some(reading)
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
