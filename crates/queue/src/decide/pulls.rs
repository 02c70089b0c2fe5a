//! Following a pull request, and adding a follow-up for what is asked there.

use std::time::Duration;

use jiff::Timestamp;
use ralph_model::RunId;
use ralph_model::settings::{RunInput, RunOptions};

use super::job::{Job, PullNews};
use super::state::State;
use super::world::World;
use super::{Action, FOLLOWED_FOR, forget_after, start};
use crate::item::{Change, Item, Kind, Origin, Pull, Source, Stage, Task};
use crate::texts;

/// How many follow-ups a pull request gets before a person has to allow more.
pub const MAX_FOLLOW_UPS: u32 = 5;
/// How long a closed pull request is followed. People close one and open it again to have its checks rerun.
const CLOSED_FOR: Duration = Duration::from_hours(1);

pub fn advance(state: &State, world: &World, item: &Item, pull: &Pull) -> Option<Action> {
    // What is asked meanwhile stays on the forge, and is read afterwards.
    if state.active(pull.task.as_ref()).is_some() {
        return None;
    }
    let poll = Job::PollPull {
        number: pull.number,
        seen: pull.seen.clone(),
        checked: pull.checked.clone(),
        spent: (pull.follow_ups >= pull.max_follow_ups).then_some(pull.follow_ups),
        is_abandoned: pull
            .task
            .as_ref()
            .is_some_and(|task| state.get(task).is_none()),
    };
    let is_quiet =
        forget_after(FOLLOWED_FOR, pull.updated, item, world.now).filter(|_| pull.task.is_none());
    let is_closed = pull
        .closed
        .and_then(|since| forget_after(CLOSED_FOR, since, item, world.now));
    is_closed.or(is_quiet).or_else(|| start(item, poll, world))
}

/// Returns what a task becomes once its pull request is open.
pub fn opened(
    item: &Item,
    number: u64,
    url: String,
    branch: String,
    source: Source,
    run: RunId,
    now: Timestamp,
) -> Item {
    let pull = Pull {
        number,
        url,
        branch,
        source,
        run,
        updated: now,
        seen: [].into(),
        checked: None,
        follow_ups: 0,
        max_follow_ups: MAX_FOLLOW_UPS,
        spent: None,
        closed: None,
        task: None,
    };
    let options = RunOptions {
        no_sandbox: false,
        worktree: true,
        from_forge: true,
        ..item.options.clone().for_later_run()
    };
    Item {
        options,
        ..item.with(Kind::Pull(Box::new(pull))).without_trouble()
    }
}

pub fn after_poll(
    state: &State,
    item: &Item,
    mut pull: Pull,
    news: PullNews,
    now: Timestamp,
) -> Vec<Change> {
    let remarks = news
        .remarks
        .iter()
        .map(|it| texts::remark_request(&it.author, &it.text));
    let checks = news
        .failed_checks
        .iter()
        .map(|(name, output)| texts::check_request(name, output));
    let mut requests = Vec::from_iter(remarks.chain(checks));
    let halted = pull.task.as_ref().and_then(|task| state.get(task));
    let halted = halted.and_then(|it| Some((&it.id, it.task()?)));
    let mut changes = Vec::new();
    pull.closed = None;
    if requests.is_empty() {
        pull.spent = None;
        pull.task = halted.map(|(id, _)| id.clone());
    } else if pull.follow_ups >= pull.max_follow_ups {
        pull.spent.get_or_insert(now);
    } else if state.active(pull.task.as_ref()).is_none() {
        // The new request may be the answer to that follow-up's question.
        if let Some((
            id,
            Task {
                origin: Origin::FollowUp {
                    requests: unmet, ..
                },
                ..
            },
        )) = halted
        {
            requests.splice(..0, unmet.iter().cloned());
            changes.push(Change::Remove(id.clone()));
        }
        pull.follow_ups += 1;
        pull.spent = None;
        pull.seen
            .extend(news.remarks.into_iter().map(|remark| remark.id));
        if !news.failed_checks.is_empty() {
            pull.checked = Some(news.head);
        }
        let text = texts::follow_up_task(pull.number, pull.follow_ups, &item.title, &requests);
        let origin = Origin::FollowUp {
            pull: item.id.clone(),
            requests,
        };
        let mut task = state.child(item, 0, Task::new(origin, Stage::Waiting), now);
        task.title = format!("Follow-up on pull request {}: {}", pull.number, item.title);
        task.options.input = RunInput::Text(text);
        pull.task = Some(task.id.clone());
        changes.push(task.into());
    }
    changes.push(
        item.with(Kind::Pull(Box::new(pull)))
            .without_trouble()
            .into(),
    );
    changes
}
