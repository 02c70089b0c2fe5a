//! Handing the checkout between a run and a person, with nothing of the run moving in it meanwhile.

use std::ops::ControlFlow::{Break, Continue};

use ralph_model::power::{Authority, Power};
use ralph_model::status::State;
use ralph_model::{Event, LaneId};

use super::{
    Action, Consent, Job, Rule, Situation, Slot, assignment, git_hang, halt, halt_all, job_error,
    powers, record, start, wait, worktrees,
};
use crate::run::{Custody, Lane, Life, Room, Run, Stage, Work};

/// The checkout is the run's, and its processes may move.
pub fn work(run: &Run, now: &Situation) -> Rule {
    own(run)?;
    if now.frozen {
        Break(Some(Action::Thaw))
    } else {
        Continue(())
    }
}

/// After a crash the checkout is looked at before anything else. While it has changes that no turn explains, the
/// run is paused, and only a person's new order takes it back.
pub fn respect_others(run: &Run, now: &Situation) -> Rule {
    if now.was_away
        && run.custody == Custody::Owned
        && now.jobs.is_empty()
        && !job_error::is_stuck(now)
    {
        return start(Slot::Run, Job::Recover);
    }
    let Some(dispute) = &run.dispute else {
        return Continue(());
    };
    if let Life::Live
    | Life::Paused {
        by: Authority::Committee,
        ..
    } = run.life
    {
        return record(Event::RunPaused {
            by: Authority::Executor,
            reason: dispute.reason.clone(),
            review_at: None,
        });
    }
    match run.orders.in_hand().map(|pending| &pending.order) {
        Some(order) if order.power == Power::Stop => Continue(()),
        Some(order) if order.by == Authority::Committee => {
            powers::fail(order, dispute.reason.clone())
        }
        Some(order)
            if run.disputed_order.as_ref() == Some(&order.id)
                && !matches!(order.power, Power::Pause { .. }) =>
        {
            powers::fail(order, dispute.reason.clone())
        }
        _ => Continue(()),
    }
}

/// A run that only waits for an agent leaves the checkout to a person, who may have something to mend in it.
pub fn lend(run: &Run, now: &Situation) -> Rule {
    if only_waits(run, now) {
        release(run, now)
    } else {
        Continue(())
    }
}

pub fn is_lent(run: &Run, now: &Situation) -> bool {
    only_waits(run, now) && matches!(run.custody, Custody::Released { .. })
}

fn only_waits(run: &Run, now: &Situation) -> bool {
    now.jobs.is_empty()
        && !now.reload
        && run
            .outages
            .waiting
            .as_ref()
            .is_some_and(|waiting| now.now < waiting.until)
}

/// Every process is frozen, and the checkout is a person's.
pub fn pause(run: &Run, now: &Situation) -> Rule {
    git_hang::stand_still(now)?;
    release(run, now)
}

/// Every process has gone, and the checkout is a person's. A run that ends leaves no worktrees.
pub fn leave(run: &Run, now: &Situation) -> Rule {
    halt_all(now)?;
    if matches!(run.life, Life::Ending(_) | Life::Ended(_)) && !job_error::is_stuck(now) {
        if run.lanes.values().any(|lane| unsettled(lane).is_some())
            && !run.has_ended()
            && run.dispute.is_none()
        {
            own(run)?;
        }
        let is_ours = |lane: &&LaneId| {
            run.custody == Custody::Owned || (run.dispute.is_some() && **lane != LaneId::CHECKOUT)
        };
        run.lanes
            .keys()
            .filter(is_ours)
            .try_for_each(|lane| settle(run, *lane))?;
        worktrees::dismantle_all(run)?;
    }
    release(run, now)
}

/// The checkout is the run's.
pub fn own(run: &Run) -> Rule {
    match &run.custody {
        Custody::Owned => Continue(()),
        Custody::Unprepared => start(Slot::Run, Job::Prepare),
        Custody::Released { head, tree } => start(
            Slot::Run,
            Job::Adopt {
                head: head.clone(),
                tree: tree.clone(),
                consent: consent(run),
            },
        ),
    }
}

fn consent(run: &Run) -> Consent {
    let is_asked = !matches!(run.life, Life::Ending(_))
        && run
            .orders
            .in_hand()
            .is_some_and(|pending| matches!(pending.order.by, Authority::Operator { .. }));
    match &run.dispute {
        _ if !is_asked => Consent::None,
        None => Consent::Given,
        Some(_) => Consent::AfterDispute,
    }
}

/// A checkout that cannot be read stays the run's, so that an agent's work is never taken for a person's.
fn release(run: &Run, now: &Situation) -> Rule {
    if run.custody != Custody::Owned || job_error::is_stuck(now) {
        return Continue(());
    }
    for (lane, _) in run.work() {
        // A frozen job of a claim that is to be checked again is left until the run goes on.
        if !now.is_busy(lane) {
            settle(run, lane)?;
        }
    }
    let own = run
        .work_in(LaneId::CHECKOUT)
        .and_then(|work| work.subject.story_id())
        .cloned();
    // Unless it is done, there is work in it for a person to look at.
    let is_done =
        matches!(&run.life, Life::Ending(end) | Life::Ended(end) if end.state == State::Done);
    start(
        Slot::Run,
        Job::Release {
            own,
            vacate: is_done && run.origin.options.worktree,
        },
    )
}

/// Nothing runs in `lane`, the checkout is the run's, and what the last turn did to it has been put in order.
pub fn seize(run: &Run, now: &Situation, lane: LaneId) -> Rule {
    halt(now, Slot::Lane(lane))?;
    own(run)?;
    settle(run, lane)
}

/// [`seize`], with the lane's work in its folder. False if it has no files yet, and so needs no folder.
pub fn seize_files(run: &Run, now: &Situation, id: LaneId) -> Rule<bool> {
    let unready = run.lanes.get(&id).filter(|lane| lane.room != Room::Ready);
    if unready.is_some_and(|lane| lane.tree != lane.base) {
        // To halt the job that brings the work there would only start it again.
        if now.is_busy(id) {
            return wait();
        }
        own(run)?;
        worktrees::furnish(run, id)?;
    }
    seize(run, now, id)?;
    Continue(unready.is_none())
}

fn settle(run: &Run, lane: LaneId) -> Rule {
    let Some(work) = run.lanes.get(&lane).and_then(unsettled) else {
        return Continue(());
    };
    start(
        Slot::Lane(lane),
        Job::Snapshot(assignment(run, lane, work)?),
    )
}

/// The work whose last turn has yet to be put in order. No turn has run in a worktree that is not ready.
fn unsettled(lane: &Lane) -> Option<&Work> {
    lane.work
        .as_ref()
        .filter(|work| lane.room == Room::Ready && matches!(work.stage, Stage::Snapshotting(_)))
}
