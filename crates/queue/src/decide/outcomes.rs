//! What the end of a job changes.

use std::time::Duration;

use jiff::Timestamp;

use super::job::{Failure, Outcome, Remark};
use super::state::State;
use super::world::World;
use super::{orders, pulls, standing, tasks, trouble};
use crate::item::{
    Asked, Change, Delay, Destination, Item, Kind, Origin, Pull, Reply, Stage, Target, Task, Work,
};

/// A pull request or a question is asked about less often as it ages, so that many stay within a forge's rate limit.
const QUIET_SHARE: u32 = 60;
const MAX_SLOWDOWN: u32 = 10;

/// Returns how long `item` waits from one poll to the next.
pub fn poll_delay(item: &Item, now: Timestamp) -> Delay {
    let every = item.forge.every;
    let since = item
        .pull()
        .map(|pull| pull.updated)
        .or(item.task().and_then(|task| task.halted));
    let age = since.and_then(|since| Duration::try_from(since.duration_until(now)).ok());
    let length = (age.unwrap_or_default() / QUIET_SHARE).clamp(every, every * MAX_SLOWDOWN);
    Delay { from: now, length }
}

/// Returns the changes, but for those that would leave an item as it is.
pub fn after_job(
    state: &State,
    world: &World,
    item: &Item,
    result: Result<Outcome, Failure>,
) -> Vec<Change> {
    let now = world.now;
    let is_poll = matches!(
        result,
        Ok(Outcome::Issues { .. } | Outcome::Pull(_) | Outcome::Replies(_))
    );
    let released = is_poll.then(|| trouble::released_by(state, item, now));
    let own = match (result, &item.kind) {
        (Err(failure), _) => vec![failed(world, item, failure).into()],
        (Ok(Outcome::Withdrawn(_)), _) => {
            let label = standing::without_issue_of(state, item).map(Change::from);
            orders::removals(state, item)
                .into_iter()
                .chain(label)
                .collect()
        }
        (Ok(Outcome::Issues { open, changed }), Kind::Label(label)) => {
            standing::after_label_poll(state, item, label.clone(), &open, changed, now)
        }
        (Ok(Outcome::Pull(None)), Kind::Pull(pull)) => {
            let closed = pull.closed.or(Some(now));
            let pull = Pull {
                closed,
                spent: None,
                ..Pull::clone(pull)
            };
            vec![
                item.with(Kind::Pull(Box::new(pull)))
                    .without_trouble()
                    .into(),
            ]
        }
        (Ok(Outcome::Pull(Some(news))), Kind::Pull(pull)) => {
            pulls::after_poll(state, item, Pull::clone(pull), news, now)
        }
        (Ok(outcome), Kind::Task(task)) => {
            succeeded(state, world, item, Task::clone(task), outcome)
        }
        (Ok(_), _) => Vec::new(),
    };
    let mut changes = Vec::from_iter(released.into_iter().flatten().map(Change::from).chain(own));
    changes.retain(|change| !matches!(change, Change::Put(new) if state.get(&new.id) == Some(new)));
    changes
}

/// A task whose run could not be made steps back, and so frees its slot.
fn failed(world: &World, item: &Item, failure: Failure) -> Item {
    let mut item = item.clone();
    if let Kind::Task(task) = &mut item.kind {
        let has_no_run = task.run().is_some_and(|run| !world.runs.contains_key(run));
        task.stage = match (task.stage.clone(), &failure) {
            (Stage::Working { .. }, _) if has_no_run => Stage::Waiting,
            (Stage::Finishing { work, .. }, _) if has_no_run => Stage::Ready(work),
            (Stage::Publishing { work, .. }, Failure::Overtaken(_)) => Stage::Ready(work),
            (stage, _) => stage,
        };
    }
    item.trouble = Some(trouble::after_failure(&item, failure, world.now));
    item
}

fn succeeded(
    state: &State,
    world: &World,
    item: &Item,
    mut task: Task,
    outcome: Outcome,
) -> Vec<Change> {
    let now = world.now;
    match (outcome, task.stage.clone()) {
        (Outcome::Found(target), Stage::Ready(work)) => {
            let run = world.new_run.clone();
            task.stage = Stage::Finishing { work, target, run };
            // The trouble stays until the run is made, or one that cannot be made would never back off.
            let mut item = item.with(task);
            item.trouble.iter_mut().for_each(trouble::end_wait);
            return vec![item.into()];
        }
        (Outcome::Opened { number, url }, Stage::Publishing { work, target, .. })
            if let Destination::NewPull { branch, .. } = target.destination.clone() =>
        {
            let pull = pulls::opened(item, number, url, branch, target.source, work.run, now);
            return tasks::complete(state, item, pull);
        }
        (Outcome::Published, Stage::Publishing { work, target, .. }) => {
            let mut changes = tasks::complete(state, item, tasks::done(item, now));
            changes.extend(added_to_pull(state, &task, work, target, now).map(Change::from));
            return changes;
        }
        (Outcome::Told(asked), _) => task.asked = Some(asked),
        (Outcome::Answered | Outcome::Replies(None), _) => set_reply(&mut task.asked, Reply::Over),
        (Outcome::Replies(Some(replies)), _) => set_reply(&mut task.asked, reply_of(&replies)),
        _ => {}
    }
    vec![item.with(task).without_trouble().into()]
}

fn added_to_pull(
    state: &State,
    task: &Task,
    work: Work,
    target: Target,
    now: Timestamp,
) -> Option<Item> {
    let Destination::OpenPull { item, .. } = &target.destination else {
        return None;
    };
    let item = state.get(item)?;
    let mut pull = item.pull()?.clone();
    (pull.run, pull.updated) = (work.run, now);
    match task.origin {
        Origin::FollowUp { .. } => pull.task = None,
        _ => pull.source = target.source,
    }
    Some(item.with(Kind::Pull(Box::new(pull))))
}

fn set_reply(asked: &mut Option<Asked>, reply: Reply) {
    if let Some(asked) = asked {
        asked.reply = reply;
    }
}

fn reply_of(replies: &[Remark]) -> Reply {
    let texts = Vec::from_iter(replies.iter().map(|reply| reply.text.as_str()));
    replies.last().map_or(Reply::Awaited, |last| Reply::Given {
        author: last.author.clone(),
        text: texts.join("\n\n"),
    })
}
