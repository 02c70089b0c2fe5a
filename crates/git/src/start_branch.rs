//! What is asked of a repository before a run begins in it.

use std::path::Path;

use ralph_model::Oid;

use crate::error::{At, Error, Result};
use crate::merged_branch::MergedBranch;
use crate::repo::Repo;
use crate::repo::index::Index;
use crate::repo::refs::parse_oid;

impl Repo {
    /// Brings `branch` up to `HEAD` if all of it is there already, so that nobody works on an old copy.
    pub fn catch_up(&self, branch: &str) -> Result<()> {
        let Some((tip, head)) = self.beside_head(branch)? else {
            return Ok(());
        };
        if self.is_ancestor(&tip, &head)? && !self.is_checked_out_elsewhere(branch)? {
            self.move_branch(branch, Some(&tip), &head)
        } else {
            Ok(())
        }
    }

    /// Whether a switch to `branch` would leave behind changes to `file` that were committed since the two forked.
    pub fn would_lose_changes(&self, branch: &str, file: &str) -> Result<bool> {
        let Some((tip, head)) = self.beside_head(branch)? else {
            return Ok(false);
        };
        let fork = self
            .git("merge-base")
            .oids([&tip, &head])
            .answer()?
            .as_deref()
            .and_then(parse_oid);
        let ours = self.blob(&head, file)?;
        let forked = fork
            .as_ref()
            .map(|fork| self.blob(fork, file))
            .transpose()?;
        Ok(fork.as_ref() != Some(&tip)
            && ours != forked.flatten()
            && ours != self.blob(&tip, file)?)
    }

    /// Those of `name`, `name-2`, `name-3` and so on that exist, in that order and with their numbers.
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
        Ok(self
            .branches()?
            .get(branch)
            .is_some_and(|branch| branch.elsewhere.is_some()))
    }

    /// The tip of `branch` and `HEAD`, if both exist and differ.
    fn beside_head(&self, branch: &str) -> Result<Option<(Oid, Oid)>> {
        Ok(self
            .tip(branch)?
            .zip(self.head()?)
            .filter(|(tip, head)| tip != head))
    }

    /// Where the new `branch` starts. That is `HEAD`, unless the checkout is still on a branch of Ralph's that
    /// was merged: then it is the trunk, with the commits that a person has made here since.
    pub fn start_point(&self, branch: &str, ours: &[impl AsRef<Path>]) -> Result<Option<Oid>> {
        let Some(head) = self.head()? else {
            return Ok(None);
        };
        let stem = branch.rsplit_once('-').map_or(branch, |(stem, _)| stem);
        let is_ralphs = |current: &String| {
            current.starts_with(BRANCH_PREFIX)
                || [current, branch]
                    .iter()
                    .all(|it| successor_number(stem, it).is_some())
        };
        let Some(current) = self.current_branch()?.filter(is_ralphs) else {
            return Ok(Some(head));
        };
        match self.merged_into_trunk(&current, ours)? {
            Some(merged) if !self.is_ancestor(&merged.into_tip, &head)? => {
                let pick = |onto, commit| {
                    self.pick(&onto, commit)?
                        .ok_or_else(|| merged.conflict(&current, commit))
                };
                merged
                    .later
                    .iter()
                    .try_fold(merged.into_tip.clone(), pick)
                    .map(Some)
            }
            _ => Ok(Some(head)),
        }
    }

    /// Makes `commit` again on top of `onto`, away from the working tree. None if it does not apply.
    fn pick(&self, onto: &Oid, commit: &Oid) -> Result<Option<Oid>> {
        let folder = tempfile::tempdir_in(&self.git_dir).at(&self.git_dir)?;
        let index = Index::new(self, folder.path().join("index"));
        index.read(onto)?;
        let patch = self
            .git("diff-tree -r --patch --binary --full-index --no-commit-id")
            .oids([commit])
            .bytes()?;
        if patch.is_empty() {
            return Ok(Some(onto.clone()));
        }
        let apply = index
            .git("apply --cached --3way --whitespace=nowarn")
            .input(patch)
            .run();
        if let Err(Error::Failed { .. }) = apply {
            return Ok(None);
        }
        apply?;
        let tree = index.write_tree()?;
        if tree == self.tree_of(onto)? {
            return Ok(Some(onto.clone()));
        }
        let about = self
            .git("rev-list -1 --no-commit-header --format=%an%n%ae%n%aI%n%B")
            .oids([commit])
            .text()?;
        let mut about = about.splitn(4, '\n');
        let mut git = self.with_identity(self.git("commit-tree --no-gpg-sign -p"))?;
        for (name, value) in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"]
            .iter()
            .zip(&mut about)
        {
            git = git.env(name, value);
        }
        let message = format!("{}\n", about.next().unwrap_or_default());
        git.oids([onto, &tree]).input(message).oid().map(Some)
    }
}

/// How the names of the branches that Ralph thinks up begin.
pub const BRANCH_PREFIX: &str = "ralph/";

/// The number of `branch` among `name`, `name-2`, `name-3` and so on.
pub(crate) fn successor_number(name: &str, branch: &str) -> Option<u32> {
    match branch.strip_prefix(name)? {
        "" => Some(1),
        rest => rest
            .strip_prefix('-')?
            .parse()
            .ok()
            .filter(|n| *n > 1 && rest == format!("-{n}")),
    }
}

impl MergedBranch {
    fn conflict(&self, branch: &str, commit: &Oid) -> Error {
        Error::MergedBranch {
            branch: branch.to_owned(),
            into: self.into.clone(),
            commit: commit.short().to_owned(),
        }
    }
}
