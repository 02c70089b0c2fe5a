//! When a lane's worktree is created and removed.

use std::ops::ControlFlow::Continue;

use ralph_model::LaneId;
use ralph_model::turn::Step;

use super::{Job, Rule, Slot, assignment, start, wait_while};
use crate::run::{Baseline, Run, Work, WorktreeState};

/// The lane's work is in its folder, if it is work on files.
pub fn prepare(run: &Run, id: LaneId) -> Rule {
    let Some(lane) = run.unready_lane(id) else {
        return Continue(());
    };
    if !lane.work.as_ref().is_some_and(Work::has_tree) {
        return Continue(());
    }
    let work = assignment(run, id)?;
    // The gates are tried in the first worktree, and the others wait for that. On a fleet, the baseline was such a trial.
    let is_tried = run.worktrees_work || run.settings.fleet.is_some();
    let trial = !is_tried && run.baseline == Baseline::Green && work.tree == work.base;
    let others = run.lanes.iter().filter(|(other, _)| **other != id);
    let mut steps = others.filter_map(|(_, other)| other.step.as_ref());
    wait_while(trial && steps.any(|running| running.step == Step::Setup))?;
    let absent = lane.worktree_state == WorktreeState::Absent;
    let job = Job::CreateWorktree {
        work,
        absent,
        trial,
    };
    start(Slot::Lane(id), job)
}

/// No lane has a worktree, and the work that was in them is saved.
pub fn remove_all(run: &Run) -> Rule {
    let mut lanes = run.lanes.iter();
    match lanes
        .find(|(id, lane)| **id != LaneId::CHECKOUT && lane.worktree_state != WorktreeState::Absent)
    {
        Some((lane, _)) => start(Slot::Lane(*lane), Job::RemoveWorktree),
        None => Continue(()),
    }
}
