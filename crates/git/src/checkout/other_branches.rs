//! Undoing an unconfined turn's moves of branches other than the run's. The user may change those at any time.

use std::collections::BTreeMap;

use ralph_model::Oid;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk::Stamp;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::ref_names::{REFTABLE, branch_ref};
use crate::repo::reflog::{BeforeTurns, Move};
use crate::repo::refs::Branch;
use crate::turn_identity::turn_address;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct OtherBranches {
    pub tips: BTreeMap<String, Oid>,
    /// The stamps of the files that store the branches, when `tips` was last seen to be right.
    #[serde(skip)]
    stamps: Vec<Option<Stamp>>,
}

impl OtherBranches {
    pub fn are_unmoved(&self, repo: &Repo) -> bool {
        self.stamps == self.current_stamps(repo)
    }

    fn current_stamps(&self, repo: &Repo) -> Vec<Option<Stamp>> {
        let shared = ["packed-refs", REFTABLE].map(String::from);
        let files = self.tips.keys().map(|name| branch_ref(name)).chain(shared);
        let stamp = |file| Stamp::of(&repo.common_dir.join(file));
        files.map(stamp).collect()
    }

    /// Records where each branch but `own` belongs: at its tip, unless the committer `turns` has just moved it there.
    pub fn record(&mut self, repo: &Repo, own: &str, turns: &str) -> Result<()> {
        let mut branches = repo.branches()?;
        branches.remove(own);
        let mut tips = BTreeMap::new();
        for (name, Branch { tip, .. }) in &branches {
            let before = match self.tips.get(name) {
                Some(recorded) if recorded != tip => moved_from(repo, name, tip, recorded, turns)?,
                _ => None,
            };
            tips.insert(name.clone(), before.unwrap_or_else(|| tip.clone()));
        }
        self.tips = tips;
        self.stamps.clear();
        Ok(())
    }

    /// Moves `branch` back to the commit `before`, if that exists and no other worktree has the branch. Returns a note.
    fn restore_moved(
        &mut self,
        repo: &Repo,
        name: &str,
        branch: &Branch,
        before: Option<Oid>,
        rescue_name: &str,
    ) -> Result<Option<String>> {
        let before = match before {
            Some(commit) if branch.elsewhere.is_none() => repo.resolve(commit.as_str())?,
            _ => None,
        };
        let Some(before) = before else {
            self.tips.insert(name.to_owned(), branch.tip.clone());
            return Ok(None);
        };
        let message = format!("Save what an agent made of the branch {name}");
        let saved = repo.save_commit(rescue_name, &branch.tip, &message)?;
        repo.move_branch(name, Some(&branch.tip), &before)?;
        let note = format!(
            "The agent moved the branch {name}. It is back at {}; what it held is saved in {saved}.",
            before.short()
        );
        self.tips.insert(name.to_owned(), before);
        Ok(Some(note))
    }
}

/// Returns where `branch` was before the committer `turns` took it to `tip`, if that is what happened. `recorded` is
/// where the branch was last seen.
fn moved_from(
    repo: &Repo,
    branch: &str,
    tip: &Oid,
    recorded: &Oid,
    turns: &str,
) -> Result<Option<Oid>> {
    let is_since_recorded = |entry: &Move| entry.address == turns && entry.to != *recorded;
    let before = match repo.before_turns(branch, tip, is_since_recorded)? {
        BeforeTurns::Absent => recorded.clone(),
        BeforeTurns::MovedByRalph(commit)
        | BeforeTurns::MovedByOthers(commit)
        | BeforeTurns::Unlogged(commit) => commit,
    };
    Ok((before != *tip).then_some(before))
}

impl Checkout {
    /// Puts back the branches that this checkout's turns have moved, and returns a note for each.
    pub(super) fn restore_other_branches(&mut self, rescue_name: &str) -> Result<Vec<String>> {
        let repo = &self.repo;
        let others = &mut self.state.others;
        let stamps = others.current_stamps(repo);
        if stamps == others.stamps {
            return Ok(Vec::new());
        }
        let now = repo.branches()?;
        let mut changed = others.tips.clone();
        changed.retain(|name, tip| now.get(name).is_none_or(|branch| branch.tip != *tip));

        let turns = turn_address(&self.state_dir);
        let mut notes = Vec::new();
        for (name, recorded) in &changed {
            let Some(branch) = now.get(name) else {
                others.tips.remove(name);
                continue;
            };
            let before = moved_from(repo, name, &branch.tip, recorded, &turns)?;
            notes.extend(others.restore_moved(repo, name, branch, before, rescue_name)?);
        }
        if notes.is_empty() {
            others.stamps = stamps;
        }
        self.save_if(!changed.is_empty()).map(|()| notes)
    }
}
