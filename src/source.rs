//! The source of a library, at the version that a project uses.
//!
//! `lock` says which package is meant, `client` has the ecosystem's own tool download its archive, and
//! `unpack` puts that in the `cache`. None of the package's code is run.

mod cache;
mod download;
mod lockfile;
mod package;
#[cfg(test)]
mod tests;
mod unpack;

use std::io;
use std::path::{Path, PathBuf};

use ralph_model::Env;

pub use self::cache::{Cache, Cached};
pub use self::lockfile::{Choice, choose};
pub use self::package::{Ecosystem, Package, Request};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A sentence with the cause and the remedy.
    #[error("{0}")]
    Refused(String),
    #[error("cannot use {}: {cause}", path.display())]
    Disk { path: PathBuf, cause: io::Error },
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Disk {
        path: path.to_owned(),
        cause,
    }
}

/// The folder with the source of what was chosen. It is downloaded unless the cache has it.
pub fn fetch(choice: &Choice, cache: &Cache, env: &Env) -> Result<PathBuf, Error> {
    let Choice {
        package, folder, ..
    } = choice;
    cache.get_or_fill(package, |scratch, target, room| {
        let archive = download::download(package, folder, scratch, env)?;
        unpack::unpack(&archive, target, room)
            .map_err(|cause| Error::Refused(format!("cannot unpack {package}: {cause}")))
    })
}
