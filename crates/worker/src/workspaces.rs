//! A worker's folders. Each run has a repository with its history, and workspaces that are kept for their builds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use ralph_fleet::messages::Ticket;
use ralph_git::Exchange;
use ralph_model::{Env, RunId};

use crate::lock;
use crate::workspace::{Purpose, Workspace};

/// The folders of a run that has sent no step for so long are removed.
const KEPT_FOR: Duration = Duration::from_hours(1);
/// So are those of all but so many runs that have no step here.
const IDLE_RUNS_KEPT: usize = 3;

/// Folders by exchange and run, with when each was last in use.
type Runs = BTreeMap<(String, RunId), (Instant, Arc<RunFolder>)>;

pub struct Workspaces {
    root: PathBuf,
    runs: Mutex<Runs>,
    /// Numbers folders and logs, so that no name comes from outside.
    counter: AtomicU64,
}

pub struct RunFolder {
    pub dir: PathBuf,
    /// Locked during a fetch, so that steps do not each fetch the same history.
    history: Mutex<Option<Exchange>>,
    idle: Mutex<Vec<Workspace>>,
    /// The commands of the gates that have passed here.
    pub passed: Mutex<BTreeSet<String>>,
    counter: AtomicU64,
}

impl Workspaces {
    /// Removes what an earlier worker has left in `root`. Blocking.
    pub fn empty(root: PathBuf) -> Result<Self> {
        ralph_git::remove_folder(&root)?;
        let made = fs::create_dir(&root).and_then(|()| root.canonicalize());
        Ok(Self {
            root: made.with_context(|| format!("cannot make {}", root.display()))?,
            runs: Mutex::default(),
            counter: AtomicU64::new(1),
        })
    }

    pub fn new_log(&self) -> PathBuf {
        self.root.join(format!(
            "{}.log",
            self.counter.fetch_add(1, Ordering::Relaxed)
        ))
    }

    pub fn of(&self, ticket: &Ticket) -> Arc<RunFolder> {
        let mut runs = lock(&self.runs);
        let entry = runs.entry((ticket.exchange.clone(), ticket.name.run.clone()));
        let (used, folder) = entry.or_insert_with(|| {
            let folder = RunFolder {
                dir: self
                    .root
                    .join(self.counter.fetch_add(1, Ordering::Relaxed).to_string()),
                history: Mutex::default(),
                idle: Mutex::default(),
                passed: Mutex::default(),
                counter: AtomicU64::new(1),
            };
            (Instant::now(), Arc::new(folder))
        });
        *used = Instant::now();
        folder.clone()
    }

    /// Begins to remove the folders of the runs that seem to be over.
    pub fn remove_unused(&self) {
        let mut runs = lock(&self.runs);
        let mut idle = Vec::new();
        for (key, (used, folder)) in runs.iter_mut() {
            match Arc::strong_count(folder) {
                1 => idle.push((used.elapsed(), key.clone())),
                _ => *used = Instant::now(),
            }
        }
        idle.sort();
        let unused = idle
            .iter()
            .enumerate()
            .filter(|(rank, (age, _))| *rank >= IDLE_RUNS_KEPT || *age > KEPT_FOR);
        for (_, folder) in unused.filter_map(|(_, (_, key))| runs.remove(key)) {
            tokio::task::spawn_blocking(move || {
                if let Err(error) = ralph_git::remove_folder(&folder.dir) {
                    tracing::warn!("cannot remove a run's workspaces: {error}");
                }
            });
        }
    }
}

impl RunFolder {
    /// Fetches the parcel of `ticket`, and returns the repository that has it, unless the exchange does not. Blocking.
    pub fn fetch(&self, ticket: &Ticket, env: &Env) -> ralph_git::Result<Option<Exchange>> {
        let mut history = lock(&self.history);
        let exchange = match history.take() {
            Some(exchange) => exchange,
            None => Exchange::empty(
                &self.dir.join("history"),
                &ticket.exchange,
                &ticket.parcel,
                env,
            )?,
        };
        let exchange = history.insert(exchange);
        let is_there = exchange.fetch(&ticket.name.input_ref(), &ticket.parcel, false)?;
        Ok(is_there.then(|| exchange.clone()))
    }

    /// Takes an idle workspace for `purpose`, if it can the one that the executor's folder `lane` had last, or a new one.
    pub fn take(&self, purpose: Purpose, lane: &std::path::Path) -> Workspace {
        let mut idle = lock(&self.idle);
        let fitting = idle
            .iter()
            .enumerate()
            .filter(|(_, it)| it.purpose == purpose);
        let best = fitting
            .max_by_key(|(_, it)| it.last_lane == lane)
            .map(|(index, _)| index);
        let mut workspace = best.map_or_else(
            || {
                Workspace::new(
                    self.dir
                        .join(self.counter.fetch_add(1, Ordering::Relaxed).to_string()),
                    purpose,
                )
            },
            |index| idle.remove(index),
        );
        lane.clone_into(&mut workspace.last_lane);
        workspace
    }

    /// Keeps a workspace that is in order for a later step.
    pub fn put_back(&self, workspace: Workspace) {
        lock(&self.idle).push(workspace);
    }
}
