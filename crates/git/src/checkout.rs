//! A working tree that a run owns, and what Ralph remembers about it. Each child module has one of its jobs.

pub mod commit;
mod fast_forward;
pub mod gate_leftovers;
pub mod guess;
pub mod handover;
mod ignored;
pub mod installed_packages;
mod keep_from_gc;
mod nested_repos;
mod other_branches;
pub mod outside_changes;
mod permissions;
pub mod remote_work;
pub mod repair;
mod rescue;
mod reset;
mod run_branch;
mod skip_worktree;
mod snapshot;
mod sparse;
mod submodules;
mod swap_files;
mod switch;
pub mod user_files;
mod withheld;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, mem};

use ralph_files::state_files;
use ralph_model::Oid;
use serde::{Deserialize, Serialize};

use self::ignored::Ignored;
use self::nested_repos::NestedRepos;
use self::other_branches::OtherBranches;
use self::outside_changes::refs::CheckedRefs;
use self::run_branch::RunBranch;
use self::sparse::Cone;
use self::user_files::UserFiles;
use self::withheld::WithheldFiles;
use crate::confined::Left;
use crate::confined::ignored_files::IgnoredFiles;
use crate::disk::{self, Stamp};
use crate::error::{At, Error, Result};
use crate::heartbeat::HeartbeatFile;
use crate::path::GitPath;
use crate::repo::Repo;
use crate::repo::index::Index;
use crate::repo::ref_names::is_valid_branch;
use crate::repo::status::Unindexed;
use crate::repo::tree_editor::TreeEditor;
use crate::repo::tree_editor::merge::{Merged, Prefer};
use crate::repo::trees::Edit;
use crate::screening::Screener;
use crate::turn_identity::{turn_address, write_turn_identity};

const STATE_FILE: &str = "checkout.json";

pub struct Checkout {
    repo: Repo,
    state_dir: PathBuf,
    branch: RunBranch,
    /// Files and folders that Ralph writes itself. Snapshots hold them as they are at the last commit.
    guarded: Vec<GitPath>,
    /// The private index, which holds the last snapshot.
    index: Index,
    screen: Screener,
    /// The user's ignored files, in a project whose steps are confined.
    ignored_files: IgnoredFiles,
    state: State,
    cache: Cache,
    /// Notes that the user has yet to be shown.
    notes: Vec<String>,
}

/// What is stored in the state folder, and so survives a crash.
#[derive(Default, Serialize, Deserialize)]
struct State {
    ignored: Ignored,
    #[serde(rename = "personal")]
    user_files: UserFiles,
    others: OtherBranches,
    #[serde(default, rename = "screened")]
    withheld: WithheldFiles,
    /// The tree that an unfinished repair was bringing back to the run's branch.
    returning: Option<Oid>,
    /// None until it has been recorded.
    nested: Option<NestedRepos>,
    /// None until it has been recorded.
    cone: Option<Cone>,
    /// Where the user last put the run's branch, if they then handed it over at another commit.
    superseded: Option<Oid>,
}

/// What is kept in memory to save git processes, and is found out again after a crash.
#[derive(Default)]
struct Cache {
    /// The tree that the private index holds.
    tree: Option<Oid>,
    /// The commit that the private index holds, if it holds nothing more.
    commit: Option<Oid>,
    /// The commit that the real index was given, and the stamp that its file then had.
    published: Option<(Oid, Option<Stamp>)>,
    /// The parent and the tree of the commit that is staged.
    staged: Option<(Oid, Oid)>,
    /// Whether each guarded file belongs in commits.
    committable: BTreeMap<GitPath, bool>,
    /// None in a checkout that the user does not share, or whose refs are yet to be checked.
    checked: Option<CheckedRefs>,
    /// The files in which an earlier run left work unfinished, in a checkout that has just been taken.
    inherited: BTreeSet<GitPath>,
    /// The repositories inside this one that the last snapshot left out.
    repositories: Vec<GitPath>,
    /// Whether `git gc` may have removed the objects of the last snapshot.
    lacks_objects: bool,
    /// The tree that was last pinned.
    pinned: Option<Oid>,
    /// The work that was last pinned while the files were on a guess.
    pinned_own: Option<Oid>,
}

impl Cache {
    /// Call this before the private index is changed.
    fn forget_index(&mut self) {
        self.tree = None;
        self.commit = None;
    }

    /// Returns the tree that the private `index` holds, without remembering it.
    fn tree_in(&self, index: &Index) -> Result<Oid> {
        self.tree.clone().map_or_else(|| index.write_tree(), Ok)
    }
}

impl Checkout {
    /// Switches to `branch`, which is made if it is new, and records what is the user's. Returns the branch's
    /// commit too.
    pub fn take(
        repo: Repo,
        state_dir: &Path,
        branch: &str,
        guarded: Vec<PathBuf>,
    ) -> Result<(Self, Oid)> {
        if !is_valid_branch(branch) {
            return Err(Error::InvalidBranch(branch.to_owned()));
        }
        repo.require_no_operation()?;
        disk::create_private_folder(state_dir)?;
        let mut checkout = Self::new(repo, state_dir, branch, guarded, State::default())?;
        checkout.branch.clear_stale_locks()?;
        checkout.collect_steps()?;
        Left::forget(state_dir)?;
        let base = checkout.switch(None)?;
        checkout.repo.exclude(&state_files::ALL)?;

        checkout.index.copy_from(&checkout.repo.index())?;
        checkout.index.refresh()?;
        let inherited = checkout.repo.unfinished_files()?;
        let mut unindexed = checkout.index.unindexed()?;
        unindexed.untracked.retain(|path| !inherited.contains(path));
        checkout.cache.inherited = inherited;
        checkout.record_user_state(unindexed)?;
        checkout.accept_branch(&base)?;
        checkout.heartbeat().stop()?;
        Ok((checkout, base))
    }

    /// Opens a checkout that was taken with this `state_dir`, and recovers from a crash if there was one.
    pub fn reopen(
        repo: Repo,
        state_dir: &Path,
        branch: &str,
        guarded: Vec<PathBuf>,
    ) -> Result<Self> {
        let state = Self::stored_state(state_dir)?;
        let mut checkout = Self::new(repo, state_dir, branch, guarded, state)?;
        // A power cut can tear the private index, and `git gc` can remove the objects that only it refers to.
        let is_broken = !disk::exists(&checkout.index.file) || checkout.indexed_tree().is_err();
        if is_broken {
            disk::remove(&checkout.index.file)?;
            checkout.index.copy_from(&checkout.repo.index())?;
            let commit = checkout.repo.tip(branch)?.or(checkout.head()?);
            checkout.load_index(&commit.ok_or_else(|| Error::OffBranch(branch.to_owned()))?)?;
        }
        checkout.attribute_after_crash()?;
        checkout.recover_swap()?;
        checkout.cache.lacks_objects = is_broken;
        Ok(checkout)
    }

    /// Empties `state_dir`, so that the checkout can be reopened and then adopted with nothing known of it.
    pub fn forget(state_dir: &Path) -> Result<()> {
        disk::create_private_folder(state_dir)?;
        disk::save(&state_dir.join(STATE_FILE), &State::default())?;
        for entry in disk::entries(state_dir)? {
            match entry {
                path if path.ends_with(STATE_FILE) => {}
                path if disk::is_folder(&path) => fs::remove_dir_all(&path).at(&path)?,
                path => disk::remove(&path)?,
            }
        }
        Ok(())
    }

    fn new(
        repo: Repo,
        state_dir: &Path,
        branch: &str,
        guarded: Vec<PathBuf>,
        state: State,
    ) -> Result<Self> {
        let state_dir = state_dir.canonicalize().at(state_dir)?;

        let index = Index::new(&repo, state_dir.join("index"));
        index.unlock()?;
        write_turn_identity(&repo, &state_dir)?;
        Ok(Self {
            screen: Screener::new(&repo.program.env),
            ignored_files: IgnoredFiles::load(&state_dir)?,
            branch: RunBranch::new(&repo, branch),
            guarded: repo.paths_of(&guarded),
            repo,
            state_dir,
            index,
            state,
            cache: Cache::default(),
            notes: Vec::new(),
        })
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub fn heartbeat(&self) -> HeartbeatFile {
        HeartbeatFile::of(&self.state_dir)
    }

    pub fn head(&self) -> Result<Option<Oid>> {
        self.repo.head()
    }

    /// Returns the notes for the user that have come up since the last call.
    pub fn take_notes(&mut self) -> Vec<String> {
        mem::take(&mut self.notes)
    }

    /// Has git read the guarded files again. Ralph writes them with their own line ends, which `core.autocrlf` would
    /// have changed, and git takes a file whose size has changed for modified without reading it.
    pub fn refresh_guarded(&self) -> Result<()> {
        let real = self.repo.index();
        let modified = real.list("ls-files -z -m", &self.guarded)?;
        if modified.is_empty() || real.is_locked()? {
            return Ok(());
        }
        real.forget_sizes(&modified)
    }

    /// Collects the private git folders that a crash or a cancellation has left.
    fn collect_steps(&mut self) -> Result<()> {
        let notes = self.repo.collect_private_git(&self.state_dir)?;
        self.notes.extend(notes);
        Ok(())
    }

    fn stored_state(state_dir: &Path) -> Result<State> {
        disk::load(&state_dir.join(STATE_FILE))
    }

    fn save(&self) -> Result<()> {
        disk::save(&self.state_dir.join(STATE_FILE), &self.state)
    }

    fn save_if(&self, has_changed: bool) -> Result<()> {
        if has_changed { self.save() } else { Ok(()) }
    }

    fn is_guarded(&self, path: &GitPath) -> bool {
        self.guarded.iter().any(|guarded| path.is_within(guarded)) || state_files::include(path)
    }

    /// Returns the guarded paths and Ralph's state files, which are like them but are never rescued or reset.
    fn ralphs_paths(&self) -> Vec<GitPath> {
        let state_files = state_files::ALL.map(|path| GitPath::new(path.as_bytes()));
        self.guarded.iter().cloned().chain(state_files).collect()
    }

    /// Returns a copy of the private index to work on.
    fn scratch_index(&self) -> Result<Index> {
        let scratch = Index::new(&self.repo, self.state_dir.join("scratch-index"));
        scratch.copy_from(&self.index)?;
        Ok(scratch)
    }

    /// Records as the user's everything outside the private index, and every other branch.
    fn record_user_state(&mut self, mut unindexed: Unindexed) -> Result<()> {
        self.state
            .ignored
            .record(&self.repo, &self.index, &unindexed)?;
        if self.repo.is_confined() && self.repo.project.is_none() {
            let files = &mut self.ignored_files;
            let note = files.record(&self.repo, &self.state_dir, &unindexed, &self.guarded)?;
            self.notes.extend(note);
            self.state.ignored.protect(files.side_files());
        }
        unindexed.untracked.retain(|path| {
            !self.is_guarded(path)
                && !self.state.ignored.covers(path)
                && !self.is_still_withheld(path)
        });
        self.ignore_tool_output(&mut unindexed.untracked)?;
        self.ignore_what_is_being_written(&mut unindexed.untracked);
        self.record_nested_repos(unindexed.repositories)?;
        self.state.cone = Some(Cone::of(&self.repo)?);
        self.record_flags()?;
        self.record_user_files(unindexed.untracked)?;
        let turns = turn_address(&self.state_dir);
        self.state
            .others
            .record(&self.repo, &self.branch.name, &turns)?;
        self.save()
    }

    /// Applies to `ours` the changes from `fork` to `theirs`, except those to guarded files.
    fn merge(&self, fork: &Oid, ours: &Oid, theirs: &Oid, prefer: Prefer) -> Result<Merged> {
        let includes = |path: &GitPath| !self.is_guarded(path);
        TreeEditor::new(&self.repo, &self.state_dir).merge(fork, ours, theirs, prefer, includes)
    }

    fn edited_tree(&self, treeish: &Oid, edits: &[Edit]) -> Result<Oid> {
        TreeEditor::new(&self.repo, &self.state_dir).edited_tree(treeish, edits)
    }
}
