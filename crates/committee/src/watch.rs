//! The watchers. They measure, and decide nothing.

mod file_changes;
mod other_writers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use ralph_git::Repo;
use ralph_ipc::request::{ListTurns, TurnActivity};
use ralph_ipc::{Home, saved_env, socket};
use ralph_model::turn::Step;
use ralph_model::{RunId, StepId, text};

pub use self::file_changes::FileWatcher;
use self::file_changes::{Context, WatchedTree};
use self::other_writers::Writers;
use crate::blocking;
use crate::decide::job::MeasureSpec;
use crate::decide::readings::{Disk, Measurement, Reading};
use crate::decide::run_view::RunView;
use crate::time::between;

/// How long the executor has to say what its agents are doing.
const PATIENCE: Duration = Duration::from_secs(2);
const PROCESSES_LISTED: usize = 20;

/// Measures one run. Dropping it gives up the run's watches, and blocks.
pub struct RunWatcher {
    home: Home,
    watcher: Arc<FileWatcher>,
    folders: Mutex<BTreeMap<StepId, WatchedTree>>,
}

/// What is to be measured.
struct Subject {
    run: RunId,
    look: MeasureSpec,
    stall: Duration,
    checkout: PathBuf,
    turns: Vec<WatchedTurn>,
}

struct WatchedTurn {
    turn: StepId,
    dir: PathBuf,
    quiet_since: Timestamp,
}

impl RunWatcher {
    pub fn new(home: Home, watcher: Arc<FileWatcher>) -> Self {
        Self {
            home,
            watcher,
            folders: Mutex::default(),
        }
    }

    pub fn measure(
        self: Arc<Self>,
        view: &RunView,
        look: MeasureSpec,
    ) -> impl Future<Output = Measurement> + use<> {
        let turns = view.lanes.iter().filter_map(|(id, lane)| {
            let turn = lane.turn.as_ref()?;
            let dir = match turn.step {
                Step::Review => self.home.clone_of(&view.run, *id),
                _ => lane.attempt.as_ref()?.dir.clone(),
            };
            Some(WatchedTurn {
                turn: turn.id,
                dir,
                quiet_since: turn.activity.quiet_since,
            })
        });
        let turns = turns.collect();
        let subject = Subject {
            run: view.run.clone(),
            look,
            stall: view.settings.stall,
            checkout: view.dir.clone(),
            turns,
        };
        async move {
            let activity = activity(&self.home).await;
            blocking(move || self.take_measurement(&subject, activity)).await
        }
    }

    fn take_measurement(
        &self,
        subject: &Subject,
        activity: Option<Vec<TurnActivity>>,
    ) -> Measurement {
        lock(&self.folders).retain(|turn, _| subject.turns.iter().any(|place| place.turn == *turn));
        let turns = activity.map(|activity| {
            let readings = subject.turns.iter().filter_map(|place| {
                let activity = activity
                    .iter()
                    .find(|activity| activity.turn == place.turn)?;
                Some((place.turn, self.read(subject, place, activity)?))
            });
            readings.collect()
        });
        let disks = [&subject.checkout, self.home.root()]
            .into_iter()
            .filter_map(disk);
        Measurement {
            at: subject.look.at,
            turns,
            disk: disks.min_by_key(|disk| disk.headroom()),
        }
    }

    fn read(
        &self,
        subject: &Subject,
        place: &WatchedTurn,
        activity: &TurnActivity,
    ) -> Option<Reading> {
        let shim = activity.shim?;
        let sample = ralph_process::sample(shim)?;
        let MeasureSpec { at, thorough } = subject.look;
        // The files matter only once an agent is quiet. Starting halfway leaves nothing to do at the deadline.
        let files_matter = thorough || between(place.quiet_since, at) >= subject.stall / 2;
        let processes = sample.processes.iter().take(PROCESSES_LISTED);
        Some(Reading {
            last_output: activity.last_output,
            waits_until: activity.waits_until,
            last_change: files_matter
                .then(|| self.last_change(subject, place, shim))
                .flatten(),
            repeats: activity.repeats,
            cpu: sample.cpu,
            rss_bytes: sample.rss_bytes,
            processes: processes
                .map(|p| format!("{} {} ({})", p.pid, text::line(&p.name, 40), p.state))
                .collect(),
        })
    }

    fn last_change(&self, subject: &Subject, place: &WatchedTurn, shim: u32) -> Option<Timestamp> {
        // Git and the kernel name files by their real paths.
        let dir = place
            .dir
            .canonicalize()
            .unwrap_or_else(|_| place.dir.clone());
        let context = || {
            let tracked = self
                .tracked_files(&subject.run, &dir)
                .unwrap_or_else(|error| {
                    tracing::debug!(
                        "cannot list the tracked files of {}: {error:#}",
                        dir.display()
                    );
                    Vec::new()
                });
            let tree = ralph_process::sample(shim)
                .into_iter()
                .flat_map(|sample| sample.processes);
            let agent = Vec::from_iter(tree.map(|process| process.pid).chain([shim]));
            Context {
                tracked: tracked.into_iter().collect(),
                writers: Writers::of(&dir, &agent),
            }
        };
        let mut folders = lock(&self.folders);
        let folder = folders
            .entry(place.turn)
            .or_insert_with(|| self.watcher.folder(&dir));
        folder.last_change(subject.look.thorough, context)
    }

    fn tracked_files(&self, run: &RunId, dir: &Path) -> anyhow::Result<Vec<PathBuf>> {
        let env = saved_env::load(&self.home.run_env(run))?;
        Ok(Repo::open(dir, &env)?.tracked_files()?)
    }
}

/// What the executor's agents are doing, or `None` if it does not answer promptly.
pub async fn activity(home: &Home) -> Option<Vec<TurnActivity>> {
    tokio::time::timeout(PATIENCE, socket::call(home, &ListTurns))
        .await
        .ok()?
        .ok()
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
