//! Keeping the user's ignored files, such as `.env` and a local database, from confined steps.
//!
//! Each mount slows the start of every step, so only some are made read-only. The others get a copy, from which they
//! are put back. What builds write is left alone.

pub mod classify;
mod mounted;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ralph_files::state_files;
use ralph_model::sandbox::Sandbox;
use serde::{Deserialize, Serialize};

use self::classify::{Classifier, Plan, SIDE_FILES};
pub use self::mounted::protected;
use crate::disk::{self, Stamp};
use crate::error::{At, Result};
use crate::path::{GitPath, summary};
use crate::repo::Repo;
use crate::repo::status::Unindexed;

const FOLDER: &str = "ignored";
const RECORD: &str = "ignored/record.json";
/// It is empty unless a step has begun or ended since the files were last looked at. Whatever has appeared after its
/// time is the user's.
const STEPPED: &str = "ignored/stepped";

const MAX_COPIES: usize = 20_000;
const MAX_COPIED_BYTES: u64 = 1 << 30;

#[derive(Default, Serialize, Deserialize)]
pub struct IgnoredFiles {
    /// The ignored files and folders that are the user's, rather than the run's.
    users: BTreeSet<GitPath>,
    databases: Vec<GitPath>,
    copies: BTreeMap<GitPath, Copied>,
    copies_made: u64,
}

#[derive(Serialize, Deserialize)]
struct Copied {
    /// The name of the copy.
    number: u64,
    stamp: Option<Stamp>,
    on_change: OnChange,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum OnChange {
    /// The change is the user's, as in a file that steps cannot write, or must stand, as in a database.
    Follow,
    /// No build writes such a file.
    Undo,
    UndoIfAgents,
}

/// What has become of a file that has a copy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Deleted,
    /// The change has been undone.
    Changed,
    /// By one of the project's own commands, or by a program that still has it open.
    Rewritten,
}

impl IgnoredFiles {
    pub fn load(state_dir: &Path) -> Result<Self> {
        Ok(disk::load_if_present(&state_dir.join(RECORD))?.unwrap_or_default())
    }

    /// Takes the ignored files as the user has left them. Returns a note if some cannot be kept safe.
    pub fn record(
        &mut self,
        repo: &Repo,
        state_dir: &Path,
        found: &Unindexed,
        guarded: &[GitPath],
    ) -> Result<Option<String>> {
        let seen = disk::metadata(&state_dir.join(STEPPED)).and_then(|it| it.modified().ok());
        let is_users = |path: &GitPath| {
            let made = disk::metadata(&repo.file(path)).and_then(|it| it.created().ok());
            let overlaps = |other: &GitPath| other.is_within(path) || path.is_within(other);
            let is_granted = |it: &Sandbox| it.grants_write(&repo.file(path));
            (self.users.contains(path) || seen.zip(made).is_none_or(|(seen, made)| made >= seen))
                && !(guarded.iter().any(overlaps) || state_files::include(path))
                && !repo.sandbox().is_some_and(is_granted)
        };
        let ignored = [found.ignored.clone(), repo.ignored_in_submodules()?].concat();
        self.users = ignored.into_iter().filter(is_users).collect();

        let classifier = Classifier::new(repo);
        let plan = classifier.plan(&self.users, state_dir);
        self.databases = plan.mounted.clone();
        self.databases.retain(|it| classifier.is_database(it));
        let repositories = found
            .repositories
            .iter()
            .map(|it| repo.file(it).join(".git"));
        disk::create_private_folder(&state_dir.join(FOLDER))?;
        mounted::save(state_dir, repo.files(&plan.mounted), repositories.collect())?;

        let uncopied = self.copy_all(repo, state_dir, &classifier, plan)?;
        disk::save(&state_dir.join(RECORD), self)?;
        mark_seen(state_dir)?;
        Ok((!uncopied.is_empty()).then(|| {
            let files = summary(&uncopied);
            format!("There are too many ignored files to protect them all. An agent could delete {files}.")
        }))
    }

    /// Lets steps change `files`, and the ignored folders that they are in.
    pub fn release(&mut self, repo: &Repo, state_dir: &Path, files: &[GitPath]) -> Result<()> {
        let holds_one = |path: &GitPath| files.iter().any(|file| file.is_within(path));
        let released = Vec::from_iter(self.users.extract_if(.., holds_one));
        if released.is_empty() {
            return Ok(());
        }
        self.copies
            .retain(|path, _| !released.iter().any(|it| path.is_within(it)));
        mounted::remove(state_dir, &repo.files(&released))?;
        disk::save(&state_dir.join(RECORD), self)
    }

    /// Returns the files that a step may leave beside a database that it could only read.
    pub fn side_files(&self) -> impl Iterator<Item = GitPath> {
        let beside = |database: &GitPath| {
            SIDE_FILES.map(|end| GitPath::new(&[database.bytes(), end.as_bytes()].concat()))
        };
        self.databases.iter().flat_map(beside)
    }

    /// Copies the files that `plan` says to, and returns those that can have no copy.
    fn copy_all(
        &mut self,
        repo: &Repo,
        state_dir: &Path,
        classifier: &Classifier,
        Plan {
            mounted,
            mut copied,
        }: Plan,
    ) -> Result<Vec<GitPath>> {
        let mut earlier = std::mem::take(&mut self.copies);
        let mut room = MAX_COPIED_BYTES;
        let mut uncopied = Vec::new();
        let mut made = Vec::new();
        while let Some(path) = copied.pop() {
            let file = repo.file(&path);
            let Some(meta) = disk::metadata(&file).filter(|_| disk::is_readable(&file)) else {
                continue;
            };
            if self.copies.len() >= MAX_COPIES || meta.len() > room || classifier.is_live(&path) {
                uncopied.push(path);
            } else if meta.is_dir() {
                let inside = disk::entries(&file)?.into_iter();
                copied.extend(inside.filter_map(|entry| repo.path_of(entry)));
            } else if meta.is_file() || meta.is_symlink() {
                room -= meta.len();
                let stamp = Stamp::of(&file);
                let kept = earlier.remove(&path).filter(|it| it.stamp == stamp);
                let number = kept.map_or(self.copies_made, |it| it.number);
                if number == self.copies_made {
                    self.copies_made += 1;
                    made.push(copy_of(state_dir, number));
                    copy_with_date(&file, &copy_of(state_dir, number))?;
                }
                let on_change = if mounted.contains(&path) || classifier.is_database(&path) {
                    OnChange::Follow
                } else if classifier.is_precious(&path, false) {
                    OnChange::Undo
                } else {
                    OnChange::UndoIfAgents
                };
                let copy = Copied {
                    number,
                    stamp,
                    on_change,
                };
                self.copies.insert(path, copy);
            }
        }
        disk::persist(&made).map(|()| uncopied)
    }

    /// Puts back the files that a step has removed, and those that an agent has changed. A file that one of the
    /// project's own commands writes is a build's output from then on. Returns notes for the user.
    pub fn restore(
        &mut self,
        repo: &Repo,
        state_dir: &Path,
        by_agent: bool,
    ) -> Result<Vec<String>> {
        if disk::metadata(&state_dir.join(STEPPED)).is_none_or(|it| it.len() == 0) {
            return Ok(Vec::new());
        }
        let root = File::open(&repo.root).at(&repo.root)?;
        let copies = self.copies.iter();
        let touched = copies.filter(|(path, it)| Stamp::within(&root, path.as_ref()) != it.stamp);
        let touched = Vec::from_iter(touched.map(|(path, _)| path.clone()));
        let mut fates: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut kept_in = None;
        if !touched.is_empty() {
            let open = disk::files_being_written(&repo.root);
            for path in &touched {
                let is_agents = by_agent && !open.contains(&repo.file(path));
                if let Some(fate) = self.settle(repo, state_dir, path, is_agents, &mut kept_in)? {
                    fates.entry(fate).or_default().push(path);
                }
            }
            disk::persist(&repo.files(&touched))?;
            disk::save(&state_dir.join(RECORD), self)?;
        }
        mark_seen(state_dir)?;

        let folder = kept_in.unwrap_or_default();
        let folder = folder.display();
        let note = |(fate, paths)| {
            let files = format!("Your ignored files {}", summary(paths));
            match fate {
                Fate::Deleted => format!("{files} were deleted, and are back."),
                Fate::Changed => format!(
                    "{files} were changed during a step, and are as they were. The changed ones are in {folder}."
                ),
                Fate::Rewritten => format!(
                    "{files} were rewritten by a command. The earlier ones are in {folder}."
                ),
            }
        };
        Ok(fates.into_iter().map(note).collect())
    }

    /// Deals with one file that has been touched. The version that gives way goes to the folder `kept_in`, which is made
    /// if need be. Returns `None` if there is nothing to report.
    fn settle(
        &mut self,
        repo: &Repo,
        state_dir: &Path,
        path: &GitPath,
        is_agents: bool,
        kept_in: &mut Option<PathBuf>,
    ) -> Result<Option<Fate>> {
        let Some(copied) = self.copies.get_mut(path) else {
            return Ok(None);
        };
        let (file, copy) = (repo.file(path), copy_of(state_dir, copied.number));
        let mut keep = |version: &Path| {
            let folder = kept_in
                .take()
                .map_or_else(|| repo.new_quarantine_folder(), Ok)?;
            disk::copy(version, &kept_in.insert(folder).join(path))
        };
        let is_blocked = repo.is_folder(path) || repo.obstacle_above(path).is_some();
        let is_file = disk::metadata(&file).is_some_and(|it| it.is_file() || it.is_symlink());
        let differs = !disk::are_alike(&file, &copy);
        let is_built = is_file && !is_agents && copied.on_change == OnChange::UndoIfAgents;
        let fate = if is_blocked || is_built {
            differs.then(|| keep(&copy)).transpose()?;
            self.users.remove(path);
            self.copies.remove(path);
            return Ok(differs.then_some(Fate::Rewritten));
        } else if !differs {
            None
        } else if is_file && copied.on_change == OnChange::Follow {
            copy_with_date(&file, &copy).map(|()| None)?
        } else {
            is_file.then(|| keep(&file)).transpose()?;
            copy_with_date(&copy, &file)?;
            Some(if is_file {
                Fate::Changed
            } else {
                Fate::Deleted
            })
        };
        copied.stamp = Stamp::of(&file);
        Ok(fate)
    }
}

fn copy_of(state_dir: &Path, number: u64) -> PathBuf {
    state_dir.join(FOLDER).join(number.to_string())
}

/// Build tools go by a file's date.
fn copy_with_date(from: &Path, to: &Path) -> Result<()> {
    disk::copy_unsynced(from, to)?;
    match fs::symlink_metadata(from).at(from)? {
        meta if meta.is_file() => File::open(to)
            .and_then(|copy| copy.set_modified(meta.modified()?))
            .at(to),
        _ => Ok(()),
    }
}

/// Records that a step may have touched the files, which need not be looked at otherwise.
pub fn mark_step(state_dir: &Path) -> Result<()> {
    match disk::exists(&state_dir.join(FOLDER)) {
        true => set_length(&state_dir.join(STEPPED), 1).map(drop),
        false => Ok(()),
    }
}

fn mark_seen(state_dir: &Path) -> Result<()> {
    let file = state_dir.join(STEPPED);
    let emptied = set_length(&file, 0)?;
    emptied.set_modified(SystemTime::now()).at(&file)
}

fn set_length(file: &Path, length: u64) -> Result<File> {
    let opened = File::options().append(true).create(true).open(file);
    let opened = opened.at(file)?;
    opened.set_len(length).at(file).map(|()| opened)
}

impl Repo {
    /// Prepares `state_dir` for confined steps that are part of no run.
    pub fn protect_ignored_files(&self, state_dir: &Path) -> Result<()> {
        let found = self.index().unindexed()?;
        let mut files = IgnoredFiles::default();
        files.record(self, state_dir, &found, &[]).map(drop)
    }

    /// Puts back the ignored files that such steps have removed, and returns notes for the user.
    pub fn restore_ignored_files(&self, state_dir: &Path) -> Result<Vec<String>> {
        IgnoredFiles::load(state_dir)?.restore(self, state_dir, false)
    }
}
