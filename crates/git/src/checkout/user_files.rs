//! The user's untracked files. No snapshot holds one, and each has a copy outside the project.
//!
//! A change to one during a *step*, which is a turn or a command of the run's, is undone after the step. A change
//! at any other time is the user's, and stays.

mod after_crash;
mod detect_copies;
mod restore;

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk::{self, Stamp, changed_at};
use crate::error::Result;
use crate::path::GitPath;

const LARGEST_FILE: u64 = 64 << 20;
const MAX_BYTES: u64 = 512 << 20;
const MAX_FILES: usize = 20_000;

/// What runs in the checkout during a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Actor {
    Agent,
    /// A gate or a hook.
    Command,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
enum Phase {
    #[default]
    Idle,
    /// After a crash nothing has been watching, so this is stored as `Interrupted`.
    #[serde(rename = "Interrupted", skip_deserializing)]
    Running(Actor),
    /// The user has the checkout, and the step may go on afterwards.
    Frozen(Actor),
    Interrupted(Actor),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum FileState {
    Untouched,
    /// A step has removed the file, and it is yet to be restored.
    Missing,
    /// A step has changed the file, and it is yet to be restored.
    Changed,
    /// A commit has a file at this path. Only a rollback brings the original back.
    Committed,
}

/// One of the user's files.
#[derive(Clone, Serialize, Deserialize)]
struct Original {
    /// The name of the copy.
    number: u64,
    /// The stamp of the file in the working tree, when it was last seen to be the original.
    stamp: Option<Stamp>,
    #[serde(rename = "fate")]
    state: FileState,
}

/// Where the files and their copies are.
struct Folders {
    root: PathBuf,
    copies: PathBuf,
}

impl Original {
    fn copy(&self, folders: &Folders) -> PathBuf {
        folders.copies.join(self.number.to_string())
    }

    fn is_original(&mut self, folders: &Folders, path: &GitPath) -> bool {
        let file = folders.root.join(path);
        let stamp = Stamp::of(&file);
        let is_original =
            stamp.is_some() && (stamp == self.stamp || disk::are_alike(&file, &self.copy(folders)));
        if is_original {
            self.stamp = stamp;
        }
        is_original
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct UserFiles {
    files: BTreeMap<GitPath, Original>,
    copies_made: u64,
    phase: Phase,
    /// In a lane: the user's files and repositories in the checkout that its work will land in.
    reserved: BTreeSet<GitPath>,
    /// In a worktree: what `setup` left there, which is not worth saving. None until it has been recorded.
    set_up: Option<BTreeSet<GitPath>>,
    /// The files whose edits by the last turn were undone, which no agent has been told of yet.
    undone: BTreeSet<GitPath>,
    /// The files that prompts name first, since an agent has tried to change them.
    warned_of: BTreeSet<GitPath>,
    /// Where the newest large version that a command made of each file is saved.
    large_versions: BTreeMap<GitPath, PathBuf>,
}

/// What a check of the files has found.
#[derive(Default)]
struct FileCheck {
    has_changed_state: bool,
    /// Whether the user has changed or removed a file.
    has_user_changes: bool,
    /// Those of the changed files that an interrupted step may have changed instead, and their earlier versions.
    doubtful: Vec<(GitPath, PathBuf)>,
}

impl UserFiles {
    pub fn contains(&self, path: &GitPath) -> bool {
        let original = self.files.get(path);
        original.is_some_and(|original| original.state != FileState::Committed)
            || self.reserved.contains(path)
            || path.folders().any(|folder| self.reserved.contains(&folder))
    }

    pub fn forget(&mut self, path: &GitPath) {
        self.files.remove(path);
    }

    /// Whether a change now counts as the run's.
    pub fn is_in_step(&self) -> bool {
        matches!(self.phase, Phase::Running(_) | Phase::Interrupted(_))
    }

    /// Whether a copy may be all that is left of a file.
    pub fn may_hold_sole_copy(&self) -> bool {
        let mut files = self.files.values();
        files.any(|original| original.state != FileState::Untouched || self.is_in_step())
    }

    fn actor(&self) -> Option<Actor> {
        match self.phase {
            Phase::Idle => None,
            Phase::Running(actor) | Phase::Frozen(actor) | Phase::Interrupted(actor) => Some(actor),
        }
    }

    /// Records `untracked` as the user's files, and returns those that cannot be copied. Originals that are yet to
    /// be restored are still remembered.
    fn record(&mut self, folders: &Folders, mut untracked: Vec<GitPath>) -> Result<Vec<GitPath>> {
        let mut files = self.files.clone();
        files.retain(|_, original| original.state != FileState::Untouched);
        untracked.retain(|path| {
            files
                .get(path)
                .is_none_or(|it| it.state != FileState::Changed)
        });

        // The smallest go first, since those are the ones that people write.
        let with_metadata =
            |path: GitPath| Some((disk::metadata(&folders.root.join(&path))?, path));
        let mut sized: Vec<_> = untracked.into_iter().filter_map(with_metadata).collect();
        sized.retain(|(meta, _)| meta.is_file() || meta.is_symlink());
        sized.sort_by_key(|(meta, _)| meta.len());
        let mut bytes = 0;
        let mut copies = Vec::new();
        let mut uncopied = Vec::new();
        for (meta, path) in sized {
            let file = folders.root.join(&path);
            bytes += meta.len();
            let fits = meta.len() <= LARGEST_FILE && bytes <= MAX_BYTES && files.len() < MAX_FILES;
            if !fits || !disk::is_readable(&file) {
                uncopied.push(path);
                continue;
            }
            let earlier = self.files.get_mut(&path);
            let copied = earlier.and_then(|it| it.is_original(folders, &path).then_some(it.number));
            let original = Original {
                number: copied.unwrap_or(self.copies_made),
                stamp: Stamp::of(&file),
                state: FileState::Untouched,
            };
            if copied.is_none() {
                self.copies_made += 1;
                disk::copy_unsynced(&file, &original.copy(folders))?;
                copies.push(original.copy(folders));
            }
            files.insert(path, original);
        }
        disk::persist(&copies)?;
        self.files = files;
        Ok(uncopied)
    }

    /// Checks what has become of each file, and who changed it.
    fn review(&mut self, folders: &Folders) -> FileCheck {
        let mut review = FileCheck::default();
        let phase = self.phase;
        for (path, original) in self.uncommitted() {
            let found = if original.is_original(folders, path) {
                FileState::Untouched
            } else if disk::exists(&folders.root.join(path)) {
                FileState::Changed
            } else {
                FileState::Missing
            };
            let state = match (phase, found) {
                _ if found == original.state => found,
                (_, FileState::Untouched)
                | (Phase::Running(_), _)
                | (Phase::Interrupted(_), FileState::Missing) => found,
                (_, FileState::Missing) if original.state == FileState::Changed => found,
                _ => {
                    if matches!(phase, Phase::Interrupted(_))
                        || original.state != FileState::Untouched
                    {
                        review.doubtful.push((path.clone(), original.copy(folders)));
                    }
                    review.has_user_changes = true;
                    FileState::Untouched
                }
            };
            review.has_changed_state |= mem::replace(&mut original.state, state) != state;
        }
        review
    }

    /// Attributes to an interrupted step the files that were last changed by the time `alive`.
    fn attribute_to_step(&mut self, folders: &Folders, alive: SystemTime) {
        for (path, original) in self.uncommitted() {
            let is_older = changed_at(&folders.root.join(path)).is_some_and(|at| at <= alive);
            if is_older && !original.is_original(folders, path) {
                original.state = FileState::Changed;
            }
        }
    }

    fn uncommitted(&mut self) -> impl Iterator<Item = (&GitPath, &mut Original)> {
        let files = self.files.iter_mut();
        files.filter(|(_, original)| original.state != FileState::Committed)
    }

    /// Returns the files that have gone since they were last checked.
    fn vanished(&self, folders: &Folders) -> Vec<GitPath> {
        let mut paths = self.paths_in_state(|state| state == FileState::Untouched);
        paths.retain(|path| !disk::exists(&folders.root.join(path)));
        paths
    }

    pub fn missing(&self) -> Vec<GitPath> {
        self.paths_in_state(|state| state == FileState::Missing)
    }

    pub fn touched(&self) -> Vec<GitPath> {
        self.paths_in_state(|state| state != FileState::Untouched)
    }

    fn paths_in_state(&self, is_selected: impl Fn(FileState) -> bool) -> Vec<GitPath> {
        let files = self.files.iter().filter(|(_, it)| is_selected(it.state));
        files.map(|(path, _)| path.clone()).collect()
    }

    pub fn mark_committed(&mut self, tracked: &BTreeSet<GitPath>) {
        self.reserved.retain(|path| !tracked.contains(path));
        self.set_state(tracked, FileState::Committed);
    }

    fn set_state<'a>(&mut self, paths: impl IntoIterator<Item = &'a GitPath>, state: FileState) {
        for path in paths {
            if let Some(original) = self.files.get_mut(path) {
                original.state = state;
            }
        }
    }
}

impl Checkout {
    /// Puts the original back, unless a folder is at its path or a file is where it needs a folder.
    pub(super) fn restore_original(&mut self, path: &GitPath) -> Result<()> {
        let folders = self.user_file_folders();
        if let Some(original) = self.state.user_files.files.get_mut(path)
            && !self.repo.is_folder(path)
            && self.repo.obstacle_above(path).is_none()
        {
            let file = self.repo.file(path);
            disk::copy(&original.copy(&folders), &file)?;
            original.stamp = Stamp::of(&file);
            original.state = FileState::Untouched;
        }
        Ok(())
    }

    fn user_file_folders(&self) -> Folders {
        Folders {
            root: self.repo.root.clone(),
            copies: self.state_dir.join("originals"),
        }
    }

    pub(super) fn is_user_file(&self, path: &GitPath) -> bool {
        let mut repositories = self.state.user_repositories();
        self.state.user_files.contains(path) || repositories.any(|folder| path.is_within(folder))
    }
}
