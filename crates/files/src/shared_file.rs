//! A text file that several processes change at once, and that people edit by hand.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::atomic::AtomicFile;
use crate::encoding::Text;
use crate::state_files::TEMPORARY_NAME;

/// A larger file is neither read nor changed.
pub const LARGEST: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    /// What was asked for cannot be done, and why.
    #[error("{0}")]
    Refused(String),
}

pub struct SharedFile {
    pub path: PathBuf,
    /// Where each version is copied to.
    pub spare: Option<PathBuf>,
    /// How long a writer waits for the others. One that was frozen with its agent may never finish.
    pub patience: Duration,
}

impl SharedFile {
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            spare: None,
            patience: Duration::from_secs(30),
        }
    }

    /// With plain line ends. A missing file is empty. Readers need no lock, since a file is replaced whole.
    pub fn read(&self) -> Result<String, Error> {
        Ok(plain(
            &contents(&self.path)
                .map_err(|cause| self.error(cause))?
                .unwrap_or_default(),
        ))
    }

    /// Lets `change` at the text while no other writer is, and stores what it leaves unless it fails.
    pub fn update<T>(
        &self,
        change: impl FnOnce(&mut String) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.rewrite(|found| {
            let found = found.unwrap_or_default();
            let mut text = plain(&found);
            let result = change(&mut text)?;
            if text == plain(&found) {
                return Ok((found, result));
            }
            let text = if found.as_str().contains("\r\n") {
                text.replace('\n', "\r\n")
            } else {
                text
            };
            Ok((found.with_text(&text), result))
        })
    }

    /// Puts the spare back if the file has gone, or if `is_reset` says so of its text. True if it did.
    pub fn recover(&self, is_reset: impl FnOnce(&str) -> bool) -> Result<bool, Error> {
        let spare = || {
            let spare = contents(self.spare.as_ref()?).ok()??;
            (!spare.as_str().is_empty()).then_some(spare)
        };
        let Some(before) = spare() else {
            return Ok(false);
        };
        if plain(&before) == self.read()? {
            return Ok(false);
        }
        self.rewrite(|found| {
            // Another writer may have had its turn meanwhile.
            let spare = spare().unwrap_or(before);
            Ok(match found {
                Some(found) if found == spare || !is_reset(&plain(&found)) => (found, false),
                _ => (spare, true),
            })
        })
    }

    /// Replaces the file, and its spare, with what `change` makes of it.
    fn rewrite<T>(
        &self,
        change: impl FnOnce(Option<Text>) -> Result<(Text, T), Error>,
    ) -> Result<T, Error> {
        // A link is written through.
        let path = self
            .path
            .canonicalize()
            .unwrap_or_else(|_| self.path.clone());
        let _turn = self.await_turn(&path).map_err(|cause| self.error(cause))?;
        let found = contents(&path).map_err(|cause| self.error(cause))?;
        let (text, result) = change(found.clone())?;
        if text != found.unwrap_or_default() {
            AtomicFile::at(&path)
                .with_temporary_name(TEMPORARY_NAME)
                .write(text.bytes())
                .map_err(|cause| self.error(cause))?;
        }
        if let Some(spare) = &self.spare {
            fs::write(spare, text.bytes()).ok();
        }
        Ok(result)
    }

    /// The lock is on the folder: it outlasts the file's replacement, and leaves nothing behind.
    fn await_turn(&self, path: &Path) -> io::Result<File> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let folder = File::open(folder)?;
        let deadline = Instant::now() + self.patience;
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

fn contents(path: &Path) -> io::Result<Option<Text>> {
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
    let text = Text::decode(&fs::read(path)?);
    if text.is_binary() && str::from_utf8(text.bytes()).is_err() {
        return Err(io::Error::other("it is not text; save the file as UTF-8"));
    }
    Ok(Some(text))
}

/// The text with plain line ends.
pub fn plain(text: &Text) -> String {
    text.as_str().replace("\r\n", "\n").replace('\r', "\n")
}

/// An id such as `mem-1797672000-3fa9` that `text` does not hold yet.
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
