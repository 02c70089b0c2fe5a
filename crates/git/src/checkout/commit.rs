//! Checkpoints. They are staged in an index of their own, so one that is refused leaves no trace.

pub(crate) mod git_command;
mod remove_user_files;

use std::path::PathBuf;

use ralph_model::Oid;

use super::Checkout;
use crate::disk;
use crate::error::Result;
use crate::path::GitPath;
use crate::repo::index::Index;
use crate::repo::locks;

impl Checkout {
    /// Readies the last snapshot, with these guarded files as they are on disk, and returns the tree.
    pub fn stage(&mut self, with: &[PathBuf]) -> Result<Oid> {
        self.known.staged = None;
        let parent = self.require_branch()?;
        locks::clear_stale(&self.repo, &self.branch)?;
        if self.known.tree.is_none() || self.known.commit.is_some() {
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
        self.known.staged = Some((parent, tree.clone()));
        Ok(tree)
    }

    /// Whether only `git commit` will do, because there are hooks to run or a signature to make.
    pub fn needs_git_commit(&self) -> bool {
        self.has_hooks() || self.repo.signs_commits().unwrap_or(true)
    }

    /// Commits the staged `tree` without that, which spares a shim and a look at every file.
    pub fn commit_staged(&mut self, tree: &Oid, message: &str) -> Result<()> {
        let parent = self.require_branch()?;
        self.recheck_refs()?;
        let commit = self
            .repo
            .commit_tree(tree, std::slice::from_ref(&parent), message)?;
        self.repo.move_branch(&self.branch, Some(&parent), &commit)
    }

    /// Brings the indexes along once the commit is made. Returns it and its tree, which a hook may have changed.
    pub fn finish_commit(&mut self) -> Result<(Oid, Oid)> {
        let commit = self.without_personal(self.require_branch()?)?;
        let staged = self
            .known
            .staged
            .take()
            .filter(|(parent, _)| *parent != commit && !self.has_hooks());
        self.accept(&commit, staged.map(|(_, tree)| tree))?;
        Ok((commit, self.indexed_tree()?))
    }

    /// Takes the branch and the indexes back to `base`. The files stay as they are.
    pub fn uncommit(&mut self, base: &Oid) -> Result<()> {
        self.known.staged = None;
        locks::clear_stale(&self.repo, &self.branch)?;
        match self.require_branch() {
            Ok(head) if head == *base || self.repo.parent_of(&head)?.as_ref() == Some(base) => {
                self.repo.move_branch(&self.branch, Some(&head), base)?;
                self.settle(base)
            }
            // More has happened than the one commit.
            _ => self.repair(base, "during-commit").map(drop),
        }
    }

    /// Whether a commit runs any of the user's code. True if that cannot be told.
    pub fn has_hooks(&self) -> bool {
        self.repo.has_hooks().unwrap_or(true)
    }

    /// Commits the work and these guarded files without hooks. With nothing to commit, returns `HEAD`.
    pub fn commit_all(&mut self, message: &str, with: &[PathBuf]) -> Result<Oid> {
        self.snapshot()?;
        let tree = self.stage(with)?;
        self.known.staged = None;
        let mut commit = self.require_branch()?;
        if tree != self.repo.tree_of(&commit)? {
            let parent = commit;
            commit = self
                .repo
                .commit_tree(&tree, std::slice::from_ref(&parent), message)?;
            self.repo
                .move_branch(&self.branch, Some(&parent), &commit)?;
        }
        self.accept(&commit, Some(tree))?;
        Ok(commit)
    }

    /// Settles on a new commit. `staged` is its tree, if the staging index is known to hold just that.
    fn accept(&mut self, commit: &Oid, staged: Option<Oid>) -> Result<()> {
        if let Some(tree) = staged {
            self.index.copy_from(&self.staging_index())?;
            self.repo.memo.note_tree(commit, &tree);
            self.known.tree = Some(tree);
            self.known.commit = Some(commit.clone());
        }
        self.settle(commit)
    }

    fn staging_index(&self) -> Index {
        Index::new(&self.repo, self.state_dir.join("staging-index"))
    }

    /// The files in `with` that are tracked or not ignored. Git is asked about each only once.
    fn committable(&mut self, with: &[PathBuf]) -> Result<Vec<GitPath>> {
        let root = &self.repo.root;
        let paths = with.iter().filter_map(|path| GitPath::inside(root, path));
        let (mut files, unknown): (Vec<_>, Vec<_>) =
            paths.partition(|path| self.known.committable.contains_key(path));
        files.retain(|path| self.known.committable.get(path) == Some(&true));

        for entry in self
            .index
            .list("ls-files -z -t -c -o --exclude-standard", &unknown)?
        {
            match entry.bytes() {
                [.., b'/'] => {}
                [b'?', b' ', path @ ..] if self.state.ignored.covers(&GitPath::new(path)) => {}
                // Outside a sparse checkout's cone, which is no deletion.
                [b'S', b' ', path @ ..] if !disk::exists(&root.join(GitPath::new(path))) => {}
                [_, b' ', path @ ..] => files.push(GitPath::new(path)),
                _ => {}
            }
        }
        for path in unknown {
            if disk::metadata(&root.join(&path)).is_some_and(|meta| !meta.is_dir()) {
                let is_committable = files.contains(&path);
                self.known.committable.insert(path, is_committable);
            }
        }
        files.retain(|path| !self.is_beyond_git(path));
        Ok(files)
    }

    /// Makes a commit on top of the branch, which stays where it is. It holds `tree`, with the guarded files as they
    /// are committed, or as they are on disk if they are among `with`.
    pub fn draft_commit(&mut self, tree: &Oid, with: &[PathBuf], message: &str) -> Result<Oid> {
        let parent = self.require_branch()?;
        let staged = self.stage(with)?;
        self.known.staged = None;
        let mut edits = self.repo.edits(&parent, tree)?;
        edits.retain(|edit| !self.is_guarded(&edit.path));
        edits.extend(
            self.repo
                .edits(&parent, &staged)?
                .into_iter()
                .filter(|edit| self.is_guarded(&edit.path)),
        );
        self.repo
            .commit_tree(&self.edited_tree(&parent, &edits)?, &[parent], message)
    }

    /// Commits the changes in the tree, without hooks, but for an earlier run's unfinished work. None if there are
    /// no others.
    pub fn commit_pending(&mut self, message: &str) -> Result<Option<Oid>> {
        let parent = self.require_branch()?;
        let now = self.snapshot()?;
        let mut edits = self.repo.edits(&parent, &now)?;
        edits.retain(|edit| !self.known.inherited.contains(&edit.path));
        if edits.is_empty() {
            return Ok(None);
        }
        let tree = self.edited_tree(&parent, &edits)?;
        let commit = self
            .repo
            .commit_tree(&tree, std::slice::from_ref(&parent), message)?;
        self.repo
            .move_branch(&self.branch, Some(&parent), &commit)?;
        self.settle(&commit).map(|()| Some(commit))
    }
}
