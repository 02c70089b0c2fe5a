//! A small value beside a closed store, which spares a reader from opening it.
//!
//! Opening takes time in proportion to the store's size. A digest names the state of the store's files, so
//! it is void after any write, crash or damage, and nothing is lost if it is.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::FORMAT;
use crate::folder::{DIGEST, VOUCHED_FOR};

/// A file's inode and size, and the time of its last change, which nobody can set.
type Stamp = (u64, u64, i64, i64);

#[derive(Serialize, Deserialize)]
struct Digest<T> {
    format: u32,
    stamps: Vec<Stamp>,
    value: T,
}

/// sled must be closed, and the folder locked.
pub(crate) fn write(dir: &Path, value: &impl Serialize) -> io::Result<()> {
    // One that is half-written is no JSON, and so counts as absent.
    fs::write(
        dir.join(DIGEST),
        serde_json::to_vec(&Digest {
            format: FORMAT,
            stamps: stamps(dir)?,
            value,
        })?,
    )
}

/// Returns what was left with the store in `dir`, unless the store has changed since. It locks nothing.
pub fn read_digest<T: DeserializeOwned>(dir: &Path) -> Option<T> {
    let digest: Digest<T> = serde_json::from_slice(&fs::read(dir.join(DIGEST)).ok()?).ok()?;
    (digest.format == FORMAT && digest.stamps == stamps(dir).ok()?).then_some(digest.value)
}

fn stamps(dir: &Path) -> io::Result<Vec<Stamp>> {
    let stamp = |file: fs::Metadata| (file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    VOUCHED_FOR
        .iter()
        .map(|name| fs::metadata(dir.join(name)).map(stamp))
        .collect()
}
