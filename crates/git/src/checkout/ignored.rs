//! What was ignored when a person last had the checkout, whatever has become of `.gitignore` since.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use ignore::gitignore::Gitignore;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::error::Result;
use crate::gitignore::compile;
use crate::path::GitPath;
use crate::repo::Repo;
use crate::repo::index::Index;
use crate::repo::status::Survey;
use crate::tool_output::{is_byproduct_folder, is_installed_packages, is_known};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ignored {
    paths: BTreeSet<GitPath>,
    /// The patterns of each folder that has any. The top's begin with those from outside the tree.
    patterns: BTreeMap<GitPath, String>,
    #[serde(skip)]
    matchers: OnceLock<BTreeMap<GitPath, Gitignore>>,
}

impl Ignored {
    /// Adds what is ignored now. Patterns already noted for a folder stay as they were.
    pub fn note(&mut self, repo: &Repo, index: &Index, survey: &Survey) -> Result<()> {
        let read = |file: &Path| {
            let bytes = if file.is_file() {
                fs::read(file).unwrap_or_default()
            } else {
                Vec::new()
            };
            format!(
                "{}\n",
                String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}')
            )
        };
        let [global, local] = repo.exclude_files()?;
        let top = [global, local, repo.root.join(".gitignore")]
            .map(|file| read(&file))
            .concat();
        self.patterns.entry(GitPath::default()).or_insert(top);

        let tracked = index.git("ls-files -z").paths()?;
        let files = tracked
            .iter()
            .chain(&survey.untracked)
            .chain(&survey.ignored);
        for file in files.filter(|file| file.is_ignore_file()) {
            let folder = GitPath::new(file.folders().next().unwrap_or_default());
            self.patterns
                .entry(folder)
                .or_insert_with(|| read(&repo.root.join(file)));
        }
        self.matchers.take();
        self.protect(survey.ignored.iter().cloned());
        Ok(())
    }

    pub fn protect(&mut self, paths: impl IntoIterator<Item = GitPath>) {
        self.paths.extend(paths);
    }

    /// Whether `path` is protected by name, and not just by a pattern.
    pub fn has_noted(&self, path: &GitPath) -> bool {
        self.paths.contains(path) || path.folders().any(|folder| self.paths.contains(folder))
    }

    pub fn covers(&self, file: &GitPath) -> bool {
        let is_ignored =
            |path: &GitPath, is_folder| self.paths.contains(path) || self.matches(path, is_folder);
        is_ignored(file, false)
            || file
                .folders()
                .any(|folder| is_ignored(&GitPath::new(folder), true))
    }

    /// As in git, the innermost folder with something to say decides.
    pub fn matches(&self, path: &GitPath, is_folder: bool) -> bool {
        let matchers = self.matchers.get_or_init(|| {
            self.patterns
                .iter()
                .map(|(folder, patterns)| (folder.clone(), compile(patterns)))
                .collect()
        });
        let mut verdicts = path.folders().chain([&[][..]]).filter_map(|folder| {
            let matcher = matchers.get(folder)?;
            let below = &path.bytes()[if folder.is_empty() {
                0
            } else {
                folder.len() + 1
            }..];
            Some(matcher.matched(GitPath::new(below), is_folder))
        });
        verdicts
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Checkout {
    /// Takes the byproducts out of `untracked` and counts them as ignored from now on, unless the project
    /// tracks something of them. True if there were any.
    pub(crate) fn ignore_byproducts(&mut self, untracked: &mut Vec<GitPath>) -> Result<bool> {
        let folders: BTreeSet<_> = untracked.iter().flat_map(GitPath::folders).collect();
        let folders = folders.into_iter().map(GitPath::new);
        let mut found: Vec<_> = folders
            .filter(|path| {
                is_installed_packages(path) || is_byproduct_folder(&self.repo.root.join(path))
            })
            .collect();
        found.extend(
            untracked
                .iter()
                .filter(|file| is_known(file.as_ref()))
                .cloned(),
        );

        let tracked = self.index.list("ls-files -z", &found)?;
        found.retain(|path| !tracked.iter().any(|file| file.is_within(path)));
        self.note_caches(&mut found);
        if found.is_empty() {
            return Ok(false);
        }
        self.state.ignored.protect(found);
        untracked.retain(|path| !self.state.ignored.covers(path));
        Ok(true)
    }
}
