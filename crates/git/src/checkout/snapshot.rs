//! Making a git tree of the working tree, and keeping the indexes in step with the branch.

use std::fs;

use ralph_model::Oid;

use super::Checkout;
use crate::disk::{self, Stamp};
use crate::error::Result;
use crate::path::{GitPath, tagged};

impl Checkout {
    /// Returns the attempt's work on top of the last commit, as a tree. Starts one process if nothing has changed.
    pub fn snapshot(&mut self) -> Result<Oid> {
        self.collect_steps()?;
        self.review_user_files()?;
        self.follow_cone()?;
        self.report_hidden_edits()?;
        let git = self.index.git("ls-files -z -t -m -o --exclude-standard");
        let listed = git.args(self.left_out_options()).paths()?;
        let mut changed = Vec::new();
        let mut new = Vec::new();
        let mut gone = Vec::new();
        let mut repositories = Vec::new();
        for (tag, path) in tagged(&listed) {
            match (tag, path.as_folder()) {
                (b'?', Some(folder)) if self.is_new_submodule(&folder) => new.push(folder),
                (b'?', Some(folder)) => repositories.push(folder),
                (b'?', None) if self.is_work(&path) => new.push(path),
                (b'?', None) => {}
                _ if self.is_guarded(&path) => {}
                _ if self.is_unreachable(&path) => gone.push(path),
                _ => changed.push(path),
            }
        }
        if self.ignore_tool_output(&mut new)? | self.ignore_tool_output(&mut repositories)? {
            self.save()?;
        }
        self.cache.repositories = repositories;
        self.make_reachable(&[&changed[..], &new].concat())?;
        self.withhold(&mut changed, &mut new)?;
        // New files last: one may lie in a folder that has taken a tracked file's place.
        changed.append(&mut new);
        if !changed.is_empty() || !gone.is_empty() {
            self.cache.forget_index();
            self.index.remove(&gone)?;
            self.index.add(&changed)?;
            disk::persist(&self.repo.files(&changed))?;
        }
        let tree = self.indexed_tree()?;
        changed.retain(|path| self.repo.exists(&path.join(b".git")));
        self.keep_submodule_commits(&tree, &changed);
        Ok(tree)
    }

    /// Whether an untracked file is the attempt's.
    fn is_work(&self, path: &GitPath) -> bool {
        !self.is_guarded(path)
            && !self.is_user_file(path)
            && !self.state.ignored.covers(path)
            && disk::is_readable(&self.repo.file(path))
    }

    /// Whether a tracked path now lies behind a link, or is a pipe or the like. Git refuses to look at those.
    pub(super) fn is_unreachable(&self, path: &GitPath) -> bool {
        let is_special =
            |meta: fs::Metadata| !(meta.is_file() || meta.is_dir() || meta.is_symlink());
        self.repo.obstacle_above(path).is_some()
            || disk::metadata(&self.repo.file(path)).is_some_and(is_special)
    }

    fn is_new_submodule(&self, folder: &GitPath) -> bool {
        let declared = fs::read_to_string(self.repo.file(".gitmodules")).unwrap_or_default();
        let is_declared = |line: &str| line.trim() == format!("path = {folder}");
        let place = self.repo.file(folder);
        let head = || {
            self.repo
                .program
                .command(&place, "rev-parse -q --verify HEAD")
        };
        declared.lines().any(is_declared) && self.is_work(folder) && head().run().is_ok()
    }

    /// Returns the tree that the private index holds.
    pub(super) fn indexed_tree(&mut self) -> Result<Oid> {
        let tree = self.cache.tree_in(&self.index)?;
        Ok(self.cache.tree.insert(tree).clone())
    }

    /// Makes the private index hold `commit`, so that the next snapshot starts afresh from there.
    pub(super) fn load_index(&mut self, commit: &Oid) -> Result<()> {
        if self.cache.commit.as_ref() == Some(commit) {
            return Ok(());
        }
        let tree = self.repo.objects.known_tree(commit);
        if tree.is_none() || self.cache.tree != tree {
            self.cache.forget_index();
            self.cache.committable.clear();
            self.index.read(commit)?;
            self.index.refresh()?;
        }
        self.cache.tree = tree;
        self.cache.commit = Some(commit.clone());
        Ok(())
    }

    /// Makes both indexes hold `commit`. If another process has locked the real one, the next call updates that.
    pub(super) fn sync_indexes(&mut self, commit: &Oid) -> Result<()> {
        self.load_index(commit)?;
        if !self.is_published(commit) && self.publish_index()? {
            self.cache.published = Some((commit.clone(), self.real_index_stamp()));
        }
        Ok(())
    }

    /// Whether the real index was given `commit`, and has not been touched since.
    pub(super) fn is_published(&self, commit: &Oid) -> bool {
        self.cache.published == Some((commit.clone(), self.real_index_stamp()))
    }

    fn real_index_stamp(&self) -> Option<Stamp> {
        Stamp::of(&self.repo.index().file)
    }
}
