//! Work that no snapshot takes in, because the [`Screen`] refuses it.
//!
//! A *withheld* file stays on disk as the attempt left it, and never reaches the object store. While there
//! is one, the tree is not what the gates would see, so the caller refuses the claim. Since no ref can save
//! it, it is moved to `.git/ralph/withheld` before the work leaves the tree.

mod redact;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ralph_model::{Env, Oid, text};
use serde::{Deserialize, Serialize};

use super::Checkout;
use crate::disk::{self, Stamp};
use crate::error::{At, Error, Result};
use crate::path::{GitPath, joined, names};
use crate::saved_work::WITHHELD;
use crate::screening::reason::{Reason, describe};

/// A new folder with more files than this was not written, but installed or generated.
const MOST_NEW_FILES: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Screened {
    /// As of the last snapshot.
    withheld: BTreeMap<GitPath, Withheld>,
    /// What counts as ignored although git does not ignore it: caches, and what was withheld of the gates' output.
    left_out: BTreeMap<GitPath, Reason>,
    /// Files that snapshots withhold although they are a person's, as they were when that was found.
    #[serde(default)]
    disowned: BTreeMap<GitPath, Option<Stamp>>,
    /// Sentences that the operator has yet to be told.
    #[serde(skip)]
    pub notes: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Withheld {
    reason: Reason,
    stamp: Option<Stamp>,
    /// Whether the snapshot has an earlier version of it.
    is_tracked: bool,
}

impl Screened {
    /// Stops counting as the attempt's the withheld files that are someone else's, and returns them.
    pub fn disown(&mut self, is_theirs: impl Fn(&GitPath) -> bool) -> Vec<GitPath> {
        let theirs: Vec<_> = self
            .withheld
            .extract_if(.., |path, _| is_theirs(path))
            .collect();
        self.disowned
            .extend(theirs.iter().map(|(path, it)| (path.clone(), it.stamp)));
        theirs.into_iter().map(|(path, _)| path).collect()
    }

    /// Whether the withheld `path` is the attempt's. A later snapshot withholds a person's file again.
    fn is_attempts(&self, path: &GitPath) -> bool {
        self.withheld
            .get(path)
            .is_some_and(|it| self.disowned.get(path) != Some(&it.stamp))
    }
}

impl Checkout {
    /// Has snapshots look for the secrets of `env`, and take in whatever matches the patterns `allowed`.
    pub fn screen_with(&mut self, env: &Env, allowed: &[String]) -> Result<()> {
        self.screen.configure(env, allowed)
    }

    /// Describes what the last snapshot left out of the work.
    pub fn withheld(&self) -> Vec<String> {
        self.state
            .screened
            .withheld
            .iter()
            .map(|(path, it)| describe(path, &it.reason))
            .collect()
    }

    /// Describes what is in the tree and counts as ignored, although git did not ignore it.
    pub fn left_out(&self) -> Vec<String> {
        self.present_left_out()
            .map(|(path, reason)| describe(path, reason))
            .collect()
    }

    /// Sentences for the operator, about what was kept out since the last call.
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.state.screened.notes)
    }

    /// After the gates, and a snapshot: new files that were withheld count as ignored from now on. The gates
    /// make them, so no checkpoint needs them.
    pub fn ignore_withheld_output(&mut self) -> Result<()> {
        let state = &mut self.state;
        let output: Vec<_> = state
            .screened
            .withheld
            .extract_if(.., |_, it| !it.is_tracked)
            .collect();
        if output.is_empty() {
            return Ok(());
        }
        state
            .ignored
            .protect(output.iter().map(|(path, _)| path.clone()));
        state
            .screened
            .left_out
            .extend(output.into_iter().map(|(path, it)| (path, it.reason)));
        self.save()
    }

    /// Moves what the last snapshot withheld out of the tree, which then is just that snapshot.
    pub fn quarantine(&mut self) -> Result<()> {
        self.quarantine_if(|_| true)
    }

    /// Takes what may not be committed out of a snapshot's `changed` and `new` files.
    pub(crate) fn withhold(
        &mut self,
        changed: &mut Vec<GitPath>,
        new: &mut Vec<GitPath>,
    ) -> Result<()> {
        let mut refused = self.take_out_bulk(new)?;
        refused.extend(self.derived_from_personal(changed, new)?);
        let mut unknown = Vec::new();
        for path in changed.iter().chain(&*new) {
            // A secret stays one if the run is resumed without its variable.
            match self
                .unchanged(path)
                .map(|it| &it.reason)
                .filter(|_| !self.screen.allows(path, false))
            {
                Some(reason @ (Reason::Secret(_) | Reason::PrivateKey)) => {
                    refused.insert(path.clone(), reason.clone());
                }
                Some(reason @ Reason::Personal(source)) if self.is_personal(source) => {
                    refused.insert(path.clone(), reason.clone());
                }
                _ => unknown.push(path.clone()),
            }
        }
        refused.extend(self.inspect(&unknown)?);

        let tracked: BTreeSet<_> = changed
            .extract_if(.., |path| refused.contains_key(path))
            .collect();
        new.retain(|path| !refused.contains_key(path));
        let screened = &mut self.state.screened;
        let news = refused
            .iter()
            .filter(|(path, _)| !screened.withheld.contains_key(*path));
        screened.notes.extend(note_of(news));
        let entry = |(path, reason): (GitPath, Reason)| {
            let stamp = Stamp::of(&self.repo.root.join(&path));
            let is_tracked = tracked.contains(&path);
            (
                path,
                Withheld {
                    reason,
                    stamp,
                    is_tracked,
                },
            )
        };
        let withheld = refused.into_iter().map(entry).collect();
        if screened.withheld == withheld {
            return Ok(());
        }
        screened.withheld = withheld;
        self.save()
    }

    /// Records the `caches` that are about to count as ignored, having taken out those that are allowed.
    pub(crate) fn note_caches(&mut self, caches: &mut Vec<GitPath>) {
        caches.retain(|path| {
            !self
                .screen
                .allows(path, disk::is_folder(&self.repo.root.join(path)))
        });
        let (all, screened): (BTreeSet<_>, _) = (
            caches.iter().map(GitPath::bytes).collect(),
            &mut self.state.screened,
        );
        let outermost = caches
            .iter()
            .filter(|path| !path.folders().any(|folder| all.contains(folder)));
        let news: BTreeMap<_, _> = outermost
            .filter(|path| !screened.left_out.contains_key(*path))
            .map(|path| (path.clone(), Reason::Cache))
            .collect();
        screened.notes.extend(note_of(&news));
        screened.left_out.extend(news);
    }

    /// Options that keep `git ls-files` from walking the largest of the folders that are left out.
    pub(crate) fn left_out_options(&self) -> Vec<String> {
        const MOST: usize = 100;
        let mut paths: Vec<_> = self.present_left_out().map(|(path, _)| path).collect();
        paths.sort_by_key(|path| path.folders().count());
        let plain = paths
            .into_iter()
            .filter_map(|path| str::from_utf8(path.bytes()).ok());
        let plain = plain.filter(|path| !path.contains(['*', '?', '[', '\\']));
        plain
            .take(MOST)
            .map(|path| format!("--exclude=/{path}/"))
            .collect()
    }

    /// Whether `path` is as it was when it was withheld, which makes it the attempt's and not a person's.
    pub(crate) fn is_still_withheld(&self, path: &GitPath) -> bool {
        let screened = &self.state.screened;
        let is_intact = |it: GitPath| screened.is_attempts(&it) && self.unchanged(&it).is_some();
        !screened.withheld.is_empty()
            && path
                .folders()
                .map(GitPath::new)
                .chain([path.clone()])
                .any(is_intact)
    }

    /// Fails if a person's uncommitted edits may not be committed for them. They must not pass for an attempt's.
    pub(crate) fn screen_edits_by_hand(&mut self) -> Result<()> {
        let mut edited = self.repo.dirty_paths()?;
        edited.retain(|path| !self.is_guarded(path) && !self.is_still_withheld(path));
        let files = self.screen.refused(&self.repo, &edited)?;
        if files.is_empty() {
            Ok(())
        } else {
            Err(Error::NotCommittable { files })
        }
    }

    /// Takes what may not be committed out of the `files` of a rescue, and keeps a copy of it.
    pub(crate) fn withhold_from_rescue(&mut self, files: &mut Vec<GitPath>) -> Result<()> {
        files.retain(|path| !self.state.screened.withheld.contains_key(path));
        let refused = self.inspect(files)?;
        files.retain(|path| !refused.contains_key(path));
        self.keep_in_quarantine(&Vec::from_iter(refused.into_keys()), disk::copy)
    }

    /// Moves the withheld files that are `wanted` out of the tree. A tracked one goes back to its last version.
    pub(crate) fn quarantine_if(&mut self, wanted: impl Fn(&GitPath) -> bool) -> Result<()> {
        let mut withheld = self.state.screened.withheld.clone();
        withheld.retain(|path, _| wanted(path) && disk::exists(&self.repo.root.join(path)));
        if withheld.is_empty() {
            return Ok(());
        }
        self.keep_in_quarantine(&Vec::from_iter(withheld.keys().cloned()), disk::move_away)?;
        for path in withheld.keys() {
            disk::remove_and_prune(&self.repo.root, path)?;
            self.state.screened.withheld.remove(path);
        }
        let tracked: Vec<_> = withheld
            .into_iter()
            .filter(|(_, it)| it.is_tracked)
            .map(|(path, _)| path)
            .collect();
        if !tracked.is_empty() {
            self.index
                .git("checkout-index -f -u -z --stdin")
                .input(joined(&tracked))
                .run()?;
            disk::persist(&self.repo.files(&tracked))?;
        }
        self.save()
    }

    /// Moves out what comes from one of the person's files `sources`, and returns those that anything came from.
    pub(crate) fn quarantine_moved(&mut self, sources: &[GitPath]) -> Result<BTreeSet<GitPath>> {
        self.snapshot()?;
        let sources = BTreeSet::from_iter(sources);
        let moved = self
            .state
            .screened
            .withheld
            .iter()
            .filter_map(|(path, it)| match &it.reason {
                Reason::Personal(source)
                    if sources.contains(source) && self.state.screened.is_attempts(path) =>
                {
                    Some((path.clone(), source.clone()))
                }
                _ => None,
            });
        let moved: BTreeMap<_, _> = moved.collect();
        self.quarantine_if(|path| moved.contains_key(path))?;
        Ok(moved.into_values().collect())
    }

    fn keep_in_quarantine(
        &mut self,
        paths: &[GitPath],
        transfer: fn(&Path, &Path) -> Result<()>,
    ) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let folder = self.new_quarantine_folder()?;
        paths
            .iter()
            .try_for_each(|path| transfer(&self.repo.root.join(path), &folder.join(path)))?;
        let files = text::some_of(&names(paths));
        let folder = folder.display();
        self.state.screened.notes.push(format!(
            "No commit may hold {files}, so that is saved in {folder}."
        ));
        Ok(())
    }

    pub(crate) fn new_quarantine_folder(&self) -> Result<PathBuf> {
        let parent = self.repo.common_dir.join(WITHHELD);
        fs::create_dir_all(&parent).at(&parent)?;
        let prefix = format!("{}-", jiff::ZonedDateTime::now().date());
        let mut builder = tempfile::Builder::new();
        Ok(builder
            .prefix(&prefix)
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&parent)
            .at(&parent)?
            .keep())
    }

    fn inspect(&mut self, paths: &[GitPath]) -> Result<BTreeMap<GitPath, Reason>> {
        // Not `HEAD`, which may be a commit of the agent's.
        let index = &self.index;
        let known = &self.known.tree;
        let committed = || -> Result<Oid> { known.clone().map_or_else(|| index.write_tree(), Ok) };
        self.screen.inspect(&self.repo, paths, &committed)
    }

    /// Takes out of `new` the innermost folders that hold too many of them, and no tracked file.
    fn take_out_bulk(&self, new: &mut Vec<GitPath>) -> Result<BTreeMap<GitPath, Reason>> {
        let mut bulk = BTreeMap::new();
        if new.len() <= MOST_NEW_FILES {
            return Ok(bulk);
        }
        let mut counts = BTreeMap::<_, usize>::new();
        let counted = new.iter().filter(|path| !self.screen.allows(path, false));
        counted
            .flat_map(GitPath::folders)
            .for_each(|folder| *counts.entry(folder).or_default() += 1);
        let full = counts
            .into_iter()
            .filter(|(_, files)| *files > MOST_NEW_FILES);
        // In this order, a folder comes after those in it.
        for folder in full
            .rev()
            .map(|(folder, _)| GitPath::new(folder))
            .collect::<Vec<_>>()
        {
            let files = new.iter().filter(|path| path.is_within(&folder)).count();
            if files > MOST_NEW_FILES
                && self
                    .index
                    .list("ls-files -z", std::slice::from_ref(&folder))?
                    .is_empty()
            {
                new.retain(|path| !path.is_within(&folder));
                bulk.insert(folder, Reason::Bulk { files });
            }
        }
        Ok(bulk)
    }

    fn unchanged(&self, path: &GitPath) -> Option<&Withheld> {
        self.state
            .screened
            .withheld
            .get(path)
            .filter(|it| it.stamp == Stamp::of(&self.repo.root.join(path)))
    }

    fn present_left_out(&self) -> impl Iterator<Item = (&GitPath, &Reason)> {
        let is_present =
            |path| self.state.ignored.has_noted(path) && disk::exists(&self.repo.root.join(path));
        self.state
            .screened
            .left_out
            .iter()
            .filter(move |(path, _)| is_present(path))
    }
}

fn note_of<'a>(news: impl IntoIterator<Item = (&'a GitPath, &'a Reason)>) -> Option<String> {
    let files: Vec<_> = news
        .into_iter()
        .map(|(path, reason)| describe(path, reason))
        .collect();
    (!files.is_empty()).then(|| {
        let files = text::some_of(&files);
        format!("Kept out of checkpoints: {files}. `allow_files` in ralph.yml makes exceptions.")
    })
}
