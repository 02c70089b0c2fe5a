//! Which task gets the next free slot. Work that has begun comes before work that has not.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use ralph_model::status::RunState;

use super::job::Job;
use super::state::State;
use super::world::World;
use super::{Action, save, start, tasks, trouble};
use crate::item::{Item, Origin, Retry, Stage, Task};

/// A run that the committee has paused gives up its slot, so that one bad item does not hold up a weekend's work.
/// This many such runs suggest a cause that the next would meet too.
const MAX_PAUSED: usize = 3;

pub fn fill(state: &State, world: &World) -> Option<Action> {
    if why_full(state, world).is_some() {
        return None;
    }
    let mut idle = state
        .tasks()
        .filter(|(item, _)| !world.jobs.contains_key(&item.id));
    let begun = idle.find_map(|(item, task)| match &task.stage {
        Stage::Ready(work) => start(item, tasks::find_target(state, item, work), world),
        _ => start(item, tasks::answer(world, task)?, world),
    });
    begun.or_else(|| {
        let (item, task) =
            next_in_line(state, world).filter(|_| world.limits.day_spent.is_none())?;
        let run = world.new_run.clone();
        save(item.with(Task {
            stage: Stage::Working { run },
            ..task.clone()
        }))
    })
}

/// Says why no further run may start, if none may.
pub fn why_full(state: &State, world: &World) -> Option<String> {
    let mut taken = 0;
    let mut queued_runs = HashSet::new();
    for (item, task) in state.tasks() {
        let is_starting = task.run().is_some_and(|run| !world.runs.contains_key(run))
            && task.origin != Origin::Command;
        let job = world.jobs.get(&item.id);
        let is_about_to = matches!(job, Some(Job::FindTarget { .. } | Job::Answer { .. }));
        taken += usize::from(is_starting || is_about_to);
        queued_runs.extend(task.run().filter(|_| task.origin != Origin::Command));
    }
    let mut paused = 0;
    for (id, run) in world.runs.iter().filter(|(_, run)| !run.state.has_ended()) {
        match run.state {
            RunState::Paused if !queued_runs.contains(id) => {}
            RunState::Paused if run.is_paused_by_vote => paused += 1,
            _ => taken += 1,
        }
    }
    if paused >= MAX_PAUSED {
        return Some(format!(
            "the committee has paused {paused} of the queue's runs"
        ));
    }
    let limit = world.limits.runs;
    (taken >= limit).then(|| format!("no slot is free (queue.runs is {limit})"))
}

/// Returns the first waiting task that may start.
fn next_in_line<'a>(state: &'a State, world: &World) -> Option<(&'a Item, &'a Task)> {
    let mut line = Line::default();
    state.tasks().find(|(item, task)| {
        let is_held_up = line.holds_up(item, task);
        task.stage == Stage::Waiting
            && !is_held_up
            && task.after.is_none()
            && task.at.is_none_or(|at| at <= world.now)
            && trouble::allows(item, world.now)
    })
}

/// The troubles that the tasks further back would meet too, so that only the first of them is tried and reported.
#[derive(Default)]
pub struct Line<'a> {
    /// The first task of each label that cannot start.
    labels: HashSet<&'a ralph_model::ItemId>,
    deadlines: HashMap<&'a Path, jiff::Timestamp>,
}

impl<'a> Line<'a> {
    /// Whether a task waits behind another's trouble. It must be called for each task, in order.
    pub fn holds_up(&mut self, item: &'a Item, task: &'a Task) -> bool {
        if task.stage != Stage::Waiting {
            return false;
        }
        let label = match &task.origin {
            Origin::Label { item, .. } => Some(item),
            _ => None,
        };
        let deadline = self.deadlines.get(item.project.as_path());
        let is_late = deadline
            .zip(item.options.asked_at)
            .is_some_and(|(until, asked)| asked < *until);
        let is_held_up = is_late || label.is_some_and(|label| self.labels.contains(label));
        match item.trouble.as_ref().map(|trouble| trouble.retry) {
            Some(Retry::PastDeadline(until)) if !is_late => {
                _ = self.deadlines.insert(&item.project, until)
            }
            Some(Retry::After(_)) => self.labels.extend(label),
            _ => {}
        }
        is_held_up
    }
}
