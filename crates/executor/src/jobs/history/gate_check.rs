//! Runs the gates on what an order would leave on the branch, before it is there.

use std::fs;

use anyhow::{Result, bail, ensure};
use ralph_git::Actor;
use ralph_model::Oid;
use ralph_model::power::OrderScope;
use ralph_model::tree::Blob;
use ralph_model::verify::GateRun;

use super::branch::Branch;
use super::current_order;
use super::rewrite::Rewrite;
use crate::blocking;
use crate::failure::SetupError;
use crate::guarded_files::GuardedFiles;
use crate::jobs::context::{LaneHandle, Runner};
use crate::jobs::gates::new_gates;
use crate::jobs::{command, ignore_missing, worktrees};
use crate::run::{Lifecycle, Run};

pub enum GateCheck {
    /// The gates pass, or get as far as they do without the order.
    Passed,
    /// Only the checkout can tell, and it is not the run's yet.
    NeedsCheckout,
}

/// Runs of the gates in one place, with and without an order.
struct Comparison<'a> {
    runner: &'a Runner,
    branch: &'a Branch,
    /// The checkout, or else a throwaway clone is used. That disturbs nobody, but has only what `copy` and `setup` give it.
    checkout: Option<&'a LaneHandle>,
}

/// Fails if the order would make a gate fail.
pub async fn check(
    lane: &LaneHandle,
    runner: &Runner,
    run: &Run,
    branch: &Branch,
    rewrite: &Rewrite,
) -> Result<GateCheck> {
    // The order would wait for the gate, and a `resume` for the order.
    ensure!(
        !matches!(run.lifecycle, Lifecycle::Paused { .. })
            || lane.run.exclusive_gate.try_lock().is_ok(),
        "the pause has frozen an `exclusive` gate, so the gates cannot try this order; `ralph resume` or `ralph stop` first"
    );
    let earlier = current_order(run)?.clearance.as_ref();
    let clone_failed = earlier.is_some_and(|earlier| earlier.scope == OrderScope::Trial);
    let mut comparison = Comparison {
        runner,
        branch,
        checkout: None,
    };
    if !clone_failed && comparison.passes(rewrite).await? {
        return Ok(GateCheck::Passed);
    }
    let cause = "the gates fail in a fresh clone even without this order, so it has to be tried in the checkout";
    let remedy = "or give clones what they lack with `copy` or `setup` in ralph.yml";
    ensure!(
        run.checkout().is_none_or(|lane| lane.step.is_none()),
        "{cause}, where a turn is under way; `ralph stop` first, {remedy}"
    );
    ensure!(
        branch.differing(&branch.tip, &branch.files)?.is_empty(),
        "{cause}; commit or stash your edits, {remedy}"
    );
    if !lane.is_owned {
        return Ok(GateCheck::NeedsCheckout);
    }
    comparison.checkout = Some(lane);
    comparison.passes(rewrite).await?;
    Ok(GateCheck::Passed)
}

impl Comparison<'_> {
    /// Returns false if the gates fail with the order and without it alike.
    async fn passes(&self, rewrite: &Rewrite) -> Result<bool> {
        let branch = self.branch;
        let Some(after) = self.run_gates(&rewrite.tree, &rewrite.guarded).await? else {
            return Ok(false);
        };
        let Some(failure) = after.failure else {
            return Ok(true);
        };
        let mut output = command::last_line(self.runner).await?;
        let before = self.run_gates(&branch.tip, &branch.guarded).await?;
        if before.is_some_and(|before| before.passed.len() > after.passed.len()) {
            let edits = match branch.differing(&branch.tip, &branch.files)?[..] {
                [] => "",
                _ => " with your uncommitted edits",
            };
            if !output.is_empty() {
                output.insert_str(0, ". It ended: ");
            }
            let remedy = rewrite.remedy;
            bail!(
                "gate {failure} on what this would leave{edits}, so nothing was changed; {remedy}{output}"
            );
        }
        Ok(false)
    }

    /// Runs the gates on `tree`. Returns `None` if `setup` fails.
    async fn run_gates(&self, tree: &Oid, guarded: &GuardedFiles) -> Result<Option<GateRun>> {
        match self.checkout {
            Some(lane) => self.in_checkout(lane, tree.clone()).await.map(Some),
            None => match self.in_clone(tree.clone(), guarded.clone()).await {
                Err(error) if error.is::<SetupError>() => Ok(None),
                other => other.map(Some),
            },
        }
    }

    async fn in_clone(&self, tree: Oid, guarded: GuardedFiles) -> Result<GateRun> {
        let dir = self.branch.clone_dir();
        let runner = self
            .runner
            .for_clone_of(&self.branch.tip, &tree)
            .in_dir(dir.clone());
        let Branch { run, repo, tip, .. } = self.branch.clone();
        let cloned = blocking(move || {
            repo.throwaway_clone(&dir, &tip, Some(&tree), &run.settings.copy)?;
            guarded.rooted_at(&dir).write()
        });
        let gates = async {
            cloned.await?;
            worktrees::set_up(&runner).await?;
            new_gates::run_remaining(&runner).await
        };
        let gates = gates.await;
        blocking(move || ignore_missing(fs::remove_dir_all, &runner.dir)).await?;
        gates
    }

    async fn in_checkout(&self, lane: &LaneHandle, tree: Oid) -> Result<GateRun> {
        let branch = self.branch.clone();
        lane.with_workdir(move |_, workdir| {
            let now = workdir.checkout.snapshot()?;
            let mut files = Vec::new();
            for path in branch.differing(&now, &tree)? {
                let content = branch.repo.blob_up_to(&tree, &path, Blob::LARGEST)?;
                files.push((path, content));
            }
            workdir.checkout.begin_step(Actor::Command)?;
            Ok(workdir.checkout.swap(&now, &files)?)
        })
        .await?;
        let gates = new_gates::run_remaining(self.runner).await;
        lane.with_workdir(|_, workdir| {
            workdir.checkout.unswap()?;
            Ok(workdir.checkout.end_step(Actor::Command)?)
        })
        .await?;
        gates
    }
}
