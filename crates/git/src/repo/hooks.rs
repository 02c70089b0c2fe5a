//! Finding the hooks that a commit must run.
//!
//! Git looks for a relative `core.hooksPath` in each working tree, and finding nothing there is no error. A
//! worktree has tracked files only, so left to itself it would skip the hooks that husky and the like generate.

use std::path::{Path, PathBuf};

use ralph_model::policy::CommitHookNeeds;
use ralph_model::settings::Gate;

use super::Repo;
use crate::disk::{self, is_executable};
use crate::error::Result;
use crate::gitignore::literal;
use crate::version::Version;

/// The hooks that can refuse a commit.
pub const CHECKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];
/// The other hooks that `git commit` runs.
const OBSERVERS: [&str; 3] = ["post-commit", "post-index-change", "reference-transaction"];

/// The files that hook managers read. Without them, most managers pass every commit.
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
    pub fn has_hooks(&self) -> Result<bool> {
        Ok(self.config()?.keys().any(|key| key.starts_with("hook."))
            || hooks_in(&self.hooks_folder()?).next().is_some()
            || self.borrowed_hooks()?.is_some())
    }

    /// Returns settings that turn off each hook in the configuration. Only git 2.54 needs them: it brought such
    /// hooks, and 2.55 a way to turn off all those of an event.
    pub(crate) fn hooks_off_by_name(&self) -> Result<Vec<String>> {
        if self.program.version != Some(Version(2, 54)) {
            return Ok(Vec::new());
        }
        let config = self.config()?;
        let turn_off = |key: &String| {
            let name = key.strip_prefix("hook.")?.strip_suffix(".event")?;
            Some(format!("hook.{name}.enabled=false"))
        };
        Ok(config.keys().filter_map(turn_off).collect())
    }

    /// Returns the folder in which git looks for this working tree's hooks.
    pub(crate) fn hooks_folder(&self) -> Result<PathBuf> {
        let configured = self.configured_path("core.hookspath")?;
        Ok(configured.unwrap_or_else(|| self.common_dir.join("hooks")))
    }

    /// Returns the project's hooks folder, if this worktree would miss one of the hooks in it.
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
            // The branch may change or remove a tracked hook.
            if is_broken || !disk::are_alike(&own, &original) && !project.tracks(&original)? {
                return Ok(Some(folder.clone()));
            }
        }
        Ok(None)
    }

    fn tracks(&self, file: &Path) -> Result<bool> {
        Ok(!self.index().tracked(&self.paths_of(&[file]))?.is_empty())
    }

    pub fn commit_hook_needs(&self) -> Result<CommitHookNeeds> {
        // Lefthook passes a commit if it cannot find itself, so a worktree falls back on the project's tools.
        let project = self.project.as_ref();
        let tools = project.map(|project| project.file("node_modules/.bin"));
        Ok(CommitHookNeeds {
            tools: tools.filter(|tools| tools.is_dir()),
            mentions_ci: self.hooks_mention(Gate::CI.0)?,
        })
    }

    /// Whether a commit's hook, a script beside a generated one, or a hook manager's settings have `word`.
    fn hooks_mention(&self, word: &str) -> Result<bool> {
        let borrowed = self.borrowed_hooks()?;
        let hooks = borrowed.map_or_else(|| self.hooks_folder(), Ok)?;
        let mut files = Vec::new();
        for folder in with_scripts(&hooks).chain([self.root.as_path()]) {
            let is_of_hooks = |file: &PathBuf| {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                folder != self.root || name.contains("lefthook") || name.contains("pre-commit")
            };
            if folder.is_dir() {
                files.extend(disk::entries(folder)?.into_iter().filter(is_of_hooks));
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

    /// Returns patterns for the files of this working tree that its hooks consist of.
    pub(crate) fn hook_patterns(&self) -> Result<Vec<String>> {
        if !self.has_hooks()? {
            return Ok(Vec::new());
        }
        let hooks = self.hooks_folder()?;
        let patterns =
            with_scripts(&hooks).filter_map(|folder| Some(literal(&self.path_of(folder)?)));
        Ok(patterns.chain(MANAGER_FILES.map(String::from)).collect())
    }

    /// Returns the hooks that are in this working tree and in no commit, which `git clean` would remove for good.
    pub(crate) fn untracked_hooks(&self) -> Result<Vec<PathBuf>> {
        let folder = self.hooks_folder()?;
        let Some(inside) = self
            .path_of(&folder)
            .filter(|_| !folder.starts_with(&self.common_dir))
        else {
            return Ok(Vec::new());
        };
        let paths = match folder.ends_with(GENERATED) {
            true => vec![inside],
            false => CHECKS.map(|hook| inside.join(hook.as_bytes())).into(),
        };
        Ok(self.files(&self.index().list("ls-files -z -o", &paths)?))
    }
}

fn hooks_in(folder: &Path) -> impl Iterator<Item = &'static str> {
    CHECKS
        .into_iter()
        .chain(OBSERVERS)
        .filter(move |hook| is_executable(&folder.join(hook)))
}

/// Returns the folder `hooks` and, if it is generated, the folder of the scripts that it calls.
fn with_scripts(hooks: &Path) -> impl Iterator<Item = &Path> {
    let scripts = hooks.parent().filter(|_| hooks.ends_with(GENERATED));
    [hooks].into_iter().chain(scripts)
}
