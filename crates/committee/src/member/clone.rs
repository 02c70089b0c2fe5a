//! A member's throwaway clone, and what it takes to run the gates there. All of it blocks.

use std::path::Path;

use ralph_git::{Repo, RunnableClone};
use ralph_ipc::Home;
use ralph_model::Env;
use ralph_model::sandbox::Sandbox;

use super::prompt::PromptInput;
use crate::decide::run_view::RunPhase;

/// Makes the clone at `dir`, and returns it with the working tree that it is of. Returns nothing if there is no work
/// yet, or the repository is broken or the disk full.
pub fn make(
    input: &PromptInput,
    checkout: &Repo,
    dir: &Path,
    env: &Env,
) -> Option<(Repo, RunnableClone)> {
    let (view, work) = (&input.view, input.work()?);
    let repo = worktree(input, checkout, env).unwrap_or_else(|| checkout.clone());
    let time = RunnableClone::TIME.min(view.settings.ballot / 4);
    match repo.runnable_clone(dir, work.base, work.tree, &view.copy, time) {
        Ok(clone) => Some((repo, clone)),
        Err(error) => {
            tracing::warn!("{} has no clone of {}: {error}", input.member, view.run);
            None
        }
    }
}

/// Opens the worktree in which the work was done, if it was in one and that is still there.
fn worktree(input: &PromptInput, checkout: &Repo, env: &Env) -> Option<Repo> {
    let view = &input.view;
    let project = view.project();
    let dir = input.attempt().map_or(&view.dir, |it| &it.dir);
    if dir == project {
        return None;
    }
    let project = Repo::open(project, env).and_then(|it| it.confined(checkout.sandbox().cloned()));
    project.and_then(|it| it.open_worktree(dir)).ok()
}

/// Gives a member the caches of the run's steps. Those go when the run stops, so then it gets new ones in `scratch`.
pub fn add_caches(
    sandbox: &mut Sandbox,
    input: &PromptInput,
    home: &Home,
    scratch: &Path,
    env: &Env,
) {
    let of_run = home.sandbox_files(&input.view.run);
    let is_live = input.view.phase == RunPhase::Running && of_run.is_dir();
    let folder = if is_live { &of_run } else { scratch };
    if let Err(error) = home.add_caches(sandbox, folder, env) {
        tracing::warn!("{} has no caches: {error}", input.member);
    }
}
