//! The source of a library, at the version that a project uses.
//!
//! `lockfile` says which package is meant, `download` has the ecosystem's own tool download its archive, and
//! `unpack` puts that in the `cache`. None of the package's code is run.

mod cache;
mod download;
mod lockfile;
mod package;
#[cfg(test)]
mod tests;
mod unpack;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use ralph_model::Env;

pub use self::cache::{Cached, SourceCache};
pub use self::lockfile::{Selection, choose};
pub use self::package::{Ecosystem, Release, Requirement};

fn disk_error(path: &Path) -> impl Fn(std::io::Error) -> anyhow::Error {
    move |cause| anyhow!("cannot use {}: {cause}", path.display())
}

/// Returns the folder with the chosen package's source, which is downloaded unless the cache has it.
pub fn fetch(choice: &Selection, cache: &SourceCache, env: &Env) -> Result<PathBuf> {
    let package = &choice.package;
    cache.get_or_fill(package, |scratch, target, room| {
        let archive = download::download(package, &choice.folder, scratch, env)?;
        unpack::unpack(&archive, target, room)
            .map_err(|cause| anyhow!("cannot unpack {package}: {cause}"))
    })
}

/// Lists a folder. One that cannot be read is empty.
fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}
