//! The limit on crashes, so that a step that brings the executor down is not started for ever.
//!
//! No record says which run caused a crash, so every run that was working is a suspect. After a few
//! crashes, suspects run one at a time: an innocent one then makes progress, and only the culprit's
//! count goes on rising.

use std::ops::ControlFlow::Continue;

use ralph_model::status::RunState;

use super::{Rule, end, fail_order};
use crate::run::{CheckoutOwnership, Lifecycle, Run};

const ISOLATE_AFTER: u32 = 3;
const MAX_CRASHES: u32 = 8;
/// The limit for a step that takes the whole machine down, which looks like a reboot.
const MAX_INTERRUPTIONS: u32 = 50;

/// Whether `run` is suspected enough to start steps only while no other suspect does.
pub fn runs_alone(run: &Run) -> bool {
    run.crashes.count >= ISOLATE_AFTER
        && run.lifecycle == Lifecycle::Live
        && run.outages.waiting.is_none()
}

/// Whether `run`, one of the `live` ones that a crashed executor left, may have caused the crash.
pub fn is_suspect(run: &Run, live: &[Run]) -> bool {
    let was_idle = matches!(run.ownership, CheckoutOwnership::Released { .. })
        && run.orders.is_empty()
        && (run.lifecycle != Lifecycle::Live || run.outages.waiting.is_some());
    let ran_alone = |run: &Run| runs_alone(run) && run.crashes.in_step;
    let was_held_back = runs_alone(run) && !ran_alone(run) && live.iter().any(ran_alone);
    !was_idle && !was_held_back
}

/// Whether the executor has crashed again while cleaning up after the limit.
pub fn is_past_crash_limit(run: &Run) -> bool {
    run.crashes.count > MAX_CRASHES
}

pub fn limit(run: &Run) -> Rule {
    let crashes = run.crashes.count;
    let interruptions = run.crashes.interruptions;
    let what = if crashes >= MAX_CRASHES {
        format!("the executor crashed {crashes} times in a row")
    } else if interruptions >= MAX_INTERRUPTIONS {
        format!("the executor or the machine went down {interruptions} times in a row")
    } else {
        return Continue(());
    };
    let reason = format!(
        "{what} in one step; an agent, gate or hook may be killing it, or using up the memory. See `ralph logs` and \
         `ralph logs --daemon executor`, fix that, and try again"
    );
    match (&run.lifecycle, run.orders.current_order()) {
        (Lifecycle::Live, _) => end(RunState::Limit, reason),
        (Lifecycle::Paused { .. } | Lifecycle::Ended(_), Some(pending)) => {
            fail_order(&pending.order, &reason)
        }
        _ => Continue(()),
    }
}
