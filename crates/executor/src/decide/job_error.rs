//! What a run does when a job fails with an error, as opposed to finding something wrong with the
//! work.

use ralph_model::Event;
use ralph_model::failure::FailureOwner;
use ralph_model::power::Authority;
use ralph_model::status::RunState;

use super::{Situation, order_failed, pause_for_disk, run_ending};
use crate::run::{Lifecycle, Run};

/// A person's editor may hold a git lock for a moment, so a job is tried this often.
pub const TRIES: u32 = 3;

/// The events to record for a job's `error`, which `now` counts already. With none, the job is
/// started again.
pub fn after_job_error(run: &Run, now: &Situation, owner: FailureOwner, error: &str) -> Vec<Event> {
    let is_ending = matches!(run.lifecycle, Lifecycle::Ending(_));
    let pending = run.orders.current_order().filter(|_| !is_ending);
    let failed = pending.map(|it| order_failed(&it.order, error));
    // An operator is waiting for the answer, and may well have named something that is not there.
    if pending.is_some_and(|it| it.order.by != Authority::Committee) {
        return failed.into_iter().collect();
    }
    let consequence = match run.lifecycle {
        Lifecycle::Live if let Some(pause) = pause_for_disk(now) => pause,
        Lifecycle::Live if owner == FailureOwner::Setup || now.is_stuck() => {
            run_ending(RunState::Failed, error)
        }
        _ if !now.is_stuck() => return Vec::new(),
        _ => Event::Notice {
            text: format!("could not clean up the checkout: {error}"),
        },
    };
    failed.into_iter().chain([consequence]).collect()
}
