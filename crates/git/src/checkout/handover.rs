//! Handing the checkout to the user, and taking it back.

pub(crate) mod adopt;

use ralph_model::Oid;

use super::Checkout;
use super::outside_changes::ForeignChanges;
use super::run_branch::Refs;
use crate::error::Result;
use crate::path::names;
use crate::repo::index::Index;
use crate::repo::tree_editor::merge::Prefer;

/// How a checkout is left to a person, in the terms of [`Checkout::adopt`].
#[derive(Debug)]
pub struct HandedOver {
    pub head: Oid,
    pub tree: Oid,
    /// The files in which the attempt has work.
    pub attempt: Vec<String>,
    /// Those that the branch's new commits change, if some of these may be an agent's.
    pub unchecked: Vec<String>,
    /// The refs that hold both sides.
    pub saved: Vec<String>,
}

impl Checkout {
    /// Saves both the person's side and the attempt's, and leaves the files as they are.
    pub fn hand_over(
        &mut self,
        base: &Oid,
        found: &ForeignChanges,
        rescue_name: &str,
    ) -> Result<HandedOver> {
        let mut saved = vec![self.rescue(rescue_name, "Save the checkout as it was found")?];
        let theirs = self.foreign_tip(base)?;
        let tip = self.repo.tip(&self.branch)?;
        if let Some(theirs) = theirs
            .as_ref()
            .filter(|theirs| Some(*theirs) != tip.as_ref())
        {
            saved.push(self.repo.save_commit(
                rescue_name,
                theirs,
                "Save a commit that a turn moved on from",
            )?);
        }
        let mut unchecked = Vec::new();
        if let Some(theirs) = &theirs
            && (self.heartbeat().last().is_none()
                || self.repo.made_by_turns(base, theirs)?.contains(&true))
        {
            unchecked = names(self.repo.edits(base, theirs)?.iter().map(|edit| &edit.path));
        }
        let own_tip = tip.filter(|_| theirs.is_none());
        let head = match own_tip.clone() {
            Some(tip) if tip != *base && self.take_off_unchecked(base, &tip)? => base.clone(),
            _ if found.refs == Refs::Own => self.head()?.unwrap_or_else(|| base.clone()),
            tip => tip.unwrap_or_else(|| base.clone()),
        };
        let mut tree = found.tree.clone();
        if found.refs != Refs::Own {
            tree = self
                .merge(&found.parent, &head, &tree, Prefer::Theirs)?
                .tree;
            // What has been taken off the branch is the attempt's again, even if their branch began there.
            if let Some(tip) = own_tip.filter(|tip| *tip != head) {
                tree = self.merge(&head, &tree, &tip, Prefer::Ours)?.tree;
            }
        }
        let attempt = names(self.repo.edits(&head, &tree)?.iter().map(|edit| &edit.path));
        if !attempt.is_empty() {
            let name = format!("{rescue_name}-attempt");
            saved.push(self.repo.save_tree(
                &name,
                &tree,
                &head,
                "Save the attempt as the run last knew it",
            )?);
        }
        Ok(HandedOver {
            head,
            tree,
            attempt,
            unchecked,
            saved,
        })
    }

    /// Takes the branch back from a `tip` of the run's own, so that a person does not commit on top of it. False if
    /// that would disturb what they have staged, or drop work that is in no file.
    fn take_off_unchecked(&mut self, base: &Oid, tip: &Oid) -> Result<bool> {
        if !self.is_on_branch()? {
            // The journal never heard of this move, so it will be made again.
            let is_unrecorded = self.was_last_moved_by_ralph(tip)?;
            return if is_unrecorded {
                self.repo
                    .move_branch(&self.branch, Some(tip), base)
                    .map(|()| true)
            } else {
                Ok(false)
            };
        }
        let has_staged = Index::real(&self.repo)
            .git("diff-index --cached --quiet HEAD --")
            .answer()?
            .is_none();
        if has_staged
            || self.repo.operation_in_progress()?.is_some()
            || !self.repo.is_ancestor(base, tip)?
        {
            return Ok(false);
        }
        self.repo.move_branch(&self.branch, Some(tip), base)?;
        self.settle(base).map(|()| true)
    }
}
