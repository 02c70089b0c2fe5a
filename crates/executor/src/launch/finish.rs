//! The goal of a run that finishes another.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ralph_git::Repo;
use ralph_model::finish::{FinishGoal, FinishMode, FinishRequest};
use ralph_model::goal::Goal;
use ralph_model::settings::{RunInput, RunOptions};
use ralph_model::{Env, Oid, text};

use super::base::{self, Base};

/// Returns `options` as such a run needs them: it starts from the base, in a worktree and on a branch of its own.
pub fn with_own_worktree(mut options: RunOptions) -> RunOptions {
    if let RunInput::Finish(request) = &mut options.input {
        if request.mode == FinishMode::Merge {
            request.onto = base::as_branch(&request.onto).to_owned();
        }
        options.base = Some(request.onto.clone());
        options.branch = None;
        options.worktree = true;
    }
    options
}

/// Returns the commit that the work is to be put on, as things are now.
pub fn onto(repo: &Repo, request: &FinishRequest) -> Result<Oid> {
    let onto = &request.onto;
    if request.mode == FinishMode::Pr {
        return Ok(Base::find(repo, onto)?.commit);
    }
    let tip = ralph_git::is_valid_branch(onto).then(|| repo.tip(onto));
    tip.transpose()?.flatten().with_context(|| {
        let shown = text::line(onto, 200);
        format!("there is no local branch `{shown}` to merge into; name another with --base, or make it with `git branch`")
    })
}

pub fn goal(
    project: &Path,
    request: &FinishRequest,
    env: &Env,
    warnings: &mut Vec<String>,
) -> Result<Goal> {
    let repo = base::open(project, env)?;
    let FinishRequest { run, branch, .. } = request;
    ensure!(
        ralph_git::is_valid_branch(branch) && repo.tip(branch)?.is_some(),
        "run {run} has no branch {} to finish; if it was deleted or renamed, make it again with `git branch`",
        text::line(branch, 200)
    );
    let onto = onto(&repo, request)?;
    let commits = repo.commits_to_replay(branch, request.since.as_ref(), &onto)?;
    if let Some(since) = request.since.as_ref().filter(|_| !commits.is_empty())
        && let count @ 1.. = repo.count_left_out(since, &onto)?
    {
        let target = &request.onto;
        let commits = text::count(count, "commit", "commits");
        warnings.push(format!(
            "the work was built on {commits} that {target} lacks, up to {}; only the run's own commits are \
             replayed, so that is left out",
            since.short()
        ));
    }
    Ok(Goal::Finish(Box::new(FinishGoal {
        request: request.clone(),
        has_work: !commits.is_empty(),
    })))
}
