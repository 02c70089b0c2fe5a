//! Which agent takes the next turn: the configured one or a fallback, or none until an outage is
//! over.

use std::ops::ControlFlow::Continue;

use ralph_model::query::Query;
use ralph_model::settings::AgentSpec;
use ralph_model::turn::{Outage, OutageKind, Step};
use ralph_model::work::WorkItem;
use ralph_model::{Event, Settings};

use super::{Rule, Situation, record, wait, wait_while};
use crate::run::Run;

/// After this many transient errors in a row, which take a quarter of an hour or more, a person is
/// notified.
const PERSISTENT: u32 = 10;

/// Every unavailable agent has a time at which it is tried again.
pub fn schedule_retries(run: &Run, now: &Situation) -> Rule {
    let mut agents = run.outages.agents.iter();
    let Some((agent, entry)) = agents.find(|(_, it)| it.retry_at.is_none()) else {
        return Continue(());
    };
    let retry_at = match entry.outage.kind {
        // Trying earlier would spend a whole turn of the allowance that the quota reserves.
        OutageKind::UsageLimit {
            resets_at: Some(reset),
        } if entry.over_quota => reset.max(now.time),
        kind => ralph_agent::retry_at(kind, entry.in_a_row, now.time, run.seq),
    };
    let mut outage = entry.outage.clone();
    if outage.kind == OutageKind::Transient && entry.in_a_row >= PERSISTENT {
        outage.kind = OutageKind::NeedsPerson;
        outage.message += &format!(" ({} errors in a row)", entry.in_a_row);
    }
    record(Event::AgentOut {
        agent: agent.clone(),
        outage,
        retry_at,
    })
}

/// The agent that is meant to take `step`: the hat's or the story's role's, else the step's, else
/// the run's.
fn first_choice<'a>(settings: &'a Settings, step: Step, subject: &WorkItem) -> &'a AgentSpec {
    let by_role = || {
        settings
            .roles
            .get(subject.story()?.role.as_ref()?)?
            .agent
            .as_ref()
    };
    let own = match step {
        Step::Hat => settings.hat_for(subject).and_then(|hat| hat.agent.as_ref()),
        Step::Implement => by_role(),
        _ => None,
    };
    let key = match step {
        _ if matches!(subject, WorkItem::Query(Query::Planning(_))) => "plan",
        Step::Approaches => Step::Explore.name(),
        Step::Hat => Step::Implement.name(),
        step => step.name(),
    };
    own.or(settings.steps.get(key)).unwrap_or(&settings.agent)
}

/// The first available one of that agent and the fallbacks.
pub fn pick<'a>(
    run: &'a Run,
    now: &Situation,
    step: Step,
    subject: &WorkItem,
) -> Rule<&'a AgentSpec> {
    let mut unavailable = Vec::new();
    let first = first_choice(&run.settings, step, subject);
    for agent in [first].into_iter().chain(&run.settings.fallback) {
        let entry = run.outages.agents.get(&agent.name);
        match entry.and_then(|entry| Some((entry.retry_at?, &entry.outage))) {
            Some((retry_at, outage)) if now.time < retry_at => {
                unavailable.push((retry_at, &agent.name, outage))
            }
            _ => return Continue(agent),
        }
    }
    let Some(until) = unavailable.iter().map(|(retry_at, ..)| *retry_at).min() else {
        return wait();
    };
    // Lanes may be waiting for different agents, and the run's wait is the shortest of theirs.
    let announced = run.outages.waiting.as_ref();
    wait_while(announced.is_some_and(|it| now.time < it.until && it.until <= until))?;
    let reasons = Vec::from_iter(
        unavailable
            .iter()
            .map(|(_, agent, outage)| describe(agent, outage)),
    );
    let mut kinds = unavailable.iter().map(|(.., outage)| outage.kind);
    record(Event::RunWaiting {
        reason: reasons.join("; "),
        until,
        needs_person: kinds.any(|kind| kind == OutageKind::NeedsPerson),
        day_spent: false,
    })
}

fn describe(agent: &str, Outage { kind, message }: &Outage) -> String {
    match kind {
        OutageKind::UsageLimit { .. } => format!("{agent} is at its usage limit ({message})"),
        OutageKind::Transient => format!("{agent} met a passing error ({message})"),
        OutageKind::NeedsPerson => {
            format!("{agent} needs a person ({message}): fix that, then run `ralph resume`")
        }
    }
}
