//! Finding the files that patterns ask for, without reading every build folder.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::patterns::Patterns;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::path::GitPath;
use crate::tool_output::is_output_folder;

pub const MAX_FILES: usize = 100_000;
pub const MAX_BYTES: u64 = 2 << 30;

/// A file or a folder that a pattern matches. It is copied whole or not at all.
pub struct Match {
    pub path: GitPath,
    pub files: Vec<GitPath>,
    bytes: u64,
}

/// Returns the matches at and under `paths`.
pub fn search(root: &Path, patterns: &Patterns, paths: &[GitPath]) -> Result<Vec<Match>> {
    let mut items = Vec::new();
    let mut pending = paths.to_vec();
    while let Some(path) = pending.pop() {
        let place = root.join(&path);
        let is_folder = disk::is_folder(&place);
        // A package's own `.env` is not the one that is meant, nor is that of another checkout.
        let is_another_project = || is_output_folder(&place) || disk::exists(&place.join(".git"));
        if patterns.matches(&path, is_folder) {
            items.push(gather(root, patterns, path)?);
        } else if is_folder
            && (patterns.lead_into(&path) || patterns.match_anywhere && !is_another_project())
        {
            match children(root, &path) {
                // Such as the data folder of a database in a container.
                Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::PermissionDenied => {}
                children => pending.extend(children?),
            }
        }
    }
    Ok(items)
}

/// Lists the regular files and links at `path`, and stops once they are over the limits.
fn gather(root: &Path, patterns: &Patterns, path: GitPath) -> Result<Match> {
    let mut pending = vec![path.clone()];
    let mut item = Match {
        path,
        files: Vec::new(),
        bytes: 0,
    };
    while let Some(path) = pending.pop().filter(|_| fits(item.files.len(), item.bytes)) {
        let meta = disk::metadata(&root.join(&path));
        match meta.filter(|meta| patterns.matches(&path, meta.is_dir())) {
            Some(meta) if meta.is_dir() => pending.extend(children(root, &path)?),
            Some(meta) if meta.is_file() || meta.is_symlink() => {
                item.bytes += meta.len();
                item.files.push(path);
            }
            _ => {}
        }
    }
    Ok(item)
}

/// Returns the matches that fit the limits, smallest first, and the paths of the others.
pub fn within_limits(mut items: Vec<Match>) -> (Vec<Match>, Vec<GitPath>) {
    items.sort_by_key(|item| item.bytes);
    let mut files = 0;
    let mut bytes = 0;
    let mut too_large = Vec::new();
    items.retain(|item| {
        let is_kept = fits(files + item.files.len(), bytes + item.bytes);
        if is_kept {
            files += item.files.len();
            bytes += item.bytes;
        } else {
            too_large.push(item.path.clone());
        }
        is_kept
    });
    (items, too_large)
}

fn fits(files: usize, bytes: u64) -> bool {
    files <= MAX_FILES && bytes <= MAX_BYTES
}

fn children(root: &Path, folder: &GitPath) -> Result<Vec<GitPath>> {
    let place = root.join(folder);
    let entries = match fs::read_dir(&place) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.at(&place)?,
    };
    entries
        .map(|entry| Ok(folder.join(entry.at(&place)?.file_name().as_bytes())))
        .collect()
}
