//! Bringing a worktree's commit into the checkout, and taking it out again, around the user's uncommitted changes.

use std::time::SystemTime;

use ralph_model::Oid;

use super::Checkout;
use crate::disk::is_newer;
use crate::error::{Error, Result};
use crate::path::summary;
use crate::repo::tree_editor::merge::Prefer;

impl Checkout {
    /// Goes from `base` to `commit`, which was made on it elsewhere. Uncommitted changes stay. If one that was made
    /// after `since` is in the way, nothing moves. Returns notes for the user.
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
        self.branch.clear_stale_locks()?;
        let mut notes = Vec::new();
        if !self.branch.is_at(base) {
            notes = self.repair(base, rescue_name)?.notes;
        }
        let now = self.snapshot()?;
        let merged = self.merge(base, commit, &now, Prefer::Ours)?;
        let is_recent = |path| is_newer(&self.repo.file(path), since);
        if merged.conflicts.iter().any(is_recent) {
            return Err(Error::ChangedByOthers);
        } else if !merged.conflicts.is_empty() {
            let message = "Keep what was in the checkout when other work was merged";
            let saved = self.rescue(rescue_name, message)?;
            let files = summary(&merged.conflicts);
            notes.push(format!("The checkout's uncommitted changes to {files} were replaced by merged work, and are saved in {saved}."));
        }
        let staged = self.staged_on(base, &now)?;
        // The branch moves first, so that after a crash its commit shows who changed the files.
        let moved = self.branch.move_to(Some(base), commit);
        self.require_own_refs(base).and(moved)?;
        self.move_files(&now, &merged.tree)?;
        self.sync_indexes(commit)?;
        self.stage_again(staged, base, commit).map(|()| notes)
    }

    /// Undoes `commit`, which is Ralph's own and has `base` as its parent. The files that it changed go back to the
    /// snapshot `recorded`, and later changes stay.
    pub fn undo_commit(&mut self, base: &Oid, commit: &Oid, recorded: &Oid) -> Result<()> {
        let mut staged = None;
        if self.repo.has_tree(recorded)? {
            self.load_index(commit)?;
            let now = self.snapshot()?;
            staged = self.staged_on(commit, &now)?;
            let merged = self.merge(commit, &now, recorded, Prefer::Ours)?;
            self.move_files(&now, &merged.tree)?;
        }
        self.uncommit(base)?;
        self.stage_again(staged, commit, base)
    }

    /// Returns the tree of `head` with what the user has staged, if anything. `now` is the snapshot.
    fn staged_on(&self, head: &Oid, now: &Oid) -> Result<Option<Oid>> {
        let real = self.repo.index();
        if self.is_published(head) || !real.git("ls-files -z -u").paths()?.is_empty() {
            return Ok(None);
        }
        let scratch = self.scratch_index()?;
        scratch.copy_from(&real)?;
        let mut staged = self.repo.edits(head, &scratch.write_tree()?)?;
        // An index that a lock or a crash has left out of date differs too, but then the files do not.
        let edited = self.repo.edited_paths(head, now)?;
        staged.retain(|edit| {
            edited.contains(&edit.path) || (edit.old.is_none() && self.repo.exists(&edit.path))
        });
        let tree = (!staged.is_empty()).then(|| self.edited_tree(head, &staged));
        tree.transpose()
    }

    /// Gives the real index, which now holds `to`, the changes that were `staged` on `from`.
    fn stage_again(&mut self, staged: Option<Oid>, from: &Oid, to: &Oid) -> Result<()> {
        let Some(staged) = staged else { return Ok(()) };
        let merged = self.merge(from, to, &staged, Prefer::Ours)?;
        let real = self.repo.index();
        let is_locked = real.is_locked()?;
        if is_locked || !merged.conflicts.is_empty() {
            let message = "Save what was staged";
            let saved = self.repo.save_tree("staged", &staged, from, message)?;
            self.notes.push(format!(
                "Some of your staged changes are no longer staged. All of them are saved in {saved}."
            ));
        }
        if is_locked {
            return Ok(());
        }
        real.apply(&self.repo.edits(to, &merged.tree)?)
    }
}
