//! Looking for damage before sled sees the files.
//!
//! sled takes the first bad message in its log for the end of a torn write. It zeroes all that follows
//! and opens without an error, so afterwards it is too late to refuse.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::error::Result;
use crate::folder::{Folder, Synced};
use crate::segment::{self, Extent, Slot};

/// How many segments to check beyond those that sled will replay. Older ones it leaves alone, and
/// checks as it reads them.
const OLDER_SEGMENTS: u64 = 16;

#[derive(PartialEq, Eq)]
pub(crate) enum Health {
    Intact,
    /// A segment has gone, as happens both in sled's housekeeping and by damage. Reading everything shows which.
    Unknown,
}

/// Checks that all that was synced is still in `file`. It changes nothing.
pub(crate) fn inspect(folder: &Folder, file: &File, synced: Synced) -> Result<Health> {
    let slots = Slot::all(file)?;
    if let Some(index) = slots.iter().position(|slot| *slot == Slot::Garbled) {
        let byte = index as u64 * segment::BYTES;
        return Err(folder.damaged(format!("`sled/db` is garbled at byte {byte}")));
    }
    let oldest =
        last_snapshot(&folder.sled())?.saturating_sub((OLDER_SEGMENTS + 1) * segment::BYTES);
    let mut reached = 0;
    let segments = Vec::from_iter(slots.into_iter().filter_map(Slot::segment));
    for &segment in segments.iter().filter(|segment| segment.start >= oldest) {
        let extent = Extent::of(segment, file)?;
        if !extent.is_full && extent.end < synced.position {
            let byte = segment.offset + (extent.end - segment.start);
            return Err(folder.damaged(format!("`sled/db` is garbled or cut short at byte {byte}")));
        }
        reached = reached.max(extent.end);
    }
    if reached < synced.position {
        return Err(folder.damaged("`sled/db` has lost its latest writes"));
    }
    if (segments.len() as u64) < synced.segments {
        return Ok(Health::Unknown);
    }
    Ok(Health::Intact)
}

/// Returns the position in the log from which sled will replay it.
fn last_snapshot(sled: &Path) -> io::Result<u64> {
    let mut last = 0;
    for entry in fs::read_dir(sled)? {
        let name = entry?.file_name();
        let position = name
            .to_str()
            .and_then(|name| u64::from_str_radix(name.strip_prefix("snap.")?, 16).ok());
        last = last.max(position.unwrap_or(0));
    }
    Ok(last)
}

/// Removes snapshots that a crash or a full disk left half-written. sled would never open again with one.
pub(crate) fn remove_unfinished_snapshots(sled: &Path) -> io::Result<()> {
    for entry in fs::read_dir(sled)? {
        let path = entry?.path();
        if path.extension() == Some("generating".as_ref()) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
