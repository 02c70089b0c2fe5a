//! Why a run that has ended may not go on where it left off.

use std::path::Path;

use anyhow::{Result, bail};
use ralph_git::Repo;
use ralph_model::Env;
use ralph_model::status::{RunStatus, State};

/// A run keeps its branch, so once that is merged, what is left belongs to a new run. One that may have an
/// unfinished attempt in its working tree goes on, since a new run would not take that up.
pub fn require_unmerged_branch(run: &RunStatus, env: &Env) -> Result<()> {
    let RunStatus {
        id,
        project,
        branch,
        state,
        ..
    } = run;
    let has_finished = matches!(state, State::Done | State::Blocked);
    let was_cut_short = matches!(state, State::Stopped | State::Limit | State::Failed);
    if !(has_finished || was_cut_short)
        || run.in_worktree
        || ralph_git::find_root(project).is_none()
    {
        return Ok(());
    }
    let (repo, ours): (_, [&Path; 0]) = (Repo::open(project, env)?, []);
    let merged = if repo.current_branch()?.as_ref() != Some(branch) {
        let in_head = repo.merged_into_head(branch, &ours)?;
        let merged =
            in_head.map_or_else(|| repo.merged_into_trunk(branch, &ours), |it| Ok(Some(it)))?;
        merged.filter(|merged| merged.later.is_empty())
    } else if has_finished && run.stories.total > 0 {
        repo.merged_into_trunk(branch, &ours)?
    } else {
        None
    };
    match merged {
        Some(merged) => bail!(
            "{branch} was merged into {}, so run {id} cannot go on there; `ralph run` does what is left on a new \
             branch",
            merged.into
        ),
        None => Ok(()),
    }
}
