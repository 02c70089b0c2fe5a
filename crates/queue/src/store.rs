//! The queue's items in the executor's store, and their environments beside it. Every call blocks.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use ralph_files::json;
use ralph_ipc::{Home, random};
use ralph_model::queue::{QueueStatus, QueuedFinish};
use ralph_model::{Env, RunId, text};
use ralph_store::{Store, Table};

use crate::decide::{self, State, World};
use crate::item::{Change, Item};

const UNDER_WAY: &str = "changes";

#[derive(Clone)]
pub struct QueueStore {
    store: Store,
    items: Table<Item>,
    /// The changes of an action that has several, for as long as only some may have been made.
    under_way: Table<Vec<Change>>,
}

impl QueueStore {
    pub fn new(store: &Store) -> Self {
        Self {
            store: store.clone(),
            items: store.table("queue"),
            under_way: store.table("queue-changes"),
        }
    }

    /// Completes the changes that a crash has cut short, and returns the items.
    pub fn recover(&self) -> Result<State> {
        if let Some(changes) = self.under_way.get(UNDER_WAY)? {
            self.make(&changes)?;
            self.under_way.remove(UNDER_WAY)?;
        }
        self.load()
    }

    fn load(&self) -> Result<State> {
        let items = self.items.values("")?.into_iter().map(Change::from);
        Ok(items
            .chain(self.under_way.get(UNDER_WAY)?.unwrap_or_default())
            .collect())
    }

    /// Returns once all the changes are on the disk. After a crash, all have been made or none.
    pub fn save(&self, changes: &Vec<Change>) -> Result<()> {
        let write = || {
            if changes.len() > 1 {
                self.under_way.put(UNDER_WAY, changes)?;
                self.make(changes)?;
                self.under_way.remove(UNDER_WAY)?;
            } else {
                self.make(changes)?;
            }
            self.store.sync()
        };
        write().context("cannot write the queue")
    }

    fn make(&self, changes: &[Change]) -> Result<(), ralph_store::Error> {
        changes.iter().try_for_each(|change| match change {
            Change::Put(item) => self.items.put(item.id.as_str(), item),
            Change::Remove(id) => self.items.remove(id.as_str()),
        })
    }
}

/// Returns how the queue in `store` stands, while no executor runs it.
pub fn stored_status(store: &Store) -> Result<QueueStatus> {
    let (state, world) = at_rest(store)?;
    Ok(decide::status(&state, &world, None))
}

/// The same for the finishing of one run.
pub fn stored_finish(store: &Store, run: &RunId) -> Result<QueuedFinish> {
    let (state, world) = at_rest(store)?;
    Ok(decide::queued_finish(&state, &world, run))
}

fn at_rest(store: &Store) -> Result<(State, World)> {
    let world = World::new(Timestamp::now(), random::run_id());
    Ok((QueueStore::new(store).load()?, world))
}

/// The environments that items were added with. They hold keys, so each is a private file, and goes with its last item.
#[derive(Clone)]
pub struct Environments(PathBuf);

impl Environments {
    pub fn new(home: &Home) -> Self {
        Self(home.queue_envs())
    }

    /// Items that were added from one shell share a file.
    pub fn name_of(env: &Env) -> String {
        format!(
            "{:016x}.json",
            text::digest(serde_json::json!(env).to_string().as_bytes())
        )
    }

    pub fn save(&self, env: &Env) -> Result<()> {
        let file = self.0.join(Self::name_of(env));
        if file.exists() {
            return Ok(());
        }
        let saved = fs::create_dir_all(&self.0).and_then(|()| json::save_private(&file, env));
        saved.with_context(|| format!("cannot write {}", file.display()))
    }

    pub fn load(&self, name: &str) -> Result<Env> {
        let file = self.0.join(name);
        json::load(&file).with_context(|| {
            format!("cannot read {}, which has the item's environment; `ralph queue resume` with its id gives it yours", file.display())
        })
    }

    pub fn keep_only(&self, names: &HashSet<String>) {
        for file in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if file
                .file_name()
                .to_str()
                .is_none_or(|name| !names.contains(name))
                && let Err(error) = fs::remove_file(file.path())
            {
                tracing::warn!("cannot remove {}: {error}", file.path().display());
            }
        }
    }
}
