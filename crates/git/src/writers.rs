//! Files that a running program is writing, such as Ralph's own redirected output or a server's log.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The files under `folder` that are open for writing, as far as this user may know.
pub(crate) fn files_being_written(folder: &Path) -> BTreeSet<PathBuf> {
    ralph_process::writers(folder)
        .into_iter()
        .map(|(file, _)| file)
        .collect()
}
