//! Handing the checkout to the user when they have changed it during a run. `adopt` takes it back.

pub mod adopt;

use ralph_model::Oid;

use super::Checkout;
use super::outside_changes::OutsideChanges;
use super::outside_changes::refs::RefState;
use crate::error::Result;
use crate::path::names;
use crate::repo::tree_editor::merge::Prefer;

/// How a checkout was left to the user. [`Checkout::adopt`] takes `head` and `tree`.
#[derive(Debug)]
pub struct HandedOver {
    pub head: Oid,
    pub tree: Oid,
    /// The files in which the attempt has work.
    pub attempt: Vec<String>,
    /// The files that the branch's new commits change, if some of those commits may be an agent's.
    pub unchecked: Vec<String>,
    /// The refs that hold both sides.
    pub saved: Vec<String>,
}

impl Checkout {
    /// Saves both the user's changes and the attempt's under refs, and leaves the files as they are.
    pub fn hand_over(
        &mut self,
        base: &Oid,
        found: &OutsideChanges,
        rescue_name: &str,
    ) -> Result<HandedOver> {
        let mut saved = vec![self.rescue(rescue_name, "Save the checkout as it was found")?];
        let users_tip = self.users_tip(base)?;
        let tip = self.branch.tip()?;
        let mut unchecked = Vec::new();
        if let Some(commit) = &users_tip {
            if users_tip != tip {
                let message = "Save a commit that a turn moved on from";
                saved.push(self.repo.save_commit(rescue_name, commit, message)?);
            }
            if self.heartbeat().last().is_none()
                || self.repo.made_by_turns(base, commit)?.contains(&true)
            {
                unchecked = names(&self.repo.edited_paths(base, commit)?);
            }
        }
        let own_tip = tip.filter(|_| users_tip.is_none());
        let head = match own_tip.clone() {
            Some(tip) if tip != *base && self.uncommit_unchecked(base, &tip)? => base.clone(),
            _ if found.refs == RefState::Own => self.head()?.unwrap_or_else(|| base.clone()),
            tip => tip.unwrap_or_else(|| base.clone()),
        };
        let mut tree = found.tree.clone();
        if found.refs != RefState::Own {
            tree = self
                .merge(&found.parent, &head, &tree, Prefer::Theirs)?
                .tree;
            // What has been taken off the branch is the attempt's again, even if the user's branch began there.
            if let Some(tip) = own_tip.filter(|tip| *tip != head) {
                tree = self.merge(&head, &tree, &tip, Prefer::Ours)?.tree;
            }
        }
        let attempt = names(&self.repo.edited_paths(&head, &tree)?);
        if !attempt.is_empty() {
            let name = format!("{rescue_name}-attempt");
            let message = "Save the attempt as the run last knew it";
            saved.push(self.repo.save_tree(&name, &tree, &head, message)?);
        }
        Ok(HandedOver {
            head,
            tree,
            attempt,
            unchecked,
            saved,
        })
    }

    /// Moves the branch back from a `tip` of the run's own, so that the user does not commit on top of it. Returns
    /// false if that would disturb what the user has staged, or drop work that is in no file.
    fn uncommit_unchecked(&mut self, base: &Oid, tip: &Oid) -> Result<bool> {
        if !self.branch.is_checked_out()? {
            // The journal has no record of this move, so it will be made again.
            let is_unrecorded = self.branch.was_last_moved_by_ralph(tip)?;
            if is_unrecorded {
                self.branch.move_to(Some(tip), base)?;
            }
            return Ok(is_unrecorded);
        }
        let git = self.repo.index().git("diff-index --cached --quiet HEAD --");
        let has_staged = git.answer()?.is_none();
        if has_staged
            || self.repo.operation_in_progress()?.is_some()
            || !self.repo.is_ancestor(base, tip)?
        {
            return Ok(false);
        }
        self.branch.move_to(Some(tip), base)?;
        self.sync_indexes(base).map(|()| true)
    }
}
