//! Undoing what an agent has done to the repository's refs and locks, while keeping what it has done to the files.

use std::fs;

use ralph_model::{Oid, text};

use super::Checkout;
use crate::confined::{Left, Position};
use crate::disk;
use crate::error::Result;
use crate::path::summary;
use crate::repo::ref_names::branch_ref;
use crate::repo::refs::parse_oid;
use crate::repo::tree_editor::merge::{Merged, Prefer};
use crate::repo::trees::Edit;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Repaired {
    /// Notes for the user.
    pub notes: Vec<String>,
    /// Where the agent left the branch, if the base was no longer on it.
    pub rewritten: Option<Oid>,
}

impl Checkout {
    /// Leaves `HEAD` on the run's branch at `base`, with the attempt's work uncommitted. Call this once the agent
    /// has gone. Starts no process when nothing is wrong.
    pub fn repair(&mut self, base: &Oid, rescue_name: &str) -> Result<Repaired> {
        let mut notes = Vec::new();
        let cleared = self.branch.clear_stale_locks()?;
        if !cleared.is_empty() {
            let locks = text::first_few(&cleared);
            notes.push(format!("Removed a git lock that was left behind: {locks}."));
        }
        notes.extend(self.fix_head()?);
        self.recheck_refs()?;
        self.collect_steps()?;
        self.unswap()?;
        notes.extend(self.restore_cone()?);
        self.load_index(base)?;

        let left = Left::load(&self.state_dir)?;
        let has_left = left.is_some();
        let (at, operation) = match left {
            // If the user has moved the base since, the step's commits can only be saved.
            Some(left) if left.start.as_ref() == Some(base) => (left.position, left.operation),
            _ => {
                let operation = self.repo.operation_in_progress()?;
                (self.position()?, operation.map(str::to_owned))
            }
        };
        let is_in_place =
            at.branch.as_ref() == Some(&self.branch.name) && at.tip.as_ref() == Some(base);
        let mut rewritten = None;
        if !is_in_place || operation.is_some() || has_left {
            let message = "Save the tree and the commits that an agent left";
            let saved = self.rescue(rescue_name, message)?;
            if let Some(name) = operation {
                notes.push(format!(
                    "The agent left a {name} unfinished. It was abandoned."
                ));
            }
            if !is_in_place {
                let left_at = at.tip.as_ref().or(at.head.as_ref());
                let holds_base = left_at.map_or(Ok(true), |it| self.repo.is_ancestor(base, it))?;
                rewritten = left_at.filter(|_| !holds_base).cloned();
                notes.extend(self.bring_work_back(base, &at, holds_base, &saved)?);
            }
        }
        self.return_to(base)?;
        // No confined step can reach the real refs.
        if !self.repo.is_confined() {
            notes.extend(self.restore_other_branches(rescue_name)?);
        }
        notes.extend(self.restore_user_files()?);
        Ok(Repaired { notes, rewritten })
    }

    pub(super) fn position(&self) -> Result<Position> {
        Ok(Position {
            branch: self.repo.current_branch()?,
            head: self.head()?,
            tip: self.branch.tip()?,
        })
    }

    /// Whether the refs and the real index are as the last repair left them, and the last snapshot is `tree`.
    /// It starts no process, and does not look at the files.
    pub fn is_unchanged_since_repair(&self, base: &Oid, tree: &Oid) -> bool {
        self.cache.tree.as_ref() == Some(tree)
            && self.is_published(base)
            && self.branch.is_at(base)
            && (self.repo.is_confined() || self.state.others.are_unmoved(&self.repo))
            && matches!(Left::load(&self.state_dir), Ok(None))
            && self.state.user_files.missing().is_empty()
    }

    /// Whether the `HEAD` file is unreadable, in which case git sees no repository at all.
    pub fn is_head_damaged(&self) -> bool {
        let head = fs::read_to_string(self.repo.git_dir.join("HEAD")).unwrap_or_default();
        !head.starts_with("ref: refs/") && parse_oid(&head).is_none()
    }

    fn fix_head(&self) -> Result<Option<String>> {
        if !self.is_head_damaged() {
            return Ok(None);
        }
        let file = self.repo.git_dir.join("HEAD");
        disk::write(&file, format!("ref: {}\n", branch_ref(&self.branch.name)))?;
        let note = "Git's HEAD file was damaged. It was written again.";
        Ok(Some(note.to_owned()))
    }

    /// Makes the files those of `base` with the attempt's work on top, and returns notes on what had happened.
    fn bring_work_back(
        &mut self,
        base: &Oid,
        at: &Position,
        holds_base: bool,
        saved: &str,
    ) -> Result<Vec<String>> {
        let branch = &self.branch.name;
        let action = match (&at.tip, &at.branch) {
            (None, _) => format!("deleted or renamed the branch {branch}"),
            _ if !holds_base => format!("rewrote the history of the branch {branch}"),
            (_, Some(current)) if current == branch => {
                return Ok(vec![format!(
                    "The agent made commits of its own. They are saved in {saved}, and their changes are kept as uncommitted work."
                )]);
            }
            (_, Some(other)) => format!("switched to the branch {other}"),
            (_, None) => format!("left the branch {branch} for a detached HEAD"),
        };
        let mut notes = vec![format!(
            "The agent {action}. The checkout is back on {branch} at {}, with the agent's work; what it left is saved in {saved}.",
            base.short()
        )];

        let now = self.snapshot()?;
        let tree = match self.state.returning.clone() {
            Some(tree) => tree,
            None => {
                let committed = at.tip.as_ref().filter(|_| holds_base);
                let work = self.own_work(base, committed, at.head.as_ref(), &now)?;
                if !work.conflicts.is_empty() {
                    let files = summary(&work.conflicts);
                    notes.push(format!(
                        "The agent's changes to {files} conflict with the branch, and are only in {saved}."
                    ));
                }
                self.state.returning = Some(work.tree.clone());
                self.save()?;
                work.tree
            }
        };
        self.move_files(&now, &tree).map(|()| notes)
    }

    /// Returns `base` with what the agent `committed` on top of it, and what it has done since it went to `head`.
    fn own_work(
        &self,
        base: &Oid,
        committed: Option<&Oid>,
        head: Option<&Oid>,
        now: &Oid,
    ) -> Result<Merged> {
        let start = committed.unwrap_or(base);
        let fork = match head {
            Some(head) => self.fork_point(head, start)?,
            None => None,
        };
        let is_behind_base = |fork| self.repo.is_ancestor(fork, base);
        let is_behind = fork.as_ref().map_or(Ok(true), is_behind_base)?;
        // On an orphan branch, every file that is there counts as work, and the missing ones come back.
        let fork = fork.map_or_else(|| self.repo.empty_tree(), Ok)?;
        if is_behind && self.files_stayed(&fork, base, now)? {
            return Ok(Merged {
                tree: now.clone(),
                conflicts: Vec::new(),
            });
        }
        let mut edits = self.repo.edits(base, start)?;
        edits.retain(|edit| {
            let is_users = self.is_user_file(&edit.path) || self.state.ignored.covers(&edit.path);
            !self.is_guarded(&edit.path) && (edit.old.is_some() || !is_users)
        });
        self.merge(&fork, &self.edited_tree(base, &edits)?, now, Prefer::Ours)
    }

    /// Returns the newest ancestor of `head` that is behind `start` too, or on a branch from before the turn.
    fn fork_point(&self, head: &Oid, start: &Oid) -> Result<Option<Oid>> {
        if self.repo.is_ancestor(start, head)? {
            return Ok(Some(start.clone()));
        }
        let old = self.state.others.tips.values().chain([start]);
        let old: String = old.map(|tip| format!("^{tip}\n")).collect();
        let git = self
            .repo
            .git("rev-list --first-parent --ignore-missing --stdin");
        match git.input(format!("{head}\n{old}")).text()?.lines().last() {
            Some(oldest) => self.repo.parent_of(&oldest.into()),
            None => Ok(Some(head.clone())),
        }
    }

    /// Whether only the history went back to `fork`, as in an amend or a soft reset: of the files that
    /// differ between there and `base`, some are as in `base` and none is as in `fork`.
    fn files_stayed(&self, fork: &Oid, base: &Oid, now: &Oid) -> Result<bool> {
        let since = self.repo.new_entries(base, now)?;
        let mut lost = self.repo.edits(fork, base)?;
        lost.retain(|edit| !self.is_guarded(&edit.path));
        let is_as_in_base = |edit: &Edit| !since.contains_key(&edit.path);
        let is_as_in_fork = |edit: &Edit| since.get(&edit.path) == Some(&edit.old);
        Ok(lost.iter().any(is_as_in_base) && !lost.iter().any(is_as_in_fork))
    }
}
