//! Screening what a run would commit for a person, before it starts.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use ralph_ipc::event::Launch;
use ralph_ipc::keys::Keys;
use ralph_ipc::{Env, Home, text};
use ralph_project::git::{self, Repo, Screen};

use crate::jobs::Guard;
use crate::run::Guarded;

/// The task file and the notes go into the first checkpoint, and with `--allow-dirty` so does every edit.
pub fn screen(launch: &Launch, env: &Env) -> Result<()> {
    let Launch { project, settings, options, goal, nothing_to_do, .. } = launch;
    if *nothing_to_do || git::find_root(project).is_none() {
        return Ok(());
    }
    let (repo, guarded) = (Repo::open(project, env)?, Guarded::of(goal, project, options));
    let mut files = Guard::read(project, &guarded)?.committed_paths();
    if options.allow_dirty && !options.worktree {
        let (ours, dirty) = (guarded.paths(), repo.dirty_files()?.into_iter().map(PathBuf::from));
        files.extend(dirty.filter(|file| !ours.iter().any(|path| file.starts_with(path))));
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
