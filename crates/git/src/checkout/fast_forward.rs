//! Moving a checkout in which no turn is at work, around whatever a person has left uncommitted in it.

use std::collections::BTreeSet;
use std::time::SystemTime;

use ralph_model::{Oid, text};

use super::Checkout;
use crate::disk::change_time::is_newer;
use crate::disk::{self, Stamp};
use crate::error::{Error, Result};
use crate::path::names;
use crate::repo::index::Index;
use crate::repo::locks::{self, Lock, PATIENCE};
use crate::repo::tree_editor::merge::Prefer;

impl Checkout {
    /// Goes from `base` to `commit`, which was made on it elsewhere. Uncommitted changes stay. If one that was made
    /// after `since` is in the way, nothing moves. Returns sentences for the operator.
    pub fn fast_forward(
        &mut self,
        base: &Oid,
        commit: &Oid,
        since: SystemTime,
        rescue_name: &str,
    ) -> Result<Vec<String>> {
        self.require_own_refs(base)?;
        if self.repo.operation_begun_after(since)?.is_some() {
            return Err(Error::ChangedByOthers);
        }
        locks::clear_stale(&self.repo, &self.branch)?;
        let mut notes = Vec::new();
        if !self.require_branch().is_ok_and(|head| head == *base) {
            notes = self.repair(base, rescue_name)?.notes;
        }
        let now = self.snapshot()?;
        let merged = self.merge(base, commit, &now, Prefer::Ours)?;
        if merged
            .conflicts
            .iter()
            .any(|path| is_newer(&self.repo.root.join(path), since))
        {
            return Err(Error::ChangedByOthers);
        } else if !merged.conflicts.is_empty() {
            let saved = self.rescue(
                rescue_name,
                "Keep what was in the checkout when other work was merged",
            )?;
            let files = text::some_of(&names(&merged.conflicts));
            notes.push(format!("The checkout's uncommitted changes to {files} gave way to merged work, and are saved in {saved}."));
        }
        let staged = self.staged_on(base, &now)?;
        // The branch goes first: should this be cut short, the commit then tells whose the changes to the files are.
        let moved = self.repo.move_branch(&self.branch, Some(base), commit);
        self.require_own_refs(base).and(moved)?;
        self.move_files(&now, &merged.tree)?;
        self.settle(commit)?;
        self.stage_again(staged, base, commit).map(|()| notes)
    }

    /// Takes back `commit`, which is Ralph's own and has `base` as its parent. What it did to the files gives way to
    /// the snapshot `recorded`, and later changes stay.
    pub fn take_back(&mut self, base: &Oid, commit: &Oid, recorded: &Oid) -> Result<()> {
        let mut staged = None;
        if self.repo.has_tree(recorded)? {
            self.load(commit)?;
            let now = self.snapshot()?;
            staged = self.staged_on(commit, &now)?;
            let merged = self.merge(commit, &now, recorded, Prefer::Ours)?;
            self.move_files(&now, &merged.tree)?;
        }
        self.uncommit(base)?;
        self.stage_again(staged, commit, base)
    }

    /// The tree of `head` with what a person has staged, if they have. `now` is the snapshot.
    fn staged_on(&self, head: &Oid, now: &Oid) -> Result<Option<Oid>> {
        let real = Index::real(&self.repo);
        if self.known.published == Some((head.clone(), Stamp::of(&real.file)))
            || !real.git("ls-files -z -u").paths()?.is_empty()
        {
            return Ok(None);
        }
        let scratch = self.scratch_index()?;
        scratch.copy_from(&real)?;
        let mut staged = self.repo.edits(head, &scratch.write_tree()?)?;
        // An index that a lock or a crash has left behind differs too, but the files do not bear it out.
        let edited: BTreeSet<_> = self
            .repo
            .edits(head, now)?
            .into_iter()
            .map(|edit| edit.path)
            .collect();
        staged.retain(|edit| {
            edited.contains(&edit.path)
                || (edit.old.is_none() && disk::exists(&self.repo.root.join(&edit.path)))
        });
        (!staged.is_empty())
            .then(|| self.edited_tree(head, &staged))
            .transpose()
    }

    /// Gives the real index, which now holds `to`, the changes that were `staged` on `from`.
    fn stage_again(&mut self, staged: Option<Oid>, from: &Oid, to: &Oid) -> Result<()> {
        let Some(staged) = staged else { return Ok(()) };
        let merged = self.merge(from, to, &staged, Prefer::Ours)?;
        let real = Index::real(&self.repo);
        let is_locked = locks::clear(&self.repo, &real.lock_file(), PATIENCE)? == Lock::Held;
        if is_locked || !merged.conflicts.is_empty() {
            let saved = self
                .repo
                .save_tree("staged", &staged, from, "Save what was staged")?;
            self.state.screened.notes.push(format!(
                "Not all that you had staged could stay so. It is saved in {saved}."
            ));
        }
        if is_locked {
            return Ok(());
        }
        real.set(
            self.repo
                .edits(to, &merged.tree)?
                .iter()
                .map(|edit| (&edit.path, edit.new.as_ref())),
        )
    }
}
