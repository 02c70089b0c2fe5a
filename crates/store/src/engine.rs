//! Reopening sled after a failed write, so that a full disk passes, and after much use, to bound its memory.

use sled::Tree;

use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::session::Session;
use crate::values::KeyWrite;

/// Unsynced writes are held in memory, so this many bytes of them cause a sync.
const UNSYNCED_BYTES: usize = 1 << 20;
/// sled is opened afresh after this much traffic. It keeps some 16,000 pages in memory whatever its
/// cache's size, and only on opening does it write the snapshot that makes the next opening quick.
const TRAFFIC_BYTES: usize = 8 << 20;

pub(crate) struct Engine {
    /// `None` from a failure until the next use: sled refuses everything after one failed write.
    session: Option<Session>,
    /// The changes since the last sync, which are made again if sled loses them.
    unsynced: Vec<KeyWrite>,
    unsynced_bytes: usize,
    traffic: usize,
    has_reserve: bool,
    /// Last, so that its lock outlasts sled's.
    pub folder: Folder,
}

impl Engine {
    /// Without a `session`, sled is checked and opened at its first use.
    pub fn new(folder: Folder, session: Option<Session>) -> Self {
        Self {
            session,
            unsynced: Vec::new(),
            unsynced_bytes: 0,
            traffic: 0,
            has_reserve: false,
            folder,
        }
    }

    pub fn read<T>(&mut self, read: impl Fn(&Tree) -> sled::Result<T>) -> Result<T> {
        self.attempt(|session, folder| read(&session.db).map_err(|error| folder.sled_error(error)))
    }

    /// Makes the changes in order.
    pub fn write(&mut self, changes: Vec<KeyWrite>) -> Result<()> {
        if self.unsynced_bytes >= UNSYNCED_BYTES {
            self.sync()?;
        }
        self.read(|tree| {
            changes.iter().try_for_each(|(key, value)| match value {
                Some(value) => tree.insert(key, value).map(drop),
                None => tree.remove(key).map(drop),
            })
        })?;
        for (key, value) in &changes {
            self.unsynced_bytes += key.len() + value.as_ref().map_or(0, |value| value.len());
        }
        self.unsynced.extend(changes);
        Ok(())
    }

    pub fn sync(&mut self) -> Result<()> {
        if self.unsynced.is_empty() {
            return Ok(());
        }
        self.attempt(Session::sync)?;
        self.unsynced = Vec::new();
        self.traffic += std::mem::take(&mut self.unsynced_bytes);
        self.has_reserve = self.has_reserve || self.folder.keep_reserve();
        self.close_after_much_traffic();
        Ok(())
    }

    /// Syncs, and closes sled until its next use.
    pub fn close(&mut self) -> Result<()> {
        self.sync()?;
        self.session = None;
        self.folder.closed_sled().map(drop)
    }

    /// Counts bytes that were read towards the next reopening.
    pub fn count_traffic(&mut self, bytes: usize) {
        self.traffic += bytes;
        // A failure here comes up again at the writer's own sync.
        if self.traffic >= TRAFFIC_BYTES && self.sync().is_ok() {
            self.close_after_much_traffic();
        }
    }

    fn close_after_much_traffic(&mut self) {
        if self.traffic >= TRAFFIC_BYTES && self.folder.has_ample_room() {
            self.traffic = 0;
            self.session = None;
        }
    }

    /// Runs `work` on an open sled, and once more with the reserve released if the disk is full.
    pub fn attempt<T>(&mut self, work: impl Fn(&mut Session, &Folder) -> Result<T>) -> Result<T> {
        match self.attempt_once(&work) {
            Err(error) if error.is_disk_full() => {
                self.folder.release_reserve();
                self.has_reserve = false;
                self.attempt_once(&work)
            }
            done => done,
        }
    }

    fn attempt_once<T>(&mut self, work: impl Fn(&mut Session, &Folder) -> Result<T>) -> Result<T> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => Session::resume(&self.folder, &self.unsynced)?,
        };
        let done = work(&mut session, &self.folder);
        if !matches!(done, Err(Error::Io(_))) {
            self.session = Some(session);
        }
        done
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // A caller that needs to see a failure calls `sync` itself.
        self.sync().ok();
    }
}
