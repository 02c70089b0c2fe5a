//! Adding and removing linked worktrees.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ralph_model::Oid;

use super::Repo;
use crate::disk;
use crate::error::{At, Result};

impl Repo {
    /// Checks `commit` out in a new worktree at `dir`, on no branch, in place of whatever an earlier try left, and
    /// opens it.
    pub fn add_worktree(&self, dir: &Path, commit: &Oid) -> Result<Self> {
        if disk::exists(dir) {
            self.remove_worktree(dir)?;
        }
        // The second `--force` is for a folder that has gone while git still lists it as locked.
        const ADD: &str = "worktree add -q --force --force --detach";
        let git = self.program.command(&self.root, ADD);
        git.arg(dir).oids([commit]).run()?;

        let made = self.open_worktree(dir)?;
        let mut files = made.tracked_files()?;
        files.push(dir.join(".git"));
        files.extend(["HEAD", "commondir", "gitdir", "index"].map(|name| made.git_dir.join(name)));
        disk::persist(&files).map(|()| made)
    }

    /// Removes the worktree at `dir`, in whatever state. The caller has rescued its work.
    pub fn remove_worktree(&self, dir: &Path) -> Result<()> {
        disk::remove_folder(dir)?;
        // This fails if git has forgotten the worktree already. `prune` would remove the user's too.
        let git = self.git("worktree remove --force --force");
        git.arg(dir).run().ok();
        Ok(())
    }

    /// Has git forget the worktrees in `folder` that it was killed while adding. Their `HEAD` names no commit, which
    /// fails `git fetch`, `git gc` and `git log --all`.
    pub fn forget_unfinished_worktrees(&self, folder: &Path) -> Result<()> {
        let listed = self.common_dir.join("worktrees");
        if !disk::is_folder(&listed) || !disk::exists(folder) {
            return Ok(());
        }
        let folder = folder.canonicalize().at(folder)?;
        for git_dir in disk::entries(&listed)? {
            let place = disk::read_if_present(&git_dir.join("gitdir"))?.unwrap_or_default();
            // Git locks a worktree first, and writes its index last.
            let is_unfinished =
                disk::exists(&git_dir.join("locked")) && !disk::exists(&git_dir.join("index"));
            if is_unfinished && Path::new(OsStr::from_bytes(&place)).starts_with(&folder) {
                disk::remove_folder(&git_dir)?;
            }
        }
        Ok(())
    }
}

/// Whether `dir` is a linked worktree that its repository still knows of.
pub fn is_worktree(dir: &Path) -> bool {
    let link = fs::read_to_string(dir.join(".git")).unwrap_or_default();
    link.strip_prefix("gitdir: ")
        .is_some_and(|git_dir| dir.join(git_dir.trim_end_matches('\n')).is_dir())
}
