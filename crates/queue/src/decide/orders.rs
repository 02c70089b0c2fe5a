//! What a person's orders about an item change, or why they are refused.

use std::collections::HashSet;

use jiff::Timestamp;
use ralph_model::forge::ForgeSettings;
use ralph_model::{ItemId, RunId};

use super::pulls::MAX_FOLLOW_UPS;
use super::state::State;
use super::status::is_stranded;
use super::world::World;
use crate::item::{Change, Item, Kind, Origin, Stage, Task, Trouble};

pub fn remove(state: &State, id: &ItemId) -> Result<Vec<Change>, String> {
    Ok(removals(state, state.find(id)?))
}

/// Removes `item` with the tasks that it has added.
pub fn removals(state: &State, item: &Item) -> Vec<Change> {
    let tasks = state
        .tasks()
        .filter(|(_, task)| task.origin.parent() == Some(&item.id));
    let tasks = Vec::from_iter(tasks);
    let own = match &item.kind {
        Kind::Label(label) => {
            let mut label = label.clone();
            let unbegun = tasks
                .iter()
                .filter(|(_, task)| task.stage == Stage::Waiting);
            for issue in unbegun.filter_map(|(it, _)| it.options.issue) {
                label.issues.remove(&issue);
            }
            item.remembered(Kind::FormerLabel(label)).into()
        }
        _ => Change::Remove(item.id.clone()),
    };
    let tasks = tasks.iter().map(|(it, _)| Change::Remove(it.id.clone()));
    tasks.chain([own]).collect()
}

/// Has the task that has halted over the work of the run `work` wait for `run`, with which a person finishes that.
pub fn take_over(state: &State, world: &World, work: &RunId, run: RunId) -> Vec<Change> {
    let finishes_it = |task: &Task| {
        let awaited = task.run().and_then(|run| world.runs.get(run));
        task.work_run() == Some(work)
            || awaited.is_some_and(|it| it.finishes.as_ref() == Some(work))
    };
    let halted = state.tasks().find(|(_, task)| {
        task.halted.is_some()
            && !matches!(task.origin, Origin::FollowUp { .. })
            && finishes_it(task)
    });
    let taken = halted
        .map(|(item, task)| item.with(Task::new(task.origin.clone(), Stage::Working { run })));
    Vec::from_iter(taken.map(Change::from))
}

/// Lets an item go on now, with those that have the same trouble and the tasks that they have added. All go on
/// with the environment `env` and the settings `forge`.
pub fn resume(
    state: &State,
    id: &ItemId,
    env: &str,
    forge: &ForgeSettings,
    now: Timestamp,
) -> Result<Vec<Change>, String> {
    let item = state.find(id)?;
    let key = item.trouble.as_ref().map(Trouble::key);
    let has_same_trouble = |it: &&Item| {
        it.project == item.project && key.is_some() && it.trouble.as_ref().map(Trouble::key) == key
    };
    let chosen = HashSet::<_>::from_iter(
        state
            .items()
            .filter(has_same_trouble)
            .map(|it| &it.id)
            .chain([id]),
    );
    let is_chosen = |it: &&Item| {
        let parent = it.task().and_then(|task| task.origin.parent());
        !it.is_done()
            && (chosen.contains(&it.id) || parent.is_some_and(|parent| chosen.contains(parent)))
    };
    let resumed = Vec::from_iter(state.items().filter(is_chosen));
    let mut changes = Vec::new();
    // All the work that the deadline has held up gets the next one.
    if resumed.iter().any(|it| it.is_past_deadline()) {
        let waiting = state
            .tasks()
            .filter(|(it, task)| it.project == item.project && task.stage == Stage::Waiting);
        changes.extend(waiting.map(|(it, _)| Change::from(renewed(it, now))));
    }
    let is_renewed = !changes.is_empty();
    for it in resumed {
        let mut it = match is_renewed || it.is_past_deadline() {
            true => renewed(it, now),
            false => it.clone(),
        };
        it.trouble = None;
        env.clone_into(&mut it.env);
        it.forge = forge.clone();
        match &mut it.kind {
            _ if it.id != *id => {}
            Kind::Task(task) if is_stranded(state, task) => task.after = None,
            Kind::Pull(pull) if pull.follow_ups >= pull.max_follow_ups => {
                pull.max_follow_ups += MAX_FOLLOW_UPS;
                pull.spent = None;
            }
            _ => {}
        }
        changes.push(it.into());
    }
    Ok(changes)
}

fn renewed(item: &Item, now: Timestamp) -> Item {
    let mut item = item.clone();
    item.options.asked_at = item.options.asked_at.max(Some(now));
    item.trouble.take_if(|it| it.is_past_deadline());
    item
}
