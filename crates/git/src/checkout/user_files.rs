//! A person's untracked files. No snapshot holds one, and each has a copy outside the project.
//!
//! What happens to one during a *step*, which is a turn or a command of the run's, is undone after it. What
//! happens to one at any other time is the person's doing.

mod detect_copies;
mod restore;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

use crate::disk::change_time::changed_at;
use crate::disk::{self, Stamp};
use crate::error::Result;
use crate::path::GitPath;

const LARGEST_FILE: u64 = 64 << 20;
const MOST_BYTES: u64 = 512 << 20;
const MOST_FILES: usize = 20_000;

/// What works in the checkout during a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Actor {
    Agent,
    /// A gate or a hook.
    Command,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Phase {
    #[default]
    Idle,
    /// Whoever loads this from disk has not been watching, so it is stored as what it then is.
    #[serde(rename = "Interrupted", skip_deserializing)]
    Running(Actor),
    /// A person has the checkout, and the step may go on afterwards.
    Frozen(Actor),
    Interrupted(Actor),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Fate {
    Untouched,
    /// A step has removed it, and it is yet to be given back.
    Missing,
    /// A step has changed it, and it is yet to be given back.
    Changed,
    /// A commit has a file at its place. Only a rollback brings the original back.
    Committed,
}

#[derive(Clone, Serialize, Deserialize)]
struct Kept {
    /// Names the copy.
    number: u64,
    /// Of the file in the working tree, when it was last seen to be the original.
    stamp: Option<Stamp>,
    fate: Fate,
}

/// Where the files and their copies are.
pub(crate) struct Places {
    pub root: PathBuf,
    pub copies: PathBuf,
}

impl Kept {
    fn copy(&self, places: &Places) -> PathBuf {
        places.copies.join(self.number.to_string())
    }

    fn is_original(&mut self, places: &Places, path: &GitPath) -> bool {
        let file = places.root.join(path);
        let stamp = Stamp::of(&file);
        let is_original =
            stamp.is_some() && (stamp == self.stamp || disk::are_alike(&file, &self.copy(places)));
        if is_original {
            self.stamp = stamp;
        }
        is_original
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Personal {
    files: BTreeMap<GitPath, Kept>,
    copies_made: u64,
    phase: Phase,
    /// In a lane: the person's files and repositories in the checkout that its work will land in.
    reserved: BTreeSet<GitPath>,
    /// In a worktree: what `setup` left there, which is worth no saving. None until it has been noted.
    set_up: Option<BTreeSet<GitPath>>,
    /// Those whose edits by the last turn were undone, which no agent has been told of yet.
    undone: BTreeSet<GitPath>,
    /// Those that prompts name first, since an agent has tried to change them.
    warned_of: BTreeSet<GitPath>,
    /// Where the newest large version that a command made of each is saved.
    large_versions: BTreeMap<GitPath, PathBuf>,
}

/// What a look at the files has found.
#[derive(Default)]
struct Review {
    has_news: bool,
    /// The files that the person has changed or removed.
    theirs: Vec<GitPath>,
    /// Those of them that an interrupted step may have changed instead, and their earlier versions.
    doubtful: Vec<(GitPath, PathBuf)>,
}

impl Personal {
    pub fn contains(&self, path: &GitPath) -> bool {
        self.files
            .get(path)
            .is_some_and(|kept| kept.fate != Fate::Committed)
            || self.reserved.contains(path)
            || path.folders().any(|folder| self.reserved.contains(folder))
    }

    pub fn forget(&mut self, path: &GitPath) {
        self.files.remove(path);
    }

    /// Whether the run answers for what changes now.
    pub fn is_in_step(&self) -> bool {
        matches!(self.phase, Phase::Running(_) | Phase::Interrupted(_))
    }

    /// Whether a copy may be all that is left of a file.
    pub fn owes_any(&self) -> bool {
        self.files
            .values()
            .any(|kept| kept.fate != Fate::Untouched || self.is_in_step())
    }

    fn actor(&self) -> Option<Actor> {
        match self.phase {
            Phase::Idle => None,
            Phase::Running(actor) | Phase::Frozen(actor) | Phase::Interrupted(actor) => Some(actor),
        }
    }

    /// Makes `untracked` the person's files, and returns those that cannot be copied. Originals that are
    /// yet to be given back are remembered still.
    fn note(&mut self, places: &Places, mut untracked: Vec<GitPath>) -> Result<Vec<GitPath>> {
        let mut files = self.files.clone();
        files.retain(|_, kept| kept.fate != Fate::Untouched);
        untracked.retain(|path| {
            files
                .get(path)
                .is_none_or(|kept| kept.fate != Fate::Changed)
        });

        // Smallest first: those are the ones written by hand.
        let sized = untracked
            .into_iter()
            .filter_map(|path| Some((disk::metadata(&places.root.join(&path))?, path)));
        let mut sized: Vec<_> = sized
            .filter(|(meta, _)| meta.is_file() || meta.is_symlink())
            .collect();
        sized.sort_by_key(|(meta, _)| meta.len());
        let mut bytes = 0;
        let mut copies = Vec::new();
        let mut uncopied = Vec::new();
        for (meta, path) in sized {
            let file = places.root.join(&path);
            bytes += meta.len();
            let fits =
                meta.len() <= LARGEST_FILE && bytes <= MOST_BYTES && files.len() < MOST_FILES;
            if !fits || !(meta.is_symlink() || access(&file, AccessFlags::R_OK).is_ok()) {
                uncopied.push(path);
                continue;
            }
            let known = self
                .files
                .get_mut(&path)
                .and_then(|kept| kept.is_original(places, &path).then_some(kept.number));
            let number = known.unwrap_or(self.copies_made);
            let kept = Kept {
                number,
                stamp: Stamp::of(&file),
                fate: Fate::Untouched,
            };
            if known.is_none() {
                self.copies_made += 1;
                disk::copy_unsynced(&file, &kept.copy(places))?;
                copies.push(kept.copy(places));
            }
            files.insert(path, kept);
        }
        disk::persist(&copies)?;
        self.files = files;
        Ok(uncopied)
    }

    /// Looks at what has become of each file, and by whose hand.
    fn review(&mut self, places: &Places) -> Review {
        let mut review = Review::default();
        for (path, kept) in self
            .files
            .iter_mut()
            .filter(|(_, kept)| kept.fate != Fate::Committed)
        {
            let found = if kept.is_original(places, path) {
                Fate::Untouched
            } else if disk::exists(&places.root.join(path)) {
                Fate::Changed
            } else {
                Fate::Missing
            };
            let fate = match (self.phase, found) {
                _ if found == kept.fate => found,
                (_, Fate::Untouched)
                | (Phase::Running(_), _)
                | (Phase::Interrupted(_), Fate::Missing) => found,
                (_, Fate::Missing) if kept.fate == Fate::Changed => found,
                (phase, _) => {
                    if matches!(phase, Phase::Interrupted(_)) || kept.fate != Fate::Untouched {
                        review.doubtful.push((path.clone(), kept.copy(places)));
                    }
                    review.theirs.push(path.clone());
                    Fate::Untouched
                }
            };
            review.has_news |= std::mem::replace(&mut kept.fate, fate) != fate;
        }
        review
    }

    /// Blames an interrupted step for the files that were last changed by the time `alive`.
    fn blame_step_until(&mut self, places: &Places, alive: SystemTime) {
        for (path, kept) in self
            .files
            .iter_mut()
            .filter(|(_, kept)| kept.fate != Fate::Committed)
        {
            let is_older =
                changed_at(&places.root.join(path)).is_some_and(|changed| changed <= alive);
            if is_older && !kept.is_original(places, path) {
                kept.fate = Fate::Changed;
            }
        }
    }

    /// The files that have gone since they were last looked at.
    fn vanished(&self, places: &Places) -> Vec<GitPath> {
        let untouched = self
            .files
            .iter()
            .filter(|(_, kept)| kept.fate == Fate::Untouched);
        untouched
            .map(|(path, _)| path)
            .filter(|path| !disk::exists(&places.root.join(path)))
            .cloned()
            .collect()
    }

    pub fn missing(&self) -> Vec<GitPath> {
        self.those(|fate| fate == Fate::Missing)
    }

    pub fn touched(&self) -> Vec<GitPath> {
        self.those(|fate| fate != Fate::Untouched)
    }

    /// Those that a step has changed or removed.
    fn disturbed(&self) -> Vec<GitPath> {
        self.those(|fate| matches!(fate, Fate::Missing | Fate::Changed))
    }

    fn those(&self, wanted: impl Fn(Fate) -> bool) -> Vec<GitPath> {
        self.files
            .iter()
            .filter(|(_, kept)| wanted(kept.fate))
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn mark_committed(&mut self, tracked: &BTreeSet<GitPath>) {
        self.reserved.retain(|path| !tracked.contains(path));
        for (_, kept) in self
            .files
            .iter_mut()
            .filter(|(path, _)| tracked.contains(*path))
        {
            kept.fate = Fate::Committed;
        }
    }

    /// Puts the original back, unless a folder has its place or a file has its folder's. True if it did.
    pub fn give_back(&mut self, places: &Places, path: &GitPath) -> Result<bool> {
        let file = places.root.join(path);
        let Some(kept) = self.files.get_mut(path) else {
            return Ok(false);
        };
        if disk::is_folder(&file) || disk::obstacle_above(&places.root, path).is_some() {
            return Ok(false);
        }
        disk::copy(&kept.copy(places), &file)?;
        kept.stamp = Stamp::of(&file);
        kept.fate = Fate::Untouched;
        Ok(true)
    }
}
