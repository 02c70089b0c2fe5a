//! Keeping files out of snapshots when the [`Screener`](crate::Screener) refuses them, as it does one with a secret.
//!
//! A *withheld* file stays on disk as the attempt left it, and never reaches the object store. While there is one,
//! the snapshot is not what the gates would see, so the caller refuses the claim.

mod quarantine;
mod redact;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::slice;

use ralph_model::{Env, text};
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk::Stamp;
use crate::error::{Error, Result};
use crate::path::GitPath;
use crate::screening::reason::{Reason, describe};

/// A new folder with more files than this counts as installed or generated.
const MAX_NEW_FILES: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct WithheldFiles {
    /// The files that the last snapshot withheld.
    #[serde(rename = "withheld")]
    files: BTreeMap<GitPath, Withheld>,
    /// What counts as ignored although git does not ignore it: caches, and what was withheld of the gates' output.
    left_out: BTreeMap<GitPath, Reason>,
    /// Withheld files that are the user's, with the stamps that they had when that was found.
    disowned: BTreeMap<GitPath, Option<Stamp>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Withheld {
    reason: Reason,
    stamp: Option<Stamp>,
    /// Whether the snapshot has an earlier version of the file.
    is_tracked: bool,
}

impl WithheldFiles {
    /// Records the withheld files that `is_users` picks as the user's rather than the attempt's, and returns them.
    pub fn disown(&mut self, is_users: impl Fn(&GitPath) -> bool) -> Vec<GitPath> {
        let mut paths = Vec::new();
        for (path, file) in self.files.extract_if(.., |path, _| is_users(path)) {
            self.disowned.insert(path.clone(), file.stamp);
            paths.push(path);
        }
        paths
    }

    /// Whether the withheld `path` is the attempt's. A later snapshot withholds the user's file again.
    fn is_attempts(&self, path: &GitPath) -> bool {
        let file = self.files.get(path);
        file.is_some_and(|it| self.disowned.get(path) != Some(&it.stamp))
    }

    /// Returns the record of `path`, if the file has not been touched since it was withheld.
    fn unchanged(&self, root: &Path, path: &GitPath) -> Option<&Withheld> {
        let file = self.files.get(path);
        file.filter(|it| it.stamp == Stamp::of(&root.join(path)))
    }
}

impl Checkout {
    /// Has snapshots look for the secrets of `env`, and take in whatever matches the patterns `allowed`.
    pub fn screen_with(&mut self, env: &Env, allowed: &[String]) -> Result<()> {
        self.screen.configure(env, allowed)
    }

    /// Describes what the last snapshot left out of the work.
    pub fn withheld(&self) -> Vec<String> {
        let files = self.state.withheld.files.iter();
        files.map(|(path, it)| describe(path, &it.reason)).collect()
    }

    /// Describes what is in the tree and counts as ignored, although git did not ignore it.
    pub fn left_out(&self) -> Vec<String> {
        let files = self.present_left_out();
        files.map(|(path, reason)| describe(path, reason)).collect()
    }

    /// Treats the new files that were withheld as ignored from now on. Call this after the gates and a snapshot: the
    /// gates make those files, so no checkpoint needs them.
    pub fn ignore_withheld_output(&mut self) -> Result<()> {
        let withheld = &mut self.state.withheld;
        let mut has_changed = false;
        for (path, file) in withheld.files.extract_if(.., |_, it| !it.is_tracked) {
            self.state.ignored.protect([path.clone()]);
            withheld.left_out.insert(path, file.reason);
            has_changed = true;
        }
        self.save_if(has_changed)
    }

    /// Takes what may not be committed out of a snapshot's `changed` and `new` files.
    pub(super) fn withhold(
        &mut self,
        changed: &mut Vec<GitPath>,
        new: &mut Vec<GitPath>,
    ) -> Result<()> {
        let mut refused = self.remove_bulk(new)?;
        refused.extend(self.copies_of_user_files(changed, new)?);
        let mut unknown = Vec::new();
        for path in changed.iter().chain(&*new) {
            let earlier = self.state.withheld.unchanged(&self.repo.root, path);
            let still_holds = |reason: &&Reason| match reason {
                // A secret stays one if the run is resumed without its variable.
                Reason::Secret(_) | Reason::PrivateKey => true,
                Reason::UserFile(source) => self.is_user_file(source),
                _ => false,
            };
            match earlier.map(|it| &it.reason).filter(still_holds) {
                Some(reason) if !self.screen.allows(path, false) => {
                    refused.insert(path.clone(), reason.clone());
                }
                _ => unknown.push(path.clone()),
            }
        }
        refused.extend(self.inspect(&unknown)?);

        let tracked = BTreeSet::from_iter(changed.extract_if(.., |it| refused.contains_key(it)));
        new.retain(|path| !refused.contains_key(path));
        let earlier = &mut self.state.withheld.files;
        let is_new = |(path, _): &(&GitPath, &Reason)| !earlier.contains_key(*path);
        self.notes.extend(note_of(refused.iter().filter(is_new)));
        let mut files = BTreeMap::new();
        for (path, reason) in refused {
            let file = Withheld {
                reason,
                stamp: Stamp::of(&self.repo.file(&path)),
                is_tracked: tracked.contains(&path),
            };
            files.insert(path, file);
        }
        let has_changed = *earlier != files;
        *earlier = files;
        self.save_if(has_changed)
    }

    /// Takes the allowed paths out of `caches`, and records the rest, which are about to count as ignored.
    pub(super) fn record_caches(&mut self, caches: &mut Vec<GitPath>) {
        caches.retain(|path| !self.screen.allows(path, self.repo.is_folder(path)));
        let all = BTreeSet::from_iter(&*caches);
        let left_out = &mut self.state.withheld.left_out;
        let outermost: BTreeMap<_, _> = caches
            .iter()
            .filter(|path| !path.folders().any(|folder| all.contains(&folder)))
            .filter(|path| !left_out.contains_key(*path))
            .map(|path| (path.clone(), Reason::Cache))
            .collect();
        self.notes.extend(note_of(&outermost));
        left_out.extend(outermost);
    }

    /// Returns options that keep `git ls-files` from walking the outermost of the folders that are left out.
    pub(super) fn left_out_options(&self) -> Vec<String> {
        const MAX_OPTIONS: usize = 100;
        let mut paths: Vec<_> = self.present_left_out().map(|(path, _)| path).collect();
        paths.sort_by_key(|path| path.folders().count());
        let option = |path: &GitPath| {
            let path = str::from_utf8(path.bytes()).ok()?;
            (!path.contains(['*', '?', '[', '\\'])).then(|| format!("--exclude=/{path}/"))
        };
        paths
            .into_iter()
            .filter_map(option)
            .take(MAX_OPTIONS)
            .collect()
    }

    /// Whether `path` is as it was when it was withheld, which makes it the attempt's and not the user's.
    pub(super) fn is_still_withheld(&self, path: &GitPath) -> bool {
        let withheld = &self.state.withheld;
        let is_intact = |it: GitPath| {
            withheld.is_attempts(&it) && withheld.unchanged(&self.repo.root, &it).is_some()
        };
        let mut paths = path.folders().chain([path.clone()]);
        !withheld.files.is_empty() && paths.any(is_intact)
    }

    /// Fails if the user's uncommitted edits may not be committed. Otherwise they would pass for an attempt's.
    pub(super) fn screen_user_edits(&mut self) -> Result<()> {
        let mut edited = self.repo.dirty_paths()?;
        edited.retain(|path| !self.is_guarded(path) && !self.is_still_withheld(path));
        let files = self.screen.refused(&self.repo, &edited)?;
        if files.is_empty() {
            Ok(())
        } else {
            Err(Error::NotCommittable { files })
        }
    }

    fn inspect(&mut self, paths: &[GitPath]) -> Result<BTreeMap<GitPath, Reason>> {
        // Not `HEAD`, which may be a commit of the agent's.
        let committed = || self.cache.tree_in(&self.index);
        self.screen.inspect(&self.repo, paths, &committed)
    }

    /// Takes out of `new` the innermost folders that hold too many of them, and no tracked file.
    fn remove_bulk(&self, new: &mut Vec<GitPath>) -> Result<BTreeMap<GitPath, Reason>> {
        let mut bulk = BTreeMap::new();
        if new.len() <= MAX_NEW_FILES {
            return Ok(bulk);
        }
        let mut counts = BTreeMap::<_, usize>::new();
        let counted = new.iter().filter(|path| !self.screen.allows(path, false));
        for folder in counted.flat_map(GitPath::folders) {
            *counts.entry(folder).or_default() += 1;
        }
        counts.retain(|_, files| *files > MAX_NEW_FILES);
        // In this order, a folder comes after those in it.
        for folder in counts.into_keys().rev() {
            let files = new.iter().filter(|path| path.is_within(&folder)).count();
            if files > MAX_NEW_FILES && self.index.tracked(slice::from_ref(&folder))?.is_empty() {
                new.retain(|path| !path.is_within(&folder));
                bulk.insert(folder, Reason::Bulk { files });
            }
        }
        Ok(bulk)
    }

    fn present_left_out(&self) -> impl Iterator<Item = (&GitPath, &Reason)> {
        let is_present = |path| self.state.ignored.has_recorded(path) && self.repo.exists(path);
        let left_out = self.state.withheld.left_out.iter();
        left_out.filter(move |(path, _)| is_present(path))
    }
}

fn note_of<'a>(files: impl IntoIterator<Item = (&'a GitPath, &'a Reason)>) -> Option<String> {
    let files = files.into_iter().map(|(path, why)| describe(path, why));
    let files: Vec<_> = files.collect();
    (!files.is_empty()).then(|| {
        let files = text::first_few(&files);
        format!("Kept out of checkpoints: {files}. `allow_files` in ralph.yml makes exceptions.")
    })
}
