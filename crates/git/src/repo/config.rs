//! What the user's git configuration says about identity, paths and remotes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::Repo;
use crate::command::Git;
use crate::disk::{self, Stamp};
use crate::error::Result;

const KEYS: &str = concat!(
    r"^((user|author|committer)\.(name|email)|core\.(hookspath|excludesfile)|hook\..*|commit\.gpgsign",
    r"|filter\.lfs\..*|remote\..*\.(url|promisor|partialclonefilter))$"
);

type Values = BTreeMap<String, String>;

/// The values, with the state of the repository's own files when they were read.
#[derive(Debug, Default)]
pub(crate) struct ConfigCache(Mutex<Option<([Option<Stamp>; 2], Values)>>);

impl Repo {
    pub(crate) fn config(&self) -> Result<Values> {
        let files = [
            self.common_dir.join("config"),
            self.git_dir.join("config.worktree"),
        ];
        let stamps = files.map(|file| Stamp::of(&file));
        let mut cache = self.config.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, values)) = cache.as_ref().filter(|(read_at, _)| *read_at == stamps) {
            return Ok(values.clone());
        }
        let listed = self
            .git("config -z --get-regexp")
            .arg(KEYS)
            .answer()?
            .unwrap_or_default();
        // A key with no value is true.
        let pairs = listed
            .split_terminator('\0')
            .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        let values: Values = pairs
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        *cache = Some((stamps, values.clone()));
        Ok(values)
    }

    /// The variables that stand in for whatever part of an identity the user has not set.
    pub(crate) fn missing_identity(&self) -> Result<Vec<(String, String)>> {
        let config = self.config()?;
        let is_set = |key: String| config.get(&key).is_some_and(|value| !value.is_empty());
        let is_exported = |name: &str| {
            self.program
                .env
                .get(name)
                .is_some_and(|value| !value.is_empty())
        };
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

    pub(crate) fn with_identity(&self, git: Git) -> Result<Git> {
        Ok(self
            .missing_identity()?
            .iter()
            .fold(git, |git, (name, value)| git.env(name, value)))
    }

    pub(crate) fn signs_commits(&self) -> Result<bool> {
        Ok(self
            .config()?
            .get("commit.gpgsign")
            .is_some_and(|value| value != "false"))
    }

    /// The files of ignore patterns that are outside the working tree, weakest first.
    pub(crate) fn exclude_files(&self) -> Result<[PathBuf; 2]> {
        let variable = |name| {
            self.program
                .env
                .get(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let folder =
            variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
        let global = self
            .configured_path("core.excludesfile")?
            .or(folder.map(|it| it.join("git/ignore")));
        Ok([
            global.unwrap_or_default(),
            self.common_dir.join("info/exclude"),
        ])
    }

    /// The path that `key` is set to. Git expands the likes of `~user/`, `%(prefix)/` and `:(optional)`.
    pub(crate) fn configured_path(&self, key: &str) -> Result<Option<PathBuf>> {
        let path = match self.config()?.remove(key) {
            Some(path) if path.starts_with(['~', '%', ':']) => {
                self.git("config --type=path").arg(key).answer()?
            }
            plain => plain,
        };
        Ok(path.map(|path| self.root.join(path)))
    }

    pub(crate) fn is_sparse(&self) -> Result<bool> {
        Ok(disk::exists(&self.git_dir.join(PATTERNS))
            && self
                .git("config --type=bool core.sparseCheckout")
                .answer()?
                .as_deref()
                == Some("true"))
    }
}

pub(crate) const PATTERNS: &str = "info/sparse-checkout";
