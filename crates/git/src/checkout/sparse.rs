//! Sparse checkouts, whose cone an agent may change.
//!
//! Git records which files a cone leaves out in the real index only. To the private index a file that has left
//! would look deleted, and one that has come in would go unseen. So a file that has left is brought back, which
//! also lets the gates see it, and one that has come in is watched like any other.

use ralph_model::Oid;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk;
use crate::error::Result;
use crate::path::GitPath;
use crate::repo::Repo;
use crate::repo::config::SPARSE_PATTERNS;
use crate::repo::index::{Index, UNSKIP};

/// The files that `git sparse-checkout` writes. Each working tree has its own.
const FILES: [&str; 2] = [SPARSE_PATTERNS, "config.worktree"];

/// The cone as the user left it.
#[derive(Serialize, Deserialize)]
pub(super) struct Cone {
    /// If false, a file that git skips is one whose local changes the user wants to hide.
    is_sparse: bool,
    files: [Option<Vec<u8>>; 2],
}

impl Cone {
    pub fn of(repo: &Repo) -> Result<Self> {
        Ok(Self {
            is_sparse: repo.is_sparse()?,
            files: read_files(repo)?,
        })
    }
}

fn read_files(repo: &Repo) -> Result<[Option<Vec<u8>>; 2]> {
    let [patterns, config] = FILES.map(|name| disk::read_if_present(&repo.git_dir.join(name)));
    Ok([patterns?, config?])
}

impl Checkout {
    /// Keeps a change of the cone from counting as work, or hiding any. Starts no process if there never was a cone.
    pub(super) fn follow_cone(&mut self) -> Result<()> {
        if !self.was_sparse() && !disk::exists(&self.repo.git_dir.join(SPARSE_PATTERNS)) {
            return Ok(());
        }
        let real = self.repo.index();
        let (skipped, watched) = self.index.skipped_and_watched()?;
        let really_skipped = real.skipped()?;
        // Only after a move does the real index show files that were added before they left, or came in to be deleted.
        let has_moved =
            self.is_cone_changed()? && self.branch.is_checked_out()? && disk::exists(&real.file);
        let is_present = |path: &GitPath| self.repo.exists(path);

        let has_left = |path: &&GitPath| {
            (watched.contains(*path) || has_moved && !skipped.contains(*path))
                && !is_present(path)
                && !self.is_unreachable(path)
        };
        let left: Vec<_> = really_skipped.iter().filter(has_left).cloned().collect();
        // The real index has the agent's latest version of each.
        self.check_out_skipped(&real, &left)?;
        if !self.was_sparse() {
            return Ok(());
        }
        let has_come =
            |path: &GitPath| is_present(path) || has_moved && !really_skipped.contains(path);
        let come: Vec<_> = skipped.into_iter().filter(has_come).collect();
        if !come.is_empty() {
            self.cache.published = None;
        }
        self.index.run_on(UNSKIP, &come)
    }

    /// Checks out the files outside the cone that differ between the snapshot `now` and `work`. The gates would not
    /// see work that is not on disk, and the next snapshot would lose it.
    pub(super) fn bring_into_cone(&mut self, now: &Oid, work: &Oid) -> Result<()> {
        if !self.was_sparse() {
            return Ok(());
        }
        let skipped = self.index.skipped()?;
        let outside = Vec::from_iter(&self.repo.edited_paths(now, work)? & &skipped);
        if outside.is_empty() {
            return Ok(());
        }
        self.check_out_skipped(&self.index, &outside)?;
        self.follow_cone()?;
        // A file that the work deletes must not look, in the real index, as if it had left the cone.
        self.publish_index().map(drop)
    }

    /// Checks out `paths` through a copy of `index`, so that a crash cannot make the files look deleted.
    fn check_out_skipped(&self, index: &Index, paths: &[GitPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let scratch = Index::new(&self.repo, self.state_dir.join("cone-index"));
        scratch.copy_from(index)?;
        scratch.run_on(UNSKIP, paths)?;
        scratch.check_out(paths)
    }

    /// Puts back the settings of the cone, and returns a note about that. The files that have come in stay.
    pub(super) fn restore_cone(&mut self) -> Result<Option<String>> {
        // This must come first, while the real index is still the agent's.
        self.follow_cone()?;
        if !self.is_cone_changed()? {
            return Ok(None);
        }
        let contents = self.state.cone.iter().flat_map(|cone| &cone.files);
        for (name, content) in FILES.iter().zip(contents) {
            let file = self.repo.git_dir.join(name);
            disk::make_room(&file)?;
            if let Some(content) = content {
                disk::write(&file, content)?;
            }
            disk::persist(&[file])?;
        }
        Ok(Some(
            "The agent changed the sparse checkout or the worktree's git settings. They are as they were, and the \
             files that it hid are back."
                .to_owned(),
        ))
    }

    pub(super) fn was_sparse(&self) -> bool {
        self.state.cone.as_ref().is_some_and(|cone| cone.is_sparse)
    }

    fn is_cone_changed(&self) -> Result<bool> {
        let cone = self.state.cone.as_ref();
        cone.map_or(Ok(false), |cone| Ok(read_files(&self.repo)? != cone.files))
    }
}
