//! How an item that fails backs off.

use std::time::Duration;

use jiff::Timestamp;

use super::job::Failure;
use super::state::State;
use crate::item::{Cause, Delay, Item, Retry, Trouble};

/// After this many failures in a row, the item is in the inbox.
const PERSISTENT: u32 = 3;

/// The first wait and the longest. Each is twice the one before.
#[derive(Clone, Copy)]
pub struct BackOff(Duration, Duration);

/// For a job, which costs nothing to try.
const JOB: BackOff = BackOff(Duration::from_secs(1), Duration::from_mins(15));
/// For a schedule whose runs do not get done, each of which costs money.
pub const RUN: BackOff = BackOff(Duration::from_mins(5), Duration::from_hours(7 * 24));
const LONGEST_RATE_LIMIT: Duration = Duration::from_hours(2);

pub fn allows(item: &Item, now: Timestamp) -> bool {
    item.trouble
        .as_ref()
        .is_none_or(|trouble| match trouble.retry {
            Retry::After(delay) => delay.is_over(now),
            Retry::PastDeadline(_) => false,
        })
}

pub fn needs_a_person(trouble: &Trouble) -> bool {
    trouble.in_a_row >= PERSISTENT || trouble.is_past_deadline()
}

/// Returns the trouble of `item` after one more failure.
pub fn worse(
    item: &Item,
    text: String,
    BackOff(first, longest): BackOff,
    now: Timestamp,
) -> Trouble {
    let earlier = item.trouble.as_ref();
    let before = earlier.map_or(0, |it| it.in_a_row);
    let length = first
        .saturating_mul(2_u32.saturating_pow(before))
        .min(longest);
    Trouble {
        text,
        cause: Cause::Other,
        since: earlier.map_or(now, |it| it.since),
        in_a_row: before.saturating_add(1),
        retry: Retry::After(Delay { from: now, length }),
    }
}

pub fn after_failure(item: &Item, failure: Failure, now: Timestamp) -> Trouble {
    match failure {
        Failure::Error(cause, text) => Trouble {
            cause,
            ..worse(item, text, JOB, now)
        },
        Failure::Overtaken(text) => worse(item, text, JOB, now),
        Failure::RateLimited { text, until } => {
            let asked = Duration::try_from(now.duration_until(until)).unwrap_or_default();
            let wait = asked.clamp(JOB.0, LONGEST_RATE_LIMIT);
            Trouble {
                cause: Cause::RateLimit,
                ..worse(item, text, BackOff(wait, wait), now)
            }
        }
        Failure::PastDeadline(until) => {
            let text =
                "limits.until has passed, so the work that was queued before it does not start";
            Trouble {
                retry: Retry::PastDeadline(until),
                ..worse(item, text.to_owned(), JOB, now)
            }
        }
    }
}

pub fn end_wait(trouble: &mut Trouble) {
    if let Retry::After(delay) = &mut trouble.retry {
        delay.length = Duration::ZERO;
    }
}

/// Returns the items that wait because of the trouble that `item` has just got over, with their waits ended. A rate
/// limit is waited out, since a forge has several.
pub fn released_by(state: &State, item: &Item, now: Timestamp) -> Vec<Item> {
    let cause = |item: &Item| item.trouble.as_ref().map(|it| it.cause);
    if !matches!(cause(item), Some(Cause::Outage | Cause::Login)) {
        return Vec::new();
    }
    let waits = |it: &&Item| {
        cause(it) == cause(item)
            && it.project == item.project
            && it.id != item.id
            && !allows(it, now)
    };
    let mut released = Vec::from_iter(state.items().filter(waits).cloned());
    released
        .iter_mut()
        .flat_map(|it| &mut it.trouble)
        .for_each(end_wait);
    released
}
