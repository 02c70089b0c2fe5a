//! Choosing the branch that a run works on, and the commit that a new branch starts at.

use std::path::Path;

use ralph_model::Oid;

use crate::error::{At, Error, Result};
use crate::repo::Repo;
use crate::repo::index::Index;

/// The prefix of the branch names that Ralph chooses.
pub const BRANCH_PREFIX: &str = "ralph/";

impl Repo {
    /// Fast-forwards `branch` to `start`, if that has all its commits, so that the run does not work on an old copy.
    pub fn catch_up(&self, branch: &str, start: &Oid) -> Result<()> {
        if let Some(tip) = self.tip(branch)?.filter(|tip| tip != start)
            && self.is_ancestor(&tip, start)?
            && !self.is_checked_out_elsewhere(branch)?
            && self.current_branch()?.as_deref() != Some(branch)
        {
            self.move_branch(branch, Some(&tip), start)?;
        }
        Ok(())
    }

    /// Makes `branch` at `start`, unless it exists.
    pub fn create_branch(&self, branch: &str, start: &Oid) -> Result<()> {
        match self.tip(branch)? {
            Some(_) => Ok(()),
            None => self.move_branch(branch, None, start),
        }
    }

    /// Whether a switch from `head` to `branch` would leave behind changes to `file` that were committed since the
    /// two forked.
    pub fn would_lose_changes(&self, head: &Oid, branch: &str, file: &str) -> Result<bool> {
        let Some(tip) = self.tip(branch)?.filter(|tip| tip != head) else {
            return Ok(false);
        };
        let fork = self.merge_base(&tip, head)?;
        let ours = self.blob(head, file)?;
        let forked = fork.as_ref().map(|it| self.blob(it, file)).transpose()?;
        Ok(fork.as_ref() != Some(&tip)
            && ours != forked.flatten()
            && ours != self.blob(&tip, file)?)
    }

    /// Returns those of `name`, `name-2`, `name-3` and so on that exist, in that order and with their numbers.
    pub fn numbered_branches(&self, name: &str) -> Result<Vec<(u32, String)>> {
        let branches = self.branches()?.into_keys();
        let mut found: Vec<_> = branches
            .filter_map(|it| Some((successor_number(name, &it)?, it)))
            .collect();
        found.sort();
        Ok(found)
    }

    /// Returns the tip of `branch`, if it exists and has a commit that `head` lacks.
    pub fn tip_ahead_of(&self, branch: &str, head: Option<&Oid>) -> Result<Option<Oid>> {
        match (self.tip(branch)?, head) {
            (Some(tip), Some(head)) if self.is_ancestor(&tip, head)? => Ok(None),
            (tip, _) => Ok(tip),
        }
    }

    /// Returns a branch whose name is a folder of `branch`, or the other way round. Git cannot have both.
    pub fn branch_in_the_way_of(&self, branch: &str) -> Result<Option<String>> {
        let is_in = |inner: &str, outer: &str| inner.starts_with(&format!("{outer}/"));
        let mut others = self.branches()?.into_keys();
        Ok(others.find(|other| is_in(other, branch) || is_in(branch, other)))
    }

    pub fn is_checked_out_elsewhere(&self, branch: &str) -> Result<bool> {
        let branch = self.branches()?.remove(branch);
        Ok(branch.is_some_and(|branch| branch.elsewhere.is_some()))
    }

    /// Returns where the new `branch` starts. That is `HEAD`, unless the checkout is still on a branch of Ralph's that
    /// was merged: then it is the trunk, with the commits that the user has made here since.
    pub fn start_point(&self, branch: &str, guarded: &[impl AsRef<Path>]) -> Result<Option<Oid>> {
        let Some(head) = self.head()? else {
            return Ok(None);
        };
        let stem = branch.rsplit_once('-').map_or(branch, |(stem, _)| stem);
        let is_numbered = |name: &str| successor_number(stem, name).is_some();
        if let Some(current) = self.current_branch()?
            && (current.starts_with(BRANCH_PREFIX) || is_numbered(&current) && is_numbered(branch))
            && let Some(merged) = self.merged_into_trunk(&current, guarded)?
            && !self.is_ancestor(&merged.into_tip, &head)?
        {
            let mut start = merged.into_tip;
            for commit in &merged.later {
                let picked = self.cherry_pick(&start, commit)?;
                start = picked.ok_or_else(|| Error::MergedBranch {
                    branch: current.clone(),
                    into: merged.into.clone(),
                    commit: commit.short().to_owned(),
                })?;
            }
            return Ok(Some(start));
        }
        Ok(Some(head))
    }

    /// Makes `commit` again on top of `onto`, away from the working tree. Returns None if it does not apply.
    fn cherry_pick(&self, onto: &Oid, commit: &Oid) -> Result<Option<Oid>> {
        let folder = tempfile::tempdir_in(&self.git_dir).at(&self.git_dir)?;
        let index = Index::new(self, folder.path().join("index"));
        index.read(onto)?;
        let git = self.git("diff-tree -r --patch --binary --full-index --no-commit-id");
        let patch = git.oids([commit]).bytes()?;
        if patch.is_empty() {
            return Ok(Some(onto.clone()));
        }
        let git = index.git("apply --cached --3way --whitespace=nowarn");
        if git.input(patch).bytes_if_successful()?.is_none() {
            return Ok(None);
        }
        let tree = index.write_tree()?;
        if tree == self.tree_of(onto)? {
            return Ok(Some(onto.clone()));
        }
        let message = self.message_of(commit)?;
        self.commit_like(commit, &tree, onto, &message, false)
            .map(Some)
    }
}

/// Returns the number of `branch` among `name`, `name-2`, `name-3` and so on.
fn successor_number(name: &str, branch: &str) -> Option<u32> {
    let suffix = branch.strip_prefix(name)?;
    if suffix.is_empty() {
        return Some(1);
    }
    let number = suffix.strip_prefix('-')?.parse().ok()?;
    (number > 1 && suffix == format!("-{number}")).then_some(number)
}
