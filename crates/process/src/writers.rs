//! Which processes are writing, to which files, and how much.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use procfs::process::{FDPermissions, FDTarget, Process, all_processes};

/// Each file under `folder` that is open for writing, with the process, as far as this user may know. It blocks.
pub fn writers(folder: &Path) -> BTreeSet<(PathBuf, u32)> {
    let mut found = BTreeSet::new();
    for process in all_processes().into_iter().flatten().flatten() {
        for descriptor in process.fd().into_iter().flatten().flatten() {
            if descriptor.mode().contains(FDPermissions::WRITE)
                && let FDTarget::Path(file) = descriptor.target
                && file.starts_with(folder)
            {
                found.insert((file, process.pid.cast_unsigned()));
            }
        }
    }
    found
}

/// How many bytes these processes and the children that they have reaped have written, if that can be known.
pub fn bytes_written(pids: impl IntoIterator<Item = u32>) -> Option<u64> {
    pids.into_iter()
        .map(|pid| Some(Process::new(pid.cast_signed()).ok()?.io().ok()?.wchar))
        .sum()
}
