//! What each power does to a run. A new one is a file here and a variant of [`Power`].

mod drop;
mod kill;
mod pause;
mod repair;
mod restart;
mod resume;
mod rollback;
mod stop;

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use ralph_model::power::{Clearance, Effect, Order, Power, Scope};
use ralph_model::{Event, LaneId, RunId, VoteId};

pub use self::resume::why_not_resumable;
use super::{Job, Rule, Situation, Slot, handover, record, start, wait, worktrees};
use crate::run::{Life, Pending, Room, Run, Stage, Work};

/// A power with its particulars, borrowed from an order.
pub trait Deed {
    /// Why it cannot be done to the run as it stands, whoever asks.
    fn check(&self, _run: &Run, _order: &Order) -> Result<(), String> {
        Ok(())
    }

    /// The next action towards it.
    fn carry_out(&self, run: &Run, now: &Situation, pending: &Pending) -> Rule;

    /// What it has achieved, if `event` is the one that does it.
    fn effect(&self, event: &Event, run: &RunId, order: &VoteId) -> Option<Effect>;
}

pub fn deed(power: &Power) -> Box<dyn Deed + '_> {
    match power {
        Power::Pause { review_at } => Box::new(pause::Pause { review_at }),
        Power::Resume { retry } => Box::new(resume::Resume { retry }),
        Power::Kill => Box::new(kill::Kill),
        Power::Stop => Box::new(stop::Stop),
        Power::Rollback { to } => Box::new(rollback::Rollback { to }),
        Power::Repair { instructions } => Box::new(repair::Repair { instructions }),
        Power::Drop { story, criterion } => Box::new(drop::Drop { story, criterion }),
        Power::Restart => Box::new(restart::Restart),
    }
}

pub fn fail<T>(order: &Order, why: String) -> Rule<T> {
    record(Event::OrderFailed {
        order: order.id.clone(),
        why,
    })
}

fn not_ended(run: &Run) -> Result<(), String> {
    match &run.life {
        Life::Ended(ending) if ending.state.needs_a_person() => Err(
            "the run is waiting for you, and nothing of it is running; `ralph status` says why"
                .to_owned(),
        ),
        Life::Ended(_) => Err("the run has ended; `ralph resume` continues it".to_owned()),
        _ => Ok(()),
    }
}

/// The work whose latest attempt `order` names.
fn aim<'a>(run: &'a Run, order: &Order) -> Option<(LaneId, &'a Work)> {
    run.work()
        .find(|(_, work)| Some(work.attempt) == order.attempt)
}

fn in_flight(run: &Run, order: &Order) -> Result<(), String> {
    match aim(run, order) {
        Some((_, work)) if work.stage != Stage::Between => Ok(()),
        _ => Err("that attempt has ended already".to_owned()),
    }
}

fn seize_attempt<'a>(run: &'a Run, now: &Situation, order: &Order) -> Rule<(LaneId, &'a Work)> {
    let Some((lane, work)) = aim(run, order) else {
        return wait();
    };
    handover::take_lane(run, now, lane)?;
    Continue((lane, work))
}

fn seize_all(run: &Run, now: &Situation) -> Rule {
    run.lanes
        .keys()
        .try_for_each(|lane| handover::take_lane(run, now, *lane))?;
    handover::take(run)
}

/// The order has passed its check, on the branch as it now is.
fn cleared<'a>(run: &Run, pending: &'a Pending) -> Rule<&'a Clearance> {
    let base = run.checkout().map(|checkout| &checkout.base);
    match &pending.clearance {
        Some(clearance) if clearance.scope != Scope::Trial && clearance.base.as_ref() == base => {
            return Continue(clearance);
        }
        Some(clearance) if clearance.scope == Scope::Trial => handover::take(run)?,
        _ => {}
    }
    check(run)
}

fn check<T>(run: &Run) -> Rule<T> {
    start(Slot::Run, Job::CheckOrder(Arc::new(run.clone())))
}

/// Takes as much of the run as a checked order needs, and changes its files.
fn rewrite(run: &Run, now: &Situation, clearance: &Clearance) -> Rule {
    let (slot, lane) = match clearance.scope {
        Scope::Lane(lane) => {
            // A job that is putting work into a worktree would only be started again.
            if run
                .lanes
                .get(&lane)
                .is_some_and(|lane| lane.room != Room::Ready)
            {
                if now.is_busy(lane) {
                    return wait();
                }
                handover::take(run)?;
                worktrees::prepare(run, lane)?;
            }
            // Once its attempt has ended, what runs there is this order's own job.
            if now.is_busy(lane)
                && run
                    .work_in(lane)
                    .is_none_or(|work| work.stage == Stage::Between)
            {
                return wait();
            }
            handover::take_lane(run, now, lane)?;
            (Slot::Lane(lane), lane)
        }
        _ => {
            seize_all(run, now)?;
            (Slot::Run, LaneId::CHECKOUT)
        }
    };
    if clearance.scope == Scope::Run {
        worktrees::remove_all(run)?;
    } else if run
        .work_in(lane)
        .is_some_and(|work| work.stage != Stage::Between)
    {
        return record(Event::AttemptEnded {
            lane,
            setback: None,
            failed: false,
        });
    }
    start(slot, Job::RewriteHistory(Arc::new(run.clone())))
}

fn undo_command(order: &VoteId, run: &RunId) -> Option<String> {
    command(&format!("undo {order}"), run)
}

fn command(words: &str, run: &RunId) -> Option<String> {
    Some(format!("ralph {words} --run {run}"))
}

fn kept(saved: Option<&str>) -> String {
    saved
        .map(|name| format!("; saved as {name}"))
        .unwrap_or_default()
}
