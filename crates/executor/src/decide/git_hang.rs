//! Keeping a git that hangs from holding up orders and limits.
//!
//! Cancelling a job ends the git that it is running. A job that is cancelled as it starts is
//! cleaning up, and its git gets a short deadline. If that hangs too, the checkout is left as it
//! is, and stays the run's.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use ralph_model::Event;
use ralph_model::power::{Authority, Power};
use ralph_model::status::RunState;

use super::{
    Action, JobKind, Rule, Situation, Slot, cancel, cancel_all, limits, meanwhile, order_failed,
    run_ending, wait_while,
};
use crate::run::{Lifecycle, Run};

/// Cancels the job of the whole run for whatever cannot wait, since nothing else is decided while
/// that job runs.
pub fn interrupt(run: &Run, now: &Situation) -> Rule {
    let ordered = run.orders.queue.iter().map(|pending| &pending.order.power);
    let voted = run.orders.passed_votes.iter().map(|vote| &vote.power);
    let powers: Vec<_> = ordered.chain(voted).collect();
    let interrupts = |power: &&Power| matches!(power, Power::Pause { .. } | Power::Kill);
    let is_out_of_time =
        !run.has_ended() && limits::time_left(run, now.worked) == Some(Duration::ZERO);
    if now.shutting_down || powers.contains(&&Power::Stop) {
        // The job may be waiting for a lane's.
        cancel_all(now)
    } else if is_out_of_time || powers.iter().any(interrupts) {
        cancel(now, Slot::Run)
    } else {
        Continue(())
    }
}

/// Every job is frozen, or has ended if it cannot be. Neither waits for the other, since lanes
/// share the checkout.
pub fn freeze_all(now: &Situation) -> Rule {
    let mut git_jobs = now.jobs.iter().filter(|(_, job)| job.kind == JobKind::Git);
    for (slot, _) in git_jobs.clone() {
        meanwhile(cancel(now, *slot))?;
    }
    if !now.frozen {
        return Break(Some(Action::Freeze));
    }
    wait_while(git_jobs.next().is_some())
}

/// The events to record when git has hung in a job. That is the set-up's fault, so it costs no
/// attempt and nothing is tried again.
pub fn after_hang(run: &Run, now: &Situation, error: &str) -> Vec<Event> {
    let notice = Event::Notice {
        text: format!("left the checkout as it is: {error}"),
    };
    let current_order = run.orders.current_order().map(|pending| &pending.order);
    match (&run.lifecycle, current_order) {
        (Lifecycle::Ending(ending), _) if ending.state != RunState::Failed => {
            let reason = format!("{}; {error}", ending.reason);
            vec![run_ending(ending.state, reason)]
        }
        (Lifecycle::Ending(_), _) => vec![notice],
        _ if now.shutting_down => vec![notice],
        // These need no git.
        (_, Some(order)) if matches!(order.power, Power::Stop | Power::Pause { .. }) => {
            vec![notice]
        }
        (lifecycle, order) => {
            let mut events = Vec::from_iter(order.map(|order| order_failed(order, error)));
            // One miss of a vote's short deadline is too little evidence to end a run that nobody
            // is watching.
            let is_doubtful =
                !now.has_hung && order.is_some_and(|order| order.by == Authority::Committee);
            events.push(match lifecycle {
                Lifecycle::Live if !is_doubtful => run_ending(RunState::Failed, error),
                _ => notice,
            });
            events
        }
    }
}
