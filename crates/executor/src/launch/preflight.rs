//! Why a run cannot start here and now.

use std::path::{self, Path};

use anyhow::{Result, bail, ensure};
use ralph_git::{Copies, Repo};
use ralph_ipc::Home;
use ralph_model::Env;
use ralph_model::event::Launch;

use super::{checkout_lock, planning, uncommitted, untracked};
use crate::run::Guarded;

/// Checks that the run can start here and now, and returns further warnings.
pub fn preflight(launch: &Launch, env: &Env) -> Result<Vec<String>> {
    let Launch {
        project,
        settings,
        options,
        goal,
        ..
    } = launch;
    let mut warnings = ralph_config::check_installed(settings, project, env)?;
    ralph_git::require_installed(env)?;
    warnings.extend(copies_can_be_made(launch, env)?);
    state_is_out_of_reach(project, env)?;
    branch_has_this_plan(launch, env)?;
    uncommitted::screen(launch, env)?;
    if options.worktree {
        let head = ralph_git::find_root(project)
            .map(|root| Repo::open(&root, env)?.resolve("HEAD"))
            .transpose()?;
        ensure!(
            head.flatten().is_some(),
            "--worktree needs a git repository with a commit to start from"
        );
        let branch = &launch.branch;
        ensure!(
            Repo::open(project, env)?.current_branch()?.as_ref() != Some(branch),
            "{branch} is checked out here, and git allows that in one place only; switch to another branch, or leave \
             out --worktree"
        );
        return Ok(warnings);
    }
    if ralph_git::find_root(project).is_none() {
        ensure!(
            ralph_git::is_empty_but_for(project, planning::source(&options.input)),
            "{} is not a git repository, and Ralph keeps its checkpoints in git; run `git init` there, and commit \
             what is yours",
            project.display()
        );
        return Ok(warnings);
    }
    let repo = Repo::open(project, env)?;
    // First, or that run's work would be reported as uncommitted changes.
    checkout_lock::require_free(&repo, &Home::locate(env)?)?;
    let scope = Guarded::of(goal, project, options);
    uncommitted::require_committed(&repo, &scope, options.allow_dirty)?;
    if !launch.nothing_to_do {
        untracked::require_tracked(&repo, &scope, options)?;
    }
    Ok(warnings)
}

/// A reviewer can do without what is too large to copy. The gates in a worktree may not.
fn copies_can_be_made(
    Launch {
        project,
        settings,
        options,
        ..
    }: &Launch,
    env: &Env,
) -> Result<Vec<String>> {
    if ralph_git::find_root(project).is_none() {
        return Ok(Vec::new());
    }
    let repo = Repo::open(project, env)?;
    let copies = Copies::find(&repo, &settings.copy)?;
    let mut warnings = copies.check(&settings.copy)?;
    match copies.over_limit() {
        Some(problem) if options.worktree || settings.parallel > 1 => bail!(problem),
        problem => warnings.extend(problem),
    }
    Ok(warnings)
}

/// It holds the operator's environment, keys and all, which must never pass for an agent's work.
fn state_is_out_of_reach(project: &Path, env: &Env) -> Result<()> {
    let home = path::absolute(Home::locate(env)?.root())?;
    let real = |above: &Path| {
        Some(
            above
                .canonicalize()
                .ok()?
                .join(home.strip_prefix(above).ok()?),
        )
    };
    let real = home.ancestors().find_map(real).unwrap_or_default();
    let Ok(inside) = real.strip_prefix(project) else {
        return Ok(());
    };
    ensure!(
        ralph_git::find_root(project).is_some()
            && Repo::open(project, env)?.ignores(&inside.join("runs"))?,
        "Ralph's state folder, {}, is inside the project, where it would be committed; set RALPH_HOME to a folder \
         elsewhere, or have git ignore it",
        home.display()
    );
    Ok(())
}

/// The run takes the task file that its branch has, which may be an older one with every story done.
fn branch_has_this_plan(
    Launch {
        project,
        goal,
        branch,
        ..
    }: &Launch,
    env: &Env,
) -> Result<()> {
    let Some(file) = goal
        .file()
        .filter(|_| ralph_git::find_root(project).is_some())
    else {
        return Ok(());
    };
    ensure!(
        !Repo::open(project, env)?.would_lose_changes(branch, &file.to_string_lossy())?,
        "the branch {branch} exists, and lacks your latest changes to {}; give the file a new branchName, or merge \
         them into that branch",
        file.display()
    );
    Ok(())
}
