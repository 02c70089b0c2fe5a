//! Keeping unfinished work from `git gc`, which knows nothing of the private index or the journal.

use super::Checkout;
use crate::error::Result;
use crate::repo::{Repo, locks};

/// There is one for each branch that is being worked on. It names a tree, so no history shows it.
fn pin_of(branch: &str) -> String {
    format!("refs/ralph-pins/{branch}")
}

impl Repo {
    pub fn unpin(&self, branch: &str) -> Result<()> {
        self.delete_ref(&pin_of(branch))
    }
}

impl Checkout {
    /// Keeps the last snapshot, if it has work that no commit does.
    pub fn pin(&mut self) -> Result<()> {
        let Some(tree) = self
            .known
            .tree
            .clone()
            .filter(|_| self.known.commit.is_none())
        else {
            return Ok(());
        };
        if self.known.pinned.as_ref() != Some(&tree) {
            let name = pin_of(&self.branch);
            locks::clear_for_ref(&self.repo, &name)?;
            self.repo
                .git("update-ref --no-deref")
                .arg(name)
                .oids([&tree])
                .run()?;
            self.known.pinned = Some(tree);
        }
        Ok(())
    }

    /// Removes the pin, unless there is unfinished work.
    pub fn unpin_if_committed(&mut self) -> Result<()> {
        let head = self.head()?;
        let tree = self.indexed_tree()?;
        if head
            .as_ref()
            .map(|head| self.repo.tree_of(head))
            .transpose()?
            != Some(tree)
        {
            return Ok(());
        }
        self.known.commit = head;
        self.known.pinned = None;
        self.repo.unpin(&self.branch)
    }

    /// Writes the last snapshot's objects again, from the files, if `git gc` took them before they were pinned.
    pub fn restore_pruned(&mut self) -> Result<()> {
        if std::mem::take(&mut self.known.lacks_objects) {
            self.snapshot()?;
        }
        Ok(())
    }
}
