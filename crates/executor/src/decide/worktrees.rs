//! When a lane's worktree is created and removed.

use std::ops::ControlFlow::Continue;

use ralph_model::LaneId;
use ralph_model::turn::Step;

use super::{Job, Rule, Slot, assignment, start, wait};
use crate::run::{Baseline, Lane, Room, Run};

/// The lane's work is in its folder, if it is work on files.
pub fn furnish(run: &Run, id: LaneId) -> Rule {
    let Some(lane) = run.lanes.get(&id).filter(|lane| lane.room != Room::Ready) else {
        return Continue(());
    };
    match lane.work.as_ref().filter(|work| work.has_tree()) {
        Some(work) => {
            let work = assignment(run, id, work)?;
            let absent = lane.room == Room::Absent;
            let is_unproven =
                !run.worktrees_work && run.baseline == Baseline::Green && work.tree == work.base;
            let is_on_trial = |other: &Lane| {
                other
                    .step
                    .as_ref()
                    .is_some_and(|step| step.step == Step::Setup)
            };
            if is_unproven
                && run
                    .lanes
                    .iter()
                    .any(|(other, lane)| *other != id && is_on_trial(lane))
            {
                return wait();
            }
            start(
                Slot::Lane(id),
                Job::CreateWorktree {
                    work,
                    absent,
                    trial: is_unproven,
                },
            )
        }
        None => Continue(()),
    }
}

/// No lane has a worktree, and what they held is saved.
pub fn dismantle_all(run: &Run) -> Rule {
    match run
        .lanes
        .iter()
        .find(|(id, lane)| **id != LaneId::CHECKOUT && lane.room != Room::Absent)
    {
        Some((lane, _)) => start(Slot::Lane(*lane), Job::RemoveWorktree),
        None => Continue(()),
    }
}
