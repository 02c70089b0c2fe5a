//! A clone of a snapshot with the working tree's ignored files, in which the gates can run without the leftovers.
//!
//! The leftovers are never moved away for this: most are the user's, and a crash would leave them missing.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::Path;

use ralph_model::Oid;

use super::{Leftovers, is_empty};
use crate::disk;
use crate::error::{At, Result};
use crate::path::GitPath;
use crate::repo::Repo;
use crate::tool_output::is_build_cache;

/// A larger file is linked rather than copied, and so is each that would exceed [`MAX_BYTES`] in all.
const LARGEST_COPY: u64 = 256 << 20;
const MAX_BYTES: u64 = 2 << 30;

impl Repo {
    /// Makes a clone of `tree` on `base` at `into`, in place of whatever is there, with every other file of this
    /// working tree except those in `without`.
    pub fn replicate(
        &self,
        into: &Path,
        base: &Oid,
        tree: &Oid,
        without: &Leftovers,
    ) -> Result<()> {
        self.throwaway_clone(into, base, Some(tree), &[])?;
        let into = &into.canonicalize().at(into)?;
        let mut room = MAX_BYTES;
        let mut pending = vec![GitPath::default()];
        while let Some(path) = pending.pop() {
            let from = self.file(&path);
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
                    let names = entries.flatten().map(|entry| entry.file_name());
                    pending.extend(names.map(|name| path.join(name.as_encoded_bytes())));
                })
            };
            // The gates could not read such a file here either, or a running program has removed it.
            let skipped = [ErrorKind::PermissionDenied, ErrorKind::NotFound];
            match copied {
                Err(error) if skipped.contains(&error.kind()) => {}
                copied => copied.at(&from)?,
            }
        }
        Ok(())
    }

    /// Makes a replica that has the leftovers too, which shows whether they are what makes the difference.
    pub fn replicate_with_leftovers(
        &self,
        into: &Path,
        base: &Oid,
        tree: &Oid,
        leftovers: &Leftovers,
    ) -> Result<()> {
        self.replicate(into, base, tree, &Leftovers::default())?;
        for path in &leftovers.edited {
            let from = self.file(path);
            if !disk::exists(&from) {
                disk::remove(&into.join(path))?;
            } else if !disk::is_folder(&from) {
                disk::copy_unsynced(&from, &into.join(path))?;
            }
        }
        Ok(())
    }

    /// Removes what [`Self::replicate`] made.
    pub fn remove_replica(&self, dir: &Path) -> Result<()> {
        disk::remove_folder(dir)
    }
}

/// Copies a file with its date, so that build tools find their output older than the sources.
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
