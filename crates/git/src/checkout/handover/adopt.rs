//! Taking the checkout back from the user, and separating their work from an unfinished attempt's.

use std::collections::BTreeSet;

use ralph_model::Oid;

use crate::checkout::Checkout;
use crate::checkout::ignored::Ignored;
use crate::checkout::outside_changes::refs::RefState;
use crate::error::{Error, Result};
use crate::path::{GitPath, names, summary};
use crate::repo::tree_editor::merge::Prefer;

const MESSAGE: &str = "chore: keep changes made by hand";

#[derive(Debug)]
pub struct Adopted {
    pub base: Oid,
    /// The snapshot: the new base, with what remains of the attempt.
    pub tree: Oid,
    /// The files that differ from the tree that was left.
    pub changed: Vec<String>,
    /// Notes for the user.
    pub notes: Vec<String>,
}

impl Checkout {
    /// Takes back a checkout that the user has had since it was left at `left_head` with the snapshot `left_tree`.
    /// The user's commits and edits to tracked files become the base, and their new files stay theirs.
    pub fn adopt(&mut self, base: &Oid, left_head: &Oid, left_tree: &Oid) -> Result<Adopted> {
        let mut notes = Vec::new();
        self.branch.clear_stale_locks()?;
        // If `git gc` has removed the snapshot, every change counts as the user's.
        let left_tree = &match self.repo.existing_tree(left_tree)? {
            Some(tree) => tree,
            None => self.repo.tree_of(left_head)?,
        };
        self.screen_user_edits()?;
        let is_unmoved = self.head()?.as_ref() == Some(left_head);
        if let Some(operation) = self.repo.operation_in_progress()? {
            // With nothing else changed, the operation is a frozen agent's, which may yet finish it.
            if is_unmoved && self.snapshot()? == *left_tree {
                self.record_user_state(self.index.unindexed()?)?;
                return Ok(Adopted {
                    base: base.clone(),
                    tree: left_tree.clone(),
                    changed: Vec::new(),
                    notes,
                });
            }
            return Err(Error::InProgress(operation));
        }
        // Likewise, if a frozen agent has left the branch, the repair after its turn deals with that.
        let is_agents_change = is_unmoved
            && !self.branch.may_be_left_by_user(base)?
            && (left_head != base || !self.branch.is_checked_out()?);
        if !is_agents_change && !self.branch.is_checked_out()? {
            notes.push(self.return_to_branch(base, left_head, left_tree)?);
        }

        let head = if is_agents_change {
            left_head.clone()
        } else {
            self.branch.require_tip()?
        };
        let mut new_base = base.clone();
        let mut expected = left_tree.clone();
        if head != *left_head {
            notes.extend(self.describe_commits(base, &head)?);
            let fork = if self.repo.is_ancestor(left_head, &head)? {
                left_head
            } else {
                base
            };
            expected = self.merge(fork, &head, left_tree, Prefer::Ours)?.tree;
            notes.extend(self.describe_unchecked_work([left_head, left_tree], [&head, &expected])?);
            new_base = head;
        }
        let expected = self.with_unfinished(expected)?;
        let now = self.snapshot_without_user_files(&expected, left_tree)?;
        let users_work = self.merge(&expected, &new_base, &now, Prefer::Theirs)?;
        let users_edits = self.repo.edited_paths(&new_base, &users_work.tree)?;
        if !users_edits.is_empty() {
            new_base = self.commit_user_edits(&new_base, &users_work.tree)?;
            let files = summary(&users_edits);
            let id = new_base.short();
            notes.push(format!("Your changes to {files} are committed as {id}."));
        }
        if !users_work.conflicts.is_empty() {
            let files = summary(&users_work.conflicts);
            notes.push(format!(
                "The agent's changes to {files} cannot be told from yours, and are kept with them."
            ));
        }

        if new_base != *base && self.branch.is_checked_out()? {
            self.sync_indexes(&new_base)?;
        }
        let tree = self.snapshot()?;
        let changed = names(&self.repo.edited_paths(left_tree, &tree)?);
        if !changed.is_empty() {
            self.keep_other_changes_on_unswap()?;
        }
        self.accept_branch(&new_base)?;
        self.heartbeat().stop()?;
        Ok(Adopted {
            base: new_base,
            tree,
            changed,
            notes,
        })
    }

    /// Returns why the checkout may be taken back only if the user asks for that.
    pub fn obstacle_to_adopting(&self, base: &Oid, left_head: &Oid) -> Result<Option<String>> {
        let is_unmoved = self.head()?.as_ref() == Some(left_head);
        Ok(match self.ref_state(base)? {
            RefState::Moved(what) if !is_unmoved || self.branch.may_be_left_by_user(base)? => {
                Some(what)
            }
            _ => None,
        })
    }

    /// Returns to the run's branch, unless that would bring along edits that were meant for another.
    fn return_to_branch(&mut self, base: &Oid, left_head: &Oid, left_tree: &Oid) -> Result<String> {
        let head = self.head()?;
        let target = match (self.branch.tip()?, &head) {
            (Some(tip), _) => tip,
            (None, Some(head)) if self.repo.is_ancestor(base, head)? => head.clone(),
            (None, _) => base.clone(),
        };
        let attempt = self.repo.edited_paths(left_head, left_tree)?;
        let mut dirty = self.repo.dirty_paths()?;
        dirty.retain(|path| !self.is_guarded(path) && !attempt.contains(path));
        if !dirty.is_empty() {
            return Err(Error::InTheWay {
                branch: self.branch.name.clone(),
                files: names(&dirty),
            });
        }
        let branch = &self.branch.name;
        let mut note = format!("The checkout had left the branch {branch}, and is back on it.");
        if head.as_ref() != Some(&target)
            && let Some(saved) = self.repo.save_detached_head()?
        {
            note = format!("{note} {saved}");
        }
        self.switch(Some(&target))?;
        Ok(note)
    }

    fn describe_commits(&self, base: &Oid, head: &Oid) -> Result<Option<String>> {
        if head == base {
            return Ok(None);
        }
        let mut note = format!("The run goes on from your commit {}.", head.short());
        if !self.repo.is_ancestor(base, head)? {
            let message = "Save the branch from before it was rewritten";
            let saved = self.repo.save_commit("rewritten", base, message)?;
            note += &format!(" The branch's earlier history is saved in {saved}.");
        }
        Ok(Some(note))
    }

    /// Returns a note if the user's commits took the attempt's work past the gates and the review, as `git commit -a`
    /// does. Each pair is a commit and the attempt's tree on it.
    fn describe_unchecked_work(
        &self,
        before: [&Oid; 2],
        after: [&Oid; 2],
    ) -> Result<Option<String>> {
        let paths = |[from, to]: [&Oid; 2]| self.repo.edited_paths(from, to);
        let committed = &paths(before)? - &paths(after)?;
        let files = summary(&committed);
        let note = format!(
            "You committed the agent's unchecked changes to {files}, which now count as yours."
        );
        Ok((!committed.is_empty()).then_some(note))
    }

    /// Records what is outside `expected` as the user's, and returns a snapshot of the rest.
    fn snapshot_without_user_files(&mut self, expected: &Oid, left_tree: &Oid) -> Result<Oid> {
        let real = self.repo.index();
        let git = real.git("diff-index --cached -z --name-only --diff-filter=A HEAD --");
        let mut added = BTreeSet::from_iter(git.paths()?);
        self.cache = Default::default();
        self.index.copy_from(&real)?;
        self.index.read(expected)?;
        self.index.refresh()?;

        // Only the user's own edit to a `.gitignore` lifts a protection.
        let mut edited = self.index.modified()?;
        edited.extend(self.repo.edited_paths(left_tree, expected)?);
        if edited.iter().any(GitPath::is_ignore_file) {
            self.state.ignored = Ignored::default();
        }
        // A new file that the user has staged is an edit like any other.
        added.retain(|path| !self.state.user_files.contains(path));
        let mut unindexed = self.index.unindexed()?;
        unindexed.untracked.retain(|path| !added.contains(path));
        self.record_user_state(unindexed)?;
        self.snapshot()
    }

    fn commit_user_edits(&self, parent: &Oid, tree: &Oid) -> Result<Oid> {
        let tip = self.branch.tip()?;
        if let Some(tip) = tip.as_ref().filter(|tip| *tip != parent) {
            let message = "Save the commits that an agent made";
            self.repo.save_commit("agent-commits", tip, message)?;
        }
        let commit = self.repo.commit_tree(tree, [parent], MESSAGE)?;
        self.branch.move_to(tip.as_ref(), &commit)?;
        Ok(commit)
    }

    /// Returns `tree` with the unfinished work that a later run has left in the files.
    fn with_unfinished(&self, tree: Oid) -> Result<Oid> {
        let mut files = Vec::from_iter(self.repo.unfinished_files()?);
        if files.is_empty() {
            return Ok(tree);
        }
        files.retain(|path| !self.is_unreachable(path));
        let scratch = self.scratch_index()?;
        scratch.read(&tree)?;
        scratch.add(&files)?;
        scratch.write_tree()
    }
}
