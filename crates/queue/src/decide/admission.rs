//! What adding an item changes, or why it is refused.

use ralph_model::queue::MAX_ITEMS;

use super::state::State;
use super::world::World;
use crate::item::{Change, Item, Kind, Label, Origin, Stage, Task};

/// Puts `item` at the end, unless it is there already.
pub fn add(state: &State, world: &World, mut item: Item) -> Result<Vec<Change>, String> {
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
    let mut changes = match item.kind.clone() {
        Kind::Label(label) => add_label(state, &mut item, label)?,
        Kind::Task(task) => add_task(state, world, &mut item, *task)?,
        _ => Vec::new(),
    };
    changes.push(item.into());
    Ok(changes)
}

fn add_label(state: &State, item: &mut Item, label: Label) -> Result<Vec<Change>, String> {
    for other in state.items().filter(|it| it.project == item.project) {
        let id = &other.id;
        match &other.kind {
            Kind::Label(it) if it.name == label.name => {
                return Err(format!(
                    "{id} takes the issues with that label already; `ralph queue remove {id}` ends that"
                ));
            }
            Kind::FormerLabel(it) if it.name == label.name => {
                item.kind = Kind::Label(it.clone());
                return Ok(vec![Change::Remove(id.clone())]);
            }
            _ => {}
        }
    }
    Ok(Vec::new())
}

fn add_task(
    state: &State,
    world: &World,
    item: &mut Item,
    mut task: Task,
) -> Result<Vec<Change>, String> {
    if let Some(after) = task.after.take() {
        task.after = is_awaited(state.find(&after)?)?.then_some(after);
    }
    let changes = match &task.stage {
        Stage::Working { .. } => require_free_issue(state, world, item).map(|()| Vec::new())?,
        Stage::Ready(_) => replace_halted(state, item, &task)?,
        _ => Vec::new(),
    };
    item.kind = task.into();
    Ok(changes)
}

/// Whether what is to come after `item` has yet to wait for it.
fn is_awaited(item: &Item) -> Result<bool, String> {
    match item.kind {
        Kind::Task(_) => Ok(true),
        Kind::Pull(_) | Kind::Done { .. } => Ok(false),
        Kind::Schedule(_) | Kind::Label(_) | Kind::FormerLabel(_) => Err(format!(
            "{} is a standing item, which is never done; give --after an item that runs once",
            item.id
        )),
    }
}

/// Refuses a run on an issue that is being worked on or has a pull request, since it would lead to a second.
fn require_free_issue(state: &State, world: &World, item: &Item) -> Result<(), String> {
    let Some(issue) = item.options.issue else {
        return Ok(());
    };
    let others = state
        .items()
        .filter(|it| it.project == item.project && it.options.issue == Some(issue));
    for other in others {
        let id = &other.id;
        let how = match &other.kind {
            Kind::Pull(pull) if pull.closed.is_none() => {
                format!(
                    "has the pull request {}; ask for more there with `/ralph`, or close it",
                    pull.url
                )
            }
            Kind::Task(task) if other.is_active() && !world.is_unmade_by_command(task) => {
                match task.run() {
                    Some(run) => format!(
                        "is being worked on by run {run}; `ralph stop --run {run}` ends that"
                    ),
                    None => format!("is in the queue; `ralph queue remove {id}` takes it out"),
                }
            }
            _ => continue,
        };
        return Err(format!("issue {issue} {how}"));
    }
    Ok(())
}

/// A new order to finish a run takes the place of an earlier one that has halted.
fn replace_halted(state: &State, item: &Item, task: &Task) -> Result<Vec<Change>, String> {
    let Some((earlier, _)) = state
        .tasks()
        .find(|(_, it)| it.work_run() == task.work_run())
    else {
        return Ok(Vec::new());
    };
    let id = &earlier.id;
    if earlier.is_active() {
        return Err(format!(
            "{id} is finishing that run already; `ralph queue` shows how it stands, and `ralph queue resume {id}` \
             tries it now"
        ));
    }
    let waiting = state
        .tasks()
        .filter(|(_, it)| it.after.as_ref() == Some(id));
    let redirected = waiting.map(|(next, it)| {
        let after = Some(item.id.clone());
        next.with(Task {
            after,
            ..it.clone()
        })
        .into()
    });
    Ok(redirected.chain([Change::Remove(id.clone())]).collect())
}
