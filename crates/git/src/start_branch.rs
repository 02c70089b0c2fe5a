//! What is asked of a repository before a run begins in it.

use std::path::Path;

use ralph_model::Oid;

use crate::error::Result;
use crate::merged_branch::successor_number;
use crate::repo::Repo;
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

    pub fn ignores(&self, path: &Path) -> Result<bool> {
        let path = [path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        let git = self
            .git("check-ignore -z --stdin")
            .env("GIT_LITERAL_PATHSPECS", "0");
        Ok(git.input(path).answer()?.is_some())
    }

    /// The tip of `branch` and `HEAD`, if both exist and differ.
    fn beside_head(&self, branch: &str) -> Result<Option<(Oid, Oid)>> {
        Ok(self
            .tip(branch)?
            .zip(self.head()?)
            .filter(|(tip, head)| tip != head))
    }
}
