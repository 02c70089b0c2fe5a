//! A clone of a snapshot with the working tree's ignored files, in which the gates can run without the leftovers.
//!
//! The leftovers are never moved away for this: most are a person's, and a crash would leave them missing.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use ralph_model::Oid;

use super::{Leftovers, is_empty};
use crate::disk;
use crate::error::{At, Result};
use crate::path::GitPath;
use crate::repo::Repo;

/// A larger file is linked rather than copied, and so is each that would pass the total.
const LARGEST_COPY: u64 = 256 << 20;
const MOST_BYTES: u64 = 2 << 30;

impl Repo {
    /// Makes, in place of whatever is at `into`, a clone of `tree` on `base` with all else that is here but `without`.
    pub fn replicate(
        &self,
        into: &Path,
        base: &Oid,
        tree: &Oid,
        without: &Leftovers,
    ) -> Result<()> {
        self.throwaway_clone(into, base, Some(tree), &[])?;
        let into = &into.canonicalize().at(into)?;
        let mut room = MOST_BYTES;
        let mut pending = vec![GitPath::default()];
        while let Some(path) = pending.pop() {
            let from = self.root.join(&path);
            let to = into.join(&path);
            let is_left_out = without.untracked.contains(&path) || without.edited.contains(&path);
            let Some(meta) =
                disk::metadata(&from).filter(|_| !is_left_out && !from.ends_with(".git"))
            else {
                continue;
            };
            let is_top = path.bytes().is_empty();
            let copied = if !meta.is_dir() {
                if disk::exists(&to) {
                    Ok(())
                } else {
                    copy(&from, &to, &meta, &mut room)
                }
            } else if !is_top && (is_build_cache(&from) || into.starts_with(&from)) {
                Ok(())
            } else if is_empty(&from) {
                fs::create_dir_all(&to)
            } else {
                from.read_dir().map(|entries| {
                    pending.extend(
                        entries
                            .flatten()
                            .map(|entry| path.join(entry.file_name().as_bytes())),
                    );
                })
            };
            match copied {
                // The gates could not read it here either, or a running program has removed it.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::PermissionDenied | ErrorKind::NotFound
                    ) => {}
                copied => copied.at(&from)?,
            }
        }
        Ok(())
    }

    /// The same with the leftovers, which shows whether they are what makes the difference.
    pub fn replicate_with(
        &self,
        into: &Path,
        base: &Oid,
        tree: &Oid,
        leftovers: &Leftovers,
    ) -> Result<()> {
        self.replicate(into, base, tree, &Leftovers::default())?;
        leftovers
            .edited
            .iter()
            .try_for_each(|path| match (self.root.join(path), into.join(path)) {
                (from, _) if disk::is_folder(&from) => Ok(()),
                (from, to) if disk::exists(&from) => disk::copy_unsynced(&from, &to),
                (_, to) => disk::remove(&to),
            })
    }

    /// Removes what [`Self::replicate`] made.
    pub fn remove_replica(&self, dir: &Path) -> Result<()> {
        disk::remove_folder(dir)
    }
}

/// Whether a build makes `folder` again. It may hold compiled leftovers, and paths of the working tree.
fn is_build_cache(folder: &Path) -> bool {
    let has = |name| disk::exists(&folder.join(name));
    folder.ends_with("__pycache__")
        || (!has("pyvenv.cfg")
            && ["CACHEDIR.TAG", ".rustc_info.json", "CMakeCache.txt"]
                .into_iter()
                .any(has))
}

/// Keeps the file's date, so that build tools find their output older than the sources.
fn copy(from: &Path, to: &Path, meta: &Metadata, room: &mut u64) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    if meta.is_symlink() {
        return symlink(fs::read_link(from)?, to);
    }
    if !meta.is_file() || meta.len() > LARGEST_COPY.min(*room) {
        return symlink(from, to);
    }
    *room -= meta.len();
    fs::copy(from, to)?;
    File::open(to)?.set_modified(meta.modified()?)
}
