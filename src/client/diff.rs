//! Finding the two ends of a diff in a run's repository.

use anyhow::{Context, Result, ensure};
use ralph_git::Repo;
use ralph_model::status::RunStatus;

use super::Client;
use crate::report::diffs::Diff;

impl Client {
    /// Returns the run's repository, with the first of `candidates` that changes anything, if one does.
    pub async fn find_diff(
        &self,
        run: &RunStatus,
        candidates: Vec<Diff>,
    ) -> Result<(Repo, Option<Diff>)> {
        let project = run.project.clone();
        self.blocking(move |client| {
            let shown = project.display();
            ensure!(
                !matches!(project.try_exists(), Ok(false)),
                "the run's project, {shown}, has been moved or deleted; put it back there to see its changes"
            );
            let repo = Repo::open(&project, &client.env)
                .with_context(|| format!("cannot read the run's repository in {shown}"))?;
            let mut changing = candidates.into_iter().map(|diff| locate(&repo, diff));
            let found = changing.find_map(Result::transpose).transpose()?;
            Ok((repo, found))
        })
        .await
    }
}

/// Returns `diff` with ends that the repository has, or `None` if they do not differ.
fn locate(repo: &Repo, mut diff: Diff) -> Result<Option<Diff>> {
    let mut is_there = !diff.is_outdated && repo.has_tree(&diff.to)?;
    if let Some(saved) = diff.saved.as_ref().filter(|_| !is_there)
        && let Some(commit) = repo.resolve(saved)?
    {
        diff.to = commit;
        is_there = true;
    }
    ensure!(
        is_there && repo.has_tree(&diff.from)?,
        "the repository no longer has this work: it was on no branch, and `ralph gc` or `git gc` has removed it; `ralph logs` may still have what the agent wrote"
    );
    let is_changed = !repo.changes(&diff.from, &diff.to)?.is_empty();
    Ok(is_changed.then_some(diff))
}
