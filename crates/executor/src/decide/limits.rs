//! The configured limits. They need no vote.

use std::ops::ControlFlow::Continue;
use std::time::Duration;

use ralph_model::status::State;
use ralph_model::text;

use super::{Rule, Situation, Slot, end, halt, meanwhile, wait};
use crate::run::{Run, Stage, Work};

/// The run ends once the other lanes have finished what they have begun.
fn reached(now: &Situation, reason: Option<String>) -> Rule {
    match reason {
        None => Continue(()),
        Some(reason) if now.jobs.is_empty() => end(State::Limit, reason),
        Some(_) => wait(),
    }
}

/// How much longer the run may work, if that is limited.
pub fn time_left(run: &Run, worked: Duration) -> Option<Duration> {
    Some(
        run.settings
            .limits
            .run?
            .saturating_sub(worked.saturating_sub(run.spent.worked_before)),
    )
}

pub fn time(run: &Run, now: &Situation) -> Rule {
    let limit = run
        .settings
        .limits
        .run
        .filter(|_| time_left(run, now.worked) == Some(Duration::ZERO));
    limit.map_or(Continue(()), |limit| {
        end(
            State::Limit,
            format!("it has worked for {} (limits.run)", text::duration(limit)),
        )
    })
}

pub fn iterations(run: &Run, now: &Situation) -> Rule {
    let in_flight = run
        .work()
        .filter(|(_, work)| work.has_tree() && work.stage == Stage::Working)
        .count();
    let turns = run.spent.turns - run.spent.turns_before + in_flight as u32;
    let limit = run
        .settings
        .limits
        .iterations
        .filter(|limit| turns >= *limit);
    reached(
        now,
        limit.map(|limit| format!("it has had {} (limits.iterations)", turns_of(limit))),
    )
}

pub fn idleness(run: &Run, now: &Situation, work: &Work) -> Rule {
    let last = work
        .setback
        .as_ref()
        .map(|setback| format!("; last, {setback}"))
        .unwrap_or_default();
    let idle = work.idle >= run.settings.limits.idle_turns;
    reached(
        now,
        idle.then(|| {
            format!(
                "{} in a row changed nothing (limits.idle_turns){last}",
                turns_of(work.idle)
            )
        }),
    )
}

/// Once the budget is spent, every agent's turn is cut short, which costs its story no attempt. Gates and commits
/// cost nothing, so they go on.
pub fn budget(run: &Run, now: &Situation) -> Rule {
    if overspent(run).is_some() {
        for (id, lane) in &run.lanes {
            if lane.step.as_ref().is_some_and(|step| step.agent.is_some()) {
                meanwhile(halt(now, Slot::Lane(*id)))?;
            }
        }
    }
    Continue(())
}

pub fn spending(run: &Run, now: &Situation) -> Rule {
    reached(now, overspent(run))
}

/// Money and tokens count over a run's whole life: resuming it does not renew them.
pub fn overspent(run: &Run) -> Option<String> {
    run.settings.limits.overspent(run.spent.usage())
}

/// Why a story gets no further attempt, if it does not.
pub fn exhausted(run: &Run, work: &Work) -> Option<String> {
    let limits = &run.settings.limits;
    let last = work.setback.as_ref()?;
    if work.failures >= limits.attempts {
        Some(format!(
            "{} failed; last, {last}",
            text::count(work.failures as usize, "attempt", "attempts")
        ))
    } else {
        // Each conflict is another story done, so they end by themselves.
        let turns = work.turns - work.conflicts;
        (turns >= limits.turns).then(|| format!("not done in {} (limits.turns)", turns_of(turns)))
    }
}

fn turns_of(n: u32) -> String {
    text::count(n as usize, "turn", "turns")
}
