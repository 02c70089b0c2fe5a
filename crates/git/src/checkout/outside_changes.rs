//! Changes to a run's checkout that neither Ralph nor a turn explains. They are a person's, and are left as they are.

use std::collections::BTreeSet;
use std::time::SystemTime;

use ralph_model::Oid;

use super::Checkout;
use crate::disk::Stamp;
use crate::error::{Error, Result};
use crate::heartbeat::{changed_at, is_newer, was_moved_after};
use crate::path::{GitPath, names};
use crate::repo::index::Index;
use crate::repo::refs::branch_ref;
use crate::repo::tree_editor::merge::Prefer;
use crate::writers;

/// Who has moved `HEAD` and the run's branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refs {
    /// Ralph and its turns, or nobody.
    Own,
    /// Someone else has added commits, up to this one, and the run can go on from there.
    Extended(Oid),
    /// Someone else has done more than that. The text says what.
    Moved(String),
}

#[derive(Debug)]
pub struct ForeignChanges {
    pub refs: Refs,
    /// The files that changed after the run was last at work, and are not as it left them.
    pub files: Vec<String>,
    /// Whether those files are all untracked, and nothing else has happened.
    pub are_only_untracked: bool,
    /// Whether live programs have them all open for writing, as with `> run.log`.
    pub are_all_open: bool,
    /// The snapshot, with those files as the run left them.
    pub tree: Oid,
    /// The commit that `tree` is on top of.
    parent: Oid,
}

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

/// The refs as they were when they were last found to be the run's own.
#[derive(PartialEq)]
pub(crate) struct Checked {
    base: Oid,
    tip: Option<Oid>,
    reflog: [Option<Stamp>; 2],
}

impl Checkout {
    /// Fails if someone else has moved `HEAD` or the run's branch, and from now on so does whatever would move
    /// them back. Starts no process while the branch stays where it was.
    pub fn require_own_refs(&mut self, base: &Oid) -> Result<()> {
        if self.is_head_damaged() {
            return Ok(());
        }
        let logs = [
            format!("logs/{}", branch_ref(&self.branch)),
            "reftable/tables.list".to_owned(),
        ];
        let reflog = logs.map(|file| Stamp::of(&self.repo.common_dir.join(file)));
        let now = Some(Checked {
            base: base.clone(),
            tip: self.repo.tip(&self.branch)?,
            reflog,
        });
        if self.is_head_foreign(base)?
            || (self.known.checked != now && self.foreign_tip(base)?.is_some())
        {
            return Err(Error::ChangedByOthers);
        }
        self.known.checked = now;
        Ok(())
    }

    /// The same check again, in a checkout that has had it.
    pub(crate) fn recheck_refs(&mut self) -> Result<()> {
        let base = self
            .known
            .checked
            .as_ref()
            .map(|checked| checked.base.clone());
        base.map_or(Ok(()), |base| self.require_own_refs(&base))
    }

    pub fn whose_refs(&self, base: &Oid) -> Result<Refs> {
        let branch = &self.branch;
        if self.is_head_damaged() {
            return Ok(Refs::Own);
        } else if self.is_head_foreign(base)? {
            let place = self
                .repo
                .current_branch()?
                .map_or("a detached HEAD".to_owned(), |it| {
                    format!("the branch {it}")
                });
            return Ok(Refs::Moved(format!("the checkout was switched to {place}")));
        }
        let Some(theirs) = self.foreign_tip(base)? else {
            return Ok(Refs::Own);
        };
        let obstacle = if !self.repo.is_ancestor(base, &theirs)? {
            format!("which lacks the run's last commit, {}", base.short())
        } else if self.heartbeat().last().is_none() {
            "perhaps by an agent, whose commits the previous release did not mark".to_owned()
        } else if self.repo.made_by_turns(base, &theirs)?.contains(&true) {
            "on top of an agent's unchecked commits".to_owned()
        } else if let Some(operation) = self.repo.operation_in_progress()? {
            format!("with a {operation} unfinished")
        } else if !self.is_on_branch()? {
            "while an agent had left it".to_owned()
        } else {
            return Ok(Refs::Extended(theirs));
        };
        Ok(Refs::Moved(format!(
            "the branch {branch} was moved to {}, {obstacle}",
            theirs.short()
        )))
    }

    /// What others have done, given that the run last knew the files as `recorded`, on top of `base`, and changed
    /// none after `since`. It changes no file and no ref.
    pub fn foreign_changes(
        &mut self,
        base: &Oid,
        recorded: &Oid,
        since: SystemTime,
    ) -> Result<ForeignChanges> {
        let mut refs = self.whose_refs(base)?;
        let since = self
            .switched_at()?
            .map_or(since, |switched| since.min(switched));
        let mut parent = base.clone();
        let mut expected = if self.repo.has_tree(recorded)? {
            recorded.clone()
        } else {
            base.clone()
        };
        if refs != Refs::Own {
            parent = self.head()?.unwrap_or(parent);
            expected = self.merge(base, &parent, &expected, Prefer::Ours)?.tree;
            self.load(&parent)?;
        } else if let Some(operation) = self.repo.operation_begun_after(since)? {
            refs = Refs::Moved(format!("a {operation} was begun"));
            parent = self.head()?.unwrap_or(parent);
        }

        let now = self.snapshot()?;
        let root = self.repo.root.clone();
        let is_theirs = |path: &GitPath| {
            is_newer(&root.join(path), since)
                || path
                    .folders()
                    .any(|folder| was_moved_after(&root.join(GitPath::new(folder)), since))
        };
        let mut undoing = self.repo.edits(&now, &expected)?;
        undoing.retain(|edit| !self.is_guarded(&edit.path) && is_theirs(&edit.path));

        // What no snapshot holds.
        let withheld = self.state.screened.disown(is_theirs);
        if !withheld.is_empty() {
            self.save()?;
        }
        let apart = self.new_repositories().into_iter();
        let paths = undoing
            .iter()
            .map(|edit| edit.path.clone())
            .chain(withheld)
            .chain(apart.filter(is_theirs));
        let paths = Vec::from_iter(paths.collect::<BTreeSet<_>>());

        let are_only_untracked = refs == Refs::Own
            && undoing.iter().all(|edit| edit.new.is_none())
            && self.require_branch().is_ok_and(|head| head == *base)
            && Index::real(&self.repo)
                .list("ls-files -z", &paths)?
                .is_empty();
        let are_all_open = are_only_untracked && !paths.is_empty() && {
            let open = writers::files_being_written(&root);
            paths.iter().all(|path| open.contains(&root.join(path)))
        };
        let tree = self.edited_tree(&now, &undoing)?;
        Ok(ForeignChanges {
            refs,
            files: names(&paths),
            are_only_untracked,
            are_all_open,
            tree,
            parent,
        })
    }

    /// When someone else switched away. From then on a change may be theirs, even if a turn was still running.
    fn switched_at(&self) -> Result<Option<SystemTime>> {
        // With a reftable, `HEAD` is a file that never changes.
        let files = ["reftable/tables.list", "HEAD"].map(|file| self.repo.git_dir.join(file));
        Ok(self
            .was_switched_by_others()?
            .then(|| files.iter().find_map(|file| changed_at(file)))
            .flatten())
    }

    /// Gives the files the commits up to `theirs`, if only the branch was moved, as from another worktree.
    pub fn catch_up_with(&mut self, base: &Oid, theirs: &Oid) -> Result<()> {
        let staged = Index::real(&self.repo)
            .git("diff-index --cached -z --name-only")
            .oids([base])
            .arg("--");
        let applied: BTreeSet<_> = staged.paths()?.into_iter().collect();
        let mut edits = self.repo.edits(base, theirs)?;
        edits.retain(|edit| !applied.contains(&edit.path));
        if edits.is_empty() || self.head()?.as_ref() != Some(theirs) {
            return Ok(());
        }
        self.load(theirs)?;
        let now = self.snapshot()?;
        let merged = self.merge(base, &now, &self.edited_tree(base, &edits)?, Prefer::Theirs)?;
        if !merged.conflicts.is_empty() {
            self.rescue("moved", "Save the tree from before the branch was moved")?;
        }
        self.move_files(&now, &merged.tree)?;
        self.settle(theirs)
    }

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
