//! The guarded files that the user, rather than an agent, may have changed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use ralph_git::Repo;
use ralph_model::Oid;

use super::{GuardedFiles, committed, is_under, storage};

impl GuardedFiles {
    /// Returns the files in the working tree that differ from their true contents.
    pub fn changed_files(&self) -> Vec<PathBuf> {
        let found = self.found();
        let kept = self.files();
        let paths: BTreeSet<_> = found.keys().chain(kept.keys()).collect();
        let differs =
            |path: &&PathBuf| found.get(*path).map(Vec::as_slice) != kept.get(*path).copied();
        paths.into_iter().filter(differs).cloned().collect()
    }

    /// Returns those of the changed files that are as `commit` has them, as after a switch to it.
    pub fn files_as_in(&self, repo: &Repo, commit: &Oid) -> Result<Vec<PathBuf>> {
        let mut found = self.found();
        let mut alike = Vec::new();
        for path in self.changed_files() {
            if committed(repo, commit, &path)? == found.remove(&path) {
                alike.push(path);
            }
        }
        Ok(alike)
    }

    /// Gives the files in the working tree their true contents, but for those in `theirs`.
    pub fn write_except(&self, theirs: &[PathBuf]) -> Result<()> {
        let found = self.found();
        let mut files = self.files();
        for path in theirs {
            match found.get(path) {
                Some(bytes) => files.insert(path.clone(), bytes),
                None => files.remove(path),
            };
        }
        storage::write_all(&self.root, &self.scope.paths(), &files)
    }

    /// Returns the files with what the commits from `from` to `to` have done to them, and the paths of those changed.
    pub fn with_commits(&self, repo: &Repo, from: &Oid, to: &Oid) -> Result<(Self, Vec<PathBuf>)> {
        let mut guarded = self.clone();
        let paths = self.scope.paths();
        let changes = repo.changes(from, to)?.into_iter();
        let mut changed: Vec<_> = changes.map(|it| PathBuf::from(it.path)).collect();
        changed.retain(|file| is_under(&paths, file));
        for file in &changed {
            guarded.put(file, committed(repo, to, file)?)?;
        }
        Ok((guarded, changed))
    }
}
