//! Putting right what an agent has done to the repository, while keeping what it has done to the files.

use std::collections::BTreeMap;
use std::fs;

use ralph_model::{Oid, text};

use super::Checkout;
use crate::disk::Stamp;
use crate::error::{At, Result};
use crate::path::names;
use crate::repo::index::Index;
use crate::repo::locks;
use crate::repo::ref_names::branch_ref;
use crate::repo::refs::parse_oid;
use crate::repo::tree_editor::merge::{Merged, Prefer};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repaired {
    /// Sentences for the operator.
    pub notes: Vec<String>,
    /// Where the agent left the branch, if the base was no longer on it.
    pub rewritten: Option<Oid>,
}

/// How an agent has left the refs.
struct Position {
    /// The branch that `HEAD` is on.
    branch: Option<String>,
    head: Option<Oid>,
    /// Of the run's branch.
    tip: Option<Oid>,
}

impl Checkout {
    /// Once the agent has gone: leaves `HEAD` on the run's branch at `base`, with the attempt's work
    /// uncommitted. Starts no process when nothing is wrong.
    pub fn repair(&mut self, base: &Oid, rescue_name: &str) -> Result<Repaired> {
        let mut repaired = Repaired::default();
        let cleared = locks::clear_stale(&self.repo, &self.branch)?;
        if !cleared.is_empty() {
            repaired.notes.push(format!(
                "Removed a git lock that was left behind: {}.",
                text::some_of(&cleared)
            ));
        }
        repaired.notes.extend(self.fix_head()?);
        self.recheck_refs()?;
        self.unswap()?;
        repaired.notes.extend(self.restore_cone()?);
        self.load(base)?;

        let at = Position {
            branch: self.repo.current_branch()?,
            head: self.head()?,
            tip: self.repo.tip(&self.branch)?,
        };
        let operation = self.repo.operation_in_progress()?;
        let is_in_place = at.branch.as_ref() == Some(&self.branch) && at.tip.as_ref() == Some(base);
        if !is_in_place || operation.is_some() {
            let saved = self.rescue(
                rescue_name,
                "Save the tree and the commits that an agent left",
            )?;
            repaired.notes.extend(
                operation
                    .map(|name| format!("The agent left a {name} unfinished. It was abandoned.")),
            );
            if !is_in_place {
                self.bring_work_back(base, &at, &saved, &mut repaired)?;
            }
        }
        self.return_to(base)?;
        repaired
            .notes
            .extend(self.restore_other_branches(rescue_name)?);
        repaired.notes.extend(self.restore_rescues()?);
        repaired.notes.extend(self.restore_personal()?);
        Ok(repaired)
    }

    /// Whether the refs and the real index are as the last repair left them, and the last snapshot is `tree`.
    /// It starts no process, and does not look at the files.
    pub fn is_in_order(&self, base: &Oid, tree: &Oid) -> bool {
        self.known.tree.as_ref() == Some(tree)
            && self.known.published
                == Some((base.clone(), Stamp::of(&Index::real(&self.repo).file)))
            && self.require_branch().is_ok_and(|head| head == *base)
            && self.state.others.are_unmoved(&self.repo)
            && self.state.personal.missing().is_empty()
    }

    /// Without a readable `HEAD`, git does not see a repository at all.
    pub fn is_head_damaged(&self) -> bool {
        let head = fs::read_to_string(self.repo.git_dir.join("HEAD")).unwrap_or_default();
        !head.starts_with("ref: refs/") && parse_oid(&head).is_none()
    }

    fn fix_head(&self) -> Result<Option<String>> {
        if !self.is_head_damaged() {
            return Ok(None);
        }
        let file = self.repo.git_dir.join("HEAD");
        fs::write(&file, format!("ref: {}\n", branch_ref(&self.branch))).at(&file)?;
        Ok(Some(
            "Git's HEAD file was damaged. It was written again.".to_owned(),
        ))
    }

    /// Makes the files those of `base` with the attempt's work on top, and says what had happened.
    fn bring_work_back(
        &mut self,
        base: &Oid,
        at: &Position,
        saved: &str,
        repaired: &mut Repaired,
    ) -> Result<()> {
        let branch = self.branch.clone();
        let is_on_branch = at.branch.as_ref() == Some(&branch);
        let left_at = at.tip.as_ref().or(at.head.as_ref());
        let holds_base = left_at.map_or(Ok(true), |commit| self.repo.is_ancestor(base, commit))?;
        repaired.rewritten = left_at.filter(|_| !holds_base).cloned();

        let deed = match (&at.tip, &at.branch) {
            (None, _) => format!("deleted or renamed the branch {branch}"),
            _ if !holds_base => format!("rewrote the history of the branch {branch}"),
            _ if is_on_branch => {
                repaired.notes.push(format!(
                    "The agent made commits of its own. They are saved in {saved}, and their changes are kept as uncommitted work."
                ));
                return Ok(());
            }
            (_, Some(other)) => format!("switched to the branch {other}"),
            (_, None) => format!("left the branch {branch} for a detached HEAD"),
        };
        repaired.notes.push(format!(
            "The agent {deed}. The checkout is back on {branch} at {}, with the agent's work; what it left is saved in {saved}.",
            base.short()
        ));

        let now = self.snapshot()?;
        let tree = match self.state.returning.clone() {
            Some(tree) => tree,
            None => {
                let committed = at.tip.as_ref().filter(|_| holds_base);
                let Merged { tree, conflicts } =
                    self.own_work(base, committed, at.head.as_ref(), &now)?;
                if !conflicts.is_empty() {
                    repaired.notes.push(format!(
                        "The agent's changes to {} conflict with the branch, and are only in {saved}.",
                        text::some_of(&names(&conflicts))
                    ));
                }
                self.state.returning = Some(tree.clone());
                self.save()?;
                tree
            }
        };
        self.move_files(&now, &tree)
    }

    /// `base`, with what the agent `committed` on top of it, and what it has done since it went to `head`.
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
        let is_behind = fork
            .as_ref()
            .map_or(Ok(true), |fork| self.repo.is_ancestor(fork, base))?;
        // In a history begun anew, what is there counts, and what is not comes back.
        let fork = fork.map_or_else(|| self.repo.empty_tree(), Ok)?;
        if is_behind && self.files_stayed(&fork, base, now)? {
            return Ok(Merged {
                tree: now.clone(),
                conflicts: Vec::new(),
            });
        }
        let mut edits = self.repo.edits(base, start)?;
        edits.retain(|edit| {
            let is_theirs = self.is_personal(&edit.path) || self.state.ignored.covers(&edit.path);
            !self.is_guarded(&edit.path) && (edit.old.is_some() || !is_theirs)
        });
        self.merge(&fork, &self.edited_tree(base, &edits)?, now, Prefer::Ours)
    }

    /// The newest commit behind `head` that is behind `start` too, or on a branch from before the turn.
    fn fork_point(&self, head: &Oid, start: &Oid) -> Result<Option<Oid>> {
        if self.repo.is_ancestor(start, head)? {
            return Ok(Some(start.clone()));
        }
        let old: String = self
            .state
            .others
            .tips
            .values()
            .chain([start])
            .map(|tip| format!("^{tip}\n"))
            .collect();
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
        let since: BTreeMap<_, _> = self
            .repo
            .edits(base, now)?
            .into_iter()
            .map(|edit| (edit.path, edit.new))
            .collect();
        let mut lost = self.repo.edits(fork, base)?;
        lost.retain(|edit| !self.is_guarded(&edit.path));
        Ok(lost.iter().any(|edit| !since.contains_key(&edit.path))
            && lost
                .iter()
                .all(|edit| since.get(&edit.path) != Some(&edit.old)))
    }
}
