//! Tracked files that a person has told git not to look at, with `--skip-worktree` or `--assume-unchanged`.
//!
//! A file with local edits stays hidden from snapshots, since those edits are the person's. Any other is watched
//! like the rest, so an agent's edit to it is work. The real index keeps the flags that the person set.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ralph_model::text;
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk::{self, Stamp};
use crate::error::Result;
use crate::path::{GitPath, joined};
use crate::repo::index::Index;

const SKIP: &str = "update-index --skip-worktree -z --stdin";
const UNSKIP: &str = "update-index --no-skip-worktree -z --stdin";
const ASSUME: &str = "update-index --assume-unchanged -z --stdin";
const UNASSUME: &str = "update-index --no-assume-unchanged -z --stdin";

#[derive(Serialize, Deserialize)]
pub(crate) struct Flagged {
    path: GitPath,
    is_skipped: bool,
    is_assumed: bool,
    /// If the person has edited it: where their version is kept, and the file as it was last seen.
    edit: Option<(PathBuf, Option<Stamp>)>,
}

impl Index {
    fn mark<'a>(
        &self,
        words: &'static str,
        files: impl IntoIterator<Item = &'a Flagged>,
    ) -> Result<()> {
        let paths: Vec<_> = files.into_iter().map(|file| file.path.clone()).collect();
        let tracked = self.list("ls-files -z", &paths)?;
        if tracked.is_empty() {
            Ok(())
        } else {
            self.git(words).input(joined(&tracked)).run()
        }
    }

    fn unmark(&self, files: &[Flagged]) -> Result<()> {
        self.mark(UNSKIP, files)?;
        self.mark(UNASSUME, files)
    }
}

impl Checkout {
    /// The flagged files in the output of `ls-files -v`. What a sparse checkout leaves out is not among them.
    pub(crate) fn flagged(&self, listed: &[GitPath]) -> Vec<Flagged> {
        let flagged = listed.iter().filter_map(|entry| {
            let [tag @ (b'S' | b's' | b'h'), b' ', path @ ..] = entry.bytes() else {
                return None;
            };
            let is_skipped = *tag != b'h';
            let is_assumed = *tag != b'S';
            Some(Flagged {
                path: GitPath::new(path),
                is_skipped,
                is_assumed,
                edit: None,
            })
        });
        flagged
            .filter(|file| !(file.is_skipped && self.was_sparse()))
            .collect()
    }

    /// Those of `files` that are not on disk as the last snapshot has them.
    pub(crate) fn hidden_edits(&self, files: &[Flagged]) -> Result<BTreeSet<GitPath>> {
        if files.is_empty() {
            return Ok(BTreeSet::new());
        }
        let scratch = self.scratch_index()?;
        scratch.unmark(files)?;
        let paths: Vec<_> = files
            .iter()
            .map(|file| file.path.clone())
            .filter(|path| !self.is_guarded(path))
            .collect();
        Ok(scratch
            .list("ls-files -z -m", &paths)?
            .into_iter()
            .collect())
    }

    /// Takes the flags in the real index to be a person's.
    pub(crate) fn note_flags(&mut self) -> Result<()> {
        let mut files = self.flagged(&Index::real(&self.repo).git("ls-files -z -v").paths()?);
        if files.is_empty() {
            return disk::remove(&self.flags_file());
        }
        let edited = self.hidden_edits(&files)?;
        for file in files.iter_mut().filter(|file| edited.contains(&file.path)) {
            let place = self.repo.root.join(&file.path);
            let version = text::digest(&disk::read_if_present(&place)?.unwrap_or_default());
            let copy = self
                .state_dir
                .join(format!("hidden-edits/{version:x}"))
                .join(&file.path);
            if disk::exists(&place) && !disk::is_folder(&place) {
                disk::copy(&place, &copy)?;
            }
            file.edit = Some((copy, Stamp::of(&place)));
        }
        disk::save(&self.flags_file(), &files)?;
        let (hidden, watched): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.edit.is_some());
        self.index.unmark(&watched)?;
        // Git drops the other flag when a commit changes the file, which would then be overwritten.
        self.index
            .mark(SKIP, hidden.iter().filter(|_| !self.was_sparse()))
    }

    /// Makes the private index the real one, with the person's flags. False if a live process holds the lock.
    pub(crate) fn publish_index(&self) -> Result<bool> {
        let files = self.noted_flags()?;
        if files.is_empty() {
            return self.index.publish();
        }
        let scratch = self.scratch_index()?;
        scratch.mark(UNSKIP, files.iter().filter(|file| !file.is_skipped))?;
        scratch.mark(SKIP, files.iter().filter(|file| file.is_skipped))?;
        scratch.mark(ASSUME, files.iter().filter(|file| file.is_assumed))?;
        scratch.publish()
    }

    /// Tells the operator of each change to a file that holds their hidden edits.
    pub(crate) fn report_hidden_edits(&mut self) -> Result<()> {
        let mut files = self.noted_flags()?;
        let mut notes = Vec::new();
        for Flagged { path, edit, .. } in &mut files {
            let Some((copy, stamp)) = edit else { continue };
            let place = self.repo.root.join(&*path);
            let now = Stamp::of(&place);
            if std::mem::replace(stamp, now) != now
                && disk::exists(copy)
                && !disk::are_alike(&place, copy)
            {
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
        self.state.screened.notes.extend(notes);
        disk::save(&self.flags_file(), &files)
    }

    fn noted_flags(&self) -> Result<Vec<Flagged>> {
        let file = self.flags_file();
        if disk::exists(&file) {
            disk::load(&file)
        } else {
            Ok(Vec::new())
        }
    }

    fn flags_file(&self) -> PathBuf {
        self.state_dir.join("flags.json")
    }
}
