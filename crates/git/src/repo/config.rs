//! What the user's git configuration says about identity, paths and remotes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ralph_model::sandbox::place;

use super::Repo;
use crate::command::Git;
use crate::disk::{self, Stamp};
use crate::error::Result;

const KEYS: &str = concat!(
    r"^((user|author|committer)\.(name|email)|core\.(hookspath|excludesfile)|hook\..*|commit\.gpgsign",
    r"|filter\..*|remote\..*\.(url|promisor|partialclonefilter))$"
);

/// The file, in the git folder, with the patterns of a sparse checkout.
pub const SPARSE_PATTERNS: &str = "info/sparse-checkout";

type Values = BTreeMap<String, String>;

/// The values, with the stamps that the repository's configuration files had when they were read.
#[derive(Debug, Default)]
pub struct ConfigCache {
    values: Mutex<Option<([Option<Stamp>; 2], Values)>>,
    listing: Mutex<Option<Listing>>,
}

/// Every setting, and the files that they came or could have come from.
#[derive(Debug)]
struct Listing {
    settings: Vec<Setting>,
    files: BTreeMap<PathBuf, Option<Stamp>>,
}

#[derive(Clone, Debug)]
pub struct Setting {
    /// Such as `global` or `local`.
    pub scope: String,
    pub key: String,
    pub value: String,
}

impl Repo {
    pub(crate) fn config(&self) -> Result<Values> {
        let files = [
            self.common_dir.join("config"),
            self.git_dir.join("config.worktree"),
        ];
        let stamps = files.map(|file| Stamp::of(&file));
        let mut cache = self
            .config
            .values
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some((_, values)) = cache.as_ref().filter(|(read_at, _)| *read_at == stamps) {
            return Ok(values.clone());
        }
        let values =
            Values::from_iter(settings_from(self.git("config -z --get-regexp").arg(KEYS))?);
        *cache = Some((stamps, values.clone()));
        Ok(values)
    }

    /// Returns every setting, weakest first. Starts no process while their files are untouched.
    pub(crate) fn all_settings(&self) -> Result<Vec<Setting>> {
        let stamp = |file: &Path| Stamp::of(&file.canonicalize().ok()?);
        let mut cache = self
            .config
            .listing
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let is_current = |it: &&Listing| it.files.iter().all(|(file, was)| stamp(file) == *was);
        if let Some(listing) = cache.as_ref().filter(is_current) {
            return Ok(listing.settings.clone());
        }
        let users = ["~/.gitconfig", "$XDG_CONFIG_HOME/git/config"];
        let mut files = Vec::from_iter(users.iter().filter_map(|it| place(it, &self.program.env)));
        files.extend([
            self.common_dir.join("config"),
            self.git_dir.join("config.worktree"),
        ]);
        let listed = self
            .git("config -z --list --show-scope --show-origin")
            .text()?;
        let mut settings = Vec::new();
        for &[scope, origin, entry] in Vec::from_iter(listed.split('\0')).as_chunks().0 {
            files.extend(origin.strip_prefix("file:").map(|file| self.file(file)));
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            let [scope, key, value] = [scope, key, value].map(str::to_owned);
            settings.push(Setting { scope, key, value });
        }
        let files = files.into_iter().map(|file| (file.clone(), stamp(&file)));
        let files = files.collect();
        Ok(cache.insert(Listing { settings, files }).settings.clone())
    }

    /// Returns the variables that stand in for the parts of an identity that the user has not set.
    pub(crate) fn missing_identity(&self) -> Result<Vec<(String, String)>> {
        let config = self.config()?;
        let is_set = |key: String| config.get(&key).is_some_and(|value| !value.is_empty());
        let is_exported = |name: &str| self.variable(name).is_some();
        let mut missing = Vec::new();
        for role in ["author", "committer"] {
            for (part, fallback) in [("name", "Ralph"), ("email", "ralph@localhost")] {
                let variable = format!("GIT_{role}_{part}").to_uppercase();
                let is_known = is_exported(&variable)
                    || is_set(format!("{role}.{part}"))
                    || is_set(format!("user.{part}"))
                    || (part == "email" && is_exported("EMAIL"));
                if !is_known {
                    missing.push((variable, fallback.to_owned()));
                }
            }
        }
        Ok(missing)
    }

    /// Returns a variable of the user's environment, unless it is empty.
    fn variable(&self, name: &str) -> Option<&str> {
        self.program.env.get(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn with_identity(&self, git: Git) -> Result<Git> {
        let missing = self.missing_identity()?.into_iter();
        Ok(missing.fold(git, |git, (name, value)| git.env(&name, value)))
    }

    pub(crate) fn git_with_identity(&self, words: &'static str) -> Result<Git> {
        self.with_identity(self.git(words))
    }

    pub(crate) fn signs_commits(&self) -> Result<bool> {
        let setting = self.config()?.remove("commit.gpgsign");
        Ok(setting.is_some_and(|value| value != "false"))
    }

    /// Returns the files of ignore patterns that are outside the working tree, weakest first.
    pub(crate) fn exclude_files(&self) -> Result<[PathBuf; 2]> {
        let variable = |name| self.variable(name).map(PathBuf::from);
        let folder =
            variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
        let default = folder.map(|it| it.join("git/ignore")).unwrap_or_default();
        let global = self
            .configured_path("core.excludesfile")?
            .unwrap_or(default);
        Ok([global, self.common_dir.join("info/exclude")])
    }

    /// Returns the path that `key` is set to. Git expands `~user/`, `%(prefix)/`, `:(optional)` and the like.
    pub(crate) fn configured_path(&self, key: &str) -> Result<Option<PathBuf>> {
        let path = match self.config()?.remove(key) {
            Some(path) if path.starts_with(['~', '%', ':']) => {
                self.git("config --type=path").arg(key).answer()?
            }
            plain => plain,
        };
        Ok(path.map(|path| self.file(path)))
    }

    pub(crate) fn is_sparse(&self) -> Result<bool> {
        let setting = || self.git("config --type=bool core.sparseCheckout").answer();
        Ok(disk::exists(&self.git_dir.join(SPARSE_PATTERNS))
            && setting()?.as_deref() == Some("true"))
    }
}

/// Runs a `git config -z --get-regexp`, and returns each key with its value. A key with no value is true.
pub fn settings_from(git: Git) -> Result<Vec<(String, String)>> {
    let listed = git.answer()?.unwrap_or_default();
    let pair = |entry: &str| {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        (key.to_owned(), value.to_owned())
    };
    Ok(listed.split_terminator('\0').map(pair).collect())
}
