//! Keeping up with the user's changes to their untracked files, and undoing a step's.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Actor, FileState, Phase};
use crate::checkout::Checkout;
use crate::disk;
use crate::error::Result;
use crate::path::{GitPath, names, summary};
use crate::tool_output::is_lock_file;

/// Of larger files that gates or hooks rewrite each time, only the newest version is saved.
const ALWAYS_SAVED: u64 = 1 << 20;

impl Checkout {
    /// Starts a step: from now on, changes count as the run's. A turn that has not been ended stays the current step.
    pub fn begin_step(&mut self, actor: Actor) -> Result<()> {
        self.review_user_files()?;
        let user_files = &mut self.state.user_files;
        if actor == Actor::Agent {
            user_files.warned_of.append(&mut user_files.undone);
            self.record_packages()?;
        } else if user_files.is_in_step() && user_files.actor() == Some(Actor::Agent) {
            return Ok(());
        }
        self.enter(Phase::Running(actor))
    }

    /// Undoes what the step of `actor` has done to the user's files.
    pub fn end_step(&mut self, actor: Actor) -> Result<()> {
        if self.state.user_files.actor() != Some(actor) {
            return Ok(());
        }
        self.review_user_files()?;
        let mut changed = self
            .state
            .user_files
            .paths_in_state(|it| it == FileState::Changed);
        // The step's processes have ended, so a writer is the user's.
        self.ignore_what_is_being_written(&mut changed);
        self.restore_and_note()?;
        self.restore_ignored_files(actor)?;
        self.undo_package_edits()?;
        self.enter(Phase::Idle)
    }

    /// Undoes what the current step has done so far, before it is frozen and the user gets the checkout.
    pub fn suspend_step(&mut self) -> Result<()> {
        let Some(actor) = self.state.user_files.actor() else {
            return Ok(());
        };
        self.restore_and_note()?;
        self.restore_ignored_files(actor)?;
        self.enter(Phase::Frozen(actor))
    }

    fn restore_ignored_files(&mut self, actor: Actor) -> Result<()> {
        let files = &mut self.ignored_files;
        let notes = files.restore(&self.repo, &self.state_dir, actor == Actor::Agent)?;
        self.notes.extend(notes);
        Ok(())
    }

    /// Returns the user's files and repositories, beginning with those that an agent has tried to change. Lock
    /// files are left out, since an agent could not add a dependency without changing them.
    pub fn user_files(&self) -> Vec<String> {
        let user_files = &self.state.user_files;
        let files = user_files.files.keys().chain(&user_files.reserved);
        let all = self.state.user_repositories().chain(files);
        let others = all.filter(|path| !user_files.warned_of.contains(*path));
        let ordered = user_files.warned_of.iter().chain(others);
        names(ordered.filter(|path| self.is_user_file(path) && !is_lock_file(path)))
    }

    /// Returns the user's files that the last turn edited or moved, for the first time in this run.
    pub fn undone_edits(&self) -> Vec<String> {
        let undone = self.state.user_files.undone.iter();
        names(undone.filter(|path| self.is_user_file(path)))
    }

    /// Keeps this worktree's work off the paths that are the user's in the checkout with the state `other`.
    pub fn reserve_paths_of(&mut self, other: &Path) -> Result<()> {
        let other = Self::stored_state(other)?;
        let mut reserved = BTreeSet::from_iter(
            other
                .user_files
                .paths_in_state(|state| state != FileState::Committed),
        );
        reserved.extend(other.user_repositories().cloned());
        if self.state.user_files.reserved == reserved {
            return Ok(());
        }
        self.state.user_files.reserved = reserved;
        self.save()
    }

    /// Records that a file was renamed to make way for one of Ralph's, so that it stays out of checkpoints.
    pub fn record_rename(&mut self, from: &Path, to: &Path) -> Result<()> {
        if let Some(from) = self.repo.path_of(from) {
            self.state.user_files.forget(&from);
        }
        self.state.ignored.protect(self.repo.paths_of(&[to]));
        self.save()
    }

    /// Moves out the files and repositories that the user has put in a worktree, before that is removed.
    pub fn save_user_files(&mut self) -> Result<()> {
        self.restore_and_note()?;
        let user_files = &self.state.user_files;
        let mut paths = user_files.paths_in_state(|state| state != FileState::Committed);
        paths.extend(self.state.user_repositories().cloned());
        if let Some(set_up) = &user_files.set_up {
            paths.retain(|path| !set_up.contains(path));
        }
        if let Some(folder) = self.move_out(&paths)? {
            self.notes.push(format!(
                "Your untracked {} in the worktree is saved in {}.",
                summary(&paths),
                folder.display()
            ));
        }
        Ok(())
    }

    /// Records these files as the user's, after the user has had the checkout. A frozen step may then go on.
    pub(crate) fn record_user_files(&mut self, untracked: Vec<GitPath>) -> Result<()> {
        self.review_user_files()?;
        self.copy_user_files(untracked)?;
        let repositories: Vec<_> = self.state.user_repositories().cloned().collect();
        let user_files = &mut self.state.user_files;
        if self.repo.project.is_some() {
            let all = user_files.files.keys().cloned().chain(repositories);
            user_files.set_up.get_or_insert_with(|| all.collect());
        }
        user_files.phase = match user_files.phase {
            Phase::Running(actor) | Phase::Frozen(actor) => Phase::Running(actor),
            Phase::Idle | Phase::Interrupted(_) => Phase::Idle,
        };
        Ok(())
    }

    /// Checks the user's files, and copies again those that the user has changed.
    pub(crate) fn review_user_files(&mut self) -> Result<()> {
        let folders = self.user_file_folders();
        let review = self.state.user_files.review(&folders);
        if !review.doubtful.is_empty() {
            let folder = self.repo.new_quarantine_folder()?;
            for (path, copy) in &review.doubtful {
                disk::copy(copy, &folder.join(path))?;
            }
            self.notes.push(format!(
                "Your untracked {} changed, and Ralph cannot tell who changed it. It is left as it is, and the earlier version is in {}.",
                summary(review.doubtful.iter().map(|(path, _)| path)),
                folder.display()
            ));
        }
        if review.has_user_changes {
            self.copy_user_files(
                self.state
                    .user_files
                    .paths_in_state(|state| state == FileState::Untouched),
            )?;
        }
        self.save_if(review.has_changed_state || review.has_user_changes)
    }

    /// Restores what a step has changed, moved or removed, and returns notes about it.
    pub(crate) fn restore_user_files(&mut self) -> Result<Vec<String>> {
        let mut notes = self.move_repositories_back()?;
        let paths = self.paths_to_restore()?;
        if paths.is_empty() {
            return Ok(notes);
        }
        let mut edited = self.quarantine_moved(&paths)?;
        let mut occupants = BTreeSet::new();
        for path in &paths {
            if let Some(occupant) = self.repo.occupant(path) {
                edited.insert(path.clone());
                occupants.insert(occupant);
            }
        }
        let user_files = &mut self.state.user_files;
        if user_files.actor() == Some(Actor::Agent) {
            edited.retain(|path| !user_files.warned_of.contains(path) && !is_lock_file(path));
            user_files.undone.extend(edited);
            self.save()?;
        }
        let saved = self.move_out(&Vec::from_iter(occupants))?;
        for path in &paths {
            self.restore_original(path)?;
        }
        self.save()?;

        let files = summary(&paths);
        notes.push(match saved {
            None => format!("Put back your untracked files, which had been removed: {files}."),
            Some(folder) => format!(
                "Undid changes to your untracked files: {files}. The changed versions are in {}. Commit a file that agents should work on, and have git ignore one that tools write.",
                folder.display()
            ),
        });
        Ok(notes)
    }

    pub(crate) fn restore_and_note(&mut self) -> Result<()> {
        let notes = self.restore_user_files()?;
        self.notes.extend(notes);
        Ok(())
    }

    /// Returns the user's files that a step has changed or removed, and the reserved paths that are taken.
    fn paths_to_restore(&mut self) -> Result<Vec<GitPath>> {
        self.review_user_files()?;
        let user_files = &self.state.user_files;
        let is_taken = |path: &&GitPath| {
            !user_files.files.contains_key(*path)
                && self.repo.exists(path)
                && !self.state.ignored.covers(path)
        };
        let mut paths =
            user_files.paths_in_state(|it| matches!(it, FileState::Missing | FileState::Changed));
        paths.extend(user_files.reserved.iter().filter(is_taken).cloned());
        let tracked = self.index.tracked(&paths)?;
        self.state.user_files.mark_committed(&tracked);
        paths.retain(|path| !tracked.contains(path));
        Ok(paths)
    }

    /// Moves these files and folders to a new folder outside the tree, and returns that.
    fn move_out(&mut self, paths: &[GitPath]) -> Result<Option<PathBuf>> {
        let is_command = self.state.user_files.actor() == Some(Actor::Command);
        let mut folder: Option<PathBuf> = None;
        for path in paths {
            let file = self.repo.file(path);
            let Some(meta) = disk::metadata(&file) else {
                continue;
            };
            let saved = match &folder {
                Some(folder) => folder.join(path),
                None => folder.insert(self.repo.new_quarantine_folder()?).join(path),
            };
            disk::rename(&file, &saved)?;
            let versions = &mut self.state.user_files.large_versions;
            let is_replaceable = is_command && meta.is_file() && meta.len() > ALWAYS_SAVED;
            if is_replaceable && let Some(older) = versions.insert(path.clone(), saved) {
                disk::remove(&older)?;
            }
        }
        Ok(folder)
    }

    fn copy_user_files(&mut self, untracked: Vec<GitPath>) -> Result<()> {
        let uncopied = self
            .state
            .user_files
            .record(&self.user_file_folders(), untracked)?;
        self.state.ignored.protect(uncopied);
        Ok(())
    }

    /// Sets the phase. It is stored only if the user has files here, since only then does it matter after a crash.
    fn enter(&mut self, phase: Phase) -> Result<()> {
        let user_files = &mut self.state.user_files;
        user_files.phase = phase;
        let has_files = !user_files.files.is_empty() || !user_files.reserved.is_empty();
        self.save_if(has_files)
    }
}
