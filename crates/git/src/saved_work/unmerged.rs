//! Finding the commits of saved work that no branch or tag has.

use ralph_model::Oid;

use crate::error::Result;
use crate::repo::Repo;

/// A commit that no branch or tag leads to.
#[derive(Debug)]
pub struct UnmergedCommit {
    pub subject: String,
    /// The value of the trailer that was asked for, or nothing.
    pub trailer: String,
}

impl Repo {
    /// Returns the commits that only a ref to `commit` keeps, beginning with `commit` itself. There are none if the
    /// branches and tags have that commit, or have its parents and it changes nothing.
    pub fn unmerged_commits(&self, commit: &Oid, trailer: &str) -> Result<Vec<UnmergedCommit>> {
        let format =
            format!("--format=%s%x00%(trailers:key={trailer},valueonly,unfold,separator=%x20)");
        let git = self.git("rev-list --topo-order --no-commit-header");
        let git = git.args([&format, commit.as_str()]);
        let listed = git.args(["--not", "--branches", "--tags", "--"]).text()?;
        let commits = listed.lines().filter_map(|line| line.split_once('\0'));
        let commits: Vec<_> = commits
            .map(|(subject, trailer)| UnmergedCommit {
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
}
