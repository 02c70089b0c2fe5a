//! Pinning unfinished work with a ref, since `git gc` knows nothing of the private index or the journal.

use std::mem;

use ralph_model::Oid;

use super::Checkout;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::ref_names::branch_ref;

/// Returns the ref that pins the work on `branch`. It names a tree, so no history shows it.
fn pin_of(branch: &str) -> String {
    format!("refs/ralph-pins/{branch}")
}

/// Returns the ref that pins the work on `branch` as it was before it was put on a guess.
fn own_pin_of(branch: &str) -> String {
    format!("{}-own", pin_of(branch))
}

impl Repo {
    /// Deletes the branch of a worktree that is gone, and its pins.
    pub fn delete_worktree_branch(&self, branch: &str) -> Result<()> {
        self.delete_refs(&[branch_ref(branch), pin_of(branch), own_pin_of(branch)])
    }

    pub fn unpin(&self, branch: &str) -> Result<()> {
        self.delete_ref(&pin_of(branch))
    }
}

impl Checkout {
    /// Pins the last snapshot, if it has work that no commit does.
    pub fn pin(&mut self) -> Result<()> {
        if let (Some(tree), None) = (&self.cache.tree, &self.cache.commit)
            && self.cache.pinned != self.cache.tree
        {
            self.repo.set_ref(&pin_of(&self.branch.name), tree)?;
            self.cache.pinned = Some(tree.clone());
        }
        Ok(())
    }

    /// Pins `work`, which is about to leave the files.
    pub(super) fn pin_own(&mut self, work: &Oid) -> Result<()> {
        if self.cache.pinned_own.as_ref() != Some(work) {
            self.repo.set_ref(&own_pin_of(&self.branch.name), work)?;
            self.cache.pinned_own = Some(work.clone());
        }
        Ok(())
    }

    /// Removes the pin, unless there is unfinished work.
    pub fn unpin_if_committed(&mut self) -> Result<()> {
        let head = self.head()?;
        let tree = self.indexed_tree()?;
        let committed = head.as_ref().map(|head| self.repo.tree_of(head));
        if committed.transpose()? != Some(tree) {
            return Ok(());
        }
        self.cache.commit = head;
        self.cache.pinned = None;
        self.repo.unpin(&self.branch.name)
    }

    /// Writes the last snapshot's objects again, from the files, if `git gc` took them before they were pinned.
    pub fn restore_pruned(&mut self) -> Result<()> {
        if mem::take(&mut self.cache.lacks_objects) {
            self.snapshot()?;
        }
        Ok(())
    }
}
