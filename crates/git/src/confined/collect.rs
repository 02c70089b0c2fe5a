//! Taking from a step's private git folder what would be lost with it.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::thread;

use ralph_model::Oid;
use serde::{Deserialize, Serialize};

use super::private_folder::PrivateFolder;
use super::private_refs::PrivateRefs;
use super::{MANIFEST, Manifest, STEPS, ignored_files};
use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, fields, joined, tagged};
use crate::repo::Repo;
use crate::repo::config::SPARSE_PATTERNS;
use crate::repo::in_progress::operation_marked_in;
use crate::repo::index::{Index, UNSKIP};

/// How a step has left `HEAD` and the run's branch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Position {
    /// The branch that `HEAD` is on.
    pub branch: Option<String>,
    pub head: Option<Oid>,
    /// The commit of the run's branch.
    pub tip: Option<Oid>,
}

/// Where a confined step went in its private git folder. The real repository has the commits, under no ref.
#[derive(Serialize, Deserialize)]
pub struct Left {
    /// The commit that the step began at.
    pub start: Option<Oid>,
    pub position: Position,
    /// The name of a merge or the like that it left unfinished.
    pub operation: Option<String>,
}

impl Left {
    const FILE: &str = "left.json";

    /// Returns where the last step that went anywhere did, unless that has been forgotten.
    pub fn load(state_dir: &Path) -> Result<Option<Self>> {
        disk::load_if_present(&state_dir.join(Self::FILE))
    }

    pub fn forget(state_dir: &Path) -> Result<()> {
        disk::remove(&state_dir.join(Self::FILE))
    }
}

impl Repo {
    /// Collects and removes the private git folders of the steps that are over, and returns notes for the user. Starts
    /// no process if they have left git alone.
    pub fn collect_private_git(&self, state_dir: &Path) -> Result<Vec<String>> {
        let steps = state_dir.join(STEPS);
        let mut notes = Vec::new();
        if !disk::exists(&steps) {
            return Ok(notes);
        }
        for dir in disk::entries(&steps)? {
            // Another job may just have collected it.
            let Ok(lock) = File::open(&dir) else { continue };
            match lock.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => continue,
                Err(TryLockError::Error(cause)) => return Err(cause).at(&dir),
            }
            // With no manifest, no step was started, or the power has failed and the folder is torn.
            let json = fs::read(dir.join(MANIFEST)).unwrap_or_default();
            if let Ok(manifest) = serde_json::from_slice::<Manifest>(&json) {
                ignored_files::mark_step(state_dir)?;
                notes.extend(manifest.own_files.remove_new_links(self)?);
                notes.extend(self.return_moved_files(state_dir)?);
                notes.extend(self.remove_worktrees(&manifest.project)?);
                self.collect_submodules(&manifest, state_dir)?;
                notes.extend(self.restore_hidden_files(&manifest.project)?);
                notes.extend(self.collect_refs(&manifest, state_dir)?);
                disk::remove(&dir.join(MANIFEST))?;
            }
            // Nothing need wait for this. If it fails, the next call tries again.
            let remove = move || drop((disk::remove_folder(&dir), lock));
            thread::Builder::new().spawn(remove).ok();
        }
        Ok(notes)
    }

    fn collect_refs(&self, manifest: &Manifest, state_dir: &Path) -> Result<Vec<String>> {
        let private = &manifest.project;
        let operation = operation_marked_in(&private.git_dir).map(str::to_owned);
        let mut position = Position {
            branch: private.branch.clone(),
            head: private.head.clone(),
            tip: private.branch.as_ref().and(private.head.clone()),
        };
        let mut notes = Vec::new();
        let mut has_moved = false;
        if let Some(refs) = private.refs() {
            private.move_lfs_objects(self)?;
            notes = self.save_side_work(private, &refs, &manifest.rescue_name)?;
            let mut is_whole = true;
            for commit in refs.head.iter().chain(&refs.tip) {
                is_whole &= private.fetch(self, commit)?;
            }
            let found = (&refs.branch, &refs.head, &refs.tip);
            has_moved = is_whole && found != (&position.branch, &position.head, &position.tip);
            if has_moved {
                (position.branch, position.head, position.tip) = (refs.branch, refs.head, refs.tip);
            }
        }
        if has_moved || operation.is_some() {
            let left = Left {
                start: private.head.clone(),
                position,
                operation,
            };
            disk::save(&state_dir.join(Left::FILE), &left)?;
        }
        Ok(notes)
    }

    /// Saves the stashes, and the new commits of the branches that are neither checked out nor the run's.
    fn save_side_work(
        &self,
        private: &PrivateFolder,
        refs: &PrivateRefs,
        rescue_name: &str,
    ) -> Result<Vec<String>> {
        let ends = Vec::from_iter(refs.head.iter().chain(&refs.tip));
        let branches = refs.changed.iter().filter_map(|(name, commit)| {
            let branch = name.strip_prefix("refs/heads/")?;
            (!ends.contains(&commit)).then(|| (format!("on the branch {branch}"), commit))
        });
        let detached = refs.worktree_heads.iter();
        let branches = branches.chain(detached.map(|it| ("in a worktree".to_owned(), it)));
        let stashes = refs.stashes.iter();
        let stashes = stashes.map(|commit| ("in a stash".to_owned(), commit));
        let mut notes = Vec::new();
        for (place, commit) in branches.chain(stashes) {
            if !private.fetch(self, commit)? {
                continue;
            }
            let git = self.git("rev-list -1 --ignore-missing").oids([commit]);
            let git = git.args(["--not", "--branches", "--tags", "--remotes"]);
            if git.oids(ends.iter().copied()).arg("--").text()?.is_empty() {
                continue;
            }
            let message = format!("Save what a step left {place}");
            let saved = self.save_commit(rescue_name, commit, &message)?;
            notes.push(format!(
                "The agent left work {place} of its own git folder. It is saved in {saved}."
            ));
        }
        Ok(notes)
    }

    /// Moves the worktrees that the step has added out of the working tree. Without their git folder, every file in them
    /// would pass for work.
    fn remove_worktrees(&self, private: &PrivateFolder) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for git_dir in private.added_worktrees() {
            let link = private.read(&git_dir.join("gitdir"));
            let link = self.path_of(link.trim_end());
            let link =
                link.filter(|it| self.obstacle_above(it).is_none() && self.file(it).is_file());
            if let Some(folder) = link.and_then(|it| it.folders().next()) {
                let place = self.new_quarantine_folder()?.join(&folder);
                disk::rename(&self.file(&folder), &place)?;
                notes.push(format!(
                    "The agent left a git worktree in {folder}. Its files are no part of the work, and are now in {}.",
                    place.display()
                ));
            }
        }
        Ok(notes)
    }

    /// Brings back the files that the step has hidden by narrowing a sparse checkout. They would look deleted.
    fn restore_hidden_files(&self, private: &PrivateFolder) -> Result<Option<String>> {
        let patterns = private.read(&private.git_dir.join(SPARSE_PATTERNS));
        let index = private.git_dir.join("index");
        if patterns == disk::read_text(&self.git_dir.join(SPARSE_PATTERNS))?
            || !private.holds(&index)
        {
            return Ok(None);
        }
        let Some(objects) = private.objects()? else {
            return Ok(None);
        };
        let index = Index::new(self, index);
        let git = |words| {
            let git = index.git(words);
            git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", &objects)
        };
        let Some(listed) = git("ls-files -z -t").bytes_if_successful()? else {
            return Ok(None);
        };
        let listed = Vec::from_iter(fields(&listed).map(GitPath::new));
        let skipped = self.index().skipped()?;
        let hidden = tagged(&listed).filter(|(tag, path)| {
            *tag == b'S' && !skipped.contains(path) && self.occupant(path).is_none()
        });
        let hidden = Vec::from_iter(hidden.map(|(_, path)| path));
        if hidden.is_empty() {
            return Ok(None);
        }
        disk::remove(&index.file.with_added_extension("lock"))?;
        for words in [UNSKIP, "checkout-index -z --stdin"] {
            git(words).input(joined(&hidden)).run()?;
        }
        let note = "The agent changed the sparse checkout. The files that it hid are back.";
        Ok(Some(note.to_owned()))
    }
}
