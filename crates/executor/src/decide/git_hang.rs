//! Keeping a git that hangs from holding up orders and limits.
//!
//! Cancelling a job ends the git that it is running. A job that is cancelled as it starts is cleaning up, and its
//! git gets a short deadline. If that hangs too, the checkout is left as it is, and stays the run's.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use ralph_model::Event;
use ralph_model::power::{Authority, Effect, Power};
use ralph_model::status::{Ending, State};

use super::{Action, JobKind, Rule, Situation, Slot, halt, halt_all, limits, meanwhile, wait};
use crate::run::{Life, Run};

/// Nothing is decided while a job of the whole run is going on, so it is cancelled for whatever cannot wait.
pub fn hurry(run: &Run, now: &Situation) -> Rule {
    let ordered = run.orders.queue.iter().map(|pending| &pending.order.power);
    let powers: Vec<_> = ordered
        .chain(
            run.orders
                .passed_votes
                .iter()
                .map(|proposal| &proposal.power),
        )
        .collect();
    let is_out_of_time =
        !run.has_ended() && limits::time_left(run, now.worked) == Some(Duration::ZERO);
    if now.leaving || powers.contains(&&Power::Stop) {
        // The job may be waiting for a lane's.
        halt_all(now)
    } else if is_out_of_time
        || powers
            .iter()
            .any(|power| matches!(power, Power::Pause { .. } | Power::Kill))
    {
        halt(now, Slot::Run)
    } else {
        Continue(())
    }
}

/// Every job is frozen, or has ended if it cannot be. Neither waits for the other, since lanes share the checkout.
pub fn stand_still(now: &Situation) -> Rule {
    let mut to_end = now
        .jobs
        .iter()
        .filter(|(_, job)| job.kind == JobKind::Git)
        .map(|(slot, _)| *slot);
    to_end
        .clone()
        .try_for_each(|slot| meanwhile(halt(now, slot)))?;
    if !now.frozen {
        return Break(Some(Action::Freeze));
    }
    to_end.next().map_or(Continue(()), |_| wait())
}

/// What to record when git has hung in a job. It is the set-up's fault, so no story pays and nothing is tried again.
pub fn after_hang(run: &Run, now: &Situation, error: &str) -> Vec<Event> {
    let notice = Event::Notice {
        text: format!("left the checkout as it is: {error}"),
    };
    let in_hand = run.orders.in_hand().map(|pending| &pending.order);
    match (&run.life, in_hand) {
        (Life::Ending(ending), _) if ending.state != State::Failed => {
            vec![Event::RunEnding(Ending {
                state: ending.state,
                reason: format!("{}; {error}", ending.reason),
            })]
        }
        (Life::Ending(_), _) => vec![notice],
        _ if now.leaving => vec![notice],
        // These need no git.
        (_, Some(order)) if matches!(order.power, Power::Stop | Power::Pause { .. }) => {
            vec![notice]
        }
        (life, order) => {
            let failed = order.map(|order| Event::OrderFailed {
                order: order.id.clone(),
                why: error.to_owned(),
            });
            // One miss of a vote's short deadline is too little evidence to end a run that nobody is watching.
            let is_doubtful =
                !now.has_hung && order.is_some_and(|order| order.by == Authority::Committee);
            let ends = *life == Life::Live && !is_doubtful;
            let ending = Event::RunEnding(Ending {
                state: State::Failed,
                reason: error.to_owned(),
            });
            failed
                .into_iter()
                .chain([if ends { ending } else { notice }])
                .collect()
        }
    }
}

/// Tells whoever gave an order that the checkout is not in order.
pub fn mention(now: &Situation, effect: Effect) -> Effect {
    match &now.hang {
        Some(hang) => Effect {
            done: format!("{}, and left the checkout as it is: {hang}", effect.done),
            ..effect
        },
        None => effect,
    }
}
