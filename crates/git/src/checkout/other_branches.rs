//! The branches that are not the run's. An agent may not move them, but a person may, at any time.

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::Oid;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk::Stamp;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::ref_names::branch_ref;
use crate::repo::reflog::{BeforeTurns, Move};
use crate::repo::refs::Branch;
use crate::turn_identity::turn_address;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OtherBranches {
    pub tips: BTreeMap<String, Oid>,
    /// The one that the run started from.
    pub origin: Option<String>,
    /// Those that another worktree had checked out. They come and go with it, as a lane's does.
    #[serde(default)]
    elsewhere: BTreeSet<String>,
    /// The files that they are stored in, when `tips` was last seen to be true.
    #[serde(skip)]
    stamps: Vec<Option<Stamp>>,
}

impl OtherBranches {
    pub fn are_unmoved(&self, repo: &Repo) -> bool {
        self.stamps == self.current_stamps(repo)
    }

    fn current_stamps(&self, repo: &Repo) -> Vec<Option<Stamp>> {
        let shared = ["packed-refs", "reftable/tables.list"].map(String::from);
        let files = self.tips.keys().map(|name| branch_ref(name)).chain(shared);
        files
            .map(|file| Stamp::of(&repo.common_dir.join(file)))
            .collect()
    }
}

impl Checkout {
    /// Takes the branches to be where a person wants them, but for those that a turn has just moved.
    pub(crate) fn note_other_branches(&mut self) -> Result<()> {
        let mut branches = self.repo.branches()?;
        branches.remove(&self.branch);
        let mut tips = BTreeMap::new();
        for (name, branch) in &branches {
            let noted = self
                .state
                .others
                .tips
                .get(name)
                .filter(|noted| **noted != branch.tip);
            let before = noted
                .map(|noted| self.moved_by_turns_from(name, &branch.tip, noted))
                .transpose()?;
            tips.insert(
                name.clone(),
                before.flatten().unwrap_or_else(|| branch.tip.clone()),
            );
        }
        branches.retain(|_, branch| branch.elsewhere.is_some());
        let others = &mut self.state.others;
        others.tips = tips;
        others.elsewhere = branches.into_keys().collect();
        others.stamps.clear();
        Ok(())
    }

    /// After a time in which no turn ran: if the branch that the run began on is gone, a person may have deleted it.
    pub fn excuse_deleted_origin(&mut self) -> Result<()> {
        match &self.state.others.origin {
            Some(origin) if self.repo.tip(origin)?.is_none() => {
                self.state.others.origin = None;
                self.save()
            }
            _ => Ok(()),
        }
    }

    /// Puts back the branches that this checkout's turns have moved, and returns a sentence for each.
    pub(crate) fn restore_other_branches(&mut self, rescue_name: &str) -> Result<Vec<String>> {
        let stamps = self.state.others.current_stamps(&self.repo);
        if stamps == self.state.others.stamps {
            return Ok(Vec::new());
        }
        let now = self.repo.branches()?;
        let mut changed = self.state.others.tips.clone();
        changed.retain(|name, tip| now.get(name).is_none_or(|branch| branch.tip != *tip));

        let mut notes = Vec::new();
        for (name, noted) in &changed {
            notes.extend(match now.get(name) {
                Some(branch) => self.restore_moved(name, noted, branch, rescue_name)?,
                None => self.save_deleted(name, noted, rescue_name)?,
            });
        }
        if notes.is_empty() {
            self.state.others.stamps = stamps;
        }
        if changed.is_empty() {
            Ok(notes)
        } else {
            self.save().map(|()| notes)
        }
    }

    fn restore_moved(
        &mut self,
        name: &str,
        noted: &Oid,
        branch: &Branch,
        rescue_name: &str,
    ) -> Result<Option<String>> {
        let repo = &self.repo;
        let before = self
            .moved_by_turns_from(name, &branch.tip, noted)?
            .filter(|_| branch.elsewhere.is_none());
        let before = before
            .map(|commit| repo.resolve(commit.as_str()))
            .transpose()?
            .flatten();
        let Some(before) = before else {
            self.state
                .others
                .tips
                .insert(name.to_owned(), branch.tip.clone());
            return Ok(None);
        };
        let saved = repo.save_commit(
            rescue_name,
            &branch.tip,
            &format!("Save what an agent made of the branch {name}"),
        )?;
        repo.move_branch(name, Some(&branch.tip), &before)?;
        let note = format!(
            "The agent moved the branch {name}. It is back at {}; what it held is saved in {saved}.",
            before.short()
        );
        self.state.others.tips.insert(name.to_owned(), before);
        Ok(Some(note))
    }

    /// A deletion leaves no reflog, so only the branch that the run began on is made again.
    fn save_deleted(&mut self, name: &str, tip: &Oid, rescue_name: &str) -> Result<Option<String>> {
        let repo = &self.repo;
        let others = &mut self.state.others;
        let is_restorable = repo.resolve(tip.as_str())?.is_some();
        if is_restorable && others.origin.as_deref() == Some(name) {
            repo.move_branch(name, None, tip)?;
            return Ok(Some(format!(
                "The branch {name} was deleted. It is back at {}.",
                tip.short()
            )));
        }
        let mut note = None;
        if is_restorable && !others.elsewhere.contains(name) {
            let saved =
                repo.save_commit(rescue_name, tip, &format!("Save the deleted branch {name}"))?;
            note = Some(format!(
                "The branch {name} was deleted. It is saved in {saved}; `git branch {name} {}` brings it back.",
                tip.short()
            ));
        }
        others.tips.remove(name);
        Ok(note)
    }

    /// Where another branch was before this checkout's turns took it to `tip`. None unless they did. `noted` is
    /// where it was last seen.
    pub(crate) fn moved_by_turns_from(
        &self,
        branch: &str,
        tip: &Oid,
        noted: &Oid,
    ) -> Result<Option<Oid>> {
        let address = turn_address(&self.state_dir);
        let is_since_noted = |entry: &Move| entry.address == address && entry.to != *noted;
        let before = match self.repo.before_turns(branch, tip, is_since_noted)? {
            BeforeTurns::Absent => noted.clone(),
            BeforeTurns::MovedByRalph(commit)
            | BeforeTurns::MovedByOthers(commit)
            | BeforeTurns::Unlogged(commit) => commit,
        };
        Ok((before != *tip).then_some(before))
    }
}
