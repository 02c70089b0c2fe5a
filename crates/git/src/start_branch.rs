//! Choosing the branch that a run works on, and the commit that a new branch starts at.

use std::path::Path;

use ralph_model::Oid;

use crate::error::{At, Error, Result};
use crate::repo::Repo;
use crate::repo::index::Index;

/// The prefix of the branch names that Ralph chooses.
pub const BRANCH_PREFIX: &str = "ralph/";

impl Repo {
    /// Fast-forwards `branch` to `HEAD`, if `HEAD` has all its commits, so that the run does not work on an old copy.
    pub fn catch_up(&self, branch: &str) -> Result<()> {
        let Some((tip, head)) = self.differing_tip_and_head(branch)? else {
            return Ok(());
        };
        if self.is_ancestor(&tip, &head)? && !self.is_checked_out_elsewhere(branch)? {
            self.move_branch(branch, Some(&tip), &head)?;
        }
        Ok(())
    }

    /// Whether a switch to `branch` would leave behind changes to `file` that were committed since the two forked.
    pub fn would_lose_changes(&self, branch: &str, file: &str) -> Result<bool> {
        let Some((tip, head)) = self.differing_tip_and_head(branch)? else {
            return Ok(false);
        };
        let fork = self.merge_base(&tip, &head)?;
        let ours = self.blob(&head, file)?;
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

    /// Whether `branch` exists and has a commit that `HEAD` lacks.
    pub fn is_ahead_of_head(&self, branch: &str) -> Result<bool> {
        match (self.tip(branch)?, self.head()?) {
            (Some(tip), Some(head)) => Ok(!self.is_ancestor(&tip, &head)?),
            (tip, _) => Ok(tip.is_some()),
        }
    }

    pub fn is_checked_out_elsewhere(&self, branch: &str) -> Result<bool> {
        let branch = self.branches()?.remove(branch);
        Ok(branch.is_some_and(|branch| branch.elsewhere.is_some()))
    }

    /// Returns the tip of `branch` and `HEAD`, if both exist and differ.
    fn differing_tip_and_head(&self, branch: &str) -> Result<Option<(Oid, Oid)>> {
        let both = self.tip(branch)?.zip(self.head()?);
        Ok(both.filter(|(tip, head)| tip != head))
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
        let git = self.git("rev-list -1 --no-commit-header --format=%an%n%ae%n%aI%n%B");
        let about = git.oids([commit]).text()?;
        let mut about = about.splitn(4, '\n');
        let mut git = self.git_with_identity("commit-tree --no-gpg-sign -p")?;
        for (part, value) in ["NAME", "EMAIL", "DATE"].iter().zip(&mut about) {
            git = git.env(&format!("GIT_AUTHOR_{part}"), value);
        }
        let message = format!("{}\n", about.next().unwrap_or_default());
        git.oids([onto, &tree]).input(message).oid().map(Some)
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
