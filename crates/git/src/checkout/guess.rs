//! Putting a worktree's work on top of other work that is not committed yet.

use ralph_model::Oid;

use super::Checkout;
use crate::error::Result;
use crate::path::names;
use crate::repo::tree_editor::merge::Prefer;

pub enum Placement {
    /// The branch is at `base`, and the files are `tree`.
    Placed { base: Oid, tree: Oid },
    /// Nothing was moved, since these files conflict.
    Conflict(Vec<String>),
}

impl Checkout {
    /// Applies the changes from `fork` to `work` on top of the tree `ahead`, or else of the commit `tip`. The branch
    /// goes to a stand-in commit of that tree, so that the uncommitted changes are the work's alone.
    pub fn place(
        &mut self,
        fork: &Oid,
        work: &Oid,
        tip: &Oid,
        ahead: Option<&Oid>,
    ) -> Result<Placement> {
        let merged = self.merge(fork, ahead.unwrap_or(tip), work, Prefer::Ours)?;
        if !merged.conflicts.is_empty() {
            return Ok(Placement::Conflict(names(&merged.conflicts)));
        }
        self.pin_own(work)?;
        let mut base = tip.clone();
        if let Some(tree) = ahead {
            base = self.repo.commit_tree(
                tree,
                [tip],
                "Stand in for the work ahead in the merge train",
            )?;
            self.repo.objects.remember_tree(&base, tree);
        }
        let now = self.snapshot()?;
        self.return_to(&base)?;
        self.bring_into_cone(&now, &merged.tree)?;
        self.move_files(&now, &merged.tree)?;
        // With no file to move, the index is still at the base.
        let tree = if now == merged.tree {
            self.snapshot()?
        } else {
            merged.tree
        };
        Ok(Placement::Placed { base, tree })
    }

    /// Moves the branch to `tip`, and leaves the files as they are. Returns their tree if it has the files of
    /// `expected`. Otherwise they are yet to be put in order.
    pub fn adopt_tip(&mut self, tip: &Oid, expected: &Oid) -> Result<Option<Oid>> {
        self.return_to(tip)?;
        let tree = self.snapshot()?;
        Ok(self.have_same_files(expected, &tree)?.then_some(tree))
    }

    /// Whether two trees or commits differ in nothing but Ralph's own files.
    pub fn have_same_files(&self, one: &Oid, other: &Oid) -> Result<bool> {
        let edits = self.repo.edits(one, other)?;
        Ok(edits.iter().all(|edit| self.is_guarded(&edit.path)))
    }
}
