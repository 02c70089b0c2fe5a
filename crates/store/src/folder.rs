//! A store's folder, and the files in it that are not sled's.
//!
//! | Name | Holds |
//! |---|---|
//! | `format` | the format's number; until the store is whole, it is called `creating` |
//! | `synced` | how far the store had got at its last sync |
//! | `reserve` | nothing but room, to be given up when the disk is full |
//! | `digest` | what a reader would find, for as long as nothing else changes |
//! | `sled/` | the data |
//! | `trial/` | for a moment, a copy of the data, on which sled is tried first |

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::statvfs::fstatvfs;

use crate::FORMAT;
use crate::error::{Error, Result};

const FORMAT_FILE: &str = "format";
const CREATING: &str = "creating";
const SYNCED: &str = "synced";
const RESERVE: &str = "reserve";
const SLED: &str = "sled";
const TRIAL: &str = "trial";
pub(crate) const DIGEST: &str = "digest";
/// The files whose change makes a digest invalid.
pub(crate) const DIGESTED_FILES: [&str; 4] = [FORMAT_FILE, SYNCED, "sled/conf", "sled/db"];

const FORMAT_PREFIX: &str = "ralph store format ";
const RESERVE_BYTES: i64 = 2 << 20;
const AMPLE_BYTES: u64 = 64 << 20;
/// Long enough for a command that only reads, or a daemon on its way out, to let go.
const LOCK_WAIT: Duration = Duration::from_secs(2);

/// Returns when the store in `dir` last made a write durable, if there is one. It locks nothing.
pub fn last_sync(dir: &Path) -> Option<SystemTime> {
    fs::metadata(dir.join(SYNCED)).ok()?.modified().ok()
}

/// A folder that this process alone is using.
pub(crate) struct Folder {
    pub path: PathBuf,
    handle: File,
}

impl Folder {
    pub fn create(path: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        Self::lock(path)
    }

    pub fn lock(path: &Path) -> Result<Self> {
        let handle = File::open(path)?;
        wait_for_lock(&handle)?;
        Ok(Self {
            path: path::absolute(path)?,
            handle,
        })
    }

    pub fn sled(&self) -> PathBuf {
        self.path.join(SLED)
    }

    /// Opens sled's file, once the threads of a sled that was closed just now have stopped writing.
    pub fn closed_sled(&self) -> Result<File> {
        let file = File::open(self.sled().join("db")).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => self.damaged("`sled/db` is missing"),
            _ => cause.into(),
        })?;
        wait_for_lock(&file)?;
        file.unlock()?;
        Ok(file)
    }

    /// Gives `work` a copy of sled's folder.
    pub fn with_trial_copy(&self, work: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let trial = self.path.join(TRIAL);
        fs::remove_dir_all(&trial).ok();
        let done = copy_folder(&self.sled(), &trial)
            .map_err(Error::Io)
            .and_then(|()| work(&trial));
        fs::remove_dir_all(&trial).ok();
        done
    }

    /// Returns the store's format, or `None` if there is no store yet. A newer format is refused.
    pub fn format(&self) -> Result<Option<u32>> {
        let Some(marker) = self.read(FORMAT_FILE)? else {
            let has = |name| self.path.join(name).exists();
            if (has(SLED) || has(SYNCED)) && !has(CREATING) {
                return Err(self.damaged("its `format` file is missing"));
            }
            return Ok(None);
        };
        let text = String::from_utf8_lossy(&marker);
        let number = text.trim_end().strip_prefix(FORMAT_PREFIX);
        match number.and_then(|number| number.parse().ok()) {
            Some(found) if found > FORMAT => Err(Error::Newer {
                dir: self.path.clone(),
                found,
            }),
            Some(found) => Ok(Some(found)),
            None => Err(self.damaged("its `format` file is garbled")),
        }
    }

    /// Clears away what an interrupted creation left. No store exists until [`Self::set_format`].
    pub fn begin_creation(&self) -> io::Result<()> {
        File::create(self.path.join(CREATING))?;
        self.handle.sync_all()?;
        if self.sled().exists() {
            fs::remove_dir_all(self.sled())?;
        }
        File::create(self.path.join(SYNCED)).map(drop)
    }

    /// Marks the store, atomically and durably, as being in this release's format.
    pub fn set_format(&self) -> io::Result<()> {
        File::open(self.path.join(SYNCED))?.sync_all()?;
        let creating = self.path.join(CREATING);
        let mut file = File::create(&creating)?;
        file.write_all(format!("{FORMAT_PREFIX}{FORMAT}\n").as_bytes())?;
        file.sync_all()?;
        fs::rename(creating, self.path.join(FORMAT_FILE))?;
        self.handle.sync_all()?;
        self.path
            .parent()
            .map_or(Ok(()), |parent| File::open(parent)?.sync_all())
    }

    pub fn synced(&self) -> Result<Synced> {
        let synced = self.read(SYNCED)?.and_then(|bytes| Synced::decode(&bytes));
        synced.ok_or_else(|| self.damaged("its `synced` file is missing or garbled"))
    }

    /// Writes `synced` within one sector, and so atomically. No fsync is needed: an older value is still true.
    pub fn set_synced(&self, synced: Synced) -> io::Result<()> {
        File::options()
            .write(true)
            .open(self.path.join(SYNCED))?
            .write_all_at(&synced.encode(), 0)
    }

    pub fn has_ample_room(&self) -> bool {
        fstatvfs(&self.handle).is_ok_and(|disk| {
            disk.blocks_available().saturating_mul(disk.fragment_size()) >= AMPLE_BYTES
        })
    }

    /// Sets disk space aside, and returns whether that worked. The store also works with no reserve.
    pub fn keep_reserve(&self) -> bool {
        let allocate = || -> io::Result<()> {
            let file = File::options()
                .append(true)
                .create(true)
                .open(self.path.join(RESERVE))?;
            Ok(fallocate(file, FallocateFlags::empty(), 0, RESERVE_BYTES)?)
        };
        self.has_ample_room() && allocate().is_ok()
    }

    pub fn release_reserve(&self) {
        fs::remove_file(self.path.join(RESERVE)).ok();
    }

    pub fn damaged(&self, cause: impl Into<String>) -> Error {
        Error::Damaged {
            dir: self.path.clone(),
            cause: cause.into(),
        }
    }

    /// Tells a failure of the disk, which may pass, from damage.
    pub fn sled_error(&self, error: sled::Error) -> Error {
        use io::ErrorKind::{NotFound, UnexpectedEof};
        match error {
            sled::Error::Io(cause) if !matches!(cause.kind(), NotFound | UnexpectedEof) => {
                cause.into()
            }
            sled::Error::Io(cause) => self.damaged(cause.to_string()),
            other => self.damaged(other.to_string()),
        }
    }

    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        match fs::read(self.path.join(name)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let from = entry.path();
        let to = to.join(entry.file_name());
        if from.is_dir() {
            copy_folder(&from, &to)?;
        } else {
            fs::copy(from, to)?;
        }
    }
    Ok(())
}

/// Takes the lock on `file`, which lasts until it is closed.
fn wait_for_lock(file: &File) -> Result<()> {
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(cause)) => return Err(cause.into()),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => return Err(Error::Busy),
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(2)),
        }
    }
}

/// How far the store had got at a sync. It reveals lost data, which sled takes for a crash and ignores.
#[derive(Clone, Copy)]
pub(crate) struct Synced {
    pub last_seq: u64,
    /// Where sled's log ended.
    pub position: u64,
    /// How many of the slots in sled's file held a segment.
    pub segments: u64,
}

impl Synced {
    fn encode(self) -> Vec<u8> {
        let mut bytes = [self.last_seq, self.position, self.segments]
            .map(u64::to_le_bytes)
            .concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (&[last_seq, position, segments], _) = bytes.as_chunks() else {
            return None;
        };
        let [last_seq, position, segments] = [last_seq, position, segments].map(u64::from_le_bytes);
        Some(Self {
            last_seq,
            position,
            segments,
        })
        .filter(|synced| synced.encode() == bytes)
    }
}
