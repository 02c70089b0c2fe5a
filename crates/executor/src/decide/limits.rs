//! The configured limits on time, turns, attempts, money and tokens. They need no vote.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use ralph_model::status::RunState;
use ralph_model::{Event, text};

use super::{Action, Rule, Situation, Slot, cancel, end, meanwhile, wait, waiting};
use crate::run::{Run, Stage, Work};

/// With a `reason`, the run ends once the other lanes have finished what they have begun.
fn reached(now: &Situation, reason: Option<String>) -> Rule {
    match reason {
        None => Continue(()),
        Some(reason) if now.jobs.is_empty() => end(RunState::Limit, reason),
        Some(_) => wait(),
    }
}

/// How much longer the run may work, if that is limited.
pub fn time_left(run: &Run, worked: Duration) -> Option<Duration> {
    let counted = worked.saturating_sub(run.spent.worked_before);
    Some(run.settings.limits.run?.saturating_sub(counted))
}

pub fn time(run: &Run, now: &Situation) -> Rule {
    match run.settings.limits.run {
        Some(limit) if time_left(run, now.worked) == Some(Duration::ZERO) => {
            let reason = format!("it has worked for {} (limits.run)", text::duration(limit));
            end(RunState::Limit, reason)
        }
        _ => Continue(()),
    }
}

/// After `limits.until`, the run ends where `next` would begin something or wait. What is running may finish, and a
/// run with nothing left ends as it would have.
pub fn until(run: &Run, now: &Situation, next: Rule) -> Rule {
    let limits = &run.settings.limits;
    if !limits.has_until_passed(now.time) {
        return next;
    }
    let may_go_on = match &next {
        Break(Some(Action::Record(event))) => !matches!(
            **event,
            Event::AttemptBegun { .. } | Event::FinalReviewBegun(_) | Event::RunWaiting { .. }
        ),
        Break(Some(action)) => action.announcement().is_none(),
        Break(None) | Continue(()) => now.supervised && run.final_review.open.is_some(),
    };
    if may_go_on {
        return next;
    }
    let written = limits.until_as_written.as_deref().unwrap_or_default();
    let reason = format!("its time is up (limits.until is {})", text::shown(written));
    reached(now, Some(reason))
}

/// The day's budget is not spent.
pub fn day(run: &Run, now: &Situation) -> Rule {
    let Some(hold) = &now.day_spent else {
        return Continue(());
    };
    let reason = format!(
        "{}; to go on now, raise it and run `ralph resume`",
        hold.reason
    );
    waiting::announce(run, now, reason, hold.until, false)
}

pub fn iterations(run: &Run, now: &Situation) -> Rule {
    let in_flight = run
        .work()
        .filter(|(_, work)| work.has_tree() && work.stage == Stage::Working)
        .count();
    let turns = run.spent.turns - run.spent.turns_before + in_flight as u32;
    let limit = run.settings.limits.iterations.filter(|it| turns >= *it);
    let reason = limit.map(|limit| format!("it has had {} (limits.iterations)", turns_of(limit)));
    reached(now, reason)
}

pub fn idleness(run: &Run, now: &Situation, work: &Work) -> Rule {
    if work.idle < run.settings.limits.idle_turns {
        return Continue(());
    }
    let turns = turns_of(work.idle);
    let mut reason = format!("{turns} in a row changed nothing (limits.idle_turns)");
    reason.extend(work.setback.iter().map(|last| format!("; last, {last}")));
    reached(now, Some(reason))
}

/// Once the run's budget or the day's is spent, every agent's turn is cut short, which costs its story no attempt.
/// Gates and commits cost nothing, so they go on.
pub fn budget(run: &Run, now: &Situation) -> Rule {
    if exceeded_budget(run).is_some() || now.day_spent.is_some() {
        for (id, lane) in &run.lanes {
            if lane.step.as_ref().is_some_and(|step| step.agent.is_some()) {
                meanwhile(cancel(now, Slot::Lane(*id)))?;
            }
        }
    }
    Continue(())
}

pub fn spending(run: &Run, now: &Situation) -> Rule {
    reached(now, exceeded_budget(run))
}

/// Why the budget is spent, if it is. Resuming a run does not renew its money or tokens.
pub fn exceeded_budget(run: &Run) -> Option<String> {
    run.settings.limits.exceeded_budget(run.spent.usage())
}

/// Why a story gets no further attempt, if it does not.
pub fn exhausted(run: &Run, work: &Work) -> Option<String> {
    let limits = &run.settings.limits;
    let last = work.setback.as_ref()?;
    if work.failures >= limits.attempts {
        let attempts = text::count(work.failures as usize, "attempt", "attempts");
        Some(format!("{attempts} failed; last, {last}"))
    } else {
        // Each conflict means that another story is done, so conflicts need no limit.
        let turns = work.turns - work.conflicts;
        (turns >= limits.turns).then(|| format!("not done in {} (limits.turns)", turns_of(turns)))
    }
}

fn turns_of(n: u32) -> String {
    text::count(n as usize, "turn", "turns")
}
