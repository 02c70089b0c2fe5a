//! Keeping track of the repositories that the user has made or cloned in the checkout, wherever a step moves them.

use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::checkout::{Checkout, State};
use crate::disk::{self, is_newer};
use crate::error::Result;
use crate::path::{GitPath, summary};
use crate::repo::Repo;

/// Identifies a repository's `.git` across renames. Neither field does alone: inodes are reused, and not every file
/// system has a creation time.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    inode: u64,
    born: Option<SystemTime>,
}

impl Repo {
    /// Returns the identity of the repository in `folder`.
    pub(super) fn identify(&self, folder: &GitPath) -> Option<Identity> {
        let meta = disk::metadata(&self.file(folder).join(".git"))?;
        let born = meta
            .created()
            .ok()
            .filter(|at| *at > SystemTime::UNIX_EPOCH);
        let inode = meta.ino();
        Some(Identity { inode, born })
    }
}

impl State {
    pub fn user_repositories(&self) -> impl Iterator<Item = &GitPath> {
        self.nested.iter().flat_map(|it| it.user_repos.keys())
    }
}

impl Checkout {
    /// Records as the user's the repositories that have changed since the run was last seen `alive`.
    pub(crate) fn record_repositories_since(&mut self, alive: SystemTime) -> Result<()> {
        let git = self.index.git("ls-files -z -o --exclude-standard");
        let listed = git.args(self.left_out_options()).paths()?;
        let folders = listed.iter().filter_map(GitPath::as_folder);
        let is_new = |folder: &GitPath| {
            !self.is_user_file(folder) && is_newer(&self.repo.file(folder).join(".git"), alive)
        };
        let new: Vec<_> = folders.filter(is_new).collect();
        let Some(nested) = self.state.nested.as_mut().filter(|_| !new.is_empty()) else {
            return Ok(());
        };
        let identify = |folder: &GitPath| (folder.clone(), self.repo.identify(folder));
        nested.user_repos.extend(new.iter().map(identify));
        self.notes.push(format!(
            "The repository {} appeared after the run was last active. It counts as yours, and is in no checkpoint.",
            summary(&new)
        ));
        self.save()
    }

    /// Finds the repositories that are no longer where they were. One that a step has moved goes back, if there is
    /// room.
    pub(crate) fn move_repositories_back(&mut self) -> Result<Vec<String>> {
        let recorded = self.state.nested.iter().flat_map(|it| &it.user_repos);
        let gone: Vec<_> = recorded
            .filter_map(|(folder, identity)| Some((folder.clone(), (*identity)?)))
            .filter(|(folder, identity)| self.repo.identify(folder) != Some(*identity))
            .collect();
        if gone.is_empty() {
            return Ok(Vec::new());
        }
        self.snapshot()?;
        let mut notes = Vec::new();
        for (home, identity) in gone {
            let is_same = |folder: &&GitPath| self.repo.identify(folder) == Some(identity);
            let found = self.cache.repositories.iter().find(is_same).cloned();
            let has_room = self.repo.occupant(&home).is_none();
            let repos = &mut self.state.nested.get_or_insert_default().user_repos;
            match found {
                Some(found) if has_room && self.state.user_files.is_in_step() => {
                    disk::rename(&self.repo.file(&found), &self.repo.file(&home))?;
                    self.repo.remove_and_prune(&found)?;
                    notes.push(format!(
                        "Your repository {home} was moved to {found}. It is back."
                    ));
                }
                Some(found) => {
                    repos.remove(&home);
                    repos.insert(found, Some(identity));
                }
                // What is left of the repository stays out of checkpoints.
                None => drop(repos.insert(home.clone(), self.repo.identify(&home))),
            }
        }
        self.save().map(|()| notes)
    }
}
