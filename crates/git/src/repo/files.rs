//! The files of the working tree, by the paths that git has for them. A link counts as itself, not as its target.

use std::fs;
use std::path::{Path, PathBuf};

use super::Repo;
use crate::disk;
use crate::error::Result;
use crate::path::GitPath;

impl Repo {
    /// Returns the full path of `path`.
    pub(crate) fn file(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub(crate) fn files(&self, paths: &[GitPath]) -> Vec<PathBuf> {
        paths.iter().map(|path| self.file(path)).collect()
    }

    /// Returns `file` as git has it, if it is in the working tree.
    pub(crate) fn path_of(&self, file: impl AsRef<Path>) -> Option<GitPath> {
        GitPath::inside(&self.root, file.as_ref())
    }

    /// Returns those of `files` that are in the working tree, as git has them.
    pub(crate) fn paths_of(&self, files: &[impl AsRef<Path>]) -> Vec<GitPath> {
        files.iter().filter_map(|file| self.path_of(file)).collect()
    }

    pub(crate) fn exists(&self, path: &GitPath) -> bool {
        disk::exists(&self.file(path))
    }

    pub(crate) fn is_folder(&self, path: &GitPath) -> bool {
        disk::is_folder(&self.file(path))
    }

    /// Returns the file or link that stands where `path` needs a folder.
    pub(crate) fn obstacle_above(&self, path: &GitPath) -> Option<GitPath> {
        let is_obstacle = |folder: &GitPath| {
            disk::metadata(&self.file(folder)).is_some_and(|meta| !meta.is_dir())
        };
        path.folders().filter(is_obstacle).last()
    }

    /// Returns what is in the way of a new file at `path`: an obstacle above it, or whatever is there.
    pub(crate) fn occupant(&self, path: &GitPath) -> Option<GitPath> {
        self.obstacle_above(path)
            .or_else(|| self.exists(path).then(|| path.clone()))
    }

    /// Removes a file, and the folders that this leaves empty.
    pub(crate) fn remove_and_prune(&self, path: &GitPath) -> Result<()> {
        disk::remove(&self.file(path))?;
        for folder in path.folders() {
            if fs::remove_dir(self.file(folder)).is_err() {
                break;
            }
        }
        Ok(())
    }
}
