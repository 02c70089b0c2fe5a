//! A working tree that a run owns, and what is remembered about it.

pub(crate) mod commit;
mod fast_forward;
pub(crate) mod gate_leftovers;
pub(crate) mod handover;
mod ignored;
mod keep_from_gc;
mod nested_repos;
mod other_branches;
pub(crate) mod outside_changes;
mod permissions;
pub(crate) mod repair;
mod rescue;
mod reset;
pub(crate) mod run_branch;
mod skip_worktree;
mod snapshot;
mod sparse;
mod submodules;
mod swap_files;
mod switch;
pub(crate) mod user_files;
mod withheld;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use ralph_files::state_files;
use ralph_model::Oid;
use serde::{Deserialize, Serialize};

use self::ignored::Ignored;
use self::nested_repos::Nested;
use self::other_branches::OtherBranches;
use self::run_branch::Checked;
use self::sparse::Cone;
use self::user_files::{Personal, Places};
use self::withheld::Screened;
use crate::disk::{self, Stamp};
use crate::error::{At, Error, Result};
use crate::heartbeat::Heartbeat;
use crate::path::GitPath;
use crate::repo::Repo;
use crate::repo::index::Index;
use crate::repo::locks::{self, Lock, PATIENCE};
use crate::repo::ref_names::is_valid_branch;
use crate::repo::status::Survey;
use crate::repo::tree_editor::TreeEditor;
use crate::repo::tree_editor::merge::{Merged, Prefer};
use crate::repo::trees::Edit;
use crate::screening::Screen;
use crate::turn_identity::{IDENTITY_FILE, SCOPE_FILE, literal_pattern, turn_address};

const STATE_FILE: &str = "checkout.json";

pub struct Checkout {
    pub(crate) repo: Repo,
    pub(crate) state_dir: PathBuf,
    pub(crate) branch: String,
    /// Files and folders that Ralph keeps itself. Snapshots hold them as they are at the last commit.
    pub(crate) guarded: Vec<GitPath>,
    /// Holds the last snapshot.
    pub(crate) index: Index,
    pub(crate) screen: Screen,
    pub(crate) state: State,
    pub(crate) known: Known,
}

/// What survives a crash.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub ignored: Ignored,
    pub personal: Personal,
    pub others: OtherBranches,
    #[serde(default)]
    pub screened: Screened,
    /// The tree that an unfinished repair was bringing back to the run's branch.
    pub returning: Option<Oid>,
    /// None until it has been noted.
    pub nested: Option<Nested>,
    /// The refs that this checkout's work is saved under, and their commits.
    #[serde(default)]
    pub saved: BTreeMap<String, Oid>,
    /// None until it has been noted.
    #[serde(default)]
    pub cone: Option<Cone>,
    /// Where a person last put the run's branch, if they then handed it over at another commit.
    #[serde(default)]
    pub superseded: Option<Oid>,
}

/// What spares a process when it is known, and is found out again when it is not.
#[derive(Default)]
pub(crate) struct Known {
    /// The tree that the private index holds.
    pub tree: Option<Oid>,
    /// The commit that the private index holds, if it holds nothing more.
    pub commit: Option<Oid>,
    /// The commit that the real index was given, and its file just then.
    pub published: Option<(Oid, Option<Stamp>)>,
    /// The parent and the tree of the commit that is staged.
    pub staged: Option<(Oid, Oid)>,
    /// Whether each guarded file belongs in commits.
    pub committable: BTreeMap<GitPath, bool>,
    /// None in a checkout that no person shares, or whose refs are yet to be checked.
    pub checked: Option<Checked>,
    /// The files in which an earlier run left work unfinished, in a checkout that has just been taken.
    pub inherited: BTreeSet<GitPath>,
    /// The repositories inside this one that the last snapshot left out.
    pub repositories: Vec<GitPath>,
    /// Whether the objects of the last snapshot may have been pruned.
    pub lacks_objects: bool,
    /// The tree that was last pinned.
    pub pinned: Option<Oid>,
}

impl Checkout {
    /// Switches to `branch`, which is made at `HEAD` if it is new, and notes what is a person's. Returns
    /// the branch's commit too.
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
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(state_dir)
            .at(state_dir)?;
        let mut checkout = Self::new(repo, state_dir, branch, guarded, State::default())?;
        locks::clear_stale(&checkout.repo, branch)?;
        let origin = checkout.repo.current_branch()?;
        let base = checkout.switch(None)?;
        checkout.repo.exclude(&state_files::ALL)?;

        checkout.index.copy_from(&Index::real(&checkout.repo))?;
        checkout.index.refresh()?;
        checkout.state.others.origin = origin;
        checkout.known.inherited = checkout
            .repo
            .unfinished()?
            .map(|work| work.intact)
            .unwrap_or_default();
        let mut survey = Survey::of(&checkout.index)?;
        survey
            .untracked
            .retain(|path| !checkout.known.inherited.contains(path));
        checkout.note_what_is_theirs(survey)?;
        checkout.accept_branch(&base)?;
        checkout.heartbeat().stop()?;
        Ok((checkout, base))
    }

    /// Picks up a checkout that was taken with this `state_dir`.
    pub fn reopen(
        repo: Repo,
        state_dir: &Path,
        branch: &str,
        guarded: Vec<PathBuf>,
    ) -> Result<Self> {
        let state = Self::stored_state(state_dir)?;
        let mut checkout = Self::new(repo, state_dir, branch, guarded, state)?;
        // A power cut can leave it torn, and `git gc` can take the objects that only it refers to.
        let is_broken = !disk::exists(&checkout.index.file) || checkout.indexed_tree().is_err();
        if is_broken {
            disk::remove(&checkout.index.file)?;
            checkout.index.copy_from(&Index::real(&checkout.repo))?;
            let commit = checkout.repo.tip(branch)?.or(checkout.head()?);
            checkout.load(&commit.ok_or_else(|| Error::OffBranch(branch.to_owned()))?)?;
        }
        checkout.attribute_after_crash()?;
        checkout.recover_swap()?;
        checkout.known.lacks_objects = is_broken;
        Ok(checkout)
    }

    /// Leaves `state_dir` as that of a checkout of which nothing is known, to be reopened and then adopted.
    pub fn forget(state_dir: &Path) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(state_dir)
            .at(state_dir)?;
        disk::save(&state_dir.join(STATE_FILE), &State::default())?;
        for entry in fs::read_dir(state_dir).at(state_dir)? {
            match entry.at(state_dir)?.path() {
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
        let guarded = guarded
            .into_iter()
            .filter_map(|path| GitPath::inside(&repo.root, &path))
            .collect();
        let index = Index::new(&repo, state_dir.join("index"));
        index.unlock()?;
        let checkout = Self {
            screen: Screen::new(&repo.program.env),
            repo,
            state_dir,
            branch: branch.to_owned(),
            guarded,
            index,
            state,
            known: Known::default(),
        };
        checkout.write_turn_identity().map(|()| checkout)
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    pub fn heartbeat(&self) -> Heartbeat {
        Heartbeat::of(&self.state_dir)
    }

    pub fn head(&self) -> Result<Option<Oid>> {
        self.repo.head()
    }

    /// Treats these files as ignored, unless git tracks them: they are never committed, undone or removed.
    pub fn leave_alone(&mut self, files: &[PathBuf]) -> Result<()> {
        let files = files
            .iter()
            .filter_map(|file| GitPath::inside(&self.repo.root, file));
        let new: Vec<_> = files
            .filter(|file| !self.state.ignored.covers(file) && !self.is_guarded(file))
            .collect();
        if new.is_empty() {
            return Ok(());
        }
        new.iter().for_each(|file| self.state.personal.forget(file));
        self.state.ignored.protect(new);
        self.save()
    }

    /// Ralph writes guarded files with their own line ends, which `core.autocrlf` would have changed. Git takes a
    /// file whose size has changed since for modified, without reading it. This has git read them again.
    pub fn refresh_guarded(&self) -> Result<()> {
        let real = Index::real(&self.repo);
        let modified = real.list("ls-files -z -m", &self.guarded)?;
        if modified.is_empty()
            || locks::clear(&self.repo, &real.lock_file(), PATIENCE)? == Lock::Held
        {
            return Ok(());
        }
        real.forget_sizes(&modified)
    }

    pub(crate) fn stored_state(state_dir: &Path) -> Result<State> {
        disk::load(&state_dir.join(STATE_FILE))
    }

    pub(crate) fn save(&self) -> Result<()> {
        disk::save(&self.state_dir.join(STATE_FILE), &self.state)
    }

    pub(crate) fn places(&self) -> Places {
        Places {
            root: self.repo.root.clone(),
            copies: self.state_dir.join("originals"),
        }
    }

    pub(crate) fn is_guarded(&self, path: &GitPath) -> bool {
        self.guarded.iter().any(|guarded| path.is_within(guarded)) || state_files::include(path)
    }

    /// The guarded paths, and the bystanders, which are like them but are never rescued or reset.
    pub(crate) fn kept_apart(&self) -> Vec<GitPath> {
        let bystanders = state_files::ALL.map(|path| GitPath::new(path.as_bytes()));
        self.guarded.iter().cloned().chain(bystanders).collect()
    }

    /// A copy of the private index to work on.
    pub(crate) fn scratch_index(&self) -> Result<Index> {
        let scratch = Index::new(&self.repo, self.state_dir.join("scratch-index"));
        scratch.copy_from(&self.index)?;
        Ok(scratch)
    }

    /// Takes everything outside the private index, and every other branch, to be a person's.
    pub(crate) fn note_what_is_theirs(&mut self, mut survey: Survey) -> Result<()> {
        self.state.ignored.note(&self.repo, &self.index, &survey)?;
        survey
            .untracked
            .retain(|path| !self.is_guarded(path) && !self.state.ignored.covers(path));
        survey
            .untracked
            .retain(|path| !self.is_still_withheld(path));
        self.ignore_byproducts(&mut survey.untracked)?;
        self.ignore_what_is_being_written(&mut survey.untracked);
        self.note_nested(survey.repositories)?;
        for name in self.deleted_rescues()?.keys() {
            self.state.saved.remove(name);
        }
        self.state.cone = Some(Cone::of(&self.repo)?);
        self.note_flags()?;
        self.note_personal(survey.untracked)?;
        self.note_other_branches()?;
        self.save()
    }

    /// A log goes on changing with no agent at work, and a copy put in its place would cut its writer off.
    pub(crate) fn ignore_what_is_being_written(&mut self, untracked: &mut Vec<GitPath>) {
        if untracked.is_empty() {
            return;
        }
        let open = disk::files_being_written(&self.repo.root);
        for log in untracked.extract_if(.., |path| open.contains(&self.repo.root.join(&*path))) {
            self.state.personal.forget(&log);
            self.state.ignored.protect([log]);
        }
    }

    /// Writes the settings that [`crate::turn_identity`] names.
    pub(crate) fn write_turn_identity(&self) -> Result<()> {
        // A turn's commits reach no checkpoint, and no key is in that address's name.
        let identity = format!(
            "[committer]\nemail = {}\n[core]\nlogAllRefUpdates = true\n[commit]\ngpgSign = false\n",
            turn_address(&self.state_dir)
        );
        let repository = literal_pattern(self.repo.common_dir.as_os_str().as_bytes());
        let mut scope = Vec::new();
        for below in ["", "/worktrees/*"] {
            let rest = format!("{below}\"]\npath = {IDENTITY_FILE}\n");
            scope.extend([b"[includeIf \"gitdir:", &repository[..], rest.as_bytes()].concat());
        }
        for (name, text) in [(IDENTITY_FILE, identity.into_bytes()), (SCOPE_FILE, scope)] {
            let file = self.state_dir.join(name);
            if disk::read_if_present(&file)?.as_ref() != Some(&text) {
                fs::write(&file, text).at(&file)?;
            }
        }
        Ok(())
    }

    pub fn tree_editor(&self) -> TreeEditor<'_> {
        TreeEditor::new(&self.repo, &self.state_dir)
    }

    /// Makes in `ours` the changes from `fork` to `theirs`, except those to guarded files.
    pub(crate) fn merge(
        &self,
        fork: &Oid,
        ours: &Oid,
        theirs: &Oid,
        prefer: Prefer,
    ) -> Result<Merged> {
        self.tree_editor()
            .merge(fork, ours, theirs, prefer, |path| !self.is_guarded(path))
    }

    pub(crate) fn edited_tree(&self, treeish: &Oid, edits: &[Edit]) -> Result<Oid> {
        self.tree_editor().edited_tree(treeish, edits)
    }
}
