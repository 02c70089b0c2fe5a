//! What is uncommitted, untracked or ignored in a working tree.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use ralph_files::state_files;

use super::Repo;
use super::index::Index;
use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, fields, names};
use crate::tool_output::is_output_folder;

/// Lists every file that is uncommitted and not ignored.
pub const STATUS: &str = "status --porcelain -z -uall --no-renames --ignore-submodules=dirty";

/// What is in the working tree and not in an index.
#[derive(Default)]
pub struct Unindexed {
    pub untracked: Vec<GitPath>,
    /// Files, and folders that are ignored as a whole.
    pub ignored: Vec<GitPath>,
    /// Folders that are repositories of their own.
    pub repositories: Vec<GitPath>,
}

impl Index {
    pub fn unindexed(&self) -> Result<Unindexed> {
        let status = self.git(
            "status --porcelain -z -uall --ignored=matching --no-renames --ignore-submodules=all",
        );
        let mut unindexed = Unindexed::default();
        for entry in fields(&status.bytes()?) {
            match entry {
                [b'?', b'?', b' ', path @ .., b'/'] => {
                    unindexed.repositories.push(GitPath::new(path))
                }
                [b'?', b'?', b' ', path @ ..] => unindexed.untracked.push(GitPath::new(path)),
                [b'!', b'!', b' ', path @ .., b'/'] | [b'!', b'!', b' ', path @ ..] => {
                    unindexed.ignored.push(GitPath::new(path));
                }
                _ => {}
            }
        }
        Ok(unindexed)
    }
}

impl Repo {
    /// Returns the full paths of the files in the index.
    pub fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.files(&self.git("ls-files -z").paths()?))
    }

    /// Returns the tracked files with uncommitted changes. Fails during a merge or the like.
    pub fn dirty_files(&self) -> Result<Vec<String>> {
        self.require_no_operation()?;
        let mut paths = self.dirty_paths()?;
        paths.retain(|path| !state_files::include(path));
        Ok(names(&paths))
    }

    /// Returns the changed files, and the untracked files and folders that are neither ignored nor a tool's output.
    pub fn changed_or_new_files(&self) -> Result<Vec<String>> {
        let mut paths = self.status("status --porcelain -z -unormal --no-renames")?;
        paths.retain(|path| !is_output_folder(&self.file(path)));
        Ok(names(&paths))
    }

    pub(crate) fn dirty_paths(&self) -> Result<Vec<GitPath>> {
        self.status("status --porcelain -z -uno --no-renames --ignore-submodules=dirty")
    }

    /// Runs a `git status --porcelain -z`, and returns the paths that it lists.
    pub(crate) fn status(&self, words: &'static str) -> Result<Vec<GitPath>> {
        let status = self.git(words).bytes()?;
        let paths = fields(&status).filter_map(|entry| entry.get(3..));
        Ok(paths.map(GitPath::new).collect())
    }

    /// Has git ignore these files in every worktree, through a list that is never committed.
    pub(crate) fn exclude(&self, paths: &[&str]) -> Result<()> {
        let file = self.common_dir.join("info/exclude");
        let listed = disk::read_text(&file)?;
        let patterns = paths.iter().map(|path| format!("/{path}\n"));
        let missing: String = patterns
            .filter(|pattern| !listed.contains(pattern))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        fs::create_dir_all(self.common_dir.join("info")).at(&file)?;
        let opened = File::options().append(true).create(true).open(&file);
        let mut list = opened.at(&file)?;
        let addition = format!("\n# Kept by Ralph\n{missing}");
        list.write_all(addition.as_bytes()).at(&file)?;
        list.sync_data().at(&file)
    }

    pub fn ignores(&self, path: &Path) -> Result<bool> {
        let path = [path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        let git = self.git("check-ignore -z --stdin").input(path);
        Ok(git.env("GIT_LITERAL_PATHSPECS", "0").answer()?.is_some())
    }
}
