//! Repositories within the repository. The gates see their files, and no snapshot does.

mod user_repos;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ralph_model::text;
use serde::{Deserialize, Serialize};

use self::user_repos::Identity;
use super::Checkout;
use crate::command::Git;
use crate::disk::{self, Stamp};
use crate::error::{Error, Result};
use crate::path::{GitPath, fields, joined, names};
use crate::saved_work::ABSORBED;

/// What in them is no attempt's doing, but a person's or a gate's.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Nested {
    /// Those that are no submodules.
    repositories: BTreeSet<GitPath>,
    /// What is uncommitted in submodules.
    files: BTreeMap<GitPath, Loose>,
    /// Repositories and files that are an attempt's still, whoever has had the checkout since.
    unfinished: BTreeSet<GitPath>,
    /// Tells an attempt's repository from one that a person has since put in its place.
    #[serde(default)]
    identities: BTreeMap<GitPath, Identity>,
    /// The repositories that were there when a person last had the checkout. None for one whose `.git` has gone.
    #[serde(default)]
    pub theirs: BTreeMap<GitPath, Option<Identity>>,
}

impl Nested {
    pub fn theirs(&self) -> impl Iterator<Item = &GitPath> {
        self.theirs.keys()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Loose {
    /// Builds write these again and again, so their content does not count.
    Untracked,
    Edited(Option<Stamp>),
    /// A whole submodule, in which git cannot tell what has changed.
    Unreadable,
}

impl Checkout {
    /// Makes plain folders of the repositories that the attempt has made, so that their files are work like
    /// any other. Returns a sentence for each.
    pub fn absorb_repositories(&mut self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        // One may hide another.
        while let Some(folder) = self.new_repositories().into_iter().next() {
            let own = self.repo.root.join(&folder).join(".git");
            if disk::is_folder(&own) {
                let shelf = self.repo.common_dir.join(ABSORBED);
                let mut place = shelf.join(text::slug(&folder.to_string()) + ".git");
                while disk::exists(&place) {
                    place = disk::with_suffix(&place, "+");
                }
                disk::move_folder(&own, &place)?;
                notes.push(format!(
                    "The agent made {folder} a git repository of its own. Its files are kept as plain work; its .git is saved in {}.",
                    place.display()
                ));
            } else {
                notes.push(format!(
                    "{folder} is a git worktree of its own. Nothing in it is committed."
                ));
                self.state
                    .nested
                    .get_or_insert_default()
                    .repositories
                    .insert(folder);
                self.save()?;
            }
            self.snapshot()?;
        }
        Ok(notes)
    }

    /// The files that the attempt has changed in submodules and not committed there. They stay the attempt's
    /// if a person has the checkout next. Starts no process in a project without submodules.
    pub fn edits_in_submodules(&mut self) -> Result<Vec<String>> {
        let edits = self.loose_work()?;
        let unfinished: BTreeSet<_> = edits
            .iter()
            .cloned()
            .chain(self.new_repositories())
            .collect();
        if let Some(nested) = self
            .state
            .nested
            .as_mut()
            .filter(|nested| nested.unfinished != unfinished)
        {
            let identify =
                |path: &GitPath| Some((path.clone(), Identity::of(&self.repo.root.join(path))?));
            nested.identities = unfinished.iter().filter_map(identify).collect();
            nested.unfinished = unfinished;
            self.save()?;
        }
        Ok(names(&edits))
    }

    /// Takes those edits out of the tree, and returns a sentence for each submodule.
    pub fn stash_in_submodules(&mut self, message: &str) -> Result<Vec<String>> {
        let mut edits = self.loose_work()?;
        let mut notes = Vec::new();
        for folder in submodules(&self.repo.root, &GitPath::default())?
            .iter()
            .rev()
        {
            let own: Vec<_> = edits
                .extract_if(.., |file| file.is_within(folder))
                .collect();
            let paths: Vec<_> = own
                .iter()
                .filter_map(|file| GitPath::inside(folder.as_ref(), file.as_ref()))
                .collect();
            // With no paths, git would stash a person's edits too.
            if paths.is_empty() {
                continue;
            }
            let git = self.git_in(
                folder,
                "stash push -q -u --pathspec-from-file=- --pathspec-file-nul -m",
            );
            let files = text::some_of(&names(&own));
            notes.push(match self.repo.with_identity(git)?.arg(message).input(joined(&paths)).run() {
                Ok(()) => {
                    format!("The agent's changes to {files} are in the stash of the submodule {folder}.")
                }
                Err(error) => format!("The agent's changes to {files} are still in the tree: {error}"),
            });
        }
        notes.extend(self.restore_inner_submodules()?);
        self.edits_in_submodules().map(|_| notes)
    }

    /// After the gates, and a snapshot: what they made or changed in other repositories is no attempt's.
    pub fn excuse_nested(&mut self) -> Result<()> {
        let repositories = self.known.repositories.clone();
        if self.excuse(repositories)? {
            self.save()
        } else {
            Ok(())
        }
    }

    /// A person has had the checkout, so these repositories are theirs, but for those that an attempt left.
    pub(crate) fn note_nested(&mut self, repositories: Vec<GitPath>) -> Result<()> {
        let root = &self.repo.root;
        let nested = self.state.nested.get_or_insert_default();
        let found = repositories
            .iter()
            .map(|folder| (folder.clone(), Identity::of(&root.join(folder))));
        nested.theirs = found.collect();
        nested.unfinished.retain(|path| {
            nested
                .identities
                .get(path)
                .is_none_or(|made| nested.theirs.get(path) == Some(&Some(*made)))
        });
        nested
            .theirs
            .retain(|folder, _| !nested.unfinished.contains(folder));
        self.excuse(repositories).map(drop)
    }

    /// Takes these repositories, and what is loose in submodules, to be no attempt's. True if there are any.
    fn excuse(&mut self, mut repositories: Vec<GitPath>) -> Result<bool> {
        let mut files = self.loose_files()?;
        let nested = self.state.nested.get_or_insert_default();
        repositories.retain(|folder| !nested.unfinished.contains(folder));
        files.retain(|file, _| !nested.unfinished.contains(file));
        nested.repositories.extend(repositories);
        nested.files = files;
        Ok(!nested.repositories.is_empty() || !nested.files.is_empty())
    }

    /// As of the last snapshot. None is new in a checkout of which nothing was noted.
    pub(crate) fn new_repositories(&self) -> Vec<GitPath> {
        let Some(nested) = &self.state.nested else {
            return Vec::new();
        };
        let is_new = |folder: &&GitPath| {
            !nested.repositories.contains(*folder)
                && !self.state.ignored.covers(folder)
                && !self.is_personal(folder)
        };
        self.known
            .repositories
            .iter()
            .filter(is_new)
            .cloned()
            .collect()
    }

    fn loose_work(&mut self) -> Result<Vec<GitPath>> {
        let mut files = self.loose_files()?;
        let Some(nested) = &self.state.nested else {
            return Ok(Vec::new());
        };
        files.retain(|file, loose| nested.files.get(file) != Some(loose));
        Ok(files.into_keys().collect())
    }

    fn loose_files(&mut self) -> Result<BTreeMap<GitPath, Loose>> {
        const STATUS: &str = "status --porcelain -z -uall --no-renames --ignore-submodules=dirty";
        let mut files = BTreeMap::new();
        let mut untracked = Vec::new();
        for folder in submodules(&self.repo.root, &GitPath::default())? {
            let status = match self.git_in(&folder, STATUS).bytes() {
                Err(Error::Failed { .. }) => {
                    files.insert(folder, Loose::Unreadable);
                    continue;
                }
                status => status?,
            };
            for entry in fields(&status) {
                let Some((state, path)) = entry.split_at_checked(3) else {
                    continue;
                };
                let path = folder.join(path.strip_suffix(b"/").unwrap_or(path));
                if state == b"?? " {
                    untracked.push(path);
                } else {
                    files.insert(
                        path.clone(),
                        Loose::Edited(Stamp::of(&self.repo.root.join(path))),
                    );
                }
            }
        }
        untracked.retain(|path| !self.state.ignored.covers(path));
        self.ignore_byproducts(&mut untracked)?;
        files.extend(untracked.into_iter().map(|path| (path, Loose::Untracked)));
        Ok(files)
    }

    fn git_in(&self, submodule: &GitPath, words: &'static str) -> Git {
        let git = self
            .repo
            .program
            .command(&self.repo.root.join(submodule), words);
        git.env("GIT_DIR", ".git")
    }
}

/// The submodules of the repository at `top` that are checked out, each followed by its own.
fn submodules(root: &Path, top: &GitPath) -> Result<Vec<GitPath>> {
    let declared = disk::read_if_present(&root.join(top).join(".gitmodules"))?.unwrap_or_default();
    let declared = String::from_utf8_lossy(&declared);
    let settings = declared.lines().filter_map(|line| line.split_once('='));
    let paths = settings
        .filter(|(key, _)| key.trim() == "path")
        .map(|(_, path)| path.trim().trim_matches('"'));
    let folders =
        paths.filter_map(|path| Some(top.join(GitPath::inside(root, Path::new(path))?.bytes())));
    let is_checked_out = |folder: &GitPath| {
        let own = folder.join(b".git");
        disk::exists(&root.join(&own)) && disk::obstacle_above(root, &own).is_none()
    };
    let mut all = Vec::new();
    for folder in folders.filter(is_checked_out) {
        let inner = submodules(root, &folder)?;
        all.extend([folder].into_iter().chain(inner));
    }
    Ok(all)
}
