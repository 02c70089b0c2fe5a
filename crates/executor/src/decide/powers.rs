//! How an order to use each power is checked and carried out. `run::order_effect` recognises the
//! event that completes it.

mod drop;
mod kill;
mod reopen;
mod resume;
mod rollback;

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use ralph_model::power::{Order, OrderCheck, OrderScope, Power, RollbackTarget};
use ralph_model::status::RunState;
use ralph_model::{Event, LaneId};

pub use self::resume::why_not_resumable;
use super::{
    Job, Rule, Situation, Slot, cut_attempt_short, end, fail_order, handover, record, start,
    wait_while, worktrees,
};
use crate::run::{Lifecycle, PendingOrder, Run, Stage, Work};

const MAX_REPAIR_INSTRUCTIONS: usize = 32_000;
const NO_ORDER: &str = "guidance is no order; `ralph guide` gives it";

/// Checks that the order's power can be used on the run as it stands, whoever asks.
pub fn validate(run: &Run, order: &Order) -> Result<(), String> {
    match &order.power {
        Power::Rollback { .. } | Power::Repair { .. } if run.workflow.only_reads() => {
            Err("this review changes nothing; `ralph review --fix` makes repairs".to_owned())
        }
        Power::Stop if run.status().state.needs_a_person() => Ok(()),
        Power::Pause { .. } | Power::Stop => not_ended(run),
        Power::Resume { retry } => resume::validate(run, retry.as_ref()),
        Power::Kill => not_ended(run).and(in_flight(run, order)),
        Power::Rollback { to } => rollback::validate(run, order, to),
        Power::Repair { instructions } => match instructions.trim().len() {
            0 => Err("a repair needs instructions".to_owned()),
            1..=MAX_REPAIR_INSTRUCTIONS => Ok(()),
            _ => Err("the instructions are over 32 kB; put them in a file, and name it in the instructions".to_owned()),
        },
        Power::Drop { story, criterion } => drop::validate(run, story, criterion.as_ref()),
        Power::Restart => Ok(()),
        Power::Answer { story } => reopen::validate_answer(run, story),
        Power::Accept { story } => reopen::validate_acceptance(run, order, story),
        Power::Guide { .. } => Err(NO_ORDER.to_owned()),
    }
}

/// The next action towards carrying out the order.
pub fn carry_out(run: &Run, now: &Situation, pending: &PendingOrder) -> Rule {
    let order = &pending.order;
    match &order.power {
        Power::Pause { review_at } => record(Event::RunPaused {
            by: order.by.clone(),
            reason: order.reason.clone(),
            review_at: *review_at,
        }),
        Power::Stop => end(RunState::Stopped, format!("stopped {}", order.signature())),
        Power::Resume { retry } => resume::carry_out(run, pending, retry.as_ref()),
        Power::Kill => kill::carry_out(run, now, order),
        Power::Rollback {
            to: RollbackTarget::Attempt,
        } => rollback::undo_attempt(run, now, order),
        Power::Rollback { .. } => rewrite_history(run, now, checked(run, pending)?),
        Power::Repair { instructions } => record(Event::RepairQueued {
            instructions: instructions.clone(),
        }),
        Power::Drop { story, criterion } => match criterion {
            Some(criterion) => drop::drop_criterion(run, now, pending, story, criterion),
            None => drop::drop_story(run, now, pending, story),
        },
        Power::Restart => fail_order(order, "only the committee can restart the executor"),
        Power::Answer { story } => reopen::answer(run, pending, story),
        Power::Accept { story } => reopen::accept(run, now, pending, story),
        Power::Guide { .. } => fail_order(order, NO_ORDER),
    }
}

fn not_ended(run: &Run) -> Result<(), String> {
    match &run.lifecycle {
        Lifecycle::Ended(ending) if ending.state.needs_a_person() => Err(
            "the run is waiting for you, and nothing of it is running; `ralph status` says why"
                .to_owned(),
        ),
        Lifecycle::Ended(_) => Err("the run has ended; `ralph resume` continues it".to_owned()),
        _ => Ok(()),
    }
}

/// The work whose latest attempt `order` names.
fn named_attempt<'a>(run: &'a Run, order: &Order) -> Option<(LaneId, &'a Work)> {
    run.work()
        .find(|(_, work)| Some(work.attempt) == order.attempt)
}

fn in_flight(run: &Run, order: &Order) -> Result<(), String> {
    match named_attempt(run, order) {
        Some((_, work)) if work.stage != Stage::Between => Ok(()),
        _ => Err("that attempt has ended already".to_owned()),
    }
}

/// Nothing runs in any lane, and the checkout is the run's.
fn take_all_lanes(run: &Run, now: &Situation) -> Rule {
    run.lanes
        .keys()
        .try_for_each(|lane| handover::take_lane(run, now, *lane))?;
    handover::take(run)
}

/// The order has passed its check, on the branch as it now is.
fn checked<'a>(run: &Run, pending: &'a PendingOrder) -> Rule<&'a OrderCheck> {
    let base = run.checkout().map(|checkout| &checkout.base);
    match &pending.clearance {
        Some(clearance)
            if clearance.scope != OrderScope::Trial && clearance.base.as_ref() == base =>
        {
            return Continue(clearance);
        }
        Some(clearance) if clearance.scope == OrderScope::Trial => handover::take(run)?,
        _ => {}
    }
    start_check(run)
}

fn start_check<T>(run: &Run) -> Rule<T> {
    start(Slot::Run, Job::CheckOrder(Arc::new(run.clone())))
}

/// Stops as much of the run as a checked order needs, and then takes work off the branch or puts it
/// back.
fn rewrite_history(run: &Run, now: &Situation, clearance: &OrderCheck) -> Rule {
    let has_attempt = |lane| {
        run.work_in(lane)
            .is_some_and(|it| it.stage != Stage::Between)
    };
    let (slot, lane) = match clearance.scope {
        OrderScope::Lane(lane) => {
            // A job that is putting work into a worktree would only be started again.
            if run.unready_lane(lane).is_some() {
                wait_while(now.is_busy(lane))?;
                handover::take(run)?;
                worktrees::prepare(run, lane)?;
            }
            // Once the lane's attempt has ended, the job there is this order's own.
            wait_while(now.is_busy(lane) && !has_attempt(lane))?;
            handover::take_lane(run, now, lane)?;
            (Slot::Lane(lane), lane)
        }
        _ => {
            take_all_lanes(run, now)?;
            (Slot::Run, LaneId::CHECKOUT)
        }
    };
    if clearance.scope == OrderScope::Run {
        worktrees::remove_all(run)?;
    } else if has_attempt(lane) {
        return cut_attempt_short(lane);
    }
    start(slot, Job::RewriteHistory(Arc::new(run.clone())))
}
