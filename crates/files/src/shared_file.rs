//! A text file that several processes change at once, and that people edit by hand.

use std::borrow::Cow;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::atomic::AtomicFile;
use crate::encoding::{decode, normalize_newlines};
use crate::state_files::TEMPORARY_NAME;

/// A larger file is neither read nor changed.
pub const LARGEST: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    /// The request cannot be carried out, for this reason.
    #[error("{0}")]
    Refused(String),
}

/// Has another process write the file, for one that may only read it. Given no text, it only makes the file's folder.
pub type Relay = Arc<dyn Fn(Option<&str>) -> io::Result<()> + Send + Sync>;

#[derive(Clone)]
pub struct SharedFile {
    pub path: PathBuf,
    /// Where a copy of each version is kept.
    pub backup: Option<PathBuf>,
    /// How long a writer waits for the others. One that was frozen with its agent may never finish.
    pub lock_timeout: Duration,
    pub relay: Option<Relay>,
}

impl SharedFile {
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            backup: None,
            lock_timeout: Duration::from_secs(30),
            relay: None,
        }
    }

    /// Returns the text with `\n` for every line end. A missing file is empty.
    ///
    /// Readers need no lock, since the file is replaced whole.
    pub fn read(&self) -> Result<String, Error> {
        let bytes = contents(&self.path).map_err(|cause| self.error(cause))?;
        Ok(normalize_newlines(
            &self.decode(&bytes.unwrap_or_default())?,
        ))
    }

    /// Runs `change` on the text while no other writer can, and stores the result as UTF-8 unless `change` fails.
    /// A file that cannot be decoded is an error, and stays as it is.
    pub fn update<T>(
        &self,
        change: impl FnOnce(&mut String) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.rewrite(|found| {
            let found = self.decode(found.unwrap_or_default())?;
            let mut text = normalize_newlines(&found);
            let result = change(&mut text)?;
            if text == normalize_newlines(&found) {
                text = found.into_owned();
            } else if found.contains("\r\n") {
                text = text.replace('\n', "\r\n");
            }
            Ok((text.into_bytes(), result))
        })
    }

    /// Brings the backup up to date. A file in UTF-16 becomes UTF-8, so that an agent can append to it.
    pub fn back_up(&self) -> Result<(), Error> {
        self.rewrite(|found| {
            let found = found.unwrap_or_default();
            let bytes =
                decode(found).map_or_else(|_| found.into(), |text| text.into_owned().into());
            Ok((bytes, ()))
        })
    }

    /// Restores the backup if the file has gone, or if `is_reset` says so of its bytes. Returns whether it did.
    pub fn recover(&self, is_reset: impl FnOnce(&[u8]) -> bool) -> Result<bool, Error> {
        let backup = || {
            contents(self.backup.as_ref()?)
                .ok()?
                .filter(|bytes| !bytes.is_empty())
        };
        let Some(before) = backup() else {
            return Ok(false);
        };
        let found = contents(&self.path).map_err(|cause| self.error(cause))?;
        if found.is_some_and(|found| have_same_text(&found, &before)) {
            return Ok(false);
        }
        self.rewrite(|found| {
            // Another writer may have changed both files meanwhile.
            let backup = backup().unwrap_or(before);
            Ok(match found {
                Some(found) if found == backup || !is_reset(found) => (found.to_vec(), false),
                _ => (backup, true),
            })
        })
    }

    /// Replaces the file, and its backup, with what `change` makes of the file's bytes.
    fn rewrite<T>(
        &self,
        change: impl FnOnce(Option<&[u8]>) -> Result<(Vec<u8>, T), Error>,
    ) -> Result<T, Error> {
        // A link is written through.
        let path = self
            .path
            .canonicalize()
            .unwrap_or_else(|_| self.path.clone());
        let _lock = self.lock(&path).map_err(|cause| self.error(cause))?;
        let found = contents(&path).map_err(|cause| self.error(cause))?;
        let (bytes, result) = change(found.as_deref())?;
        if bytes != found.unwrap_or_default() {
            self.write(&path, &bytes)
                .map_err(|cause| self.error(cause))?;
        }
        self.update_backup(&bytes);
        Ok(result)
    }

    /// Does what a [`Relay`] asks, whose process holds the lock. No link is followed out of `root`, or into `.git`.
    pub fn write_relayed(&self, root: &Path, text: Option<&str>) -> Result<(), Error> {
        let existing = self
            .path
            .ancestors()
            .find(|it| it.symlink_metadata().is_ok());
        let real = existing.and_then(|it| it.canonicalize().ok());
        let inside = real.as_ref().and_then(|it| it.strip_prefix(root).ok());
        if inside.is_none_or(|it| it.iter().any(|name| name == ".git")) {
            let cause = "a link leads it out of the project, where a confined step may not write";
            return Err(self.error(io::Error::other(cause)));
        }
        let path = self.path.canonicalize().unwrap_or(self.path.clone());
        let written = match text {
            Some(text) => self.write(&path, text.as_bytes()),
            None => path.parent().map_or(Ok(()), fs::create_dir_all),
        };
        written.map_err(|cause| self.error(cause))?;
        if let Some(text) = text {
            self.update_backup(text.as_bytes());
        }
        Ok(())
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        match &self.relay {
            Some(relay) => relay(Some(&String::from_utf8_lossy(bytes))),
            None => AtomicFile::at(path)
                .with_temporary_name(TEMPORARY_NAME)
                .write(bytes),
        }
    }

    fn update_backup(&self, bytes: &[u8]) {
        if let Some(backup) = &self.backup {
            fs::write(backup, bytes).ok();
        }
    }

    fn decode<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, str>, Error> {
        decode(bytes).map_err(|cause| self.error(io::Error::other(cause)))
    }

    /// Locks the file's folder, since that lock outlasts the file's replacement and leaves nothing behind.
    fn lock(&self, path: &Path) -> io::Result<File> {
        let folder = path.parent().unwrap_or(Path::new("."));
        match &self.relay {
            Some(relay) if !folder.exists() => relay(None)?,
            _ => fs::create_dir_all(folder)?,
        }
        let folder = File::open(folder)?;
        let deadline = Instant::now() + self.lock_timeout;
        loop {
            match folder.try_lock() {
                Ok(()) => return Ok(folder),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                    return Err(io::Error::other(
                        "another process is writing it, perhaps a paused one; try again",
                    ));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::File {
            path: self.path.clone(),
            cause,
        }
    }
}

fn contents(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        // Opening a pipe would wait for ever.
        Ok(found) if !found.is_file() => {
            return Err(io::Error::other("it is not a file; move it away"));
        }
        Ok(found) if found.len() > LARGEST => {
            return Err(io::Error::other("it is over 64 MiB; shorten it"));
        }
        _ => {}
    }
    fs::read(path).map(Some)
}

/// Returns whether two versions of a file differ in nothing but their encoding and line ends.
pub fn have_same_text(one: &[u8], other: &[u8]) -> bool {
    let text = |bytes| decode(bytes).ok().map(|text| normalize_newlines(&text));
    one == other || text(one).is_some_and(|one| Some(one) == text(other))
}

/// Returns an id such as `mem-1797672000-3fa9` that `text` does not hold yet.
pub fn fresh_id(prefix: &str, now: jiff::Timestamp, text: &str) -> String {
    let mut tick = now.as_second().unsigned_abs() << 16
        | u64::from(now.subsec_nanosecond().unsigned_abs() >> 14);
    loop {
        let id = format!("{prefix}-{}-{:04x}", tick >> 16, tick & 0xffff);
        if !text.contains(&id) {
            return id;
        }
        tick += 1;
    }
}
