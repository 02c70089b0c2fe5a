//! When a file last changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::disk;

/// Whether `path` has changed after `time`. For a missing file, the folder that it was in decides.
pub fn is_newer(path: &Path, time: SystemTime) -> bool {
    path.ancestors()
        .find_map(changed_at)
        .is_some_and(|changed| changed > time)
}

/// Whether `folder` was moved to its place after `time`, which changes the times of no file in it.
pub fn was_moved_after(folder: &Path, time: SystemTime) -> bool {
    let modified = disk::metadata(folder).and_then(|meta| meta.modified().ok());
    changed_at(folder).is_some_and(|changed| changed > time)
        && modified.is_some_and(|modified| modified <= time)
}

/// Returns the inode's change time, which `mv`, `cp -p` and `touch -d` cannot set back.
pub fn changed_at(path: &Path) -> Option<SystemTime> {
    let meta = disk::metadata(path)?;
    let seconds = meta.ctime().try_into().ok()?;
    let nanoseconds = meta.ctime_nsec().try_into().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(seconds, nanoseconds))
}
