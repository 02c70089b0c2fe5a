//! Three-way merges of trees, away from the working tree.
//!
//! `git merge-tree` would guess at renames, run the user's merge drivers and leave conflict markers. Here
//! each file either merges cleanly or is wholly one side's.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use ralph_model::Oid;

use super::TreeEditor;
use crate::disk;
use crate::error::{At, Error, Result};
use crate::path::GitPath;
use crate::repo::trees::{Edit, TreeEntry};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefer {
    Ours,
    Theirs,
}

pub struct Merged {
    pub tree: Oid,
    pub conflicts: Vec<GitPath>,
}

impl TreeEditor<'_> {
    /// Applies to `ours` the changes from `fork` to `theirs`, in the files that `includes` picks.
    pub(crate) fn merge(
        &self,
        fork: &Oid,
        ours: &Oid,
        theirs: &Oid,
        prefer: Prefer,
        includes: impl Fn(&GitPath) -> bool,
    ) -> Result<Merged> {
        let our_edits = self.repo.new_entries(fork, ours)?;
        let mut their_edits = self.repo.edits(fork, theirs)?;
        their_edits.retain(|edit| includes(&edit.path));
        let mut edits = Vec::new();
        let mut conflicts = Vec::new();
        for edit in their_edits {
            let merged = match our_edits.get(&edit.path) {
                Some(ours) if *ours == edit.new => continue,
                Some(ours) => self.merge_file(&edit, ours.as_ref())?.map(Some),
                None if edit.new.is_some() && is_file_and_folder(&edit.path, &our_edits) => None,
                None => Some(edit.new.clone()),
            };
            match merged {
                Some(new) => edits.push(Edit { new, ..edit }),
                None => {
                    conflicts.push(edit.path.clone());
                    edits.extend((prefer == Prefer::Theirs).then_some(edit));
                }
            }
        }
        let tree = self.edited_tree(ours, &edits)?;
        Ok(Merged { tree, conflicts })
    }

    /// Merges the two sides' versions of one file. Returns None if they conflict.
    fn merge_file(&self, theirs: &Edit, ours: Option<&TreeEntry>) -> Result<Option<TreeEntry>> {
        let (Some(fork), Some(ours), Some(theirs)) = (&theirs.old, ours, &theirs.new) else {
            return Ok(None);
        };
        if ![fork, ours, theirs].into_iter().all(TreeEntry::is_file) {
            return Ok(None);
        }
        let files = self.write_sides([Some(ours), Some(fork), Some(theirs)])?;
        // Git exits with the number of conflicts, and refuses binary files.
        let Some(content) = self
            .repo
            .git("merge-file -q -p")
            .args(&files)
            .bytes_if_successful()?
        else {
            return Ok(None);
        };
        let oid = self.repo.write_blob(&content)?;
        let mode = if ours.mode == fork.mode { theirs } else { ours }.mode;
        Ok(Some(TreeEntry { mode, oid }))
    }

    /// Returns the tree of `merged`, which has our side of each conflict, with both sides of those in text files,
    /// between conflict markers.
    pub(crate) fn with_markers(&self, merged: &Merged, fork: &Oid, theirs: &Oid) -> Result<Oid> {
        let mut edits = Vec::new();
        for path in &merged.conflicts {
            let file =
                |tree| Ok::<_, Error>(self.repo.entry(tree, path)?.filter(TreeEntry::is_file));
            let (Some(ours), Some(theirs)) = (file(&merged.tree)?, file(theirs)?) else {
                continue;
            };
            let files = self.write_sides([Some(&ours), file(fork)?.as_ref(), Some(&theirs)])?;
            // It writes to the first file, and leaves a binary one as it is.
            let git = self.repo.git("merge-file -q -L base -L before -L work");
            git.args(&files).bytes_if_successful()?;
            let oid = self.repo.write_blob(&fs::read(&files[0]).at(&files[0])?)?;
            edits.push(Edit {
                path: path.clone(),
                new: Some(TreeEntry { oid, ..ours }),
                old: Some(ours),
            });
        }
        self.edited_tree(&merged.tree, &edits)
    }

    /// Writes our, the fork's and their version of a file for `git merge-file`.
    fn write_sides(&self, sides: [Option<&TreeEntry>; 3]) -> Result<[PathBuf; 3]> {
        let files =
            ["ours", "fork", "theirs"].map(|side| self.scratch.join(format!("merge-{side}")));
        for (file, entry) in files.iter().zip(sides) {
            let content = entry.map(|it| self.repo.git("cat-file blob").oids([&it.oid]).bytes());
            disk::write(file, content.transpose()?.unwrap_or_default())?;
        }
        Ok(files)
    }
}

/// Whether a file at `path` clashes with one that the other side has put above or below it.
fn is_file_and_folder(path: &GitPath, other: &BTreeMap<GitPath, Option<TreeEntry>>) -> bool {
    let first_below = GitPath::new(&[path.bytes(), b"/"].concat());
    let mut below = other
        .range(first_below..)
        .take_while(|(inner, _)| inner.is_within(path));
    below.any(|(_, entry)| entry.is_some())
        || path
            .folders()
            .any(|folder| matches!(other.get(&folder), Some(Some(_))))
}
