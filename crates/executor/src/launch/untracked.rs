//! Telling a person, before a run starts, of untracked files that they probably mean agents to work on.

use std::path::Path;

use anyhow::Result;
use ralph_ipc::event::Launch;
use ralph_ipc::{Env, text};
use ralph_project::git::{self, Repo};

use crate::run::Guarded;

/// `cargo new` and its like leave a repository in which the whole project is untracked.
pub fn in_new_repository(
    Launch { project, options, goal, .. }: &Launch,
    env: &Env,
) -> Result<Option<String>> {
    if git::find_root(project).is_none() {
        return Ok(None);
    }
    let repo = Repo::open(project, env)?;
    if repo.resolve("HEAD")?.is_some() {
        return Ok(None);
    }
    let (ours, mut files) = (Guarded::of(goal, project, options).paths(), repo.changed_or_new_files()?);
    files.retain(|file| !ours.iter().any(|path| path.starts_with(file) || Path::new(file).starts_with(path)));
    Ok((!files.is_empty()).then(|| {
        format!(
            "this repository has no commit, and agents may not change untracked files; commit {} first if they \
             are to work on that",
            text::some_of(&files)
        )
    }))
}
