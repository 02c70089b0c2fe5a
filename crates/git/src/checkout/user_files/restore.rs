//! Keeping up with a person's changes to their untracked files, and undoing a step's.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ralph_model::text;

use super::{Actor, Fate, Phase};
use crate::checkout::Checkout;
use crate::disk;
use crate::disk::change_time::is_newer;
use crate::error::{Error, Result};
use crate::heartbeat::LastActive;
use crate::path::{GitPath, names};
use crate::tool_output::is_lock_file;

/// Of larger files that gates or hooks rewrite each time, only the newest version is saved.
const ALWAYS_SAVED: u64 = 1 << 20;

impl Checkout {
    /// From now on the run answers for changes. A turn that is not put in order yet stays the step in hand.
    pub fn begin_step(&mut self, actor: Actor) -> Result<()> {
        self.review_personal()?;
        let personal = &mut self.state.personal;
        if actor == Actor::Agent {
            personal.warned_of.append(&mut personal.undone);
        } else if personal.is_in_step() && personal.actor() == Some(Actor::Agent) {
            return Ok(());
        }
        self.enter(Phase::Running(actor))
    }

    /// Undoes what the step of `actor` has done to the person's files.
    pub fn end_step(&mut self, actor: Actor) -> Result<()> {
        if self.state.personal.actor() != Some(actor) {
            return Ok(());
        }
        self.review_personal()?;
        let mut disturbed = self.state.personal.those(|fate| fate == Fate::Changed);
        // The step's processes have ended, so a writer is the person's.
        self.ignore_what_is_being_written(&mut disturbed);
        self.restore_and_tell()?;
        self.enter(Phase::Idle)
    }

    /// The same for a step that is frozen while a person has the checkout.
    pub fn suspend_step(&mut self) -> Result<()> {
        let Some(actor) = self.state.personal.actor() else {
            return Ok(());
        };
        self.restore_and_tell()?;
        self.enter(Phase::Frozen(actor))
    }

    /// Records what the running step has removed so far. A removal leaves no time of its own to go by after a crash.
    pub fn note_removals(&mut self) -> Result<()> {
        if !matches!(self.state.personal.phase, Phase::Running(_)) {
            return Ok(());
        }
        let vanished = self.state.personal.vanished(&self.places());
        for path in &vanished {
            self.state
                .personal
                .files
                .entry(path.clone())
                .and_modify(|kept| kept.fate = Fate::Missing);
        }
        if vanished.is_empty() {
            Ok(())
        } else {
            self.save()
        }
    }

    /// Leaves out the files that a person may have stashed, moved or removed after `time`, and saves their copies.
    fn accept_removals_after(&mut self, time: SystemTime) -> Result<()> {
        let places = self.places();
        let mut vanished = self.state.personal.vanished(&places);
        vanished.retain(|path| is_newer(&places.root.join(path), time));
        if vanished.is_empty() {
            return Ok(());
        }
        let folder = self.new_quarantine_folder()?;
        for (path, kept) in vanished
            .iter()
            .filter_map(|path| self.state.personal.files.get_key_value(path))
        {
            disk::copy(&kept.copy(&places), &folder.join(path))?;
        }
        let untracked = match self.is_head_damaged() {
            true => Vec::new(),
            false => self
                .index
                .git("ls-files -z -o --exclude-standard")
                .paths()?,
        };
        let files = &mut self.state.personal.files;
        let gone: Vec<_> = vanished
            .iter()
            .filter_map(|path| files.remove(path))
            .collect();
        // One that was moved with its folder has its old times, and would pass for the step's work.
        for path in untracked {
            let stamp = disk::Stamp::of(&places.root.join(&path));
            if let Some(kept) = gone
                .iter()
                .find(|kept| stamp.is_some() && kept.stamp == stamp)
            {
                files.insert(path, kept.clone());
            }
        }
        self.state.screened.notes.push(format!(
            "Your untracked {} went after the run was last seen at work, and is not put back. A copy is in {}.",
            text::some_of(&names(&vanished)),
            folder.display()
        ));
        Ok(())
    }

    /// What had changed by the last heartbeat is the step's doing. What is later stays where it is, however soon
    /// it came.
    pub(crate) fn attribute_after_crash(&mut self) -> Result<()> {
        let Some(last) = self.heartbeat().last() else {
            return Ok(());
        };
        let (LastActive::Working(alive) | LastActive::Stopped(alive)) = last;
        if matches!(self.state.personal.phase, Phase::Interrupted(_)) {
            self.state.personal.blame_step_until(&self.places(), alive);
            // A lane's worktree has no heartbeat.
            if self.repo.project.is_none() {
                self.accept_removals_after(last.until())?;
            }
            self.save()?;
        }
        match last {
            LastActive::Working(_) if !self.is_head_damaged() => {
                self.note_repositories_since(alive)
            }
            _ => Ok(()),
        }
    }

    /// The person's files and repositories, beginning with those that an agent has tried to change. Lock files
    /// are left out: an agent could not add a dependency without changing them.
    pub fn personal_files(&self) -> Vec<String> {
        let personal = &self.state.personal;
        let all = self
            .their_repositories()
            .chain(personal.files.keys())
            .chain(&personal.reserved);
        let others = all.filter(|path| !personal.warned_of.contains(*path));
        names(
            personal
                .warned_of
                .iter()
                .chain(others)
                .filter(|path| self.is_personal(path) && !is_lock_file(path)),
        )
    }

    /// Those that the last turn edited or moved, for the first time in this run.
    pub fn undone_edits(&self) -> Vec<String> {
        names(
            self.state
                .personal
                .undone
                .iter()
                .filter(|path| self.is_personal(path)),
        )
    }

    /// Keeps this worktree's work off the paths that are a person's in the checkout with the state `other`.
    pub fn reserve_paths_of(&mut self, other: &Path) -> Result<()> {
        let other = Self::stored_state(other)?;
        let mut reserved: BTreeSet<_> = other
            .personal
            .those(|fate| fate != Fate::Committed)
            .into_iter()
            .collect();
        reserved.extend(
            other
                .nested
                .iter()
                .flat_map(|nested| nested.theirs())
                .cloned(),
        );
        if self.state.personal.reserved == reserved {
            return Ok(());
        }
        self.state.personal.reserved = reserved;
        self.save()
    }

    /// A file has been renamed to make way for one of Ralph's. It stays out of checkpoints.
    pub fn note_renamed(&mut self, from: &Path, to: &Path) -> Result<()> {
        if let Some(from) = GitPath::inside(&self.repo.root, from) {
            self.state.personal.forget(&from);
        }
        self.state
            .ignored
            .protect(GitPath::inside(&self.repo.root, to));
        self.save()
    }

    /// Before a worktree is removed: moves out the files and repositories that a person has put in it.
    pub fn save_personal(&mut self) -> Result<()> {
        self.restore_and_tell()?;
        let personal = &self.state.personal;
        let mut theirs = personal.those(|fate| fate != Fate::Committed);
        theirs.extend(self.their_repositories().cloned());
        theirs.retain(|path| {
            personal
                .set_up
                .as_ref()
                .is_none_or(|set_up| !set_up.contains(path))
        });
        if let Some(folder) = self.move_out(&theirs)? {
            let files = text::some_of(&names(&theirs));
            let note = format!(
                "Your untracked {files} in the worktree is saved in {}.",
                folder.display()
            );
            self.state.screened.notes.push(note);
        }
        Ok(())
    }

    /// Whether the state in `state_dir` may hold the only copy of a file.
    pub fn holds_only_copies(state_dir: &Path) -> Result<bool> {
        match Self::stored_state(state_dir) {
            // The run ended before it had taken the checkout.
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => Ok(false),
            state => Ok(state?.personal.owes_any() || Self::is_swapped(state_dir)),
        }
    }

    pub(crate) fn is_personal(&self, path: &GitPath) -> bool {
        self.state.personal.contains(path)
            || self
                .their_repositories()
                .any(|folder| path.is_within(folder))
    }

    /// A person has had the checkout, and these files are theirs. The step that was frozen may now go on.
    pub(crate) fn note_personal(&mut self, untracked: Vec<GitPath>) -> Result<()> {
        self.review_personal()?;
        self.copy_personal(untracked)?;
        let repositories: Vec<_> = self.their_repositories().cloned().collect();
        let personal = &mut self.state.personal;
        if self.repo.project.is_some() {
            personal.set_up.get_or_insert_with(|| {
                personal.files.keys().cloned().chain(repositories).collect()
            });
        }
        personal.phase = match personal.phase {
            Phase::Running(actor) | Phase::Frozen(actor) => Phase::Running(actor),
            Phase::Idle | Phase::Interrupted(_) => Phase::Idle,
        };
        Ok(())
    }

    pub(crate) fn review_personal(&mut self) -> Result<()> {
        let places = self.places();
        let review = self.state.personal.review(&places);
        if !review.doubtful.is_empty() {
            let folder = self.new_quarantine_folder()?;
            review
                .doubtful
                .iter()
                .try_for_each(|(path, copy)| disk::copy(copy, &folder.join(path)))?;
            self.state.screened.notes.push(format!(
                "Your untracked {} changed, and Ralph cannot tell by whose hand. It is left as it is, and the earlier version is in {}.",
                text::some_of(&names(review.doubtful.iter().map(|(path, _)| path))),
                folder.display()
            ));
        }
        if !review.theirs.is_empty() {
            self.copy_personal(self.state.personal.those(|fate| fate == Fate::Untouched))?;
        }
        if review.has_news || !review.theirs.is_empty() {
            self.save()
        } else {
            Ok(())
        }
    }

    /// Gives back what a step has changed, moved or removed, and returns sentences about it.
    pub(crate) fn restore_personal(&mut self) -> Result<Vec<String>> {
        let mut notes = self.move_repositories_back()?;
        let paths = self.disturbed_paths()?;
        if paths.is_empty() {
            return Ok(notes);
        }
        let mut edited = self.quarantine_moved(&paths)?;
        let places = self.places();
        let root = self.repo.root.clone();
        let occupant = |path: &GitPath| {
            disk::obstacle_above(&root, path)
                .or_else(|| disk::exists(&root.join(path)).then(|| path.clone()))
        };
        edited.extend(
            paths
                .iter()
                .filter(|path| occupant(path).is_some())
                .cloned(),
        );
        let occupants: BTreeSet<_> = paths.iter().filter_map(occupant).collect();
        if self.state.personal.actor() == Some(Actor::Agent) {
            let personal = &mut self.state.personal;
            personal.undone.extend(
                edited
                    .difference(&personal.warned_of)
                    .filter(|path| !is_lock_file(path))
                    .cloned(),
            );
            self.save()?;
        }
        let saved = self.move_out(&Vec::from_iter(occupants))?;
        for path in &paths {
            self.state.personal.give_back(&places, path)?;
        }
        self.save()?;

        let files = text::some_of(&names(&paths));
        notes.push(match saved {
            None => format!("Put back your untracked files, which had been removed: {files}."),
            Some(folder) => format!(
                "Undid changes to your untracked files: {files}. The changed versions are in {}. Commit a file that agents should work on, and have git ignore one that tools write.",
                folder.display()
            ),
        });
        Ok(notes)
    }

    pub(crate) fn restore_and_tell(&mut self) -> Result<()> {
        let notes = self.restore_personal()?;
        self.state.screened.notes.extend(notes);
        Ok(())
    }

    /// The person's files that are not as they left them, and the reserved paths that are taken.
    fn disturbed_paths(&mut self) -> Result<Vec<GitPath>> {
        self.review_personal()?;
        let personal = &self.state.personal;
        let ignored = &self.state.ignored;
        let is_taken = |path: &&GitPath| {
            !personal.files.contains_key(*path)
                && disk::exists(&self.repo.root.join(path))
                && !ignored.covers(path)
        };
        let mut paths = personal.disturbed();
        paths.extend(personal.reserved.iter().filter(is_taken).cloned());
        let tracked: BTreeSet<_> = self
            .index
            .list("ls-files -z", &paths)?
            .into_iter()
            .collect();
        self.state.personal.mark_committed(&tracked);
        paths.retain(|path| !tracked.contains(path));
        Ok(paths)
    }

    /// Moves these files and folders to a new folder outside the tree, and returns that.
    fn move_out(&mut self, paths: &[GitPath]) -> Result<Option<PathBuf>> {
        let is_command = self.state.personal.actor() == Some(Actor::Command);
        let mut folder: Option<PathBuf> = None;
        for path in paths {
            let Some(meta) = disk::metadata(&self.repo.root.join(path)) else {
                continue;
            };
            let into = folder
                .take()
                .map_or_else(|| self.new_quarantine_folder(), Ok)?;
            let saved = folder.insert(into).join(path);
            disk::move_away(&self.repo.root.join(path), &saved)?;
            if is_command
                && meta.is_file()
                && meta.len() > ALWAYS_SAVED
                && let Some(older) = self
                    .state
                    .personal
                    .large_versions
                    .insert(path.clone(), saved)
            {
                disk::remove(&older)?;
            }
        }
        Ok(folder)
    }

    fn copy_personal(&mut self, untracked: Vec<GitPath>) -> Result<()> {
        let uncopied = self.state.personal.note(&self.places(), untracked)?;
        self.state.ignored.protect(uncopied);
        Ok(())
    }

    /// The phase matters after a crash only if the person has files here.
    fn enter(&mut self, phase: Phase) -> Result<()> {
        let personal = &mut self.state.personal;
        personal.phase = phase;
        if personal.files.is_empty() && personal.reserved.is_empty() {
            Ok(())
        } else {
            self.save()
        }
    }
}
