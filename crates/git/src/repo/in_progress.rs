//! Merges, rebases and the like that have been left unfinished.

use std::path::Path;
use std::time::SystemTime;

use super::Repo;
use crate::disk::{self, changed_at};
use crate::error::{Error, Result};

/// For each operation: its marker, its name, and the command that abandons it without touching a file.
const OPERATIONS: [(&str, &str, &str); 8] = [
    ("rebase-apply/applying", "`git am`", "am --quit"),
    ("rebase-apply", "rebase", "rebase --quit"),
    ("rebase-merge", "rebase", "rebase --quit"),
    ("MERGE_HEAD", "merge", "merge --quit"),
    ("CHERRY_PICK_HEAD", "cherry-pick", "cherry-pick --quit"),
    ("REVERT_HEAD", "revert", "revert --quit"),
    ("sequencer", "cherry-pick", "cherry-pick --quit"),
    ("BISECT_START", "bisection", "bisect reset HEAD"),
];

/// Returns the unfinished operation that a file in `git_dir` marks.
pub fn operation_marked_in(git_dir: &Path) -> Option<&'static str> {
    let mut operations = OPERATIONS.iter();
    let found = operations.find(|(marker, ..)| disk::exists(&git_dir.join(marker)));
    found.map(|(_, name, _)| *name)
}

impl Repo {
    pub(crate) fn operation_in_progress(&self) -> Result<Option<&'static str>> {
        let refs = self.markers_in_reftable()?;
        let mut operations = OPERATIONS.iter();
        let found = operations.find(|(marker, ..)| self.is_marked(marker, &refs));
        Ok(found.map(|(_, name, _)| *name))
    }

    /// Returns the unfinished operation, if it was begun or taken further after `time`.
    pub(crate) fn operation_begun_after(&self, time: SystemTime) -> Result<Option<&'static str>> {
        // `MERGE_MSG` has a file even where the marker is in a reftable.
        let markers = OPERATIONS.iter().map(|(marker, ..)| *marker);
        let is_recent = |file| changed_at(&self.git_dir.join(file)).is_some_and(|at| at > time);
        if markers.chain(["MERGE_MSG"]).any(is_recent) {
            self.operation_in_progress()
        } else {
            Ok(None)
        }
    }

    pub(crate) fn require_no_operation(&self) -> Result<()> {
        self.operation_in_progress()?
            .map_or(Ok(()), |name| Err(Error::InProgress(name)))
    }

    /// Forgets a merge, rebase or the like. The files stay as they are.
    pub(crate) fn abandon_operations(&self) -> Result<()> {
        let refs = self.markers_in_reftable()?;
        for (marker, _, quit) in OPERATIONS {
            // Git's command also puts an autostash on the stash list, but it refuses a half-written state.
            if self.is_marked(marker, &refs) && self.git_with_identity(quit)?.run().is_err() {
                match self.git_dir.join(marker) {
                    folder if disk::is_folder(&folder) => disk::remove_folder(&folder)?,
                    _ if refs.iter().any(|name| name == marker) => self.delete_ref(marker)?,
                    file => disk::remove(&file)?,
                }
            }
        }
        Ok(())
    }

    fn is_marked(&self, marker: &str, refs: &[String]) -> bool {
        disk::exists(&self.git_dir.join(marker)) || refs.iter().any(|name| name == marker)
    }

    /// Returns the markers that are refs in a reftable, and so have no file.
    fn markers_in_reftable(&self) -> Result<Vec<String>> {
        if !disk::is_folder(&self.git_dir.join("reftable")) {
            return Ok(Vec::new());
        }
        let listed = self.git(
            "for-each-ref --include-root-refs --format=%(refname) CHERRY_PICK_HEAD REVERT_HEAD",
        );
        Ok(listed.text()?.lines().map(str::to_owned).collect())
    }
}
