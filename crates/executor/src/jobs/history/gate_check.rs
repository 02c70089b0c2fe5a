//! Runs the gates on what an order would leave on the branch, before it is there.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use ralph_git::{Actor, Blob};
use ralph_model::Oid;
use ralph_model::power::Scope;
use ralph_model::verify::GateRun;

use super::branch::Branch;
use super::in_hand;
use super::rewrite::Rewrite;
use crate::blocking;
use crate::failure::SetupError;
use crate::guarded_files::GuardedFiles;
use crate::jobs::context::{LaneHandle, Runner};
use crate::jobs::gates::new_gates;
use crate::jobs::{command, ignore_missing, worktrees};
use crate::run::Run;

pub enum GateCheck {
    /// The gates pass, or get as far as they do without the order.
    Passed,
    /// Only the checkout can tell, and it is not the run's yet.
    NeedsCheckout,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    /// A throwaway clone, which disturbs nobody, but has only what `copy` and `setup` give it.
    Clone,
    Checkout(&'a LaneHandle),
}

/// Fails if the order would make a gate fail.
pub async fn check(
    lane: &LaneHandle,
    runner: &Runner,
    run: &Run,
    branch: &Branch,
    rewrite: &Rewrite,
) -> Result<GateCheck> {
    let earlier = in_hand(run)?.clearance.as_ref();
    let clone_failed = earlier.is_some_and(|earlier| earlier.scope == Scope::Trial);
    if !clone_failed && passes(runner, Place::Clone, branch, rewrite).await? {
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
    passes(runner, Place::Checkout(lane), branch, rewrite).await?;
    Ok(GateCheck::Passed)
}

/// Returns false if the gates fail in `place` with the order and without it alike.
async fn passes(
    runner: &Runner,
    place: Place<'_>,
    branch: &Branch,
    rewrite: &Rewrite,
) -> Result<bool> {
    let Some(after) = run_gates(runner, place, branch, &rewrite.tree, &rewrite.guarded).await?
    else {
        return Ok(false);
    };
    let Some(failure) = after.failure else {
        return Ok(true);
    };
    let mut output = command::last_line(runner).await?;
    let before = run_gates(runner, place, branch, &branch.tip, &branch.guarded).await?;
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
async fn run_gates(
    runner: &Runner,
    place: Place<'_>,
    branch: &Branch,
    tree: &Oid,
    guarded: &GuardedFiles,
) -> Result<Option<GateRun>> {
    let branch = branch.clone();
    let tree = tree.clone();
    let gates = match place {
        Place::Clone => match in_clone(runner, branch, tree, guarded.clone()).await {
            Err(error) if error.is::<SetupError>() => return Ok(None),
            other => other?,
        },
        Place::Checkout(lane) => in_checkout(lane, runner, branch, tree).await?,
    };
    gates.context("it was cancelled").map(Some)
}

async fn in_clone(
    runner: &Runner,
    branch: Branch,
    tree: Oid,
    guarded: GuardedFiles,
) -> Result<Option<GateRun>> {
    let runner = runner.in_dir(branch.clone_dir());
    let gates = async {
        blocking(move || {
            let dir = branch.clone_dir();
            let copy = &branch.run.settings.copy;
            branch
                .repo
                .throwaway_clone(&dir, &branch.tip, Some(&tree), copy)?;
            guarded.rooted_at(&dir).write()
        })
        .await?;
        if !worktrees::set_up(&runner).await? {
            return Ok(None);
        }
        new_gates::run_remaining(&runner).await
    };
    let gates = gates.await;
    blocking(move || ignore_missing(fs::remove_dir_all, &runner.dir)).await?;
    gates
}

async fn in_checkout(
    lane: &LaneHandle,
    runner: &Runner,
    branch: Branch,
    tree: Oid,
) -> Result<Option<GateRun>> {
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
    let gates = new_gates::run_remaining(runner).await;
    lane.with_workdir(|_, workdir| {
        workdir.checkout.unswap()?;
        Ok(workdir.checkout.end_step(Actor::Command)?)
    })
    .await?;
    gates
}
