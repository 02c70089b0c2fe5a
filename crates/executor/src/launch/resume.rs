//! Checks that a run which has ended may go on where it left off.

use std::path::Path;

use anyhow::{Result, bail};
use ralph_git::Repo;
use ralph_model::Env;
use ralph_model::status::{RunState, RunStatus};

/// Fails if the run's branch has been merged, since what is left then belongs to a new run.
pub fn require_unmerged_branch(run: &RunStatus, env: &Env) -> Result<()> {
    match merged_into(run, env)? {
        Some(into) => bail!(
            "{} was merged into {into}, so run {} cannot go on there; `ralph run` does what is left on a new branch",
            run.branch,
            run.id
        ),
        None => Ok(()),
    }
}

/// Returns the branch that an ended run's was merged into. A run that may have an unfinished attempt in its working
/// tree does not count as merged, since a new run would not take that up. Blocking.
pub fn merged_into(run: &RunStatus, env: &Env) -> Result<Option<String>> {
    let project = &run.project;
    let branch = &run.branch;
    let has_finished = matches!(run.state, RunState::Done | RunState::Blocked);
    let was_cut_short = matches!(
        run.state,
        RunState::Stopped | RunState::Limit | RunState::Failed
    );
    if !(has_finished || was_cut_short)
        || run.in_worktree
        || ralph_git::find_root(project).is_none()
    {
        return Ok(None);
    }
    let repo = Repo::open(project, env)?;
    let ours: [&Path; 0] = [];
    let merged = if repo.current_branch()?.as_ref() != Some(branch) {
        // Another run's branch that began on top of this one is no merge.
        let in_head = repo.merged_into_head(branch, &ours)?;
        let merged = match in_head.filter(|it| !it.into.starts_with(ralph_git::BRANCH_PREFIX)) {
            None => repo.merged_into_trunk(branch, &ours)?,
            merged => merged,
        };
        merged.filter(|merged| merged.later.is_empty())
    } else if has_finished && run.stories.total > 0 {
        repo.merged_into_trunk(branch, &ours)?
    } else {
        None
    };
    Ok(merged.map(|merged| merged.into))
}
