//! Three-way merges of trees, away from the working tree.
//!
//! `git merge-tree` would guess at renames, run the user's merge drivers and leave conflict markers. Here
//! each file either merges cleanly or is wholly one side's.

use std::collections::BTreeMap;
use std::fs;

use ralph_model::Oid;

use super::TreeEditor;
use crate::error::{At, Error, Result};
use crate::path::GitPath;
use crate::repo::trees::{Edit, Entry};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Prefer {
    Ours,
    Theirs,
}

pub(crate) struct Merged {
    pub tree: Oid,
    pub conflicts: Vec<GitPath>,
}

impl TreeEditor<'_> {
    /// Makes in `ours` the changes from `fork` to `theirs`, in the files that `is_wanted` picks.
    pub(crate) fn merge(
        &self,
        fork: &Oid,
        ours: &Oid,
        theirs: &Oid,
        prefer: Prefer,
        is_wanted: impl Fn(&GitPath) -> bool,
    ) -> Result<Merged> {
        let our_edits: BTreeMap<_, _> = self
            .repo
            .edits(fork, ours)?
            .into_iter()
            .map(|edit| (edit.path, edit.new))
            .collect();
        let mut edits = Vec::new();
        let mut conflicts = Vec::new();
        for edit in self
            .repo
            .edits(fork, theirs)?
            .into_iter()
            .filter(|edit| is_wanted(&edit.path))
        {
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
        Ok(Merged {
            tree: self.edited_tree(ours, &edits)?,
            conflicts,
        })
    }

    /// None if the two sides conflict.
    fn merge_file(&self, theirs: &Edit, ours: Option<&Entry>) -> Result<Option<Entry>> {
        let (Some(fork), Some(ours), Some(theirs)) = (&theirs.old, ours, &theirs.new) else {
            return Ok(None);
        };
        if ![fork, ours, theirs].into_iter().all(Entry::is_file) {
            return Ok(None);
        }
        let files =
            ["ours", "fork", "theirs"].map(|side| self.state_dir.join(format!("merge-{side}")));
        for (file, entry) in files.iter().zip([ours, fork, theirs]) {
            fs::write(
                file,
                self.repo.git("cat-file blob").oids([&entry.oid]).bytes()?,
            )
            .at(file)?;
        }
        let content = match self.repo.git("merge-file -q -p").args(&files).bytes() {
            // It exits with the number of conflicts, and refuses binary files.
            Err(Error::Failed { .. }) => return Ok(None),
            other => other?,
        };
        let oid = self
            .repo
            .git("hash-object -w --no-filters --stdin")
            .input(content)
            .oid()?;
        Ok(Some(Entry {
            mode: if ours.mode == fork.mode {
                theirs.mode
            } else {
                ours.mode
            },
            oid,
        }))
    }
}

/// Whether a file at `path` clashes with one that the other side has put above or below it.
fn is_file_and_folder(path: &GitPath, other: &BTreeMap<GitPath, Option<Entry>>) -> bool {
    let first_below = GitPath::new(&[path.bytes(), b"/"].concat());
    let mut below = other
        .range(first_below..)
        .take_while(|(inner, _)| inner.is_within(path));
    below.any(|(_, entry)| entry.is_some())
        || path
            .folders()
            .any(|folder| matches!(other.get(folder), Some(Some(_))))
}
