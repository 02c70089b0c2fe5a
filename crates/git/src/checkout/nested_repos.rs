//! Repositories within the repository, and uncommitted work in submodules. The gates see such files, and no
//! snapshot does.

mod user_repos;

use std::collections::{BTreeMap, BTreeSet};

use ralph_model::text;
use serde::{Deserialize, Serialize};

use self::user_repos::Identity;
use super::Checkout;
use crate::disk::{self, Stamp};
use crate::error::Result;
use crate::path::{GitPath, fields, joined, names, summary};
use crate::repo::status::STATUS;
use crate::saved_work::ABSORBED;

/// What in nested repositories is not an attempt's work, because the user or a gate made it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct NestedRepos {
    /// The repositories that are not submodules.
    repositories: BTreeSet<GitPath>,
    /// What is uncommitted in submodules.
    files: BTreeMap<GitPath, Uncommitted>,
    /// Repositories and files that are still an attempt's, whoever has had the checkout since.
    unfinished: BTreeSet<GitPath>,
    /// Distinguishes an attempt's repository from one that the user has since put in its place.
    #[serde(default)]
    identities: BTreeMap<GitPath, Identity>,
    /// The repositories that were there when the user last had the checkout. None for one whose `.git` has gone.
    #[serde(default, rename = "theirs")]
    user_repos: BTreeMap<GitPath, Option<Identity>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Uncommitted {
    /// Builds write these again and again, so their content does not count.
    Untracked,
    Edited(Option<Stamp>),
    /// A whole submodule, in which git cannot tell what has changed.
    Unreadable,
}

impl Checkout {
    /// Makes plain folders of the repositories that the attempt has made, so that their files are work like any
    /// other. Returns a note for each.
    pub fn absorb_repositories(&mut self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        // One repository may hide another.
        while let Some(folder) = self.new_repositories().into_iter().next() {
            let own = self.repo.file(&folder).join(".git");
            if disk::is_folder(&own) {
                let name = text::slug(&folder.to_string()) + ".git";
                let mut place = self.repo.common_dir.join(ABSORBED).join(name);
                while disk::exists(&place) {
                    place.as_mut_os_string().push("+");
                }
                disk::rename(&own, &place)?;
                notes.push(format!(
                    "The agent made {folder} a git repository of its own. Its files are kept as plain work; its .git is saved in {}.",
                    place.display()
                ));
            } else {
                notes.push(format!(
                    "{folder} is a git worktree of its own. Nothing in it is committed."
                ));
                let nested = self.state.nested.get_or_insert_default();
                nested.repositories.insert(folder);
                self.save()?;
            }
            self.snapshot()?;
        }
        Ok(notes)
    }

    /// Returns the files that the attempt has changed in submodules and not committed there. They stay the
    /// attempt's if the user has the checkout next. Starts no process in a project without submodules.
    pub fn edits_in_submodules(&mut self) -> Result<Vec<String>> {
        let edits = self.attempts_edits()?;
        let mut unfinished = BTreeSet::from_iter(self.new_repositories());
        unfinished.extend(edits.iter().cloned());
        if let Some(nested) = &mut self.state.nested
            && nested.unfinished != unfinished
        {
            let identify = |path: &GitPath| Some((path.clone(), self.repo.identify(path)?));
            nested.identities = unfinished.iter().filter_map(identify).collect();
            nested.unfinished = unfinished;
            self.save()?;
        }
        Ok(names(&edits))
    }

    /// Stashes the attempt's edits in submodules, and returns a note for each submodule.
    pub fn stash_in_submodules(&mut self, message: &str) -> Result<Vec<String>> {
        let mut edits = self.attempts_edits()?;
        let mut notes = Vec::new();
        let submodules = self.repo.checked_out_submodules(&GitPath::default())?;
        for folder in submodules.iter().rev() {
            let own = Vec::from_iter(edits.extract_if(.., |file| file.is_within(folder)));
            let inside = |file: &GitPath| GitPath::inside(folder.as_ref(), file.as_ref());
            let paths: Vec<_> = own.iter().filter_map(inside).collect();
            // With no paths, git would stash the user's edits too.
            if paths.is_empty() {
                continue;
            }
            const STASH: &str = "stash push -q -u --pathspec-from-file=- --pathspec-file-nul -m";
            let git = self
                .repo
                .with_identity(self.repo.git_within(folder, STASH))?;
            let changes = format!("The agent's changes to {}", summary(&own));
            notes.push(match git.arg(message).input(joined(&paths)).run() {
                Ok(()) => format!("{changes} are in the stash of the submodule {folder}."),
                Err(error) => format!("{changes} are still in the tree: {error}"),
            });
        }
        notes.extend(self.restore_inner_submodules()?);
        self.edits_in_submodules().map(|_| notes)
    }

    /// Records that what the gates made or changed in nested repositories is not work. Call this after a snapshot.
    pub fn exempt_nested_repos(&mut self) -> Result<()> {
        let is_any_exempt = self.exempt(self.cache.repositories.clone())?;
        self.save_if(is_any_exempt)
    }

    /// Records these repositories as the user's, except those that an attempt left.
    pub(super) fn record_nested_repos(&mut self, repositories: Vec<GitPath>) -> Result<()> {
        let identify = |it: &GitPath| (it.clone(), self.repo.identify(it));
        let mut found: BTreeMap<_, _> = repositories.iter().map(identify).collect();
        let nested = self.state.nested.get_or_insert_default();
        nested.unfinished.retain(|path| {
            let made = nested.identities.get(path);
            made.is_none_or(|made| found.get(path) == Some(&Some(*made)))
        });
        found.retain(|folder, _| !nested.unfinished.contains(folder));
        nested.user_repos = found;
        self.exempt(repositories).map(drop)
    }

    /// Records these repositories, and what is uncommitted in submodules, as not work. Returns whether there are any.
    fn exempt(&mut self, mut repositories: Vec<GitPath>) -> Result<bool> {
        let mut files = self.uncommitted_in_submodules()?;
        let nested = self.state.nested.get_or_insert_default();
        repositories.retain(|folder| !nested.unfinished.contains(folder));
        files.retain(|file, _| !nested.unfinished.contains(file));
        nested.repositories.extend(repositories);
        nested.files = files;
        Ok(!nested.repositories.is_empty() || !nested.files.is_empty())
    }

    /// Returns the attempt's repositories as of the last snapshot. There are none if nothing was recorded.
    pub(super) fn new_repositories(&self) -> Vec<GitPath> {
        let Some(nested) = &self.state.nested else {
            return Vec::new();
        };
        let is_new = |folder: &&GitPath| {
            !nested.repositories.contains(*folder)
                && !self.state.ignored.covers(folder)
                && !self.is_user_file(folder)
        };
        let found = self.cache.repositories.iter();
        found.filter(is_new).cloned().collect()
    }

    fn attempts_edits(&mut self) -> Result<Vec<GitPath>> {
        let mut files = self.uncommitted_in_submodules()?;
        let Some(nested) = &self.state.nested else {
            return Ok(Vec::new());
        };
        files.retain(|file, state| nested.files.get(file) != Some(state));
        Ok(files.into_keys().collect())
    }

    fn uncommitted_in_submodules(&mut self) -> Result<BTreeMap<GitPath, Uncommitted>> {
        let mut files = BTreeMap::new();
        let mut untracked = Vec::new();
        for folder in self.repo.checked_out_submodules(&GitPath::default())? {
            let Some(status) = self
                .repo
                .git_within(&folder, STATUS)
                .bytes_if_successful()?
            else {
                files.insert(folder, Uncommitted::Unreadable);
                continue;
            };
            for entry in fields(&status) {
                let Some((state, path)) = entry.split_at_checked(3) else {
                    continue;
                };
                let path = folder.join(path.strip_suffix(b"/").unwrap_or(path));
                if state == b"?? " {
                    untracked.push(path);
                } else {
                    let stamp = Stamp::of(&self.repo.file(&path));
                    files.insert(path, Uncommitted::Edited(stamp));
                }
            }
        }
        untracked.retain(|path| !self.state.ignored.covers(path));
        self.ignore_tool_output(&mut untracked)?;
        files.extend(untracked.into_iter().map(|it| (it, Uncommitted::Untracked)));
        Ok(files)
    }
}
