//! What is uncommitted when a run starts: whose it is, and whether it may be committed for them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use ralph_git::{Repo, Scaffold, Screen, Unfinished};
use ralph_ipc::Home;
use ralph_ipc::keys::Keys;
use ralph_model::event::Launch;
use ralph_model::{Env, text};

use crate::guarded_files::GuardedFiles;
use crate::run::Guarded;

/// Fails if a person has uncommitted changes that may not be committed for them. Returns an earlier run's
/// unfinished work, which is no obstacle.
pub fn require_committed(
    repo: &Repo,
    scope: &Guarded,
    allow_dirty: bool,
) -> Result<Option<Unfinished>> {
    let mut dirty = repo.dirty_files()?;
    let unfinished = repo.unfinished()?;
    if let Some(Unfinished { run, edited, .. }) =
        unfinished.as_ref().filter(|work| !work.edited.is_empty())
    {
        bail!(
            "run {run} left unfinished work in {}, and it has been edited since, so Ralph cannot tell whose it is; \
             `ralph resume --run {run}` goes on from it, or else commit, stash or remove it",
            text::some_of(edited)
        );
    }
    let ours = scope.paths();
    let agents = unfinished
        .iter()
        .flat_map(Unfinished::files)
        .collect::<BTreeSet<_>>();
    dirty.retain(|file| {
        !agents.contains(file) && !ours.iter().any(|path| Path::new(file).starts_with(path))
    });
    ensure!(
        dirty.is_empty() || allow_dirty,
        "there are uncommitted changes to {}; commit or stash them, or pass --allow-dirty to have them committed \
         first. If they are an earlier run's work, `ralph resume` goes on from them",
        text::some_of(&dirty)
    );
    Ok(unfinished)
}

/// The task file and the notes go into the first checkpoint, and with `--allow-dirty` so does every edit.
pub fn screen(launch: &Launch, env: &Env) -> Result<()> {
    let Launch {
        project,
        settings,
        options,
        goal,
        nothing_to_do,
        ..
    } = launch;
    if *nothing_to_do || ralph_git::find_root(project).is_none() {
        return Ok(());
    }
    let repo = Repo::open(project, env)?;
    let scope = Guarded::of(goal, project, options);
    let mut files = GuardedFiles::read(project, &scope)?.committed_paths();
    if options.allow_dirty && !options.worktree {
        let ours = scope.paths();
        let dirty = repo.dirty_files()?.into_iter().map(PathBuf::from);
        files.extend(dirty.filter(|file| !ours.iter().any(|path| file.starts_with(path))));
        let scaffold = super::scaffold(&repo, &scope, options)?;
        files.extend(scaffold.iter().flat_map(Scaffold::files).map(PathBuf::from));
    }
    let env = Keys::read(&Home::locate(env)?.keys()).under(env);
    let mut screen = Screen::new(&env);
    screen.configure(&env, &settings.allow_files)?;
    let refused = screen.refused(&repo, &files)?;
    ensure!(
        refused.is_empty(),
        "the run would commit {}, which no checkpoint may hold; take that out, commit it yourself, or list the \
         file under `allow_files` in ralph.yml",
        text::some_of(&refused)
    );
    Ok(())
}
