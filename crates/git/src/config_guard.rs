//! Undoing an agent's changes to git's configuration, hooks, attributes and exclude list.
//!
//! Every worktree shares these, so a run keeps one record for all its lanes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::disk::{self, Stamp, is_executable, is_newer};
use crate::error::{At, Result};
use crate::repo::Repo;
use crate::repo::config::settings_from;
use crate::repo::hooks::CHECKS;

const HOOKS_PATH: &str = "core.hookspath";
const ATTRIBUTES: &str = "info/attributes";
const EXCLUDE: &str = "info/exclude";

/// The guarded keys. `core.fsmonitor` and the other caches are not among them, since Ralph's commands override those.
const KEYS: &str = concat!(
    r"^(core\.(hookspath|excludesfile|attributesfile|filemode|symlinks|ignorecase|worktree|bare)",
    r"|commit\.gpgsign|extensions\.worktreeconfig|(filter|hook|include|includeif)\..*)$"
);

type Values = BTreeMap<String, Vec<String>>;

/// A record of those parts of `.git` as the user left them.
pub struct ConfigGuard<'a> {
    repo: &'a Repo,
    /// Holds the record, and a copy of each file.
    dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct SavedConfig {
    /// The stamp that the `config` file had when it was last seen to agree with `values`.
    stamp: Option<Stamp>,
    values: Values,
    /// Whether there were hooks. If not, tools such as husky may install theirs.
    has_hooks: bool,
    /// The untracked hooks in the run's checkout. The copy of each is named by its place in this list.
    #[serde(default)]
    untracked_hooks: Vec<PathBuf>,
}

/// What has been changed since the record was made.
struct Drift {
    /// The values that the guarded keys had.
    recorded: Values,
    keys: Vec<String>,
    files: Vec<String>,
    /// Each changed hook, with the name of its copy.
    untracked_hooks: Vec<(PathBuf, String)>,
}

impl Drift {
    fn describe(&self) -> Option<String> {
        let keys = self.keys.iter().map(|key| format!("{key} in .git/config"));
        let files = self.files.iter().map(|file| format!(".git/{file}"));
        let mut all: Vec<_> = keys.chain(files).collect();
        if let Some((file, _)) = self.untracked_hooks.first() {
            all.extend(
                file.parent()
                    .map(|folder| format!("the hooks in {}", folder.display())),
            );
        }
        (!all.is_empty()).then(|| all.join(", "))
    }

    /// Returns the changed files in the git folder, `config` included.
    fn git_files(&self) -> impl Iterator<Item = &str> {
        let config = self.keys.first().map(|_| "config");
        self.files.iter().map(String::as_str).chain(config)
    }
}

impl<'a> ConfigGuard<'a> {
    pub fn of(repo: &'a Repo, state_dir: &Path) -> Self {
        let dir = state_dir.join("git-setup");
        Self { repo, dir }
    }

    /// Records the present state as the one that the user wants.
    pub fn note(&self) -> Result<()> {
        disk::create_folder(&self.dir)?;
        disk::remove(&self.record_file())?;
        for name in hook_files().chain([ATTRIBUTES, EXCLUDE].map(String::from)) {
            mirror(&self.live(&name), &self.dir.join(&name))?;
        }
        let stamp = Stamp::of(&self.live("config"));
        let hooks = self.repo.hooks_folder()?;
        let has_hooks = CHECKS.iter().any(|hook| is_executable(&hooks.join(hook)));
        let untracked_hooks = self.repo.untracked_hooks()?;
        for (file, name) in numbered(&untracked_hooks) {
            mirror(&file, &self.dir.join(name))?;
        }
        let record = SavedConfig {
            stamp,
            values: self.values()?,
            has_hooks,
            untracked_hooks,
        };
        disk::save(&self.record_file(), &record)
    }

    /// Undoes what has changed, and returns a note about it. Starts no process while `config` is untouched.
    pub fn restore(&self) -> Result<Option<String>> {
        let _lock = self.lock()?;
        let Some(drift) = self.drift()? else {
            return Ok(None);
        };
        let Some(changed) = drift.describe() else {
            return Ok(None);
        };
        let found = self.live("ralph/changed");
        for name in drift.git_files() {
            mirror(&self.live(name), &found.join(name))?;
        }
        for (file, name) in &drift.untracked_hooks {
            mirror(file, &found.join(name))?;
            mirror(&self.dir.join(name), file)?;
        }
        let now = if drift.keys.is_empty() {
            Values::new()
        } else {
            self.values()?
        };
        let git = |words| self.repo.git(words);
        for key in &drift.keys {
            if now.contains_key(key) {
                git("config --local --unset-all --").arg(key).run()?;
            }
            for value in drift.recorded.get(key).into_iter().flatten() {
                git("config --local --add --").args([key, value]).run()?;
            }
        }
        for name in &drift.files {
            mirror(&self.dir.join(name), &self.live(name))?;
        }
        Ok(Some(format!(
            "Undid changes to git's settings and hooks: {changed}. The changed files are in {}. To make such a change yourself, pause the run first.",
            found.display()
        )))
    }

    /// Returns a note about what has changed, and undoes nothing. This is for a repository that the user works in too.
    pub fn report(&self) -> Result<Option<String>> {
        let _lock = self.lock()?;
        let Some(changed) = self.drift()?.and_then(|drift| drift.describe()) else {
            return Ok(None);
        };
        self.note()?;
        Ok(Some(format!(
            "Git's settings or hooks have changed: {changed}. Unless you did that, an agent did: undo it."
        )))
    }

    /// Locks the record, since two of a run's lanes may find the same change at once. Other runs do not wait.
    fn lock(&self) -> Result<Option<File>> {
        let lock = || File::open(&self.dir).and_then(|dir| dir.lock().map(|()| dir));
        disk::exists(&self.dir).then(lock).transpose().at(&self.dir)
    }

    /// Describes what has changed, if any of it did after `time`.
    pub fn changed_after(&self, time: SystemTime) -> Result<Option<String>> {
        let Some(drift) = self.drift()? else {
            return Ok(None);
        };
        let hooks = drift.untracked_hooks.iter().map(|(file, _)| file.clone());
        let mut files = drift.git_files().map(|name| self.live(name)).chain(hooks);
        let is_recent = files.any(|file| is_newer(&file, time));
        Ok(drift.describe().filter(|_| is_recent))
    }

    /// Returns what differs from the record, or None if the record or the repository is missing.
    fn drift(&self) -> Result<Option<Drift>> {
        let stamp = Stamp::of(&self.live("config"));
        if !disk::exists(&self.live("objects")) || !disk::exists(&self.record_file()) {
            return Ok(None);
        }
        let mut record: SavedConfig = disk::load(&self.record_file())?;
        let mut keys = Vec::new();
        if stamp != record.stamp {
            keys = changed_keys(&record, &self.values()?);
            if keys.is_empty() {
                record.stamp = stamp;
                disk::save(&self.record_file(), &record)?;
            }
        }
        let mut files: Vec<_> = hook_files().collect();
        files.retain(|name| {
            let copy = self.dir.join(name);
            disk::exists(&copy) && !disk::are_alike(&self.live(name), &copy)
        });
        for name in [ATTRIBUTES, EXCLUDE] {
            if rules(&self.live(name))? != rules(&self.dir.join(name))? {
                files.push(name.to_owned());
            }
        }
        // No confined step can reach the git folder, so what has changed there is the user's doing.
        if self.repo.sandbox().is_some() {
            keys.clear();
            files.clear();
        }
        let is_changed =
            |(file, name): &(PathBuf, String)| !disk::are_alike(file, &self.dir.join(name));
        let untracked_hooks = numbered(&record.untracked_hooks)
            .filter(is_changed)
            .collect();
        Ok(Some(Drift {
            keys,
            files,
            untracked_hooks,
            recorded: record.values,
        }))
    }

    fn values(&self) -> Result<Values> {
        let git = self.repo.git("config --local -z --get-regexp").arg(KEYS);
        let mut values = Values::new();
        for (key, value) in settings_from(git)? {
            values.entry(key).or_default().push(value);
        }
        Ok(values)
    }

    fn live(&self, name: &str) -> PathBuf {
        self.repo.common_dir.join(name)
    }

    fn record_file(&self) -> PathBuf {
        self.dir.join("record.json")
    }
}

fn hook_files() -> impl Iterator<Item = String> {
    CHECKS.iter().map(|hook| format!("hooks/{hook}"))
}

fn numbered(hooks: &[PathBuf]) -> impl Iterator<Item = (PathBuf, String)> {
    let names = (0..).map(|number: usize| format!("untracked-hooks/{number}"));
    hooks.iter().cloned().zip(names)
}

/// Returns the keys that differ, except those that tools set as they install themselves.
fn changed_keys(record: &SavedConfig, now: &Values) -> Vec<String> {
    let is_installation = |key: &str| {
        let is_lfs = |value: &String| value.starts_with("git-lfs ") || value == "true";
        (key == HOOKS_PATH && !record.has_hooks)
            || (key.starts_with("filter.lfs.")
                && now.get(key).is_some_and(|values| values.iter().all(is_lfs)))
    };
    let mut keys: BTreeSet<_> = record.values.keys().chain(now.keys()).collect();
    keys.retain(|key| record.values.get(*key) != now.get(*key) && !is_installation(key));
    keys.into_iter().cloned().collect()
}

/// Returns the rules of an exclude or attributes file, except those about dot-files, which agents and editors add.
fn rules(file: &Path) -> Result<Vec<String>> {
    let matters = |line: &&str| {
        let name = line.trim_start_matches("**/").trim_start_matches('/');
        !line.is_empty() && !name.starts_with(['#', '.'])
    };
    let text = disk::read_text(file)?;
    Ok(text.lines().filter(matters).map(str::to_owned).collect())
}

/// Makes `to` a copy of the file `from`, or removes `to` if there is no such file.
fn mirror(from: &Path, to: &Path) -> Result<()> {
    if disk::exists(from) && !disk::is_folder(from) {
        disk::copy(from, to)
    } else {
        disk::remove(to)
    }
}
