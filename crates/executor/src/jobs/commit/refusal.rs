//! Decides whether a git hook's refusal is the work's fault, or one that no turn could fix.

use anyhow::{Result, bail};
use ralph_model::failure::{Failure, FailureOwner};
use ralph_model::text;
use ralph_model::verify::CommandFailure;

use super::git_hooks::{GitCommit, Outcome};
use super::stage::Staged;
use crate::failure::SetupError;
use crate::jobs::command::last_line;

/// Fails unless `hook` takes the same message without the work, and the agent has yet to be told of that.
pub async fn require_work_broke_message(
    git: &GitCommit<'_>,
    staged: &Staged,
    hook: &str,
    refusal: &CommandFailure,
) -> Result<()> {
    let last_chance = git.context.is_last_chance(refusal);
    let without_work =
        last_chance || !matches!(git.try_without_work(staged).await?, Outcome::GitFailed);
    let failure = Failure::Message {
        without_work,
        last_chance,
    };
    if failure.owner() == FailureOwner::Work || git.runner.is_cancelled() {
        return Ok(());
    }
    let subject = text::line(staged.message.lines().next().unwrap_or_default(), 200);
    let output = last_line(git.runner).await?;
    bail!(SetupError(format!(
        "the {hook} hook refuses Ralph's message `{subject}`; fix the hook, or give a subject that it takes in \
         ralph.yml, such as `commit: \"PROJ-1 {{{{ title }}}}\"`. It said: {output}"
    )))
}

/// Fails if no turn could satisfy `pre-commit`. The hook is tried without the work only where that could change the
/// answer.
pub async fn require_work_broke_files(
    git: &GitCommit<'_>,
    staged: &Staged,
    refusal: &CommandFailure,
) -> Result<()> {
    let failure = Failure::Hook {
        symptom: refusal.symptom.as_ref(),
        without_work: true,
        last_chance: git.context.is_last_chance(refusal),
    };
    if failure.owner() == FailureOwner::Work {
        return Ok(());
    }
    let without_work = git.try_without_work(staged).await?;
    if !matches!(without_work, Outcome::FilesRefused(again) if again.is_like(refusal)) {
        return Ok(());
    }
    let output = last_line(git.runner).await?;
    bail!(SetupError(format!(
        "the pre-commit hook fails in the same way without the agent's work; fix the hook, or what it complains \
         of. It said: {output}"
    )))
}
