//! Handing the checkout over between a run and a person. No process of the run works in it while a
//! person has it.

use std::ops::ControlFlow::{Break, Continue};

use ralph_model::LaneId;
use ralph_model::power::{Authority, Power};
use ralph_model::status::RunState;

use super::job::recall;
use super::{
    Action, Consent, Job, Rule, Situation, Slot, assignment, cancel, cancel_all, fail_order,
    git_hang, paused_by_executor, record, start, train, wait_while, waiting, worktrees,
};
use crate::run::{CheckoutOwnership, Lane, Lifecycle, PendingOrder, Run, Stage, WorktreeState};

/// The checkout is the run's, and no job is frozen.
pub fn unpause(run: &Run, now: &Situation) -> Rule {
    take(run)?;
    if now.frozen {
        Break(Some(Action::Thaw))
    } else {
        Continue(())
    }
}

/// After a crash, the checkout is examined before anything else. While it has changes that no turn
/// explains, the run is paused, and only a person's new order takes the checkout back.
pub fn handle_dispute(run: &Run, now: &Situation) -> Rule {
    if now.restarted
        && run.ownership == CheckoutOwnership::Owned
        && now.jobs.is_empty()
        && !now.is_stuck()
    {
        return start(Slot::Run, Job::Recover);
    }
    let Some(dispute) = &run.dispute else {
        return Continue(());
    };
    let needs_pause = match &run.lifecycle {
        Lifecycle::Paused { by, .. } => *by == Authority::Committee,
        lifecycle => *lifecycle == Lifecycle::Live,
    };
    if needs_pause {
        return record(paused_by_executor(dispute.reason.clone()));
    }
    let Some(PendingOrder { order, .. }) = run.orders.current_order() else {
        return Continue(());
    };
    let predates_dispute = run.disputed_order.as_ref() == Some(&order.id);
    match order.power {
        Power::Stop => Continue(()),
        _ if order.by == Authority::Committee => fail_order(order, &dispute.reason),
        Power::Pause { .. } => Continue(()),
        _ if predates_dispute => fail_order(order, &dispute.reason),
        _ => Continue(()),
    }
}

/// A run that only waits for an agent has released the checkout, since a person may need to fix
/// something there.
pub fn lend(run: &Run, now: &Situation) -> Rule {
    if only_waits(run, now) {
        release(run, now)
    } else {
        Continue(())
    }
}

pub fn is_lent(run: &Run, now: &Situation) -> bool {
    only_waits(run, now) && matches!(run.ownership, CheckoutOwnership::Released { .. })
}

fn only_waits(run: &Run, now: &Situation) -> bool {
    now.jobs.is_empty() && !now.reload && waiting::current(run, now).is_some()
}

/// Every process is frozen, and the checkout is a person's.
pub fn pause(run: &Run, now: &Situation) -> Rule {
    git_hang::freeze_all(now)?;
    release(run, now)
}

/// Every process has gone, and the checkout is a person's. A run that ends leaves no worktrees.
pub fn shut_down(run: &Run, now: &Situation) -> Rule {
    cancel_all(now)?;
    if matches!(run.lifecycle, Lifecycle::Ending(_) | Lifecycle::Ended(_)) && !now.is_stuck() {
        let mut cars = run.train.cars().iter().rev();
        cars.try_for_each(|car| train::leave(run, car.lane))?;
        let is_unrecorded =
            |(id, lane): (&LaneId, &Lane)| awaits_snapshot(lane) || recall(run, *id).is_some();
        if run.lanes.iter().any(is_unrecorded) && !run.has_ended() && run.dispute.is_none() {
            take(run)?;
        }
        let is_ours = |lane: &&LaneId| {
            run.ownership == CheckoutOwnership::Owned
                || (run.dispute.is_some() && **lane != LaneId::CHECKOUT)
        };
        run.lanes
            .keys()
            .filter(is_ours)
            .try_for_each(|lane| snapshot(run, *lane))?;
        worktrees::remove_all(run)?;
    }
    release(run, now)
}

/// The checkout is the run's, if it needs one.
pub fn take(run: &Run) -> Rule {
    match &run.ownership {
        CheckoutOwnership::Owned => Continue(()),
        CheckoutOwnership::Unprepared if run.workflow.only_reads() => Continue(()),
        CheckoutOwnership::Unprepared => start(Slot::Run, Job::Prepare),
        CheckoutOwnership::Released { head, tree } => {
            let job = Job::Adopt {
                head: head.clone(),
                tree: tree.clone(),
                consent: consent(run),
            };
            start(Slot::Run, job)
        }
    }
}

fn consent(run: &Run) -> Consent {
    let by = run.orders.current_order().map(|pending| &pending.order.by);
    let is_asked = matches!(by, Some(Authority::Operator { .. }))
        && !matches!(run.lifecycle, Lifecycle::Ending(_));
    match &run.dispute {
        _ if !is_asked => Consent::None,
        None => Consent::Given,
        Some(_) => Consent::AfterDispute,
    }
}

/// The checkout is a person's, unless it cannot be read. It then stays the run's, so that an
/// agent's work is never taken for a person's.
fn release(run: &Run, now: &Situation) -> Rule {
    if run.ownership != CheckoutOwnership::Owned || now.is_stuck() {
        return Continue(());
    }
    for (lane, _) in run.work() {
        // A frozen job of a claim that is to be checked again is left until the run goes on.
        if !now.is_busy(lane) {
            snapshot(run, lane)?;
        }
    }
    let work = run.work_in(LaneId::CHECKOUT);
    let own = work.and_then(|work| work.subject.story_id()).cloned();
    // A run that is not done keeps its worktree, for a person to look at the work.
    let is_done = matches!(&run.lifecycle, Lifecycle::Ending(end) | Lifecycle::Ended(end) if end.state == RunState::Done);
    let vacate = is_done && run.origin.options.worktree;
    start(Slot::Run, Job::Release { own, vacate })
}

/// Nothing runs in `lane`, the checkout is the run's, and the tree that the last turn left is
/// recorded. The lane is on no guess.
pub fn take_lane(run: &Run, now: &Situation, lane: LaneId) -> Rule {
    cancel(now, Slot::Lane(lane))?;
    take(run)?;
    train::leave(run, lane)?;
    snapshot(run, lane)
}

/// Like [`take_lane`], and the lane's work is in its folder. Gives false if the work has no files
/// yet, and so needs no folder.
pub fn take_lane_with_files(run: &Run, now: &Situation, id: LaneId) -> Rule<bool> {
    let unready = run.unready_lane(id);
    if unready.is_some_and(|lane| lane.tree != lane.base) {
        // Cancelling the job that creates the worktree would only start it again.
        wait_while(now.is_busy(id))?;
        take(run)?;
        worktrees::prepare(run, id)?;
    }
    take_lane(run, now, id)?;
    Continue(unready.is_none())
}

fn snapshot(run: &Run, lane: LaneId) -> Rule {
    if let Some(job) = recall(run, lane) {
        return start(Slot::Lane(lane), job);
    }
    if run.lanes.get(&lane).is_some_and(awaits_snapshot) {
        train::leave(run, lane)?;
        return start(Slot::Lane(lane), Job::Snapshot(assignment(run, lane)?));
    }
    Continue(())
}

/// Whether the tree of the lane's last turn is yet to be recorded. No turn has run in a worktree
/// that is not ready.
fn awaits_snapshot(lane: &Lane) -> bool {
    lane.work.as_ref().is_some_and(|work| {
        lane.worktree_state == WorktreeState::Ready && matches!(work.stage, Stage::Snapshotting(_))
    })
}
