//! Looking for damage before sled sees the files.
//!
//! sled takes the first bad message in its log for the end of a torn write. It zeroes all that follows
//! and opens without a word, so afterwards it is too late to refuse.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::Error;
use crate::folder::{Folder, Synced};
use crate::segment::{self, Extent, Slot};

/// How many segments to check beyond those that sled will replay. Older ones it leaves alone, and
/// checks as it reads them.
const OLDER_SEGMENTS: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    Sound,
    /// A segment has gone, as happens both in sled's housekeeping and by damage. Only reading will tell.
    Doubtful,
}

/// Checks that all that was synced is still in `file`. It changes nothing.
pub(crate) fn inspect(folder: &Folder, file: &File, synced: Synced) -> Result<Finding, Error> {
    let slots = Slot::all(file)?;
    if let Some(index) = slots.iter().position(|slot| *slot == Slot::Garbled) {
        return Err(folder.damaged(format!(
            "`sled/db` is garbled at byte {}",
            index as u64 * segment::BYTES
        )));
    }
    let oldest =
        last_snapshot(&folder.sled())?.saturating_sub((OLDER_SEGMENTS + 1) * segment::BYTES);
    let mut reached = 0;
    for segment in slots
        .iter()
        .filter_map(|slot| slot.segment())
        .filter(|segment| segment.start >= oldest)
    {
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
    let is_whole = slots.iter().filter_map(|slot| slot.segment()).count() as u64 >= synced.segments;
    Ok(if is_whole {
        Finding::Sound
    } else {
        Finding::Doubtful
    })
}

/// The position in the log from which sled will replay it.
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

/// sled would read a snapshot that a crash or a full disk left half-written, and never open again.
pub(crate) fn remove_unfinished_snapshots(sled: &Path) -> io::Result<()> {
    for entry in fs::read_dir(sled)? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|extension| extension == "generating")
        {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
