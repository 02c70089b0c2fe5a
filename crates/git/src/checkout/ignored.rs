//! What counts as ignored: all that was when the user last had the checkout, whatever has become of `.gitignore` since.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::gitignore::Gitignore;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk;
use crate::error::Result;
use crate::gitignore::compile;
use crate::path::GitPath;
use crate::repo::Repo;
use crate::repo::index::Index;
use crate::repo::status::Unindexed;
use crate::tool_output::{has_output_name, output_folders};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ignored {
    paths: BTreeSet<GitPath>,
    /// The patterns of each folder that has any. Those of the top begin with the ones from outside the tree.
    patterns: BTreeMap<GitPath, String>,
    #[serde(skip)]
    matchers: OnceLock<BTreeMap<GitPath, Gitignore>>,
}

impl Ignored {
    /// Adds what is ignored now. The patterns that are recorded for a folder already stay as they were.
    pub fn record(&mut self, repo: &Repo, index: &Index, unindexed: &Unindexed) -> Result<()> {
        let read = |file: &Path| {
            let text = disk::read_text(file).unwrap_or_default();
            format!("{}\n", text.trim_start_matches('\u{feff}'))
        };
        let [global, local] = repo.exclude_files()?;
        let top = read(&global) + &read(&local) + &read(&repo.file(".gitignore"));
        self.patterns.entry(GitPath::default()).or_insert(top);

        let tracked = index.git("ls-files -z").paths()?;
        let files = [&tracked, &unindexed.untracked, &unindexed.ignored].into_iter();
        for file in files.flatten().filter(|file| file.is_ignore_file()) {
            let folder = file.folders().next().unwrap_or_default();
            let patterns = self.patterns.entry(folder);
            patterns.or_insert_with(|| read(&repo.file(file)));
        }
        self.matchers.take();
        self.protect(unindexed.ignored.iter().cloned());
        Ok(())
    }

    pub fn protect(&mut self, paths: impl IntoIterator<Item = GitPath>) {
        self.paths.extend(paths);
    }

    pub fn recorded(&self) -> impl Iterator<Item = &GitPath> {
        self.paths.iter()
    }

    /// Whether `path` is protected by name, and not just by a pattern.
    pub fn has_recorded(&self, path: &GitPath) -> bool {
        self.paths.contains(path) || path.folders().any(|folder| self.paths.contains(&folder))
    }

    /// Whether `file` is protected by name or by a pattern.
    pub fn covers(&self, file: &GitPath) -> bool {
        self.has_recorded(file) || self.is_under_pattern(file, false)
    }

    /// Whether a pattern matches `path` or a folder above it.
    pub fn is_under_pattern(&self, path: &GitPath, is_folder: bool) -> bool {
        self.matches(path, is_folder) || path.folders().any(|folder| self.matches(&folder, true))
    }

    /// Whether a pattern matches `path` itself. As in git, the innermost folder with a matching pattern decides.
    fn matches(&self, path: &GitPath, is_folder: bool) -> bool {
        let matchers = self.matchers.get_or_init(|| {
            self.patterns
                .iter()
                .map(|(folder, it)| (folder.clone(), compile(it)))
                .collect()
        });
        let mut verdicts = path
            .folders()
            .chain([GitPath::default()])
            .filter_map(|folder| {
                let matcher = matchers.get(&folder)?;
                let below = &path.bytes()[folder.bytes().len()..];
                let below = below.strip_prefix(b"/").unwrap_or(below);
                Some(matcher.matched(GitPath::new(below), is_folder))
            });
        verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Checkout {
    /// Treats these files as ignored, unless git tracks them: they are never committed, undone or removed.
    pub fn treat_as_ignored(&mut self, files: &[PathBuf]) -> Result<()> {
        let mut new = self.repo.paths_of(files);
        self.ignored_files
            .release(&self.repo, &self.state_dir, &new)?;
        new.retain(|file| !self.state.ignored.covers(file) && !self.is_guarded(file));
        if new.is_empty() {
            return Ok(());
        }
        new.iter()
            .for_each(|file| self.state.user_files.forget(file));
        self.state.ignored.protect(new);
        self.save()
    }

    /// Removes all that is ignored, Ralph's own files aside. It is only for a worktree that Ralph has made.
    pub fn remove_ignored(&mut self) -> Result<()> {
        self.snapshot()?;
        let mut found = self.index.unindexed()?;
        found.untracked.retain(|it| self.state.ignored.covers(it));
        let in_submodules = self.repo.ignored_in_submodules()?;
        let mut pending = [found.ignored, found.untracked, in_submodules].concat();
        self.ignored_files
            .release(&self.repo, &self.state_dir, &pending)?;
        let ours = self.ralphs_paths();
        while let Some(path) = pending.pop() {
            let place = self.repo.file(&path);
            if ours.iter().any(|it| path.is_within(it)) {
                continue;
            }
            if !disk::is_folder(&place) {
                disk::remove(&place)?;
            } else if ours.iter().any(|it| it.is_within(&path)) {
                pending.extend(self.repo.paths_of(&disk::entries(&place)?));
            } else {
                disk::remove_folder(&place)?;
            }
        }
        Ok(())
    }

    /// Takes tools' output out of `untracked` and treats it as ignored from now on, unless the project tracks some of
    /// it. Returns whether there was any.
    pub(super) fn ignore_tool_output(&mut self, untracked: &mut Vec<GitPath>) -> Result<bool> {
        let mut found = Vec::from_iter(output_folders(&self.repo.root, untracked));
        let files = untracked.iter().filter(|it| has_output_name(it.as_ref()));
        found.extend(files.cloned());

        let tracked = self.index.tracked(&found)?;
        found.retain(|path| !tracked.iter().any(|file| file.is_within(path)));
        self.record_caches(&mut found);
        if found.is_empty() {
            return Ok(false);
        }
        self.state.ignored.protect(found);
        untracked.retain(|path| !self.state.ignored.covers(path));
        Ok(true)
    }

    /// Treats the `untracked` files that are open for writing as ignored. A log changes with no agent at work, and
    /// a copy put in its place would cut its writer off.
    pub(super) fn ignore_what_is_being_written(&mut self, untracked: &mut Vec<GitPath>) {
        if untracked.is_empty() {
            return;
        }
        let open = disk::files_being_written(&self.repo.root);
        for log in untracked.extract_if(.., |path| open.contains(&self.repo.file(&*path))) {
            self.state.user_files.forget(&log);
            self.state.ignored.protect([log]);
        }
    }
}
