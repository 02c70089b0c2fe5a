//! Making checkpoints. Each is staged in an index of its own, so one that a hook refuses leaves no trace.

pub mod git_command;
mod remove_user_files;

use std::path::PathBuf;

use ralph_model::Oid;

use super::Checkout;
use crate::disk;
use crate::error::Result;
use crate::path::{GitPath, tagged};
use crate::repo::index::Index;

impl Checkout {
    /// Stages the last snapshot, with the guarded files in `with` as they are on disk, and returns the tree.
    pub fn stage(&mut self, with: &[PathBuf]) -> Result<Oid> {
        self.cache.staged = None;
        let parent = self.branch.require_tip()?;
        self.branch.clear_stale_locks()?;
        if self.cache.tree.is_none() || self.cache.commit.is_some() {
            self.snapshot()?;
        }
        let mut files = self.committable(with)?;
        self.withhold_undecodable(&mut files)?;
        let staging = self.staging_index();
        staging.copy_from(&self.index)?;
        staging.add(&files)?;
        let tree = if files.is_empty() {
            self.indexed_tree()?
        } else {
            staging.write_tree()?
        };
        self.cache.staged = Some((parent, tree.clone()));
        Ok(tree)
    }

    /// Whether commits are signed, which takes `git commit`. Returns true if that cannot be determined.
    pub fn signs_commits(&self) -> bool {
        self.repo.signs_commits().unwrap_or(true)
    }

    /// Commits the staged `tree` without `git commit`, which saves a shim and a look at every file.
    pub fn commit_staged(&mut self, tree: &Oid, message: &str) -> Result<()> {
        let parent = self.branch.require_tip()?;
        self.recheck_refs()?;
        self.branch.commit(&parent, tree, message).map(drop)
    }

    /// Updates the indexes once the commit is made. Returns the commit and its tree, which a hook may have changed.
    pub fn finish_commit(&mut self) -> Result<(Oid, Oid)> {
        let commit = self.without_user_files(self.branch.require_tip()?)?;
        let staged = self.cache.staged.take();
        let staged = staged.filter(|(parent, _)| *parent != commit && !self.has_hooks());
        self.sync_with_commit(&commit, staged.map(|(_, tree)| tree))?;
        Ok((commit, self.indexed_tree()?))
    }

    /// Moves the branch and the indexes back to `base`. The files stay as they are.
    pub fn uncommit(&mut self, base: &Oid) -> Result<()> {
        self.cache.staged = None;
        self.branch.clear_stale_locks()?;
        match self.branch.require_tip() {
            Ok(head) if head == *base || self.repo.parent_of(&head)?.as_ref() == Some(base) => {
                self.branch.move_to(Some(&head), base)?;
                self.sync_indexes(base)
            }
            // More has happened than the one commit.
            _ => self.repair(base, "during-commit").map(drop),
        }
    }

    /// Whether a commit runs any of the user's code. Returns true if that cannot be determined.
    pub fn has_hooks(&self) -> bool {
        self.repo.has_hooks().unwrap_or(true)
    }

    /// Commits the work and these guarded files without hooks. With nothing to commit, returns `HEAD`.
    pub fn commit_all(&mut self, message: &str, with: &[PathBuf]) -> Result<Oid> {
        self.snapshot()?;
        let tree = self.stage(with)?;
        self.cache.staged = None;
        let mut commit = self.branch.require_tip()?;
        if tree != self.repo.tree_of(&commit)? {
            commit = self.branch.commit(&commit, &tree, message)?;
        }
        self.sync_with_commit(&commit, Some(tree))?;
        Ok(commit)
    }

    /// Makes both indexes hold a new commit. `staged` is its tree, if the staging index is known to hold just that.
    fn sync_with_commit(&mut self, commit: &Oid, staged: Option<Oid>) -> Result<()> {
        if let Some(tree) = staged {
            self.index.copy_from(&self.staging_index())?;
            self.repo.objects.remember_tree(commit, &tree);
            self.cache.tree = Some(tree);
            self.cache.commit = Some(commit.clone());
        }
        self.sync_indexes(commit)
    }

    fn staging_index(&self) -> Index {
        Index::new(&self.repo, self.state_dir.join("staging-index"))
    }

    /// Returns the files in `with` that are tracked or not ignored. Git is asked about each only once.
    fn committable(&mut self, with: &[PathBuf]) -> Result<Vec<GitPath>> {
        let paths = self.repo.paths_of(with).into_iter();
        let (mut files, unknown): (Vec<_>, Vec<_>) =
            paths.partition(|path| self.cache.committable.contains_key(path));
        files.retain(|path| self.cache.committable.get(path) == Some(&true));

        const LIST: &str = "ls-files -z -t -c -o --exclude-standard";
        for (tag, path) in tagged(&self.index.list(LIST, &unknown)?) {
            match tag {
                _ if path.as_folder().is_some() => {}
                b'?' if self.state.ignored.covers(&path) => {}
                // A file outside a sparse checkout's cone has not been deleted.
                b'S' if !self.repo.exists(&path) => {}
                _ => files.push(path),
            }
        }
        for path in unknown {
            if disk::metadata(&self.repo.file(&path)).is_some_and(|meta| !meta.is_dir()) {
                let is_committable = files.contains(&path);
                self.cache.committable.insert(path, is_committable);
            }
        }
        files.retain(|path| !self.is_unreachable(path));
        Ok(files)
    }

    /// Makes a commit on top of the branch, which stays where it is. It holds `tree`, with the guarded files as they
    /// are committed, or as they are on disk if they are among `with`.
    pub fn draft_commit(&mut self, tree: &Oid, with: &[PathBuf], message: &str) -> Result<Oid> {
        let parent = self.branch.require_tip()?;
        let staged = self.stage(with)?;
        self.cache.staged = None;
        let mut edits = self.repo.edits(&parent, tree)?;
        edits.retain(|edit| !self.is_guarded(&edit.path));
        let staged = self.repo.edits(&parent, &staged)?.into_iter();
        edits.extend(staged.filter(|edit| self.is_guarded(&edit.path)));
        let tree = self.edited_tree(&parent, &edits)?;
        self.repo.commit_tree(&tree, &[parent], message)
    }

    /// Commits the changes in the tree without hooks, except an earlier run's unfinished work. Returns None if
    /// there are no other changes.
    pub fn commit_pending(&mut self, message: &str) -> Result<Option<Oid>> {
        let parent = self.branch.require_tip()?;
        let now = self.snapshot()?;
        let mut edits = self.repo.edits(&parent, &now)?;
        edits.retain(|edit| !self.cache.inherited.contains(&edit.path));
        if edits.is_empty() {
            return Ok(None);
        }
        let tree = self.edited_tree(&parent, &edits)?;
        let commit = self.branch.commit(&parent, &tree, message)?;
        self.sync_indexes(&commit).map(|()| Some(commit))
    }
}
