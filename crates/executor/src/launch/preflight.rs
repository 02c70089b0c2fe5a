//! Checks that a run can start here and now.

use std::path::{self, Path};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use ralph_git::{Copies, Repo};
use ralph_ipc::Home;
use ralph_model::Env;
use ralph_model::event::Launch;
use ralph_model::sandbox::Sandbox;

use super::{base, checkout_lock, fleet, planning, uncommitted, until};
use crate::run::GuardedPaths;
use crate::sandbox;

/// Fails with the reason why the run cannot start, or else returns further warnings.
pub fn preflight(launch: &Launch, env: &Env) -> Result<Vec<String>> {
    let Launch {
        project, options, ..
    } = launch;
    if options.asked_at.is_none() && !launch.nothing_to_do {
        until::require_time_left(&launch.settings.limits, Timestamp::now())?;
    }
    let mut warnings = ralph_config::check_installed(&launch.settings, project, env)?;
    ralph_git::require_installed(env)?;
    sandbox::require_usable(&launch.settings, project, env)?;
    if let Some(settings) = launch
        .settings
        .fleet
        .as_ref()
        .filter(|_| !launch.nothing_to_do)
    {
        warnings.extend(fleet::require_reachable(settings, project, env)?);
    }
    let no_commit = "--worktree needs a git repository with a commit to start from";
    if ralph_git::find_root(project).is_none() {
        require_state_outside(project, None, env)?;
        ensure!(!options.worktree, no_commit);
        ensure!(
            ralph_git::is_empty_but_for(project, planning::source(&options.input)),
            "{} is not a git repository, and Ralph keeps its checkpoints in git; run `git init` there, and commit \
             what is yours",
            project.display()
        );
        return Ok(warnings);
    }
    let state = Home::locate(env)?;
    let repo = Repo::open(project, env)?.confined(Sandbox::of(&launch.settings, state.root()))?;
    warnings.extend(check_copies(&repo, launch)?);
    if launch.settings.fleet.is_some() {
        fleet::require_portable(&repo)?;
    }
    require_state_outside(project, Some(&repo), env)?;
    if launch.goal.review().is_some_and(|review| !review.fix) {
        return Ok(warnings);
    }
    require_plan_on_branch(&repo, launch)?;
    let scope = GuardedPaths::of(&launch.goal, project, options);
    let has_bases_plan = match launch.goal.file() {
        Some(file) => base::has_the_plan(&repo, options, launch.start.as_ref(), file)?,
        None => options.base.is_some() && options.worktree,
    };
    if !launch.nothing_to_do && !has_bases_plan {
        uncommitted::require_no_secrets(&repo, launch, &scope, env)?;
    }
    if options.worktree {
        ensure!(options.base.is_some() || repo.head()?.is_some(), no_commit);
        let branch = &launch.branch;
        ensure!(
            repo.current_branch()?.as_ref() != Some(branch),
            "{branch} is checked out here, and git allows that in one place only; switch to another branch, or leave \
             out --worktree"
        );
        return Ok(warnings);
    }
    // First, or that run's work would be reported as uncommitted changes.
    checkout_lock::require_free(&repo, &state)?;
    if options.base.is_some() {
        uncommitted::require_none_comes_along(&repo, launch, &scope, has_bases_plan)?;
    }
    uncommitted::require_committed(&repo, &scope, options.allow_dirty)?;
    if !launch.nothing_to_do {
        uncommitted::require_tracked(&repo, &scope, options)?;
    }
    Ok(warnings)
}

/// Checks the files under `copy`. A reviewer can do without what is too large to copy. The gates in a worktree may not.
fn check_copies(repo: &Repo, launch: &Launch) -> Result<Vec<String>> {
    let settings = &launch.settings;
    let copies = Copies::find(repo, &settings.copy)?;
    let mut warnings = copies.check(&settings.copy)?;
    match copies.over_limit() {
        Some(problem) if launch.options.worktree || settings.parallel > 1 => bail!(problem),
        problem => warnings.extend(problem),
    }
    Ok(warnings)
}

/// Fails if the state folder could be committed. It holds the operator's environment, keys and all.
fn require_state_outside(project: &Path, repo: Option<&Repo>, env: &Env) -> Result<()> {
    let home = path::absolute(Home::locate(env)?.root())?;
    let real = |above: &Path| {
        let rest = home.strip_prefix(above).ok()?;
        Some(above.canonicalize().ok()?.join(rest))
    };
    let real = home.ancestors().find_map(real).unwrap_or_default();
    let Ok(inside) = real.strip_prefix(project) else {
        return Ok(());
    };
    ensure!(
        repo.map_or(Ok(false), |repo| repo.ignores(&inside.join("runs")))?,
        "Ralph's state folder, {}, is inside the project, where it would be committed; set RALPH_HOME to a folder \
         elsewhere, or have git ignore it",
        home.display()
    );
    Ok(())
}

/// Fails if the run's branch has an older task file, perhaps with every story done, since the run would take that.
fn require_plan_on_branch(repo: &Repo, launch: &Launch) -> Result<()> {
    let branch = &launch.branch;
    let Some(file) = launch.goal.file() else {
        return Ok(());
    };
    let Some(head) = repo.resolve(launch.options.base.as_deref().unwrap_or("HEAD"))? else {
        return Ok(());
    };
    ensure!(
        !repo.would_lose_changes(&head, branch, &file.to_string_lossy())?,
        "the branch {branch} exists, and lacks your latest changes to {}; give the file a new branchName, or merge \
         them into that branch",
        file.display()
    );
    Ok(())
}
