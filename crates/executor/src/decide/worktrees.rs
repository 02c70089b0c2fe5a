//! When a lane's worktree is created and removed.

use std::ops::ControlFlow::Continue;

use ralph_model::LaneId;
use ralph_model::turn::Step;
use ralph_model::work::WorkItem;

use super::{Job, Rule, Situation, Slot, Trial, start, wait_while};
use crate::run::{Baseline, Change, Lane, Run, Work, WorktreeState};
use crate::workflow::Want;

/// The lane's work is in its folder, if it is work on files.
pub fn prepare(run: &Run, id: LaneId) -> Rule {
    let Some(lane) = run.unready_lane(id) else {
        return Continue(());
    };
    if !lane.work.as_ref().is_some_and(Work::has_tree) {
        return Continue(());
    }
    let work = lane.change();
    // The gates are tried in the first worktree, and the others wait for that.
    let trial = needs_trial(run) && run.baseline == Baseline::Green && work.tree == work.base;
    wait_while(
        trial && beside_checkout(run).any(|(other, it)| other != id && is_at(it, Step::Setup)),
    )?;
    let absent = lane.worktree_state == WorktreeState::Absent;
    let job = Job::CreateWorktree {
        work,
        absent,
        trial: trial.then_some(Trial::AfterGreenBaseline),
    };
    start(Slot::Lane(id), job)
}

/// The worktrees that stories will soon need are there, or one is being made: the first while the baseline is
/// measured, and those for the slots that the merge train will free while agents are at work.
pub fn make_spare(run: &Run, now: &Situation) -> Rule {
    let (Some(checkout), parallel @ 2..) = (run.checkout(), run.settings.parallel) else {
        return Continue(());
    };
    let is_in_use =
        |lane: &Lane| lane.work.is_some() || lane.worktree_state != WorktreeState::Absent;
    let in_use = beside_checkout(run).filter(|(_, it)| is_in_use(it)).count();
    let trial = needs_trial(run).then_some(Trial::BesideBaseline);
    let is_time = match trial {
        Some(_) => in_use == 0 && is_at(checkout, Step::Baseline),
        None => in_use < 2 * parallel && run.baseline == Baseline::Green,
    };
    if !is_time
        || is_changing_spare(run, now)
        || beside_checkout(run).any(|(_, it)| is_at(it, Step::Setup))
    {
        return Continue(());
    }
    let active = Vec::from_iter(run.work().map(|(_, work)| &work.subject));
    let soon = run.workflow.wants(&active, 2 * parallel);
    let stories = soon
        .iter()
        .filter(|it| matches!(it, Want::Work(WorkItem::Story(_))));
    if stories.count() <= in_use {
        return Continue(());
    }
    let unused = beside_checkout(run).find(|(_, lane)| !is_in_use(lane));
    let lane = unused.map_or(LaneId(run.lanes.len() as u64), |(id, _)| id);
    let tip = &checkout.base;
    let job = Job::CreateWorktree {
        work: Change {
            base: tip.clone(),
            tree: tip.clone(),
        },
        absent: true,
        trial,
    };
    start(Slot::Lane(lane), job)
}

/// Once a plan's last story has begun, no worktree is left idle, but for one that a repair may need.
pub fn remove_spare(run: &Run, now: &Situation) -> Rule {
    let is_idle = |lane: &Lane| lane.work.is_none() && lane.worktree_state != WorktreeState::Absent;
    let spare = beside_checkout(run).filter(|(_, it)| is_idle(it)).nth(1);
    let backlog = run
        .workflow
        .backlog()
        .filter(|_| run.workflow.planning().is_none());
    let (Some((lane, _)), Some(backlog)) = (spare, backlog) else {
        return Continue(());
    };
    let begun = run
        .work()
        .filter(|(_, it)| it.subject.story().is_some())
        .count();
    let mut to_do = backlog.open().filter(|it| !backlog.is_given_up(&it.id));
    if to_do.nth(begun).is_some() || is_changing_spare(run, now) {
        return Continue(());
    }
    start(Slot::Lane(lane), Job::RemoveWorktree)
}

/// Whether a worktree that has no work is being made or removed.
pub fn is_changing_spare(run: &Run, now: &Situation) -> bool {
    beside_checkout(run).any(|(id, lane)| lane.work.is_none() && now.is_busy(id))
}

/// No lane has a worktree, and the work that was in them is saved.
pub fn remove_all(run: &Run) -> Rule {
    match beside_checkout(run).find(|(_, lane)| lane.worktree_state != WorktreeState::Absent) {
        Some((lane, _)) => start(Slot::Lane(lane), Job::RemoveWorktree),
        None => Continue(()),
    }
}

/// Whether the gates have yet to be tried in a worktree. On a fleet, the baseline is such a trial.
fn needs_trial(run: &Run) -> bool {
    !run.worktrees_work && run.settings.fleet.is_none()
}

fn beside_checkout(run: &Run) -> impl Iterator<Item = (LaneId, &Lane)> {
    let lanes = run.lanes.iter().map(|(id, lane)| (*id, lane));
    lanes.filter(|(id, _)| *id != LaneId::CHECKOUT)
}

fn is_at(lane: &Lane, step: Step) -> bool {
    lane.step
        .as_ref()
        .is_some_and(|running| running.step == step)
}
