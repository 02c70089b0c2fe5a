//! Whether saved work exists anywhere else, and the saved work that is under no ref.

use std::path::PathBuf;

use ralph_model::Oid;

use super::{ABSORBED, WITHHELD};
use crate::error::Result;
use crate::repo::Repo;

/// A commit that no branch or tag leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unmerged {
    pub subject: String,
    /// The value of the trailer that was asked for, or nothing.
    pub trailer: String,
}

impl Repo {
    /// What would go with a ref to `commit`, beginning with `commit` itself. Empty if the branches and tags
    /// have it, or have its parents and it changes nothing.
    pub fn only_in(&self, commit: &Oid, trailer: &str) -> Result<Vec<Unmerged>> {
        let format =
            format!("--format=%s%x00%(trailers:key={trailer},valueonly,unfold,separator=%x20)");
        let git = self
            .git("rev-list --topo-order --no-commit-header")
            .arg(format)
            .oids([commit]);
        let listed = git.args(["--not", "--branches", "--tags", "--"]).text()?;
        let commits = listed.lines().filter_map(|line| line.split_once('\0'));
        let commits: Vec<_> = commits
            .map(|(subject, trailer)| Unmerged {
                subject: subject.into(),
                trailer: trailer.into(),
            })
            .collect();
        if commits.len() == 1
            && let Some(parent) = self.parent_of(commit)?
            && self.tree_of(&parent)? == self.tree_of(commit)?
        {
            return Ok(Vec::new());
        }
        Ok(commits)
    }

    /// The folders for what no commit could hold. They need not exist.
    pub fn folders_of_saved_work(&self) -> [PathBuf; 2] {
        [WITHHELD, ABSORBED].map(|folder| self.common_dir.join(folder))
    }
}
