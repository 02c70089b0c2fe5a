//! The parts of `.git` that decide what git sees and which hooks it runs, as a person left them.
//!
//! Every worktree shares them, so a run keeps one record for all its lanes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::disk::change_time::is_newer;
use crate::disk::{self, Stamp, is_executable};
use crate::error::{At, Result};
use crate::repo::Repo;
use crate::repo::hooks::CHECKS;

const HOOKS_PATH: &str = "core.hookspath";
const ATTRIBUTES: &str = "info/attributes";
const EXCLUDE: &str = "info/exclude";

/// `core.fsmonitor` and the other caches are not here, since Ralph's commands override them.
const KEYS: &str = concat!(
    r"^(core\.(hookspath|excludesfile|attributesfile|filemode|symlinks|ignorecase|worktree|bare)",
    r"|commit\.gpgsign|extensions\.worktreeconfig|(filter|hook|include|includeif)\..*)$"
);

type Values = BTreeMap<String, Vec<String>>;

pub struct Setup<'a> {
    repo: &'a Repo,
    /// Holds the record, and a copy of each file.
    dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// Of the `config` file, when it was last seen to agree with `values`.
    stamp: Option<Stamp>,
    values: Values,
    /// Where there were none, tools such as husky may install theirs.
    has_hooks: bool,
    /// The untracked hooks in the run's checkout. The copy of each is named by its place in this list.
    #[serde(default)]
    untracked_hooks: Vec<PathBuf>,
}

/// What has been changed since the record was made.
struct Drift {
    keys: Vec<String>,
    files: Vec<String>,
    /// Each with the name of its copy.
    untracked_hooks: Vec<(PathBuf, String)>,
}

impl Drift {
    fn in_words(&self) -> Option<String> {
        let keys = self.keys.iter().map(|key| format!("{key} in .git/config"));
        let mut all: Vec<_> = keys
            .chain(self.files.iter().map(|file| format!(".git/{file}")))
            .collect();
        let folder = self
            .untracked_hooks
            .first()
            .and_then(|(file, _)| file.parent());
        all.extend(folder.map(|folder| format!("the hooks in {}", folder.display())));
        (!all.is_empty()).then(|| all.join(", "))
    }
}

impl<'a> Setup<'a> {
    pub fn of(repo: &'a Repo, state_dir: &Path) -> Self {
        Self {
            repo,
            dir: state_dir.join("git-setup"),
        }
    }

    /// Takes things as they are to be what a person wants.
    pub fn note(&self) -> Result<()> {
        fs::create_dir_all(&self.dir).at(&self.dir)?;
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
        disk::save(
            &self.record_file(),
            &Record {
                stamp,
                values: self.values()?,
                has_hooks,
                untracked_hooks,
            },
        )
    }

    /// Undoes what has changed, and says so. Starts no process while `config` is untouched.
    pub fn restore(&self) -> Result<Option<String>> {
        let _alone = self.lock()?;
        let Some((record, drift)) = self.drift()? else {
            return Ok(None);
        };
        let Some(changed) = drift.in_words() else {
            return Ok(None);
        };
        let found = self.live("ralph/changed");
        for name in drift
            .files
            .iter()
            .map(String::as_str)
            .chain(drift.keys.first().map(|_| "config"))
        {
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
        for key in &drift.keys {
            if now.contains_key(key) {
                self.repo
                    .git("config --local --unset-all --")
                    .arg(key)
                    .run()?;
            }
            for value in record.values.get(key).into_iter().flatten() {
                self.repo
                    .git("config --local --add --")
                    .args([key, value])
                    .run()?;
            }
        }
        drift
            .files
            .iter()
            .try_for_each(|name| mirror(&self.dir.join(name), &self.live(name)))?;
        Ok(Some(format!(
            "Put back what decides git's view and its hooks: {changed}. The changed files are in {}. To make such a change yourself, pause the run first.",
            found.display()
        )))
    }

    /// Says what has changed and lets it stand, for a repository in which a person is at work too.
    pub fn report(&self) -> Result<Option<String>> {
        let _alone = self.lock()?;
        let Some(changed) = self.drift()?.and_then(|(_, drift)| drift.in_words()) else {
            return Ok(None);
        };
        self.note()?;
        Ok(Some(format!(
            "What decides git's view and its hooks has changed: {changed}. Unless you did that, an agent did: undo it."
        )))
    }

    /// Two of a run's lanes may find the same change at once. Other runs do not wait for this.
    fn lock(&self) -> Result<Option<fs::File>> {
        let lock = || {
            fs::File::open(&self.dir)
                .and_then(|dir| dir.lock().map(|()| dir))
                .at(&self.dir)
        };
        disk::exists(&self.dir).then(lock).transpose()
    }

    /// Describes what has changed, if any of it did after `time`.
    pub fn changed_after(&self, time: SystemTime) -> Result<Option<String>> {
        let Some((_, drift)) = self.drift()? else {
            return Ok(None);
        };
        let names = drift
            .files
            .iter()
            .map(String::as_str)
            .chain(drift.keys.first().map(|_| "config"));
        let mut files = names
            .map(|name| self.live(name))
            .chain(drift.untracked_hooks.iter().map(|it| it.0.clone()));
        Ok(drift
            .in_words()
            .filter(|_| files.any(|file| is_newer(&file, time))))
    }

    /// None without a record, or without a repository.
    fn drift(&self) -> Result<Option<(Record, Drift)>> {
        let stamp = Stamp::of(&self.live("config"));
        if !disk::exists(&self.live("objects")) || !disk::exists(&self.record_file()) {
            return Ok(None);
        }
        let mut record: Record = disk::load(&self.record_file())?;
        let mut keys = Vec::new();
        if stamp != record.stamp {
            keys = changed_keys(&record, &self.values()?);
            if keys.is_empty() {
                record.stamp = stamp;
                disk::save(&self.record_file(), &record)?;
            }
        }
        let hooks = hook_files().filter(|name| disk::exists(&self.dir.join(name)));
        let mut files: Vec<_> = hooks
            .filter(|name| !disk::are_alike(&self.live(name), &self.dir.join(name)))
            .collect();
        for name in [ATTRIBUTES, EXCLUDE] {
            if rules(&self.live(name))? != rules(&self.dir.join(name))? {
                files.push(name.to_owned());
            }
        }
        let is_changed =
            |(file, name): &(PathBuf, String)| !disk::are_alike(file, &self.dir.join(name));
        let untracked_hooks = numbered(&record.untracked_hooks)
            .filter(is_changed)
            .collect();
        Ok(Some((
            record,
            Drift {
                keys,
                files,
                untracked_hooks,
            },
        )))
    }

    fn values(&self) -> Result<Values> {
        let listed = self
            .repo
            .git("config --local -z --get-regexp")
            .arg(KEYS)
            .answer()?
            .unwrap_or_default();
        let mut values = Values::new();
        for entry in listed.split_terminator('\0') {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            values
                .entry(key.to_owned())
                .or_default()
                .push(value.to_owned());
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
    hooks
        .iter()
        .enumerate()
        .map(|(number, file)| (file.clone(), format!("untracked-hooks/{number}")))
}

/// The keys that differ, but for those that tools set as they install themselves.
fn changed_keys(record: &Record, now: &Values) -> Vec<String> {
    let is_installation = |key: &str| {
        let is_lfs = |value: &String| value.starts_with("git-lfs ") || value == "true";
        (key == HOOKS_PATH && !record.has_hooks)
            || (key.starts_with("filter.lfs.")
                && now.get(key).is_some_and(|values| values.iter().all(is_lfs)))
    };
    let keys: BTreeSet<_> = record.values.keys().chain(now.keys()).collect();
    let changed = keys
        .into_iter()
        .filter(|key| record.values.get(*key) != now.get(*key));
    changed
        .filter(|key| !is_installation(key))
        .cloned()
        .collect()
}

/// The lines of an exclude or attributes file, less those about dot-files, which agents' CLIs and editors add.
fn rules(file: &Path) -> Result<Vec<String>> {
    let text =
        String::from_utf8_lossy(&disk::read_if_present(file)?.unwrap_or_default()).into_owned();
    let matters = |line: &&str| {
        !line.is_empty()
            && !line
                .trim_start_matches("**/")
                .trim_start_matches('/')
                .starts_with(['#', '.'])
    };
    Ok(text.lines().filter(matters).map(str::to_owned).collect())
}

/// Makes `to` a copy of `from`, or as absent.
fn mirror(from: &Path, to: &Path) -> Result<()> {
    if disk::exists(from) && !disk::is_folder(from) {
        disk::copy(from, to)
    } else {
        disk::remove(to)
    }
}
