//! Rolling the working tree back, or moving it to another tree. Only what the last snapshot holds is ever
//! overwritten or removed.

use std::fs;

use ralph_model::Oid;

use super::Checkout;
use crate::confined::Left;
use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, names};
use crate::repo::tree_editor::merge::Prefer;

impl Checkout {
    /// Moves the branch, the indexes and the files to `commit`, restores the user's files, and returns the tree.
    /// The caller has rescued the work. Guarded files that `commit` lacks stay on disk.
    pub fn reset(&mut self, commit: &Oid) -> Result<Oid> {
        self.unswap()?;
        self.branch.clear_stale_locks()?;
        self.restore_and_note()?;
        self.discard_for(commit)?;
        let guarded = self.index.list("ls-files -z -m", &self.guarded)?;
        self.index.check_out(&guarded)?;
        self.cache.published = None;
        self.return_to(commit)?;

        self.review_user_files()?;
        self.restore_originals(&self.state.user_files.touched())?;
        self.indexed_tree()
    }

    /// Puts `HEAD`, the branch and the indexes at `commit`. The files stay as they are.
    pub(super) fn return_to(&mut self, commit: &Oid) -> Result<()> {
        let tip = self.branch.tip()?;
        Left::forget(&self.state_dir)?;
        self.recheck_refs()?;
        self.repo.abandon_operations()?;
        self.branch.move_to(tip.as_ref(), commit)?;
        self.repo.attach_head(&self.branch.name)?;
        self.sync_indexes(commit)?;
        let was_returning = self.state.returning.take().is_some();
        self.save_if(was_returning)
    }

    /// Moves the files to `treeish`, dropping work. What only that work's `.gitignore` hid is in no rescue, so it
    /// stays ignored: it may be neither removed nor committed.
    pub(super) fn discard_for(&mut self, treeish: &Oid) -> Result<()> {
        let now = self.snapshot()?;
        self.quarantine()?;
        let edited = self.repo.edited_paths(&now, treeish)?;
        if edited.iter().any(GitPath::is_ignore_file) {
            let mut hidden = self.index.unindexed()?.ignored;
            hidden.retain(|path| !self.state.user_files.contains(path));
            self.state.ignored.protect(hidden);
            self.save()?;
        }
        self.move_files(&now, treeish)
    }

    /// Restores those of these files of the user's that the private index does not hold.
    fn restore_originals(&mut self, paths: &[GitPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let tracked = self.index.tracked(paths)?;
        self.state.user_files.mark_committed(&tracked);
        self.make_writable(paths)?;
        for path in paths.iter().filter(|path| !tracked.contains(*path)) {
            self.restore_original(path)?;
        }
        self.save()
    }

    /// Makes the files and the private index, which are at the snapshot `from`, hold `to`. Guarded files
    /// are left as they are on disk.
    pub(super) fn move_files(&mut self, from: &Oid, to: &Oid) -> Result<()> {
        let mut edits = self.repo.edits(from, to)?;
        if edits.is_empty() {
            return Ok(());
        }
        self.move_submodules(from, to)?;
        edits.retain(|edit| !self.is_guarded(&edit.path));
        self.quarantine_if(|path| edits.iter().any(|edit| edit.path.is_within(path)))?;
        self.make_writable(&Vec::from_iter(edits.iter().map(|it| it.path.clone())))?;
        for edit in &edits {
            if edit.new.is_none() && !edit.was_submodule() {
                self.repo.remove_and_prune(&edit.path)?;
            }
        }
        // The private index changes last, so that a second try can still tell the user's files from the work.
        let scratch = self.scratch_index()?;
        scratch.read(to)?;
        let differing = scratch.modified()?;
        edits.retain(|edit| edit.new.is_some() && !(edit.was_submodule() && edit.is_submodule()));
        let mut written = Vec::new();
        for edit in edits {
            if differing.contains(&edit.path) || self.is_unreachable(&edit.path) {
                if edit.old.is_none() || edit.was_submodule() {
                    self.set_aside(&edit.path)?;
                }
                written.push(edit.path);
            }
        }
        scratch.check_out(&written)?;
        scratch.refresh()?;
        self.cache.forget_index();
        self.cache.committable.clear();
        self.index.copy_from(&scratch)?;
        self.cache.tree = Some(self.repo.tree_of(to)?);
        Ok(())
    }

    /// Renames whatever is in the way of a file at `path`. No snapshot has that, so it must not be removed.
    fn set_aside(&mut self, path: &GitPath) -> Result<()> {
        let occupant = self
            .repo
            .obstacle_above(path)
            .unwrap_or_else(|| path.clone());
        let place = self.repo.file(&occupant);
        if !disk::exists(&place) || fs::remove_dir(&place).is_ok() {
            return Ok(());
        }
        let mut aside = occupant;
        while self.repo.exists(&aside) {
            aside = GitPath::new(&[aside.bytes(), b".ralph-kept"].concat());
        }
        self.notes.push(format!(
            "What was in the way of the commit's {path} is now {aside}."
        ));
        self.state.ignored.protect([aside.clone()]);
        self.state.user_files.mark_committed(&[path.clone()].into());
        self.save()?;
        fs::rename(&place, self.repo.file(aside)).at(&place)
    }

    /// Goes to the commit `onto`, and applies the changes from `fork` to `work` there, uncommitted. Returns the
    /// files in which they conflict, which stay as `onto` has them. The caller has rescued the work.
    pub fn replay(&mut self, fork: &Oid, work: &Oid, onto: &Oid) -> Result<Vec<String>> {
        let merged = self.merge(fork, onto, work, Prefer::Ours)?;
        self.return_to(onto)?;
        let now = self.snapshot()?;
        self.bring_into_cone(&now, &merged.tree)?;
        self.move_files(&now, &merged.tree)?;
        Ok(names(&merged.conflicts))
    }
}
