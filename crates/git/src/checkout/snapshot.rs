//! Seeing the working tree as a git tree, and keeping the indexes in step with the branch.

use std::fs;

use nix::unistd::{AccessFlags, access};
use ralph_model::Oid;

use super::Checkout;
use crate::disk::{self, Stamp};
use crate::error::Result;
use crate::path::{GitPath, fields};
use crate::repo::index::Index;

impl Checkout {
    /// The attempt's work on top of the last commit, as a tree. One process if nothing has changed.
    pub fn snapshot(&mut self) -> Result<Oid> {
        self.review_personal()?;
        self.follow_cone()?;
        self.report_hidden_edits()?;
        let listed = self
            .index
            .git("ls-files -z -t -m -o --exclude-standard")
            .args(self.left_out_options())
            .bytes()?;
        let (mut changed, mut new, mut gone) = (Vec::new(), Vec::new(), Vec::new());
        let mut repositories = Vec::new();
        for entry in fields(&listed) {
            match entry {
                [b'?', b' ', folder @ .., b'/'] => match GitPath::new(folder) {
                    folder if self.is_new_submodule(&folder) => new.push(folder),
                    folder => repositories.push(folder),
                },
                [b'?', b' ', path @ ..] => {
                    new.extend(Some(GitPath::new(path)).filter(|path| self.is_work(path)))
                }
                [_, b' ', path @ ..] => match GitPath::new(path) {
                    path if self.is_guarded(&path) => {}
                    path if self.is_beyond_git(&path) => gone.push(path),
                    path => changed.push(path),
                },
                _ => {}
            }
        }
        if self.ignore_byproducts(&mut new)? | self.ignore_byproducts(&mut repositories)? {
            self.save()?;
        }
        self.known.repositories = repositories;
        self.make_reachable(changed.iter().chain(&new))?;
        self.withhold(&mut changed, &mut new)?;
        // New files last: one may lie in a folder that has taken a tracked file's place.
        changed.append(&mut new);
        if !changed.is_empty() || !gone.is_empty() {
            self.known.tree = None;
            self.known.commit = None;
            self.index.set(gone.iter().map(|path| (path, None)))?;
            self.index.add(&changed)?;
            disk::persist(&self.repo.files(&changed))?;
        }
        let tree = self.indexed_tree()?;
        changed.retain(|path| disk::exists(&self.repo.root.join(path).join(".git")));
        self.hold_submodule_commits(&tree, &changed);
        Ok(tree)
    }

    /// Whether an untracked file is the attempt's.
    fn is_work(&self, path: &GitPath) -> bool {
        let is_readable = || {
            let file = self.repo.root.join(path);
            access(&file, AccessFlags::R_OK).is_ok() || file.is_symlink()
        };
        !self.is_guarded(path)
            && !self.is_personal(path)
            && !self.state.ignored.covers(path)
            && is_readable()
    }

    /// Whether a tracked path now lies behind a link, or is a pipe or the like. Git refuses to look at those.
    pub(crate) fn is_beyond_git(&self, path: &GitPath) -> bool {
        let is_special =
            |meta: fs::Metadata| !(meta.is_file() || meta.is_dir() || meta.is_symlink());
        disk::obstacle_above(&self.repo.root, path).is_some()
            || disk::metadata(&self.repo.root.join(path)).is_some_and(is_special)
    }

    fn is_new_submodule(&self, folder: &GitPath) -> bool {
        let declared = fs::read_to_string(self.repo.root.join(".gitmodules")).unwrap_or_default();
        let has_commit = || {
            let git = self
                .repo
                .program
                .command(&self.repo.root.join(folder), "rev-parse -q --verify HEAD");
            git.run().is_ok()
        };
        declared
            .lines()
            .any(|line| line.trim() == format!("path = {folder}"))
            && self.is_work(folder)
            && has_commit()
    }

    /// The tree that the private index holds.
    pub(crate) fn indexed_tree(&mut self) -> Result<Oid> {
        let tree = self
            .known
            .tree
            .take()
            .map_or_else(|| self.index.write_tree(), Ok)?;
        Ok(self.known.tree.insert(tree).clone())
    }

    /// Makes the private index hold `commit`, so that the next snapshot starts afresh from there.
    pub(crate) fn load(&mut self, commit: &Oid) -> Result<()> {
        if self.known.commit.as_ref() == Some(commit) {
            return Ok(());
        }
        let tree = self.repo.memo.known_tree(commit);
        if tree.is_none() || self.known.tree != tree {
            self.known.tree = None;
            self.known.commit = None;
            self.known.committable.clear();
            self.index.read(commit)?;
            self.index.refresh()?;
        }
        self.known.tree = tree;
        self.known.commit = Some(commit.clone());
        Ok(())
    }

    /// Makes both indexes hold `commit`. If another process has the real one locked, the next call sees to it.
    pub(crate) fn settle(&mut self, commit: &Oid) -> Result<()> {
        self.load(commit)?;
        let real = Index::real(&self.repo).file;
        let current = || Some((commit.clone(), Stamp::of(&real)));
        if self.known.published != current() && self.publish_index()? {
            self.known.published = current();
        }
        Ok(())
    }
}
