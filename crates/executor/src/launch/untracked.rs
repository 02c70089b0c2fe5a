//! A project that is all untracked when a run starts, so that agents could change none of it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};
use ralph_git::{Repo, Scaffold};
use ralph_model::settings::RunOptions;
use ralph_model::text;

use super::planning;
use crate::run::Guarded;

/// The files that `--allow-dirty` commits although they are untracked.
pub fn scaffold(repo: &Repo, scope: &Guarded, options: &RunOptions) -> Result<Option<Scaffold>> {
    let request = planning::source(&options.input).and_then(|file| file.canonicalize().ok());
    let mut ours = scope.paths();
    ours.extend(request.and_then(|file| file.strip_prefix(repo.root()).ok().map(Path::to_owned)));
    Ok(repo.scaffold(&ours)?)
}

pub fn require_tracked(repo: &Repo, scope: &Guarded, options: &RunOptions) -> Result<()> {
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
        text::some_of(&files),
        shlex::try_join(outermost)?,
        repo.root().display()
    )
}
