//! The way of one task, from its run to its end. Whatever needs a free slot is left to [`super::slots`].

use std::time::Duration;

use jiff::Timestamp;
use ralph_model::finish::FinishMode;
use ralph_model::status::RunState;
use ralph_model::{RunId, text};

use super::job::{FollowedPull, Job};
use super::state::State;
use super::world::{RunView, World};
use super::{Action, FOLLOWED_FOR, forget_after, save, start, trouble};
use crate::item::{Change, Item, Kind, Origin, Reply, Stage, Task, Work};
use crate::texts;

/// How long a command has to make the run that it has announced.
const COMMAND_START: Duration = Duration::from_mins(10);

pub fn advance(state: &State, world: &World, item: &Item, task: &Task) -> Option<Action> {
    let id = match &task.stage {
        Stage::Waiting => return None,
        Stage::Ready(work) if task.origin == Origin::Command => {
            return start(item, find_target(state, item, work), world);
        }
        Stage::Ready(_) => return None,
        Stage::Publishing {
            work,
            target,
            run,
            commit,
        } => {
            let (work, target, run, commit) =
                (work.clone(), target.clone(), run.clone(), commit.clone());
            return start(
                item,
                Job::Publish {
                    work,
                    target,
                    run,
                    commit,
                },
                world,
            );
        }
        Stage::Working { run } | Stage::Finishing { run, .. } => run,
    };
    let Some(run) = world.runs.get(id) else {
        return make_run(state, world, item, task, id);
    };
    match (run.state, task.halted) {
        (RunState::Done, _) if !run.is_withheld() => {
            Some(after_run(state, item, task, run, world.now))
        }
        (ended, None) if ended.has_ended() => Some(halt(state, item, task, run, world.now)),
        (live, Some(_)) if !live.has_ended() => save(item.with(Task {
            halted: None,
            ..task.clone()
        })),
        (_, halted) => halted
            .and_then(|since| forget_after(FOLLOWED_FOR, since, item, world.now))
            .or_else(|| start(item, converse(state, item, task, id, run)?, world)),
    }
}

fn make_run(state: &State, world: &World, item: &Item, task: &Task, run: &RunId) -> Option<Action> {
    let run = run.clone();
    let job = match (&task.stage, &task.origin) {
        (Stage::Finishing { work, target, .. }, _) => Job::StartFinish {
            work: work.clone(),
            target: target.clone(),
            run,
        },
        (_, Origin::Command) => return forget_after(COMMAND_START, item.added, item, world.now),
        (_, origin) => Job::StartWork {
            run,
            label: match origin {
                Origin::Label { labelling, .. } => Some(labelling.clone()),
                _ => None,
            },
            pull: pull_of(state, task),
        },
    };
    start(item, job, world)
}

/// The pull request that a follow-up is for.
fn pull_of(state: &State, task: &Task) -> Option<FollowedPull> {
    let Origin::FollowUp { pull, .. } = &task.origin else {
        return None;
    };
    followed(state.get(pull)?)
}

fn followed(item: &Item) -> Option<FollowedPull> {
    let pull = item.pull()?;
    Some(FollowedPull {
        item: item.id.clone(),
        number: pull.number,
        branch: pull.branch.clone(),
        source: pull.source.clone(),
    })
}

pub fn find_target(state: &State, item: &Item, work: &Work) -> Job {
    let own = item.task().and_then(|task| pull_of(state, task));
    let of_project = state.items().filter(|it| it.project == item.project);
    Job::FindTarget {
        work: work.clone(),
        is_follow_up: own.is_some(),
        pulls: own.map_or_else(|| of_project.filter_map(followed).collect(), |it| vec![it]),
    }
}

/// Takes a task on from a run that is done.
fn after_run(state: &State, item: &Item, task: &Task, run: &RunView, now: Timestamp) -> Action {
    let is_follow_up = matches!(task.origin, Origin::FollowUp { .. });
    let mode = is_follow_up.then_some(FinishMode::Pr).or(run.finish);
    let stage = match (&task.stage, mode) {
        (Stage::Working { run }, Some(mode)) => Stage::Ready(Work {
            run: run.clone(),
            mode,
            base: None,
        }),
        (
            Stage::Finishing {
                work,
                target,
                run: id,
            },
            _,
        ) if work.mode == FinishMode::Pr => Stage::Publishing {
            work: work.clone(),
            target: target.clone(),
            run: id.clone(),
            commit: run.commit.clone(),
        },
        _ => return Action::Save(complete(state, item, done(item, now))),
    };
    let next = item.with(Task::new(task.origin.clone(), stage));
    Action::Save(vec![next.without_trouble().into()])
}

/// Returns what is kept of a task that is over.
pub fn done(item: &Item, at: Timestamp) -> Item {
    let run = item.task().and_then(Task::work_run).cloned();
    item.remembered(Kind::Done { at, run })
}

/// Puts `becomes` in the place of a task that has succeeded, and lets go what has waited for it.
pub fn complete(state: &State, item: &Item, becomes: Item) -> Vec<Change> {
    let waiting = state
        .tasks()
        .filter(|(_, task)| task.after.as_ref() == Some(&item.id));
    let freed = waiting.map(|(next, task)| {
        let mut next = next.with(Task {
            after: None,
            ..task.clone()
        });
        // What was to build on a branch that has been merged follows it, or would be merged into that branch.
        if let Some(Stage::Finishing { target, .. }) = item.task().map(|task| &task.stage)
            && next.options.base.as_ref() == Some(&target.source.branch)
        {
            next.options.base = Some(target.onto.clone());
        }
        next
    });
    let schedule = schedule_of(state, item).filter(|it| it.trouble.is_some());
    let schedule = schedule.cloned().map(Item::without_trouble);
    freed
        .chain(schedule)
        .chain([becomes])
        .map(Change::from)
        .collect()
}

fn schedule_of<'a>(state: &'a State, item: &Item) -> Option<&'a Item> {
    match &item.task()?.origin {
        Origin::Schedule(schedule) => state.get(schedule),
        _ => None,
    }
}

/// A run that was stopped or is done has not failed, so its schedule does not back off.
fn halt(state: &State, item: &Item, task: &Task, run: &RunView, now: Timestamp) -> Action {
    let halted = item.with(Task {
        halted: Some(now),
        ..task.clone()
    });
    let schedule = schedule_of(state, item)
        .filter(|_| !matches!(run.state, RunState::Stopped | RunState::Done));
    let schedule = schedule.map(|schedule| {
        let text = format!(
            "its last run ended as {}: {}",
            run.state,
            text::line(&run.reason, 500)
        );
        Item {
            trouble: Some(trouble::worse(schedule, text, trouble::RUN, now)),
            ..schedule.clone()
        }
    });
    Action::Save(
        [halted]
            .into_iter()
            .chain(schedule)
            .map(Change::from)
            .collect(),
    )
}

/// Puts a run's question or its halt to the issue or pull request that it is for, and looks for the reply.
pub fn converse(state: &State, item: &Item, task: &Task, id: &RunId, run: &RunView) -> Option<Job> {
    let pull = pull_of(state, task).map(|pull| pull.number);
    let number = pull.or(item.options.issue)?;
    let (key, text) = match (&run.question, task.halted) {
        (Some(question), _) => (question.key.clone(), texts::question(id, &question.text)),
        (None, Some(since)) => (format!("{id}-{}", since.as_second()), texts::halt(id)),
        (None, None) => return None,
    };
    match task.asked.as_ref().filter(|asked| asked.key == key) {
        None => Some(Job::Tell {
            number,
            is_pull: pull.is_some(),
            // On a pull request, a reply starts the next follow-up.
            awaits_reply: pull.is_none() && run.question.is_some(),
            key,
            text,
        }),
        Some(asked) => (asked.reply == Reply::Awaited).then_some(Job::PollReply {
            issue: number,
            since: asked.at,
        }),
    }
}

/// Returns the job that passes on the answer to the question that the task's run still has.
pub fn answer(world: &World, task: &Task) -> Option<Job> {
    let asked = task.asked.as_ref()?;
    let Reply::Given { author, text } = &asked.reply else {
        return None;
    };
    let run = task.run()?;
    let question = world.runs.get(run)?.question.as_ref()?;
    (question.key == asked.key).then(|| Job::Answer {
        run: run.clone(),
        story: question.story.clone(),
        author: author.clone(),
        text: text.clone(),
    })
}
