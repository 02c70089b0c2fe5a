//! What is uncommitted, untracked or ignored in a working tree.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use ralph_files::state_files;

use super::Repo;
use super::index::Index;
use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, fields, names};
use crate::tool_output::is_byproduct_folder;

/// What is in the working tree and not in an index.
#[derive(Default)]
pub(crate) struct Survey {
    pub untracked: Vec<GitPath>,
    /// Files, and folders that are ignored as a whole.
    pub ignored: Vec<GitPath>,
    /// Folders that are repositories of their own.
    pub repositories: Vec<GitPath>,
}

impl Survey {
    pub fn of(index: &Index) -> Result<Self> {
        let status = index.git(
            "status --porcelain -z -uall --ignored=matching --no-renames --ignore-submodules=all",
        );
        let mut survey = Self::default();
        for entry in fields(&status.bytes()?) {
            match entry {
                [b'?', b'?', b' ', folder @ .., b'/'] => {
                    survey.repositories.push(GitPath::new(folder))
                }
                [b'?', b'?', b' ', path @ ..] => survey.untracked.push(GitPath::new(path)),
                [b'!', b'!', b' ', path @ .., b'/'] | [b'!', b'!', b' ', path @ ..] => {
                    survey.ignored.push(GitPath::new(path));
                }
                _ => {}
            }
        }
        Ok(survey)
    }
}

impl Repo {
    /// The files in the index, by their full paths.
    pub fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.files(&self.git("ls-files -z").paths()?))
    }

    /// Tracked files with uncommitted changes.
    pub fn dirty_files(&self) -> Result<Vec<String>> {
        self.require_no_operation()?;
        Ok(names(
            self.dirty_paths()?
                .iter()
                .filter(|path| !state_files::include(path)),
        ))
    }

    /// The same, with the untracked files and folders that are neither ignored nor a tool's byproducts.
    pub fn changed_or_new_files(&self) -> Result<Vec<String>> {
        let status = self
            .git("status --porcelain -z -unormal --no-renames")
            .bytes()?;
        let paths: Vec<_> = fields(&status)
            .filter_map(|entry| entry.get(3..))
            .map(GitPath::new)
            .collect();
        Ok(names(paths.iter().filter(|path| {
            !is_byproduct_folder(&self.root.join(path))
        })))
    }

    pub(crate) fn dirty_paths(&self) -> Result<Vec<GitPath>> {
        let status = self
            .git("status --porcelain -z -uno --no-renames --ignore-submodules=dirty")
            .bytes()?;
        Ok(fields(&status)
            .filter_map(|entry| entry.get(3..))
            .map(GitPath::new)
            .collect())
    }

    /// Has git ignore these files in every worktree, through a list that is never committed.
    pub(crate) fn exclude(&self, paths: &[&str]) -> Result<()> {
        let file = self.common_dir.join("info/exclude");
        let listed = String::from_utf8_lossy(&disk::read_if_present(&file)?.unwrap_or_default())
            .into_owned();
        let patterns = paths.iter().map(|path| format!("/{path}\n"));
        let missing: String = patterns
            .filter(|pattern| !listed.contains(pattern))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        fs::create_dir_all(self.common_dir.join("info")).at(&file)?;
        let mut list = fs::File::options()
            .append(true)
            .create(true)
            .open(&file)
            .at(&file)?;
        list.write_all(format!("\n# Kept by Ralph\n{missing}").as_bytes())
            .at(&file)?;
        list.sync_data().at(&file)
    }

    pub fn ignores(&self, path: &Path) -> Result<bool> {
        let path = [path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        let git = self
            .git("check-ignore -z --stdin")
            .env("GIT_LITERAL_PATHSPECS", "0");
        Ok(git.input(path).answer()?.is_some())
    }
}
