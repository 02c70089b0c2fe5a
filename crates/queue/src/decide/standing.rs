//! The standing items, which add tasks: schedules and labels.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use ralph_model::queue::MAX_ITEMS;
use ralph_model::settings::RunInput;
use ralph_model::text;

use super::job::{Job, LabelledIssue};
use super::state::State;
use super::world::World;
use super::{Action, DAY, save, trouble};
use crate::item::{
    Change, Distrust, Item, Kind, Label, Labelling, Origin, Recurring, SeenIssue, Stage, Task,
};
use crate::{Schedule, texts};

/// Adds one task for all the times that have come, once the last task is out of the way.
pub fn advance_schedule(
    state: &State,
    world: &World,
    item: &Item,
    schedule: &Recurring,
) -> Option<Action> {
    let now = world.now;
    let planned_from = |time| Recurring {
        due: Schedule::new(&schedule.cron, &schedule.zone)
            .ok()
            .and_then(|it| it.next_after(time)),
        planned_at: now,
        ..schedule.clone()
    };
    // A clock that was this far ahead was wrong, and the schedule would be silent until it had caught up.
    if now
        .checked_add(DAY)
        .is_ok_and(|it| it < schedule.planned_at)
    {
        let from = schedule.last_due.map_or(now, |last| last.max(now));
        return save(item.with(Kind::Schedule(planned_from(from))));
    }
    let due = schedule.due.filter(|due| *due <= now)?;
    if state.active(schedule.task.as_ref()).is_some() || !trouble::allows(item, now) {
        return None;
    }
    let task = Task::new(Origin::Schedule(item.id.clone()), Stage::Waiting);
    let task = state.child(item, 0, task, now);
    let schedule = item.with(Kind::Schedule(Recurring {
        last_due: Some(due),
        task: Some(task.id.clone()),
        ..planned_from(now)
    }));
    Some(Action::Save(vec![task.into(), schedule.into()]))
}

pub fn label_poll(label: &Label) -> Job {
    Job::PollLabel {
        name: label.name.clone(),
        known: label
            .issues
            .iter()
            .map(|(number, seen)| (*number, seen.updated))
            .collect(),
    }
}

/// Adds a task for each time that a trusted person puts the label on an issue, unless it is being worked on already
/// or has a pull request.
pub fn after_label_poll(
    state: &State,
    item: &Item,
    mut label: Label,
    open: &BTreeSet<u64>,
    changed: Vec<LabelledIssue>,
    now: Timestamp,
) -> Vec<Change> {
    // An issue that has had its run is remembered, or reopening it would start another.
    label.issues.retain(|number, seen| {
        seen.distrust.take_if(|_| !open.contains(number));
        open.contains(number) || seen.taken.is_some()
    });
    let mut under_way = HashMap::<_, Vec<_>>::new();
    for other in state.items().filter(|it| it.project == item.project) {
        under_way
            .entry(other.options.issue)
            .or_default()
            .push(other);
    }
    let room = MAX_ITEMS.saturating_sub(state.items().filter(|it| !it.is_done()).count());
    let mut changes = Vec::new();
    for (nth, issue) in changed.into_iter().take(room).enumerate() {
        let LabelledIssue {
            number,
            updated,
            labelled_at,
            text,
        } = issue;
        let taken = label.issues.get(&number).and_then(|seen| seen.taken);
        let mut seen = SeenIssue {
            updated,
            taken,
            distrust: None,
        };
        let earlier = under_way.remove(&Some(number)).unwrap_or_default();
        match text {
            _ if taken.is_some_and(|taken| taken >= labelled_at) => {}
            _ if earlier.iter().any(|it| {
                it.is_active() || it.pull().is_some_and(|pull| pull.closed.is_none())
            }) =>
            {
                seen.taken = Some(labelled_at)
            }
            Err(why) => seen.distrust = Some(Distrust { why, labelled_at }),
            Ok((title, body)) => {
                seen.taken = Some(labelled_at);
                changes.extend(earlier.iter().map(|over| Change::Remove(over.id.clone())));
                let origin = Origin::Label {
                    item: item.id.clone(),
                    labelling: Labelling {
                        name: label.name.clone(),
                        at: labelled_at,
                    },
                };
                let mut task = state.child(item, nth, Task::new(origin, Stage::Waiting), now);
                task.title = text::line(&title, 200);
                task.options.input = RunInput::Text(texts::issue_task(number, &title, &body));
                task.options.issue = Some(number);
                task.options.from_forge = true;
                changes.push(task.into());
            }
        }
        label.issues.insert(number, seen);
    }
    changes.push(item.with(Kind::Label(label)).without_trouble().into());
    changes
}

/// Returns the label of a task that is withdrawn before its run, such that it looks at the task's issue afresh.
pub fn without_issue_of(state: &State, item: &Item) -> Option<Item> {
    let task = item
        .task()
        .filter(|task| matches!(task.stage, Stage::Working { .. }))?;
    let mut parent = state.get(task.origin.parent()?)?.clone();
    let Kind::Label(label) = &mut parent.kind else {
        return None;
    };
    label.issues.remove(&item.options.issue?);
    Some(parent)
}
