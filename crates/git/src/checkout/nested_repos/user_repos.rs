//! The repositories that a person has made or cloned in the checkout, wherever a step may move them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use ralph_model::text;
use serde::{Deserialize, Serialize};

use crate::checkout::Checkout;
use crate::disk;
use crate::disk::change_time::is_newer;
use crate::error::Result;
use crate::path::{GitPath, names};

/// What a repository's `.git` keeps when it is renamed. Inodes are used again, and not every file system has dates
/// of birth.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    inode: u64,
    born: Option<SystemTime>,
}

impl Identity {
    pub fn of(repository: &Path) -> Option<Self> {
        let meta = disk::metadata(&repository.join(".git"))?;
        let born = meta
            .created()
            .ok()
            .filter(|born| *born > SystemTime::UNIX_EPOCH);
        Some(Self {
            inode: meta.ino(),
            born,
        })
    }
}

impl Checkout {
    pub(crate) fn their_repositories(&self) -> impl Iterator<Item = &GitPath> {
        self.state.nested.iter().flat_map(|nested| nested.theirs())
    }

    /// Takes the repositories that have changed since the run was last seen `alive` to be the person's.
    pub(crate) fn note_repositories_since(&mut self, alive: SystemTime) -> Result<()> {
        let listed = self
            .index
            .git("ls-files -z -o --exclude-standard")
            .args(self.left_out_options())
            .paths()?;
        let folders = listed
            .iter()
            .filter_map(|path| path.bytes().strip_suffix(b"/"))
            .map(GitPath::new);
        let root = &self.repo.root;
        let is_new = |folder: &GitPath| {
            !self.is_personal(folder) && is_newer(&root.join(folder).join(".git"), alive)
        };
        let new: Vec<_> = folders.filter(is_new).collect();
        let Some(nested) = self.state.nested.as_mut().filter(|_| !new.is_empty()) else {
            return Ok(());
        };
        nested.theirs.extend(
            new.iter()
                .map(|folder| (folder.clone(), Identity::of(&root.join(folder)))),
        );
        self.state.screened.notes.push(format!(
            "The repository {} appeared after the run was last at work. It counts as yours, and is in no checkpoint.",
            text::some_of(&names(&new))
        ));
        self.save()
    }

    /// Finds those that are no longer where they were. One that a step has moved goes back, if there is room.
    pub(crate) fn move_repositories_back(&mut self) -> Result<Vec<String>> {
        let root = self.repo.root.clone();
        let known = self.state.nested.iter().flat_map(|nested| &nested.theirs);
        let gone: Vec<_> = known
            .filter_map(|(folder, identity)| Some((folder.clone(), (*identity)?)))
            .filter(|(folder, identity)| Identity::of(&root.join(folder)) != Some(*identity))
            .collect();
        if gone.is_empty() {
            return Ok(Vec::new());
        }
        self.snapshot()?;
        let mut notes = Vec::new();
        for (home, identity) in gone {
            let mut found = self.known.repositories.iter();
            let found = found
                .find(|folder| Identity::of(&root.join(folder)) == Some(identity))
                .cloned();
            let has_room =
                !disk::exists(&root.join(&home)) && disk::obstacle_above(&root, &home).is_none();
            let theirs = &mut self.state.nested.get_or_insert_default().theirs;
            match found {
                Some(found) if has_room && self.state.personal.is_in_step() => {
                    disk::move_folder(&root.join(&found), &root.join(&home))?;
                    disk::remove_and_prune(&root, &found)?;
                    notes.push(format!(
                        "Your repository {home} was moved to {found}. It is back."
                    ));
                }
                Some(found) => {
                    theirs.remove(&home);
                    theirs.insert(found, Some(identity));
                }
                // What is left of it stays out of checkpoints.
                None => drop(theirs.insert(home.clone(), Identity::of(&root.join(&home)))),
            }
        }
        self.save().map(|()| notes)
    }
}
