//! A small value beside a closed store, so that a reader need not open the store.
//!
//! Opening takes time in proportion to the store's size. A digest names the state of the store's files, so
//! any write, crash or damage makes it invalid, and the reader then opens the store.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::FORMAT;
use crate::folder::{DIGEST, DIGESTED_FILES};

/// A file's inode and size, and the time of its last change, which nobody can set.
type Stamp = (u64, u64, i64, i64);

#[derive(Serialize, Deserialize)]
struct Digest<T> {
    format: u32,
    stamps: Vec<Stamp>,
    value: T,
}

/// Saves the digest. sled must be closed, and the folder locked.
pub(crate) fn write(dir: &Path, value: &impl Serialize) -> io::Result<()> {
    let digest = Digest {
        format: FORMAT,
        stamps: stamps(dir)?,
        value,
    };
    // A half-written digest is no JSON, and so counts as absent.
    fs::write(dir.join(DIGEST), serde_json::to_vec(&digest)?)
}

/// Returns what was left with the store in `dir`, unless the store has changed since. It locks nothing.
pub fn read_digest<T: DeserializeOwned>(dir: &Path) -> Option<T> {
    let digest: Digest<T> = serde_json::from_slice(&fs::read(dir.join(DIGEST)).ok()?).ok()?;
    (digest.format == FORMAT && digest.stamps == stamps(dir).ok()?).then_some(digest.value)
}

fn stamps(dir: &Path) -> io::Result<Vec<Stamp>> {
    let stamp = |file: fs::Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    DIGESTED_FILES
        .iter()
        .map(|name| fs::metadata(dir.join(name)).map(stamp))
        .collect()
}
