//! Changing the files in the working tree. Only what the last snapshot holds is ever overwritten or removed.

use std::collections::BTreeSet;
use std::fs;

use ralph_model::Oid;

use super::Checkout;
use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, joined, names};
use crate::repo::index::Index;
use crate::repo::locks;
use crate::repo::status::Survey;
use crate::repo::tree_editor::merge::Prefer;
use crate::repo::trees::{Edit, Entry};

impl Checkout {
    /// Takes the branch, the indexes and the files to `commit`, gives back a person's files, and returns
    /// the tree. The caller has rescued the work. Guarded files that `commit` lacks stay on disk.
    pub fn reset(&mut self, commit: &Oid) -> Result<Oid> {
        self.unswap()?;
        locks::clear_stale(&self.repo, &self.branch)?;
        self.restore_and_tell()?;
        self.discard_for(commit)?;
        let guarded = self.index.list("ls-files -z -m", &self.guarded)?;
        self.check_out(&self.index, &guarded)?;
        self.known.published = None;
        self.return_to(commit)?;

        self.review_personal()?;
        self.give_back(&self.state.personal.touched())?;
        self.indexed_tree()
    }

    /// Puts `HEAD`, the branch and the indexes at `commit`. The files stay as they are.
    pub(crate) fn return_to(&mut self, commit: &Oid) -> Result<()> {
        let tip = self.repo.tip(&self.branch)?;
        self.recheck_refs()?;
        self.repo.abandon_operations()?;
        self.repo.move_branch(&self.branch, tip.as_ref(), commit)?;
        self.repo.attach_head(&self.branch)?;
        self.settle(commit)?;
        if self.state.returning.take().is_some() {
            self.save()
        } else {
            Ok(())
        }
    }

    /// Moves the files to `treeish`, dropping work. What only that work's `.gitignore` hid is in no rescue,
    /// so it can be neither removed nor left for the next commit to sweep up.
    fn discard_for(&mut self, treeish: &Oid) -> Result<()> {
        let now = self.snapshot()?;
        self.quarantine()?;
        if self
            .repo
            .edits(&now, treeish)?
            .iter()
            .any(|edit| edit.path.is_ignore_file())
        {
            let hidden = Survey::of(&self.index)?.ignored.into_iter();
            self.state
                .ignored
                .protect(hidden.filter(|path| !self.state.personal.contains(path)));
            self.save()?;
        }
        self.move_files(&now, treeish)
    }

    /// Of these files of a person's, gives back the ones that the private index does not hold.
    fn give_back(&mut self, paths: &[GitPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let tracked: BTreeSet<_> = self.index.list("ls-files -z", paths)?.into_iter().collect();
        self.state.personal.mark_committed(&tracked);
        self.make_writable(paths)?;
        let places = self.places();
        for path in paths.iter().filter(|path| !tracked.contains(*path)) {
            self.state.personal.give_back(&places, path)?;
        }
        self.save()
    }

    /// Makes the files and the private index, which are at the snapshot `from`, hold `to`. Guarded files
    /// are left as they are on disk.
    pub(crate) fn move_files(&mut self, from: &Oid, to: &Oid) -> Result<()> {
        let mut edits = self.repo.edits(from, to)?;
        if edits.is_empty() {
            return Ok(());
        }
        self.move_submodules(from, to)?;
        edits.retain(|edit| !self.is_guarded(&edit.path));
        self.quarantine_if(|path| edits.iter().any(|edit| edit.path.is_within(path)))?;
        self.make_writable(edits.iter().map(|edit| &edit.path))?;
        let is_submodule = |entry: &Option<Entry>| entry.as_ref().is_some_and(Entry::is_submodule);
        for edit in edits
            .iter()
            .filter(|edit| edit.new.is_none() && !is_submodule(&edit.old))
        {
            disk::remove_and_prune(&self.repo.root, &edit.path)?;
        }
        // The private index changes last, so that a second try can still tell whose each file is.
        let scratch = self.scratch_index()?;
        scratch.read(to)?;
        let differing: BTreeSet<_> = scratch.git("ls-files -z -m").paths()?.into_iter().collect();
        let mut written = Vec::new();
        for Edit { path, old, new } in edits {
            match &new {
                Some(entry) if entry.is_submodule() && is_submodule(&old) => {}
                Some(_) if differing.contains(&path) || self.is_beyond_git(&path) => {
                    if old.is_none() || is_submodule(&old) {
                        self.set_aside(&path)?;
                    }
                    written.push(path);
                }
                _ => {}
            }
        }
        self.check_out(&scratch, &written)?;
        scratch.refresh()?;
        self.known.tree = None;
        self.known.commit = None;
        self.known.committable.clear();
        self.index.copy_from(&scratch)?;
        self.known.tree = Some(self.repo.tree_of(to)?);
        Ok(())
    }

    pub(crate) fn check_out(&self, index: &Index, paths: &[GitPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let files = self.repo.files(paths);
        disk::rewrite(&files, || {
            index
                .git("checkout-index -f -u -z --stdin")
                .input(joined(paths))
                .run()
        })?;
        disk::persist(&files)
    }

    /// Renames whatever is in the way of a file at `path`. It is in no snapshot, so nothing else has it.
    fn set_aside(&mut self, path: &GitPath) -> Result<()> {
        let root = &self.repo.root;
        let occupant = disk::obstacle_above(root, path).unwrap_or_else(|| path.clone());
        let place = root.join(&occupant);
        if !disk::exists(&place) || fs::remove_dir(&place).is_ok() {
            return Ok(());
        }
        let mut aside = occupant;
        while disk::exists(&root.join(&aside)) {
            aside = GitPath::new(&[aside.bytes(), b".ralph-kept"].concat());
        }
        self.state.screened.notes.push(format!(
            "What was in the way of the commit's {path} is now {aside}."
        ));
        self.state.ignored.protect([aside.clone()]);
        self.state.personal.mark_committed(&[path.clone()].into());
        self.save()?;
        fs::rename(&place, root.join(aside)).at(&place)
    }

    /// Goes to the commit `onto`, and makes there, uncommitted, the changes from `fork` to `work`. Files in
    /// which they conflict stay as `onto` has them, and are returned. The caller has rescued the work.
    pub fn replay(&mut self, fork: &Oid, work: &Oid, onto: &Oid) -> Result<Vec<String>> {
        let merged = self.merge(fork, onto, work, Prefer::Ours)?;
        self.return_to(onto)?;
        let now = self.snapshot()?;
        self.bring_into_cone(&now, &merged.tree)?;
        self.move_files(&now, &merged.tree)?;
        Ok(names(&merged.conflicts))
    }
}
