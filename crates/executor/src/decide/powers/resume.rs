//! Continuing a paused, waiting or ended run.

use std::ops::ControlFlow::Continue;

use ralph_model::power::{Authority, Power};
use ralph_model::status::RunState;
use ralph_model::{Event, StoryId};

use super::start_check;
use crate::decide::{Job, Rule, Slot, fail_order, handover, lanes, limits, record, start};
use crate::run::{CheckoutOwnership, Lifecycle, PendingOrder, Run};

/// `retry` is a blocked or dropped story to reopen.
pub fn validate(run: &Run, retry: Option<&StoryId>) -> Result<(), String> {
    let backlog = run.workflow.backlog();
    match retry {
        Some(story) if !backlog.is_some_and(|backlog| backlog.is_given_up(story)) => Err(format!(
            "`{story}` is no blocked or dropped story; `ralph status` lists those"
        )),
        _ => Ok(()),
    }
}

pub fn carry_out(run: &Run, pending: &PendingOrder, retry: Option<&StoryId>) -> Rule {
    take_checkout(run, pending)?;
    if retry.is_none() && has_nothing_left(run) {
        return record(Event::ResumeSkipped {});
    }
    configure(run, pending)?;
    if let Some(failed) = run.failed_repairs.first().filter(|_| run.has_ended()) {
        let instructions = failed.instructions.clone();
        return record(Event::RepairQueued { instructions });
    }
    let mut reopened = Vec::from_iter(retry.cloned());
    if let Lifecycle::Ended(ending) = &run.lifecycle {
        // Blocked stories are retried only if they ended the run, not after a stop or a limit.
        let retried = run
            .workflow
            .blocked()
            .filter(|id| ending.state == RunState::Blocked && Some(*id) != retry);
        reopened.extend(retried.cloned());
    }
    record(Event::RunResumed { reopened })
}

/// The checkout is the run's. A person's order was checked before their edits were taken up.
pub fn take_checkout(run: &Run, pending: &PendingOrder) -> Rule {
    let is_lent = matches!(run.ownership, CheckoutOwnership::Released { .. });
    if is_lent && pending.order.by != Authority::Committee && pending.clearance.is_none() {
        return start_check(run);
    }
    handover::take(run)
}

/// The configuration has been read again for a person's order, and lets the run go on.
pub fn configure(run: &Run, pending: &PendingOrder) -> Rule {
    // While an agent is at work, nobody can say whose the files are.
    let idle = run.lifecycle != Lifecycle::Live || run.outages.waiting.is_some();
    if idle
        && pending.order.by != Authority::Committee
        && !pending.configured
        && run.checkout().is_some()
    {
        return start(Slot::Run, Job::Configure);
    }
    match why_not_resumable(run) {
        Some(why) => fail_order(&pending.order, &why),
        None => Continue(()),
    }
}

/// Why a run that has ended would only end again, under its settings.
pub fn why_not_resumable(run: &Run) -> Option<String> {
    let is_at_limit =
        matches!(&run.lifecycle, Lifecycle::Ended(ending) if ending.state == RunState::Limit);
    let order = run
        .orders
        .current_order()
        .map(|pending| &pending.order.power);
    let costs_nothing = matches!(order, Some(Power::Accept { .. }));
    let spent = limits::exceeded_budget(run).filter(|_| is_at_limit && !costs_nothing)?;
    Some(format!(
        "{spent}; raise the limit in ralph.yml, then resume"
    ))
}

/// Whether a resumed run would end at once, as it did before: it is done, or all that is not done
/// was dropped.
fn has_nothing_left(run: &Run) -> bool {
    let Lifecycle::Ended(ending) = &run.lifecycle else {
        return false;
    };
    let mut resumed = run.clone();
    let reopened = Vec::new();
    let event = Event::RunResumed { reopened };
    resumed.workflow.apply(&event, None, &run.settings);
    matches!(ending.state, RunState::Done | RunState::Blocked)
        && run.workflow.blocked().next().is_none()
        && run.failed_repairs.is_empty()
        && resumed.workflow.ending() == *ending
        && lanes::wants(&resumed).is_empty()
}
