//! Deciding, after a crash, whether the interrupted step or the user changed one of the user's files.

use std::io::ErrorKind;
use std::path::Path;
use std::time::SystemTime;

use super::{FileState, Phase};
use crate::checkout::Checkout;
use crate::disk::{self, Stamp, is_newer};
use crate::error::{Error, Result};
use crate::heartbeat::LastActive;
use crate::path::summary;

impl Checkout {
    /// Records what the running step has removed so far, since a removal leaves no date to go by after a crash.
    pub fn record_removals(&mut self) -> Result<()> {
        if !matches!(self.state.user_files.phase, Phase::Running(_)) {
            return Ok(());
        }
        let vanished = self.state.user_files.vanished(&self.user_file_folders());
        self.state
            .user_files
            .set_state(&vanished, FileState::Missing);
        self.save_if(!vanished.is_empty())
    }

    /// Forgets the files that the user may have stashed, moved or removed after `time`, and saves their copies.
    fn accept_removals_after(&mut self, time: SystemTime) -> Result<()> {
        let folders = self.user_file_folders();
        let mut vanished = self.state.user_files.vanished(&folders);
        vanished.retain(|path| is_newer(&self.repo.file(path), time));
        if vanished.is_empty() {
            return Ok(());
        }
        let folder = self.repo.new_quarantine_folder()?;
        for path in &vanished {
            if let Some(original) = self.state.user_files.files.get(path) {
                disk::copy(&original.copy(&folders), &folder.join(path))?;
            }
        }
        let mut untracked = Vec::new();
        if !self.is_head_damaged() {
            untracked = self
                .index
                .git("ls-files -z -o --exclude-standard")
                .paths()?;
        }
        let files = &mut self.state.user_files.files;
        let gone: Vec<_> = vanished.iter().filter_map(|it| files.remove(it)).collect();
        // A file that was moved with its folder has its old times, and would pass for the step's work.
        for path in untracked {
            let stamp = Stamp::of(&folders.root.join(&path));
            if let Some(original) = gone.iter().find(|it| stamp.is_some() && it.stamp == stamp) {
                files.insert(path, original.clone());
            }
        }
        self.notes.push(format!(
            "Your untracked {} disappeared after the run was last active, and is not put back. A copy is in {}.",
            summary(&vanished),
            folder.display()
        ));
        Ok(())
    }

    /// After a crash, attributes to the step what had changed by the last heartbeat. Any later change is the user's.
    pub(crate) fn attribute_after_crash(&mut self) -> Result<()> {
        let Some(last) = self.heartbeat().last() else {
            return Ok(());
        };
        let (LastActive::Working(alive) | LastActive::Stopped(alive)) = last;
        if matches!(self.state.user_files.phase, Phase::Interrupted(_)) {
            self.state
                .user_files
                .attribute_to_step(&self.user_file_folders(), alive);
            // A lane's worktree has no heartbeat.
            if self.repo.project.is_none() {
                self.accept_removals_after(last.until())?;
            }
            self.save()?;
        }
        match last {
            LastActive::Working(_) if !self.is_head_damaged() => {
                self.record_repositories_since(alive)
            }
            _ => Ok(()),
        }
    }

    /// Whether the state in `state_dir` may hold the only copy of a file.
    pub fn may_hold_sole_copy(state_dir: &Path) -> Result<bool> {
        match Self::stored_state(state_dir) {
            // The run ended before it had taken the checkout.
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => Ok(false),
            state => Ok(state?.user_files.may_hold_sole_copy() || Self::is_swapped(state_dir)),
        }
    }
}
