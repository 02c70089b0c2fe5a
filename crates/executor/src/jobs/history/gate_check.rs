//! Running the gates on what an order would leave on the branch, before it is there.

use std::fs;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use ralph_git::{Actor, Blob};
use ralph_model::power::Scope;
use ralph_model::verify::GateRun;
use ralph_model::{LaneId, Oid};

use super::Branch;
use super::rewrite::Rewrite;
use crate::blocking;
use crate::decide::Fault;
use crate::guarded_files::GuardedFiles;
use crate::jobs::check_order::in_hand;
use crate::jobs::gates::new_gates;
use crate::jobs::{Context, command, unless_absent, worktrees};
use crate::run::{Custody, Run};

pub enum Verdict {
    /// The gates pass, or get as far as they do without the order.
    Passed,
    /// Only the checkout can tell, and it is not the run's yet.
    NeedsCheckout,
}

#[derive(Clone, Copy)]
enum Place {
    /// A throwaway clone, which disturbs nobody, but has only what `copy` and `setup` give it.
    Clone,
    Checkout,
}

/// Fails if the order would make a gate fail.
pub async fn judge(
    cx: &Arc<Context>,
    run: &Run,
    branch: &Branch,
    rewrite: &Rewrite,
) -> Result<Verdict> {
    let clone_failed = in_hand(run)?
        .clearance
        .as_ref()
        .is_some_and(|earlier| earlier.scope == Scope::Trial);
    if !clone_failed && passes(cx, Place::Clone, branch, rewrite).await? {
        return Ok(Verdict::Passed);
    }
    let cause = "the gates fail in a fresh clone even without this order, so it has to be tried in the checkout";
    let remedy = "or give clones what they lack with `copy` or `setup` in ralph.yml";
    let is_in_use = run
        .lanes
        .get(&LaneId::CHECKOUT)
        .is_some_and(|lane| lane.step.is_some());
    ensure!(
        !is_in_use,
        "{cause}, where a turn is under way; `ralph stop` first, {remedy}"
    );
    ensure!(
        branch.differing(&branch.tip, &branch.files)?.is_empty(),
        "{cause}; commit or stash your edits, {remedy}"
    );
    if run.custody != Custody::Owned {
        return Ok(Verdict::NeedsCheckout);
    }
    passes(cx, Place::Checkout, branch, rewrite)
        .await
        .map(|_| Verdict::Passed)
}

/// False if the gates fail there with the order and without it alike.
async fn passes(
    cx: &Arc<Context>,
    place: Place,
    branch: &Branch,
    rewrite: &Rewrite,
) -> Result<bool> {
    let Some(after) = run_gates(cx, place, branch, &rewrite.tree, &rewrite.guarded).await? else {
        return Ok(false);
    };
    let Some(failure) = after.failure else {
        return Ok(true);
    };
    let said = command::last_words(cx).await?;
    let before = run_gates(cx, place, branch, &branch.tip, &branch.guarded).await?;
    if before.is_some_and(|before| before.passed.len() > after.passed.len()) {
        let edits = match branch.differing(&branch.tip, &branch.files)?.is_empty() {
            true => "",
            false => " with your uncommitted edits",
        };
        let said = if said.is_empty() {
            said
        } else {
            format!(". It ended: {said}")
        };
        bail!(
            "gate {failure} on what this would leave{edits}, so nothing was changed; {}{said}",
            rewrite.remedy
        );
    }
    Ok(false)
}

/// `None` if `setup` fails.
async fn run_gates(
    cx: &Arc<Context>,
    place: Place,
    branch: &Branch,
    tree: &Oid,
    guarded: &GuardedFiles,
) -> Result<Option<GateRun>> {
    let branch = branch.clone();
    let tree = tree.clone();
    let gates = match place {
        Place::Clone => match in_clone(cx, branch, tree, guarded.clone()).await {
            Err(error) if error.is::<Fault>() => return Ok(None),
            other => other?,
        },
        Place::Checkout => in_checkout(cx, branch, tree).await?,
    };
    gates.context("it was cancelled").map(Some)
}

async fn in_clone(
    cx: &Context,
    branch: Branch,
    tree: Oid,
    guarded: GuardedFiles,
) -> Result<Option<GateRun>> {
    let dir = branch.clone_dir();
    let copy = cx.settings.copy.clone();
    let there = Context {
        dir: dir.clone(),
        ..cx.clone()
    };
    let gates = async {
        blocking(move || {
            branch
                .repo
                .throwaway_clone(&dir, &branch.tip, Some(&tree), &copy)?;
            guarded.rooted_at(&dir).write()
        })
        .await?;
        if worktrees::set_up(&there).await? {
            new_gates::run_remaining(&there).await
        } else {
            Ok(None)
        }
    }
    .await;
    blocking(move || unless_absent(fs::remove_dir_all(&there.dir), &there.dir)).await?;
    gates
}

async fn in_checkout(cx: &Arc<Context>, branch: Branch, tree: Oid) -> Result<Option<GateRun>> {
    cx.with_workdir(move |_, workdir| {
        let now = workdir.checkout.snapshot()?;
        let content = |path: String| {
            anyhow::Ok((
                path.clone(),
                branch.repo.blob_up_to(&tree, &path, Blob::LARGEST)?,
            ))
        };
        let files = branch
            .differing(&now, &tree)?
            .into_iter()
            .map(content)
            .collect::<Result<Vec<_>>>()?;
        workdir.checkout.begin_step(Actor::Command)?;
        Ok(workdir.checkout.swap(&now, &files)?)
    })
    .await?;
    let gates = new_gates::run_remaining(cx).await;
    cx.with_workdir(|_, workdir| {
        Ok(workdir
            .checkout
            .unswap()
            .and_then(|()| workdir.checkout.end_step(Actor::Command))?)
    })
    .await?;
    gates
}
