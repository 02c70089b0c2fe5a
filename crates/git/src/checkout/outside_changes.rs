//! Detecting changes to the checkout that neither Ralph nor a turn explains. They count as the user's, and stay.

pub mod refs;

use std::collections::BTreeSet;
use std::time::SystemTime;

use ralph_model::Oid;

use self::refs::RefState;
use super::Checkout;
use crate::disk::{self, changed_at, is_newer, was_moved_after};
use crate::error::Result;
use crate::path::{GitPath, names};
use crate::repo::ref_names::REFTABLE;
use crate::repo::tree_editor::merge::Prefer;

#[derive(Debug)]
pub struct OutsideChanges {
    pub refs: RefState,
    /// The files that changed after the run was last active, and are not as it left them.
    pub files: Vec<String>,
    /// Whether those files are all untracked, and nothing else has happened.
    pub are_only_untracked: bool,
    /// Whether live programs have them all open for writing, as with `> run.log`.
    pub are_all_open: bool,
    /// The snapshot, with those files as the run left them.
    pub tree: Oid,
    /// The commit that `tree` is on top of.
    pub(super) parent: Oid,
}

impl Checkout {
    /// Returns what the user has done, given that the run last knew the files as `recorded`, on top of `base`, and
    /// changed none after `since`. It changes no file and no ref.
    pub fn outside_changes(
        &mut self,
        base: &Oid,
        recorded: &Oid,
        since: SystemTime,
    ) -> Result<OutsideChanges> {
        let mut refs = self.ref_state(base)?;
        let since = self.switched_at()?.map_or(since, |at| since.min(at));
        let mut parent = base.clone();
        let is_intact = self.repo.has_tree(recorded)?;
        let mut expected = if is_intact { recorded } else { base }.clone();
        if refs != RefState::Own {
            parent = self.head()?.unwrap_or(parent);
            expected = self.merge(base, &parent, &expected, Prefer::Ours)?.tree;
            self.load_index(&parent)?;
        } else if let Some(operation) = self.repo.operation_begun_after(since)? {
            refs = RefState::Moved(format!("a {operation} was begun"));
            parent = self.head()?.unwrap_or(parent);
        }

        let now = self.snapshot()?;
        let root = &self.repo.root;
        let is_users = |path: &GitPath| {
            let was_moved = |folder| was_moved_after(&root.join(folder), since);
            is_newer(&root.join(path), since) || path.folders().any(was_moved)
        };
        let mut undoing = self.repo.edits(&now, &expected)?;
        undoing.retain(|edit| !self.is_guarded(&edit.path) && is_users(&edit.path));

        // Withheld files and new repositories are in no snapshot.
        let mut paths = self.state.withheld.disown(is_users);
        self.save_if(!paths.is_empty())?;
        paths.extend(undoing.iter().map(|edit| edit.path.clone()));
        paths.extend(self.new_repositories().into_iter().filter(is_users));
        paths.sort();
        paths.dedup();

        let are_only_untracked = refs == RefState::Own
            && undoing.iter().all(|edit| edit.new.is_none())
            && self.branch.is_at(base)
            && self.repo.index().tracked(&paths)?.is_empty();
        let are_all_open = are_only_untracked && !paths.is_empty() && {
            let open = disk::files_being_written(root);
            paths.iter().all(|path| open.contains(&root.join(path)))
        };
        let tree = self.edited_tree(&now, &undoing)?;
        Ok(OutsideChanges {
            refs,
            files: names(&paths),
            are_only_untracked,
            are_all_open,
            tree,
            parent,
        })
    }

    /// Returns when the user switched away. Any later change may be theirs, even if a turn was still running.
    fn switched_at(&self) -> Result<Option<SystemTime>> {
        // With a reftable, `HEAD` is a file that never changes.
        let files = [REFTABLE, "HEAD"].map(|file| self.repo.git_dir.join(file));
        if !self.branch.was_left_by_user()? {
            return Ok(None);
        }
        Ok(files.iter().find_map(|file| changed_at(file)))
    }

    /// Applies the commits up to `tip` to the files, if only the branch was moved, as from another worktree.
    pub fn catch_up_with(&mut self, base: &Oid, tip: &Oid) -> Result<()> {
        let git = self.repo.index().git("diff-index --cached -z --name-only");
        let applied = BTreeSet::from_iter(git.args([base.as_str(), "--"]).paths()?);
        let mut edits = self.repo.edits(base, tip)?;
        edits.retain(|edit| !applied.contains(&edit.path));
        if edits.is_empty() || self.head()?.as_ref() != Some(tip) {
            return Ok(());
        }
        self.load_index(tip)?;
        let now = self.snapshot()?;
        let merged = self.merge(base, &now, &self.edited_tree(base, &edits)?, Prefer::Theirs)?;
        if !merged.conflicts.is_empty() {
            self.rescue("moved", "Save the tree from before the branch was moved")?;
        }
        self.move_files(&now, &merged.tree)?;
        self.sync_indexes(tip)
    }
}
