//! Tracked files that the user has told git not to look at, with `--skip-worktree` or `--assume-unchanged`.
//!
//! A file with local edits stays hidden from snapshots, since those edits are the user's. Any other is watched like
//! the rest, so an agent's edit to it is work. The real index keeps the flags that the user set.

use std::collections::BTreeSet;
use std::mem;
use std::path::PathBuf;

use ralph_model::text;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk::{self, Stamp};
use crate::error::Result;
use crate::path::GitPath;
use crate::repo::index::{Index, SKIP, UNSKIP};

const ASSUME: &str = "update-index --assume-unchanged -z --stdin";
const UNASSUME: &str = "update-index --no-assume-unchanged -z --stdin";

#[derive(Serialize, Deserialize)]
pub(super) struct Flagged {
    path: GitPath,
    is_skipped: bool,
    is_assumed: bool,
    /// If the user has edited the file: where their version is kept, and the stamp that the file last had.
    edit: Option<(PathBuf, Option<Stamp>)>,
}

/// Runs `words` on those of `files` that `index` has.
fn mark<'a>(
    index: &Index,
    words: &'static str,
    files: impl IntoIterator<Item = &'a Flagged>,
) -> Result<()> {
    let paths: Vec<_> = files.into_iter().map(|file| file.path.clone()).collect();
    index.run_on(words, &index.list("ls-files -z", &paths)?)
}

fn unmark(index: &Index, files: &[Flagged]) -> Result<()> {
    mark(index, UNSKIP, files)?;
    mark(index, UNASSUME, files)
}

impl Checkout {
    /// Returns the flagged files in the output of `ls-files -v`, except those that a sparse checkout leaves out.
    pub(super) fn flagged(&self, listed: &[GitPath]) -> Vec<Flagged> {
        let parse = |entry: &GitPath| {
            let [tag @ (b'S' | b's' | b'h'), b' ', path @ ..] = entry.bytes() else {
                return None;
            };
            let file = Flagged {
                path: GitPath::new(path),
                is_skipped: *tag != b'h',
                is_assumed: *tag != b'S',
                edit: None,
            };
            (!(file.is_skipped && self.was_sparse())).then_some(file)
        };
        listed.iter().filter_map(parse).collect()
    }

    /// Returns those of `files` that are not on disk as the last snapshot has them.
    pub(super) fn hidden_edits(&self, files: &[Flagged]) -> Result<BTreeSet<GitPath>> {
        if files.is_empty() {
            return Ok(BTreeSet::new());
        }
        let scratch = self.scratch_index()?;
        unmark(&scratch, files)?;
        let mut paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        paths.retain(|path| !self.is_guarded(path));
        Ok(BTreeSet::from_iter(scratch.list("ls-files -z -m", &paths)?))
    }

    /// Records the flags in the real index as the user's.
    pub(super) fn record_flags(&mut self) -> Result<()> {
        let mut files = self.flagged(&self.repo.index().git("ls-files -z -v").paths()?);
        if files.is_empty() {
            return disk::remove(&self.flags_file());
        }
        let edited = self.hidden_edits(&files)?;
        for file in files.iter_mut().filter(|file| edited.contains(&file.path)) {
            let place = self.repo.file(&file.path);
            let version = text::digest(&disk::read_if_present(&place)?.unwrap_or_default());
            let folder = self.state_dir.join(format!("hidden-edits/{version:x}"));
            let copy = folder.join(&file.path);
            if disk::exists(&place) && !disk::is_folder(&place) {
                disk::copy(&place, &copy)?;
            }
            file.edit = Some((copy, Stamp::of(&place)));
        }
        disk::save(&self.flags_file(), &files)?;
        let (hidden, watched): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.edit.is_some());
        unmark(&self.index, &watched)?;
        // Git drops the other flag when a commit changes the file, which would then be overwritten.
        mark(
            &self.index,
            SKIP,
            hidden.iter().filter(|_| !self.was_sparse()),
        )
    }

    /// Makes the private index the real one, with the user's flags. Returns false if a live process holds the lock.
    pub(super) fn publish_index(&self) -> Result<bool> {
        let files = self.recorded_flags()?;
        if files.is_empty() {
            return self.index.publish();
        }
        let scratch = self.scratch_index()?;
        mark(&scratch, UNSKIP, files.iter().filter(|it| !it.is_skipped))?;
        mark(&scratch, SKIP, files.iter().filter(|it| it.is_skipped))?;
        mark(&scratch, ASSUME, files.iter().filter(|it| it.is_assumed))?;
        scratch.publish()
    }

    /// Adds a note for each change to a file that holds the user's hidden edits.
    pub(super) fn report_hidden_edits(&mut self) -> Result<()> {
        let mut files = self.recorded_flags()?;
        let mut notes = Vec::new();
        for Flagged { path, edit, .. } in &mut files {
            let Some((copy, stamp)) = edit else { continue };
            let place = self.repo.file(&*path);
            let now = Stamp::of(&place);
            let is_touched = mem::replace(stamp, now) != now;
            if is_touched && disk::exists(copy) && !disk::are_alike(&place, copy) {
                notes.push(format!(
                    "{path} was changed during the run. It has local edits of yours that git is told to skip, so no \
                     checkpoint has the change. Your version is saved as {}.",
                    copy.display()
                ));
            }
        }
        if notes.is_empty() {
            return Ok(());
        }
        self.notes.extend(notes);
        disk::save(&self.flags_file(), &files)
    }

    fn recorded_flags(&self) -> Result<Vec<Flagged>> {
        Ok(disk::load_if_present(&self.flags_file())?.unwrap_or_default())
    }

    fn flags_file(&self) -> PathBuf {
        self.state_dir.join("flags.json")
    }
}
