//! Fast-forwarding a branch of the user's, and the working tree that has it checked out.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use ralph_model::Oid;

use crate::disk;
use crate::error::{At, Result};
use crate::path::{GitPath, names};
use crate::repo::index::Index;
use crate::repo::ref_names::branch_ref;
use crate::repo::trees::Edit;
use crate::repo::{Repo, locks};

/// The files in which git names the branch that a rebase or a bisection will return to.
const RETURNS_TO: [(&str, &str); 3] = [
    ("rebase-merge/head-name", "rebase"),
    ("rebase-apply/head-name", "rebase"),
    ("BISECT_START", "bisection"),
];

/// What came of a fast-forward. Unless it is merged, nothing has changed.
#[derive(Debug, PartialEq, Eq)]
pub enum MergeOutcome {
    Merged,
    /// The branch is no longer where it was.
    Moved,
    /// A merge, a rebase or the like is under way on the branch.
    InProgress(&'static str),
    /// These uncommitted or untracked files would be overwritten.
    InTheWay(Vec<String>),
}

/// How a working tree stands to the edits of a fast-forward.
#[derive(Default)]
struct Sorted {
    /// The user's files that would be lost.
    in_the_way: BTreeSet<GitPath>,
    /// The edits that are on disk already.
    written: Vec<Edit>,
    /// The edits to uncommitted files that the work began with.
    superseding: Vec<Edit>,
}

impl Repo {
    /// Returns the working tree that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        if self.current_branch()?.as_deref() == Some(branch) {
            return Ok(Some(self.root.clone()));
        }
        let elsewhere = self.branches()?.remove(branch).and_then(|it| it.elsewhere);
        Ok(elsewhere.filter(|place| disk::exists(&place.join(".git"))))
    }

    /// Moves `branch` from `from` to its descendant `to`. If it is checked out here, the files follow, and
    /// uncommitted changes stay. A try that was cut short is completed.
    ///
    /// The folder `taken` has the files that the work began with. One that is still the same here is replaced.
    pub fn fast_forward(
        &self,
        branch: &str,
        from: &Oid,
        to: &Oid,
        taken: &Path,
    ) -> Result<MergeOutcome> {
        let _alone = self.lock_merges()?;
        match self.tip(branch)? {
            Some(tip) if tip == *from => {}
            Some(tip) if self.is_ancestor(to, &tip)? => return Ok(MergeOutcome::Merged),
            _ => return Ok(MergeOutcome::Moved),
        }
        if let Some(operation) = self.operation_returning_to(branch)? {
            return Ok(MergeOutcome::InProgress(operation));
        }
        let is_here = self.current_branch()?.as_deref() == Some(branch);
        let mut replaced = Vec::new();
        if is_here {
            if let Some(operation) = self.operation_in_progress()? {
                return Ok(MergeOutcome::InProgress(operation));
            }
            locks::clear_stale(self, branch)?;
            let sorted = self.sort_out(from, to, taken)?;
            if !sorted.in_the_way.is_empty() {
                return Ok(MergeOutcome::InTheWay(names(&sorted.in_the_way)));
            }
            self.index().apply(&sorted.written)?;
            if !sorted.superseding.is_empty() {
                self.index().apply(&sorted.superseding)?;
                replaced.extend(sorted.superseding.into_iter().map(|edit| edit.path));
                self.index().check_out(&replaced)?;
            }
            // The files come first. Were the branch ahead of them, the user's next commit would undo the work.
            self.switch_files(from, to)?;
        }
        let Err(error) = self.move_branch(branch, Some(from), to) else {
            return Ok(MergeOutcome::Merged);
        };
        if is_here {
            self.switch_files(to, from)?;
            for path in &replaced {
                disk::copy(&taken.join(path), &self.file(path))?;
            }
        }
        match self.tip(branch)?.as_ref() == Some(from) {
            true => Err(error),
            false => Ok(MergeOutcome::Moved),
        }
    }

    fn switch_files(&self, from: &Oid, to: &Oid) -> Result<()> {
        let index = self.index();
        index.refresh()?;
        index.git("read-tree -m -u").oids([from, to]).run()?;
        let mut files = self.files(&Vec::from_iter(self.edited_paths(from, to)?));
        files.retain(|file| disk::metadata(file).is_some_and(|it| it.is_file()));
        files.push(index.file);
        disk::persist(&files)
    }

    /// Looks at the user's changes to what differs between the two commits.
    fn sort_out(&self, from: &Oid, to: &Oid, taken: &Path) -> Result<Sorted> {
        let real = self.index();
        let staged_unlike = |commit| {
            let git = real.git("diff-index --cached -z --name-only --no-renames");
            git.oids([commit])
                .arg("--")
                .paths()
                .map(BTreeSet::from_iter)
        };
        let staged = &staged_unlike(from)? & &staged_unlike(to)?;
        let dirty = BTreeSet::from_iter(self.dirty_paths()?);
        let folder = tempfile::tempdir_in(&self.git_dir).at(&self.git_dir)?;
        let target = Index::new(self, folder.path().join("index"));
        target.copy_from(&real)?;
        target.read(to)?;
        let unlike_target = target.modified()?;

        let unlike_index = real.modified()?;
        let is_as_taken = |path: &GitPath| -> Result<bool> {
            let (file, copy) = (self.file(path), taken.join(path));
            // A third version may be staged.
            let has_another = staged.contains(path) && unlike_index.contains(path);
            let is_file = disk::metadata(&file).is_some_and(|it| it.is_file());
            Ok(is_file
                && !has_another
                && disk::metadata(&copy).is_some_and(|it| it.is_file())
                && disk::read_if_present(&file)? == disk::read_if_present(&copy)?)
        };

        let mut sorted = Sorted::default();
        let mut occupied = Vec::new();
        for edit in self.edits(from, to)? {
            let is_written = match edit.new {
                Some(_) => self.exists(&edit.path) && !unlike_target.contains(&edit.path),
                None => !self.exists(&edit.path),
            };
            if edit.is_submodule() && edit.was_submodule() {
                continue;
            }
            if is_written && !staged.contains(&edit.path) {
                sorted.written.push(edit);
            } else if edit.new.is_some()
                && (edit.old.is_none() || dirty.contains(&edit.path))
                && is_as_taken(&edit.path)?
            {
                sorted.superseding.push(edit);
            } else if dirty.contains(&edit.path) {
                sorted.in_the_way.insert(edit.path);
            } else if edit.old.is_none() {
                occupied.extend(self.occupant(&edit.path));
            }
        }
        // Ignored files too, which git itself would overwrite.
        sorted
            .in_the_way
            .extend(real.list("ls-files -z -o", &occupied)?);
        Ok(sorted)
    }

    /// Returns the operation, in any working tree, that has left `branch` for a while and expects it where it was.
    fn operation_returning_to(&self, branch: &str) -> Result<Option<&'static str>> {
        let linked = self.common_dir.join("worktrees");
        let mut git_dirs = vec![self.common_dir.clone()];
        if disk::is_folder(&linked) {
            git_dirs.extend(
                disk::entries(&linked)?
                    .into_iter()
                    .filter(|it| disk::is_folder(it)),
            );
        }
        for git_dir in git_dirs {
            for (file, operation) in RETURNS_TO {
                let name = disk::read_text(&git_dir.join(file))?;
                if [branch, &branch_ref(branch)].contains(&name.trim_end()) {
                    return Ok(Some(operation));
                }
            }
        }
        Ok(None)
    }

    /// Keeps other runs from merging in this repository until the file is closed.
    fn lock_merges(&self) -> Result<File> {
        let folder = self.common_dir.join("ralph");
        disk::create_folder(&folder)?;
        let path = folder.join("merging");
        let file = File::create(&path).at(&path)?;
        file.lock().at(&path).map(|()| file)
    }
}
