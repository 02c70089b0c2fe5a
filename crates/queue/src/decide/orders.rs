//! What a person's orders change, or why they are refused.

use std::collections::HashSet;

use jiff::Timestamp;
use ralph_model::forge::ForgeSettings;
use ralph_model::queue::MAX_ITEMS;
use ralph_model::{ItemId, text};

use super::pulls::MAX_FOLLOW_UPS;
use super::state::State;
use super::status::is_stranded;
use crate::item::{Change, Item, Kind, Origin, Stage, Trouble};

/// Puts `item` at the end, unless it is there already.
pub fn add(state: &State, mut item: Item) -> Result<Vec<Change>, String> {
    if state.get(&item.id).is_some() {
        return Ok(Vec::new());
    }
    let is_a_command = item
        .task()
        .is_some_and(|task| task.origin == Origin::Command);
    if !is_a_command && state.items().filter(|it| !it.is_done()).count() >= MAX_ITEMS {
        return Err(format!(
            "the queue has {MAX_ITEMS} items, which is its limit; wait, or take some out with `ralph queue remove`"
        ));
    }
    item.place = state.next_place();
    let mut changes = Vec::new();
    match &mut item.kind {
        Kind::Label(label) => {
            let is_same = |other: &&Item| {
                other.project == item.project
                    && matches!(&other.kind, Kind::Label(it) if it.name.eq_ignore_ascii_case(&label.name))
            };
            if let Some(Item { id, .. }) = state.items().find(is_same) {
                return Err(format!(
                    "{id} takes the issues with that label already; `ralph queue remove {id}` ends that"
                ));
            }
        }
        Kind::Task(task) => {
            if let Some(after) = task.after.take() {
                task.after = is_awaited(find(state, &after)?)?.then_some(after);
            }
            // A new order to finish a run replaces an earlier one that is stuck.
            let run = task.work_run();
            if let Some((earlier, _)) = state
                .tasks()
                .find(|(_, it)| run.is_some() && it.work_run() == run)
            {
                if earlier.is_active() {
                    let id = &earlier.id;
                    return Err(format!(
                        "{id} is finishing that run already; `ralph queue` shows how it stands, and `ralph queue resume {id}` \
                         tries it now"
                    ));
                }
                changes.push(Change::Remove(earlier.id.clone()));
                let waiting = state
                    .tasks()
                    .filter(|(_, it)| it.after.as_ref() == Some(&earlier.id));
                changes.extend(waiting.map(|(next, it)| {
                    let mut it = it.clone();
                    it.after = Some(item.id.clone());
                    next.with(it).into()
                }));
            }
        }
        Kind::Schedule(_) | Kind::Pull(_) | Kind::Done { .. } => {}
    }
    changes.push(item.into());
    Ok(changes)
}

/// Whether what is to come after `item` has yet to wait for it.
fn is_awaited(item: &Item) -> Result<bool, String> {
    match item.kind {
        Kind::Task(_) => Ok(true),
        Kind::Pull(_) | Kind::Done { .. } => Ok(false),
        Kind::Schedule(_) | Kind::Label(_) => Err(format!(
            "{} is a standing item, which is never done; give --after an item that runs once",
            item.id
        )),
    }
}

pub fn find<'a>(state: &'a State, id: &ItemId) -> Result<&'a Item, String> {
    let shown = text::line(id.as_str(), 60);
    let missing = || format!("the queue has no item {shown}; `ralph queue --all` lists them");
    state.get(id).ok_or_else(missing)
}

pub fn remove(state: &State, id: &ItemId) -> Result<Vec<Change>, String> {
    Ok(removals(state, find(state, id)?))
}

/// Removes `item` with the tasks that it has added.
pub fn removals(state: &State, item: &Item) -> Vec<Change> {
    let tasks = state
        .tasks()
        .filter(|(_, task)| task.origin.parent() == Some(&item.id));
    let all = tasks.map(|(task, _)| task).chain([item]);
    all.map(|it| Change::Remove(it.id.clone())).collect()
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
    let item = find(state, id)?;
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
