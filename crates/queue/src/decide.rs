//! What the queue does next, as a pure function of its items and of what the driver has seen.
//!
//! [`next`] returns one action, and is asked again after it. No rule remembers where it was, so a restart needs no
//! logic of its own.

mod admission;
mod job;
mod orders;
mod outcomes;
mod pulls;
mod slots;
mod standing;
mod state;
mod status;
mod tasks;
#[cfg(test)]
mod tests;
mod trouble;
mod world;

use std::time::Duration;

use jiff::Timestamp;
use ralph_model::ItemId;

pub use self::admission::add;
pub use self::job::{Failure, FollowedPull, Job, LabelledIssue, Outcome, PullNews, Remark};
pub use self::orders::{remove, resume, take_over};
pub use self::outcomes::{after_job, poll_delay};
pub use self::state::State;
pub use self::status::{has_work, queued_finish, status};
pub use self::world::{Limits, RunView, World};
use crate::item::{Change, Delay, Item, Kind, Retry};

const DAY: Duration = Duration::from_hours(24);
/// How long a halted run or a quiet pull request is followed.
const FOLLOWED_FOR: Duration = Duration::from_hours(30 * 24);
/// How many items ask a forge for news at once.
const MAX_POLLS: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Save(Vec<Change>),
    Start(ItemId, Box<Job>),
}

fn save(item: Item) -> Option<Action> {
    Some(Action::Save(vec![item.into()]))
}

fn start(item: &Item, job: Job, world: &World) -> Option<Action> {
    let may_start = trouble::allows(item, world.now)
        && (!job.is_poll() || world.is_poll_due(&item.id) && world.polls_under_way() < MAX_POLLS);
    may_start.then(|| Action::Start(item.id.clone(), Box::new(job)))
}

fn forget_after(age: Duration, since: Timestamp, item: &Item, now: Timestamp) -> Option<Action> {
    let is_old = Delay {
        from: since,
        length: age,
    }
    .end()
        <= now;
    is_old.then(|| Action::Save(vec![Change::Remove(item.id.clone())]))
}

/// The next action, or `None` until something happens.
pub fn next(state: &State, world: &World) -> Option<Action> {
    let idle = state
        .items()
        .filter(|item| !world.jobs.contains_key(&item.id));
    let mut poll: Option<(Option<Timestamp>, Action)> = None;
    for item in idle {
        let action = match &item.kind {
            Kind::Task(task) => tasks::advance(state, world, item, task),
            Kind::Schedule(schedule) => standing::advance_schedule(state, world, item, schedule),
            Kind::Label(label) => start(item, standing::label_poll(label), world),
            Kind::Pull(pull) => pulls::advance(state, world, item, pull),
            Kind::Done { at, .. } => forget_after(DAY, *at, item, world.now),
            Kind::FormerLabel(_) => None,
        };
        match action {
            // The one that has waited longest goes first, or a slow forge would never be asked about the last.
            Some(Action::Start(id, job)) if job.is_poll() => {
                let last = world.polls.get(&id).map(|delay| delay.from);
                if poll.as_ref().is_none_or(|(earliest, _)| last < *earliest) {
                    poll = Some((last, Action::Start(id, job)));
                }
            }
            Some(action) => return Some(action),
            None => {}
        }
    }
    slots::fill(state, world).or(poll.map(|(_, action)| action))
}

/// The next time at which [`next`] may have an action, if nothing else happens.
pub fn wake_at(state: &State, world: &World) -> Option<Timestamp> {
    let times = state.items().flat_map(|item| {
        let own = match &item.kind {
            Kind::Task(task) => task.at,
            Kind::Schedule(schedule) => schedule.due,
            Kind::Label(_) | Kind::Pull(_) | Kind::Done { .. } | Kind::FormerLabel(_) => None,
        };
        let retry = item.trouble.as_ref().and_then(|it| match it.retry {
            Retry::After(delay) => Some(delay.end()),
            Retry::PastDeadline(_) => None,
        });
        [own, retry]
    });
    let polls = world.polls.values().map(|delay| delay.end());
    let times = times.flatten().chain(polls);
    times.filter(|time| *time > world.now).min()
}
