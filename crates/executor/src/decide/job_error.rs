//! What a run does when a job fails with an error, as opposed to finding something wrong with the work.

use ralph_model::Event;
use ralph_model::failure::Owner;
use ralph_model::power::Authority;
use ralph_model::status::{Ending, State};

use super::Situation;
use crate::run::{Life, Run};

/// A person's editor may hold a git lock for a moment, so a job is tried this often.
pub const TRIES: u32 = 3;

pub fn is_stuck(now: &Situation) -> bool {
    now.faults >= TRIES
}

/// What to record of a job's `error`, which `now` counts already. With nothing, the job is started again.
pub fn after_fault(run: &Run, now: &Situation, owner: Owner, error: &str) -> Vec<Event> {
    let in_hand = run
        .orders
        .in_hand()
        .filter(|_| !matches!(run.life, Life::Ending(_)))
        .map(|p| &p.order);
    let failed = in_hand.map(|order| Event::OrderFailed {
        order: order.id.clone(),
        why: error.to_owned(),
    });
    // An operator is waiting for the answer, and may well have named something that is not there.
    if in_hand.is_some_and(|order| order.by != Authority::Committee) {
        return failed.into_iter().collect();
    }
    let consequence = match run.life {
        Life::Live if let Some(pause) = super::pause_for_disk(now) => pause,
        Life::Live if owner == Owner::Setup || is_stuck(now) => Event::RunEnding(Ending {
            state: State::Failed,
            reason: error.to_owned(),
        }),
        _ if !is_stuck(now) => return Vec::new(),
        _ => Event::Notice {
            text: format!("could not put the checkout in order: {error}"),
        },
    };
    failed.into_iter().chain([consequence]).collect()
}
