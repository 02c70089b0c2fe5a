//! The executor's store: the journal of every run, its snapshots, and the status of the runs at rest.

mod restore;
mod snapshots;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use ralph_ipc::request::Runs;
use ralph_ipc::{DaemonKind, Home};
use ralph_model::event::Launch;
use ralph_model::plan::PlanEdit;
use ralph_model::queue::{QueueStatus, QueuedFinish};
use ralph_model::settings::{CommitteeSettings, RunOptions};
use ralph_model::status::{RunState, RunStatus};
use ralph_model::{Event, Record, RunId};
use ralph_store::{Store, Table};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use self::restore::Restore;
use self::snapshots::Snapshots;
use crate::lock;
use crate::run::Run;

const PAGE: usize = 1_000;
const SNAPSHOT_EVERY: u64 = 2_000;

/// The store, for reading. Commands open it while the executor is down.
pub struct Archive {
    store: Store,
    snapshots: Snapshots,
    /// The runs that need a driver.
    live: Table<()>,
    /// The status of each other run. A run that is in `live` again may have an outdated one here.
    resting: Table<RunStatus>,
}

/// What is left beside a closed store. A reader decodes only the half that it needs.
#[derive(Serialize, Deserialize)]
struct Digest<R, Q> {
    runs: R,
    queue: Q,
}

impl Archive {
    pub fn open(home: &Home) -> Result<Option<Self>> {
        Ok(Store::open_existing(&home.store(DaemonKind::Executor))?.map(Self::new))
    }

    /// Returns the status of `runs` while the executor is down, from the digest if that is valid.
    pub fn last_status(home: &Home, runs: &Runs) -> Result<Vec<RunStatus>> {
        match ralph_store::read_digest(&home.store(DaemonKind::Executor)) {
            Some(Digest::<_, IgnoredAny> { runs: all, .. }) => Ok(select(all, runs)),
            None => Self::open(home)?.map_or(Ok(Vec::new()), |archive| archive.status(runs)),
        }
    }

    /// The same for the queue of `project`, or of all projects.
    pub fn last_queue(home: &Home, project: Option<&Path>) -> Result<QueueStatus> {
        let mut queue = match ralph_store::read_digest(&home.store(DaemonKind::Executor)) {
            Some(Digest::<IgnoredAny, _> { queue, .. }) => queue,
            None => match Self::open(home)? {
                Some(archive) => ralph_queue::stored_status(&archive.store)?,
                None => QueueStatus::default(),
            },
        };
        project
            .into_iter()
            .for_each(|project| queue.keep_only(project));
        Ok(queue)
    }

    pub fn queued_finish(&self, run: &RunId) -> Result<QueuedFinish> {
        ralph_queue::stored_finish(&self.store, run)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    /// Returns what a run was started with.
    pub(crate) fn options(&self, run: &RunId) -> Result<Option<RunOptions>> {
        let first = self.store.read::<Record>(Some(run.as_str()), 0, 1)?.pop();
        Ok(first.and_then(|record| match record.event {
            Event::RunCreated(launch) => Some(launch.options),
            _ => None,
        }))
    }

    fn new(store: Store) -> Self {
        Self {
            snapshots: Snapshots::of(&store),
            live: store.table("live"),
            resting: store.table("resting"),
            store,
        }
    }

    /// Returns the status of `runs`, newest first.
    pub fn status(&self, runs: &Runs) -> Result<Vec<RunStatus>> {
        let mut live = Vec::new();
        for id in self.live_runs()? {
            live.extend(self.load(&id)?.map(|run| interrupted(run.status())));
        }
        self.status_with(live, runs)
    }

    /// Returns a page of the records after `after`. An empty page is the end.
    pub fn records(&self, run: Option<&RunId>, after: u64) -> Result<Vec<Record>> {
        Ok(self.store.read(run.map(RunId::as_str), after, PAGE)?)
    }

    /// Calls `visit` with each of a run's records after `after`.
    pub(crate) fn replay(
        &self,
        run: &RunId,
        mut after: u64,
        mut visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        loop {
            let page = self.records(Some(run), after)?;
            let Some(last) = page.last() else {
                return Ok(());
            };
            after = last.seq;
            page.into_iter().try_for_each(&mut visit)?;
        }
    }

    pub(crate) fn live_runs(&self) -> Result<Vec<RunId>> {
        Ok(self.live.keys("")?.into_iter().map(RunId::from).collect())
    }

    /// Folds a run from its snapshot, if it has a usable one, and its later records.
    fn load(&self, id: &RunId) -> Result<Option<Run>> {
        self.fold(id, self.snapshots.get(id))
    }

    fn fold(&self, id: &RunId, snapshot: Option<Run>) -> Result<Option<Run>> {
        let mut run = snapshot;
        self.replay(id, run.as_ref().map_or(0, |run| run.seq), |record| {
            match (&mut run, &record.event) {
                (Some(run), _) => run.apply(&record),
                (None, Event::RunCreated(launch)) => run = Some(Run::new(&record, launch)),
                (None, _) => bail!("the journal of run {id} does not begin with its creation"),
            }
            Ok(())
        })?;
        Ok(run)
    }

    /// Adds the runs at rest to the live ones in `found`.
    fn status_with(&self, mut found: Vec<RunStatus>, runs: &Runs) -> Result<Vec<RunStatus>> {
        let mut resting = match runs {
            Runs::One(id) => Vec::from_iter(self.resting.get(id.as_str())?),
            Runs::All | Runs::Project(_) => self.resting.values("")?,
        };
        resting.retain(|run| found.iter().all(|live| live.id != run.id));
        for run in resting.iter_mut().filter(|run| run.first_seq == 0) {
            self.complete(run)?;
        }
        found.extend(resting);
        Ok(select(found, runs))
    }

    /// Adds what format 1 did not store with a status: the number that orders the runs, and the run's needs.
    fn complete(&self, status: &mut RunStatus) -> Result<()> {
        status.first_seq = self.store.first_seq(status.id.as_str())?;
        if status.state != RunState::Done
            && let Some(run) = self.load(&status.id)?
        {
            let folded = run.status();
            status.blocked = folded.blocked;
            status.needs = folded.needs;
            status.set_aside = folded.set_aside;
        }
        Ok(())
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        // Without a digest, the next reader only takes longer.
        if let (Ok(runs), Ok(queue)) = (
            self.status(&Runs::All),
            ralph_queue::stored_status(&self.store),
        ) {
            self.store.leave_digest(&Digest { runs, queue }).ok();
        }
    }
}

/// Keeps the statuses that `runs` selects, newest first.
fn select(mut found: Vec<RunStatus>, runs: &Runs) -> Vec<RunStatus> {
    found.retain(|run| match runs {
        Runs::All => true,
        Runs::Project(root) => run.project == *root || run.worktree.as_ref() == Some(root),
        Runs::One(id) => run.id == *id,
    });
    found.sort_by_key(|run| std::cmp::Reverse((run.first_seq, run.started)));
    found
}

fn interrupted(status: RunStatus) -> RunStatus {
    match status.state {
        RunState::Running | RunState::Waiting => RunStatus {
            state: RunState::Interrupted,
            reason: "its executor is down; `ralph resume` starts it".to_owned(),
            active: Vec::new(),
            ..status
        },
        _ => status,
    }
}

/// The store, for the one executor that writes it.
pub struct Journal {
    pub archive: Archive,
    /// Each live run's status and [silence](CommitteeSettings::silence). Appending holds this lock, so
    /// that no reader sees a record before the status that follows from it.
    live: Mutex<BTreeMap<RunId, (RunStatus, Duration)>>,
    /// The shortest of those silences.
    silence: watch::Sender<Duration>,
    synced: watch::Sender<u64>,
}

/// Appends to one run, keeping its state in step.
pub struct Writer<'a> {
    store: &'a Store,
    pub run: &'a mut Run,
    worked: Duration,
    /// Counts the records since the run's last snapshot.
    unsaved: &'a mut u64,
}

impl Writer<'_> {
    /// Records `event`, and folds it in. A changed plan is stored as an edit, where one can express it.
    pub fn append(&mut self, event: Event) -> Result<()> {
        let edit = match (&event, self.run.workflow.backlog()) {
            (Event::PlanChanged { plan }, Some(backlog)) => PlanEdit::between(&backlog.plan, plan),
            _ => None,
        };
        if edit == Some(PlanEdit::default()) {
            return Ok(());
        }
        let event = edit.map_or(event, Event::PlanEdited);
        let record = append(self.store, &self.run.id, self.worked, event)?;
        self.run.apply(&record);
        *self.unsaved += 1;
        Ok(())
    }
}

fn append(store: &Store, run: &RunId, worked: Duration, event: Event) -> Result<Record> {
    let worked_ms = u64::try_from(worked.as_millis()).unwrap_or(u64::MAX);
    let record = |seq| Record {
        seq,
        at: Timestamp::now(),
        run: run.clone(),
        worked_ms,
        event,
    };
    store
        .append(run.as_str(), record)
        .context("cannot write the journal")
}

impl Journal {
    pub fn open(home: &Home) -> Result<Self> {
        let store = Store::open(&home.store(DaemonKind::Executor))?;
        // What a killed executor wrote but did not sync is about to be acted on.
        store.sync()?;
        let archive = Archive::new(store);
        // So that no later request has to fold these runs again.
        for mut status in archive.resting.values("")? {
            if status.first_seq != 0 {
                continue;
            }
            match archive.complete(&mut status) {
                Ok(()) => archive.resting.put(status.id.as_str(), &status)?,
                // One unreadable run must not keep the others from running.
                Err(error) => tracing::warn!("cannot read run {}: {error:#}", status.id),
            }
        }
        Ok(Self {
            synced: watch::Sender::new(archive.store.last_seq()),
            silence: watch::Sender::new(CommitteeSettings::default().silence()),
            live: Mutex::default(),
            archive,
        })
    }

    /// Returns a table beside the journal, which [`Self::sync`] puts on disk along with the next record.
    pub fn table<V>(&self, name: &'static str) -> Table<V> {
        self.archive.store.table(name)
    }

    /// Follows the last record that is safely on disk.
    pub fn synced(&self) -> watch::Receiver<u64> {
        self.synced.subscribe()
    }

    /// Follows how long a daemon may be silent, by the strictest live run's settings.
    pub fn silence(&self) -> watch::Receiver<Duration> {
        self.silence.subscribe()
    }

    fn publish(&self, live: &mut BTreeMap<RunId, (RunStatus, Duration)>, run: &Run) {
        let committee = if run.has_ended() {
            &CommitteeSettings::default()
        } else {
            &run.settings.committee
        };
        live.insert(run.id.clone(), (run.status(), committee.silence()));
        let shortest = live
            .values()
            .map(|(_, silence)| *silence)
            .fold(Duration::MAX, Duration::min);
        self.silence
            .send_if_modified(|silence| std::mem::replace(silence, shortest) != shortest);
    }

    /// Returns the status of `runs`, newest first.
    pub fn status(&self, runs: &Runs) -> Result<Vec<RunStatus>> {
        self.archive.status_with(self.live_status(runs), runs)
    }

    /// Returns the status of those of `runs` that have a driver, as all do that have not ended. It reads no store.
    pub fn live_status(&self, runs: &Runs) -> Vec<RunStatus> {
        let live = lock(&self.live)
            .values()
            .map(|(status, _)| status.clone())
            .collect();
        select(live, runs)
    }

    pub fn create(&self, id: &RunId, launch: Launch) -> Result<Run> {
        self.archive.live.put(id.as_str(), &())?;
        let mut live = lock(&self.live);
        let event = Event::RunCreated(Box::new(launch.clone()));
        let record = append(&self.archive.store, id, Duration::ZERO, event)?;
        let run = Run::new(&record, &launch);
        self.publish(&mut live, &run);
        drop(live);
        self.sync()?;
        Ok(run)
    }

    /// Loads a run for a driver.
    pub fn wake(&self, id: &RunId) -> Result<Option<Run>> {
        let snapshot = self.archive.snapshots.get(id);
        let is_outdated = snapshot.is_none() && self.archive.snapshots.has(id)?;
        let run = self.archive.fold(id, snapshot)?;
        match &run {
            Some(run) => {
                self.archive.live.put(id.as_str(), &())?;
                // After an upgrade, every reader would otherwise fold a paused run from its first record.
                if is_outdated {
                    self.archive.snapshots.put(run)?;
                }
                self.publish(&mut lock(&self.live), run);
            }
            None => self.archive.live.remove(id.as_str())?,
        }
        Ok(run)
    }

    /// Lets `write` append to `run`. Nothing may be done about what it wrote before [`Self::sync`].
    /// `unsaved` counts the records since the run's last snapshot.
    pub fn write<T>(
        &self,
        run: &mut Run,
        worked: Duration,
        unsaved: &mut u64,
        write: impl FnOnce(&mut Writer<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut live = lock(&self.live);
        let mut writer = Writer {
            store: &self.archive.store,
            run,
            worked,
            unsaved,
        };
        let result = write(&mut writer)?;
        self.publish(&mut live, run);
        drop(live);
        if *unsaved >= SNAPSHOT_EVERY {
            *unsaved = 0;
            self.archive.snapshots.put(run)?;
        }
        Ok(result)
    }

    /// Puts everything written so far on disk, and then lets followers have it.
    pub fn sync(&self) -> Result<()> {
        let writers = lock(&self.live);
        let written = self.archive.store.last_seq();
        drop(writers);
        if written > *self.synced.borrow() {
            let synced = self.archive.store.sync();
            synced.context("cannot write the journal")?;
            self.synced
                .send_modify(|synced| *synced = written.max(*synced));
        }
        Ok(())
    }

    /// Saves the state of a run that no longer needs a driver.
    pub fn put_to_rest(&self, run: &Run) -> Result<()> {
        let id = run.id.as_str();
        self.archive.snapshots.put(run)?;
        self.archive.resting.put(id, &run.status())?;
        self.archive.live.remove(id)?;
        lock(&self.live).remove(&run.id);
        Ok(self.archive.store.sync()?)
    }
}
