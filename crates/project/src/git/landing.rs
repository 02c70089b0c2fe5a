//! Moving a checkout in which no turn is at work, around whatever a person has left uncommitted in it.

use std::time::SystemTime;

use ralph_ipc::{Oid, text};

use super::checkout::Checkout;
use super::error::{Error, Result};
use super::heartbeat::is_newer;
use super::locks;
use super::merge::Prefer;
use super::path::names;

impl Checkout {
    /// Goes from `base` to `commit`, which was made on it elsewhere. Uncommitted changes stay. If one that was made
    /// after `since` is in the way, nothing moves. Returns sentences for the operator.
    pub fn fast_forward(
        &mut self,
        base: &Oid,
        commit: &Oid,
        since: SystemTime,
        rescue_name: &str,
    ) -> Result<Vec<String>> {
        self.require_own_refs(base)?;
        if self.repo.operation_begun_after(since)?.is_some() {
            return Err(Error::ChangedByOthers);
        }
        locks::clear_stale(&self.repo, &self.branch)?;
        let mut notes = Vec::new();
        if !self.require_branch().is_ok_and(|head| head == *base) {
            notes = self.repair(base, rescue_name)?.notes;
        }
        let now = self.snapshot()?;
        let merged = self.merge(base, commit, &now, Prefer::Ours)?;
        if merged.conflicts.iter().any(|path| is_newer(&self.repo.root.join(path), since)) {
            return Err(Error::ChangedByOthers);
        } else if !merged.conflicts.is_empty() {
            let saved =
                self.rescue(rescue_name, "Keep what was in the checkout when other work was merged")?;
            let files = text::some_of(&names(&merged.conflicts));
            notes.push(format!("The checkout's uncommitted changes to {files} gave way to merged work, and are saved in {saved}."));
        }
        // The branch goes first: should this be cut short, the commit then tells whose the changes to the files are.
        let moved = self.repo.move_branch(&self.branch, Some(base), commit);
        self.require_own_refs(base).and(moved)?;
        self.move_files(&now, &merged.tree)?;
        self.settle(commit).map(|()| notes)
    }

    /// Takes back `commit`, which is Ralph's own and has `base` as its parent. What it did to the files gives way to
    /// the snapshot `recorded`, and later changes stay.
    pub fn take_back(&mut self, base: &Oid, commit: &Oid, recorded: &Oid) -> Result<()> {
        if self.repo.has_tree(recorded)? {
            self.load(commit)?;
            let now = self.snapshot()?;
            let merged = self.merge(commit, &now, recorded, Prefer::Ours)?;
            self.move_files(&now, &merged.tree)?;
        }
        self.uncommit(base)
    }
}
