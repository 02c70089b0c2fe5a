//! Unpacked packages, shared by every project and by any number of callers at once.
//!
//! A package is a folder with `source/` and a `size` file, whose time is that of its last use. It is
//! made in a draft folder and renamed into place, so it is whole or absent. The cache is locked for
//! lookups and renames, never for a download.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use ralph_ipc::Home;

use super::{Release, disk_error};

const CAPACITY: u64 = 500_000_000;
const SOURCE: &str = "source";
const SIZE: &str = "size";

#[derive(Clone, Debug)]
pub struct SourceCache {
    root: PathBuf,
    capacity: u64,
    /// The user's own cache, which a confined step can only read.
    shared: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Cached {
    pub package: Release,
    pub folder: PathBuf,
    pub bytes: u64,
    pub used: SystemTime,
}

impl SourceCache {
    pub fn of(home: &Home) -> Self {
        Self {
            shared: Some(home.shared_sources()),
            ..Self::at(home.sources(), CAPACITY)
        }
    }

    pub(super) fn at(root: PathBuf, capacity: u64) -> Self {
        Self {
            root,
            capacity,
            shared: None,
        }
    }

    /// Lists the packages, the most recently used first.
    pub fn list(&self) -> Result<Vec<Cached>> {
        let folders = self.folders()?;
        let mut all: Vec<_> = folders.iter().filter_map(|it| describe(it)).collect();
        all.sort_by_key(|cached| Reverse(cached.used));
        Ok(all)
    }

    /// Removes every package, and returns them. Downloads in flight go on.
    pub fn clean(&self) -> Result<Vec<Cached>> {
        if !self.root.exists() {
            return Ok(Vec::new());
        }
        let _lock = lock(&self.root)?;
        self.shrink_to(0)
    }

    /// `fill` gets a scratch folder, the folder to make and the room that it has, and returns what it took.
    pub(super) fn get_or_fill(
        &self,
        package: &Release,
        fill: impl FnOnce(&Path, &Path, u64) -> Result<u64>,
    ) -> Result<PathBuf> {
        let shared = self.shared.as_ref();
        if let Some(cached) = shared.and_then(|root| describe(&root.join(package.key()))) {
            return Ok(cached.folder);
        }
        fs::create_dir_all(&self.root).map_err(disk_error(&self.root))?;
        let place = self.root.join(package.key());
        let guard = lock(&self.root)?;
        if describe(&place).is_some() {
            return touch(&place);
        }
        let draft = tempfile::tempdir_in(&self.root).map_err(disk_error(&self.root))?;
        let _in_use = lock(draft.path())?;
        drop(guard);

        let scratch = draft.path().join("download");
        let made = draft.path().join("package");
        [&scratch, &made]
            .into_iter()
            .try_for_each(fs::create_dir)
            .map_err(disk_error(draft.path()))?;
        let bytes = fill(&scratch, &made.join(SOURCE), self.capacity)?;
        fs::write(made.join(SIZE), bytes.to_string()).map_err(disk_error(&made))?;

        let _lock = lock(&self.root)?;
        // Another caller may have been faster, and may be reading its copy by now.
        if describe(&place).is_none() {
            self.shrink_to(self.capacity.saturating_sub(bytes))?;
            fs::rename(&made, &place).map_err(disk_error(&place))?;
        }
        touch(&place)
    }

    /// Removes the least recently used packages, and what killed callers have left. Needs the lock.
    fn shrink_to(&self, room: u64) -> Result<Vec<Cached>> {
        let mut total = 0_u64;
        let mut evicted = self.list()?;
        evicted.retain(|cached| {
            total = total.saturating_add(cached.bytes);
            total > room
        });
        for cached in &evicted {
            let size = cached.folder.with_file_name(SIZE);
            fs::remove_file(&size).map_err(disk_error(&size))?;
        }
        for folder in &self.folders()? {
            let is_unused = || File::open(folder).is_ok_and(|folder| folder.try_lock().is_ok());
            if describe(folder).is_none() && is_unused() {
                // A draft's owner may be removing it too. What cannot be removed is tried again next time.
                fs::remove_dir_all(folder).ok();
            }
        }
        Ok(evicted)
    }

    fn folders(&self) -> Result<Vec<PathBuf>> {
        match fs::read_dir(&self.root) {
            Ok(entries) => Ok(entries.flatten().map(|entry| entry.path()).collect()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(disk_error(&self.root)(error)),
        }
    }
}

/// Locks `folder` until the result is dropped, or this process ends.
fn lock(folder: &Path) -> Result<File> {
    File::open(folder)
        .and_then(|file| file.lock().map(|()| file))
        .map_err(disk_error(folder))
}

fn describe(place: &Path) -> Option<Cached> {
    let size = place.join(SIZE);
    Some(Cached {
        package: Release::from_key(place.file_name()?.to_str()?)?,
        folder: Some(place.join(SOURCE)).filter(|folder| folder.is_dir())?,
        bytes: fs::read_to_string(&size).ok()?.parse().ok()?,
        used: size.metadata().ok()?.modified().ok()?,
    })
}

fn touch(place: &Path) -> Result<PathBuf> {
    let touched =
        File::open(place.join(SIZE)).and_then(|size| size.set_modified(SystemTime::now()));
    touched
        .map(|()| place.join(SOURCE))
        .map_err(disk_error(place))
}
