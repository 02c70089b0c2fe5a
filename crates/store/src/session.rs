//! sled, from one opening to its closing, with the checks and the syncs that it lacks.

use std::fs::{self, File};
use std::path::Path;
use std::{io, panic};

use sled::{Batch, Db, Tree};

use crate::error::Result;
use crate::folder::{Folder, Synced};
use crate::inspect::{self, Health};
use crate::keys::Space;
use crate::segment::{self, Extent, Slot};
use crate::streams;
use crate::values::{self, KeyWrite};

const CACHE_BYTES: u64 = 1 << 20;

pub(crate) struct Session {
    pub db: Db,
    /// sled's file, opened a second time.
    file: File,
    /// The end of its log at the last sync.
    tip: Option<Extent>,
    segments: u64,
}

impl Session {
    pub fn create(folder: &Folder) -> Result<Self> {
        folder.begin_creation()?;
        let mut session = Self::start(folder, &folder.sled())?;
        File::open(folder.sled().join("conf"))?.sync_all()?;
        session.sync(folder)?;
        Ok(session)
    }

    /// Opens an existing store, if it is intact, and makes the `unsynced` changes again.
    pub fn resume(folder: &Folder, unsynced: &[KeyWrite]) -> Result<Self> {
        let of_sled = |error| folder.sled_error(error);
        let synced = folder.synced()?;
        let file = folder.closed_sled()?;
        let health = inspect::inspect(folder, &file, synced)?;
        inspect::remove_unfinished_snapshots(&folder.sled())?;
        if health == Health::Unknown {
            folder.with_trial_copy(|copy| {
                let trial = Self::start(folder, copy)?;
                check_end(&trial.db, synced)
                    .and_then(|()| check_all(&trial.db))
                    .map_err(of_sled)
            })?;
        }

        let mut session = Self::start(folder, &folder.sled())?;
        check_end(&session.db, synced).map_err(of_sled)?;
        // Opening tidies the file, which must not look like a loss next time.
        session.sync(folder)?;
        session.replay(unsynced).map_err(of_sled)?;
        Ok(session)
    }

    fn start(folder: &Folder, dir: &Path) -> Result<Self> {
        let config = sled::Config::new()
            .path(dir)
            .segment_size(segment::BYTES as usize)
            .cache_capacity(CACHE_BYTES)
            .flush_every_ms(None);
        let db = panic::catch_unwind(panic::AssertUnwindSafe(|| config.open()))
            .map_err(|_| folder.damaged("sled cannot make sense of it"))?
            .map_err(|error| folder.sled_error(error))?;
        File::open(dir)?.sync_all()?;
        Ok(Self {
            db,
            file: File::open(dir.join("db"))?,
            tip: None,
            segments: 0,
        })
    }

    /// Makes `changes` in one batch: sled may have kept later ones, which a crash halfway must not undo.
    fn replay(&self, changes: &[KeyWrite]) -> sled::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut batch = Batch::default();
        for (key, value) in changes {
            match value {
                Some(value) => batch.insert(key, value),
                None => batch.remove(key),
            }
        }
        self.db.apply_batch(batch)
    }

    pub fn sync(&mut self, folder: &Folder) -> Result<()> {
        let of_sled = |error| folder.sled_error(error);
        let last_seq = Space::log().last(&self.db).map_err(of_sled)?;
        // This hands the data to the kernel, and no more.
        self.db.flush().map_err(of_sled)?;
        let position = self.follow_log(folder)?;
        self.file.sync_data()?;
        Ok(folder.set_synced(Synced {
            last_seq,
            position,
            segments: self.segments,
        })?)
    }

    /// Finds the end of the log, and syncs the blobs on the way there. Only long keys can cause any.
    fn follow_log(&mut self, folder: &Folder) -> io::Result<u64> {
        if let Some(tip) = &mut self.tip
            && Slot::read(&self.file, tip.segment.offset)? == Slot::Used(tip.segment)
            && !tip.advance(&self.file)?
            && !tip.is_full
        {
            return Ok(tip.end);
        }
        let blobs = folder.sled().join("blobs");
        for entry in fs::read_dir(&blobs)? {
            match File::open(entry?.path()) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                blob => blob?.sync_all()?,
            }
        }
        File::open(blobs)?.sync_all()?;
        let segments = Vec::from_iter(Slot::all(&self.file)?.into_iter().filter_map(Slot::segment));
        self.segments = segments.len() as u64;
        self.tip = segments
            .into_iter()
            .max()
            .map(|segment| Extent::of(segment, &self.file))
            .transpose()?;
        Ok(self.tip.map_or(0, |tip| tip.end))
    }
}

fn check_end(tree: &Tree, synced: Synced) -> sled::Result<()> {
    let last_seq = Space::log().last(tree)?;
    if last_seq < synced.last_seq {
        return Err(values::missing(&format!("record {}", last_seq + 1)));
    }
    Ok(())
}

/// Reads everything, and counts the records.
fn check_all(tree: &Tree) -> sled::Result<()> {
    let mut records = 0;
    for key in tree.iter().keys() {
        records += u64::from(key?.starts_with(Space::log().prefix()));
    }
    if records != Space::log().last(tree)? || records > streams::total(tree)? {
        return Err(values::missing("a part of the log"));
    }
    Ok(())
}
