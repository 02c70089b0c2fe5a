//! The run's branch: moving it, and telling whether the checkout is still on it.

use ralph_model::Oid;

use crate::error::{Error, Result};
use crate::repo::reflog::{BeforeTurns, Move};
use crate::repo::{Repo, locks};

pub(super) struct RunBranch {
    repo: Repo,
    pub name: String,
}

impl RunBranch {
    pub fn new(repo: &Repo, name: &str) -> Self {
        Self {
            repo: repo.clone(),
            name: name.to_owned(),
        }
    }

    pub fn tip(&self) -> Result<Option<Oid>> {
        self.repo.tip(&self.name)
    }

    pub fn is_checked_out(&self) -> Result<bool> {
        Ok(self.repo.current_branch()?.as_ref() == Some(&self.name))
    }

    /// Returns the branch's commit, if a plain commit can be made on it.
    pub fn require_tip(&self) -> Result<Oid> {
        self.repo.require_no_operation()?;
        let tip = if self.is_checked_out()? {
            self.tip()?
        } else {
            None
        };
        tip.ok_or_else(|| Error::OffBranch(self.name.clone()))
    }

    /// Whether the branch is checked out at `commit`, with no merge or the like in progress.
    pub fn is_at(&self, commit: &Oid) -> bool {
        self.require_tip().is_ok_and(|tip| tip == *commit)
    }

    /// Removes the stale locks that would stop work on the branch, and names them.
    pub fn clear_stale_locks(&self) -> Result<Vec<String>> {
        locks::clear_stale(&self.repo, &self.name)
    }

    /// Moves the branch to `to`, provided that it is still at `from`.
    pub fn move_to(&self, from: Option<&Oid>, to: &Oid) -> Result<()> {
        self.repo.move_branch(&self.name, from, to)
    }

    /// Commits `tree` without hooks, provided that the branch is still at `parent`.
    pub fn commit(&self, parent: &Oid, tree: &Oid, message: &str) -> Result<Oid> {
        let commit = self.repo.commit_tree(tree, [parent], message)?;
        self.move_to(Some(parent), &commit).map(|()| commit)
    }

    /// Whether the move to `tip` was the branch's last, and Ralph's own.
    pub fn was_last_moved_by_ralph(&self, tip: &Oid) -> Result<bool> {
        let last = self.repo.before_turns(&self.name, tip, |_| false)?;
        Ok(matches!(last, BeforeTurns::MovedByRalph(_)))
    }

    /// Whether `HEAD` is off the branch, and a turn cannot be shown to have taken it there.
    pub fn may_be_left_by_user(&self, base: &Oid) -> Result<bool> {
        if self.is_checked_out()? {
            return Ok(false);
        }
        let Some(head) = self.repo.head()? else {
            return Ok(true);
        };
        let (moves, _) = self.repo.moves("HEAD")?;
        let is_turns_move = |last: &Move| last.to == head && last.is_by_turn();
        if !moves.first().is_some_and(is_turns_move) {
            return Ok(true);
        }
        let left_it_on_branch = |entry: &Move| match entry.switched_to() {
            Some(target) => target == self.name,
            None => entry.is_by_ralph() || entry.to == *base,
        };
        let before_turns = moves.iter().find(|entry| !entry.is_by_turn());
        Ok(before_turns.is_some_and(|entry| !left_it_on_branch(entry)))
    }

    /// Whether the reflog shows that the user has switched away from the branch.
    pub fn was_left_by_user(&self) -> Result<bool> {
        if self.is_checked_out()? || self.repo.head()?.is_none() {
            return Ok(false);
        }
        let (moves, _) = self.repo.moves("HEAD")?;
        let last = moves.iter().find(|entry| entry.switched_to().is_some());
        Ok(last.is_some_and(|last| !last.is_by_turn() && last.switched_to() != Some(&self.name)))
    }
}
