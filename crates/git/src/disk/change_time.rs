//! When a file last changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::disk;

/// Whether `path` has changed after `time`. A missing file has if the folder that it was in has.
pub fn is_newer(path: &Path, time: SystemTime) -> bool {
    path.ancestors()
        .find_map(changed_at)
        .is_some_and(|changed| changed > time)
}

/// Whether `folder` was moved to its place after `time`, which changes the times of no file in it.
pub(crate) fn was_moved_after(folder: &Path, time: SystemTime) -> bool {
    let modified = disk::metadata(folder).and_then(|meta| meta.modified().ok());
    changed_at(folder).is_some_and(|changed| changed > time)
        && modified.is_some_and(|modified| modified <= time)
}

/// The inode's change time, which `mv`, `cp -p` and `touch -d` cannot set back.
pub(crate) fn changed_at(path: &Path) -> Option<SystemTime> {
    let meta = disk::metadata(path)?;
    let since_epoch = Duration::new(
        meta.ctime().try_into().ok()?,
        meta.ctime_nsec().try_into().ok()?,
    );
    Some(SystemTime::UNIX_EPOCH + since_epoch)
}
