//! What was ignored when a person last had the checkout, whatever has become of `.gitignore` since.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::path::{GitPath, fields};
use crate::repo::Repo;
use crate::repo::index::Index;

/// What is in the working tree and not in an index.
#[derive(Default)]
pub(crate) struct Survey {
    pub untracked: Vec<GitPath>,
    /// Files, and folders that are ignored as a whole.
    pub ignored: Vec<GitPath>,
    /// Folders that are repositories of their own.
    pub repositories: Vec<GitPath>,
}

impl Survey {
    pub fn of(index: &Index) -> Result<Self> {
        let status = index.git(
            "status --porcelain -z -uall --ignored=matching --no-renames --ignore-submodules=all",
        );
        let mut survey = Self::default();
        for entry in fields(&status.bytes()?) {
            match entry {
                [b'?', b'?', b' ', folder @ .., b'/'] => {
                    survey.repositories.push(GitPath::new(folder))
                }
                [b'?', b'?', b' ', path @ ..] => survey.untracked.push(GitPath::new(path)),
                [b'!', b'!', b' ', path @ .., b'/'] | [b'!', b'!', b' ', path @ ..] => {
                    survey.ignored.push(GitPath::new(path));
                }
                _ => {}
            }
        }
        Ok(survey)
    }
}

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

pub(crate) fn compile(patterns: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in patterns.lines() {
        // To git, braces are plain characters, and a broken pattern matches nothing.
        builder
            .add_line(None, &line.replace('{', "[{]").replace('}', "[}]"))
            .ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
