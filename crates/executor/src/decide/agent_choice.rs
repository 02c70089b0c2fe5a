//! Which agent takes the next turn: the configured one or a fallback, or none until an outage is
//! over.

use std::ops::ControlFlow::Continue;

use jiff::Timestamp;
use ralph_model::query::Query;
use ralph_model::settings::AgentSpec;
use ralph_model::turn::{Outage, OutageKind, Step};
use ralph_model::work::WorkItem;
use ralph_model::{Event, Settings};

use super::{Rule, Situation, limits, record, wait, waiting};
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
    limits::day(run, now)?;
    let mut unavailable = Vec::new();
    let first = first_choice(&run.settings, step, subject);
    for agent in [first].into_iter().chain(&run.settings.fallback) {
        match own_outage(run, now, agent).or_else(|| shared_outage(run, now, agent)) {
            Some(outage) => unavailable.push(outage),
            None => return Continue(agent),
        }
    }
    let Some(until) = unavailable.iter().map(|it| it.retry_at).min() else {
        return wait();
    };
    let reasons = Vec::from_iter(unavailable.iter().map(|it| it.reason.as_str()));
    let needs_person = unavailable.iter().any(|it| it.needs_person);
    waiting::announce(run, now, reasons.join("; "), until, needs_person)
}

struct Unavailable {
    reason: String,
    retry_at: Timestamp,
    needs_person: bool,
}

fn own_outage(run: &Run, now: &Situation, agent: &AgentSpec) -> Option<Unavailable> {
    let entry = run.outages.agents.get(&agent.name)?;
    let is_lifted = entry.is_at_usage_limit() && now.usage_limits.lifted_by(agent).is_some();
    Some(Unavailable {
        retry_at: entry.retry_at.filter(|at| now.time < *at && !is_lifted)?,
        reason: describe(&agent.name, &entry.outage),
        needs_person: entry.outage.kind == OutageKind::NeedsPerson,
    })
}

fn shared_outage(run: &Run, now: &Situation, agent: &AgentSpec) -> Option<Unavailable> {
    let limit = now.usage_limits.met_by_another(run, agent, now.time)?;
    let outage = describe(&agent.name, &limit.outage);
    Some(Unavailable {
        reason: format!("{outage}, as run {} has found", limit.by),
        retry_at: limit.retry_at,
        needs_person: false,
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
