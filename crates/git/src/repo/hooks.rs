//! Finding the hooks that a commit must run.
//!
//! Git looks for a relative `core.hooksPath` in each working tree, and finding nothing there is no error. A
//! worktree has tracked files only, so left to itself it would skip the hooks that husky and the like generate.

use std::fs;
use std::path::{Path, PathBuf};

use ralph_model::policy::CommitHookNeeds;
use ralph_model::settings::Gate;

use super::Repo;
use super::index::Index;
use crate::disk::{self, is_executable};
use crate::error::{At, Result};
use crate::gitignore::literal;
use crate::path::GitPath;
use crate::version::Version;

/// The hooks that can refuse a commit.
pub(crate) const CHECKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];
/// The others that `git commit` runs.
const OBSERVERS: [&str; 3] = ["post-commit", "post-index-change", "reference-transaction"];

/// What hook managers read. Without these files most of them pass every commit.
const MANAGER_FILES: [&str; 11] = [
    "/lefthook.*",
    "/lefthook-local.*",
    "/.lefthook*",
    "/.config/lefthook*",
    "/.pre-commit-config.*",
    "/prek.toml",
    "/.husky/",
    "/.huskyrc*",
    "/.overcommit.yml",
    "/.local-overcommit.yml",
    "/.git-hooks/",
];

/// Husky and its imitators generate a folder of this name, whose hooks call the scripts beside it.
const GENERATED: &str = "_";

impl Repo {
    /// Whether a commit would run any of the user's code.
    pub(crate) fn has_hooks(&self) -> Result<bool> {
        Ok(self.config()?.keys().any(|key| key.starts_with("hook."))
            || hooks_in(&self.hooks_folder()?).next().is_some()
            || self.borrowed_hooks()?.is_some())
    }

    /// Git 2.54 brought hooks in the configuration, and only 2.55 a way to turn off all those of an event.
    pub(crate) fn hooks_off_by_name(&self) -> Result<Vec<String>> {
        if self.program.version != Some(Version(2, 54)) {
            return Ok(Vec::new());
        }
        let config = self.config()?;
        let names = config
            .keys()
            .filter_map(|key| key.strip_prefix("hook.")?.strip_suffix(".event"));
        Ok(names
            .map(|name| format!("hook.{name}.enabled=false"))
            .collect())
    }

    /// Where git looks for this working tree's hooks.
    pub(crate) fn hooks_folder(&self) -> Result<PathBuf> {
        Ok(self
            .configured_path("core.hookspath")?
            .unwrap_or_else(|| self.common_dir.join("hooks")))
    }

    /// The project's hooks folder, if this worktree's would not run one of its hooks.
    pub(crate) fn borrowed_hooks(&self) -> Result<Option<PathBuf>> {
        let Some(project) = &self.project else {
            return Ok(None);
        };
        let own = self.hooks_folder()?;
        let folder = project.hooks_folder()?;
        for hook in hooks_in(&folder) {
            let own = own.join(hook);
            let original = folder.join(hook);
            // A link to an ignored file, or a script that was committed without its executable bit.
            let is_broken = disk::exists(&own) && !is_executable(&own);
            // A tracked hook is the branch's to change or remove.
            if is_broken || !disk::are_alike(&own, &original) && !project.tracks(&original)? {
                return Ok(Some(folder.clone()));
            }
        }
        Ok(None)
    }

    fn tracks(&self, file: &Path) -> Result<bool> {
        let path = Vec::from_iter(GitPath::inside(&self.root, file));
        Ok(!Index::real(self).list("ls-files -z", &path)?.is_empty())
    }

    pub fn commit_hook_needs(&self) -> Result<CommitHookNeeds> {
        // Lefthook passes a commit if it cannot find itself, so a worktree falls back on the project's tools.
        let tools = self
            .project
            .as_ref()
            .map(|project| project.root.join("node_modules/.bin"));
        Ok(CommitHookNeeds {
            tools: tools.filter(|tools| tools.is_dir()),
            mentions_ci: self.hooks_mention(Gate::CI.0)?,
        })
    }

    /// Whether a commit's hook, a script beside a generated one, or a hook manager's settings have `word`.
    fn hooks_mention(&self, word: &str) -> Result<bool> {
        let folder = self
            .borrowed_hooks()?
            .map_or_else(|| self.hooks_folder(), Ok)?;
        let scripts = folder.parent().filter(|_| folder.ends_with(GENERATED));
        let mut files = Vec::new();
        for folder in [Some(folder.as_path()), scripts, Some(&self.root)]
            .into_iter()
            .flatten()
        {
            let entries = if folder.is_dir() {
                fs::read_dir(folder).at(folder)?
            } else {
                continue;
            };
            for entry in entries {
                let entry = entry.at(folder)?;
                let name = entry.file_name().to_string_lossy().into_owned();
                let is_of_hooks =
                    folder != self.root || name.contains("lefthook") || name.contains("pre-commit");
                files.extend(is_of_hooks.then(|| entry.path()));
            }
        }
        let has_word = |text: Vec<u8>| {
            text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
                .any(|it| it == word.as_bytes())
        };
        files.iter().try_fold(false, |found, file| {
            Ok(found || disk::read_if_present(file)?.is_some_and(has_word))
        })
    }

    /// Patterns for the files of this working tree that its hooks consist of.
    pub(crate) fn hook_patterns(&self) -> Result<Vec<String>> {
        if !self.has_hooks()? {
            return Ok(Vec::new());
        }
        let folder = self.hooks_folder()?;
        let scripts = folder.parent().filter(|_| folder.ends_with(GENERATED));
        let folders = [Some(folder.as_path()), scripts].into_iter().flatten();
        let folders = folders.filter_map(|folder| GitPath::inside(&self.root, folder));
        Ok(folders
            .map(|folder| literal(&folder))
            .chain(MANAGER_FILES.map(String::from))
            .collect())
    }

    /// The hooks that are in this working tree and in no commit, so that `git clean` would remove them for good.
    pub(crate) fn untracked_hooks(&self) -> Result<Vec<PathBuf>> {
        let folder = self.hooks_folder()?;
        let inside =
            GitPath::inside(&self.root, &folder).filter(|_| !folder.starts_with(&self.common_dir));
        let Some(inside) = inside else {
            return Ok(Vec::new());
        };
        let paths = match folder.ends_with(GENERATED) {
            true => vec![inside],
            false => CHECKS.map(|hook| inside.join(hook.as_bytes())).into(),
        };
        Ok(self.files(&Index::real(self).list("ls-files -z -o", &paths)?))
    }
}

fn hooks_in(folder: &Path) -> impl Iterator<Item = &'static str> {
    CHECKS
        .into_iter()
        .chain(OBSERVERS)
        .filter(move |hook| is_executable(&folder.join(hook)))
}
