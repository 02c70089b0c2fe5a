//! Telling that a branch was merged, by whichever means, and where the work after it starts.

mod patch;

use std::collections::BTreeMap;
use std::path::Path;

use ralph_model::Oid;

use self::patch::Changes;
use crate::command::Git;
use crate::error::Result;
use crate::repo::Repo;
use crate::repo::ref_names::branch_ref;
use crate::repo::refs::parse_oid;

/// What work is usually merged into, beside a remote's default branch.
const TRUNKS: [&str; 4] = ["main", "master", "develop", "trunk"];
/// The most commits that a person may have put on top of a branch's last checkpoint.
const MOST_LATER_COMMITS: usize = 30;
/// How much of a patch, or of a trunk's history since the fork, is read.
const MOST_PATCH_BYTES: usize = 32 << 20;
const PATCH: &str =
    "diff-tree -r --patch -U0 --full-index --no-renames --no-commit-id --no-ext-diff --no-textconv";

/// A branch whose checkpoints have all been merged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergedBranch {
    /// What they were merged into, such as `origin/main`.
    pub into: String,
    pub(crate) into_tip: Oid,
    /// A person's commits on top of them that were not merged, oldest first.
    pub later: Vec<Oid>,
}

impl Repo {
    /// Whether `HEAD` has the work of `branch`, which is another branch. `ours` are the files that Ralph keeps,
    /// which a person may well leave out of a merge.
    pub fn merged_into_head(
        &self,
        branch: &str,
        ours: &[impl AsRef<Path>],
    ) -> Result<Option<MergedBranch>> {
        let (Some(head), current) = (self.head()?, self.current_branch()?) else {
            return Ok(None);
        };
        if current.as_deref() == Some(branch)
            || self.trunk_names()?.iter().any(|trunk| trunk == branch)
        {
            return Ok(None);
        }
        self.merged_into(branch, current.as_deref().unwrap_or("HEAD"), &head, ours)
    }

    /// The same for the branch that it was made from and the usual trunks, here and as last fetched.
    pub fn merged_into_trunk(
        &self,
        branch: &str,
        ours: &[impl AsRef<Path>],
    ) -> Result<Option<MergedBranch>> {
        let mut names = self.trunk_names()?;
        if names.iter().any(|trunk| trunk == branch) {
            return Ok(None);
        }
        if let Some(source) = self
            .first_entered_from(branch)?
            .filter(|source| source != branch)
        {
            names.retain(|name| *name != source);
            names.insert(0, source);
        }
        let patterns = names
            .iter()
            .flat_map(|name| [branch_ref(name), format!("refs/remotes/*/{name}")]);
        let listed = self
            .git("for-each-ref")
            .arg("--format=%(refname) %(objectname)")
            .args(patterns)
            .text()?;
        let refs: Vec<_> = listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        for name in &names {
            let mut best: Option<MergedBranch> = None;
            // The local branch is listed first, and gives way only to a copy that is ahead of it.
            for (full, tip) in refs
                .iter()
                .filter(|(full, _)| full.ends_with(&format!("/{name}")))
            {
                let short = full.splitn(3, '/').last().unwrap_or(full);
                let tip = Oid::from(*tip);
                let is_ahead = |best: &MergedBranch| {
                    Ok(best.into_tip != tip && self.is_ancestor(&best.into_tip, &tip)?)
                };
                if best.as_ref().map_or(Result::Ok(true), is_ahead)? {
                    best = self.merged_into(branch, short, &tip, ours)?.or(best);
                }
            }
            if best.is_some() {
                return Ok(best);
            }
        }
        Ok(None)
    }

    fn merged_into(
        &self,
        branch: &str,
        into: &str,
        into_tip: &Oid,
        ours: &[impl AsRef<Path>],
    ) -> Result<Option<MergedBranch>> {
        let Some(tip) = self.tip(branch)? else {
            return Ok(None);
        };
        let fork = self.git("merge-base").oids([&tip, into_tip]).answer()?;
        let Some(fork) = fork.as_deref().and_then(parse_oid) else {
            return Ok(None);
        };
        let (by_hand, checkpoint) =
            self.since_last_checkpoint(&[tip.to_string(), format!("^{into_tip}")])?;
        let candidates: Vec<_> = by_hand.iter().chain(&checkpoint).collect();
        let theirs = self.changes_since(&fork, into_tip, &candidates)?;

        // Of the commits whose changes the trunk has, the one with the most, and the oldest of those.
        let mut squashed = Vec::new();
        for commit in &candidates {
            let changes = self.net_changes(&fork, commit)?;
            squashed.extend(
                changes
                    .are_among(&theirs)
                    .then_some((changes.count(), *commit)),
            );
        }
        let merged = match (
            squashed.into_iter().max_by_key(|(count, _)| *count),
            &checkpoint,
        ) {
            (Some((_, commit)), _) => Some(commit),
            (None, Some(last)) => (self
                .net_changes(&fork, last)?
                .without(ours)
                .are_among(&theirs)
                || self.has_trailers_of(&fork, last, into_tip)?)
            .then_some(last),
            (None, None) => (by_hand.len() <= MOST_LATER_COMMITS
                && self.was_worked_on(branch, &fork)?)
            .then_some(&fork),
        };
        let Some(merged) = merged else {
            return Ok(None);
        };

        let git = self
            .git("rev-list --reverse --topo-order --no-merges")
            .oids([&tip]);
        let mut later = Vec::new();
        for commit in git
            .arg("--not")
            .oids([merged, into_tip])
            .text()?
            .lines()
            .map(Oid::from)
        {
            if !Changes::net(&self.git(PATCH).oids([&commit]).head(MOST_PATCH_BYTES)?)
                .are_among(&theirs)
            {
                later.push(commit);
            }
        }
        Ok(Some(MergedBranch {
            into: into.to_owned(),
            into_tip: into_tip.clone(),
            later,
        }))
    }

    /// The commits in `range` that are newer than its last checkpoint, newest first, and that checkpoint.
    fn since_last_checkpoint(&self, range: &[String]) -> Result<(Vec<Oid>, Option<Oid>)> {
        let git = self
            .git("rev-list --topo-order")
            .arg(format!("--max-count={}", MOST_LATER_COMMITS + 1));
        let commits = checkpoints(git, range)?;
        let by_hand = commits
            .iter()
            .take_while(|(_, is_checkpoint)| !is_checkpoint);
        let checkpoint = commits.iter().find(|(_, is_checkpoint)| *is_checkpoint);
        Ok((
            by_hand.map(|(commit, _)| commit.clone()).collect(),
            checkpoint.map(|(commit, _)| commit.clone()),
        ))
    }

    /// Whether a checkpoint that was made on `branch` is behind `commit`. A branch that is only old was not merged.
    fn was_worked_on(&self, branch: &str, commit: &Oid) -> Result<bool> {
        let mut visited = checkpoints(self.git("rev-list --walk-reflogs"), &[branch_ref(branch)])?;
        // The oldest entry is where it was made.
        visited.pop();
        let last = visited
            .into_iter()
            .find(|(_, is_checkpoint)| *is_checkpoint);
        last.map_or(Ok(false), |(last, _)| self.is_ancestor(&last, commit))
    }

    /// Whether the trunk's messages since `fork` quote Ralph's trailers of every commit up to `last`. Rebases and
    /// most squashes keep them, whatever a person made of the conflicts.
    fn has_trailers_of(&self, fork: &Oid, last: &Oid, trunk: &Oid) -> Result<bool> {
        let trailers = |tip: &Oid| -> Result<BTreeMap<String, usize>> {
            let git = self.git("rev-list --no-commit-header --format=%B --grep=Ralph-Run:");
            let mut counts = BTreeMap::new();
            for line in git
                .oids([tip])
                .arg("--not")
                .oids([fork])
                .text()?
                .lines()
                .map(str::trim)
            {
                if line.starts_with("Ralph-") {
                    *counts.entry(line.to_owned()).or_default() += 1;
                }
            }
            Ok(counts)
        };
        let quoted = trailers(trunk)?;
        Ok(!quoted.is_empty()
            && trailers(last)?
                .iter()
                .all(|(line, count)| quoted.get(line) >= Some(count)))
    }

    /// A patch that is too long to read has no changes that could be recognised.
    fn net_changes(&self, from: &Oid, to: &Oid) -> Result<Changes> {
        let patch = self.git(PATCH).oids([from, to]).head(MOST_PATCH_BYTES)?;
        Ok(if patch.len() < MOST_PATCH_BYTES {
            Changes::net(&patch)
        } else {
            Changes::default()
        })
    }

    /// What the trunk's commits since `fork` have done to the files that the `candidates` change.
    fn changes_since(&self, fork: &Oid, trunk: &Oid, candidates: &[&Oid]) -> Result<Changes> {
        const MOST_PATHS: usize = 1_000;
        if fork == trunk || candidates.is_empty() {
            return Ok(Changes::default());
        }
        let mut paths = Vec::new();
        for commit in candidates.first().into_iter().chain(candidates.last()) {
            paths.extend(self.edits(fork, commit)?.into_iter().map(|edit| edit.path));
        }
        if paths.len() > MOST_PATHS {
            paths.clear();
        }
        let commits = self
            .git("rev-list --reverse --no-merges")
            .oids([trunk])
            .arg("--not")
            .oids([fork])
            .bytes()?;
        let git = self
            .git(PATCH)
            .args(["--stdin", "--"])
            .args(paths)
            .input(commits);
        Ok(Changes::all(&git.head(MOST_PATCH_BYTES)?))
    }

    /// The remotes' default branches, and the usual names.
    fn trunk_names(&self) -> Result<Vec<String>> {
        let defaults = self
            .git("for-each-ref --format=%(symref:lstrip=3) refs/remotes/*/HEAD")
            .text()?;
        let others = defaults
            .lines()
            .filter(|name| !name.is_empty() && !TRUNKS.contains(name));
        Ok(others.chain(TRUNKS).map(str::to_owned).collect())
    }

    /// The branch that this checkout was on before it first came to `branch`.
    fn first_entered_from(&self, branch: &str) -> Result<Option<String>> {
        if self.head()?.is_none() {
            return Ok(None);
        }
        let moves = self
            .git("log --walk-reflogs --no-show-signature --format=%gs HEAD --")
            .text()?;
        let mut moves = moves.lines().filter_map(|line| {
            line.strip_prefix("checkout: moving from ")?
                .split_once(" to ")
        });
        Ok(moves
            .rfind(|(_, to)| *to == branch)
            .map(|(from, _)| from.to_owned()))
    }
}

/// The commits that `rev_list` gives for `range`, and whether each is a checkpoint.
fn checkpoints(rev_list: Git, range: &[String]) -> Result<Vec<(Oid, bool)>> {
    let format = "--format=%H %(trailers:key=Ralph-Run,valueonly,unfold,separator=%x20)";
    let listed = rev_list
        .args(["--no-commit-header", format])
        .args(range)
        .arg("--")
        .text()?;
    let commits = listed.lines().filter_map(|line| line.split_once(' '));
    Ok(commits
        .map(|(commit, run)| (commit.into(), !run.is_empty()))
        .collect())
}
