//! Recognising that a branch was merged, whether by a merge commit, a rebase or a squash.

mod patch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ralph_model::{Oid, RunId};

use self::patch::Changes;
use crate::command::Git;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::ref_names::branch_ref;

/// The branches that work is usually merged into, beside a remote's default branch.
const TRUNKS: [&str; 4] = ["main", "master", "develop", "trunk"];
/// The most commits that the user may have put on top of a branch's last checkpoint.
const MAX_LATER_COMMITS: usize = 30;
/// Begins the last part of the name of a ref that says what a branch's tip has become in a replay.
const FINISHED: &str = "finished-";
/// How much of a patch, or of a trunk's history since the fork, is read.
const MAX_PATCH_BYTES: usize = 32 << 20;
const PATCH: &str =
    "diff-tree -r --patch -U0 --full-index --no-renames --no-commit-id --no-ext-diff --no-textconv";

/// A branch whose checkpoints have all been merged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergedBranch {
    /// The branch that the checkpoints were merged into, such as `origin/main`.
    pub into: String,
    pub(crate) into_tip: Oid,
    /// The user's commits on top of the checkpoints that were not merged, oldest first.
    pub later: Vec<Oid>,
}

impl Repo {
    /// Returns how another `branch` was merged into `HEAD`, if it was. The merge may leave out the `guarded` files.
    pub fn merged_into_head(
        &self,
        branch: &str,
        guarded: &[impl AsRef<Path>],
    ) -> Result<Option<MergedBranch>> {
        let Some(head) = self.head()? else {
            return Ok(None);
        };
        let current = self.current_branch()?;
        if current.as_deref() == Some(branch)
            || self.trunk_names()?.iter().any(|trunk| trunk == branch)
        {
            return Ok(None);
        }
        self.merged_into(branch, current.as_deref().unwrap_or("HEAD"), &head, guarded)
    }

    /// Returns how `branch` was merged into the branch that it was made from or a usual trunk, local or fetched.
    pub fn merged_into_trunk(
        &self,
        branch: &str,
        guarded: &[impl AsRef<Path>],
    ) -> Result<Option<MergedBranch>> {
        let mut names = self.trunk_names()?;
        if names.iter().any(|trunk| trunk == branch) {
            return Ok(None);
        }
        let source = self.first_entered_from(branch)?;
        if let Some(source) = source.filter(|source| source != branch) {
            names.retain(|name| *name != source);
            names.insert(0, source);
        }
        let patterns = names
            .iter()
            .flat_map(|name| [branch_ref(name), format!("refs/remotes/*/{name}")]);
        let refs = self.list_refs("%(objectname)", patterns)?;
        for name in &names {
            let mut best: Option<MergedBranch> = None;
            // The local branch is listed first, and is replaced only by a remote's copy that is ahead of it.
            let suffix = format!("/{name}");
            for (full, tip) in refs.iter().filter(|(full, _)| full.ends_with(&suffix)) {
                let short = full.splitn(3, '/').last().unwrap_or(full);
                let tip = Oid::from(tip.as_str());
                let is_ahead = |best: &MergedBranch| {
                    Ok(best.into_tip != tip && self.is_ancestor(&best.into_tip, &tip)?)
                };
                if best.as_ref().map_or(Result::Ok(true), is_ahead)? {
                    best = self.merged_into(branch, short, &tip, guarded)?.or(best);
                }
            }
            if best.is_some() {
                return Ok(best);
            }
        }
        Ok(None)
    }

    /// Returns how `branch` was merged into the commit `into_tip`, which is called `into`.
    pub fn merged_into(
        &self,
        branch: &str,
        into: &str,
        into_tip: &Oid,
        guarded: &[impl AsRef<Path>],
    ) -> Result<Option<MergedBranch>> {
        let Some(tip) = self.tip(branch)? else {
            return Ok(None);
        };
        let Some(fork) = self.merge_base(&tip, into_tip)? else {
            return Ok(None);
        };
        let (later_commits, checkpoint) =
            self.since_last_checkpoint(&[tip.to_string(), format!("^{into_tip}")])?;
        let candidates: Vec<_> = later_commits.iter().chain(&checkpoint).collect();
        let in_trunk = self.changes_since(&fork, into_tip, &candidates)?;

        // Among the commits whose changes the trunk has, take the one with the most changes, or the oldest of equals.
        let mut squashed = Vec::new();
        for commit in &candidates {
            let changes = self.net_changes(&fork, commit)?;
            if changes.are_among(&in_trunk) {
                squashed.push((changes.count(), *commit));
            }
        }
        let squashed = squashed.into_iter().max_by_key(|(count, _)| *count);
        let finished = (!candidates.is_empty()).then(|| self.finished_tips(into_tip));
        let finished = finished.transpose()?.unwrap_or_default();
        let finished = candidates.iter().find(|it| finished.contains(**it));
        let merged = match (squashed, &checkpoint) {
            _ if let Some(commit) = finished => *commit,
            (Some((_, commit)), _) => commit,
            (None, Some(last))
                if self
                    .net_changes(&fork, last)?
                    .without(guarded)
                    .are_among(&in_trunk)
                    || self.has_trailers_of(&fork, last, into_tip)? =>
            {
                last
            }
            (None, None)
                if later_commits.len() <= MAX_LATER_COMMITS
                    && self.was_worked_on(branch, &fork)? =>
            {
                &fork
            }
            _ => return Ok(None),
        };

        let git = self.git("rev-list --reverse --topo-order --no-merges");
        let git = git.oids([&tip]).arg("--not").oids([merged, into_tip]);
        let mut later = Vec::new();
        for commit in git.text()?.lines().map(Oid::from) {
            let patch = self.git(PATCH).oids([&commit]).head(MAX_PATCH_BYTES)?;
            if !Changes::net(&patch).are_among(&in_trunk) {
                later.push(commit);
            }
        }
        Ok(Some(MergedBranch {
            into: into.to_owned(),
            into_tip: into_tip.clone(),
            later,
        }))
    }

    /// Records that `run` has replayed the work up to `tip` as `result`, which keeps that from `git gc`. The work
    /// counts as merged wherever `result` is, whatever the replay has made of it.
    pub fn mark_finished(&self, run: &RunId, tip: &Oid, result: &Oid) -> Result<()> {
        self.set_ref(&format!("refs/ralph/{run}/{FINISHED}{tip}"), result)
    }

    /// Returns the tips whose replayed work `commit` has.
    pub(crate) fn finished_tips(&self, commit: &Oid) -> Result<BTreeSet<Oid>> {
        let git = self.git("for-each-ref --format=%(refname) --merged");
        let listed = git
            .oids([commit])
            .arg(format!("refs/ralph/*/{FINISHED}*"))
            .text()?;
        let tips = listed.lines().filter_map(|name| name.rsplit_once(FINISHED));
        Ok(tips.map(|(_, tip)| tip.into()).collect())
    }

    /// Returns the commits in `range` that are newer than its last checkpoint, newest first, and that checkpoint.
    fn since_last_checkpoint(&self, range: &[String]) -> Result<(Vec<Oid>, Option<Oid>)> {
        let limit = format!("--max-count={}", MAX_LATER_COMMITS + 1);
        let git = self.git("rev-list --topo-order").arg(limit);
        let mut newer = Vec::new();
        for (commit, is_checkpoint) in checkpoints(git, range)? {
            if is_checkpoint {
                return Ok((newer, Some(commit)));
            }
            newer.push(commit);
        }
        Ok((newer, None))
    }

    /// Whether a checkpoint that was made on `branch` is behind `commit`. A branch that is only old was not merged.
    fn was_worked_on(&self, branch: &str, commit: &Oid) -> Result<bool> {
        let mut visited = checkpoints(self.git("rev-list --walk-reflogs"), &[branch_ref(branch)])?;
        // The oldest entry is where the branch was made.
        visited.pop();
        let last = visited.iter().find(|(_, is_checkpoint)| *is_checkpoint);
        last.map_or(Ok(false), |(last, _)| self.is_ancestor(last, commit))
    }

    /// Whether the trunk's messages since `fork` quote Ralph's trailers of every commit up to `last`. Rebases and
    /// most squashes keep them, whatever the user made of the conflicts.
    fn has_trailers_of(&self, fork: &Oid, last: &Oid, trunk: &Oid) -> Result<bool> {
        let trailers = |tip: &Oid| -> Result<BTreeMap<String, usize>> {
            let git = self.git("rev-list --no-commit-header --format=%B --grep=Ralph-Run:");
            let messages = git.oids([tip]).arg("--not").oids([fork]).text()?;
            let mut counts = BTreeMap::new();
            for line in messages.lines().map(str::trim) {
                if line.starts_with("Ralph-") {
                    *counts.entry(line.to_owned()).or_default() += 1;
                }
            }
            Ok(counts)
        };
        let quoted = trailers(trunk)?;
        let is_quoted = |(line, count): (String, usize)| quoted.get(&line) >= Some(&count);
        Ok(!quoted.is_empty() && trailers(last)?.into_iter().all(is_quoted))
    }

    /// Returns the changes from `from` to `to`, or none if the patch is too long to read.
    fn net_changes(&self, from: &Oid, to: &Oid) -> Result<Changes> {
        let patch = self.git(PATCH).oids([from, to]).head(MAX_PATCH_BYTES)?;
        Ok(if patch.len() < MAX_PATCH_BYTES {
            Changes::net(&patch)
        } else {
            Changes::default()
        })
    }

    /// Returns what the trunk's commits since `fork` have done to the files that the `candidates` change.
    fn changes_since(&self, fork: &Oid, trunk: &Oid, candidates: &[&Oid]) -> Result<Changes> {
        const MAX_PATHS: usize = 1_000;
        if fork == trunk || candidates.is_empty() {
            return Ok(Changes::default());
        }
        let mut paths = Vec::new();
        for commit in candidates.first().into_iter().chain(candidates.last()) {
            paths.extend(self.edited_paths(fork, commit)?);
        }
        if paths.len() > MAX_PATHS {
            paths.clear();
        }
        let git = self.git("rev-list --reverse --no-merges");
        let commits = git.oids([trunk]).arg("--not").oids([fork]).bytes()?;
        let git = self.git(PATCH).args(["--stdin", "--"]).args(paths);
        Ok(Changes::all(&git.input(commits).head(MAX_PATCH_BYTES)?))
    }

    /// Returns the name of what `branch` is most likely to be merged into. For the trunk itself, that is its remote's.
    pub fn trunk_for(&self, branch: &str) -> Result<Option<String>> {
        for trunk in self.trunk_names()? {
            for name in [trunk.clone(), format!("origin/{trunk}")] {
                if name != branch && self.resolve(&name)?.is_some() {
                    return Ok(Some(name));
                }
            }
        }
        Ok(None)
    }

    /// Returns the name of what `branch` was made from, if that is known and `is_wanted`, or else of the trunk.
    pub fn source_of(
        &self,
        branch: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Option<String>> {
        if self.trunk_names()?.iter().all(|trunk| trunk != branch)
            && let Some(source) = self.first_entered_from(branch)?
            && source != branch
            && is_wanted(&source)
            && self.tip(&source)?.is_some()
        {
            return Ok(Some(source));
        }
        self.trunk_for(branch)
    }

    /// Returns the remotes' default branches, and the usual names of a trunk.
    fn trunk_names(&self) -> Result<Vec<String>> {
        let git = self.git("for-each-ref --format=%(symref:lstrip=3) refs/remotes/*/HEAD");
        let defaults = git.text()?;
        let others = defaults
            .lines()
            .filter(|name| !name.is_empty() && !TRUNKS.contains(name));
        Ok(others.chain(TRUNKS).map(str::to_owned).collect())
    }

    /// Returns the branch that this checkout was on before it first came to `branch`.
    fn first_entered_from(&self, branch: &str) -> Result<Option<String>> {
        if self.head()?.is_none() {
            return Ok(None);
        }
        let git = self.git("log --walk-reflogs --no-show-signature --format=%gs HEAD --");
        let source = |line: &str| {
            let (from, to) = line
                .strip_prefix("checkout: moving from ")?
                .split_once(" to ")?;
            (to == branch).then(|| from.to_owned())
        };
        Ok(git.text()?.lines().rev().find_map(source))
    }
}

/// Returns the commits that `rev_list` gives for `range`, and whether each is a checkpoint.
fn checkpoints(rev_list: Git, range: &[String]) -> Result<Vec<(Oid, bool)>> {
    let format = "--format=%H %(trailers:key=Ralph-Run,valueonly,unfold,separator=%x20)";
    let git = rev_list.args(["--no-commit-header", format]).args(range);
    let listed = git.arg("--").text()?;
    let commits = listed.lines().filter_map(|line| line.split_once(' '));
    Ok(commits
        .map(|(id, run)| (id.into(), !run.is_empty()))
        .collect())
}
