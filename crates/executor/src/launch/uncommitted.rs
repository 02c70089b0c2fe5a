//! What is uncommitted when a run starts: whose it is, and whether it may be committed for them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ralph_git::{Repo, Scaffold, Screener, UnfinishedWork};
use ralph_ipc::home::with_key_file;
use ralph_model::event::Launch;
use ralph_model::settings::RunOptions;
use ralph_model::{Env, text};

use super::planning;
use crate::guarded_files::{GuardedFiles, is_under};
use crate::run::GuardedPaths;

/// Fails if the user has uncommitted changes that may not be committed for them. Returns an earlier run's
/// unfinished work, which is no obstacle.
pub fn require_committed(
    repo: &Repo,
    scope: &GuardedPaths,
    allow_dirty: bool,
) -> Result<Option<UnfinishedWork>> {
    let mut dirty = repo.dirty_files()?;
    let unfinished = repo.unfinished()?;
    if let Some(UnfinishedWork { run, edited, .. }) =
        unfinished.as_ref().filter(|work| !work.edited.is_empty())
    {
        bail!(
            "run {run} left unfinished work in {}, and it has been edited since, so Ralph cannot tell whose it is; \
             `ralph resume --run {run}` goes on from it, or else commit, stash or remove it",
            text::first_few(edited)
        );
    }
    let ours = scope.paths();
    let agents = unfinished
        .iter()
        .flat_map(UnfinishedWork::files)
        .collect::<BTreeSet<_>>();
    dirty.retain(|file| !agents.contains(file) && !is_under(&ours, file));
    ensure!(
        dirty.is_empty() || allow_dirty,
        "there are uncommitted changes to {}; commit or stash them, or pass --allow-dirty to have them committed \
         first. If they are an earlier run's work, `ralph resume` goes on from them",
        text::first_few(&dirty)
    );
    Ok(unfinished)
}

/// Fails if a switch to `--base` would take uncommitted work along, or a plan that is not the one to be run.
pub fn require_none_comes_along(
    repo: &Repo,
    launch: &Launch,
    scope: &GuardedPaths,
    has_bases_plan: bool,
) -> Result<()> {
    ensure!(
        !launch.options.allow_dirty,
        "--allow-dirty would commit the checkout's changes, and --base keeps those off the branch; give one, or \
         use --worktree"
    );
    if repo.current_branch()?.as_ref() == Some(&launch.branch) {
        return Ok(());
    }
    let ours = scope.paths();
    let mut files = repo.dirty_files()?;
    files.retain(|file| !is_under(&ours, file));
    files.extend(repo.unfinished()?.iter().flat_map(UnfinishedWork::files));
    if has_bases_plan {
        let plan = scope.plan_paths();
        let mut changed = repo.changed_or_new_files()?;
        changed.retain(|it| is_under(&plan, it) || plan.iter().any(|file| file.starts_with(it)));
        files.extend(changed);
    }
    let files = Vec::from_iter(BTreeSet::from_iter(files));
    ensure!(
        files.is_empty(),
        "there are uncommitted changes to {}, which a run with --base may not take along; commit or stash them, \
         or use --worktree",
        text::first_few(&files)
    );
    Ok(())
}

/// Fails if the first checkpoint would hold a secret or another file that none may. The task file and the notes go
/// into it, and with `--allow-dirty` so does every edit.
pub fn require_no_secrets(
    repo: &Repo,
    launch: &Launch,
    scope: &GuardedPaths,
    env: &Env,
) -> Result<()> {
    let options = &launch.options;
    let mut files = GuardedFiles::read(&launch.project, scope)?.committed_paths();
    if options.allow_dirty && !options.worktree {
        let ours = scope.paths();
        let dirty = repo.dirty_files()?.into_iter().map(PathBuf::from);
        files.extend(dirty.filter(|file| !is_under(&ours, file)));
        let scaffold = scaffold(repo, scope, options)?;
        files.extend(scaffold.iter().flat_map(Scaffold::files).map(PathBuf::from));
    }
    let env = with_key_file(env);
    let mut screen = Screener::new(&env);
    screen.configure(&env, &launch.settings.allow_files)?;
    let refused = screen.refused(repo, &files)?;
    ensure!(
        refused.is_empty(),
        "the run would commit {}, which no checkpoint may hold; take that out, commit it yourself, or list the \
         file under `allow_files` in ralph.yml",
        text::first_few(&refused)
    );
    Ok(())
}

/// Returns the files of a project that is all untracked, which `--allow-dirty` commits.
pub fn scaffold(
    repo: &Repo,
    scope: &GuardedPaths,
    options: &RunOptions,
) -> Result<Option<Scaffold>> {
    let request = planning::source(&options.input).and_then(|file| file.canonicalize().ok());
    let mut ours = scope.paths();
    ours.extend(request.and_then(|file| file.strip_prefix(repo.root()).ok().map(Path::to_owned)));
    Ok(repo.scaffold(&ours)?)
}

/// Fails if the project is all untracked, so that agents could change none of it.
pub fn require_tracked(repo: &Repo, scope: &GuardedPaths, options: &RunOptions) -> Result<()> {
    if options.allow_dirty {
        return Ok(());
    }
    let Some(files) = scaffold(repo, scope, options)?.map(|scaffold| scaffold.files()) else {
        return Ok(());
    };
    let outermost: BTreeSet<_> = files
        .iter()
        .filter_map(|file| file.split('/').next())
        .collect();
    bail!(
        "the project is not committed yet, and agents may not change untracked files such as {}; run `git add -- {} \
         && git commit -m 'Start the project'` in {}, or pass --allow-dirty to have them committed first",
        text::first_few(&files),
        shlex::try_join(outermost)?,
        repo.root().display()
    )
}
