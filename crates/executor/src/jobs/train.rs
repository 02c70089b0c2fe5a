//! Moves a lane's work onto a guess of the merge train, off it, and onto the tip of the branch.

use anyhow::Result;
use ralph_git::Placement;
use ralph_model::train::{GatedTree, TrainProgress};
use ralph_model::{Event, Oid, StepId};

use super::FILES_NAMED;
use super::context::{LaneHandle, RecordedPlan, Runner, Workdir};
use super::gates::verify;
use super::worktrees::dependencies;
use crate::decide::{Assignment, Landing};
use crate::run::{Change, Ground};

/// Puts the lane's `own` work on `ground`. `main` is the run's own lane.
pub fn place(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    main: &LaneHandle,
    own: &Change,
    Ground { guess: on, tree }: Ground,
) -> Result<Vec<Event>> {
    dependencies::drop_guess(lane, workdir)?;
    let checkout = &mut workdir.checkout;
    let progress = match checkout.place(&own.base, &own.tree, main.base()?, tree.as_ref())? {
        Placement::Placed { base, tree } => {
            workdir.set_base(lane, base.clone(), workdir.guarded.clone())?;
            TrainProgress::Placed { on, base, tree }
        }
        Placement::Conflict(mut files) => {
            files.truncate(FILES_NAMED);
            TrainProgress::Conflicted { on, files }
        }
    };
    let lane = lane.id;
    Ok(vec![Event::TrainAdvanced { lane, progress }])
}

/// Runs the gates on the guess that `work` is on.
pub async fn verify(
    lane: &LaneHandle,
    runner: &Runner,
    work: Assignment,
    plan: &RecordedPlan,
) -> Result<Vec<Event>> {
    let (base, tree) = (work.base.clone(), work.tree.clone());
    lane.with_workdir(move |lane, workdir| {
        dependencies::build_on_guess(lane)?;
        // A move to another guess was cut short, and this one has turned out right after all.
        if workdir.checkout.head()?.as_ref() != Some(&base) {
            workdir.checkout.replay(&base, &tree, &base)?;
        }
        Ok(())
    })
    .await?;
    if !dependencies::refresh(lane, runner).await? {
        return Ok(Vec::new());
    }
    let progress = TrainProgress::Gated(verify::on_guess(lane, runner, work, plan).await?);
    let lane = lane.id;
    Ok(vec![Event::TrainAdvanced { lane, progress }])
}

/// Brings back the lane's `own` work, without that of others.
pub fn leave(lane: &LaneHandle, workdir: &mut Workdir, own: Change) -> Result<Vec<Event>> {
    let Change { base, tree } = own;
    dependencies::drop_guess(lane, workdir)?;
    workdir.checkout.replay(&base, &tree, &base)?;
    workdir.set_base(lane, base.clone(), workdir.guarded.clone())?;
    let tree = workdir.checkout.snapshot()?;
    let progress = TrainProgress::Left { base, tree };
    let lane = lane.id;
    Ok(vec![Event::TrainAdvanced { lane, progress }])
}

/// Carries the work at the front of the train onto the tip, where `main` is. If the gates have seen those files, their
/// result follows.
pub async fn rebase(
    lane: &LaneHandle,
    main: &LaneHandle,
    step: StepId,
    plan: &RecordedPlan,
    landing: Landing,
) -> Result<Vec<Event>> {
    let (work, is_checked) = (landing.work.clone(), landing.is_checked);
    let tip = main.base()?.clone();
    let onto = tip.clone();
    let rebased = lane.with_workdir(move |lane, workdir| replay(lane, workdir, onto, landing));
    let (rebased, known) = rebased.await?;
    let mut events = vec![rebased];
    if let Some((tree, known)) = known {
        let work = Assignment {
            base: tip.clone(),
            tree,
            refused: Vec::new(),
            ..work
        };
        let lane = lane.on(tip);
        events.extend(verify::carry_over(&lane, step, work, plan, known, is_checked).await?);
    }
    Ok(events)
}

/// Returns the event of the rebase. If the gates have seen the same files, it also returns the new tree and that run.
fn replay(
    lane: &LaneHandle,
    workdir: &mut Workdir,
    tip: Oid,
    Landing {
        work, own, known, ..
    }: Landing,
) -> Result<(Event, Option<(Oid, GatedTree)>)> {
    let has_come_true = workdir.checkout.have_same_files(&work.base, &tip)?;
    match has_come_true {
        true => dependencies::keep_guess(lane)?,
        false => dependencies::drop_guess(lane, workdir)?,
    }
    let checkout = &mut workdir.checkout;
    let (tree, conflicts) = if !has_come_true {
        let conflicts = checkout.replay(&own.base, &own.tree, &tip)?;
        (checkout.snapshot()?, conflicts)
    } else if let Some(tree) = checkout.adopt_tip(&tip, &work.tree)? {
        (tree, Vec::new())
    } else {
        // The guess has come true, but something that was cut short has left other files.
        let conflicts = checkout.replay(&work.base, &work.tree, &tip)?;
        (checkout.snapshot()?, conflicts)
    };
    let mut saved = None;
    let mut seen = None;
    if conflicts.is_empty() {
        // No ref keeps the tree of an earlier guess.
        for gated in known.into_iter().rev() {
            let is_kept = || {
                Ok::<_, ralph_git::Error>(
                    gated.tree == work.tree || checkout.repo().has_tree(&gated.tree)?,
                )
            };
            if seen.is_none() && is_kept()? && checkout.have_same_files(&gated.tree, &tree)? {
                seen = Some((tree.clone(), gated));
            }
        }
    } else {
        let name = lane.run.attempt_ref(&work, "conflict");
        let subject = "Keep work that met a conflict";
        let repo = checkout.repo();
        saved = Some(repo.save_tree(&name, &own.tree, &own.base, subject)?);
    }
    let has_same_files = checkout.have_same_files(&work.tree, &tree)?;
    workdir.set_base(lane, tip.clone(), workdir.guarded.clone())?;
    let rebased = Event::WorkRebased {
        lane: lane.id,
        base: tip,
        tree,
        conflicts,
        saved,
        has_same_files,
    };
    Ok((rebased, seen))
}
