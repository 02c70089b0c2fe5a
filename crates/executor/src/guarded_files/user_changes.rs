//! Guarded files that a person, rather than an agent, may have changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ralph_git::Repo;
use ralph_model::Oid;

use super::{GuardedFiles, committed, storage};

impl GuardedFiles {
    /// The files in the project that are not as they should be.
    pub fn changed_files(&self) -> Vec<PathBuf> {
        let found = storage::read_all(&self.root, &self.scope.paths());
        let kept = self.files();
        let paths: BTreeSet<_> = found.keys().chain(kept.keys()).collect();
        let differs =
            |path: &&PathBuf| found.get(*path).map(Vec::as_slice) != kept.get(*path).copied();
        paths.into_iter().filter(differs).cloned().collect()
    }

    /// Those of the changed files that are as `commit` has them, as after a switch to it.
    pub fn files_as_in(&self, repo: &Repo, commit: &Oid) -> Result<Vec<PathBuf>> {
        let mut found = storage::read_all(&self.root, &self.scope.paths());
        let mut alike = Vec::new();
        for path in self.changed_files() {
            if committed(repo, commit, &path)? == found.remove(&path) {
                alike.push(path);
            }
        }
        Ok(alike)
    }

    /// Makes the project's files what they should be, but for those in `theirs`.
    pub fn write_except(&self, theirs: &[PathBuf]) -> Result<()> {
        let paths = self.scope.paths();
        let mut wanted = self.files();
        let found = storage::read_all(&self.root, &paths);
        wanted.retain(|path, _| !theirs.contains(path));
        wanted.extend(
            theirs
                .iter()
                .filter_map(|path| Some((path.clone(), found.get(path)?.as_slice()))),
        );
        storage::write_all(&self.root, &paths, &wanted)
    }

    /// The same guard, with what the commits from `from` to `to` have done to its files. Also names those files.
    pub fn with_commits(&self, repo: &Repo, from: &Oid, to: &Oid) -> Result<(Self, Vec<PathBuf>)> {
        let mut guarded = self.clone();
        let paths = self.scope.paths();
        let mut changed: Vec<_> = repo
            .changes(from, to)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        changed.retain(|file| paths.iter().any(|path| Path::new(file).starts_with(path)));
        for file in &changed {
            guarded.put(Path::new(file), committed(repo, to, Path::new(file))?)?;
        }
        Ok((guarded, changed.into_iter().map(PathBuf::from).collect()))
    }
}
