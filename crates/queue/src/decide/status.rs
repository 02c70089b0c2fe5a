//! The queue as `ralph queue` and the inbox show it.

use std::collections::HashSet;
use std::path::Path;

use jiff::Timestamp;
use ralph_model::queue::{
    ItemState, ItemStatus, PullStatus, QueueNeed, QueueNeedKind, QueueStatus, QueuedFinish,
};
use ralph_model::{RunId, text};

use super::slots::{self, Line};
use super::state::State;
use super::world::{RunView, World};
use super::{tasks, trouble};
use crate::item::{Item, Kind, Origin, Pull, Recurring, Reply, Retry, Stage, Task, Trouble};

const REASON_BYTES: usize = 300;

/// Whether the daemons have to stay up, because an item may get on without a person's command.
pub fn has_work(state: &State, world: &World) -> bool {
    let mut line = Line::default();
    !world.jobs.is_empty()
        || state.items().any(|item| match &item.kind {
            Kind::Task(task) if line.holds_up(item, task) => false,
            Kind::Task(task) if task.halted.is_some() => {
                let run = task.run().and_then(|id| Some((id, world.runs.get(id)?)));
                task.asked
                    .as_ref()
                    .is_some_and(|asked| asked.reply != Reply::Over)
                    || run.is_some_and(|(id, run)| {
                        tasks::converse(state, item, task, id, run).is_some()
                    })
            }
            Kind::Task(task) if world.is_unmade_by_command(task) => false,
            Kind::Task(task) => task.after.is_none() && !item.is_past_deadline(),
            Kind::Schedule(_) | Kind::Label(_) | Kind::Pull(_) => true,
            Kind::Done { .. } | Kind::FormerLabel(_) => false,
        })
}

/// Whether the item that it comes after has gone or has halted.
pub fn is_stranded(state: &State, task: &Task) -> bool {
    task.after.is_some() && state.active(task.after.as_ref()).is_none()
}

pub fn status(state: &State, world: &World, project: Option<&Path>) -> QueueStatus {
    let wait = world
        .limits
        .day_spent
        .clone()
        .or_else(|| slots::why_full(state, world));
    let rows = Rows {
        state,
        now: world.now,
        wait: wait.unwrap_or_default(),
    };
    let mut line = Line::default();
    // One order resumes all the items that have the same trouble, so it is reported once.
    let mut reported = HashSet::new();
    let mut status = QueueStatus {
        needs_daemons: has_work(state, world),
        ..QueueStatus::default()
    };
    for item in state
        .items()
        .filter(|item| project.is_none_or(|it| it == item.project))
    {
        let is_held_up = item.task().is_some_and(|task| line.holds_up(item, task));
        status.items.extend(rows.of(item, is_held_up));
        status.pull_requests.extend(
            item.pull()
                .filter(|pull| pull.closed.is_none())
                .map(|pull| pull_status(state, item, pull)),
        );
        let trouble = item
            .trouble
            .as_ref()
            .filter(|it| trouble::needs_a_person(it));
        let trouble = trouble.filter(|it| reported.insert((&item.project, it.key())));
        status.needs.extend(needs(state, item, trouble));
    }
    status
}

/// Says how far the work of `run` has got on its way to the base.
pub fn queued_finish(state: &State, world: &World, run: &RunId) -> QueuedFinish {
    let Some((item, task)) = state.tasks().find(|(_, task)| task.work_run() == Some(run)) else {
        let mut ended = state.items().filter_map(|item| match &item.kind {
            Kind::Pull(pull) if pull.run == *run => Some(QueuedFinish::Pull {
                url: pull.url.clone(),
            }),
            Kind::Done {
                run: Some(done), ..
            } if done == run => Some(QueuedFinish::Over),
            _ => None,
        });
        // A pull request comes before the task that has added to it.
        let pull = ended.clone().find(|it| *it != QueuedFinish::Over);
        return pull.or(ended.next()).unwrap_or(QueuedFinish::Unknown);
    };
    match (&item.trouble, &task.stage) {
        (Some(trouble), _) if trouble::needs_a_person(trouble) => QueuedFinish::Failing {
            item: item.id.clone(),
            why: trouble.text.clone(),
        },
        (_, Stage::Finishing { run, .. })
            if world.runs.contains_key(run) || task.halted.is_some() =>
        {
            QueuedFinish::Checking { run: run.clone() }
        }
        (_, Stage::Working { run }) if world.runs.get(run).is_some_and(RunView::is_withheld) => {
            QueuedFinish::Disputed
        }
        _ => QueuedFinish::UnderWay,
    }
}

struct Rows<'a> {
    state: &'a State,
    now: Timestamp,
    /// Why a task whose time has come has to wait.
    wait: String,
}

impl Rows<'_> {
    fn of(&self, item: &Item, is_held_up: bool) -> Option<ItemStatus> {
        match &item.kind {
            Kind::Task(task) => {
                // A schedule's own row shows its task, and a run that a command has started is not in the queue.
                let is_shown = match (&task.origin, &task.stage) {
                    (Origin::Schedule(_), _) | (Origin::Command, Stage::Working { .. }) => false,
                    _ => task.halted.is_none(),
                };
                is_shown.then(|| self.of_task(item, task, is_held_up))
            }
            Kind::Schedule(schedule) => Some(self.of_schedule(item, schedule)),
            Kind::Label(_) => Some(row(item, ItemState::Scheduled, "")),
            Kind::Pull(_) | Kind::Done { .. } | Kind::FormerLabel(_) => None,
        }
    }

    fn of_task(&self, item: &Item, task: &Task, is_held_up: bool) -> ItemStatus {
        let later = task
            .at
            .filter(|at| *at > self.now && task.stage == Stage::Waiting);
        let (state, reason) = match (&task.stage, &task.after) {
            (Stage::Waiting, _) if later.is_some() => (ItemState::Scheduled, String::new()),
            (Stage::Waiting, Some(after)) => (ItemState::Waiting, format!("after {after}")),
            (Stage::Waiting, None) if is_held_up => (
                ItemState::Waiting,
                "behind an item that cannot start".to_owned(),
            ),
            (Stage::Waiting, None) => (ItemState::Waiting, self.wait.clone()),
            (Stage::Working { .. }, _) => (ItemState::Running, String::new()),
            (Stage::Ready(_), _) => (
                ItemState::Running,
                "done, and about to be finished".to_owned(),
            ),
            (Stage::Finishing { .. }, _) => (
                ItemState::Running,
                "checking the work on its base".to_owned(),
            ),
            (Stage::Publishing { .. }, _) => (ItemState::Running, "pushing".to_owned()),
        };
        let row = row(item, state, &reason);
        ItemStatus {
            run: task.run().or(task.work_run()).cloned(),
            next: later.or(row.next),
            ..row
        }
    }

    fn of_schedule(&self, item: &Item, schedule: &Recurring) -> ItemStatus {
        let own = row(
            item,
            ItemState::Scheduled,
            &format!("every {}", schedule.cron),
        );
        let next = own.next.max(schedule.due);
        let active = self.state.active(schedule.task.as_ref());
        let row = match active.and_then(|it| Some((it, it.task()?))) {
            Some((child, task)) => self.of_task(child, task, false),
            None => own,
        };
        ItemStatus {
            id: item.id.clone(),
            next,
            ..row
        }
    }
}

/// An item's trouble takes the place of `reason`.
fn row(item: &Item, state: ItemState, reason: &str) -> ItemStatus {
    let trouble = item.trouble.as_ref();
    ItemStatus {
        id: item.id.clone(),
        state,
        run: None,
        next: trouble.and_then(|trouble| match trouble.retry {
            Retry::After(delay) => Some(delay.end()),
            Retry::PastDeadline(_) => None,
        }),
        project: item.project.clone(),
        title: item.title.clone(),
        reason: trouble.map_or_else(
            || reason.to_owned(),
            |it| text::line(&it.text, REASON_BYTES),
        ),
        issue: item.options.issue,
    }
}

fn pull_status(state: &State, item: &Item, pull: &Pull) -> PullStatus {
    PullStatus {
        id: item.id.clone(),
        project: item.project.clone(),
        number: pull.number,
        url: pull.url.clone(),
        title: item.title.clone(),
        branch: pull.branch.clone(),
        issue: item.options.issue,
        run: pull.run.clone(),
        follow_ups: pull.follow_ups,
        is_busy: state.active(pull.task.as_ref()).is_some(),
        updated: pull.updated,
    }
}

fn needs(state: &State, item: &Item, trouble: Option<&Trouble>) -> Vec<QueueNeed> {
    let shown_as = match item.task().map(|task| &task.origin) {
        Some(Origin::Schedule(schedule)) => schedule,
        _ => &item.id,
    };
    let need = |kind, text, since| QueueNeed {
        item: shown_as.clone(),
        project: item.project.clone(),
        run: item.task().and_then(Task::work_run).cloned(),
        title: item.title.clone(),
        kind,
        text,
        since,
    };
    let mut needs = Vec::from_iter(trouble.map(|it| {
        let kind = match it.retry {
            Retry::After(_) => QueueNeedKind::Failing,
            Retry::PastDeadline(_) => QueueNeedKind::Deadline,
        };
        need(kind, it.text.clone(), it.since)
    }));
    match &item.kind {
        Kind::Task(task)
            if let Some(after) = task.after.as_ref().filter(|_| is_stranded(state, task)) =>
        {
            let halted = state.get(after).and_then(Item::task).and_then(Task::run);
            let text = match halted {
                Some(run) => {
                    format!("It comes after {after}, whose run {run} needs you first.")
                }
                None => {
                    format!("It comes after {after}, which has left the queue without being done.")
                }
            };
            needs.push(need(QueueNeedKind::Stranded, text, item.added));
        }
        Kind::Label(label) => needs.extend(label.issues.iter().filter_map(|(number, seen)| {
            let distrust = seen.distrust.as_ref()?;
            Some(QueueNeed {
                title: format!("Issue {number}"),
                ..need(
                    QueueNeedKind::Untrusted,
                    distrust.why.clone(),
                    distrust.labelled_at,
                )
            })
        })),
        Kind::Pull(pull) if let Some(since) = pull.spent => {
            let text = format!(
                "{} has had {} follow-ups, and more is asked for there.",
                pull.url, pull.follow_ups
            );
            needs.push(need(QueueNeedKind::FollowUpsSpent, text, since));
        }
        _ => {}
    }
    needs
}
